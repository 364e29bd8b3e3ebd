"""Non-maximum suppression. OpenCV compares every pair, which for a whole image's candidates takes ten times as long as
comparing neighbours does.
"""

import cv2
import numpy as np

from sorter.core.images import Floats, Ints

_FEW_BOXES, _MOST_BOXES = 200, 30_000
_MOST_NEIGHBOURS, _MOST_PAIRS = 200, 20_000_000


def strongest(boxes: Floats, scores: Floats, iou: float) -> Ints:
    """The indices that remain, best first."""
    clashes = _clashes(boxes, iou) if len(boxes) > _FEW_BOXES else None
    if clashes is None:
        sized = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)
        return np.asarray(cv2.dnn.NMSBoxes(sized.tolist(), scores.tolist(), 0.0, iou, top_k=_MOST_BOXES), np.intp)
    a, b = clashes
    leads = (scores[a] > scores[b]) | ((scores[a] == scores[b]) & (a < b))
    kept = _unbeaten(np.where(leads, a, b), np.where(leads, b, a), len(boxes))
    return kept[np.argsort(-scores[kept], kind="stable")]


def _clashes(boxes: Floats, iou: float) -> tuple[Ints, Ints] | None:
    """The pairs that overlap by more than `iou`. None if the boxes are heaped up, so that few will remain."""
    # Two boxes overlap by `iou` only if their cores meet: what is left when each loses that share of its sides.
    margins = (boxes[:, 2:] - boxes[:, :2]) * np.float32(0.499 * iou)
    order = np.argsort(boxes[:, 0] + margins[:, 0])
    corners, margins = boxes[order].T.copy(), margins[order].T
    (left, top), (right, bottom) = corners[:2] + margins, corners[2:] - margins
    own = np.arange(len(order))
    counts = (np.searchsorted(left, right, "right") - own - 1).clip(0)
    pairs = int(counts.sum())
    if pairs > min(_MOST_NEIGHBOURS * len(boxes), _MOST_PAIRS):
        return None
    others = np.arange(pairs) + np.repeat(own + 1 + counts - counts.cumsum(), counts)
    near = np.flatnonzero((top[others] <= bottom.repeat(counts)) & (bottom[others] >= top.repeat(counts)))
    a, b = own.repeat(counts)[near], others[near]

    first, second, areas = corners.take(a, 1), corners.take(b, 1), np.multiply(*(corners[2:] - corners[:2]))
    shared = np.multiply(*(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0))
    clash = shared > iou * (areas[a] + areas[b] - shared)
    return order[a[clash]], order[b[clash]]


def _unbeaten(better: Ints, worse: Ints, count: int) -> Ints:
    """A box goes only if one that beats it stays. Each round settles those that nothing is left to beat."""
    stays = np.ones(count, bool)
    while len(better):
        threatened = np.zeros(count, bool)
        threatened[worse] = True
        stays[worse[~threatened[better]]] = False
        unsettled = stays[better] & stays[worse]
        better, worse = better[unsettled], worse[unsettled]
    return np.flatnonzero(stays)
