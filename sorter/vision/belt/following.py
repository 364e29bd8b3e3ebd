"""Follows the items that have been reported from one inspection to the next, so that each is reported once.

An item is looked for where the belt has carried it. One that is not there is looked for nearby, by its size, colour and
class: it has slipped. Inspections then overlap by more, so that no item can run through the view between two of them.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.images import Floats, Image, Ints
from sorter.engine.findings import areas, overlaps
from sorter.vision.grid import Grid
from sorter.vision.outlines.blobs import Blobs, fill, grown
from sorter.vision.outlines.palette import middle_cells

_WIDE_OVERLAP, _NARROW_OVERLAP = 0.5, 0.04  # Of the view.
_STEADY_ITEMS = 25  # Seen again in their places, one after another, before the overlap is narrowed.
_REMEMBERED_ITEMS = 200
_SLIPPING_SHARE, _STEADY_SHARE, _LEAST_SLIPS = 0.04, 0.02, 2.5
_FEW = 0.45
_SLACK_CELLS = 1.5  # How far two inspections may disagree on where something is.
_SLIP_MM, _SLIP_OF_SIZE = 2.0, 0.2
_FURTHEST, _FURTHEST_MM = 0.4, 10.0  # An item is looked for within this share of the belt's travel, and these.
_SECOND_ITEM = 0.25  # Of the first one's box.
_SAME_SIZE, _SAME_COLOUR = 0.3, 75


class Tracks(NamedTuple):
    """A row for each item. A class of -1 is none, and one that is `unfinished` goes on beyond the upstream edge."""

    boxes: Floats
    colours: Floats
    classes: Ints
    whole: Ints
    unfinished: Ints

    def only(self, chosen: Ints) -> "Tracks":
        return Tracks(*(each.compress(chosen, axis=0) for each in self))


def tracks_of(picture: Image, boxes: Floats, classes: Ints, whole: Ints, unfinished: Ints) -> Tracks:
    colours = picture.reshape(-1, 3).take(middle_cells(boxes, picture.shape[:2]), axis=0)
    return Tracks(boxes, colours.sum(axis=0, dtype=np.float32) / len(colours), classes, whole, unfinished)


def _no_tracks() -> Tracks:
    return Tracks(np.zeros((0, 4)), np.zeros((0, 3)), np.zeros(0, int), np.zeros(0, bool), np.zeros(0, bool))


@dataclass
class FollowingState:
    known: Tracks = field(default_factory=_no_tracks)
    at_mm: float = 0
    seen_again: float = 0
    slipped: float = 0
    in_place_since_slip: float = 0
    slips: bool = False


class Following:
    def __init__(self, grid: Grid) -> None:
        self._grid, self._left = grid, grid.new_mask()
        self.state = FollowingState()
        self._settled = np.zeros(0, bool)
        """Which of the known items lie on blobs that need no further inspection."""
        self._missing = np.zeros(0, bool)
        """And which on bare belt."""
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

    def advance(self, frame_mm: float, blobs: Blobs, mask: Image, front_row: float) -> Ints:
        """Returns which blobs may hold something new. All belt before `front_row` has been inspected."""
        grid = self._grid
        rows, self.state.at_mm = (frame_mm - self.state.at_mm) / grid.cell_mm, frame_mm
        self._furthest = _FURTHEST * min(abs(rows), grid.rows) + _FURTHEST_MM / grid.cell_mm
        self._front_row = front_row
        self._weight = min(abs(rows) / (_FURTHEST * grid.rows), 1)  # A short step shows little slip.
        self.state.known.boxes[:, 1::2] -= rows  # Guard: an item is counted again while the belt stands.
        gone_row = -self._furthest if self._is_wary else 0
        known = self.state.known = self.state.known.only(self.state.known.boxes[:, 3] > gone_row)
        wanted: Ints = blobs.areas > 0
        if not self.state.slips:
            self._left[:] = mask
            fill(self._left, known.boxes.compress(known.whole, axis=0), 0, _SLACK_CELLS)
            wanted &= 8 * blobs.count(self._left) >= np.minimum(blobs.areas, 8 * grid.least_cells)
            # What the downstream edge cuts may be the shadow of an item that has left.
            wanted &= (blobs.boxes[:, 1] > 0) | (blobs.boxes[:, 3] > front_row)
        wanted[0] = False
        labels = blobs.under(known.boxes)
        self._settled = (labels > 0) & ~wanted.take(labels) & (known.boxes[:, 1] + known.boxes[:, 3] > 0)
        self._missing = labels == 0
        return wanted

    def recognise(self, now: Tracks) -> tuple[Ints, Ints, Ints]:
        """Which of these have been reported, which of those somewhere else, and which go on from a piece that has been.
        The boxes of the last are cut down to their new part."""
        known, free = self.state.known, ~self._settled
        old, moved, continues = np.zeros((3, len(now.boxes)), bool)
        # Only an item that has left its place is looked for further off.
        any_missing = (self._missing & (known.boxes[:, 1] > _SLACK_CELLS)).any()
        reach = self._furthest if self._is_wary or any_missing else 2 * _SLACK_CELLS
        near = (now.boxes[:, 1] < known.boxes[:, 3].max(initial=-np.inf) + reach).nonzero()[0]
        seen_again = int(np.count_nonzero(self._settled))
        if len(near) and len(known.boxes):
            shares = overlaps(now.boxes.take(near, axis=0), grown(known.boxes, _SLACK_CELLS / 2))
            ratios = areas(now.boxes.take(near, axis=0))[:, None] / np.maximum(areas(known.boxes), 1e-6)
            in_place = self._in_place(now, near, shares, ratios)
            if known.unfinished.any():
                self._join_pieces(now, near, continues)
            # Unless items slip, only one that a model classed and that has left its place is looked for.
            left = ~in_place.any(axis=0) & (self._missing | shares.any(axis=0)) & (known.classes >= 0)
            sought = free if self.state.slips else free & left
            # And one that should have left the view can only be an item on belt that has been seen before.
            seen_before = now.boxes[near, 3] < self._front_row if self._is_wary else np.zeros(len(near), bool)
            allowed = in_place | (sought & ((known.boxes[:, 1] > _SLACK_CELLS) | seen_before[:, None]))
            pairs = self._pair(now, near, allowed & free & ~continues[near, None], in_place)
            for index, other in pairs:
                old[index], free[other] = True, False
                if now.whole[index] and known.whole[other]:
                    seen_again += 1
                    moved[index] = self._has_slipped(now.boxes[index], known.boxes[other])
                known.boxes[other] = now.boxes[index] if now.whole[index] else known.boxes[other]
            old[near] |= self._on_known(now, near, in_place, old).any(axis=1) & ~continues[near]
        # The last inspection would have reported it or waited for it, had it come at the belt's speed.
        passed = (now.boxes[:, 1] < 1) | (now.boxes[:, 1] + now.boxes[:, 3] < 2 * self._front_row - 4 * _SLACK_CELLS)
        passed &= (now.boxes[:, 0] > 1) & (now.boxes[:, 2] < self._grid.columns - 1)
        early = int(np.count_nonzero(passed & ~old & ~continues)) if self._front_row > 2 else 0
        self._count(self._weight * seen_again + early, int(np.count_nonzero(moved)) + early)
        return old, moved, continues

    def remember(self, reported: Tracks) -> None:
        known = self.state.known
        if known.unfinished.any() and len(reported.boxes):
            adjoining = overlaps(grown(known.boxes, _SLACK_CELLS), reported.boxes) > 0
            known.unfinished[(adjoining & (reported.boxes[:, 3] > known.boxes[:, 3:])).any(axis=1)] = False
        self.state.known = Tracks(*map(np.concatenate, zip(self.state.known, reported, strict=True)))

    def _in_place(self, now: Tracks, near: Ints, shares: Floats, ratios: Floats) -> Ints:
        """For each pair, whether the outline lies mostly on the known item. One far larger or smaller is another thing,
        unless it is what the view's edge leaves of that item, or several that could not be told apart this time."""
        covered = (shares * np.minimum(1 / ratios, 1) * (ratios > 0.1)).sum(axis=1, keepdims=True) > 0.6
        a, b = now.boxes.take(near, axis=0)[:, None], self.state.known.boxes
        sizes = np.maximum(a[..., 2:] - a[..., :2], b[:, 2:] - b[:, :2]) + _SLACK_CELLS
        covered = covered & (np.abs(a[..., :2] + a[..., 2:] - b[:, :2] - b[:, 2:]) < 0.7 * sizes).all(axis=2)
        in_place: Ints = (shares > 0.5) & (covered | ((ratios < 1) & ~now.whole.take(near)[:, None]))
        return in_place

    def _on_known(self, now: Tracks, near: Ints, in_place: Ints, paired: Ints) -> Ints:
        """A known item stands for one whole outline. If a second shows beside that, it was two all along."""
        ratios = areas(now.boxes.take(near, axis=0))[:, None] / np.maximum(areas(self.state.known.boxes), 1e-6)
        claims = in_place * (ratios + paired.take(near)[:, None] * 1e6)
        second = (claims < claims.max(axis=0)) & (ratios > _SECOND_ITEM) & now.whole.take(near)[:, None]
        on_known: Ints = in_place & ~(second & self.state.known.whole)
        return on_known

    def _join_pieces(self, now: Tracks, near: Ints, continues: Ints) -> None:
        known = self.state.known
        for other in known.unfinished.nonzero()[0].tolist():
            left, _, right, end = known.boxes[other]
            boxes = now.boxes[near]
            adjoins = (boxes[:, 0] < right) & (boxes[:, 2] > left) & (boxes[:, 1] < end + 2 * _SLACK_CELLS)
            for index in near[adjoins & (boxes[:, 3] > end)].tolist():
                continues[index] = True
                now.boxes[index, 1] = max(now.boxes[index, 1], end - _SLACK_CELLS)

    def _pair(self, now: Tracks, near: Ints, allowed: Ints, in_place: Ints) -> list[tuple[int, int]]:
        """Outlines and the known items that they are, the nearest and likest first."""
        known = self.state.known
        ones, others = allowed.nonzero()
        placed, ones = in_place[ones, others], near.take(ones)
        a, b = now.boxes.take(ones, axis=0), known.boxes.take(others, axis=0)
        apart = np.hypot(*(a[:, :2] + a[:, 2:] - b[:, :2] - b[:, 2:]).T) / 2 / self._furthest
        sizes = np.abs(np.log((areas(a) + 4) / (areas(b) + 4))) / 2 / _SAME_SIZE
        colours = np.abs(now.colours[ones] - known.colours[others]).max(axis=1, initial=0) / _SAME_COLOUR
        alike = (np.maximum(np.maximum(apart, sizes), colours) < 1) & (now.classes[ones] == known.classes[others])
        # An item that the downstream edge cuts has neither its size nor its class.
        alike |= (a[:, 1] < 1) & (apart < 1) & ~now.whole[ones] & self._is_wary
        costs = 2 * apart + sizes + colours
        if not self.state.slips:
            costs[placed] -= 1
        pairs: dict[int, int] = {}
        for pair in alike.nonzero()[0][costs[alike].argsort()].tolist():
            if ones[pair] not in pairs and others[pair] not in pairs.values():
                pairs[int(ones[pair])] = int(others[pair])
        return list(pairs.items())

    def _has_slipped(self, now: Floats, expected: Floats) -> bool:
        moved = float(np.hypot(*(now[:2] + now[2:] - expected[:2] - expected[2:]))) / 2
        return moved > max(_SLIP_MM / self._grid.cell_mm, _SLACK_CELLS, _SLIP_OF_SIZE * float(max(now[2:] - now[:2])))

    def _count(self, seen_again: float, slipped: int) -> None:
        state = self.state
        state.in_place_since_slip = 0 if slipped else state.in_place_since_slip + seen_again
        kept = min(_REMEMBERED_ITEMS / max(state.seen_again + seen_again, 1), 1)
        state.seen_again, state.slipped = (state.seen_again + seen_again) * kept, (state.slipped + slipped) * kept
        share, least = (_STEADY_SHARE, 0) if state.slips else (_SLIPPING_SHARE, _LEAST_SLIPS)
        state.slips = state.slipped > max(share * state.seen_again, least)
