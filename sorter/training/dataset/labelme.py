"""LabelMe data sets: a JSON file of shapes for each image."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sorter.core.errors import InputError
from sorter.core.files import read_text
from sorter.training.dataset.labels import LabelErrors, parse_json
from sorter.training.dataset.photos import Dataset, split_in
from sorter.training.dataset.sheets import ImageLabels, Shape, corners_of, names_beside, open_sheets

_LIMIT_MB = 64  # A file may hold a copy of its image.
_NO_AREA = ("point", "points", "line", "linestrip")


def is_labelme(path: Path) -> bool:
    return '"shapes"' in read_text(path, _LIMIT_MB)


def open_labelme(root: Path, files: Sequence[Path]) -> Dataset:
    return open_sheets(root, files, partial(_read, root))


def _read(root: Path, file: Path, report: LabelErrors) -> list[ImageLabels]:
    document = parse_json(file, read_text(file, _LIMIT_MB))
    entries = document.get("shapes") if isinstance(document, dict) else None
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise InputError(f'{file}: "shapes" must be a list of objects. Save it again in LabelMe.')
    shapes = []
    for index, entry in enumerate(entries):
        where = f"{file}: shapes[{index}]"
        if entry.get("shape_type") in _NO_AREA:
            report.leave_out("points and lines", where)
            continue
        try:
            shapes.append(Shape(where, _name(entry), _corners(entry)))
        except ValueError as error:
            report.error(f"{where}: {error}.")
    names = names_beside(file, str(document.get("imagePath") or ""))
    size = document.get("imageWidth"), document.get("imageHeight")
    return [ImageLabels(file, str(file), names, size, shapes, split_in(file.parent.relative_to(root)) or "train")]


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
