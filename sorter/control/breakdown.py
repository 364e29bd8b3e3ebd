"""Counts items by label, lane and size as they leave the belt, so that the parts add up at every moment."""

import heapq
import math
from collections.abc import Iterable

from sorter.config.devices import Outlet
from sorter.core.counts import Counts
from sorter.core.items import UNKNOWN, Verdict

MOST_LABELS, _LONGEST_LABEL = 200, 64  # Every status carries them all.
OTHER = "other classes"

_Coming = tuple[float, str, int, int]
"""Position, label, lane and volume."""


class Breakdown:
    """Items reach an outlet in the order of their positions, so its totals say which of them have."""

    def __init__(self, outlets: Iterable[Outlet], counts: Counts) -> None:
        self._counts = counts
        self._coming: dict[str | None, list[_Coming]] = {None: []}
        for outlet in outlets:
            self._coming[outlet.name] = []
            lanes = counts.lanes.setdefault(outlet.name, [])
            lanes += [0] * (outlet.lanes - len(lanes))
            counts.ejected_mm3.setdefault(outlet.name, 0)
        self._gone = {outlet: self._gone_to(outlet) for outlet in self._coming}
        self._waiting = 0

    def expect(self, verdict: Verdict, lane: int = -1) -> None:
        belt_mm, _, length_mm, width_mm = verdict.place
        volume_mm3 = math.ceil(math.pi / 6 * length_mm * width_mm * min(length_mm, width_mm))
        heapq.heappush(self._coming[verdict.outlet], (belt_mm, verdict.label, lane, volume_mm3))
        self._waiting += 1

    def settle(self) -> None:
        if self._waiting == self._counts.on_the_way:
            return
        for outlet, coming in self._coming.items():
            gone = self._gone_to(outlet)
            for _ in range(min(gone - self._gone[outlet], len(coming))):
                self._count(outlet, heapq.heappop(coming))
            self._gone[outlet] = gone

    def void(self) -> None:
        """All that are still on the way are lost."""
        self.settle()
        for coming in self._coming.values():
            coming.clear()
        self._waiting = 0

    def _gone_to(self, outlet: str | None) -> int:
        counts = self._counts
        return counts.accepted if outlet is None else counts.ejected[outlet] + counts.missed_at.get(outlet, 0)

    def _count(self, outlet: str | None, item: _Coming) -> None:
        counts, (_, label, lane, volume_mm3) = self._counts, item
        self._waiting -= 1
        if label not in counts.labels:
            label = label[:_LONGEST_LABEL] or UNKNOWN
            label = label if label in counts.labels or len(counts.labels) < MOST_LABELS else OTHER
        counts.labels[label] = counts.labels.get(label, 0) + 1
        if outlet is None:
            counts.accepted_labels[label] = counts.accepted_labels.get(label, 0) + 1
            counts.accepted_mm3 += volume_mm3
        else:
            counts.ejected_mm3[outlet] += volume_mm3
            if 0 <= lane < len(counts.lanes[outlet]):
                counts.lanes[outlet][lane] += 1
