"""Tells a foreign object in a carrier, on which a search for defects finds nothing, from the items before it."""

from dataclasses import dataclass, field

import numpy as np

from sorter.core.items import Measures

_REMEMBERED, _LEAST = 200, 4
_NEIGHBOURS = 0.05  # The share of the items that must be like it.
_MOST_SLACK = np.array([0.33, 0.33, 0.1, 0.45, 0.7, 0.55])
"""By how much two items of one product may differ, as logarithms of what `_traits` lists."""
_LEAST_SLACK = np.array([0.33, 0.33, 0.1, 0.16, 0.4, 0.3])
"""The same for a product whose colour is even."""
_SPREADS = 1.5  # The slack between those two, in spans of the middle 80 % of the items.


@dataclass
class Likeness:
    recent: list[list[float]] = field(default_factory=list)

    def is_unfamiliar(self, measures: Measures) -> bool:
        """Every item is remembered, so another product is familiar after a few."""
        traits, earlier = _traits(measures), np.array(self.recent)
        self.recent = [*self.recent, traits][-_REMEMBERED:]
        if len(earlier) < _LEAST:
            return False
        low, high = np.quantile(earlier, (0.1, 0.9), axis=0)
        unproven = _MOST_SLACK * _LEAST / len(earlier)
        slack = np.clip(_SPREADS * (high - low) + unproven, _LEAST_SLACK, _MOST_SLACK)
        distances = (np.abs(earlier - traits) / slack).max(axis=1)
        # Against few items, less is known of how they differ.
        allowed = 1 + 2 / len(earlier)
        return bool(np.sort(distances)[int(_NEIGHBOURS * len(earlier))] > allowed)


def _traits(measures: Measures) -> list[float]:
    red, green, blue = (level + 20 for level in (measures.red, measures.green, measures.blue))
    filled = measures.area_mm2 / (measures.long_mm * measures.short_mm)
    hues = red / green, blue / max(red, green)
    traits: list[float] = np.log([measures.long_mm, measures.short_mm, filled, *hues, max(red, green)]).tolist()
    return traits
