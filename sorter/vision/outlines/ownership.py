"""Gives every cell of the foreground one owner: a finding, or an outline of its own.

The outline says what is there. A finding only says what that is, and only for the cells in its box.
"""

import math
from typing import NamedTuple

import numpy as np

from sorter.core.compiled import (
    Box,
    Boxes,
    Flags,
    FlagTable,
    Indices,
    Labels,
    Mask,
    Picture,
    Plane,
    Table,
    Window,
    kernel,
)
from sorter.core.images import Image, Ints
from sorter.engine.findings import Detections
from sorter.vision.boxes import (
    as_box,
    box_at,
    cell_at,
    cells_in,
    overlap,
    put_box,
    shared_area,
    union,
    window_around,
    window_at,
)
from sorter.vision.grid import Grid
from sorter.vision.masks import count_set, cut_out, dilated, fill_labels, holds_square, label_cells, new_mask, opened
from sorter.vision.outlines.blobs import label_under
from sorter.vision.outlines.foreground import Foreground
from sorter.vision.outlines.outlines import IS_CLUMP, IS_UNEXPLAINED, Outlines
from sorter.vision.outlines.palette import Palette, bin_at, has_another_hue
from sorter.vision.outlines.split import is_clump, is_notched, split
from sorter.vision.outlines.stacking import Stacking

_BOX_SLACK, _BESIDE = 0.7, 1.5  # In cells.
_OTHER_COLOUR = 40


class _Work(NamedTuple):
    """The outlines so far, with room for more, and what they are made from."""

    outlines: Outlines
    total: Indices
    """How many there are, as its one element."""
    picture: Picture
    mask: Mask
    classes: Labels
    """Of the box that each cell lies in, or -1."""
    smallest_cells: float
    least_cells: int
    usual_cells: float


class Ownership:
    def __init__(self, grid: Grid, foreground: Foreground, picture: Image) -> None:
        self._grid, self._foreground, self._picture = grid, foreground, picture
        self._left = grid.new_mask()
        self._owners, self._classes, self._leftovers = np.zeros((3, grid.rows, grid.columns), np.int32)
        self.palette, self.stacking = Palette(), Stacking()

    def share_out(self, found: Detections, wanted: Ints, usual_cells: float) -> Outlines:
        """The cells of the blobs that are `wanted`. The result is valid until the next call.

        Pairs with no neck are parted too, unless `usual_cells`, an item's area, is 0.
        """
        grid, blobs, mask = self._grid, self._foreground.blobs, self._foreground.mask
        labels = blobs.under(found.boxes)
        leaders = self.stacking.group(found.boxes, labels, blobs)
        room = _room_for(blobs.areas, wanted, grid.least_cells)
        outlines = _classified(found.boxes, found.scores, leaders, room, mask, self._owners)
        total = np.array([len(outlines.scores)])
        sizes = grid.smallest_cells, grid.least_cells, float(usual_cells)
        work = _Work(outlines, total, self._picture, mask, self._classes, *sizes)
        named = _add_unclassified(work, blobs.labels, blobs.boxes, wanted, labels)
        if len(found):
            classes = outlines.scores.argmax(axis=1)
            self.palette.learn(self._picture, mask, outlines.boxes[: len(classes)], classes)
            _mark_leftovers(work, classes, self.palette.strange, blobs.runs, named, self._left)
            _explain_all(work, self._left, self._leftovers)
        return _finished(outlines, total[0], self.stacking.is_usual)

    def cells_of(self, outlines: Outlines, indices: Ints) -> Ints:
        """`outlines.owners`, which now has the cells of these findings too."""
        _own_cells(outlines, indices, self._foreground.blobs.labels)
        return outlines.owners


