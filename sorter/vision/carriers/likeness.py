"""Tells a foreign object in a carrier, on which a search for defects finds nothing, from the items before it."""

from dataclasses import dataclass, field

import numpy as np

from sorter.core.items import Measures

_REMEMBERED, _LEAST = 200, 4
_NEIGHBOURS = 0.05  # The share of the items that must be like it.
_SLACK = np.array([0.33, 0.33, 0.1, 0.45, 0.7, 0.55])
"""By how much two items of one product may differ, as logarithms of what `_traits` lists."""


@dataclass
class Likeness:
    recent: list[list[float]] = field(default_factory=list)

    def is_unfamiliar(self, measures: Measures) -> bool:
        """Every item is remembered, so another product is familiar after a few."""
        traits = _traits(measures)
        distances = (np.abs(np.array([traits, *self.recent])[1:] - traits) / _SLACK).max(axis=1)
        self.recent = [*self.recent, traits][-_REMEMBERED:]
        # Against few items, less is known of how they differ.
        allowed = 1 + 2 / max(len(distances), 1)
        return len(distances) >= _LEAST and bool(np.sort(distances)[int(_NEIGHBOURS * len(distances))] > allowed)


def _traits(measures: Measures) -> list[float]:
    red, green, blue = (level + 20 for level in (measures.red, measures.green, measures.blue))
    filled = measures.area_mm2 / (measures.long_mm * measures.short_mm)
    hues = red / green, blue / max(red, green)
    traits: list[float] = np.log([measures.long_mm, measures.short_mm, filled, *hues, max(red, green)]).tolist()
    return traits
