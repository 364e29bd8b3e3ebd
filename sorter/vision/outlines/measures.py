"""The size, shape and colour of items, from their outlines."""

from collections.abc import Sequence
from itertools import accumulate

import cv2
import numpy as np

from sorter.core.images import Floats
from sorter.core.items import Measures

_ANGLES = np.linspace(0, np.pi, 32, endpoint=False)
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32)


def measure(
    outlines: Sequence[Floats], colours: Sequence[Sequence[float]], unit_mm: float, inset: float = 0
) -> list[Measures]:
    """Each outline is points in units of `unit_mm`, and lies `inset` of them within the true edge."""
    if not outlines:
        return []
    outlines = [points.astype(np.float32, copy=False) for points in outlines]
    hulls = [cv2.convexHull(points) for points in outlines]
    starts = [0, *accumulate(map(len, hulls))][:-1]
    along = np.concatenate(hulls).reshape(-1, 2) @ _DIRECTIONS
    spans_mm = (np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts) + inset).clip(1) * unit_mm
    longs_mm, shorts_mm = spans_mm.max(axis=1).tolist(), spans_mm.min(axis=1).tolist()
    measures = []
    for points, hull, long_mm, short_mm, colour in zip(outlines, hulls, longs_mm, shorts_mm, colours, strict=True):
        # The width of a thing with straight sides grows quickly with the angle, so it needs their own direction.
        short_mm = min(short_mm, max(min(cv2.minAreaRect(hull)[1]) + inset, 1) * unit_mm)
        border = cv2.arcLength(hull, True) * inset if inset else 0
        area = cv2.contourArea(points) + border
        solidity = area / max(cv2.contourArea(hull) + border, 1e-9)
        measures.append(Measures(long_mm, short_mm, area * unit_mm**2, long_mm / short_mm, solidity, *colour))
    return measures
