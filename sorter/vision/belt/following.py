"""Follows the items that have been reported from one inspection to the next, so that each is reported once.

An item is looked for where the belt has carried it. One that is not there is looked for nearby, by its size, colour and
class: it has slipped. Inspections then overlap by more, so that no item can run through the view between two of them.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.compiled import Boxes, Flags, Indices, Labels, Table, kernel
from sorter.core.images import Ints
from sorter.vision.belt.recognition import SLACK_CELLS, Recognised, Search, recognise
from sorter.vision.belt.tracks import Tracks, gathered, no_tracks
from sorter.vision.boxes import box_at, cells_in, shared_area
from sorter.vision.grid import Grid
from sorter.vision.masks import new_mask
from sorter.vision.outlines.blobs import Blobs, label_under

_WIDE_OVERLAP, _NARROW_OVERLAP = 0.5, 0.04  # Of the view.
_STEADY_ITEMS = 25  # Seen again in their places, one after another, before the overlap is narrowed.
_REMEMBERED_ITEMS = 200
_SLIPPING_SHARE, _STEADY_SHARE, _LEAST_SLIPS = 0.04, 0.02, 2.5
_FEW = 0.45
_SLIP_MM = 2.0
_FURTHEST, _FURTHEST_MM = 0.4, 10.0  # An item is looked for within this share of the belt's travel, and these.
_NONE = np.zeros(0, bool)


@dataclass
class FollowingState:
    known: Tracks = field(default_factory=no_tracks)
    at_mm: float = 0
    seen_again: float = 0
    slipped: float = 0
    in_place_since_slip: float = 0
    slips: bool = False


class Following:
    def __init__(self, grid: Grid) -> None:
        self._grid, self.state = grid, FollowingState()
        self._settled = self._missing = _NONE
        self._furthest = self._front_row = self._weight = 0.0

    @property
    def _is_wary(self) -> bool:
        return self.state.slips or self.state.in_place_since_slip < _STEADY_ITEMS

    @property
    def overlap_mm(self) -> float:
        return self._grid.length_mm * (_WIDE_OVERLAP if self._is_wary else _NARROW_OVERLAP)

    @property
    def warning(self) -> Alarm | None:
        state = self.state
        return alarms.SLIPPING(percent=min(100 * state.slipped / state.seen_again, 100)) if state.slips else None

    @property
    def few_slip(self) -> bool:
        """Whether some items slip while most keep their places, which shows that the line file's scale is right."""
        return self.state.slips and self.state.slipped < _FEW * self.state.seen_again

    def advance(self, frame_mm: float, blobs: Blobs, front_row: float) -> Ints:
        """Returns which blobs may hold something new. All belt before `front_row` has been inspected."""
        grid = self._grid
        rows, self.state.at_mm = (frame_mm - self.state.at_mm) / grid.cell_mm, frame_mm
        self._furthest = _FURTHEST * min(abs(rows), grid.rows) + _FURTHEST_MM / grid.cell_mm
        self._front_row = front_row
        self._weight = min(abs(rows) / (_FURTHEST * grid.rows), 1)  # A short step shows little slip.
        self.state.known.boxes[:, 1::2] -= rows  # Guard: an item is counted again while the belt stands.
        gone_row = -self._furthest if self._is_wary else 0
        known = self.state.known = gathered(self.state.known, gone_row, self.state.known, _NONE)
        wanted: Ints = blobs.areas > 0
        if not self.state.slips:
            _unwant_known(known, blobs.labels, blobs.boxes, blobs.areas, grid.least_cells, front_row, wanted)
        self._settled, self._missing = _places_of(known.boxes, blobs.labels, wanted)
        return wanted

    def recognise(self, now: Tracks) -> Recognised:
        state, grid = self.state, self._grid
        lengths = self._front_row, self._furthest, _SLIP_MM / grid.cell_mm, grid.columns
        found = recognise(Search(state.known, self._settled, self._missing, *lengths, self._is_wary, state.slips), now)
        self._count(self._weight * found.seen_again + found.early, found.slipped + found.early)
        return found

    def remember(self, now: Tracks, reported: Ints) -> None:
        _finish(self.state.known, now.boxes, reported)
        self.state.known = gathered(self.state.known, -math.inf, now, reported)

    def _count(self, seen_again: float, slipped: int) -> None:
        state = self.state
        state.in_place_since_slip = 0 if slipped else state.in_place_since_slip + seen_again
        kept = min(_REMEMBERED_ITEMS / max(state.seen_again + seen_again, 1), 1)
        state.seen_again, state.slipped = (state.seen_again + seen_again) * kept, (state.slipped + slipped) * kept
        share, least = (_STEADY_SHARE, 0) if state.slips else (_SLIPPING_SHARE, _LEAST_SLIPS)
        state.slips = state.slipped > max(share * state.seen_again, least)


@kernel()
def _unwant_known(
    known: Tracks, labels: Labels, boxes: Table, areas: Indices, least_cells: int, front_row: float, wanted: Flags
) -> None:
    """A blob holds nothing new if the boxes of known, whole items leave little of it."""
    rows, columns = labels.shape
    end_row = 0
    for index in range(len(known.boxes)):
        end_row = max(end_row, cells_in(box_at(known.boxes, index, SLACK_CELLS), rows, columns)[3])
    counted, covered = new_mask(end_row, columns), np.zeros(len(areas), np.int64)
    for index in range(len(known.boxes)):
        left, top, right, low = cells_in(box_at(known.boxes, index, SLACK_CELLS), rows, columns)
        for row in range(top, low * known.whole[index]):
            for column in range(left, right):
                covered[labels[row, column]] += 1 - counted[row, column]
                counted[row, column] = 1
    for label in range(len(areas)):
        wanted[label] &= 8 * (areas[label] - covered[label]) >= min(areas[label], 8 * least_cells)
        # What the downstream edge cuts may be the shadow of an item that has left.
        wanted[label] &= boxes[label, 1] > 0 or boxes[label, 3] > front_row


@kernel()
def _places_of(boxes: Boxes, labels: Labels, wanted: Flags) -> tuple[Flags, Flags]:
    """Which are settled, and which missing."""
    settled, missing = np.empty(len(boxes), np.bool_), np.empty(len(boxes), np.bool_)
    for index in range(len(boxes)):
        label = label_under(labels, box_at(boxes, index, 0))
        settled[index] = label > 0 and not wanted[label] and boxes[index, 1] + boxes[index, 3] > 0
        missing[index] = label == 0
    return settled, missing


@kernel()
def _finish(known: Tracks, boxes: Boxes, reported: Flags) -> None:
    """A known piece is no longer unfinished once the next is reported."""
    for other in range(len(known.boxes)):
        for index in range(len(boxes) * known.unfinished[other]):
            adjoins = shared_area(box_at(known.boxes, other, SLACK_CELLS), box_at(boxes, index, 0)) > 0
            if reported[index] and adjoins and boxes[index, 3] > known.boxes[other, 3]:
                known.unfinished[other] = False
