"""Traces the outlines of a frame's items at full detail.

Their raw patches are copied side by side onto a sheet, so that each step is one pass over all of them. A patch is made
of blocks: squares of the image that are as large as the grid's cells.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.camera.raw import shape_of
from sorter.core.images import Floats, Image, Ints
from sorter.vision.background.belt import BeltBackground
from sorter.vision.grid import Grid
from sorter.vision.outlines.foreground import Foreground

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


class TracedItem(NamedTuple):
    points_px: Floats
    """[points, 2]: x and y in the frame."""
    rgb: list[float]
    """The mean colour within them."""
    is_marked: bool
    """Whether the tracer's `marker` marked any pixel in its patch."""


class _Sheet(NamedTuple):
    """`numbers` are its patches', and `boxes` where they lie on it, in blocks. For each of its blocks, `patches` has an
    index of those two, and `cells` has the grid's cell that it shows. Both are -1 in a block that is unused."""

    numbers: list[int]
    boxes: list[tuple[int, int, int, int]]
    raw: Image
    patches: Ints
    cells: Ints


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
        self._sheet_cells, self._sheet_patches = np.zeros((2, rows, columns), np.intp)
        self._raw = np.zeros(shape_of(Format(grid.format.pixels, columns * side, rows * side)), np.uint8)
        self._like_raw = np.zeros((3, *self._raw.shape), np.uint8)
        self._planes = np.zeros((4, rows * side, columns * side), np.uint8)
        self._sites = np.zeros((2, 2, *self._raw.shape[2:]), np.uint8)
        """Which colour each value in a square of four raw pixels has."""
        grid.format.paint(self._sites, np.arange(3))

    def trace(self, raw: Image, boxes: Floats, owners: Ints, ids: Ints) -> list[TracedItem | None]:
        """One for each of the `boxes`, unless nothing shows there. `owners` has an item's id in each of its cells, and
        0 in those of bare belt."""
        blocks = self._grid.to_pixels(boxes) / self._side + np.array([-1, -1, 1, 1]) * _MARGIN_BLOCKS
        windows = np.rint(blocks).astype(int).clip(0, (self._columns, self._rows) * 2)
        traced: list[TracedItem | None] = [None] * len(boxes)
        for sheet in self._sheets(raw, windows):
            in_blocks = owners.take(sheet.cells)
            own = (in_blocks == ids.take(sheet.numbers).take(sheet.patches)) & (sheet.patches >= 0)
            difference = self._difference(sheet, own)
            threshold = self._threshold(sheet, difference, own, (in_blocks != 0) & ~own)
            inside = cv2.compare(difference, threshold, cv2.CMP_GT, self._plane(3, sheet))
            colours, marked = self._mean_colours(sheet, inside, own), self._marked(sheet)
            for index, points in self._outlines(sheet, inside, difference, threshold, windows):
                traced[sheet.numbers[index]] = TracedItem(points, colours[index], marked[index])
        return traced

    def _sheets(self, raw: Image, windows: Ints) -> Iterator[_Sheet]:
        """Patches go on shelves, the tallest first. Each sheet lasts until the next."""
        side, usual_rows = self._side, min(_USUAL_SHEET_PX // (self._columns * self._side**2), self._rows)
        order = (windows[:, 1] - windows[:, 3]).argsort(kind="stable")
        numbers: list[int] = []
        boxes: list[tuple[int, int, int, int]] = []
        x = y = end = 0
        for number, (left, top, right, low) in zip(order.tolist(), windows[order].tolist(), strict=True):
            width, height = right - left, low - top
            if min(width, height) <= 0:
                continue
            if not numbers or x + width > self._columns:
                if numbers and end + height > usual_rows:
                    yield self._sheet(numbers, boxes, end)
                    numbers, boxes, end = [], [], 0
                x, y, end = 0, end, end + height
                self._sheet_patches[y:end] = self._sheet_cells[y:end] = -1
            place = slice(y, y + height), slice(x, x + width)
            self._sheet_patches[place], self._sheet_cells[place] = len(numbers), self._cells[top:low, left:right]
            patch = raw[top * side : low * side, left * side : right * side]
            self._raw[y * side : (y + height) * side, x * side : (x + width) * side] = patch
            numbers.append(number)
            boxes.append((x, y, x + width, y + height))
            x += width
        if numbers:
            yield self._sheet(numbers, boxes, end)

    def _sheet(self, numbers: list[int], boxes: list[tuple[int, int, int, int]], rows: int) -> _Sheet:
        raw = self._raw[: rows * self._side]
        return _Sheet(numbers, boxes, raw, self._sheet_patches[:rows], self._sheet_cells[:rows])

    def _plane(self, index: int, sheet: _Sheet) -> Image:
        plane: Image = self._planes[index, : len(sheet.raw)]
        return plane

    def _enlarged(self, blocks: Ints, into: Image) -> Image:
        """Each block's value in all of its pixels."""
        rows = into.reshape(len(blocks), self._side, -1)
        rows[:] = blocks.repeat(rows.shape[2] // self._columns, axis=1)[:, None]
        return into

    def _paint_belt(self, sheet: _Sheet, belt: Image) -> None:
        """Each block is painted as one square of two by two raw pixels, and then repeated."""
        colours, half = self._background.colours_at(sheet.cells), self._side // 2
        for row, sites in enumerate(self._sites.reshape(2, -1).tolist()):
            pairs = cv2.merge([colours[site] for site in sites]).view(np.uint16).repeat(half, axis=1)
            belt.reshape(len(pairs), half, 2, -1).view(np.uint16)[:, :, row] = pairs.reshape(len(pairs), 1, -1)

    def _mixed(self, raw: Image, into: Image) -> Image:
        """Each value becomes a mixture of the red, the green and the blue there."""
        return cv2.GaussianBlur(raw, (3, 3), 0, into) if raw.ndim == 2 else cv2.transform(raw, _MIXTURE, into)

    def _difference(self, sheet: _Sheet, own: Ints) -> Image:
        """How far each pixel is from the belt, in any light from that of a shadow to full."""
        belt, light, spare = self._like_raw[:, : len(sheet.raw)]
        self._paint_belt(sheet, belt)
        least = self._least_light(sheet, own)
        if least.min() < 255:
            cv2.divide(self._mixed(sheet.raw, light), self._mixed(belt, spare), light, 255)
            cv2.max(light, self._enlarged(least.take(sheet.patches), spare), light)
            cv2.multiply(belt, light, belt, 1 / 255)
        difference = self._mixed(cv2.absdiff(sheet.raw, belt, spare), belt)
        return difference if difference.ndim == 2 else cv2.extractChannel(difference, 0, self._plane(0, sheet))

    def _least_light(self, sheet: _Sheet, own: Ints) -> Ints:
        """For each patch, in 255ths: the darkest that is taken for a shadow. A dark, grey item cannot be told from its
        shadow. A pale one always can, even where no shadows have been measured."""
        cells, patches, depth = sheet.cells[own], sheet.patches[own], self._foreground.shadows.depth
        light, is_grey = self._background.light.take(cells), self._foreground.coloured.take(cells) == 0
        least = np.full(len(sheet.numbers), depth)
        least[_means(patches, light > _PALE, len(least)) > 0.5] = min(depth, _USUAL_SHADOW)
        least[_means(patches, is_grey & (light < 1), len(least)) > 0.5] = 1
        levels: Ints = (255 * least).astype(np.uint8)
        return levels

    def _threshold(self, sheet: _Sheet, difference: Image, own: Ints, others: Ints) -> Image:
        """An edge lies where the difference is a share of what it comes to just within it. Between the item's own cells
        less will do, and towards another's nothing does."""
        threshold, spare, mask = (self._plane(index, sheet) for index in range(1, 4))
        middles = difference[self._side // 2 :: self._side, self._side // 2 :: self._side]
        bare = ~(own | others) & (sheet.patches >= 0)
        usual, grain = (_means(sheet.patches[each], middles[each], len(sheet.numbers)) for each in (own, bare))
        least = np.clip(_ABOVE_GRAIN * grain + 1, _LEAST_DIFFERENCE * usual, _MOST_DIFFERENCE * usual)
        cv2.dilate(difference, _EDGE, threshold)
        cv2.convertScaleAbs(threshold, threshold, _EDGE_SHARE)
        owned = _BARE + own * np.uint8(_OWN - _BARE) - others * np.uint8(_BARE - _OTHERS)
        cv2.resize(owned, spare.shape[::-1], spare)
        threshold &= cv2.threshold(spare, _SURELY_OWN, 255, cv2.THRESH_BINARY_INV, mask)[1]
        threshold |= cv2.threshold(spare, _BARE - 2, 255, cv2.THRESH_BINARY_INV, mask)[1]
        return cv2.max(threshold, self._enlarged(least.astype(np.uint8).take(sheet.patches), spare), threshold)

    def _mean_colours(self, sheet: _Sheet, inside: Image, own: Ints) -> list[list[float]]:
        """From a sample in every few pixels."""
        step = min(_COLOUR_STEP_PX, self._side)
        rows, columns = np.divmod(inside[::step, ::step].ravel().nonzero()[0], len(inside[0, ::step]))
        blocks = rows * step // self._side * self._columns + columns * step // self._side
        is_own = own.take(blocks)
        patches, rows, columns = sheet.patches.take(blocks[is_own]), rows[is_own] * step, columns[is_own] * step
        planes = self._grid.format.planes(sheet.raw)
        means: list[list[float]] = np.column_stack(
            [_means(patches, plane[rows, columns], len(sheet.numbers)) for plane in planes]
        ).tolist()
        return means

    def _marked(self, sheet: _Sheet) -> list[bool]:
        mask, half = self._marker(sheet.raw), self._side // 2
        if mask is None:
            return [False] * len(sheet.numbers)
        rows, columns = np.divmod(mask.view(bool).ravel().nonzero()[0], mask.shape[1])
        counts = np.bincount(sheet.patches[rows // half, columns // half] + 1, minlength=len(sheet.numbers) + 1)
        marked: list[bool] = (counts[1:] > 0).tolist()
        return marked

    def _outlines(
        self, sheet: _Sheet, inside: Image, difference: Image, threshold: Image, windows: Ints
    ) -> Iterator[tuple[int, Floats]]:
        """The largest in each patch that has one, with that patch's index."""
        side, indices, outlines = self._side, [], []
        for index, (left, top, right, low) in enumerate(sheet.boxes):
            patch, corner = inside[top * side : low * side, left * side : right * side], (left * side, top * side)
            found = cv2.findContours(patch, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=corner)[0]
            if found:
                indices.append(index)
                outlines.append(found[0] if len(found) == 1 else max(found, key=cv2.contourArea))
        if not outlines:
            return
        lengths = list(map(len, outlines))
        points = _on_the_edge(np.concatenate(outlines).reshape(-1, 2), difference, threshold)
        shifts = (windows[sheet.numbers, :2] - np.array(sheet.boxes)[:, :2])[indices] * side
        points += shifts.repeat(lengths, axis=0)
        ends = list(accumulate(lengths))
        for index, start, end in zip(indices, [0, *ends], ends, strict=False):
            yield index, points[start:end]


def _means(groups: Ints, values: Floats, count: int) -> Floats:
    means: Floats = np.bincount(groups, values, count) / np.bincount(groups, minlength=count).clip(1)
    return means


def _on_the_edge(points: Ints, difference: Image, threshold: Image) -> Floats:
    """Moves the outermost pixels' centres down the slope of the difference, to where it meets the threshold."""
    width = difference.shape[1]
    at = (points[:, 1] * width + points[:, 0]).astype(np.intp)
    here, right, left, below, above = (
        difference.take(at + step, mode="clip").astype(np.float32) for step in (0, 1, -1, width, -width)
    )
    across, down = (left - right) / 2, (above - below) / 2
    slope = np.sqrt(across * across + down * down) + np.float32(1)
    reach = np.minimum((here - threshold.take(at)) / slope, 1) / slope
    moved: Floats = points.astype(np.float32) + np.column_stack([across * reach, down * reach]) + np.float32(0.5)
    return moved
