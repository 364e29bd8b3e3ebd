"""Kernels on corner boxes."""

import numpy as np

from sorter.core.compiled import Box, Boxes, Indices, Numbers, Table, Window, kernel
from sorter.core.images import Floats

_OUTWARDS = np.array([-1, -1, 1, 1])


def grown(boxes: Floats, by: float) -> Floats:
    larger: Floats = boxes + by * _OUTWARDS
    return larger


@kernel(inner=True)
def box_at(boxes: Boxes, index: int, margin: float) -> Box:
    return boxes[index, 0] - margin, boxes[index, 1] - margin, boxes[index, 2] + margin, boxes[index, 3] + margin


@kernel(inner=True)
def window_at(windows: Table, index: int, margin: int) -> Window:
    left, top, right, low = windows[index, 0], windows[index, 1], windows[index, 2], windows[index, 3]
    return left - margin, top - margin, right + margin, low + margin


@kernel(inner=True)
def cells_in(box: Box, rows: int, columns: int) -> Window:
    """Those of a grid whose centres lie in the box."""
    left, top, right, low = box
    return max(int(left + 0.5), 0), max(int(top + 0.5), 0), min(int(right + 0.5), columns), min(int(low + 0.5), rows)


@kernel(inner=True)
def cell_at(box: Box, across: float, along: float, rows: int, columns: int) -> tuple[int, int]:
    """The row and column at these shares of a box's sides. A point beyond the grid takes the nearest cell."""
    row, column = int(box[1] * (1 - along) + box[3] * along), int(box[0] * (1 - across) + box[2] * across)
    return min(max(row, 0), rows - 1), min(max(column, 0), columns - 1)


@kernel(inner=True)
def area_of(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


@kernel(inner=True)
def shared_area(one: Box, other: Box) -> float:
    width, height = min(one[2], other[2]) - max(one[0], other[0]), min(one[3], other[3]) - max(one[1], other[1])
    return max(width, 0.0) * max(height, 0.0)


@kernel(inner=True)
def overlap(one: Box, other: Box) -> float:
    """The share of the smaller that the other covers."""
    return shared_area(one, other) / max(min(area_of(one), area_of(other)), 1e-6)


@kernel(inner=True)
def iou(one: Box, other: Box) -> float:
    shared = shared_area(one, other)
    return shared / max(area_of(one) + area_of(other) - shared, 1e-6)


@kernel(inner=True)
def as_box(window: Window, margin: float) -> Box:
    return window[0] - margin, window[1] - margin, window[2] + margin, window[3] + margin


@kernel(inner=True)
def window_around(box: Box, margin: int) -> Window:
    return int(box[0]) - margin, int(box[1]) - margin, int(box[2] + 0.5) + margin, int(box[3] + 0.5) + margin


@kernel(inner=True)
def union(one: Box, other: Box) -> Box:
    return min(one[0], other[0]), min(one[1], other[1]), max(one[2], other[2]), max(one[3], other[3])


@kernel(inner=True)
def put_box(boxes: Boxes, index: int, box: Box) -> None:
    boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3] = box


@kernel(inner=True)
def ranked(keys: Numbers) -> Indices:
    """Their indices, the highest first, and the earlier of two that are equal. numba's own sort takes seconds to
    compile."""
    order = np.empty(len(keys), np.int64)
    for index in range(len(keys)):
        order[index] = index
    for gap in (701, 132, 23, 4, 1):
        for index in range(gap, len(keys)):
            own, at = order[index], index
            while at >= gap and (keys[order[at - gap]], own) < (keys[own], order[at - gap]):
                order[at], at = order[at - gap], at - gap
            order[at] = own
    return order
