"""Counts the measured items by size and by colour, for the lot's report."""

from collections.abc import Sequence

import numpy as np

from sorter.core.items import Item, Verdict
from sorter.store.distribution import EDGES, MEASURED, MEASURED_ACCEPTED, part_of
from sorter.store.events import Measured
from sorter.vision.inspector import Inspector
from sorter.vision.outlines.colour import to_lab

_SAMPLED_A_SECOND, _MOST_AT_ONCE = 20, 16
_EDGES = {measure: np.array(edges[1:-1]) for measure, edges in EDGES.items()}


class Distribution:
    def __init__(self, inspector: Inspector) -> None:
        self._inspector, self._sample_due_s = inspector, 0.0
        self._rows: list[tuple[float, ...]] = []
        to_lab(np.zeros(3))  # OpenCV makes its tables at the first call.

    def count(self, items: list[Item], verdicts: Sequence[Verdict], now_s: float) -> list[Item]:
        """Clumps and pieces are left out. Where no rule needs measures, a few items a second are measured now, when
        their verdicts have gone. Returns the items with those measures."""
        if now_s >= self._sample_due_s:
            self._sample_due_s = now_s + min(len(items), _MOST_AT_ONCE) / _SAMPLED_A_SECOND
            items = self._inspector.measure_sample(items, _MOST_AT_ONCE)
        for item, verdict in zip(items, verdicts, strict=True):
            if item.measures and item.seen_whole and not item.continues:
                long_mm, short_mm, _, _, _, red, green, blue = item.measures
                self._rows.append((verdict.outlet is None, long_mm, short_mm, red, green, blue))
        return items

    def take(self) -> Measured | None:
        """What has been counted since the last call."""
        if not self._rows:
            return None
        rows, self._rows = np.array(self._rows), []
        counts = {}
        for (measure, edges), values in zip(_EDGES.items(), (*rows.T[1:3], *to_lab(rows[:, 3:]).T), strict=True):
            bins = edges.searchsorted(values, "right")
            for counter, counted in ((MEASURED, bins), (MEASURED_ACCEPTED, bins[rows[:, 0] > 0])):
                for index, count in enumerate(np.bincount(counted).tolist()):
                    if count:
                        counts[counter, part_of(measure, index)] = count
        return Measured(counts)
