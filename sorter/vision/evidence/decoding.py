"""From what a model says of a canvas to findings in the frame."""

import numpy as np

from sorter.core.compiled import Boxes, Indices, Plane, Table, kernel
from sorter.core.images import Floats, Ints
from sorter.core.items import FAINTEST_SCORE
from sorter.core.stopwatch import timed
from sorter.engine.findings import refuse_non_finite
from sorter.vision.boxes import put_box, window_at
from sorter.vision.shelves import NUMBER, X, Y

_SAME_SPOT_PX = 6
_OVERHANG_PX = 64


@timed("decode")
def decode(output: Floats, placed: Ints, rows: int, columns: int) -> tuple[Floats, Floats, Ints]:
    """Corner boxes, their scores, and the number of the patch that each lies in."""
    refuse_non_finite(output)
    output = np.ascontiguousarray(output, np.float32)
    return _in_frame(output, _peaks(output, rows, columns), placed)


@kernel(checked=False)
def _peaks(output: Plane, rows: int, columns: int) -> Indices:
    """The best candidate in each few pixels. Some twenty answer for one item, and suppression is quadratic."""
    count = output.shape[1]
    best = np.zeros(count, np.float32)
    for row in range(4, len(output)):
        for index in range(count):
            best[index] = max(best[index], output[row, index])
    spots = np.zeros((rows // _SAME_SPOT_PX + 1, columns // _SAME_SPOT_PX + 1), np.int32)
    found = 0
    for index in range(count):
        found += best[index] >= np.float32(FAINTEST_SCORE)
    peaks, found = np.empty(found, np.int64), 0
    for index in range(count):
        if (
            best[index] >= np.float32(FAINTEST_SCORE)
            and 0 <= output[0, index] < columns
            and 0 <= output[1, index] < rows
        ):
            spot = int(output[1, index]) // _SAME_SPOT_PX, int(output[0, index]) // _SAME_SPOT_PX
            if not spots[spot]:
                peaks[found], found = index, found + 1
                spots[spot] = found
            elif best[index] > best[peaks[spots[spot] - 1]]:
                peaks[spots[spot] - 1] = index
    return peaks[:found]


@kernel()
def _in_frame(output: Plane, chosen: Indices, placed: Table) -> tuple[Boxes, Plane, Indices]:
    """A box far larger than its patch is dropped. It would account for whatever lies around its item, and hold a valve
    open for its whole length."""
    boxes, scores = np.empty((len(chosen), 4)), np.empty((len(chosen), len(output) - 4), np.float32)
    numbers, count = np.empty(len(chosen), np.int64), 0
    for index in chosen:
        width, height = output[2, index], output[3, index]
        for patch in range(len(placed)):
            left, top, right, low = window_at(placed, patch, 0)
            x, y = output[0, index] + left - placed[patch, X], output[1, index] + top - placed[patch, Y]
            if not (top <= y < low and left <= x < right):
                continue
            if 0 <= width < 2 * (right - left) + _OVERHANG_PX and 0 <= height < 2 * (low - top) + _OVERHANG_PX:
                put_box(boxes, count, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
                for column in range(scores.shape[1]):
                    scores[count, column] = output[4 + column, index]
                numbers[count], count = placed[patch, NUMBER], count + 1
            break
    return boxes[:count], scores[:count], numbers[:count]
