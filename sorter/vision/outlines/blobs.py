"""Connected regions of a mask, in a buffer that is used again."""

from functools import cache
from itertools import repeat

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.vision.grid import Grid

_POINTS = [(0.5, 0.5), (0.3, 0.5), (0.7, 0.5), (0.5, 0.3), (0.5, 0.7)]
_TO_POINTS = np.array([[(0, 1 - y, 0, y) for _, y in _POINTS], [(1 - x, 0, x, 0) for x, _ in _POINTS]])
"""Takes boxes to the rows, and to the columns, of their centres and of four points around those."""
_TO_CENTRES = _TO_POINTS[:, 0].copy()
_OUTWARDS = np.array([-1, -1, 1, 1])


class Blobs:
    """Label 0 is the bare belt. `boxes` and `areas` are indexed by label."""

    def __init__(self, grid: Grid) -> None:
        self.labels = np.zeros((grid.rows, grid.columns), np.int32)
        self.boxes: Ints = np.zeros((1, 4), np.int32)
        self.areas: Ints = np.zeros(1, np.int32)
        self._padded = np.zeros(grid.rows * (grid.columns + 1) + 1, np.uint8)

    def find(self, mask: Image) -> None:
        """OpenCV's own statistics visit every cell, and take ten times as long as its labelling. These visit runs."""
        count, (height, width) = cv2.connectedComponents(mask, self.labels)[0], mask.shape
        self._padded[1:].reshape(height, -1)[:, :width] = mask
        starts, ends = (self._padded[1:] != self._padded[:-1]).nonzero()[0].reshape(-1, 2).T
        rows, lengths = starts // (width + 1), ends - starts
        columns = starts - rows * (width + 1)
        labels = self.labels.take(starts - rows).astype(np.intp)
        edges = np.zeros((4, count), np.intp)
        edges[:2, 1:] = mask.size
        np.minimum.at(edges[0], labels, columns)
        np.minimum.at(edges[1], labels, rows)
        np.maximum.at(edges[2], labels, columns + lengths)
        np.maximum.at(edges[3], labels, rows + 1)
        self.boxes, self.areas = edges.T, np.bincount(labels, lengths, count).astype(np.intp)

    def count(self, mask: Image) -> Ints:
        """How many of each blob's cells `mask` sets."""
        return np.bincount(self.labels.take(mask.view(bool).ravel().nonzero()[0]), minlength=len(self.areas))

    def remove(self, labels: Ints, mask: Image) -> None:
        """Takes these blobs out of `mask`. They keep their labels, and have no area."""
        if len(labels):
            gone = np.zeros(len(self.areas), bool)
            gone[labels] = True
            cells = mask.view(bool).ravel().nonzero()[0]
            cells = cells.compress(gone.take(self.labels.take(cells)))
            mask.ravel()[cells] = self.labels.ravel()[cells] = self.areas[labels] = 0

    def cells(self, label: int) -> tuple[Ints, Ints]:
        left, top, right, bottom = self.boxes[label]
        rows, columns = np.nonzero(self.labels[top:bottom, left:right] == label)
        return rows + top, columns + left

    def under(self, boxes: Floats) -> Ints:
        """The blob at each box's centre, or beside it for an item with a hollow or a belt-coloured middle."""
        labels = self.labels.take(cells_at(_TO_POINTS @ boxes.T, self.labels.shape))
        found: Ints = labels[(labels > 0).argmax(axis=0), np.arange(len(boxes))]
        return found


def at(image: Image, boxes: Floats) -> Ints:
    """The image's value at each box's centre."""
    values: Ints = image.take(centre_cells(boxes, image.shape))
    return values


def centre_cells(boxes: Floats, shape: tuple[int, ...]) -> Ints:
    """Counted row by row. A centre beyond the edge takes the nearest cell."""
    return cells_at(_TO_CENTRES @ boxes.T, shape)


def cells_at(points: Floats, shape: tuple[int, ...]) -> Ints:
    rows, columns = points.astype(np.intp)
    cells: Ints = np.ravel_multi_index((rows, columns), shape, mode="clip")
    return cells


@cache
def _square(side: int) -> Image:
    return np.ones((side, side), np.uint8)


def opened(mask: Image, side: int, into: Image) -> Image:
    """The cells that lie in some whole square of this side."""
    cv2.erode(mask, _square(side), into, (0, 0), borderValue=(0,))
    return cv2.dilate(into, _square(side), into, (side - 1, side - 1))


def holds_square(cells: Ints, side: int) -> bool:
    if np.count_nonzero(cells) < side * side:
        return False
    return cv2.countNonZero(cv2.erode(cells.view(np.uint8), _square(side), borderValue=(0,))) > 0


def grown(boxes: Floats, by: float) -> Floats:
    larger: Floats = boxes + by * _OUTWARDS
    return larger


def fill(image: Image, boxes: Floats, values: Ints | int, grow: float = 0) -> None:
    """Each box with its value, or all with the same."""
    corners = np.maximum(grown(boxes, grow) + 0.5, 0).astype(int).tolist()
    each_value = repeat(values) if isinstance(values, int) else values.tolist()
    for (left, top, right, bottom), value in zip(corners, each_value, strict=False):
        image[top:bottom, left:right] = value
