"""Connected regions of a mask, in a buffer that is used again."""

import numpy as np

from sorter.core.compiled import Box, Boxes, Indices, Labels, kernel
from sorter.core.images import Floats, Image, Ints
from sorter.vision.boxes import box_at, cell_at
from sorter.vision.grid import Grid
from sorter.vision.masks import label_cells

_POINTS = (0.5, 0.5), (0.3, 0.5), (0.7, 0.5), (0.5, 0.3), (0.5, 0.7)


class Blobs:
    """Label 0 is the bare belt. `boxes` and `areas` are indexed by label, and `runs` are those of `label_cells`."""

    def __init__(self, grid: Grid) -> None:
        self.labels = np.zeros((grid.rows, grid.columns), np.int32)
        self.runs: Ints = np.zeros((0, 4), np.int64)
        self.boxes: Ints = np.zeros((1, 4), np.int64)
        self.areas: Ints = np.zeros(1, np.int64)

    def find(self, mask: Image) -> None:
        self.runs, self.boxes, self.areas = label_cells(mask, True, self.labels)

    def under(self, boxes: Floats) -> Ints:
        return _labels_under(self.labels, boxes)


@kernel(inner=True)
def label_under(labels: Labels, box: Box) -> int:
    """The blob at its centre, or beside that for an item with a hollow or a belt-coloured middle."""
    label = 0
    for across, along in _POINTS:
        label = label or labels[cell_at(box, across, along, len(labels), labels.shape[1])]
    return label


@kernel()
def _labels_under(labels: Labels, boxes: Boxes) -> Indices:
    found = np.empty(len(boxes), np.int64)
    for index in range(len(boxes)):
        found[index] = label_under(labels, box_at(boxes, index, 0))
    return found


def at(image: Image, boxes: Floats) -> Ints:
    """The image's value at each box's centre. A centre beyond the edge takes the nearest cell."""
    columns, rows = ((boxes[:, :2] + boxes[:, 2:]) / 2).astype(np.intp).T
    values: Ints = image.take(np.ravel_multi_index((rows, columns), image.shape, mode="clip"))
    return values
