"""Decodes a detector's output, [4 + classes, candidates], into findings."""

import math
from dataclasses import dataclass

import numpy as np

from sorter.core import alarms
from sorter.core.errors import Fault
from sorter.core.images import Floats, Ints
from sorter.engine.suppress import strongest

SAME_ITEM_IOU = 0.45
_TO_CORNERS = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]], np.float32)


@dataclass(frozen=True, slots=True)
class Detections:
    """Corner boxes [n, 4] in pixels, and every class's score [n, classes]."""

    boxes: Floats
    scores: Floats

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, chosen: Ints) -> "Detections":
        """By indices or by a mask."""
        indices = chosen.nonzero()[0] if chosen.dtype == bool else chosen
        return Detections(self.boxes.take(indices, axis=0), self.scores.take(indices, axis=0))

    @property
    def centres(self) -> Floats:
        centres: Floats = (self.boxes[:, :2] + self.boxes[:, 2:]) / 2
        return centres

    @property
    def best(self) -> Floats:
        """Each one's highest score. numpy is ten times as fast along the long axis."""
        best: Floats = np.maximum.reduce(self.scores.T.copy())
        return best

    @staticmethod
    def of(columns: Floats) -> "Detections":
        """From a network's layout, [4 + classes, n], whose boxes are a centre and a size."""
        return Detections(columns[:4].T @ _TO_CORNERS, columns[4:].T)

    @staticmethod
    def join(parts: "list[Detections]") -> "Detections":
        return Detections(np.concatenate([p.boxes for p in parts]), np.concatenate([p.scores for p in parts]))


def candidates(output: Floats, confidence: float) -> Detections:
    """The candidates that give some class at least `confidence`."""
    refuse_non_finite(output)
    return Detections.of(output.compress(np.maximum.reduce(output[4:]) >= confidence, axis=1))


def refuse_non_finite(output: Floats) -> None:
    if not math.isfinite(np.add.reduce(output, None)):
        raise Fault(alarms.NOT_FINITE)  # Guard: FP16 overflows.


def one_per_item(found: Detections) -> Detections:
    return found[strongest(found.boxes, found.best, SAME_ITEM_IOU)]


def overlaps(a: Floats, b: Floats) -> Floats:
    """For each pair of corner boxes [len(a), len(b)], the share of the smaller that the other covers."""
    ones, others = a.T[:, :, None], np.ascontiguousarray(b.T)[:, None]
    width, height = np.maximum(np.minimum(ones[2:], others[2:]) - np.maximum(ones[:2], others[:2]), 0)
    shares: Floats = width * height / np.maximum(np.minimum(areas(a)[:, None], areas(b)), 1e-6)
    return shares


def around(boxes: Floats) -> Floats:
    lefts, tops, rights, lows = boxes.T.tolist()
    return np.array([min(lefts), min(tops), max(rights), max(lows)], boxes.dtype)


def areas(boxes: Floats) -> Floats:
    sizes = boxes[:, 2:] - boxes[:, :2]
    products: Floats = sizes[:, 0] * sizes[:, 1]
    return products
