"""Finds things of the belt's own shade by their grain, which is too fine for the grid to show."""

import math
from typing import NamedTuple

import numpy as np

from sorter.core.compiled import Mask, Strided, Table, Values, kernel
from sorter.vision.grid import Grid
from sorter.vision.masks import components, dilated, median, new_mask, opened

_SAMPLES = 4  # Green pixels a side, two pixels apart.
_SPAN_PX = 2 * (_SAMPLES - 1)
_LEAST_SIDE_PX = 12  # Over less, a sensor's noise can pass for grain.
_GRAINIER = 1.6  # Than the belt in the same column.
_FOR_CONTRAST = 0.17  # The least grain, as a share of `vision.contrast`.
_ONE_WAY, _EDGE = 0.85, 0.15  # An edge's net change over the samples, as a share of all steps and of the level.
_LEAST_LEVEL = 128  # Dust shows as much on a darker belt.
_LEAST_SQUARES = 1.5  # A thing's area, in squares of the least side.
_CELLS_FOR_DUST = 30_000  # A thing needs one cell more for each smaller patch in so many cells.
_BELT_ROWS = 15


class GrainSearch(NamedTuple):
    """Where each cell's samples start in the frame, and what makes a thing."""

    tops: Table
    lefts: Table
    least: float
    side_cells: int


def grain_search(grid: Grid, contrast: float) -> GrainSearch:
    cells = np.indices((grid.rows, grid.columns))[::-1].reshape(2, -1).T
    last = np.array([grid.format.width_px, grid.format.height_px]) // 2 - _SAMPLES
    corners = np.rint((grid.centres_px(cells) - _SPAN_PX / 2 - 1) / 2).astype(np.int64).clip(0, last)
    lefts, tops = np.ascontiguousarray(2 * corners.T).reshape(2, grid.rows, grid.columns)
    side_cells = max(round(0.8 * grid.smallest_cells), math.ceil(_LEAST_SIDE_PX / grid.cell_px))
    return GrainSearch(tops, lefts, _FOR_CONTRAST * contrast, side_cells)


@kernel(checked=False)
def add_grainy(search: GrainSearch, green: Strided, hints: Mask, barred: Mask, things: Mask) -> None:
    """Adds the grainy patches that are as wide as an item. Each is grown from `hints` and stops at `barred` cells. It
    then gains a rim, which joins it to any part of the same thing that was found by its shade."""
    rows, columns = things.shape
    grainy, tried, least = new_mask(rows, columns), barred.copy(), np.zeros(columns, np.float32)
    queue, end = np.empty(things.size, np.int32), 0
    for row in range(0, rows, 2):  # Any thing is more than a row long.
        for column in range(columns):
            if hints[row, column] & ~tried[row, column]:
                queue[end], end, tried[row, column] = row * columns + column, end + 1, 255
    count = 0
    while end:
        end -= 1
        row, column = queue[end] // columns, queue[end] % columns
        if not _is_grainy(search, green, row, column, least):
            continue
        grainy[row, column], count = 255, count + 1
        for y, x in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
            if 0 <= y < rows and 0 <= x < columns and not tried[y, x]:
                queue[end], end, tried[y, x] = y * columns + x, end + 1, 255
    if count >= search.side_cells**2 and _keep_large(grainy, _LEAST_SQUARES * search.side_cells**2):
        cells, patches = things.ravel(), dilated(opened(grainy, search.side_cells, grainy)).ravel()
        for cell in range(len(cells)):
            cells[cell] |= patches[cell]


@kernel(inner=True)
def _keep_large(grainy: Mask, least_cells: float) -> bool:
    """Dust leaves many small patches and so a few large ones, which must not count. Returns whether any is left."""
    runs, _, areas = components(grainy, (0, 0, grainy.shape[1], len(grainy)), False)
    small, any_left = 0, False
    for label in range(1, len(areas)):
        small += areas[label] < least_cells
    for run in range(len(runs)):
        is_large = areas[runs[run, 3]] >= least_cells + _CELLS_FOR_DUST * small / grainy.size
        any_left |= is_large
        for column in range(runs[run, 1], runs[run, 2]):
            grainy[runs[run, 0], column] = 255 * is_large
    return any_left


@kernel(inner=True)
def _is_grainy(search: GrainSearch, green: Strided, row: int, column: int, least: Values) -> bool:
    """`least` keeps what each column's own grain demands, once that is known."""
    grain = _grain(green, search.tops[row, column], search.lefts[row, column])
    if grain < search.least:
        return False
    if not least[column]:
        grains = np.empty(_BELT_ROWS, np.float32)
        for number in range(_BELT_ROWS):
            other = number * (len(search.tops) - 1) // (_BELT_ROWS - 1)
            grains[number] = _grain(green, search.tops[other, column], search.lefts[other, column])
        least[column] = max(_GRAINIER * median(grains), search.least)
    return bool(grain >= least[column])


@kernel(checked=False, inner=True)
def _grain(green: Strided, top: int, left: int) -> float:
    """The usual step between neighbouring pixels, as a share of their level. It is the lesser of that along the image
    and that across it, so a groove, a streak or a seam has none. Nor has a shadow's edge, whose steps go one way."""
    along = across = level = every_step = one_way = 0
    for line in range(0, _SPAN_PX + 1, 2):
        most_along = most_across = net_along = net_across = 0
        for place in range(0, _SPAN_PX, 2):
            down = int(np.int64(green[top + place, left + line]) - np.int64(green[top + place + 2, left + line]))
            aside = int(np.int64(green[top + line, left + place]) - np.int64(green[top + line, left + place + 2]))
            along, across, every_step = along + abs(down), across + abs(aside), every_step + abs(down) + abs(aside)
            most_along, most_across = max(most_along, abs(down)), max(most_across, abs(aside))
            net_along, net_across = net_along + down, net_across + aside
            level += int(np.int64(green[top + line, left + place]))
        along, across, one_way = along - most_along, across - most_across, one_way + abs(net_along) + abs(net_across)
    usual_level = max(level / (_SAMPLES * (_SAMPLES - 1)), _LEAST_LEVEL)
    if one_way > max(_ONE_WAY * every_step, _EDGE * 2 * _SAMPLES * usual_level):
        return 0.0
    return float(min(along, across) / (_SAMPLES * (_SAMPLES - 2)) / usual_level)
