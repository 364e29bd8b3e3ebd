"""COCO data sets: a JSON file of images, categories and annotations for each split."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sorter.core.errors import InputError
from sorter.core.files import read_text
from sorter.training.dataset.label_set import LabelSet, Shape
from sorter.training.dataset.labels import not_held_out, parse_json
from sorter.training.dataset.photos import Dataset

_LIMIT_MB = 512
_LISTS = ("images", "categories", "annotations")
_BETWEEN_VALUES = re.compile(r"[\s,:]*")


@dataclass(frozen=True)
class _File:
    path: Path
    text: str
    lists: dict[str, list[dict[str, Any]]]

    def where(self, key: str, index: int) -> str:
        """Exports are often one long line, so the entry is named too."""
        return f"{self.path}:{self._lines[key][index]}: {key}[{index}]"

    @cached_property
    def _lines(self) -> dict[str, list[int]]:
        """The line on which each entry starts, which the parser does not keep."""
        text, decoder = self.text, json.JSONDecoder()

        def skip(at: int) -> int:
            gap = _BETWEEN_VALUES.match(text, at)
            return gap.end() if gap else at

        lines: dict[str, list[int]] = {}
        line, counted, at = 1, 0, skip(text.index("{") + 1)
        while text[at] != "}":
            key, at = decoder.raw_decode(text, at)
            if key not in _LISTS or text[skip(at)] != "[":
                at = skip(decoder.raw_decode(text, skip(at))[1])
                continue
            lines[key], at = [], skip(skip(at) + 1)
            while text[at] != "]":
                line, counted = line + text.count("\n", counted, at), at
                lines[key].append(line)
                at = skip(decoder.raw_decode(text, at)[1])
            at = skip(at + 1)
        return lines


def is_coco(path: Path) -> bool:
    """A file with COCO's name counts even when it is damaged, so that its split does not go missing unnoticed."""
    if path.name.startswith("instances") or path.name.endswith(".coco.json"):
        return True
    text = read_text(path, _LIMIT_MB)
    return '"annotations"' in text and '"images"' in text


def open_coco(path: Path, root: Path, paths: Sequence[Path]) -> Dataset:
    # COCO's own download keeps captions and key points beside the boxes.
    files = [_read(each) for each in [each for each in paths if each.name.startswith("instances")] or paths]
    labels, names = LabelSet(root), list[str]()
    for file in files:
        categories = _categories(file)
        names += categories.values()
        _add(file, categories, labels)
    if "train" in labels.splits:
        train = labels.splits["train"]
        labels.splits["train"] = {image: train[image] for image in not_held_out(labels.splits, labels.notes)}
    dataset = labels.dataset(path, names)
    # An export for a contest has a test split with no labels.
    splits = {split: read for split, read in dataset.splits.items() if any(len(each.classes) for each in read())}
    if not splits:
        raise InputError(f"{files[0].path}: holds no box. Export the labels with their boxes.")
    return replace(dataset, splits=splits)


def _read(path: Path) -> _File:
    text = read_text(path, _LIMIT_MB)
    document = parse_json(path, text)
    for key in _LISTS:
        entries = document.get(key) if isinstance(document, dict) else None
        if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
            raise InputError(f'{path}: "{key}" must be a list of objects. Export the labels as COCO.')
    return _File(path, text, document)


def _categories(file: _File) -> dict[str, str]:
    """Names by id, without the empty parent of all classes that Roboflow adds."""
    used = {str(each.get("category_id")) for each in file.lists["annotations"]}
    parents = {
        str(each.get("supercategory"))
        for each in file.lists["categories"]
        if each.get("supercategory") != each.get("name")
    }
    names: dict[str, str] = {}
    for index, category in enumerate(file.lists["categories"]):
        key, name = str(category.get("id")), ("" if category.get("name") is None else str(category["name"]).strip())
        if not name or key in names:
            raise InputError(f'{file.where("categories", index)}: needs a "name", and an "id" of its own.')
        if key in used or name not in parents:
            names[key] = name
    return names


def _add(file: _File, categories: dict[str, str], labels: LabelSet) -> None:
    shapes: dict[str, list[Shape]] = {str(entry.get("id")): [] for entry in file.lists["images"]}
    for index, entry in enumerate(file.lists["annotations"]):
        key, category = str(entry.get("image_id")), str(entry.get("category_id"))
        where = file.where("annotations", index)
        with labels.report.checking(where):
            if key not in shapes:
                raise ValueError(f'no image has the id {key[:40]}. Add it to "images", or remove the annotation')
            if category not in categories:
                raise ValueError(f'no category has the id {category[:40]}. Add it to "categories"')
            if entry.get("iscrowd") in (1, "1"):
                labels.report.leave_out("crowds", where)
            else:
                shapes[key].append(Shape(where, categories[category], _corners(entry)))
    given: dict[Path, str] = {}
    split = labels.split_of(file.path)
    for index, entry in enumerate(file.lists["images"]):
        key, name = str(entry.get("id")), str(entry.get("file_name"))
        with labels.report.checking(file.where("images", index)):
            if key not in shapes:
                raise ValueError(f"a second image has the id {key[:40]}. Give each its own")
            own, image = shapes.pop(key), labels.find(name, file.path)
            if given.setdefault(image, name) != name:
                raise ValueError(f'"{name[-80:]}" and "{given[image][-80:]}" are both {image}. Add the missing image')
            labels.add(image, (entry.get("width"), entry.get("height")), own, split)


def _corners(entry: dict[str, Any]) -> list[float]:
    try:
        if entry.get("bbox"):
            x, y, width, height = map(float, list.copy(entry["bbox"]))
            return [x, y, x + width, y + height]
        points = [float(value) for polygon in entry["segmentation"] for value in polygon]
        return [min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])]
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ValueError('it has no box. Give "bbox": [x, y, width, height] in pixels') from None
