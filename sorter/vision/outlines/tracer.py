"""Traces the outlines of a frame's items at full detail.

Their raw patches are copied side by side onto a sheet, so that each step is one pass over all of them. A patch is made
of blocks: squares of the image that are as large as the grid's cells.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.camera.raw import shape_of
from sorter.core.compiled import Boxes, Flags, Indices, Labels, Mask, Plane, Planes, Strided, Table, Values, kernel
from sorter.core.images import Floats, Image, Ints
from sorter.vision.background.belt import BeltBackground
from sorter.vision.background.lighting import BLACK
from sorter.vision.grid import Grid
from sorter.vision.outlines.foreground import Foreground
from sorter.vision.outlines.shapes import border
from sorter.vision.shelves import NUMBER, lay, on_sheet, shelve

_MARGIN_BLOCKS = 2  # The grid misses a thin tip.
_USUAL_SHEET_PX = 400_000  # A larger one no longer fits the processor's cache.
_LEAST_DIFFERENCE, _MOST_DIFFERENCE = 0.25, 0.7  # Of the item's usual difference from the belt.
_ABOVE_GRAIN = 3.0  # Times the bare belt's mean difference. A weave must not join a faint item's outline.
_PALE, _USUAL_SHADOW = 1.15, 0.55
_EDGE_SHARE = 0.4  # Under a half, as a rim curves away from the light.
_MIXTURE = np.full((3, 3), 1 / 3, np.float32)
_EDGE = np.ones((5, 5), np.uint8)
_OTHERS, _BARE, _OWN, _SURELY_OWN = 0, 128, 255, 242
_COLOUR_STEP_PX = 4
_OUTWARDS = np.array([-1, -1, 1, 1]) * _MARGIN_BLOCKS


class TracedItem(NamedTuple):
    points_px: Floats
    """[points, 2]: x and y in the frame."""
    rgb: list[float]
    """The mean colour within them."""
    is_marked: bool
    """Whether the tracer's `marker` marked any pixel in its patch."""


class _Sheet(NamedTuple):
    """`placed` has its patches, in blocks of this `side`. The rest have a value for each of its blocks."""

    placed: Table
    side: int
    cells: Table
    """The grid's cell that it shows, counted row by row, or -1 if it is unused."""
    roles: Mask
    """Whether it is its patch's own, another item's, or bare."""


