"""The real firmware under simavr, as the wire of a rig."""

import ctypes
import math
import random
import subprocess
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "deploy/valve-board"
HZ, BAUD = 16_000_000, 250_000
BYTE_S = 10 / BAUD
PINS = "E4 E5 G5 E3 H3 H4 H5 H6 B4 B5 B6 B7 L7 L6 L5 L4 L3 L2 L1 L0 D4 D5 D6 J4".split()  # noqa: SIM905
"""Of the Controllino MEGA's D0 to D23."""


class Event(ctypes.Structure):
    _fields_ = (("cycle", ctypes.c_uint64), ("source", ctypes.c_uint32), ("value", ctypes.c_uint32))


class Firmware:
    def __init__(self, folder):
        subprocess.run(["make", "-s", "-C", SOURCE, f"OUT={folder}"], check=True)
        self.elf, bench = folder / "unit-1.elf", folder / "bench.so"
        source = Path(__file__).with_name("simavr_bench.c")
        subprocess.run(["gcc", "-O2", "-shared", "-fPIC", source, "-lsimavr", "-o", bench], check=True)
        listing = subprocess.run(["avr-nm", self.elf], check=True, capture_output=True, text=True).stdout
        self.addresses = {
            row.split()[-1].split(".")[0]: int(row[4:8], 16) for row in listing.splitlines() if row[0] != " "
        }
        self.library = library = ctypes.CDLL(str(bench))
        library.bench_open.restype = ctypes.c_void_p
        library.bench_events.restype = ctypes.POINTER(Event)
        library.bench_memory.restype = ctypes.POINTER(ctypes.c_uint8)
        library.bench_run.argtypes = ctypes.c_void_p, ctypes.c_uint64, ctypes.c_double, ctypes.c_double


class FirmwareWire:
    """It takes the place of a wire with one virtual board, whose valves and encoder it takes over.

    As on that, the clock wraps after a quarter of a second, and the count where the encoder's does.
    """

    def __init__(self, firmware, board, now_s):
        self._firmware, self._library, self._board = firmware, firmware.library, board
        self._bench = ctypes.c_void_p(self._library.bench_open(bytes(firmware.elf), round(HZ * BYTE_S)))
        self._library.bench_run(self._bench, HZ // 100, 0, 0)
        self._started_s, self._now_s, self._expects_until_s = now_s - 0.01, now_s, 0
        self._first_count = board.counter.count(now_s) if board.counter else 0
        self._poke("laps", 2**16 - 1, 2)
        self._poke("count", self._first_count, 4)
        self._open, self._ports, self._sending = [False] * len(PINS), {}, []
        self.cut, self.corrupt_share, self._random = False, 0.0, random.Random(0)

    def _poke(self, name, value, size):
        memory = self._library.bench_memory(self._bench)
        for offset in range(size):
            memory[self._firmware.addresses[name] + offset] = value >> 8 * offset & 0xFF

    @property
    def most_unread(self):
        """Of the bytes that its UART held as another began. The real one has room for two."""
        return self._library.bench_most_unread(self._bench)

    @property
    def next_event_s(self):
        return self._now_s + 0.0002 if self._now_s < self._expects_until_s or self._sending else math.inf

    def _carry(self, data, share):
        if self.cut or not data:
            return b""
        if self._random.random() >= share:
            return data
        return (int.from_bytes(data, "big") ^ 1 << self._random.randrange(8 * len(data))).to_bytes(len(data), "big")

    def hear(self, data, now_s):
        self._run(now_s)
        data = self._carry(data, self.corrupt_share)
        self._library.bench_hear(self._bench, data, len(data))
        self._expects_until_s = now_s + len(data) * BYTE_S + 0.005

    def reset(self, now_s):
        self._run(now_s)
        self._library.bench_reset(self._bench)
        for port in "BDEGHJL":
            self._switch(port, 0, now_s)

    def advance(self, now_s):
        self._run(now_s)
        if not self._sending or self._ports["J"] & 0x40:
            return b""
        reply, self._sending, self._expects_until_s = bytes(self._sending), [], 0
        return self._carry(reply, self.corrupt_share)

    def _run(self, now_s):
        while self._now_s < now_s:
            from_s, self._now_s = self._now_s, min(now_s, self._now_s + 0.005)
            counter = self._board.counter
            counts = [counter.counts(each) - self._first_count if counter else 0 for each in (from_s, self._now_s)]
            happened = self._library.bench_run(self._bench, round((self._now_s - self._started_s) * HZ), *counts)
            for event in self._library.bench_events(self._bench)[:happened]:
                if event.source:
                    self._switch(chr(event.source), event.value, self._started_s + event.cycle / HZ)
                else:
                    assert self._ports["J"] & 0x60 == 0x60, "it sends with its transceiver off"
                    self._sending.append(event.value)

    def _switch(self, port, value, now_s):
        self._ports[port] = value
        for output, pin in enumerate(PINS):
            if pin[0] == port and self._open[output] != bool(value >> int(pin[1]) & 1):
                self._open[output] = not self._open[output]
                if output in self._board.wired_to:
                    self._board.wired_to[output](now_s, self._open[output])
