"""Polls whatever tells where the belt is: an encoder, or the drive's speed."""

import math
import random
from abc import abstractmethod
from collections.abc import Callable

from sorter.config.devices import DeviceConfig
from sorter.config.line import LineFile
from sorter.control.station import Station
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.registers import SpeedRegister
from sorter.devices.modbus.rtu import Request
from sorter.devices.profiles import EncoderProfile, Profiles
from sorter.schedule.position import Motion, Odometer, Reckoner, Track

_POLL_S, _UNEVEN_S = 0.01, 0.0045
_MOST_OWED = 3
_TREMBLE_COUNTS = 1


class PositionStation(Station):
    motion: Motion

    def __init__(self, config: LineFile, title: str, device: DeviceConfig, poll: Request) -> None:
        super().__init__(config, title, device)
        self.poll, self._chance = poll, random.Random(0)
        self.slot_s = self._wire.slot_s(poll)
        self.patience_s = config.encoder.max_age_ms / 1000 / 6

    def request(self, now_s: float, stands_until_s: float) -> Request:
        """The polls come unevenly, or they could keep step with the counter's refresh and hide how stale it is."""
        self.due_s = now_s + max(_POLL_S, 1.5 * self.slot_s) + self._chance.uniform(-_UNEVEN_S, _UNEVEN_S)
        return self.poll

    @abstractmethod
    def moves(self, before: bytes, after: bytes) -> bool:
        """From two replies, a moment apart."""


class _Encoder(PositionStation):
    motion: Odometer

    def __init__(self, config: LineFile, profile: EncoderProfile, track: Track, on_jump: Callable[[], None]) -> None:
        encoder, self._count, self._on_jump = config.encoder, profile.count, on_jump
        super().__init__(config, "the encoder", encoder, profile.read(encoder))
        mm_per_count = (-1 if encoder.reversed else 1) / encoder.counts_per_mm
        self.motion = Odometer(mm_per_count, encoder.wraps_at or profile.wraps_at, config.line.speed_mm_s, track)
        self._quickest_reply_s = math.inf
        self._owed = 0

    def moves(self, before: bytes, after: bytes) -> bool:
        return abs(self._count.value(after) - self._count.value(before)) > _TREMBLE_COUNTS

    def _take(self, outcome: Transaction) -> None:
        if outcome.problem:
            self._owed = min(self._owed + outcome.unanswered, _MOST_OWED)
            return
        if self._owed:  # A device that stalled answers its old polls first, however late, with old counts.
            self._owed, self.due_s = self._owed - 1, outcome.ended_s + self.slot_s
            return
        reply_s = outcome.ended_s - outcome.acted_s
        self._quickest_reply_s = min(self._quickest_reply_s + 1e-5, reply_s)
        if self.motion.read(self._count.value(outcome.data), outcome.acted_s, reply_s - self._quickest_reply_s):
            self._on_jump()


class _DriveSpeed(PositionStation):
    motion: Reckoner

    def __init__(self, config: LineFile, speed: SpeedRegister, track: Track, on_jump: Callable[[], None]) -> None:
        super().__init__(config, "the drive", config.drive, speed.request(config.drive.unit))
        self._speed, self._mm_s_per_unit, self._on_jump = speed, config.drive.mm_s_per_unit, on_jump
        self.motion = Reckoner(track)

    def moves(self, before: bytes, after: bytes) -> bool:
        return self._speed.speed(after) != 0

    def _take(self, outcome: Transaction) -> None:
        if outcome.problem:
            return
        if self.motion.read(self._speed.speed(outcome.data) * self._mm_s_per_unit, outcome.acted_s):
            self._on_jump()


def position_station(
    config: LineFile, profiles: Profiles, track: Track, on_jump: Callable[[], None]
) -> PositionStation:
    if profiles.encoder:
        return _Encoder(config, profiles.encoder, track, on_jump)
    assert profiles.drive and profiles.drive.speed
    return _DriveSpeed(config, profiles.drive.speed, track, on_jump)
