"""Matches a line's light and scale to those of the photographs that a model was taught from.

Photographs state neither. So if the line's first items are, on the whole, lighter, darker, larger or smaller than any
class was, the difference is put down to the camera. That is settled once, so that a bad batch later on stays bad,
and only on a steady feed, so that a run of rejects at the start is not taken for the camera.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.images import Floats

_LEAST_ITEMS, _TRUSTED_ITEMS, _ENOUGH_ITEMS = 4, 64, 200
_RUNS = 4  # So many parts of those items must agree.
_TO_AXES = np.array([[1 / 3, 1 / 3, 1 / 3, 0], [1, -1, 0, 0], [0, -1, 1, 0], [0, 0, 0, 1]])
"""From `light_and_size` to lightness, red and blue over green, and size."""
_FROM_AXES = np.linalg.inv(_TO_AXES)
_TOLERATED = np.array([0.06, 0.025, 0.025, 0.05])
_MOST = np.array([1.1, 0.35, 0.35, 2.5])
_STANDARD_ERRORS = 2.5
_WORTH_A_WARNING = 0.2


@dataclass
class Matching:
    first_items: list[list[float]] = field(default_factory=list)
    """Their `light_and_size`."""
    correction: list[float] = field(default_factory=lambda: [0.0] * 4)
    """What is added to those logarithms."""

    @property
    def is_settled(self) -> bool:
        return len(self.first_items) >= _ENOUGH_ITEMS

    @property
    def is_provisional(self) -> bool:
        """Whether it corrects anything on the word of a few items, or of a feed that is changing."""
        if self.is_settled or not any(self.correction):
            return False
        return len(self.first_items) < _TRUSTED_ITEMS or not _is_steady(self.first_items)

    @property
    def gains(self) -> Floats | None:
        return np.exp(self.correction[:3]) if any(self.correction[:3]) else None

    @property
    def zoom(self) -> float:
        return math.exp(self.correction[3])

    @property
    def warning(self) -> Alarm | None:
        """A start on product that is all burnt looks just like a dimmer lamp, so only a person can tell."""
        most = max(map(abs, self.correction[:3]))
        return alarms.UNLIKE_PHOTOGRAPHS(percent=100 * (1 - math.exp(-most))) if most > _WORTH_A_WARNING else None

    def forget(self) -> None:
        self.first_items, self.correction = [], [0.0] * 4

    def learn(self, items: list[list[float]], usual: Floats) -> None:
        """`usual` has the medians of the photographs: good product's, and then each class's."""
        self.first_items = (self.first_items + items)[-_ENOUGH_ITEMS:]
        if len(self.first_items) < _LEAST_ITEMS:
            return
        taught = usual @ _TO_AXES.T
        low, seen, high = np.quantile(np.array(self.first_items) @ _TO_AXES.T, (0.25, 0.5, 0.75), axis=0)
        slack = _TOLERATED + _STANDARD_ERRORS * (high - low) / math.sqrt(len(self.first_items))
        differs = (seen < taught.min(axis=0) - slack) | (seen > taught.max(axis=0) + slack)
        self.correction = (_FROM_AXES @ np.where(differs, (taught[0] - seen).clip(-_MOST, _MOST), 0)).tolist()
        if self.is_settled and differs.any() and not _is_steady(self.first_items):
            self.first_items = self.first_items[_ENOUGH_ITEMS // _RUNS :]


def _is_steady(items: list[list[float]]) -> bool:
    """Whether runs of items differ no more than chance would have it, whatever the mix of good and bad."""
    runs = (np.array(items[len(items) % _RUNS :]) @ _TO_AXES.T).reshape(_RUNS, -1, len(_TO_AXES))
    means, errors = runs.mean(axis=1), np.median(runs.std(axis=1), axis=0) / math.sqrt(runs.shape[1])
    return bool((np.abs(means - means.mean(axis=0)) <= _TOLERATED + _STANDARD_ERRORS * errors).all())
