"""The position on a chute, where product falls at one speed and nothing measures it."""

import math

from sorter.config.line import LineFile
from sorter.schedule.position import Reckoner, Track

_FIX_EVERY_S = 0.01
_AT_ONCE_S = 1e-6


class ConstantSpeed:
    """The position runs from a start until the last item has fallen past the outlets, and stands in between."""

    device = None

    def __init__(self, config: LineFile, track: Track) -> None:
        self.motion = Reckoner(track)
        self._track = track
        self._speed_mm_s, self._empties_s = config.line.speed_mm_s, config.chute_empties_s
        self._driven_s = -math.inf

    def advance(self, now_s: float, driven: bool) -> None:
        if driven:
            self._driven_s = now_s
        speed_mm_s = self._speed_mm_s if now_s < self._driven_s + self._empties_s else 0.0
        last = self._track.latest
        if last and last.speed_mm_s != speed_mm_s and now_s - _AT_ONCE_S > last.host_s:
            self.motion.read(last.speed_mm_s, now_s - _AT_ONCE_S)
            self.motion.read(speed_mm_s, now_s)
        elif not last or now_s >= last.host_s + _FIX_EVERY_S:
            self.motion.read(speed_mm_s, now_s)
