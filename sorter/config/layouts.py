"""The names by which a person states a model's layout."""

import re

from sorter.core.errors import InputError, choose_from

_ULTRALYTICS = ("yolov8", "yolov9", "yolov10", "yolo11", "yolo12", "yolo26")
_SINGLE = ("end2end", "yolov5", "yolov7-nms", "yolox", "yolox-decoded", "rtdetr-scores", "rtdetr-labels", "rfdetr")

FAMILIES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_ULTRALYTICS, ("yolov8", "end2end")),
    **{f"{name}-{task}": (f"yolov8-{task}", f"end2end-{task}") for name in _ULTRALYTICS for task in ("seg", "obb")},
    **{f"end2end-{task}": (f"end2end-{task}",) for task in ("seg", "obb")},
    **{f"{name}-cls": ("yolov8-cls",) for name in _ULTRALYTICS},
    **{name: (name,) for name in (*_SINGLE, "timm", "timm-inception")},
    "yolov7": ("yolov5", "yolov7-nms"),
    "rtdetr": ("rtdetr", "rtdetr-scores", "rtdetr-labels"),
    "dfine": ("rtdetr",),
}
"""The layouts that each name may stand for. The model's outputs tell them apart."""


def family_name(given: str) -> str:
    """The key of FAMILIES, from any usual spelling: "RT-DETR", "YOLOv11"."""
    for name in FAMILIES:
        if _bare(name) == _bare(given):
            return name
    raise InputError(f'there is no layout "{given[:60]}". {choose_from(given, sorted(FAMILIES))}')


def _bare(name: str) -> str:
    return re.sub(r"[-_ ]|(?<=yolo)v", "", name.lower())
