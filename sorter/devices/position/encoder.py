"""The position from an encoder's count."""

import math
from collections.abc import Callable

from sorter.config.line import LineFile
from sorter.devices.modbus.master import Transaction
from sorter.devices.position.polled import PolledDevice
from sorter.devices.profiles import EncoderProfile
from sorter.schedule.position import Odometer, Track

_MOST_OWED = 3
_TREMBLE_COUNTS = 1


class EncoderPosition(PolledDevice):
    def __init__(self, config: LineFile, profile: EncoderProfile, track: Track, on_jump: Callable[[], None]) -> None:
        encoder, self._count = config.encoder, profile.count
        super().__init__(config, "the encoder", encoder, profile.read(encoder), on_jump)
        mm_per_count = (-1 if encoder.reversed else 1) / encoder.counts_per_mm
        self.motion = Odometer(mm_per_count, encoder.wraps_at or profile.wraps_at, config.line.speed_mm_s, track)
        self._quickest_reply_s = math.inf
        self._owed = 0

    def moves(self, before: bytes, after: bytes) -> bool:
        return abs(self._count.value(after) - self._count.value(before)) > _TREMBLE_COUNTS

    def _take(self, outcome: Transaction) -> None:
        if outcome.unanswered:
            self._owed = min(self._owed + 1, _MOST_OWED)
        if outcome.problem:
            return
        if self._owed:  # A device that stalled answers its old polls first, however late, with old counts.
            self._owed -= 1
            self.due_s = outcome.ended_s + self.slot_s
            return
        reply_s = outcome.ended_s - outcome.acted_s
        self._quickest_reply_s = min(self._quickest_reply_s + 1e-5, reply_s)
        if self.motion.read(self._count.value(outcome.data), outcome.acted_s, reply_s - self._quickest_reply_s):
            self._on_jump()
