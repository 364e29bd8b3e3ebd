"""Every layout: how its outputs look, what its network is fed, and how its own project picks detections."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from sorter.core.images import Floats
from sorter.engine.findings import SAME_ITEM_IOU
from sorter.engine.fit import Resize
from sorter.engine.layouts import decode

LISTED = 0
"""Stands for the class count of outputs that list a label for each box, and so do not show it."""

USUAL_PX = (640, 640)
USUAL_CROP_PX = (224, 224)

Samples = Mapping[str, Floats]
Triple = tuple[float, ...]


@dataclass(frozen=True)
class Colours:
    """The network takes (RGB in 0..1 − mean) / deviation."""

    mean: Triple = (0.0, 0.0, 0.0)
    deviation: Triple = (1.0, 1.0, 1.0)
    bgr: bool = False


@dataclass(frozen=True)
class OutputLayout:
    name: str
    outputs: str
    """In words, for a person who must choose."""
    classes_in: Callable[[Samples], int | None]
    """How many classes these outputs would hold, or None if they cannot be this layout's."""
    decode: Callable[[decode.GraphOutputs], str]
    resize: Resize = "letterbox"
    colours: Colours = Colours()
    fade_iou: float | None = None
    """A box that overlaps a better one by this much, but is not dropped, keeps a fifth of its score."""
    iou: float | None = None
    """The overlap above which the weaker of two boxes is dropped. None where the network has chosen already."""
    every_class: bool = False
    """Whether a box is listed under each class that claims it, or only under its best."""
    evident: bool = False
    """Whether no other kind of model is known to give such outputs."""
    task: str = "detect"
    """Or "segment", "obb" or "classify", as Ultralytics calls them."""


def _first(samples: Samples) -> Floats:
    return next(iter(samples.values()))


def _beside(others: int, axis: int) -> Callable[[Samples], int | None]:
    """For one output with a score for each class, and `others` numbers more, along `axis`."""

    def classes_in(samples: Samples) -> int | None:
        shape = _first(samples).shape
        return shape[axis] - others if len(shape) == 3 and shape[axis] > others else None

    return classes_in


def _labelled(width: int, dimensions: int) -> Callable[[Samples], int | None]:
    def classes_in(samples: Samples) -> int | None:
        rows = _first(samples)
        if rows.ndim != dimensions or rows.shape[-1] != width:
            return None
        return None if (np.abs(rows[..., 5] - rows[..., 5].round()) > 0.1).any() else LISTED

    return classes_in


def _with_masks(plain: Callable[[int], Callable[[Samples], int | None]]) -> Callable[[Samples], int | None]:
    """The second output holds some masks, and each candidate has a weight for each. `plain` is given their count."""

    def classes_in(samples: Samples) -> int | None:
        shapes = [each.shape for each in samples.values()]
        return plain(shapes[1][1])(samples) if len(shapes) == 2 and len(shapes[1]) == 4 else None

    return classes_in


def _three_lists(samples: Samples) -> int | None:
    if not {"labels", "boxes", "scores"} <= samples.keys():
        return None
    labels, boxes, scores = (samples[name].shape for name in ("labels", "boxes", "scores"))
    return LISTED if len(labels) == 2 and scores == labels and boxes == (*labels, 4) else None


def _boxes_and_logits(samples: Samples) -> int | None:
    if not {"dets", "labels"} <= samples.keys():
        return None
    boxes, logits = samples["dets"].shape, samples["labels"].shape
    return logits[2] if len(logits) == 3 and boxes == (*logits[:2], 4) else None


def _one_row(samples: Samples) -> int | None:
    shape = _first(samples).shape
    return shape[1] if len(samples) == 1 and len(shape) == 2 and shape[0] == 1 and shape[1] > 1 else None


def _classifier(name: str, takes: str, colours: Colours) -> OutputLayout:
    outputs = f"[1, classes]: a classifier's chances or logits; takes {takes}"
    return OutputLayout(name, outputs, _one_row, decode.chances, "none", colours, task="classify")


