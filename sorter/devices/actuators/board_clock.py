"""Ties a valve board's clock to this computer's."""

from collections import deque
from typing import NamedTuple

from sorter.devices.board_protocol import TICKS_PER_S, unwrapped

_PERIOD_S, _PERIODS, _RECENT_PERIODS = 0.25, 32, 4


class _Reading(NamedTuple):
    host_s: float
    ahead_s: float


class BoardClock:
    """A request can reach the board late but never early, so the reading that is least ahead is the truest."""

    def __init__(self) -> None:
        self._ticks = 0
        self._best: deque[_Reading] = deque(maxlen=_PERIODS)
        """Of each period."""
        self._drift = 0.0
        self._ahead_at_zero_s = 0.0

    def read(self, ticks: int, host_s: float) -> int:
        """`host_s` is the earliest that the board can have read its clock. Returns the ticks, unwrapped."""
        self._ticks = unwrapped(ticks, self._ticks)
        reading = _Reading(host_s, self._ticks / TICKS_PER_S - host_s)
        if self._best and host_s // _PERIOD_S == self._best[-1].host_s // _PERIOD_S:
            reading = min(reading, self._best.pop(), key=self._without_drift)
        self._best.append(reading)
        best = list(self._best)
        knows_drift = len(best) >= 2 * _RECENT_PERIODS
        if knows_drift:
            third = len(best) // 3
            old, new = min(best[:third], key=self._without_drift), min(best[-third:], key=self._without_drift)
            self._drift = (new.ahead_s - old.ahead_s) / (new.host_s - old.host_s)
        self._ahead_at_zero_s = min(map(self._without_drift, best[-_RECENT_PERIODS if knows_drift else -2 :]))
        return self._ticks

    def _without_drift(self, reading: _Reading) -> float:
        return reading.ahead_s - self._drift * reading.host_s

    @property
    def ticks_per_s(self) -> float:
        return TICKS_PER_S * (1 + self._drift)

    def ticks(self, host_s: float) -> float:
        return host_s * self.ticks_per_s + self._ahead_at_zero_s * TICKS_PER_S

    def host_s(self, ticks: float) -> float:
        return (ticks - self._ahead_at_zero_s * TICKS_PER_S) / self.ticks_per_s
