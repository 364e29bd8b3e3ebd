"""Notices a camera that sends old pictures under new numbers. A working sensor's noise never comes twice."""

import numpy as np

from sorter.core.images import Image

_REMEMBERED = 300  # More than the most buffers, since a stalled camera may send its whole pool round and round.
_MOVED_MM = 1.0
_LEAST_NOISE = 0.02


class Repeats:
    def __init__(self) -> None:
        self._first_seen_mm: dict[int, float] = {}

    def seen_elsewhere(self, raw: Image, belt_mm: float) -> bool:
        """Whether this very picture came before, with the belt in another place."""
        sample = raw[1 :: len(raw) // 8 + 1, ::4]  # Some cameras write counters into the first row.
        first_seen_mm = self._first_seen_mm.setdefault(hash(sample.tobytes()), belt_mm)
        if len(self._first_seen_mm) > _REMEMBERED:
            del self._first_seen_mm[next(iter(self._first_seen_mm))]
        if abs(belt_mm - first_seen_mm) < _MOVED_MM:
            return False
        # What is clipped to black or white has no noise, and is for vision to judge.
        return bool(np.count_nonzero(sample[:, 1:] != sample[:, :-1]) > _LEAST_NOISE * sample.size)
