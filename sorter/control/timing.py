"""How long verdicts take from their frame's exposure, and how much time they leave before the wire."""

import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Sequence

from sorter.core.items import GradedStretch
from sorter.core.status import Timing
from sorter.devices.actuators.interface import Actuator
from sorter.schedule.position import Track

_LOOKS = 1000
_STANDING_MM_S = 2.0


class _Tail:
    """The 99th percentile of the latest values, and the largest of all."""

    def __init__(self) -> None:
        self._latest: deque[float] = deque()
        self._in_order: list[float] = []
        self.most = -math.inf

    def add(self, value: float) -> None:
        if len(self._latest) == _LOOKS:
            del self._in_order[bisect_left(self._in_order, self._latest.popleft())]
        self._latest.append(value)
        insort(self._in_order, value)
        self.most = max(self.most, value)  # Guard: a stall hides behind the mean.

    @property
    def p99(self) -> float:
        return self._in_order[len(self._in_order) * 99 // 100]


class Delays:
    def __init__(self, track: Track, actuators: Sequence[Actuator]) -> None:
        self._track, self._actuators = track, actuators
        self._verdict_s, self._late_s = _Tail(), _Tail()
        self._looks = 0

    def note(self, stretch: GradedStretch, now_s: float, started_s: float) -> None:
        """A frame from before the belt `started_s` waited for the belt, and not for vision."""
        if stretch.frame_mm is None or stretch.to_mm <= stretch.from_mm:
            return
        # Guard: timing starts at the exposure.
        exposed_s, speed_mm_s = self._track.reached_s(stretch.frame_mm), self._track.at(now_s).speed_mm_s
        if exposed_s < started_s or speed_mm_s < _STANDING_MM_S:
            return
        self._looks += 1
        self._verdict_s.add(max(now_s - exposed_s, 0))
        # Guard: timing ends at the wire.
        self._late_s.add(
            (max(each.at_nozzles(now_s).belt_mm for each in self._actuators) - stretch.from_mm) / speed_mm_s
        )

    @property
    def timing(self) -> Timing | None:
        if not self._looks:
            return None
        times_s = self._verdict_s.p99, self._verdict_s.most, -self._late_s.p99, -self._late_s.most
        return Timing(self._looks, *(round(1000 * each, 1) for each in times_s))
