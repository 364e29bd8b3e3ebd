"""Each layout's outputs, turned by graph nodes into [4 + classes, candidates], or a classifier's into chances."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sorter.core.images import Floats
from sorter.engine.layouts.graph import Builder, Value

YOLOX_STRIDES = (8, 16, 32)

_MOST_LISTED = 1000


@dataclass(frozen=True)
class GraphOutputs:
    """A network's outputs, in the graph to which their decoding is added."""

    graph: Builder
    samples: Mapping[str, Floats]
    """Each output by name, as it came out for a blank image."""
    size: Value
    """The input's width and height."""
    slots: tuple[int, ...]
    """The network's own number for each class."""

    @property
    def first(self) -> str:
        return next(iter(self.samples))

    @property
    def columns(self) -> str:
        """The first output, where that has a column for each candidate."""
        return self.graph.op("Reshape", self.graph.floats(self.first), [self.samples[self.first].shape[1], -1])

    def table(self, output: str) -> str:
        """An output that has a row for each candidate, with a column for each instead."""
        sample = self.samples[output]
        width = sample.shape[2] if sample.ndim == 3 else 1
        return self.graph.op("Transpose", self.graph.op("Reshape", self.graph.floats(output), [-1, width]))


def yolov8(head: GraphOutputs) -> str:
    return head.columns


def yolov8_seg(head: GraphOutputs) -> str:
    """The masks are not read, so all that makes them is dropped from the graph."""
    return head.graph.rows(head.columns, 0, 4 + len(head.slots))


def yolov8_obb(head: GraphOutputs) -> str:
    graph, table, end = head.graph, head.columns, 4 + len(head.slots)
    return graph.stack(_upright(graph, table, graph.rows(table, end, end + 1)), graph.rows(table, 4, end))


def with_objectness(head: GraphOutputs) -> str:
    table = head.table(head.first)
    return head.graph.stack(head.graph.rows(table, 0, 4), _times_objectness(head, table))


def yolox(head: GraphOutputs) -> str:
    graph, table = head.graph, head.table(head.first)
    grid = graph.op("Concat", *(_cells(head, stride) for stride in YOLOX_STRIDES), axis=1)
    cells, strides = graph.rows(grid, 0, 2), graph.rows(grid, 2, 3)
    boxes = graph.stack(graph.op("Add", graph.rows(table, 0, 2), cells), graph.op("Exp", graph.rows(table, 2, 4)))
    return graph.stack(graph.op("Mul", boxes, strides), _times_objectness(head, table))


def end2end(head: GraphOutputs) -> str:
    graph, table = head.graph, head.table(head.first)
    scores = _by_class(head, graph.rows(table, 4, 5), graph.rows(table, 5, 6))
    return graph.stack(_from_corners(graph, graph.rows(table, 0, 4)), scores)


def end2end_obb(head: GraphOutputs) -> str:
    graph, table = head.graph, head.table(head.first)
    scores = _by_class(head, graph.rows(table, 4, 5), graph.rows(table, 5, 6))
    return graph.stack(_upright(graph, table, graph.rows(table, 6, 7)), scores)


def yolov7_nms(head: GraphOutputs) -> str:
    """Its list is as long as what it found, and a buffer is bound once: so the list is filled up with zeros."""
    graph = head.graph
    filled = graph.op("Transpose", graph.stack(graph.floats(head.first), np.zeros((_MOST_LISTED, 7))))
    best = graph.node("TopK", (graph.rows(filled, 6, 7), [_MOST_LISTED]), 2, axis=1)[1]
    table = graph.op("Gather", filled, graph.op("Reshape", best, [-1]), axis=1)
    scores = _by_class(head, graph.rows(table, 6, 7), graph.rows(table, 5, 6))
    return graph.stack(_from_corners(graph, graph.rows(table, 1, 5)), scores)