class Tracer:
    """`marker` takes raw pixels, and gives a mask of half their size, or None."""

    def __init__(
        self, grid: Grid, background: BeltBackground, foreground: Foreground, marker: Callable[[Image], Image | None]
    ) -> None:
        self._grid, self._background, self._foreground, self._marker = grid, background, foreground, marker
        self._side = side = grid.cell_px
        self._rows, self._columns = rows, columns = grid.format.height_px // side, grid.format.width_px // side
        down, across = np.indices((rows, columns)).reshape(2, -1)
        cells = grid.from_pixels(np.column_stack([across, down, across + 1, down + 1]) * float(side))
        centres = ((cells[:, :2] + cells[:, 2:]) / 2).astype(np.intp).T[::-1]
        self._cells = np.ravel_multi_index(tuple(centres), (grid.rows, grid.columns), mode="clip").reshape(rows, -1)
        self._sheet_cells = np.zeros(rows * columns, np.int64)
        shape = shape_of(Format(grid.format.pixels, columns * side, rows * side))
        self._buffers, self._black = np.zeros((5, math.prod(shape)), np.uint8), np.zeros((2, *shape[1:]), np.uint8)
        self._sites = np.zeros((2, 2, *shape[2:]), np.uint8)
        """Which colour each value in a square of four raw pixels has."""
        grid.format.paint(self._sites, np.arange(3))

    def trace(self, raw: Image, boxes: Floats, owners: Ints, ids: Ints) -> list[TracedItem | None]:
        """One for each of the `boxes`, unless nothing shows there. `owners` has an item's id in each of its cells, and
        0 in those of bare belt."""
        windows = np.rint(self._grid.to_pixels(boxes) / self._side + _OUTWARDS).astype(np.int64)
        np.minimum(np.maximum(windows, 0, out=windows), (self._columns, self._rows) * 2, out=windows)
        usual_rows = min(_USUAL_SHEET_PX // (self._columns * self._side**2), self._rows)
        all_placed, sheets = shelve(windows, self._columns, usual_rows)
        traced: list[TracedItem | None] = [None] * len(boxes)
        for first, end, columns, rows in sheets.tolist():
            placed, cells = all_placed[first:end], self._sheet_cells[: rows * columns].reshape(rows, columns)
            sheet = _Sheet(placed, self._side, cells, _map_blocks(placed, self._cells, owners, ids, cells))
            for number, item in zip(placed[:, NUMBER].tolist(), self._trace_sheet(raw, sheet), strict=True):
                traced[number] = item
        return traced

    def _trace_sheet(self, frame: Image, sheet: _Sheet) -> list[TracedItem | None]:
        shape = len(sheet.cells) * sheet.side, sheet.cells.shape[1] * sheet.side
        raw, *like_raw = (
            each[: math.prod(shape) * frame[0, 0].size].reshape(*shape, *frame.shape[2:]) for each in self._buffers
        )
        threshold, nearness, inside = (each[: math.prod(shape)].reshape(shape) for each in self._buffers[2:])
        lay(frame, sheet.placed, self._black, raw, sheet.side)
        difference = self._difference(sheet, raw, *like_raw)
        cv2.dilate(difference, _EDGE, threshold)
        cv2.resize(sheet.roles, shape[::-1], nearness)
        _threshold(sheet, difference, nearness, threshold, inside)
        colours, marks = _mean_colours(sheet, inside, *self._grid.format.planes(raw)).tolist(), self._marker(raw)
        marked = [False] * len(colours) if marks is None else _marked(sheet, marks).tolist()
        outlines = (
            _outline(sheet.placed, patch, sheet.side, inside, difference, threshold) for patch in range(len(colours))
        )
        return [
            TracedItem._make(each) if len(each[0]) else None for each in zip(outlines, colours, marked, strict=True)
        ]

    def _difference(
        self, sheet: _Sheet, raw: Image, result: Image, belt: Image, mixed: Image, mixed_belt: Image
    ) -> Image:
        """How far each pixel is from the belt, in any light from that of a shadow to full."""
        background, foreground, rows = self._background, self._foreground, len(raw)
        empty, gains = background.state.empty, background.lighting.state.gains
        _paint_belt(sheet, empty, gains, self._sites.reshape(2, -1), belt.reshape(rows, -1))
        least = _least_light(sheet, background.seen.light, background.seen.vivid, foreground.shadows.depth)
        if least.min() < 255:
            images = _mixed(raw, mixed), _mixed(belt, mixed_belt), belt
            _shade(least, *(each.reshape(rows, -1) for each in images))
        cv2.absdiff(raw, belt, belt)
        if raw.ndim == 2:
            return _mixed(belt, result)
        return cv2.extractChannel(_mixed(belt, mixed), 0, result.ravel()[: raw.size // 3].reshape(rows, -1))


def _mixed(raw: Image, into: Image) -> Image:
    """Each value becomes a mixture of the red, the green and the blue there."""
    return cv2.GaussianBlur(raw, (3, 3), 0, into) if raw.ndim == 2 else cv2.transform(raw, _MIXTURE, into)


@kernel()
def _map_blocks(placed: Table, frame_cells: Table, owners: Labels, ids: Indices, cells: Table) -> Mask:
    """Fills a sheet's `cells`, and returns its roles."""
    roles, in_cells = np.empty(cells.shape, np.uint8), owners.ravel()
    cells.ravel()[:], roles.ravel()[:] = -1, _BARE
    for patch in range(len(placed)):
        left, top, right, low = on_sheet(placed, patch, 1)
        for row in range(top, low):
            for column in range(left, right):
                cell = cells[row, column] = frame_cells[placed[patch, 1] + row - top, placed[patch, 0] + column - left]
                if in_cells[cell]:
                    roles[row, column] = _OWN if in_cells[cell] == ids[placed[patch, NUMBER]] else _OTHERS
    return roles


@kernel(checked=False)
def _paint_belt(sheet: _Sheet, empty: Planes, gains: Values, sites: Mask, belt: Mask) -> None:
    """Each block is painted as two rows of raw pixels, which are then repeated."""
    cells, side, length = sheet.cells, sheet.side, sites.shape[1]
    planes, colours = empty.reshape(3, -1), np.empty(3, np.uint8)
    for row in range(len(cells)):
        upper, lower, at = belt[row * side], belt[row * side + 1], np.uint64(0)
        for column in range(cells.shape[1]):
            cell = cells[row, column]
            for colour in range(3):
                level = planes[colour, max(cell, 0)] * gains[colour] - BLACK + np.float32(0.5)
                colours[colour] = min(max(np.int32(level), 0), 255) * (cell >= 0)
            for _ in range(side // 2):
                for site in range(length):
                    upper[at], lower[at] = colours[sites[0, site]], colours[sites[1, site]]
                    at += np.uint64(1)
        for line in range(2, side):
            source, target = belt[row * side + line % 2], belt[row * side + line]
            for index in range(len(target)):
                target[index] = source[index]


@kernel()
def _least_light(sheet: _Sheet, light: Plane, vivid: Mask, depth: float) -> Mask:
    """For each block, in 255ths: the darkest that is taken for a shadow. A pale item can be told from its own, even
    where no shadows have been measured. For a dull, dark one, shadow ends half way to the item's light."""
    least = np.empty(sheet.cells.shape, np.uint8)
    least.ravel()[:], lights, colours = 255, light.ravel(), vivid.ravel()
    for patch in range(len(sheet.placed)):
        left, top, right, low = on_sheet(sheet.placed, patch, 1)
        own = pale = dull = 0
        dull_light = 0.0
        for row in range(top, low):
            for column in range(left, right):
                if sheet.roles[row, column] == _OWN:
                    cell = sheet.cells[row, column]
                    is_dull = (lights[cell] < 1) & (colours[cell] == 0)
                    own, pale, dull = own + 1, pale + (lights[cell] > _PALE), dull + is_dull
                    dull_light += lights[cell] * is_dull
        darkest = min(depth, _USUAL_SHADOW) if 2 * pale > own else depth
        if 2 * dull > own:
            darkest = max(darkest, (1 + dull_light / dull) / 2)
        least[top:low, left:right] = int(255 * darkest)
    return least


@kernel(checked=False, inner=True)
def _widen(blocks: Mask, row: int, line: Mask) -> None:
    """Fills the one row of `line` with a row of blocks."""
    width, values = line.shape[1] // blocks.shape[1], line[0]
    for column in range(blocks.shape[1]):
        for offset in range(width):
            values[np.uint64(column * width + offset)] = blocks[row, column]


@kernel(checked=False)
def _shade(least: Mask, mixed: Mask, mixed_belt: Mask, belt: Mask) -> None:
    """Dims the belt to the light that each pixel has, within the `least` of its block."""
    side, line = len(belt) // len(least), np.empty((1, belt.shape[1]), np.uint8)
    for row in range(len(belt)):
        if row % side == 0:
            _widen(least, row // side, line)
        for column in range(belt.shape[1]):
            light = np.float32(mixed[row, column]) / np.float32(
                mixed_belt[row, column] | (mixed_belt[row, column] == 0)
            )
            light = min(max(light, np.float32(line[0, column]) * np.float32(1 / 255)), np.float32(1))
            belt[row, column] = np.int32(np.float32(belt[row, column]) * light + np.float32(0.5))


@kernel(checked=False)
def _threshold(sheet: _Sheet, difference: Mask, nearness: Mask, threshold: Mask, inside: Mask) -> None:
    """An edge lies where the difference is a share of what it comes to just within it, which `threshold` holds at
    first. Between the item's own cells less will do, and towards another's nothing does. `nearness` blends the blocks'
    roles."""
    side, least, line = sheet.side, np.zeros(sheet.cells.shape, np.uint8), np.empty((1, inside.shape[1]), np.uint8)
    for patch in range(len(sheet.placed)):
        left, top, right, low = on_sheet(sheet.placed, patch, 1)
        own = bare = on_own = on_bare = 0
        for row in range(top, low):
            for column in range(left, right):
                role, middle = (
                    sheet.roles[row, column],
                    np.int64(difference[row * side + side // 2, column * side + side // 2]),
                )
                own, on_own = own + (role == _OWN), on_own + middle * (role == _OWN)
                bare, on_bare = bare + (role == _BARE), on_bare + middle * (role == _BARE)
        usual, above_grain = on_own / max(own, 1), _ABOVE_GRAIN * on_bare / max(bare, 1) + 1
        least[top:low, left:right] = int(min(max(above_grain, _LEAST_DIFFERENCE * usual), _MOST_DIFFERENCE * usual))
    for row in range(len(inside)):
        if row % side == 0:
            _widen(least, row // side, line)
        for column in range(inside.shape[1]):
            share = np.uint8(np.uint16(threshold[row, column] * round(256 * _EDGE_SHARE) + 128) >> 8)
            share = np.uint8(
                share & 255 * (nearness[row, column] <= _SURELY_OWN) | 255 * (nearness[row, column] < _BARE - 1)
            )
            threshold[row, column] = max(share, line[0, column])
        for column in range(inside.shape[1]):
            inside[row, column] = 255 * (difference[row, column] > threshold[row, column])


@kernel(checked=False)
def _mean_colours(sheet: _Sheet, inside: Mask, reds: Strided, greens: Strided, blues: Strided) -> Boxes:
    """From a sample in every few pixels."""
    side, step, means = sheet.side, min(_COLOUR_STEP_PX, sheet.side), np.empty((len(sheet.placed), 3))
    for patch in range(len(means)):
        left, top, right, low = on_sheet(sheet.placed, patch, 1)
        count = red = green = blue = 0
        for row in range(top, low):
            for column in range(left, right):
                if sheet.roles[row, column] != _OWN:
                    continue
                for y in range(row * side + -row * side % step, (row + 1) * side, step):
                    for x in range(column * side + -column * side % step, (column + 1) * side, step):
                        counts = 1 if inside[y, x] else 0
                        count, red = count + counts, red + counts * reds[y, x]
                        green, blue = green + counts * greens[y, x], blue + counts * blues[y, x]
        count = max(count, 1)
        means[patch, 0], means[patch, 1], means[patch, 2] = red / count, green / count, blue / count
    return means


@kernel(checked=False)
def _marked(sheet: _Sheet, marks: Mask) -> Flags:
    marked = np.empty(len(sheet.placed), np.bool_)
    for patch in range(len(marked)):
        left, top, right, low = on_sheet(sheet.placed, patch, sheet.side // 2)
        found = np.uint8(0)
        for row in range(top, low):
            cells = marks[row, left:right]
            for column in range(len(cells)):
                found = np.uint8(found | cells[column])
        marked[patch] = found != 0
    return marked


@kernel(checked=False)
def _outline(placed: Table, patch: int, side: int, inside: Mask, difference: Mask, threshold: Mask) -> Plane:
    """Of the largest region in a patch, in the frame's pixels. The centres of its outermost pixels are moved down the
    slope of the difference, to where that meets the threshold."""
    window, (rows, columns) = on_sheet(placed, patch, side), inside.shape
    points = border(inside, window)
    for index in range(len(points)):
        x, y = int(points[index, 0]), int(points[index, 1])
        across = (np.float32(difference[y, max(x - 1, 0)]) - difference[y, min(x + 1, columns - 1)]) / 2
        down = (np.float32(difference[max(y - 1, 0), x]) - difference[min(y + 1, rows - 1), x]) / 2
        slope = math.sqrt(across * across + down * down) + 1
        reach = min((np.float32(difference[y, x]) - threshold[y, x]) / slope, 1) / slope
        points[index, 0] += across * reach + 0.5 + placed[patch, 0] * side - window[0]
        points[index, 1] += down * reach + 0.5 + placed[patch, 1] * side - window[1]
    return points
