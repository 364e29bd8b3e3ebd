"""The rules by which a model's candidates become one finding for each item, wherever the picture comes from."""

from collections.abc import Callable

import numpy as np

from sorter.core.images import Floats, Image
from sorter.core.items import RIVAL_SCORE
from sorter.engine.decisions import ious
from sorter.engine.findings import SAME_ITEM_IOU, Detections, one_per_class, overlaps
from sorter.vision.evidence.packer import Packer
from sorter.vision.outlines.blobs import grown

_CLASSIFIED = 0.4  # The sum of its scores from which a finding accounts for what lies under it.
_FIRM = 0.8
_BEYOND_DOUBT = 0.2  # Above the confidence that is usual for the model.
_MOST_DOUBTFUL = 8  # Or a quarter of an inspection's items. Some models are never certain.
_MARGIN_PX = 5


def sift(found: Detections) -> Detections:
    """One finding for each item, best first. It has the scores of all that were on that item, whatever their class."""
    found = found[found.scores @ np.ones(found.scores.shape[1], np.float32) >= _CLASSIFIED]
    if not len(found):
        return found
    found = one_per_class(found)
    classes, faint = found.scores.argmax(axis=1), found.best < _FIRM
    odd = (faint | (classes != np.bincount(classes).argmax())).nonzero()[0]
    ones, others = (overlaps(found.boxes.take(odd, axis=0), found.boxes) > 0.5).nonzero()
    pairs = {(min(pair), max(pair)) for pair in zip(odd.take(ones).tolist(), others.tolist(), strict=True)}
    stays = np.ones(len(found), bool)
    for better, worse in sorted(pairs):
        # A faint finding that lies mostly within a stronger one is a part of that item.
        if better != worse and stays[better] and (faint[worse] or ious(*found.boxes[[better, worse]]) > SAME_ITEM_IOU):
            stays[worse] = False
            np.maximum(found.scores[better], found.scores[worse], out=found.scores[better])
    return found[stays]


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
