"""Virtual encoders and counters."""

import math

from sorter.config.devices import Encoder
from sorter.virtual.belt import Belt
from sorter.virtual.devices.device import BAD_ADDRESS, ModbusException, ModbusSlave


class Counter(ModbusSlave):
    """It starts `wraps_after_mm` short of where its count wraps, so that every run crosses that."""

    refresh_s = 0.0
    """How often it copies its count into its registers."""

    def __init__(self, belt: Belt, wired: Encoder, wraps_after_mm: float) -> None:
        self._belt, self._wired = belt, wired
        self.counts_per_mm = -wired.counts_per_mm if wired.reversed else wired.counts_per_mm
        self.first_count = (wired.wraps_at or 2**31) - round(wraps_after_mm * self.counts_per_mm)
        self._uncoupled_at_mm: float | None = None
        self.missed_mm = 0.0

    def uncouple(self, now_s: float, on: bool) -> None:
        """Its wheel leaves the belt, and it later counts on from where it stood."""
        belt_mm = self._belt.at(now_s)[0]
        self.missed_mm = belt_mm - self._turned_mm(now_s)
        self._uncoupled_at_mm = belt_mm if on else None

    def _turned_mm(self, now_s: float) -> float:
        return (self._belt.at(now_s)[0] if self._uncoupled_at_mm is None else self._uncoupled_at_mm) - self.missed_mm

    def count(self, now_s: float) -> int:
        return math.floor(self.counts(now_s))

    def counts(self, now_s: float) -> float:
        return self.first_count + self._turned_mm(now_s) * self.counts_per_mm

    def _word(self, high: bool, now_s: float) -> int:
        copied_s = now_s - now_s % self.refresh_s if self.refresh_s else now_s
        return self.count(copied_s) % (self._wired.wraps_at or 2**32) >> 16 * high & 0xFFFF


class Wj153(Counter):
    def read(self, function: int, address: int, now_s: float) -> int:
        if function != 3 or address not in (16, 17):
            raise ModbusException(BAD_ADDRESS)
        return self._word(address == 17, now_s)


class Briter(Counter):
    def read(self, function: int, address: int, now_s: float) -> int:
        if function != 3 or address > 1:
            raise ModbusException(BAD_ADDRESS)
        return self._word(address == 0, now_s)


class M7084(Counter):
    def read(self, function: int, address: int, now_s: float) -> int:
        if function != 4 or address > 15:
            raise ModbusException(BAD_ADDRESS)
        return self._word(address % 2 == 1, now_s) if address // 2 == self._wired.channel else 0


class BoardCounter(Counter):
    """The input of a valve board. One that also works valves answers for it."""

    def __init__(self, belt: Belt, wired: Encoder, wraps_after_mm: float) -> None:
        super().__init__(belt, wired, wraps_after_mm)
        self.first_count += 2**31

    def read(self, function: int, address: int, now_s: float) -> int:
        if function != 3 or address not in (4, 5):
            raise ModbusException(BAD_ADDRESS)
        return self._word(address == 4, now_s)


ENCODERS: dict[str, type[Counter]] = {
    "wj153": Wj153,
    "briter": Briter,
    "icpdas-m7084": M7084,
    "valve-board": BoardCounter,
}
