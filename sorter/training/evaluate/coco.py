"""COCO's measures of boxes. The only module that imports faster-coco-eval."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from sorter.core.images import Floats, Ints

SIZES = {"small": (0, 32), "medium": (32, 96), "large": (96, 100_000)}
"""The side, in pixels, of a square with the box's area."""


@dataclass(frozen=True, slots=True)
class ClassScore:
    """Precision, recall and F1 are at one confidence, and an IoU of 0.5."""

    name: str
    items: int
    precision: float
    recall: float
    f1: float
    ap50: float
    ap50_95: float


@dataclass(frozen=True, slots=True)
class SizeScore:
    name: str
    items: int
    ap50: float | None
    ap50_95: float | None


class Boxes(NamedTuple):
    """One image's corner boxes. Labels score 1."""

    corners: Floats
    classes: Ints
    scores: Floats


def score_boxes(
    names: Sequence[str], labels: Sequence[Boxes], found: Sequence[Boxes], confidence: float
) -> tuple[list[ClassScore], list[SizeScore]]:
    """Scores for each class that has labels, and for each size."""
    truths, detections = _annotations(labels), _annotations(found)
    sure = [each for each in detections if each["score"] >= confidence]
    index = {
        "images": [{"id": image_id} for image_id in range(len(labels))],
        "categories": [{"id": number} for number in range(len(names))],
    }

    def accumulate(detections: list[dict[str, Any]], key: str) -> Floats:
        scorer = COCOeval_faster(
            COCO(index | {"annotations": truths}), COCO(index | {"annotations": detections}), "bbox"
        )
        scorer.params.maxDets = [max(1, *(len(each.scores) for each in found))]
        scorer.params.areaRng = [[low**2, high**2] for low, high in [(0, SIZES["large"][1]), *SIZES.values()]]
        scorer.evaluate()
        scorer.accumulate()
        table: Floats = scorer.eval[key][..., 0]
        return table

    ap = accumulate(detections, "precision").mean(axis=1)  # [IoU, class, all and then each size]; -1 without labels.
    recalls = accumulate(sure, "recall")[0, :, 0]
    items, claims = (np.bincount([a["category_id"] for a in each], minlength=len(names)) for each in (truths, sure))
    classes = []
    for n in np.flatnonzero(items).tolist():
        right = round(recalls[n] * items[n])
        shares = right / max(claims[n], 1), right / items[n], 2 * right / (claims[n] + items[n])
        classes.append(ClassScore(names[n], int(items[n]), *map(float, (*shares, ap[0, n, 0], ap[:, n, 0].mean()))))
    sizes = []
    for n, (name, (low, high)) in enumerate(SIZES.items(), 1):
        held = ap[:, ap[0, :, n] >= 0, n]
        means = (float(held[0].mean()), float(held.mean())) if held.size else (None, None)
        sizes.append(SizeScore(name, sum(low**2 <= truth["area"] < high**2 for truth in truths), *means))
    return classes, sizes


def _annotations(images: Sequence[Boxes]) -> list[dict[str, Any]]:
    annotations: list[dict[str, Any]] = []
    for image_id, boxes in enumerate(images):
        for (x1, y1, x2, y2), class_index, score in zip(*(column.tolist() for column in boxes), strict=True):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": class_index,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "area": (x2 - x1) * (y2 - y1),
                    "score": score,
                    "iscrowd": 0,
                }
            )
    return annotations
