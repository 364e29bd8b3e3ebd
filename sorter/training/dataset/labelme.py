"""LabelMe data sets: a JSON file of shapes for each image."""

import math
from pathlib import Path
from typing import Any

from sorter.core.errors import InputError
from sorter.core.files import read_text
from sorter.training.dataset.label_set import LabelSet, Shape, corners_of
from sorter.training.dataset.labels import parse_json

_LIMIT_MB = 64  # A file may hold a copy of its image.
_NO_AREA = ("point", "points", "line", "linestrip")


def is_labelme(path: Path) -> bool:
    return '"shapes"' in read_text(path, _LIMIT_MB)


def read_labelme(file: Path, labels: LabelSet) -> None:
    document = parse_json(file, read_text(file, _LIMIT_MB))
    entries = document.get("shapes") if isinstance(document, dict) else None
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise InputError(f'{file}: "shapes" must be a list of objects. Save it again in LabelMe.')
    shapes = []
    for index, entry in enumerate(entries):
        where = f"{file}: shapes[{index}]"
        if entry.get("shape_type") in _NO_AREA:
            labels.report.leave_out("points and lines", where)
            continue
        with labels.report.checking(where):
            shapes.append(Shape(where, _name(entry), _corners(entry)))
    image = labels.claim(file, str(document.get("imagePath") or ""), beside=True)
    labels.add(image, (document.get("imageWidth"), document.get("imageHeight")), shapes, labels.split_of(file.parent))


def _name(entry: dict[str, Any]) -> str:
    label = entry.get("label")
    if label is None or not str(label).strip():
        raise ValueError('it has no "label". Give its class')
    return str(label).strip()


def _corners(entry: dict[str, Any]) -> list[float]:
    """A rectangle's corners come in the order in which they were drawn."""
    try:
        if entry.get("shape_type") != "circle":
            return corners_of(entry["points"])
        (x, y), rim = entry["points"]
        radius = math.dist((x, y), rim)
        return corners_of([(x - radius, y - radius), (x + radius, y + radius)])
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ValueError('it needs "points": two or more of [x, y], in pixels') from None