@kernel()
def _room_for(areas: Indices, wanted: Flags, least_cells: int) -> int:
    """The most outlines that these blobs could give."""
    room = 0
    for label in range(len(areas)):
        room += wanted[label] * (2 * areas[label] // least_cells + 1)
    return room


@kernel()
def _classified(boxes: Boxes, scores: Plane, leaders: Indices, room: int, mask: Mask, owners: Labels) -> Outlines:
    """One for each finding that leads itself. Those that it leads make it a clump."""
    size, count, places = len(boxes) + room, 0, np.empty(len(boxes), np.int64)
    joined, kept = np.empty((size, 4)), np.empty(scores.shape, np.float32)
    doubts, areas = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for index, leader in enumerate(leaders):
        box = box_at(boxes, index, 0)
        if leader == index:
            for column in range(scores.shape[1]):
                kept[count, column] = scores[index, column]
            places[index], count = count, count + 1
        else:
            places[index], doubts[places[leader]] = places[leader], IS_CLUMP
            box = union(box, box_at(joined, places[leader], 0))
        put_box(joined, places[index], box)
    _unowned(mask, owners)
    return Outlines(joined, kept[:count], doubts, areas, owners)


@kernel(checked=False, inner=True)
def _unowned(mask: Mask, owners: Labels) -> None:
    cells, numbers = mask.ravel(), owners.ravel()
    for cell in range(len(cells)):
        numbers[cell] = -1 if cells[cell] else 0


@kernel()
def _finished(outlines: Outlines, count: int, all_may_be_clumps: bool) -> Outlines:
    boxes, scores, doubts, areas, owners = outlines
    for index in range(count if all_may_be_clumps else 0):
        doubts[index] = doubts[index] or IS_CLUMP
    return Outlines(boxes[:count], scores, doubts[:count], areas[:count], owners)


@kernel()
def _add_unclassified(work: _Work, labels: Labels, boxes: Table, wanted: Flags, under_findings: Indices) -> Flags:
    """Adds the wanted blobs that have no finding, and returns which the others are."""
    named = np.zeros(len(wanted), np.bool_)
    for label in under_findings:
        named[label] = wanted[label]
    for label in range(len(wanted)):
        if wanted[label] and not named[label]:
            window = window_at(boxes, label, 1)
            _add_pieces(work, cut_out(labels, label, window), window)
    return named


@kernel(inner=True)
def _add_pieces(work: _Work, cells: Mask, window: Window) -> None:
    if not is_notched(cells):
        _add(work, cells, window, False)
        return
    pieces, count = split(cells, cells, work.picture, window, work.least_cells, work.usual_cells)
    for number in range(1, count + 1):
        piece = cut_out(pieces, number, (0, 0, cells.shape[1], cells.shape[0]))
        _add(work, piece, window, is_clump(piece))


@kernel(inner=True)
def _add(work: _Work, cells: Mask, window: Window, as_clump: bool) -> None:
    outlines, index = work.outlines, work.total[0]
    put_box(outlines.boxes, index, _box_of(cells, window))
    outlines.doubts[index], outlines.areas[index] = IS_CLUMP * as_clump, count_set(cells)
    for row in range(len(cells)):
        for column in range(cells.shape[1]):
            if cells[row, column]:
                outlines.owners[window[1] + row, window[0] + column] = index + 1
    work.total[0] += 1  # Guard: what has no name is an item.


@kernel(checked=False, inner=True)
def _box_of(cells: Mask, window: Window) -> Box:
    left, top, right, low = cells.shape[1], cells.shape[0], 0, 0
    for row in range(len(cells)):
        for column in range(cells.shape[1]):
            if cells[row, column]:
                left, top, right, low = min(left, column), min(top, row), max(right, column + 1), row + 1
    return as_box((window[0] + left, window[1] + top, window[0] + right, window[1] + low), 0)


@kernel(checked=False)
def _mark_leftovers(work: _Work, classes: Indices, strange: FlagTable, runs: Table, named: Flags, left: Mask) -> None:
    """The cells of the `named` blobs that lie in no box, or have a colour that is strange to its class."""
    in_boxes, picture = work.classes, work.picture
    fill_labels(in_boxes, -1)
    for index in range(len(classes) - 1, -1, -1):
        first, top, end, low = cells_in(box_at(work.outlines.boxes, index, _BOX_SLACK), len(left), left.shape[1])
        for row in range(top, low):
            for column in range(np.uint64(first), np.uint64(max(end, first))):
                in_boxes[np.uint64(row), column] = classes[index]
    marked = new_mask(len(left), left.shape[1])
    for run in range(len(runs)):
        row = runs[run, 0]
        for column in range(runs[run, 1], runs[run, 2] * named[runs[run, 3]]):
            own = in_boxes[row, column]
            if own < len(strange):
                marked[row, column] = 255 * (own < 0 or strange[own, bin_at(picture, row, column)])
    opened(marked, 2, left)  # An item's rim is one cell of neither its colour nor the belt's.


@kernel()
def _explain_all(work: _Work, left: Mask, labels: Labels) -> None:
    _, boxes, areas = label_cells(left, True, labels)
    for label in range(1, len(areas)):
        window = window_at(boxes, label, 1)
        if areas[label] >= work.least_cells and _stands_out(work, cut_out(labels, label, window), window):
            _explain(work, labels, label, window_at(boxes, label, 0))


@kernel(inner=True)
def _stands_out(work: _Work, cells: Mask, window: Window) -> bool:
    """What lies within a box must be at the item's edge, and be large or of another hue. The model judges the rest."""
    if _sticks_out(work, cells, window):
        return True
    near, belt = dilated(cells), 0
    left, top, right, low = cells_in(as_box(window, 0), len(work.mask), work.mask.shape[1])
    for row in range(top, low):
        for column in range(left, right):
            belt += near[row - window[1], column - window[0]] > work.mask[row, column]
    if belt < work.least_cells:
        return False
    return holds_square(cells, math.ceil(work.smallest_cells)) or has_another_hue(
        work.picture, work.mask, cells, window
    )


@kernel(inner=True)
def _sticks_out(work: _Work, cells: Mask, window: Window) -> bool:
    outside = 0
    for row in range(len(cells)):
        for column in range(cells.shape[1]):
            if cells[row, column]:
                outside += work.classes[window[1] + row, window[0] + column] < 0
    return outside >= work.least_cells


@kernel(inner=True)
def _explain(work: _Work, labels: Labels, label: int, own: Window) -> None:
    """A leftover is a thing of its own if a neck or its colour parts it from the item beside it. Otherwise that item is
    larger than its finding."""
    boxes, (rows, columns) = work.outlines.boxes, labels.shape
    beside, count, around = np.empty(len(work.outlines.scores), np.int64), 0, as_box(own, 0)
    for index in range(len(beside)):
        if shared_area(as_box(own, _BESIDE), box_at(boxes, index, 0)) > 0:
            beside[count], count, around = index, count + 1, union(around, box_at(boxes, index, 0))
    beside, window = beside[:count], window_around(as_box(cells_in(around, rows, columns), 0), 2)
    leftover, cells = cut_out(labels, label, window), cut_out(labels, label, window)
    for other in range(count):
        left, top, right, low = cells_in(box_at(boxes, beside[other], _BOX_SLACK), rows, columns)
        for row in range(top, low):
            for column in range(left, right):
                cells[row - window[1], column - window[0]] |= work.mask[row, column]
    pieces, count = split(cells, leftover, work.picture, window, work.least_cells, 0.0)
    most_cells = 0
    for number in range(1, count + 1):
        most_cells = max(most_cells, count_set(_parted(pieces, number, leftover)[1]))
    for number in range(1, count + 1):
        piece, part, rest = _parted(pieces, number, leftover)
        part_cells = count_set(part)
        if 2 * part_cells < work.least_cells:
            continue
        holder = _holder(work, beside, piece, _box_of(part, window), window)
        if holder < 0:
            thing = part if part_cells > count_set(rest) else piece
            _add(work, thing, window, is_clump(thing))
        elif part_cells < most_cells:
            continue
        elif _differ(work.picture, part, rest, window) and _sticks_out(work, part, window):
            _add_pieces(work, part, window)
        else:
            put_box(boxes, holder, union(box_at(boxes, holder, 0), _box_of(part, window)))
            work.outlines.doubts[holder] = IS_UNEXPLAINED


@kernel(checked=False, inner=True)
def _parted(pieces: Labels, number: int, leftover: Mask) -> tuple[Mask, Mask, Mask]:
    """A piece, its part of the leftover, and the rest of it."""
    rows, columns = pieces.shape
    piece, part, rest = cut_out(pieces, number, (0, 0, columns, rows)), new_mask(rows, columns), new_mask(rows, columns)
    for row in range(rows):
        for column in range(columns):
            part[row, column] = piece[row, column] & leftover[row, column]
            rest[row, column] = piece[row, column] & ~leftover[row, column]
    return piece, part, rest


@kernel(inner=True)
def _holder(work: _Work, findings: Indices, piece: Mask, part: Box, window: Window) -> int:
    """Of the findings whose centres lie in the piece, the nearest to that part of it. If there is none, -1."""
    holder, most = -1, -1.0
    near = part[0] - _BESIDE, part[1] - _BESIDE, part[2] + _BESIDE, part[3] + _BESIDE
    for index in findings:
        box = box_at(work.outlines.boxes, index, 0)
        row, column = cell_at(box, 0.5, 0.5, len(work.mask), work.mask.shape[1])
        if piece[row - window[1], column - window[0]] and overlap(near, box) > most:
            holder, most = index, overlap(near, box)
    return holder


@kernel(inner=True)
def _differ(picture: Picture, one: Mask, other: Mask, window: Window) -> bool:
    ones, others = max(count_set(one), 1), max(count_set(other), 1)
    for colour in range(3):
        difference = 0.0
        for row in range(len(one)):
            for column in range(one.shape[1]):
                if one[row, column] or other[row, column]:
                    level = picture[window[1] + row, window[0] + column, colour]
                    difference += level / ones if one[row, column] else -(level / others)
        if abs(difference) > _OTHER_COLOUR:
            return True
    return False


@kernel()
def _own_cells(outlines: Outlines, indices: Indices, labels: Labels) -> None:
    """A finding has the cells of the blob under it that are no nearer to another outline."""
    boxes, owners, classified = outlines.boxes, outlines.owners, len(outlines.scores)
    near = np.empty(len(boxes), np.int64)
    for index in indices:
        if index >= classified:
            continue
        box, count = box_at(boxes, index, 0), 0
        for other in range(len(boxes)):
            near[count] = other
            count += other != index and shared_area(box, box_at(boxes, other, 2)) > 0
        label = label_under(labels, box)
        left, top, right, low = cells_in(as_box(window_around(box, 2), 0), len(labels), labels.shape[1])
        for row in range(top, low):
            for column in range(left, right):
                is_own = labels[row, column] == label and owners[row, column] <= classified
                for other in near[: count * is_own]:
                    is_own &= _reach(box, row, column) <= _reach(box_at(boxes, other, 0), row, column)
                if is_own:
                    owners[row, column] = index + 1


@kernel(inner=True)
def _reach(box: Box, row: int, column: int) -> float:
    """How far a cell is from a box's centre, in that box's sizes and squared."""
    across, along = (
        (2 * column + 1 - box[0] - box[2]) / (box[2] - box[0]),
        (2 * row + 1 - box[1] - box[3]) / (box[3] - box[1]),
    )
    return across * across + along * along
