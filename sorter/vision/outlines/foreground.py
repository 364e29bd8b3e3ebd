"""Decides which of the cells that differ from the belt belong to things that lie on it."""

import math
from collections import Counter

import numpy as np

from sorter.core.compiled import Indices, Labels, Mask, Plane, Table, Values, kernel
from sorter.core.images import Image, Ints
from sorter.vision.background.belt import BeltBackground
from sorter.vision.background.comparison import Comparison
from sorter.vision.background.marks import Marks
from sorter.vision.background.shadows import Shadows
from sorter.vision.boxes import window_at
from sorter.vision.grid import Grid
from sorter.vision.masks import cut_out, dilated, label_cells, new_mask, opened
from sorter.vision.outlines.blobs import Blobs
from sorter.vision.outlines.grain import add_grainy, grain_search
from sorter.vision.outlines.stains import SHADE, BeltView, is_stain

SPECKS, STAINS, MARKS = "specks", "stains", "marks"
"""What is seen, counted and set aside."""

_CASTS = (0.3, 1.45)  # What has less light, or more, is no shadow and may cast one.
_JOINED_CELLS = 3
_OWN_COLOUR = 0.55  # Of the tint beside it. A shadow takes on some of its item's colour.


class Foreground:
    """What has a colour of its own is a thing. What is only brighter or darker than the belt is one too, unless it is
    a shadow, a known mark, smaller than any item, or a stain, which is faint and has no sharp edge or grain."""

    def __init__(self, grid: Grid, background: BeltBackground) -> None:
        self._grid, self._background = grid, background
        self.marks: Marks | None = None
        self.shadows, self.blobs = Shadows(grid), Blobs(grid)
        self.mask, self.coloured, self.shadow = (grid.new_mask() for _ in range(3))
        self._grey, self._shade, self._casters, self._spare = (grid.new_mask() for _ in range(4))
        self._grain = grain_search(grid, background.contrast)
        self._aside: list[tuple[str, Ints]] = []
        """The last rows of the things of each kind that this frame set aside."""

    def find(self, frame_mm: float, raw: Image) -> None:
        """Fills `mask` and `blobs`, from the background's last comparison, which was of `raw`."""
        grid, background, seen, grey, blobs = (
            self._grid,
            self._background,
            self._background.seen,
            self._grey,
            self.blobs,
        )
        self._aside = []
        _find_coloured(seen, round(0.6 * grid.smallest_cells), self._shade, self.coloured)
        grey[:] = seen.differing
        if self.marks:
            self._aside.append((MARKS, self.marks.clear(frame_mm, grey, self.surely_coloured(), seen.light)))
            self.coloured &= grey
        sides = round(0.8 * grid.smallest_cells), max(round(0.5 * grid.smallest_cells), 2)
        _find_casters(seen.light, grey, self.coloured, self._shade, seen.vivid, *sides, self._casters)
        self.shadows.find(self._casters, self.coloured, self._shade, seen.light, self.shadow)
        _take_coloured(self.coloured, self.shadow, grey, self.mask)
        masks, sizes = (self.coloured, self.shadow, self.mask), (grid.smallest_cells, grid.least_cells)
        belt = background.contrast, background.state.smoothing, self.shadows.depth
        specks, stains = _sift_grey(BeltView(seen, background.limits, *masks, *belt, *sizes), grey, blobs.labels)
        barred = _near_known(seen.differing, grey, self.shadow, self.mask)
        add_grainy(self._grain, grid.format.planes(raw)[1], grey, barred, self.mask)
        blobs.find(self.mask)
        removed = _remove_specks(blobs.runs, blobs.boxes, blobs.areas, *sizes, blobs.labels, self.mask)
        self._aside += (SPECKS, specks), (STAINS, stains), (SPECKS, removed)

    def surely_coloured(self) -> Image:
        """The sharp edges of print have false colour in places. Valid until the next call of any method."""
        return opened(self.coloured, math.ceil(self._grid.smallest_cells), self._spare)

    def set_aside(self, from_row: float, to_row: float) -> Counter[str]:
        """What ended between these rows."""
        counts = Counter[str]()
        for kind, ends in self._aside:
            counts[kind] += _count_between(ends, from_row, to_row)
        return counts


@kernel()
def _count_between(rows: Indices, from_row: float, to_row: float) -> int:
    count = 0
    for row in rows:
        count += from_row < row <= to_row
    return count


@kernel(checked=False, inner=True)
def _raise_to(least: Values, values: Values) -> None:
    for index in range(len(least)):  # `max` would look for NaN, at twice the cost.
        values[index] = least[index] if least[index] > values[index] else values[index]


