"""Which of an inspection's outlines are items that have been reported."""

import math
from typing import NamedTuple

import numpy as np

from sorter.core.compiled import Box, Boxes, Flags, FlagTable, Indices, kernel
from sorter.vision.belt.tracks import Tracks
from sorter.vision.boxes import area_of, box_at, overlap, put_box, ranked

SLACK_CELLS = 1.5
"""How far two inspections may disagree on where something is."""

_SLIP_OF_SIZE = 0.2
_SECOND_ITEM = 0.25  # Of the first one's box.
_SAME_SIZE, _SAME_COLOUR = 0.3, 75


class Search(NamedTuple):
    """Lengths are in cells. All belt before `front_row` has been inspected."""

    known: Tracks
    settled: Flags
    """Which of the known items lie on blobs that need no further inspection."""
    missing: Flags
    """And which on bare belt."""
    front_row: float
    furthest: float
    least_slip: float
    columns: int
    is_wary: bool
    slips: bool


class Recognised(NamedTuple):
    """Which outlines have been reported, which of those somewhere else, and which go on from a piece that has been."""

    old: Flags
    moved: Flags
    continues: Flags
    seen_again: int
    slipped: int
    early: int
    """How many the last inspection would have reported or waited for, had they come at the belt's speed."""


@kernel()
def recognise(search: Search, now: Tracks) -> Recognised:
    """A known item takes the box of its outline. The box of one that continues is cut down to its new part."""
    known, count, near = search.known, len(now.boxes), _near(search, now.boxes)
    old, moved, continues = np.zeros(count, np.bool_), np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    in_place, has_left = _in_place(search, now, near)
    _join_pieces(known, now.boxes, near, continues)
    seen_again, slipped, taken = 0, 0, np.empty(len(known.boxes), np.bool_)
    for other in range(len(taken)):
        taken[other], seen_again = search.settled[other], seen_again + search.settled[other]
    for pair in _likely_pairs(search, now, near, continues, in_place, has_left):
        index, other = near[pair // len(taken)], pair % len(taken)
        if old[index] or taken[other]:
            continue
        old[index] = taken[other] = True
        if now.whole[index] and known.whole[other]:
            box = box_at(now.boxes, index, 0)
            least = max(search.least_slip, SLACK_CELLS, _SLIP_OF_SIZE * max(box[2] - box[0], box[3] - box[1]))
            moved[index] = _apart(box, box_at(known.boxes, other, 0)) > least
            seen_again, slipped = seen_again + 1, slipped + moved[index]
        if now.whole[index]:
            put_box(known.boxes, other, box_at(now.boxes, index, 0))
    on_known, early = _on_known(known, now, near, in_place, old), 0
    for index in range(count):
        old[index] |= on_known[index] and not continues[index]
        left, top, right, low = box_at(now.boxes, index, 0)
        has_passed = (top < 1) | (top + low < 2 * search.front_row - 4 * SLACK_CELLS)
        early += has_passed & (left > 1) & (right < search.columns - 1) & ~(old[index] | continues[index])
    return Recognised(old, moved, continues, seen_again, slipped, early if search.front_row > 2 else 0)


@kernel(inner=True)
def _apart(one: Box, other: Box) -> float:
    across, along = one[0] + one[2] - other[0] - other[2], one[1] + one[3] - other[1] - other[3]
    return math.sqrt(across * across + along * along) / 2


@kernel(inner=True)
def _near(search: Search, boxes: Boxes) -> Indices:
    """Those that could be a known item. Only one that has left its place is looked for further off."""
    known, last_row, looks_far = search.known.boxes, -math.inf, search.is_wary
    for other in range(len(known)):
        last_row = max(last_row, known[other, 3])
        looks_far |= search.missing[other] & (known[other, 1] > SLACK_CELLS)
    near, count = np.empty(len(boxes), np.int64), 0
    for index in range(len(boxes)):
        near[count] = index
        count += boxes[index, 1] < last_row + (search.furthest if looks_far else 2 * SLACK_CELLS)
    return near[:count]


@kernel(inner=True)
def _in_place(search: Search, now: Tracks, near: Indices) -> tuple[FlagTable, Flags]:
    """For each pair, whether the outline lies mostly on the known item. One far larger or smaller is another thing,
    unless it is what the view's edge leaves of that item, or several that could not be told apart this time. Then which
    known items have left their places."""
    known, count = search.known.boxes, len(search.known.boxes)
    in_place, shares = np.zeros((len(near), count), np.bool_), np.empty(count)
    touched, held = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    for number, index in enumerate(near):
        box, covered = box_at(now.boxes, index, 0), 0.0
        for other in range(count):
            shares[other] = overlap(box, box_at(known, other, SLACK_CELLS / 2))
            if shares[other]:
                touched[other], ratio = True, _ratio(box, known, other)
                covered += shares[other] * min(1 / ratio, 1) * (ratio > 0.1)
        for other in range(count):
            if shares[other] > 0.5:
                is_cut = _ratio(box, known, other) < 1 and not now.whole[index]
                in_place[number, other] = is_cut or (covered > 0.6 and _is_centred(box, box_at(known, other, 0)))
                held[other] |= in_place[number, other]
    for other in range(count):
        held[other] = (search.missing[other] | touched[other]) & ~held[other]
    return in_place, held


@kernel(inner=True)
def _ratio(box: Box, known: Boxes, other: int) -> float:
    return area_of(box) / max(area_of(box_at(known, other, 0)), 1e-6)


@kernel(inner=True)
def _is_centred(one: Box, other: Box) -> bool:
    is_centred = True
    for axis in range(2):
        size = max(one[axis + 2] - one[axis], other[axis + 2] - other[axis]) + SLACK_CELLS
        is_centred &= abs(one[axis] + one[axis + 2] - other[axis] - other[axis + 2]) < 0.7 * size
    return is_centred


@kernel(inner=True)
def _join_pieces(known: Tracks, boxes: Boxes, near: Indices, continues: Flags) -> None:
    for other in range(len(known.boxes)):
        first, _, last, end = box_at(known.boxes, other, 0)
        for index in near[: len(near) * known.unfinished[other]]:
            left, top, right, low = box_at(boxes, index, 0)
            if (left < last) & (right > first) & (top < end + 2 * SLACK_CELLS) & (low > end):
                continues[index], boxes[index, 1] = True, max(top, end - SLACK_CELLS)


@kernel(inner=True)
def _likely_pairs(
    search: Search, now: Tracks, near: Indices, continues: Flags, in_place: FlagTable, has_left: Flags
) -> Indices:
    """Places in `in_place`, counted row by row, whose outline may be their known item. The nearest and likest are
    first."""
    known, count = search.known, 0
    pairs, merits = np.empty(in_place.size, np.int64), np.empty(in_place.size)
    for other in range(len(known.boxes)):
        # Unless items slip, only one that a model classed and that has left its place is looked for.
        is_sought = search.slips or (has_left[other] and known.classes[other] >= 0)
        for number in range(0 if search.settled[other] else len(near)):
            index, placed = near[number], in_place[number, other]
            # And one that should have left the view can only be an item on belt that has been seen before.
            may_be_here = known.boxes[other, 1] > SLACK_CELLS or (
                search.is_wary and now.boxes[index, 3] < search.front_row
            )
            if (placed or (is_sought and may_be_here)) and not continues[index]:
                merits[count] = (placed and not search.slips) - _cost(search, now, index, other)
                pairs[count] = number * len(known.boxes) + other
                count += merits[count] > -math.inf
    order = ranked(merits[:count])
    for number in range(count):
        order[number] = pairs[order[number]]
    return order


@kernel(inner=True)
def _cost(search: Search, now: Tracks, index: int, other: int) -> float:
    """It is infinite if they are not alike."""
    known = search.known
    box, expected = box_at(now.boxes, index, 0), box_at(known.boxes, other, 0)
    apart, colours = _apart(box, expected) / search.furthest, 0.0
    if apart >= 1:
        return math.inf
    sizes = abs(math.log((area_of(box) + 4) / (area_of(expected) + 4))) / 2 / _SAME_SIZE
    for colour in range(3):
        colours = max(colours, abs(now.colours[index, colour] - known.colours[other, colour]) / _SAME_COLOUR)
    is_alike = max(sizes, colours) < 1 and now.classes[index] == known.classes[other]
    # An item that the downstream edge cuts has neither its size nor its class.
    is_cut = box[1] < 1 and not now.whole[index] and search.is_wary
    return 2 * apart + sizes + colours if is_alike or is_cut else math.inf


@kernel(inner=True)
def _on_known(known: Tracks, now: Tracks, near: Indices, in_place: FlagTable, paired: Flags) -> Flags:
    """A known item stands for one whole outline. If a second shows beside that, it was two all along."""
    on_known, claims = np.zeros(len(paired), np.bool_), np.empty(len(near))
    for other in range(len(known.boxes)):
        strongest = 0.0
        for number, index in enumerate(near):
            if in_place[number, other]:
                claims[number] = _ratio(box_at(now.boxes, index, 0), known.boxes, other) + paired[index] * 1e6
                strongest = max(strongest, claims[number])
        for number, index in enumerate(near):
            if in_place[number, other]:
                is_large = claims[number] - paired[index] * 1e6 > _SECOND_ITEM
                is_second = (claims[number] < strongest) & is_large & now.whole[index] & known.whole[other]
                on_known[index] |= not is_second
    return on_known
