"""Counts the decisions on which two runs over one picture differ."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sorter.core.images import Floats, Ints
from sorter.engine.findings import Detections, one_per_item


@dataclass(frozen=True, slots=True)
class Agreement:
    decisions: int = 0
    changed: int = 0

    def __add__(self, other: "Agreement") -> "Agreement":
        return Agreement(self.decisions + other.decisions, self.changed + other.changed)


@dataclass(frozen=True, slots=True)
class DecisionRule:
    """A decision is an item's best class at `confidence`, or that it has none."""

    confidence: float
    same_place: Callable[[Floats, Floats], Ints]
    """Whether each pair of corner boxes, [len(a), len(b)], is one item."""
    tie: float = 0.0
    """Scores that differ by less are the same result, though a threshold lies between them."""

    def items(self, found: Detections) -> Detections:
        return one_per_item(found[np.flatnonzero(found.best >= self.confidence)])

    def compare(self, before: Detections, after: Detections) -> Agreement:
        """Each holds its run's candidates, down to a score of `confidence - tie`."""
        old, new = self.items(before), self.items(after)
        same_place = self.same_place(old.boxes, new.boxes)
        same_class = old.scores.argmax(axis=1)[:, None] == new.scores.argmax(axis=1)
        altered = ~(same_place & same_class).any(axis=1) & ~self._tied(old, after)
        appeared = int((~same_place.any(axis=0) & ~self._tied(new, before)).sum())
        return Agreement(len(old) + appeared, int(altered.sum()) + appeared)

    def _tied(self, items: Detections, others: Detections) -> Ints:
        item, other = np.nonzero(self.same_place(items.boxes, others.boxes))
        alike = (np.abs(items.scores[item] - others.scores[other]) < self.tie).all(axis=1)
        return np.isin(np.arange(len(items)), item[alike])


def ious(a: Floats, b: Floats) -> Floats:
    """Intersection over union of corner boxes [..., 4], broadcast against each other."""
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1)
    area_a, area_b = ((boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1) for boxes in (a, b))
    shares: Floats = shared / (area_a + area_b - shared).clip(1e-6)
    return shares