@kernel(checked=False)
def _find_coloured(seen: Comparison, reach: int, shade: Mask, coloured: Mask) -> None:
    """Fills both masks. A dull cell in shade loses its colour if one within `reach` has much more."""
    (rows, columns), light, tints, vivid = shade.shape, seen.light, seen.squared_tint, seen.vivid
    tall, most, any_colour = np.zeros(columns + 2 * reach, np.float32), np.empty(columns, np.float32), seen.coloured
    for row in range(rows):
        middle = tall[reach:]
        for column in range(columns):
            middle[column] = most[column] = 0
        for other in range(max(row - reach, 0), min(row + reach + 1, rows)):
            _raise_to(tints[other], middle)
        for offset in range(2 * reach + 1):
            _raise_to(tall[offset : offset + columns], most)
        for column in range(columns):
            shade[row, column] = 255 * (light[row, column] < np.float32(SHADE))
        for column in range(columns):
            coloured[row, column] = 255 * (tints[row, column] < np.float32(_OWN_COLOUR**2) * most[column])
        for column in range(columns):
            is_borrowed = coloured[row, column] & shade[row, column] & ~vivid[row, column]
            coloured[row, column] = any_colour[row, column] & ~is_borrowed
    opened(coloured, 2, coloured)  # A sharp edge has false colour, one cell wide.


@kernel(checked=False)
def _find_casters(
    light: Plane,
    grey: Mask,
    coloured: Mask,
    shade: Mask,
    vivid: Mask,
    grey_side: int,
    coloured_side: int,
    casters: Mask,
) -> None:
    """Each holds a square of the side for its kind."""
    rows, columns = light.shape
    bright = new_mask(rows, columns)
    for row in range(rows):
        for column in range(columns):
            casts = (light[row, column] < np.float32(_CASTS[0])) | (light[row, column] > np.float32(_CASTS[1]))
            casters[row, column] = grey[row, column] & 255 * casts
            # A dark thing with little colour could be taken for its own shadow.
            bright[row, column] = coloured[row, column] & (vivid[row, column] | ~shade[row, column])
    cells, others = opened(casters, grey_side, casters).ravel(), opened(bright, coloured_side, bright).ravel()
    for cell in range(len(cells)):
        cells[cell] |= others[cell]


@kernel(checked=False)
def _take_coloured(coloured: Mask, shadow: Mask, grey: Mask, mask: Mask) -> None:
    """Moves the coloured things from `grey` to `mask`, each with its rim of mixed colour. Shadows are in neither."""
    near = dilated(coloured)
    for row in range(len(mask)):
        for column in range(mask.shape[1]):
            shadow[row, column] &= ~coloured[row, column]
            differs = grey[row, column] & ~shadow[row, column]
            mask[row, column], grey[row, column] = differs & near[row, column], differs & ~near[row, column]


@kernel(checked=False)
def _near_known(differing: Mask, grey: Mask, shadow: Mask, things: Mask) -> Mask:
    """The things and the belt's marks, with the cells beside them, where their edges would pass for grain."""
    known = new_mask(len(things), things.shape[1])
    for row in range(len(things)):
        for column in range(things.shape[1]):
            is_mark = differing[row, column] & ~(grey[row, column] | shadow[row, column])
            known[row, column] = things[row, column] | is_mark
    return dilated(known)


@kernel(inner=True)
def _is_speck(boxes: Table, areas: Indices, label: int, smallest_cells: float, least_cells: int) -> bool:
    left, top, right, low = window_at(boxes, label, 0)
    return bool(max(right - left, low - top) < 0.75 * smallest_cells or areas[label] < least_cells)


@kernel()
def _sift_grey(view: BeltView, grey: Mask, labels: Labels) -> tuple[Indices, Indices]:
    """Adds the things among `grey` to the view's. Returns the last row of each speck, and of each stain."""
    runs, boxes, areas = label_cells(grey, True, labels)
    near, joined = dilated(view.things), np.zeros(len(areas), np.int64)
    for run in range(len(runs)):
        for column in range(runs[run, 1], runs[run, 2]):
            joined[runs[run, 3]] += near[runs[run, 0], column] != 0
    specks, stains, is_thing = np.empty(len(areas), np.int64), np.empty(len(areas), np.int64), np.zeros_like(joined)
    speck_count = stain_count = 0
    for label in range(1, len(areas)):
        # What is too small for an item may yet be the pale tip or the dark end of one.
        is_part = joined[label] >= _JOINED_CELLS and areas[label] < 4 * view.least_cells
        window = window_at(boxes, label, 1)
        if not is_part and _is_speck(boxes, areas, label, view.smallest_cells, view.least_cells):
            specks[speck_count], speck_count = boxes[label, 3], speck_count + 1
        elif is_stain(view, cut_out(labels, label, window), window, is_part):
            stains[stain_count], stain_count = boxes[label, 3], stain_count + 1
        else:
            is_thing[label] = 1
    for run in range(len(runs)):
        for column in range(runs[run, 1], runs[run, 2] * is_thing[runs[run, 3]]):
            view.things[runs[run, 0], column] = 255
    return specks[:speck_count], stains[:stain_count]


@kernel()
def _remove_specks(
    runs: Table, boxes: Table, areas: Indices, smallest_cells: float, least_cells: int, labels: Labels, mask: Mask
) -> Indices:
    """They keep their labels, and have no area. Returns the last row of each."""
    ends, count = np.empty(len(areas), np.int64), 0
    for label in range(1, len(areas)):
        if _is_speck(boxes, areas, label, smallest_cells, least_cells):
            areas[label], ends[count], count = 0, boxes[label, 3], count + 1
    for run in range(len(runs) if count else 0):
        if not areas[runs[run, 3]]:
            for column in range(runs[run, 1], runs[run, 2]):
                labels[runs[run, 0], column] = mask[runs[run, 0], column] = 0
    return ends[:count]
