"""Gives every cell of the foreground one owner: a finding, or an outline of its own.

The outline says what is there. A finding only says what that is, and only for the cells in its box.
"""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.core.items import CLUMP, UNEXPLAINED
from sorter.engine.findings import Detections, around, overlaps
from sorter.vision.grid import Grid
from sorter.vision.outlines.blobs import Blobs, fill, grown, holds_square, opened
from sorter.vision.outlines.foreground import Foreground
from sorter.vision.outlines.palette import Palette
from sorter.vision.outlines.split import is_clump, lone_outlines, split
from sorter.vision.outlines.stacking import Stacking

_BOX_SLACK = 0.7  # In cells.
_STACKED = 0.62  # Of the distance at which two items would touch.
_LARGE_CELLS = 200  # From this size the grid shows the notches between touching items.
_CONVEX = 0.95
_OTHER_COLOUR = 40
_WORTH_ONE_PASS = 8  # Blobs. Fewer are quicker to look at one by one.
_SQUARE = np.ones((3, 3), np.uint8)

Window = tuple[slice, slice]


@dataclass
class Outlines:
    """Those of one inspection, with the classified ones first. Boxes are in cells, and `doubts` has labels by index."""

    boxes: Floats
    scores: Floats
    doubts: dict[int, str] = field(default_factory=dict)
    pieces: list[tuple[Window, Image]] = field(default_factory=list)
    """The cells of each that has no scores."""


