"""Parts the cells of things that touch, at the necks between them. Each mask here has a margin of unset cells."""

import math

import numpy as np

from sorter.core.compiled import Indices, Labels, Mask, Numbers, Picture, Plane, Window, kernel
from sorter.vision.masks import bounds, components, count_set, cut_out, fill_labels, median, new_mask, opened
from sorter.vision.outlines.distances import depths_in, spread_labels
from sorter.vision.outlines.pairs import cut_pair
from sorter.vision.outlines.shapes import border, hull_of, signed_area, spans

_NECK, _WAISTED_NECK = (0.78, 0.8), (0.86, 0.5)
"""A neck's half-width is less than the narrower thing's by this factor, and by so many cells."""
_WAIST_CELLS = 1.2
_SOLID = 0.8  # Of its convex hull.
_NOTCH = 0.2  # Of a thing's width.
_LEAST_NOTCH_CELLS, _FAINTEST_NOTCH_CELLS = 1.6, 0.9
_CREVICE = 0.9  # Of the brightness of the darker thing.
_SMOOTH = 0.2
_ROUND_NOTCH = 0.2  # Of the radius.
_TWO_DISCS = 1.5  # Of the largest disc in a blob. One with less is a fruit, and its notches are beside its stalk.
_ROUND_CELLS, _RIM_CELLS = 5, 2  # In a thing of smaller radius, the grid shows no shading.
_BLUR = np.array([0.0219, 0.2285, 0.4992, 0.2285, 0.0219])
_MOST_PIECES = 400


@kernel(inner=True)
def split(
    cells: Mask, of_interest: Mask, picture: Picture, window: Window, least_cells: int, usual_cells: float
) -> tuple[Labels, int]:
    """Numbers the things in `cells`, which is one blob in this window of the picture, from 1. Returns how many they
    are.

    A piece with less than half of the smallest item's cells `of_interest` is not cut further.
    """
    pieces = np.empty(cells.shape, np.int32)
    for row in range(len(cells)):
        for column in range(cells.shape[1]):
            pieces[row, column] = cells[row, column] != 0
    piece = count = 1
    while piece <= count < _MOST_PIECES:
        left, top, right, low = bounds(pieces, piece)
        left, top, right, low = left - 1, top - 1, right + 1, low + 1
        own, interesting = cut_out(pieces, piece, (left, top, right, low)), 0
        for row in range(1, len(own) - 1):
            for column in range(1, own.shape[1] - 1):
                interesting += (own[row, column] & of_interest[top + row, left + column]) != 0
        parts = np.zeros(own.shape, np.int32)
        found = 0
        if 2 * interesting >= least_cells:
            found = cut_pair(own, usual_cells, parts)
            found = found or _cut(own, picture, window[0] + left, window[1] + top, least_cells, parts)
        if not found:
            piece += 1
            continue
        for row in range(len(own)):
            for column in range(own.shape[1]):
                if own[row, column] and parts[row, column] > 1:
                    pieces[top + row, left + column] = count + parts[row, column] - 1
        count += found - 1
    return pieces, count


@kernel(inner=True)
def is_clump(cells: Mask) -> bool:
    """Whether it has a shape that one item seldom has: hollow, or notched from two sides."""
    outline = _outline(_body(cells))
    hull, notches = hull_of(outline)
    deep = _deeper(notches, max(_NOTCH * (spans(hull)[1] + 1), _LEAST_NOTCH_CELLS))
    return deep >= 2 or (deep == 1 and abs(signed_area(outline)) < _SOLID**2 * abs(signed_area(hull)))


@kernel(inner=True)
def is_notched(cells: Mask) -> bool:
    """A blob that is not is neither split nor a clump."""
    return _deeper(hull_of(_outline(cells))[1], _FAINTEST_NOTCH_CELLS) > 0


@kernel(inner=True)
def _outline(cells: Mask) -> Plane:
    return border(cells, (0, 0, cells.shape[1], cells.shape[0]))


@kernel(inner=True)
def _deeper(notches: Numbers, depth: float) -> int:
    count = 0
    for notch in notches:
        count += notch > depth
    return count


@kernel(inner=True)
def _body(cells: Mask) -> Mask:
    """Without the threads of shadow that hang on it, unless it is all threads."""
    body = opened(cells, 2, new_mask(cells.shape[0], cells.shape[1]))
    return body if 4 * count_set(body) > 3 * count_set(cells) else cells


@kernel(inner=True)
def _without_pinholes(cells: Mask, least_cells: int) -> Mask:
    """A spot of the belt's colour on an item would make two necks around it."""
    rows, columns = cells.shape
    gaps, filled = new_mask(rows, columns), new_mask(rows, columns)
    for row in range(rows):
        for column in range(columns):
            gaps[row, column], filled[row, column] = ~cells[row, column], cells[row, column]
    runs, _, areas = components(gaps, (0, 0, columns, rows), True)
    for run in range(len(runs)):
        if runs[run, 3] > 1 and areas[runs[run, 3]] <= least_cells:
            for column in range(runs[run, 1], runs[run, 2]):
                filled[runs[run, 0], column] = 255
    return filled


