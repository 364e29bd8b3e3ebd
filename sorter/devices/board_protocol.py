"""The valve board's frames. deploy/valve-board/README.md describes them."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from sorter.devices.modbus import rtu

TICKS_PER_S = 250_000
SIGNATURE, VERSION = 0x5642, 1
MOST_OUTPUTS, MOST_SPANS, LONGEST_SPAN, LONGEST_TIME_S = 32, 37, 0xFFFF, 120.0

_PLAN_ADDRESS = 0x100
_HEAD, _SPAN = struct.Struct(">HHHHII"), struct.Struct(">HI")
_REPORT, _IDENTITY = struct.Struct(">HHIIIIHH"), struct.Struct(">HHHH")
REPORT_BYTES = _REPORT.size


class PlanBase(IntEnum):
    """What a plan's positions are in."""

    CLOCK = 0
    COUNT = 1
    COUNT_DOWN = 2


class BoardPlan(NamedTuple):
    """From `start` on, each of `spans` is a length and the outputs that are on for it. After them, `eject` are."""

    number: int
    base: int
    open_tenths: int
    silence_tenths: int
    eject: int
    start: int = 0
    spans: Sequence[tuple[int, int]] = ()

    def request(self, unit: int) -> rtu.Request:
        """Its reply is a report, which begins with its number."""
        data = _HEAD.pack(*self[:5], self.start % 2**32) + b"".join(_SPAN.pack(*span) for span in self.spans)
        return rtu.write_and_read(unit, _PLAN_ADDRESS, data, 0, _REPORT.size // 2, first_read=data[:2])

    @staticmethod
    def parse(data: bytes) -> "BoardPlan | None":
        if len(data) < _HEAD.size or (len(data) - _HEAD.size) % _SPAN.size:
            return None
        return BoardPlan._make((*_HEAD.unpack_from(data), list(_SPAN.iter_unpack(data[_HEAD.size :]))))


class BoardReport(NamedTuple):
    number: int
    first_number: int
    """Of the first plan since it was reset, closed for silence, or had its coils written. Zero before that plan."""
    clock: int
    encoder_count: int
    queued_until: int
    cut: int
    """Outputs that it holds off, as they were on for too long."""
    late: int
    dropped: int

    @staticmethod
    def parse(data: bytes) -> "BoardReport":
        return BoardReport._make(_REPORT.unpack_from(data))


class BoardIdentity(NamedTuple):
    signature: int
    version: int
    outputs: int
    queue_length: int

    @staticmethod
    def parse(data: bytes) -> "BoardIdentity":
        """From the reply to `read_everything`."""
        return BoardIdentity._make(_IDENTITY.unpack_from(data, _REPORT.size))


def read_everything(unit: int) -> rtu.Request:
    return rtu.read(unit, rtu.READ_HOLDING, 0, (_REPORT.size + _IDENTITY.size) // 2)


def plan_with(spans: int) -> rtu.Request:
    """For working out times."""
    return BoardPlan(1, PlanBase.CLOCK, 1, 1, 0, 0, [(1, 0)] * spans).request(1)


def unwrapped(position: int, near: int) -> int:
    """A position wraps at 32 bits. This is the one that it stands for, by another that does not wrap."""
    return near + (position - near + 2**31) % 2**32 - 2**31