class Ownership:
    def __init__(self, grid: Grid, foreground: Foreground, picture: Image) -> None:
        self._grid, self._foreground, self._picture = grid, foreground, picture
        self._left, self._wide, self._blobs = grid.new_mask(), grid.new_mask(), Blobs(grid)
        self._owners = np.zeros(self._left.shape, np.int16)
        """The class of the box that each cell lies in."""
        self._numbers = np.zeros(self._left.shape, np.int32)
        self.palette, self.stacking = Palette(), Stacking()

    def share_out(self, found: Detections, wanted: Ints) -> Outlines:
        """The cells of the blobs that are `wanted`."""
        blobs = self._foreground.blobs
        outlines, labels = self._join_stacked(found, blobs.under(found.boxes))
        counts = np.bincount(labels, minlength=len(wanted))
        unclassified = (wanted & (counts == 0)).nonzero()[0].tolist()
        lone = self._lone_labels() if len(unclassified) >= _WORTH_ONE_PASS else set()
        for label in unclassified:
            window = self._window(blobs.boxes[label], 1)
            cells = np.multiply(blobs.labels[window] == label, 255, dtype=np.uint8)
            if label in lone:
                self._add(outlines, window, cells, may_be_clump=False)
            else:
                self._add_pieces(outlines, window, cells)
        for label in self._leftovers(outlines, wanted & (counts > 0)) if len(found) else ():
            self._explain(outlines, label)
        if outlines.pieces:
            outlines.boxes = np.vstack([outlines.boxes, [_corners(*piece) for piece in outlines.pieces]])
        if self.stacking.is_usual:
            outlines.doubts = dict.fromkeys(range(len(outlines.boxes)), CLUMP) | outlines.doubts
        return outlines

    def _lone_labels(self) -> set[int]:
        labels = self._foreground.blobs.labels
        return {labels.item(each.item(1), each.item(0)) for each in lone_outlines(self._foreground.mask)}

    def cells_of(self, outlines: Outlines, indices: list[int]) -> Ints:
        """For each cell: one more than the index of its outline if that is among these, -1 for the rest of the
        foreground, and 0 for belt. It is valid until the next call."""
        numbers, classified = self._numbers, len(outlines.scores)
        np.floor_divide(self._foreground.mask, -255, out=numbers, dtype=np.int32)
        for index in indices:
            window, cells = outlines.pieces[index - classified] if index >= classified else self._boxed(outlines, index)
            np.putmask(numbers[window], cells, index + 1)
        return numbers

    def _boxed(self, outlines: Outlines, index: int) -> tuple[Window, Ints]:
        """The cells of the blob under a finding that are no nearer to another outline."""
        blobs, box = self._foreground.blobs, outlines.boxes[[index]]
        window = self._window(box[0], 2)
        own = blobs.labels[window] == blobs.under(box)[0]
        near = outlines.boxes[(overlaps(box, grown(outlines.boxes, 2)) > 0)[0]]
        if len(near) > 1:
            points = np.mgrid[window][::-1].transpose(1, 2, 0) + 0.5
            own &= _reach(points, box)[..., 0] <= _reach(points, near).min(axis=-1)
        return window, own

    def _window(self, box: Floats, margin: int) -> Window:
        left, top, right, low = box.tolist()
        rows = slice(max(int(top) - margin, 0), min(round(low) + margin, self._grid.rows))
        return rows, slice(max(int(left) - margin, 0), min(round(right) + margin, self._grid.columns))

    def _join_stacked(self, found: Detections, labels: Ints) -> tuple[Outlines, Ints]:
        """Items that overlap hide parts of each other, and perhaps a third, so they become one clump. So do the parts
        of a large thing, which a model takes for items. Returns each outline's blob too."""
        outlines, counts = Outlines(found.boxes.astype(np.float64), found.scores), np.bincount(labels)
        shared = ((counts.take(labels) > 1) & (labels > 0)).nonzero()[0]
        own = labels.take(shared)
        touching = own[:, None] == own
        joined = (_apart(outlines.boxes.take(shared, axis=0)) < _STACKED) & touching
        self.stacking.count(len(labels), int(np.count_nonzero(joined.sum(axis=1) > 1)))
        if self.stacking.is_common:
            joined = touching
        blobs = self._foreground.blobs
        for label in set(own.compress(blobs.areas.take(own) >= _LARGE_CELLS).tolist()):
            if _is_convex(np.column_stack(blobs.cells(label)).astype(np.int32)):
                joined |= (own == label) & (own[:, None] == label)
        if np.count_nonzero(joined) == len(shared):
            return outlines, labels
        stays, is_clump = np.ones(len(labels), bool), np.zeros(len(labels), bool)
        for group in _groups(joined):
            first, *others = members = shared[group].tolist()
            outlines.boxes[first], stays[others], is_clump[first] = around(outlines.boxes[members]), False, True
        doubts = dict.fromkeys(is_clump[stays].nonzero()[0].tolist(), CLUMP)
        return Outlines(outlines.boxes[stays], outlines.scores[stays], doubts), labels[stays]

    def _leftovers(self, outlines: Outlines, wanted: Ints) -> list[int]:
        """Labels the parts of the `wanted` blobs that lie in no box, or have a colour that is strange to its class."""
        grid, foreground, left, owners = self._grid, self._foreground, self._left, self._owners
        classes = outlines.scores.argmax(axis=1)
        self.palette.learn(self._picture, foreground.mask, outlines.boxes, classes)
        owners[:] = -1
        fill(owners, outlines.boxes[::-1], classes[::-1], _BOX_SLACK)
        cells = foreground.mask.view(bool).ravel().nonzero()[0]
        labels = foreground.blobs.labels.take(cells)
        cells = cells.compress(wanted.take(labels))
        classes = owners.take(cells)
        strange = self.palette.is_strange(
            self._picture.reshape(-1, 3).take(cells, axis=0), np.maximum(classes, 0, dtype=np.intp)
        )
        left[:] = 0
        left.ravel()[cells.compress(strange | (classes < 0))] = 255
        # An item's rim is one cell of neither its colour nor the belt's.
        if cv2.countNonZero(opened(left, 2, self._wide)) < grid.least_cells:
            return []
        self._blobs.find(self._wide)
        large = (self._blobs.areas >= grid.least_cells).nonzero()[0].tolist()
        return [label for label in large if self._stands_out(label)]

    def _stands_out(self, label: int) -> bool:
        """What lies within a box must be large, and at the item's edge. The rest is for the model to judge."""
        window, least_cells = self._window(self._blobs.boxes[label], 1), self._grid.least_cells
        cells = self._blobs.labels[window] == label
        if self._sticks_out(window, cells):
            return True
        belt = cv2.dilate(cells.view(np.uint8), _SQUARE) > self._foreground.mask[window]
        return bool(belt.sum() >= least_cells) and holds_square(cells, math.ceil(self._grid.smallest_cells))

    def _explain(self, outlines: Outlines, label: int) -> None:
        """A leftover is a thing of its own if a neck or its colour parts it from the item beside it. Otherwise that
        item is larger than its finding."""
        box, boxes = self._blobs.boxes[label], outlines.boxes
        beside = (overlaps(grown(box[None], 1.5), boxes)[0] > 0).nonzero()[0]
        window = self._window(around(np.vstack([box, boxes[beside]])), 2)
        corner = np.array([window[1].start, window[0].start] * 2)
        leftover = cv2.compare(self._blobs.labels[window], np.array(label), cv2.CMP_EQ)
        cells = np.zeros_like(leftover)
        fill(cells, boxes[beside] - corner, 255, _BOX_SLACK)
        cells = cells & self._foreground.mask[window] | leftover
        centres = ((boxes[beside, :2] + boxes[beside, 2:]) / 2 - corner[:2]).astype(int)
        columns, rows = centres.clip(0, np.subtract(cells.shape[::-1], 1)).T
        pieces = self._split(window, cells, leftover)
        most_cells = max(cv2.countNonZero(piece & leftover) for piece in pieces)
        for piece in pieces:
            part = piece & leftover
            if cv2.countNonZero(part) < self._grid.least_cells / 2:
                continue
            holders = beside[piece[rows, columns] > 0]
            if not len(holders):
                self._add(outlines, window, part if 2 * cv2.countNonZero(part) > cv2.countNonZero(piece) else piece)
            elif cv2.countNonZero(part) < most_cells:
                continue
            elif self._differs(window, part, piece & ~part) and self._sticks_out(window, part):
                self._add_pieces(outlines, window, part)
            else:
                nearest = int(holders[overlaps(grown(_box(window, part), 1.5), boxes[holders])[0].argmax()])
                boxes[nearest] = around(np.vstack([boxes[nearest], _box(window, part)]))
                outlines.doubts[nearest] = UNEXPLAINED

    def _sticks_out(self, window: Window, part: Image) -> bool:
        return bool(np.count_nonzero(self._owners[window][part > 0] < 0) >= self._grid.least_cells)

    def _differs(self, window: Window, one: Image, other: Image) -> bool:
        colours = np.array([cv2.mean(self._picture[window], cells)[:3] for cells in (one, other)])
        return bool(np.abs(colours[0] - colours[1]).max() > _OTHER_COLOUR)

    def _split(self, window: Window, cells: Image, of_interest: Image | None = None) -> list[Image]:
        """What the view's edge cuts has belt beyond it."""
        brightness = cv2.cvtColor(self._picture[window], cv2.COLOR_RGB2GRAY)
        of_interest = None if of_interest is None else _framed(of_interest)
        pieces = split(_framed(cells), _framed(brightness), self._grid.least_cells, of_interest)
        return [piece[1:-1, 1:-1] for piece in pieces]

    def _add_pieces(self, outlines: Outlines, window: Window, cells: Image) -> None:
        for piece in self._split(window, cells):
            self._add(outlines, window, piece)

    def _add(self, outlines: Outlines, window: Window, piece: Image, may_be_clump: bool = True) -> None:
        if may_be_clump and is_clump(piece):
            outlines.doubts[len(outlines.scores) + len(outlines.pieces)] = CLUMP
        outlines.pieces.append((window, piece))  # Guard: what has no name is an item.


