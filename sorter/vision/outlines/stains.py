"""Tells a grey thing from a stain: film, wear, a wet patch, or the rim of a shadow.

On the virtual line's woven belt, a few in a thousand of the stones that are a quarter darker than it pass for stains.
"""

import math
from typing import NamedTuple

import numpy as np

from sorter.core.compiled import Mask, Plane, Window, kernel
from sorter.vision.background.comparison import VIVID, Comparison, Limits, departures
from sorter.vision.masks import count_set, dilated, holds_square, median, new_mask

SHADE = 0.88
"""Less light than this may be a shadow's."""

_STRONG, _FAINT = 0.36, 0.2  # Departures from the belt.
_LARGE = 12  # In smallest items, of length and width together. Only so large a stain may be more than faint.
_SHARP = 0.72  # Of a thing's departure, from its rim to the belt beside it.
_STREAK = 2.5  # Wear runs along the belt.
_DARK = 0.84


class BeltView(NamedTuple):
    """What is known of a picture before its grey things are."""

    seen: Comparison
    limits: Limits
    coloured: Mask
    shadow: Mask
    things: Mask
    contrast: float
    smoothing: int
    shadow_depth: float
    smallest_cells: float
    least_cells: int


@kernel(inner=True)
def is_stain(view: BeltView, own: Mask, window: Window, is_part: bool) -> bool:
    """A thing is far from the belt's shade, or is sharp. `own` has the blob's cells in `window`, which has a margin of
    one cell. If it `is_part`, it is small and adjoins an item."""
    seen, smallest, (rows, columns) = view.seen, view.smallest_cells, own.shape
    left, top, _, _ = window
    near, away, area = dilated(own), np.empty(own.shape, np.float32), count_set(own)
    bare, deep = new_mask(rows, columns), new_mask(rows, columns)
    own_deep, dark = new_mask(rows, columns), new_mask(rows, columns)
    shaded = unbleached = strong = stronger = vivid = 0
    by_shadow = by_other = False
    for y in range(max(-top, 0), min(rows, len(seen.light) - top)):
        for x in range(max(-left, 0), min(columns, seen.light.shape[1] - left)):
            row, column = top + y, left + x
            shade, away[y, x] = departures(seen, view.limits, view.contrast, row, column)
            bare[y, x] = ~seen.differing[row, column]
            # The rim of an item, or its shadow, may have taken a row of a stone's cells.
            deep[y, x] = near[y, x] & ~view.coloured[row, column] if shade > _FAINT else 0
            own_deep[y, x] = own[y, x] & deep[y, x]
            dark[y, x] = ~(view.shadow[row, column] | view.things[row, column]) * (seen.light[row, column] < _DARK)
            by_shadow |= view.shadow[row, column] != 0
            by_other |= not own[y, x] | bare[y, x]
            if own[y, x]:
                shaded, unbleached = shaded + (seen.light[row, column] < SHADE), unbleached + (shade > 0)
                strong, stronger = strong + (shade > _STRONG), stronger + (shade > max(_STRONG, 1 - view.shadow_depth))
                vivid += (seen.vivid[row, column] & seen.coloured[row, column]) != 0
    if not is_part and vivid > area / 2:
        return False  # A sliver, too thin to have been taken by its colour.
    if view.limits.own_colour[left + 1] > VIVID**2 / 2 and shaded == area and by_shadow:
        return True  # A grey thing would not share the belt's colour. A taller item has a longer shadow.
    if (stronger if by_other else strong) >= min(view.least_cells, area) / 2:
        return False
    is_large, whole_side = rows + columns - 4 > _LARGE * smallest, math.ceil(smallest)
    if not is_large and holds_square(deep, whole_side) and holds_square(own_deep, int(smallest)):
        return False
    # On a woven belt, only the darker cells of a grainy stone differ. But it is dark all over, and no shadow.
    if not (is_large or is_part) and holds_square(dark, whole_side):
        return False
    is_bleached = unbleached < area / 2
    if is_part and not shaded:
        side = 1
    elif is_bleached and rows - 2 > _STREAK * (columns - 2):
        return True
    else:
        side = whole_side if is_bleached else max(int(smallest / 2), 2)
    if not holds_square(own, side):
        return True
    step = _median_beside(away, own, bare, False) - _median_beside(away, bare, own, False)
    return not step >= _SHARP * _median_beside(away, own, own, True) / view.smoothing


@kernel(inner=True)
def _median_beside(values: Plane, cells: Mask, others: Mask, or_among: bool) -> float:
    """Of those `cells` that share a side with one of `others`. It is not a number if there are none."""
    (rows, columns), chosen, count = cells.shape, np.empty(cells.size, np.float32), 0
    for row in range(rows):
        for column in range(columns):
            beside = others[max(row - 1, 0), column] | others[min(row + 1, rows - 1), column]
            beside |= others[row, max(column - 1, 0)] | others[row, min(column + 1, columns - 1)]
            if cells[row, column] and (beside or or_among):
                chosen[count] = values[row, column]
                count += 1
    return median(chosen[:count]) if count else math.nan
