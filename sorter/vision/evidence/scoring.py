"""Gives a doubtful finding a second and a third run."""

from collections.abc import Callable

import numpy as np

from sorter.core.images import Floats, Image
from sorter.core.items import RIVAL_SCORE
from sorter.engine.findings import Detections
from sorter.vision.boxes import grown
from sorter.vision.evidence.packer import Packer

_BEYOND_DOUBT = 0.2  # Above the confidence that is usual for the model.
_MOST_DOUBTFUL = 8  # Or a quarter of an inspection's items. Some models are never certain.
_MARGIN_PX = 5


def confirm_in_mirrors(found: Detections, packer: Packer, raw: Image, to_pixels: Callable[[Floats], Floats]) -> None:
    """Runs a doubtful item twice more, in mirrors, and takes the mean of the three as its scores. But a second class
    that the first run saw there keeps its score."""
    doubtful = (found.best < packer.model.usual_confidence + _BEYOND_DOUBT).nonzero()[0]
    doubtful = doubtful[: max(_MOST_DOUBTFUL, len(found) // 4)]
    if len(doubtful):
        boxes = grown(to_pixels(found.boxes[doubtful]), _MARGIN_PX / packer.zoom)
        first = found.scores[doubtful]
        rivals = first * ((first >= RIVAL_SCORE) & (first < first.max(axis=1, keepdims=True)))
        found.scores[doubtful] = np.maximum(packer.with_mirrors(raw, boxes, first), rivals)
