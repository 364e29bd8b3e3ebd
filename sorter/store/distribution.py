"""The bins in which a lot's measured items are counted, by size and by colour.

They are parts of two counters. A part names its measure and its bin's two ends, so stored ones outlast a change here.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

MEASURED, MEASURED_ACCEPTED = OF_MEASURES = "measured", "measured_accepted"

_SIZES_MM = (
    *(half / 2 for half in range(20)),
    *range(10, 20),
    *range(20, 50, 2),
    *range(50, 100, 5),
    *range(100, 500, 20),
    *(500, 10_000),
)
_CHROMAS = tuple(range(-130, 135, 5))

EDGES: dict[str, tuple[float, ...]] = {
    "long_mm": _SIZES_MM,
    "short_mm": _SIZES_MM,
    "lightness": tuple(range(0, 105, 5)),
    "green_red": _CHROMAS,
    "blue_yellow": _CHROMAS,
}


def part_of(measure: str, index: int) -> str:
    return f"{measure} {EDGES[measure][index]:g} {EDGES[measure][index + 1]:g}"


def distributions(items: Mapping[str, int], accepted: Mapping[str, int]) -> dict[str, list[dict[str, Any]]]:
    """From the parts of the two counters: each measure's bins that hold something, the lowest first."""
    found: dict[str, list[dict[str, Any]]] = {measure: [] for measure in EDGES}
    for low, high, measure, part in sorted(map(_bin_of, items)):
        counted = {"from": low, "to": high, "items": items[part], "accepted": accepted.get(part, 0)}
        found.setdefault(measure, []).append(counted)
    return {measure: bins for measure, bins in found.items() if bins}


@lru_cache(maxsize=1024)
def _bin_of(part: str) -> tuple[float, float, str, str]:
    """A year's lots name the same few bins some hundred thousand times."""
    measure, low, high = part.split()
    return float(low), float(high), measure, part
