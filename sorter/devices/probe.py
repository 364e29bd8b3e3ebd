"""Asks a bus one thing at a time and waits for the reply, for whatever runs while control does not."""

import select
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sorter.config.devices import Bus
from sorter.config.wiring import Wiring
from sorter.core.errors import Fault
from sorter.devices.modbus import rtu
from sorter.devices.modbus.connection import Connection
from sorter.devices.modbus.frames import find_reply
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.rtu import Request
from sorter.devices.modbus.single_coils import FallbackMaster
from sorter.devices.profiles import LONGEST_SILENCE_MS

ALL_UNITS = range(1, 248)
BAUDS = (9600, 115_200, 19_200, 38_400, 57_600, 4800)
"""The likeliest first."""
RARE_BAUDS = (250_000, 230_400, 128_000, 256_000, 2400, 1200)

_SETTLE_S = 0.03
_SWEEP_TIMEOUT_MS, _LAST_REPLY_MS, _CONFIRM_TIMEOUT_MS = 15, 100, 250
_MOST_GARBLED = 8
GATEWAY_REFUSALS = (10, 11)

_Reads = tuple[Request, Request]


@dataclass(frozen=True, slots=True)
class AnsweringUnit:
    """A unit that answers at `bus`'s baud rate and parity, if only with a refusal."""

    unit: int
    bus: Bus
    round_trip_ms: float
    garbled: bool = False
    """Bytes came each time, but never a whole reply, as when two devices share the unit."""


class Probe:
    """Holds a bus's port. `bus` gives other settings than the line file's. Raises Fault if it cannot be opened."""

    def __init__(self, config: Wiring, bus_name: str, bus: Bus | None = None) -> None:
        self.bus = bus or config.buses[bus_name]
        self._connection = Connection(replace(config, buses={bus_name: self.bus}), bus_name)
        self.warnings = self._connection.warnings
        # Any unit that the line file does not say is something else may be a drive that wants a long silence.
        others = {each.unit for key, each in config.devices if each.bus == bus_name and key[0] != "drive"}
        self._silences_s = {unit: LONGEST_SILENCE_MS / 1000 for unit in ALL_UNITS if unit not in others}
        self.set_timeout(self.bus.timeout_ms)
        self.heard = b""
        """Every byte that has come since the last request began, with any echo."""
        self.sent_s = 0.0
        self.echoed = False
        """Whether a search has heard its own requests."""
        time.sleep(_SETTLE_S)  # The last master's reply may be on its way.
        self._master.poll(time.monotonic())

    def set_timeout(self, timeout_ms: float) -> None:
        """For each reply from now on, in place of the bus's own timeout."""
        bus = self.bus.model_copy(update={"timeout_ms": timeout_ms})
        self._master = FallbackMaster.on(self, bus, self._silences_s)

    def write(self, data: bytes) -> None:
        self._connection.write(data)

    def read(self) -> bytes:
        arrived = self._connection.read()
        self.heard = (self.heard + arrived)[-4096:]
        return arrived

    def wait(self, seconds: float) -> None:
        """Until bytes have come, or for this long."""
        port = self._connection.port
        select.select([port] if port else [], [], [], max(seconds, 0))

    def ask(self, request: Request, tries: int = 1) -> Transaction:
        """The round trip is `outcome.ended_s - sent_s`. Only a request that is harmless twice may have `tries`."""
        while True:
            time.sleep(max(self._master.free_s(request.unit) - time.monotonic(), 0))
            self._master.poll(time.monotonic())
            self.heard = b""
            tries -= 1
            outcome = self._transact(request)
            if not outcome.problem or tries <= 0:
                return outcome

    def _transact(self, request: Request) -> Transaction:
        time.sleep(max(self._master.silent_s(request.unit) - time.monotonic(), 0))
        self.sent_s = time.monotonic()
        self._master.send(request, self.sent_s)
        while (outcome := self._master.poll(time.monotonic())) is None:
            self.wait(self._master.wake_s - time.monotonic())
        return outcome

    def answered(self, request: Request) -> bool:
        """Whether the device itself replied to the last read, if only with a refusal."""
        return _is_there([request], self.heard)

    def search(self, units: Iterable[int], reads: Mapping[int, Request], linger_s: float = 0) -> list[AnsweringUnit]:
        """The units that answer, by reads alone. `reads` are what some are expected to answer.

        A silent unit costs about 40 ms at 115200 baud, and `linger_s`: a slow device may drop its reply if it hears
        another request first.
        """
        bus = self.bus
        # A slow device's reply is still heard, during the next units' turns. A gateway would drop it.
        self.set_timeout(bus.timeout_ms if bus.tcp_address else _SWEEP_TIMEOUT_MS)
        candidates = self._sweep((_reads_for(unit, reads) for unit in units), linger_s)
        self.set_timeout(max(bus.timeout_ms, _CONFIRM_TIMEOUT_MS))
        return [found for pair in candidates if (found := self._confirm(pair))]

    def _sweep(self, units: Iterable[_Reads], linger_s: float) -> list[_Reads]:
        """Those that seem to answer."""
        asked, garbled, heard = [], [], b""
        for pair in units:
            asked.append(pair)
            self.heard = b""
            for request in pair:
                time.sleep(max(self._master.wake_s - time.monotonic(), 0))
                problem = self._transact(request).problem
                if not self._connection.port:
                    raise Fault(f"{self.bus.port}: {problem}. Check the adapter and its cable.")
                if _reply_to(pair, self.heard):
                    break
            else:
                time.sleep(linger_s)
                self._master.poll(time.monotonic())
            heard += self.heard
            self.echoed |= pair[0].frame in self.heard
            if _is_garbled(pair, self.heard):
                garbled.append(pair)
        time.sleep(max(self.bus.timeout_ms, _LAST_REPLY_MS) / 1000 if asked else 0)
        self.heard = b""
        self._master.poll(time.monotonic())
        # Noise seems to come from every unit, and each takes a while to rule out.
        return [each for each in asked if _is_there(each, heard + self.heard) or each in garbled[:_MOST_GARBLED]]

    def _confirm(self, pair: _Reads) -> AnsweringUnit | None:
        unit, garbled = pair[0].unit, 0
        for request in 2 * pair:
            round_trip_ms = 1000 * (self.ask(request).ended_s - self.sent_s)
            if _reply_to(pair, self.heard):
                return AnsweringUnit(unit, self.bus, round_trip_ms) if _is_there(pair, self.heard) else None
            garbled += _is_garbled(pair, self.heard)
        return AnsweringUnit(unit, self.bus, 0, garbled=True) if garbled > 1 else None

    def close(self) -> None:
        self._connection.close()


