"""Formats in which each image's shapes name their classes, and are drawn in pixels: VOC, LabelMe and CVAT."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sorter.core.errors import InputError
from sorter.training.dataset.labels import Images, LabelErrors, row_from_pixels, size_of
from sorter.training.dataset.photos import Dataset, Photo


class Shape(NamedTuple):
    where: str
    name: str
    corners: Sequence[float]


class ImageLabels(NamedTuple):
    """One image's labels."""

    file: Path
    where: str
    image_names: Sequence[str]
    """The likeliest first."""
    size: tuple[object, object]
    shapes: list[Shape]
    split: str | None
    """None if the data set lists its images, and not this one."""


Reader = Callable[[Path, LabelErrors], Iterable[ImageLabels]]
"""Reports each shape that it cannot use, and raises InputError for a file."""


def open_sheets(root: Path, files: Sequence[Path], read: Reader) -> Dataset:
    notes: list[str] = []
    report, images, sheets = LabelErrors(notes), Images(root), list[ImageLabels]()
    for file in files:
        try:
            sheets += read(file, report)
        except InputError as error:
            report.error(str(error))
    spelled = {shape.name for sheet in sheets for shape in sheet.shapes}
    names = dict(sorted({name.casefold(): name for name in sorted(spelled, reverse=True)}.items()))
    classes = {folded: index for index, folded in enumerate(names)}
    splits: dict[str, list[Photo]] = {}
    used: dict[Path, ImageLabels] = {}
    for sheet in sheets:
        if not (photo := _photo(sheet, classes, images, report)):
            continue
        first = used.setdefault(photo.path, sheet)
        if first is not sheet:
            report.error(
                f"{sheet.file}: labels {photo.path}, as {first.file} does. Add the missing image, or remove one."
            )
        if sheet.split:
            splits.setdefault(sheet.split, []).append(photo)
        else:
            report.leave_out("images that no split lists", str(photo.path))
    for image in images.paths:
        if image not in used:
            report.leave_out("images with no labels", str(image))
    report.close()
    if not spelled:
        raise InputError(f"{root}: holds no box. Draw a box or a polygon around each item, and give it a class.")
    return Dataset(root, tuple(names.values()), {split: photos.copy for split, photos in splits.items()}, notes)


def corners_of(points: Sequence[Sequence[float]]) -> list[float]:
    """Of the box around them."""
    xs, ys = [float(x) for x, _ in points], [float(y) for _, y in points]
    if len(xs) < 2 or not math.isfinite(sum(xs) + sum(ys)):
        raise ValueError
    return [min(xs), min(ys), max(xs), max(ys)]


def _photo(sheet: ImageLabels, classes: dict[str, int], images: Images, report: LabelErrors) -> Photo | None:
    try:
        image = _find(sheet, images)
    except ValueError as error:
        report.error(f"{sheet.where}: {error}.")
        return None
    size_px, rows = size_of(image, *sheet.size), []
    for where, name, corners in sheet.shapes:
        try:
            rows.append((where, row_from_pixels(classes[name.casefold()], corners, size_px)))
        except ValueError as error:
            report.error(f"{where}: {error}.")
    return report.photo(image, rows, size_px)


def _find(sheet: ImageLabels, images: Images) -> Path:
    for name in sheet.image_names[:-1]:
        with suppress(ValueError):
            return images.find(name, sheet.file)
    return images.find(sheet.image_names[-1], sheet.file)


def names_beside(file: Path, stated: str) -> list[str]:
    """For a file that labels one image. The name inside it is stale once the files have been renamed."""
    return [file.with_suffix(".jpg").name, *filter(None, [stated])]
