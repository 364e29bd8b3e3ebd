"""An RS485 pair. A pseudo-terminal moves bytes at once, so the time that they would take is spent here."""

import math
import random
from itertools import zip_longest
from typing import NamedTuple

from sorter.config.devices import Bus
from sorter.devices.modbus.rtu import EVERY_UNIT, WireTime, crc, seal
from sorter.virtual.devices.device import ModbusSlave


class SerialSetting(NamedTuple):
    """A pseudo-terminal keeps the flag for odd parity but drops that for any, so even and none look alike."""

    baud: int
    odd_parity: bool = False


class Wire:
    def __init__(self, bus: Bus) -> None:
        self._bus, self._timing = bus, WireTime.of(bus)
        self.setting = self._sent_as = SerialSetting(bus.baud, bus.parity == "odd")
        """Its devices', which hear nothing that is sent at another."""
        self.settings: dict[int, SerialSetting] = {}
        """Of the units that are set differently from the rest."""
        self.devices: dict[int, ModbusSlave] = {}
        self._request = self._reply = b""
        self._act_s = self._reply_s = math.inf
        self.twins: dict[int, ModbusSlave] = {}
        """Second devices on a unit, whose replies collide with the first's."""
        self.reply_delays_s: dict[int, float] = {}
        self.latency_timer_s = 0.0
        """The adapter hands over what it has received only this often."""
        self.cut = self.echoes = self.zeroes = False
        self.corrupt_share = 0.0
        self._random = random.Random(0)

    def _carry(self, frame: bytes) -> bytes:
        """What arrives of a frame."""
        if self.cut:
            return b""
        if not self.corrupt_share or self._random.random() >= self.corrupt_share:
            return frame
        return (int.from_bytes(frame, "big") ^ 1 << self._random.randrange(8 * len(frame))).to_bytes(len(frame), "big")

    @property
    def next_event_s(self) -> float:
        return min(self._act_s, self._reply_s)

    def deafen(self, unit: int, on: bool) -> None:
        """It runs on, and hears nothing."""
        self.settings.pop(unit, None)
        if on:
            self.settings[unit] = SerialSetting(baud=-1)

    def _listening(self) -> dict[int, ModbusSlave]:
        return {n: each for n, each in self.devices.items() if self.settings.get(n, self.setting) == self._sent_as}

    def hear(self, data: bytes, now_s: float, sent_as: SerialSetting | None = None) -> None:
        """Bytes from the master. They run into a request that is not over, and destroy a reply."""
        if sent_as and sent_as != self._sent_as:
            self._sent_as, self._timing = sent_as, WireTime.of(self._bus.model_copy(update={"baud": sent_as.baud}))
        self._reply, self._reply_s = b"", math.inf
        starts_s = max(now_s, self._act_s - self._timing.silence_s) if self._request else now_s
        self._request += data
        self._act_s = starts_s + self._timing.until_acted_s(len(data))

    def advance(self, now_s: float) -> bytes:
        """Returns the reply whose last byte has arrived by now, if any."""
        for device in self.devices.values():
            device.advance(min(now_s, self._act_s))
        echo = b""
        if now_s >= self._act_s:
            echo = self._request * self.echoes
            request, acted_s = self._carry(self._request), self._act_s
            self._request, self._act_s = b"", math.inf
            whole = len(request) >= 4 and crc(request) == 0
            if whole and request[0] == EVERY_UNIT:
                for device in self._listening().values():
                    device.overhear(request[1:-2], acted_s)
            elif whole and request[0] in self._listening():
                self._answer(request, acted_s)
            for device in self.devices.values():
                device.advance(now_s)
        if now_s < self._reply_s:
            return echo
        reply, self._reply, self._reply_s = self._reply, b"", math.inf
        return echo + self._carry(bytes(len(reply)) if self.zeroes else reply)

    def _answer(self, request: bytes, acted_s: float) -> None:
        unit = request[0]
        self._reply = seal(request[:1] + self.devices[unit].answer(request[1:-2], acted_s))
        if twin := self.twins.get(unit):  # It starts a byte later, and a low bit wins.
            other = b"\xff" + seal(request[:1] + twin.answer(request[1:-2], acted_s))
            self._reply = bytes(a & b for a, b in zip_longest(self._reply, other, fillvalue=0xFF))
        self._reply_s = acted_s + self.reply_delays_s.get(unit, 0) + len(self._reply) * self._timing.character_s
        if self.latency_timer_s:
            self._reply_s += -self._reply_s % self.latency_timer_s
