"""What a file says about itself, in each exporter's own way."""

import ast
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast, get_args

import onnx

from sorter.config.layouts import FAMILIES, family_name
from sorter.core.errors import InputError
from sorter.core.taught import Teaching
from sorter.engine.fit import Resize
from sorter.engine.layouts.table import Colours

LARGEST_PX = 8192

_TASKS = {
    "detect": (),
    "segment": FAMILIES["yolov8-seg"],
    "obb": FAMILIES["yolov8-obb"],
    "classify": FAMILIES["yolov8-cls"],
}

T = TypeVar("T")


@dataclass(frozen=True)
class Stated:
    layouts: tuple[str, ...] = ()
    """Those that its exporter can have written. Empty if the exporter is unknown."""
    names: Mapping[int, str] | None = None
    stride: int = 32
    size_px: tuple[int, int] | None = None
    resize: Resize | None = None
    colours: Colours | None = None
    like_yolov5: bool = False
    crops: str = ""
    teaching: Teaching | None = None


def read_metadata(proto: onnx.ModelProto, names_are_given: bool = False) -> Stated:
    """Names that are given take the place of any that cannot be read."""
    entries = {entry.key: entry.value for entry in proto.metadata_props}

    def read(key: str, parse: Callable[[str], T], needed: bool = True) -> T | None:
        try:
            return parse(entries[key]) if key in entries else None
        except (LookupError, ValueError, TypeError, SyntaxError, AttributeError, ArithmeticError, RecursionError):
            if not needed:
                return None
            raise InputError(f"its metadata `{key}` cannot be read: {entries[key][:80]!r}. Export it again.") from None

    if stated := read("rfdetr_inference", _rfdetr):
        return stated
    if crops := read("crops", _crops):
        names = read("names", _listed_names, needed=not names_are_given)
        teaching = read("teaching", lambda text: Teaching.from_text(text, len(names or ())))
        return Stated(names=names, crops=crops, teaching=teaching)
    task = entries.get("task", "detect")
    if task not in _TASKS:
        raise InputError(f'its task is "{task[:40]}". Use a model that was trained to detect, segment or classify.')
    return Stated(
        _layouts(entries, task, proto.graph),
        read("names", _listed_names, needed=not names_are_given),
        read("stride", _stride) or 32,
        read("imgsz", _size),
        read("resize", _resize),
        read("mean", lambda mean: _colours(ast.literal_eval(mean), ast.literal_eval(entries["std"]))),
        like_yolov5=entries.keys() == {"stride", "names"},
    )


def _layouts(entries: Mapping[str, str], task: str, graph: onnx.GraphProto) -> tuple[str, ...]:
    if "layout" in entries:
        return FAMILIES[family_name(entries["layout"])]
    if entries.get("author") != "Ultralytics":
        return () if task == "classify" else _TASKS[task]  # Only its trainer tells what colours a classifier takes.
    if _TASKS[task]:
        return _TASKS[task]
    if "head" in entries:
        return ("rtdetr-labels",) if entries["head"] == "RTDETRDecoder" else FAMILIES["yolov8"]
    # Older releases do not name the head. RT-DETR cannot do without GridSample, though a YOLO may have it too.
    may_be_rtdetr = any(node.op_type == "GridSample" for node in graph.node)
    return FAMILIES["yolov8"] + (FAMILIES["rtdetr"] if may_be_rtdetr else ())


def _rfdetr(text: str) -> Stated:
    document = json.loads(text)
    names = _names(document.get("class_id_to_name") or document["class_names"])
    return Stated(("rfdetr",), names, colours=_colours(document["means"], document["stds"]))


def _colours(means: Any, deviations: Any) -> Colours:
    mean, deviation = tuple(map(float, means)), tuple(map(float, deviations))
    if not (len(mean) == len(deviation) == 3 and min(deviation) > 0 and math.isfinite(sum(mean + deviation))):
        raise ValueError
    return Colours(mean, deviation)


def _listed_names(text: str) -> dict[int, str] | None:
    """An exporter that has no names writes its own way of saying nothing."""
    if text.strip() in ("", "None", "null", "[]", "{}", "()"):
        return None
    return _names(ast.literal_eval(text))


def _names(listed: Any) -> dict[int, str]:
    pairs = enumerate(listed) if isinstance(listed, list | tuple) else listed.items()
    names = dict(sorted((int(slot), str(name)) for slot, name in pairs))
    if min(names) < 0:
        raise ValueError
    return names


def _crops(text: str) -> str:
    if text not in ("outline", "box"):
        raise ValueError
    return text


def _stride(text: str) -> int:
    if not 0 < (stride := int(float(text))) <= 256:
        raise ValueError
    return max(stride, 32)


def _size(text: str) -> tuple[int, int]:
    size = ast.literal_eval(text)
    height, width = map(int, (size, size) if isinstance(size, int) else size)
    if not (0 < height <= LARGEST_PX and 0 < width <= LARGEST_PX):
        raise ValueError
    return height, width


def _resize(text: str) -> Resize:
    if text not in get_args(Resize):
        raise ValueError
    return cast(Resize, text)
