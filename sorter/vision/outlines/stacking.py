"""Items that lie one on another. They hide parts of each other, and perhaps a third, so they become one clump.

The more of the product is seen to lie so, the more does that cannot be seen to.

Overlap is judged by a detector's boxes, so no other kind of recipe has this guard.
"""

import math
from dataclasses import dataclass

import numpy as np

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.compiled import Box, Boxes, Indices, Labels, Table, kernel
from sorter.core.images import Floats, Ints
from sorter.vision.boxes import box_at, window_at
from sorter.vision.masks import count_set, cut_out, join
from sorter.vision.outlines.blobs import Blobs
from sorter.vision.outlines.shapes import border, hull_of, signed_area

_STACKED = 0.62  # Of the distance at which two items would touch.
_LARGE_CELLS = 200  # From this size the grid shows the notches between touching items.
_CONVEX = 0.95
_REMEMBERED_ITEMS, _LEAST_STACKED = 300, 6
_COMMON, _USUAL = 0.09, 0.35
_BACK = 0.6  # Of either, before it no longer holds.


@dataclass
class Stacking:
    items: float = 0
    stacked: float = 0
    is_common: bool = False
    """Items that touch are then one clump."""
    is_usual: bool = False
    """An item that seems to lie alone may then hide another."""

    def group(self, boxes: Floats, labels: Ints, blobs: Blobs) -> Ints:
        """For each finding, on the blob of its label: an earlier one in its clump, or else itself."""
        leaders, stacked = _join_stacked(boxes, labels, len(blobs.areas))
        self._count(len(labels), stacked)
        _join_on_one_blob(labels, blobs.labels, blobs.boxes, blobs.areas, self.is_common, leaders)
        return leaders

    def _count(self, items: int, stacked: int) -> None:
        kept = min(_REMEMBERED_ITEMS / max(self.items + items, 1), 1)
        self.items, self.stacked = (self.items + items) * kept, (self.stacked + stacked) * kept
        share = self.stacked / self.items if self.stacked >= _LEAST_STACKED else 0
        self.is_common = share > _COMMON * (_BACK if self.is_common else 1)
        self.is_usual = share > _USUAL * (_BACK if self.is_usual else 1)

    @property
    def warning(self) -> Alarm | None:
        if not self.is_common:
            return None
        what = "all product is" if self.is_usual else "all that touch are"
        return alarms.STACKED(percent=100 * self.stacked / self.items, what=what)


@kernel()
def _join_stacked(boxes: Boxes, labels: Indices, blobs: int) -> tuple[Indices, int]:
    """With how many of them are stacked."""
    leaders, earlier = np.empty(len(boxes), np.int64), np.empty(len(boxes), np.int64)
    is_stacked, last_on, count = np.zeros(len(boxes), np.int64), np.zeros(blobs, np.int64), 0
    for index, label in enumerate(labels):
        leaders[index], earlier[index], last_on[label] = index, last_on[label] - 1, index + 1
        other = earlier[index] if label else -1
        while other >= 0:
            if _apart(box_at(boxes, index, 0), box_at(boxes, other, 0)) < _STACKED:
                join(leaders, other, index)
                count += 2 - is_stacked[index] - is_stacked[other]
                is_stacked[index] = is_stacked[other] = 1
            other = earlier[other]
    return leaders, count


@kernel(inner=True)
def _apart(one: Box, other: Box) -> float:
    """The distance between their centres, against that at which the ellipses in them would touch."""
    across, along = one[0] + one[2] - other[0] - other[2], one[1] + one[3] - other[1] - other[3]
    first = math.hypot(across / (one[2] - one[0]), along / (one[3] - one[1]))
    second = math.hypot(across / (other[2] - other[0]), along / (other[3] - other[1]))
    return first * second / (first + second + 1e-9)


@kernel()
def _join_on_one_blob(
    labels: Indices, cells: Labels, boxes: Table, areas: Indices, always: bool, leaders: Indices
) -> None:
    """Unless `always`, only the parts of a large, convex thing, which a model takes for items."""
    first_on, is_one = np.zeros(len(areas), np.int64), np.zeros(len(areas), np.int64)
    for index, label in enumerate(labels):
        if not first_on[label]:
            first_on[label] = index + 1
        elif label:
            if not is_one[label]:
                is_large = areas[label] >= _LARGE_CELLS
                is_one[label] = 1 if always or (is_large and _is_convex(cells, boxes, label)) else -1
            if is_one[label] > 0:
                join(leaders, first_on[label] - 1, index)


@kernel(inner=True)
def _is_convex(labels: Labels, boxes: Table, label: int) -> bool:
    cells = cut_out(labels, label, window_at(boxes, label, 0))
    hull, _ = hull_of(border(cells, (0, 0, cells.shape[1], cells.shape[0])))
    on_sides = 0
    for corner in range(len(hull)):
        on_sides += math.gcd(int(hull[corner, 0] - hull[corner - 1, 0]), int(hull[corner, 1] - hull[corner - 1, 1]))
    # Pick's theorem: the cells that a convex blob with this hull would have.
    return bool(count_set(cells) >= _CONVEX * (abs(signed_area(hull)) + on_sides / 2 + 1))
