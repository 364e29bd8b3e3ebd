"""The camera's clock against the host's. Every conversion between the two is here."""

import math
from itertools import combinations
from typing import NamedTuple

_LATCHES = 32
_LEAST_SPAN_S = 0.15
_LEAST_APART_S = 0.02
_RESET_S = 0.05
_AGEING = 1e-4  # A latch that is 10 s older is worth as little as one that took 1 ms longer.
_QUICKEST_S = 1e-4


class _Latch(NamedTuple):
    ticks: int
    before_s: float
    after_s: float

    @property
    def middle_s(self) -> float:
        return (self.before_s + self.after_s) / 2

    @property
    def took_s(self) -> float:
        return max(self.after_s - self.before_s, _QUICKEST_S)


class CameraClock:
    """A straight line through the best recent latches. The tick rate is measured, since cameras misreport it."""

    def __init__(self) -> None:
        self._latches: list[_Latch] = []
        self._line: tuple[int, float, float] | None = None
        self._doubt: tuple[float, float] | None = None

    @property
    def ready(self) -> bool:
        return self._line is not None

    @property
    def ticks_per_s(self) -> float | None:
        return 1 / self._line[2] if self._line else None

    def latched(self, ticks: int, before_s: float, after_s: float) -> None:
        """The camera read `ticks` at some moment between two readings of the host's clock."""
        latches, self._doubt = self._latches, None
        went_back = latches and ticks < latches[-1].ticks
        if went_back or (self._line and not before_s - _RESET_S < self.host_s(ticks) < after_s + _RESET_S):
            latches.clear()  # The camera has restarted its clock.
            self._line = None
        if len(latches) > 1 and before_s - latches[-2].middle_s < _LEAST_APART_S:
            del latches[-1]  # Or frequent latches would crowd out the old ones that give the rate.
        elif len(latches) == _LATCHES:
            latches.remove(max(latches, key=lambda each: each.took_s - _AGEING * each.after_s))
        latches.append(_Latch(ticks, before_s, after_s))
        if before_s - latches[0].middle_s >= _LEAST_SPAN_S and ticks > latches[0].ticks:
            self._line = _fit(latches)

    def host_s(self, ticks: int) -> float:
        assert self._line
        origin_ticks, origin_s, tick_s = self._line
        return origin_s + (ticks - origin_ticks) * tick_s

    def doubt_s(self, ticks: int) -> float:
        """The most by which `host_s` can be wrong, if both clocks run evenly."""
        assert self._line
        self._doubt = at_last_s, growth = self._doubt or self._bound()
        return at_last_s + growth * abs(ticks - self._latches[-1].ticks) * self._line[2]

    def _bound(self) -> tuple[float, float]:
        """The doubt at the last latch, and its growth in a second. The true line passes through every latch."""
        last = self._latches[-1]
        last_s, rooms = self.host_s(last.ticks), []
        for ticks, before_s, after_s in self._latches:
            at_s = self.host_s(ticks)
            rooms.append((last_s - at_s, max(at_s - before_s, 0), max(after_s - at_s, 0)))
        steeper = flatter = math.inf
        for (age_s, below_s, above_s), (next_age_s, next_below_s, next_above_s) in combinations(rooms, 2):
            apart_s = age_s - next_age_s
            if apart_s > 0:
                steeper = min(steeper, (below_s + next_above_s) / apart_s)
                flatter = min(flatter, (above_s + next_below_s) / apart_s)
        later_s = min(above_s + steeper * age_s for age_s, _, above_s in rooms)
        earlier_s = min(below_s + flatter * age_s for age_s, below_s, _ in rooms)
        return max(later_s, earlier_s, last.before_s - last_s, last_s - last.after_s), max(steeper, flatter)


def _fit(latches: list[_Latch]) -> tuple[int, float, float]:
    """A slow latch counts for little: the camera may have answered at either end of it."""
    origin = latches[-1]
    points = [(each.took_s**-2, each.ticks - origin.ticks, each.middle_s - origin.middle_s) for each in latches]
    total = sum(weight for weight, _, _ in points)
    mean_ticks = sum(weight * ticks for weight, ticks, _ in points) / total
    mean_s = sum(weight * host_s for weight, _, host_s in points) / total
    spread = sum(weight * (ticks - mean_ticks) ** 2 for weight, ticks, _ in points)
    tick_s = sum(weight * (ticks - mean_ticks) * (host_s - mean_s) for weight, ticks, host_s in points) / spread
    return origin.ticks, origin.middle_s + mean_s - mean_ticks * tick_s, tick_s
