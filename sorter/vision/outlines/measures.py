"""The size, shape and colour of items, from their outlines."""

from collections.abc import Sequence

import numpy as np

from sorter.core.compiled import Plane, kernel
from sorter.core.images import Floats
from sorter.core.items import Measures
from sorter.vision.outlines.shapes import hull_of, signed_area, spans


def measure(outline: Floats, colour: Sequence[float], unit_mm: float, inset: float = 0) -> Measures:
    """The outline is points in units of `unit_mm`, and lies `inset` of them within the true edge."""
    return Measures._make((*_shape(np.ascontiguousarray(outline, np.float32), unit_mm, inset), *colour))


@kernel()
def _shape(outline: Plane, unit_mm: float, inset: float) -> tuple[float, float, float, float, float]:
    hull, _ = hull_of(outline)
    longest, shortest, around = spans(hull)
    long_mm, short_mm = max(longest + inset, 1) * unit_mm, max(shortest + inset, 1) * unit_mm
    area = abs(signed_area(outline)) + around * inset
    solidity = area / max(abs(signed_area(hull)) + around * inset, 1e-9)
    return long_mm, short_mm, area * unit_mm**2, long_mm / short_mm, min(solidity, 1.0)
