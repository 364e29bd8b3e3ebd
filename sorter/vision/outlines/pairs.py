"""Parts long items that touch with no neck between them, such as two grains in a V or a T.

A bent thing has the same shape as such a pair. So only what is much larger than the usual item is cut, and only for a
taught model, which ejects a piece that is unlike its product.
"""

import math
from dataclasses import dataclass

import numpy as np

from sorter.core.compiled import Indices, Labels, Mask, Numbers, kernel

_PAIR, _HEAP, _LEAST_PART = 1.4, 5.0, 0.5  # Of the usual item's area.
_ANGLES = 16
_OVAL, _BETTER = 1.12, 0.06  # The area of the ellipse that has a shape's moments, over its own.
_TRUSTED_ITEMS, _LEAST_STEP = 30, 0.01


@dataclass
class UsualSize:
    """A running median of the areas of blobs, before any is cut. It follows a new product in a hundred items."""

    median_cells: float = 0
    items: int = 0

    @property
    def cells(self) -> float:
        """It is 0 until enough items have passed."""
        return self.median_cells if self.items >= _TRUSTED_ITEMS else 0

    def learn(self, areas: Indices) -> None:
        self.median_cells = _follow_median(self.median_cells, self.items, areas)
        self.items += len(areas)


@kernel()
def _follow_median(median: float, seen: int, areas: Indices) -> float:
    for area in areas:
        seen += 1
        step = 1 + max(1 / seen, _LEAST_STEP)
        median = min(max(area, median / step), median * step) if median else area
    return median


@kernel(inner=True)
def cut_pair(cells: Mask, usual_cells: float, parts: Labels) -> int:
    """Along the straight line that leaves both sides most like ellipses. Returns how many `parts` it numbered, or 0."""
    whole, rest, reach = np.zeros(6), np.zeros(6), len(cells) + cells.shape[1]
    for row in range(len(cells)):
        for column in range(cells.shape[1]):
            if cells[row, column]:
                _add_cell(whole, row, column)
    if not _PAIR * usual_cells <= whole[0] <= _HEAP * usual_cells:
        return 0
    least_area, best_angle, best_strip = _ellipse_area(whole) - _BETTER * whole[0], 0.0, -1
    for turn in range(_ANGLES):
        angle, strips, side = math.pi * turn / _ANGLES, np.zeros((2 * reach, 6)), np.zeros(6)
        for row in range(len(cells)):
            for column in range(cells.shape[1]):
                if cells[row, column]:
                    _add_cell(strips[_strip(row, column, angle, reach)], row, column)
        for strip in range(len(strips)):
            for moment in range(6):
                side[moment] += strips[strip, moment]
                rest[moment] = whole[moment] - side[moment]
            if min(side[0], rest[0]) < _LEAST_PART * usual_cells:
                continue
            area = _ellipse_area(side) + _ellipse_area(rest)
            if area < least_area and _may_be_items(side, usual_cells) and _may_be_items(rest, usual_cells):
                least_area, best_angle, best_strip = area, angle, strip
    if best_strip < 0:
        return 0
    for row in range(len(cells)):
        for column in range(cells.shape[1]):
            parts[row, column] = 1 + (_strip(row, column, best_angle, reach) > best_strip)
    return 2


@kernel(inner=True)
def _strip(row: int, column: int, angle: float, reach: int) -> int:
    return int(reach + column * math.cos(angle) + row * math.sin(angle))


@kernel(inner=True)
def _add_cell(moments: Numbers, row: int, column: int) -> None:
    for index, value in enumerate((1, column, row, column * column, row * row, row * column)):
        moments[index] += value


@kernel(inner=True)
def _ellipse_area(moments: Numbers) -> float:
    count = moments[0]
    x, y = moments[1] / count, moments[2] / count
    across, along = moments[3] / count - x * x + 1 / 12, moments[4] / count - y * y + 1 / 12
    return 4 * math.pi * math.sqrt(across * along - (moments[5] / count - x * y) ** 2)


@kernel(inner=True)
def _may_be_items(moments: Numbers, usual_cells: float) -> bool:
    return bool(moments[0] >= _PAIR * usual_cells or _ellipse_area(moments) < _OVAL * moments[0])