class Probes(dict[str, Probe]):
    """Opens each bus when it is first needed."""

    def __init__(self, config: Wiring) -> None:
        self._config = config

    def __missing__(self, bus_name: str) -> Probe:
        return self.setdefault(bus_name, Probe(self._config, bus_name))

    def close(self) -> None:
        for probe in self.values():
            probe.close()


def settings(bus: Bus, bauds: Sequence[int] = BAUDS) -> list[Bus]:
    """The bus as it is, and then with each other baud rate and parity. Modbus TCP has no others."""
    if bus.tcp_address:
        return [bus]
    others = [
        bus.model_copy(update={"baud": baud, "parity": parity})
        for parity in dict.fromkeys((bus.parity, "none", "even", "odd"))
        for baud in dict.fromkeys((bus.baud, *bauds))
    ]
    return [bus, *others[1:]]


def _reads_for(unit: int, reads: Mapping[int, Request]) -> _Reads:
    """Two reads, as a device may ignore an address that it lacks, or the first frame after power-up.

    One built on libmodbus takes whatever follows another unit's request for that unit's reply. A read at 0x0300 is
    well formed as a reply too, and so leaves it in step.
    """
    return reads.get(unit) or rtu.read(unit, rtu.READ_HOLDING, 0, 1), rtu.read(unit, rtu.READ_HOLDING, 0x0300, 1)


def _reply_to(reads: Sequence[Request], heard: bytes) -> bytes | None:
    return next(filter(None, (find_reply(each, heard) for each in reads)), None)


def _is_there(reads: Sequence[Request], heard: bytes) -> bool:
    reply = _reply_to(reads, heard)
    return reply is not None and not (reply[1] & rtu.REFUSED and reply[2] in GATEWAY_REFUSALS)


def _is_garbled(pair: _Reads, heard: bytes) -> bool:
    besides_echo = heard.replace(pair[0].frame, b"").replace(pair[1].frame, b"")
    return len(besides_echo) >= rtu.REFUSAL_LENGTH and not _reply_to(pair, heard)
