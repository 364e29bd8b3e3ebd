"""Distance transforms, as kernels."""

import math

import numpy as np

from sorter.core.compiled import Indices, Labels, Mask, Plane, kernel

_FAR = 2**14


@kernel(checked=False, inner=True)
def depths_in(cells: Mask) -> Plane:
    """How far each cell is from the nearest that is unset. The outermost cells must be unset."""
    rows, columns = cells.shape
    upright, depths = np.zeros(cells.shape, np.int32), np.zeros(cells.shape, np.float32)
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            upright[row, column] = upright[row - 1, column] + 1 if cells[row, column] else 0
    for row in range(rows - 2, 0, -1):
        for column in range(columns):
            upright[row, column] = min(upright[row, column], upright[row + 1, column] + 1)
        for column in range(columns):
            squared, aside = np.int64(upright[row, column]) ** 2, 1
            while aside * aside < squared:
                nearer = np.int64(min(upright[row, column - aside], upright[row, column + aside]))
                squared, aside = min(squared, aside * aside + nearer * nearer), aside + 1
            depths[row, column] = math.sqrt(squared)
    return depths


@kernel(checked=False, inner=True)
def spread_labels(labels: Labels, count: int, cells: Mask) -> Indices:
    """Gives each cell that has no label the nearest of 1 to `count`. Returns how many of `cells` each label then
    has."""
    rows, columns = labels.shape
    across, down = np.empty(labels.shape, np.int32), np.zeros(labels.shape, np.int32)  # To that label's cell.
    for row in range(rows):
        for column in range(columns):
            across[row, column] = 0 if labels[row, column] else _FAR
    for way in (1, -1):
        for row in range(1, rows - 1) if way > 0 else range(rows - 2, 0, -1):
            for column in range(1, columns - 1) if way > 0 else range(columns - 2, 0, -1):
                for right, below in ((-way, 0), (-1, -way), (0, -way), (1, -way)):
                    x, y = across[row + below, column + right] + right, down[row + below, column + right] + below
                    if x * x + y * y < across[row, column] ** 2 + down[row, column] ** 2:
                        across[row, column], down[row, column] = x, y
                        labels[row, column] = labels[row + below, column + right]
    sizes = np.zeros(count + 1, np.int64)
    for row in range(rows):
        for column in range(columns):
            sizes[labels[row, column]] += cells[row, column] != 0
    return sizes
