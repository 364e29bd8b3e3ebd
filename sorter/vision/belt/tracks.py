"""The items of one inspection, as they are known again in the next."""

from typing import NamedTuple

import numpy as np

from sorter.core.compiled import Boxes, Flags, Indices, Mask, Picture, kernel
from sorter.vision.boxes import box_at, cells_in, put_box
from sorter.vision.evidence.sifting import best_class
from sorter.vision.outlines.outlines import IS_CUT, Outlines
from sorter.vision.outlines.palette import SAMPLES, middle_cell

_AT_THE_EDGE = 1.5  # In cells.


class Tracks(NamedTuple):
    """A row for each item. A class of -1 is none, and one that is `unfinished` goes on beyond the upstream edge."""

    boxes: Boxes
    colours: Boxes
    classes: Indices
    whole: Flags
    unfinished: Flags


def no_tracks() -> Tracks:
    return Tracks(np.zeros((0, 4)), np.zeros((0, 3)), np.zeros(0, np.int64), np.zeros(0, bool), np.zeros(0, bool))


@kernel()
def tracks_of(outlines: Outlines, picture: Picture, mask: Mask) -> Tracks:
    """They share the outlines' boxes, which are cut down to the view. An outline that a side of it cuts is in doubt."""
    boxes, count, (rows, columns) = outlines.boxes, len(outlines.boxes), mask.shape
    colours, classes = np.zeros((count, 3)), np.empty(count, np.int64)
    whole, unfinished = np.empty(count, np.bool_), np.empty(count, np.bool_)
    for index in range(count):
        left, top, right, low = box_at(boxes, index, 0)
        first_column, first_row, end_column, end_row = cells_in((left, top, right, low), rows, columns)
        at_left, at_right, behind, ahead = left < 0, right > columns, top < 0, low > rows
        for row in range(first_row, end_row if min(left, columns - right) < _AT_THE_EDGE else 0):
            at_left |= left < _AT_THE_EDGE and mask[row, 0] != 0
            at_right |= columns - right < _AT_THE_EDGE and mask[row, -1] != 0
        for column in range(first_column, end_column if min(top, rows - low) < _AT_THE_EDGE else 0):
            behind |= top < _AT_THE_EDGE and mask[0, column] != 0
            ahead |= rows - low < _AT_THE_EDGE and mask[-1, column] != 0
        if at_left or at_right:
            outlines.doubts[index] = IS_CUT
        whole[index], unfinished[index] = not (behind or ahead), ahead
        classes[index] = best_class(outlines.scores, index) if index < len(outlines.scores) else -1
        for edge in range(4):
            boxes[index, edge] = min(max(boxes[index, edge], 0), rows if edge % 2 else columns)
        for sample in range(SAMPLES):
            row, column = middle_cell(box_at(boxes, index, 0), sample, rows, columns)
            for colour in range(3):
                colours[index, colour] += picture[row, column, colour] / SAMPLES
    return Tracks(boxes, colours, classes, whole, unfinished)


@kernel()
def gathered(first: Tracks, beyond_row: float, others: Tracks, chosen: Flags) -> Tracks:
    """Those of the `first` that end beyond a row, and then the `chosen` others."""
    size, count = len(first.boxes) + len(chosen), 0
    boxes, colours, classes = np.empty((size, 4)), np.empty((size, 3)), np.empty(size, np.int64)
    whole, unfinished = np.empty(size, np.bool_), np.empty(size, np.bool_)
    for number in range(size):
        is_first = number < len(first.boxes)
        tracks, index = (first, number) if is_first else (others, number - len(first.boxes))
        if tracks.boxes[index, 3] > beyond_row if is_first else chosen[index]:
            put_box(boxes, count, box_at(tracks.boxes, index, 0))
            for colour in range(3):
                colours[count, colour] = tracks.colours[index, colour]
            classes[count], whole[count], unfinished[count] = (
                tracks.classes[index],
                tracks.whole[index],
                tracks.unfinished[index],
            )
            count += 1
    return Tracks(boxes[:count], colours[:count], classes[:count], whole[:count], unfinished[:count])