def _corners(window: Window, cells: Image) -> tuple[int, int, int, int]:
    left, top, width, height = cv2.boundingRect(cells)
    left, top = left + window[1].start, top + window[0].start
    return left, top, left + width, top + height


def _box(window: Window, cells: Image) -> Floats:
    return np.array([_corners(window, cells)], np.float64)


def _framed(image: Image) -> Image:
    return cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_CONSTANT)


def _reach(points: Floats, boxes: Floats) -> Floats:
    """How far each point is from each box's centre, in that box's sizes."""
    offsets = (2 * points[..., None, :] - boxes[:, :2] - boxes[:, 2:]) / (boxes[:, 2:] - boxes[:, :2])
    squares: Floats = np.square(offsets).sum(axis=-1)
    return squares


def _apart(boxes: Floats) -> Floats:
    """For each pair, the distance between their centres, against that at which the ellipses in them would touch."""
    centres, halves = (boxes[:, :2] + boxes[:, 2:]).T / 2, (boxes[:, 2:] - boxes[:, :2]).T / 2
    across, along = centres[:, :, None] - centres[:, None]
    # In radii of the first of each pair.
    radii = np.hypot(across / halves[0, :, None], along / halves[1, :, None])
    apart: Floats = radii * radii.T / (radii + radii.T + 1e-9)
    return apart


def _groups(joined: Ints) -> list[list[int]]:
    """The sets of two or more that are joined, directly or through others."""
    groups: list[set[int]] = []
    ones, others = joined.nonzero()
    for pair in ({one, other} for one, other in zip(ones.tolist(), others.tolist(), strict=True) if one < other):
        groups = [each for each in groups if not each & pair] + [pair.union(*(each for each in groups if each & pair))]
    return [sorted(each) for each in groups]


def _is_convex(points: Ints) -> bool:
    hull = cv2.convexHull(points)
    # Pick's theorem: the cells that a convex blob with this hull would have.
    cells_in_hull = cv2.contourArea(hull) + np.gcd(*(hull - np.roll(hull, 1, axis=0)).T).sum() / 2 + 1
    return bool(len(points) >= _CONVEX * cells_in_hull)