def rtdetr(head: GraphOutputs) -> str:
    scores = _by_class(head, head.table("scores"), head.table("labels"))
    return head.graph.stack(_from_corners(head.graph, head.table("boxes")), scores)


def rtdetr_scores(head: GraphOutputs) -> str:
    table = head.table(head.first)
    return head.graph.stack(_in_pixels(head, table), head.graph.rows(table, 4, 4 + len(head.slots)))


def rtdetr_labels(head: GraphOutputs) -> str:
    graph, table = head.graph, head.table(head.first)
    return graph.stack(_in_pixels(head, table), _by_class(head, graph.rows(table, 4, 5), graph.rows(table, 5, 6)))


def rfdetr(head: GraphOutputs) -> str:
    logits = head.graph.op("Gather", head.table("labels"), head.slots, axis=0)
    return head.graph.stack(_in_pixels(head, head.table("dets")), head.graph.op("Sigmoid", logits))


def chances(head: GraphOutputs) -> str:
    """[crops, classes]. Some exports end in a softmax or a sigmoid, and others in logits."""
    scores, sample = head.graph.floats(head.first), head.samples[head.first]
    adds_up = sample.min() >= 0 and abs(sample.sum() - 1) < 1e-3
    if adds_up or head.graph.last_step(head.first) in ("Softmax", "Sigmoid"):
        return scores
    return head.graph.op("Softmax", scores, axis=1)


def _times_objectness(head: GraphOutputs, table: str) -> str:
    return head.graph.op("Mul", head.graph.rows(table, 5, 5 + len(head.slots)), head.graph.rows(table, 4, 5))


def _by_class(head: GraphOutputs, scores: str, labels: str) -> str:
    """A label past the last class divides by zero, and so is a fault rather than a finding that is lost."""
    graph, count = head.graph, len(head.slots)
    # A quantised label is only near its whole number.
    distance = graph.op("Abs", graph.op("Sub", labels, np.arange(count, dtype=float)[:, None]))
    chosen = graph.floats(graph.op("Less", distance, 0.5))
    return graph.op("Mul", chosen, graph.op("Div", scores, graph.floats(graph.op("Less", labels, count - 0.5))))


def _from_corners(graph: Builder, corners: str) -> str:
    low, high = graph.rows(corners, 0, 2), graph.rows(corners, 2, 4)
    return graph.stack(graph.op("Mul", graph.op("Add", low, high), 0.5), graph.op("Sub", high, low))


def _upright(graph: Builder, table: str, angle: str) -> str:
    """The upright boxes around the table's, which are turned by `angle` radians."""
    cos, sin = (graph.op("Abs", graph.op(kind, angle)) for kind in ("Cos", "Sin"))
    sides, swapped = graph.rows(table, 2, 4), graph.op("Gather", table, [3, 2], axis=0)
    size = graph.op("Add", graph.op("Mul", sides, cos), graph.op("Mul", swapped, sin))
    return graph.stack(graph.rows(table, 0, 2), size)


def _in_pixels(head: GraphOutputs, table: str) -> str:
    """The table's boxes, which are shares of the input's size."""
    graph = head.graph
    scale = graph.floats(graph.op("Reshape", graph.stack(head.size, head.size), [4, 1]))
    return graph.op("Mul", graph.rows(table, 0, 4), scale)


def _cells(head: GraphOutputs, stride: int) -> str:
    """The column, the row and the stride of each cell of one level, row by row."""
    graph = head.graph
    counts = graph.op("Div", head.size, stride)
    across, down = (graph.op("Gather", counts, axis) for axis in (0, 1))
    number = graph.op("Reshape", graph.op("Range", 0, graph.op("Mul", across, down), 1), [1, -1])
    row = graph.op("Div", number, across)
    column = graph.op("Sub", number, graph.op("Mul", row, across))
    return graph.floats(graph.stack(column, row, graph.op("Add", graph.op("Mul", number, 0), stride)))
