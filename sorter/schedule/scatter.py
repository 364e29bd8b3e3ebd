"""Measures how stale an encoder's readings are, since many counters refresh their registers only now and then."""

from collections import deque

_FIRST_READINGS, _READINGS = 5, 200
_ACCELERATION_MM_S2 = 3000.0
_LONGEST_SPAN_S = 0.25
_MEAN_SHARE = 0.29  # Of ages that are spread evenly: how far the middle one of three lies off the other two.
_NOTICED_S = 0.003
_MOST_S = 0.03


class Scatter:
    """A belt moves smoothly, so a reading that lies off the line between its neighbours was taken at another time."""

    def __init__(self, count_mm: float) -> None:
        self._count_mm = count_mm
        self._latest: deque[tuple[float, float, float]] = deque(maxlen=3)
        self._mean_s = self._apart_s = 0.0
        self._samples = _FIRST_READINGS

    @property
    def spread_s(self) -> float:
        """From the freshest reading's age to the stalest's. Zero for what a host's own jitter would give."""
        spread_s = self._mean_s / _MEAN_SHARE
        return spread_s if spread_s > _NOTICED_S else 0.0

    def may_repeat(self, since_s: float) -> bool:
        """Whether the registers may not have been refreshed so soon after a new count."""
        return self.spread_s > 0 and since_s < self._apart_s + self.spread_s

    def add(self, host_s: float, belt_mm: float, doubt_s: float) -> None:
        """Takes each new count. `doubt_s` is how much later than `host_s` it may have been read, going by its reply."""
        self._latest.append((host_s, belt_mm, doubt_s))
        if len(self._latest) < 3:
            return
        (first_s, first_mm, _), (middle_s, middle_mm, _), _ = self._latest
        span_s = host_s - first_s
        speed_mm_s = (belt_mm - first_mm) / span_s
        unsure_mm = self._count_mm + _ACCELERATION_MM_S2 * span_s**2 / 8
        if span_s > _LONGEST_SPAN_S or speed_mm_s * span_s < 8 * unsure_mm:
            return
        off_mm = abs(middle_mm - first_mm - speed_mm_s * (middle_s - first_s))
        off_s = max(off_mm - self._count_mm / 2, 0) / speed_mm_s - max(doubt_s for *_, doubt_s in self._latest)
        self._apart_s = span_s / 2
        self._samples = min(self._samples + 1, _READINGS)
        self._mean_s += (min(max(off_s, 0), _MOST_S) - self._mean_s) / self._samples
