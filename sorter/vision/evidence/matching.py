"""Matches a line's light and scale to those of the photographs that a model was taught from.

Photographs state neither. So if the line's first items are, on the whole, lighter, darker, larger or smaller than any
class was, the difference is put down to the camera. That is settled once, so that a bad batch later on stays bad.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.images import Floats

_LEAST_ITEMS, _ENOUGH_ITEMS = 4, 200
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
        self.first_items = self.first_items + items
        if len(self.first_items) < _LEAST_ITEMS:
            return
        taught = usual @ _TO_AXES.T
        low, seen, high = np.quantile(np.array(self.first_items) @ _TO_AXES.T, (0.25, 0.5, 0.75), axis=0)
        slack = _TOLERATED + _STANDARD_ERRORS * (high - low) / math.sqrt(len(self.first_items))
        differs = (seen < taught.min(axis=0) - slack) | (seen > taught.max(axis=0) + slack)
        self.correction = (_FROM_AXES @ np.where(differs, (taught[0] - seen).clip(-_MOST, _MOST), 0)).tolist()
