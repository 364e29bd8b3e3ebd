"""The rules by which a model's candidates become one finding for each item, wherever the picture comes from."""

import numpy as np

from sorter.core.compiled import Boxes, Indices, Plane, kernel
from sorter.core.images import Floats
from sorter.engine.findings import SAME_ITEM_IOU, Detections
from sorter.vision.boxes import box_at, iou, overlap, put_box, ranked

_CLASSIFIED = 0.4  # The sum of its scores from which a finding accounts for what lies under it.
_FIRM = 0.8


def one_per_class(found: Detections) -> Detections:
    """Best first. A finding never gives way to one of another class."""
    return found[_unbeaten(*_packed(found), 0.0)]


def sift(found: Detections) -> Detections:
    """One finding for each item, best first. It has the scores of all that were on that item, whatever their class."""
    return Detections(*_sift(*_packed(found)))


def _packed(found: Detections) -> tuple[Floats, Floats]:
    return np.ascontiguousarray(found.boxes, np.float64), np.ascontiguousarray(found.scores, np.float32)


@kernel(checked=False, inner=True)
def best_class(scores: Plane, index: int) -> int:
    best = 0
    for column in range(1, scores.shape[1]):
        best = column if scores[index, column] > scores[index, best] else best
    return best


@kernel(checked=False)
def _unbeaten(boxes: Boxes, scores: Plane, least_sum: float) -> Indices:
    best, classes = np.empty(len(boxes)), np.empty(len(boxes), np.int64)
    for index in range(len(boxes)):
        classes[index], total = best_class(scores, index), np.float32(0)
        for column in range(scores.shape[1]):
            total += scores[index, column]
        best[index] = scores[index, classes[index]] if total >= np.float32(least_sum) else -1
    kept, count = np.empty(len(boxes), np.int64), 0
    lefts, rights = np.empty(len(boxes)), np.empty(len(boxes))
    for index in ranked(best):
        box, stays = box_at(boxes, index, 0), best[index] >= 0
        for other in range(count):
            if (lefts[other] < box[2]) & (rights[other] > box[0]) and classes[kept[other]] == classes[index]:
                stays &= iou(box, box_at(boxes, kept[other], 0)) <= SAME_ITEM_IOU
        kept[count], lefts[count], rights[count] = index, box[0], box[2]
        count += stays
    return kept[:count]


@kernel(checked=False)
def _sift(boxes: Boxes, scores: Plane) -> tuple[Boxes, Plane]:
    kept = _unbeaten(boxes, scores, _CLASSIFIED)
    items, merged, count = np.empty((len(kept), 4)), np.empty((len(kept), scores.shape[1]), np.float32), 0
    for index in kept:
        box, is_faint, stays = (
            box_at(boxes, index, 0),
            scores[index, best_class(scores, index)] < np.float32(_FIRM),
            True,
        )
        for better in range(count):
            other = box_at(items, better, 0)
            if not (other[0] < box[2]) & (other[2] > box[0]):
                continue
            # A faint finding that lies mostly within a stronger one is a part of that item.
            if overlap(box, other) > 0.5 and (is_faint or iou(box, other) > SAME_ITEM_IOU):
                stays = False
                for column in range(scores.shape[1]):
                    merged[better, column] = max(merged[better, column], scores[index, column])
        put_box(items, count, box)
        for column in range(scores.shape[1]):
            merged[count, column] = scores[index, column]
        count += stays
    return items[:count], merged[:count]
