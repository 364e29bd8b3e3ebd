"""Turns shapes that are drawn in pixels into a data set. The readers of COCO, VOC, LabelMe and CVAT only parse.

The readers are our own because no library reads real exports whole: globox refuses YOLO's polygons and drops CVAT's,
supervision reads no CVAT and silently drops a COCO box of an unknown image, labelformat reads no LabelMe, and Datumaro
needs numpy 2. Neither of the first two names a bad label's line.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from sorter.core.errors import InputError
from sorter.core.images import files_under, read_image
from sorter.training.dataset.labels import OVERHANG, LabelErrors
from sorter.training.dataset.photos import Dataset, split_in

StatedSize = tuple[object, object]
"""An image's width and height, as a label file has them."""


class Shape(NamedTuple):
    where: str
    name: str
    corners: Sequence[float]


class LabelSet:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.notes: list[str] = []
        self.report = LabelErrors(self.notes)
        self.splits: dict[str, dict[Path, list[Shape]]] = {}
        """Corners are shares of the image."""
        self.names: set[str] = set()
        self.label_files: dict[Path, Path] = {}
        self.images = files_under(root)
        self._sizes_px: dict[Path, tuple[float, float]] = {}
        self._by_stem: dict[str, list[Path]] = {}
        for path in self.images:
            self._by_stem.setdefault(path.stem.casefold(), []).append(path)

    def add(self, image: Path, size: StatedSize, shapes: Iterable[Shape], split: str | None) -> None:
        """An image that is added again gets more shapes. With no split, they are only checked."""
        size_px = self._sizes_px[image] = _size_px(image, size)
        kept = self.splits.setdefault(split, {}).setdefault(image, []) if split else []
        if not split:
            self.report.leave_out("images that no split lists", str(image))
        for where, name, corners in shapes:
            self.names.add(name)
            with self.report.checking(where):
                kept.append(Shape(where, name, _as_shares(corners, size_px)))

    def claim(self, file: Path, stated: str, beside: bool = False) -> Path:
        """The image that `file` alone labels. With `beside`, the file's own name is tried first, as the `stated` one
        is stale once the files have been renamed."""
        own = file.with_suffix(".jpg").name
        try:
            image = self.find(own if beside else stated, file)
        except ValueError:
            image = self.find(stated or own, file)
        if image in self.label_files:
            first = self.label_files[image]
            raise InputError(f"{file}: labels {image}, as {first} does. Add the missing image, or remove one.")
        self.label_files[image] = file
        return image

    def find(self, given: str, file: Path) -> Path:
        """A label file names an image by its path on another computer. Of images with that name, this is the one
        that agrees best with the path and with the file's own place."""
        stated = PureWindowsPath(given.casefold())
        split = split_in(file.relative_to(self.root))

        def agreement(path: Path) -> tuple[int, ...]:
            parts = [part.casefold() for part in path.parts]
            return (
                _common(parts[-2::-1], stated.parts[-2::-1]),
                split_in(path.parent.relative_to(self.root)) == split,
                _common(path.parent.parts, file.parent.parts),
                parts[-1] == stated.name,
                not any(part.startswith(("segmentation", "mask")) for part in parts[-3:-1]),
            )

        ranked = self._by_stem.get(stated.stem)
        if not ranked:
            raise ValueError(f'there is no image "{given[-80:]}" under {self.root}. Put it there, or remove its labels')
        if len(ranked) > 1:
            ranked = sorted(ranked, key=agreement, reverse=True)
            if agreement(ranked[0]) == agreement(ranked[1]):
                raise ValueError(f"the image could be {ranked[0]} or {ranked[1]}. Rename or remove one")
        return ranked[0]

    def split_of(self, path: Path) -> str:
        return split_in(path.relative_to(self.root)) or "train"

    def dataset(self, path: Path, names: Iterable[str]) -> Dataset:
        """Of names that differ only in letter case, the first spelling stands."""
        spellings: dict[str, str] = {}
        for name in names:
            spellings.setdefault(name.casefold(), name)
        classes = {folded: index for index, folded in enumerate(spellings)}
        readers = {}
        for split, images in self.splits.items():
            photos = []
            for image, shapes in images.items():
                rows = [(where, (classes[name.casefold()], *corners)) for where, name, corners in shapes]
                photos.append(self.report.photo(image, rows, self._sizes_px[image]))
            readers[split] = photos.copy
        self.report.close()
        return Dataset(path, tuple(spellings.values()), readers, self.notes)


def open_label_files(root: Path, files: Sequence[Path], read: Callable[[Path, LabelSet], None]) -> Dataset:
    """For a format that has no list of classes, and in which an image with no labels has not been looked at."""
    labels = LabelSet(root)
    for file in files:
        with labels.report.checking(str(file)):
            read(file, labels)
    for image in labels.images:
        if image not in labels.label_files:
            labels.report.leave_out("images with no labels", str(image))
    dataset = labels.dataset(root, sorted(labels.names, key=lambda name: (name.casefold(), name)))
    if not dataset.names:
        raise InputError(f"{root}: holds no box. Draw a box or a polygon around each item, and give it a class.")
    return dataset


def corners_of(points: Sequence[Sequence[float]]) -> list[float]:
    """Of the box around them."""
    xs, ys = [float(x) for x, _ in points], [float(y) for _, y in points]
    if len(xs) < 2 or not math.isfinite(sum(xs) + sum(ys)):
        raise ValueError
    return [min(xs), min(ys), max(xs), max(ys)]


def _as_shares(corners: Sequence[float], size_px: tuple[float, float]) -> list[float]:
    x1, y1, x2, y2 = shares = [value / size for value, size in zip(corners, size_px * 2, strict=True)]
    if not all(-OVERHANG <= share <= 1 + OVERHANG for share in shares):
        size = f"{size_px[0]:g}×{size_px[1]:g}"
        raise ValueError(f"the box lies outside its image of {size}. Correct the box or the size")
    if x2 < x1 or y2 < y1:
        raise ValueError("the box ends before it starts. Correct its corners")
    if max(corners) <= 1 and x1 < x2 and any(value % 1 for value in corners):
        raise ValueError("the box is under one pixel. Give it in pixels, not in shares of the image")
    return shares


def _size_px(image: Path, stated: StatedSize) -> tuple[float, float]:
    """Some tools leave it out or write 0, and then the image is read."""
    with suppress(ValueError):
        width, height = (float(str(side)) for side in stated)
        if 0 < width < 1e6 and 0 < height < 1e6:
            return width, height
    rows, columns = read_image(image).shape[:2]
    return columns, rows


def _common(a: Sequence[str], b: Sequence[str]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