@kernel(inner=True)
def _cut(cells: Mask, picture: Picture, left: int, top: int, least_cells: int, parts: Labels) -> int:
    """At a neck. Or else along a crevice, where round things lie so close that their outline has only notches.
    Returns how many `parts` it numbered, or 0."""
    notches = hull_of(_outline(cells))[1]
    if not _deeper(notches, _FAINTEST_NOTCH_CELLS):
        return 0
    depth = depths_in(_without_pinholes(_body(cells), least_cells))
    share, least_drop = _WAISTED_NECK if _deeper(notches, _WAIST_CELLS) >= 2 else _NECK
    found, radius = _at_cores(cells, depth, 0.5, share, least_drop, least_cells, parts), _highest(depth)
    is_one_disc = count_set(cells) < _TWO_DISCS * math.pi * radius**2
    if found or radius < _ROUND_CELLS or is_one_disc or _deeper(notches, _ROUND_NOTCH * radius) < 2:
        return found
    domes = _domes(cells, depth, picture, left, top)
    least_cells = max(2 * least_cells, round(math.pi * _ROUND_CELLS**2))
    return _at_cores(cells, domes, _highest(domes) / 4, _CREVICE, 0.0, least_cells, parts)


@kernel(checked=False, inner=True)
def _highest(heights: Plane) -> float:
    highest = np.float32(0)
    for height in heights.ravel():
        highest = max(highest, height)
    return float(highest)


@kernel(inner=True)
def _domes(cells: Mask, depth: Plane, picture: Picture, left: int, top: int) -> Plane:
    """The brightness, blurred, and falling away at the rim. It is flat for print or a pattern, which would pass for
    crevices."""
    rows, columns = cells.shape
    grey, domes = np.zeros(cells.shape, np.float32), np.zeros(cells.shape, np.float32)
    for row in range(max(-top, 0), min(rows, len(picture) - top)):
        for column in range(max(-left, 0), min(columns, picture.shape[1] - left)):
            y, x = top + row, left + column
            grey[row, column] = 0.299 * picture[y, x, 0] + 0.587 * picture[y, x, 1] + 0.114 * picture[y, x, 2]
    levels, bends, count = np.empty(cells.size, np.float32), np.empty(cells.size, np.float32), 0
    for row in range(rows):
        for column in range(columns):
            if depth[row, column] > _RIM_CELLS:
                around = grey[row - 1, column] + grey[row + 1, column] + grey[row, column - 1] + grey[row, column + 1]
                levels[count], bends[count], count = grey[row, column], abs(around - 4 * grey[row, column]), count + 1
    if median(bends[:count]) > _SMOOTH * median(levels[:count]):
        return domes
    for row in range(rows):
        for column in range(columns):
            height = grey[row, column] * min(depth[row, column] / _RIM_CELLS, 1)
            for y in range(max(row - 2, 0), min(row + 3, rows) if height else 0):
                for x in range(max(column - 2, 0), min(column + 3, columns)):
                    domes[y, x] += height * _BLUR[y - row + 2] * _BLUR[x - column + 2] * (cells[y, x] != 0)
    return domes


@kernel(inner=True)
def _at_cores(
    cells: Mask, heights: Plane, level: float, share: float, least_drop: float, least_cells: int, parts: Labels
) -> int:
    """Raises the level until two or more cores stand above it, and shares the cells out among those. A core counts if
    the level is below this `share` of its peak, and by `least_drop`."""
    (rows, columns), highest = cells.shape, _highest(heights)
    above = new_mask(rows, columns)
    while level < min(share * highest, highest - least_drop):
        for row in range(rows):
            for column in range(columns):
                above[row, column] = heights[row, column] > level
        runs, _, areas = components(above, (0, 0, columns, rows), level >= 1)
        is_core = np.zeros(len(areas), np.int64)
        for run in range(len(runs) if len(areas) > 2 else 0):
            for column in range(runs[run, 1], runs[run, 2]):
                height = heights[runs[run, 0], column]
                is_core[runs[run, 3]] |= height * share > level and height - least_drop > level and height >= 2
        while True:  # A core that would get less than an item's cells gets none.
            numbers, count = _numbered(is_core)
            if count < 2:
                break
            fill_labels(parts, 0)
            for run in range(len(runs)):
                for column in range(runs[run, 1], runs[run, 2]):
                    parts[runs[run, 0], column] = numbers[runs[run, 3]]
            sizes = spread_labels(parts, count, cells)
            for label in range(len(is_core)):
                is_core[label] &= sizes[numbers[label]] >= least_cells
            if _numbered(is_core)[1] == count:
                return count
        level = max(level + 0.35, 1.04 * level)
    return 0


@kernel(inner=True)
def _numbered(chosen: Indices) -> tuple[Indices, int]:
    numbers, count = np.zeros(len(chosen), np.int64), 0
    for index in range(len(chosen)):
        count += chosen[index]
        numbers[index] = count * chosen[index]
    return numbers, count