_BYTES_BGR = Colours(deviation=(1 / 255,) * 3, bgr=True)
_IMAGENET = Colours((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

_ALL = (
    OutputLayout(
        "yolov8",
        "[1, 4 + classes, N]: centre and size in pixels, then scores",
        _beside(4, axis=1),
        decode.yolov8,
        iou=0.7,
        evident=True,
    ),
    OutputLayout(
        "end2end",
        "[1, N, 6]: corners in pixels, score, class",
        _labelled(6, dimensions=3),
        decode.end2end,
    ),
    OutputLayout(
        "yolov8-seg",
        "[1, 4 + classes + masks, N] as yolov8, and the masks, which are not used",
        _with_masks(lambda masks: _beside(4 + masks, axis=1)),
        decode.yolov8_seg,
        iou=0.7,
        task="segment",
    ),
    OutputLayout(
        "end2end-seg",
        "[1, N, 6 + masks] as end2end, and the masks, which are not used",
        _with_masks(lambda masks: _labelled(6 + masks, dimensions=3)),
        decode.end2end,
        task="segment",
    ),
    OutputLayout(
        "yolov8-obb",
        "[1, 4 + classes + 1, N] as yolov8, then an angle; the upright box around each is used",
        _beside(5, axis=1),
        decode.yolov8_obb,
        iou=0.7,
        task="obb",
    ),
    OutputLayout(
        "end2end-obb",
        "[1, N, 7]: centre and size in pixels, score, class, angle; the upright box around each is used",
        _labelled(7, dimensions=3),
        decode.end2end_obb,
        task="obb",
    ),
    OutputLayout(
        "yolov5",
        "[1, N, 5 + classes]: centre and size in pixels, objectness, scores; takes RGB in 0..1",
        _beside(5, axis=2),
        decode.with_objectness,
        iou=SAME_ITEM_IOU,
    ),
    OutputLayout(
        "yolov7-nms",
        "[N, 7]: image, corners in pixels, class, score",
        _labelled(7, dimensions=2),
        decode.yolov7_nms,
    ),
    OutputLayout(
        "yolox",
        "[1, N, 5 + classes]: offset in a cell, logarithm of size, objectness, scores; takes BGR in 0..255",
        _beside(5, axis=2),
        decode.yolox,
        "corner",
        _BYTES_BGR,
        iou=SAME_ITEM_IOU,
    ),
    OutputLayout(
        "yolox-decoded",
        "[1, N, 5 + classes]: centre and size in pixels, objectness, scores; takes BGR in 0..255",
        _beside(5, axis=2),
        decode.with_objectness,
        "corner",
        _BYTES_BGR,
        iou=SAME_ITEM_IOU,
    ),
    OutputLayout(
        "rtdetr",
        "labels [1, N], boxes [1, N, 4] as corners in pixels, and scores [1, N]",
        _three_lists,
        decode.rtdetr,
        "stretch",
        evident=True,
    ),
    OutputLayout(
        "rtdetr-scores",
        "[1, N, 4 + classes]: centre and size in 0..1, then scores",
        _beside(4, axis=2),
        decode.rtdetr_scores,
        "stretch",
    ),
    OutputLayout(
        "rtdetr-labels",
        "[1, N, 6]: centre and size in 0..1, score, class",
        _labelled(6, dimensions=3),
        decode.rtdetr_labels,
        "stretch",
    ),
    OutputLayout(
        "rfdetr",
        "dets [1, N, 4] as centre and size in 0..1, and labels [1, N, classes] as logits",
        _boxes_and_logits,
        decode.rfdetr,
        "stretch",
        _IMAGENET,
        every_class=True,
        evident=True,
    ),
    _classifier("yolov8-cls", "RGB in 0..1", Colours()),
    _classifier("timm", "RGB by ImageNet's mean and deviation", _IMAGENET),
    _classifier("timm-inception", "RGB in -1..1", Colours((0.5,) * 3, (0.5,) * 3)),
)
LAYOUTS = {layout.name: layout for layout in _ALL}
