"""What the readers of drawn labels share: the report of bad ones, and finding the image that they belong to."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from sorter.core.errors import InputError
from sorter.core.images import files_under, read_header, read_image
from sorter.training.dataset.photos import Photo, split_in

Row = tuple[int, float, float, float, float]
"""A class, and a box's corners as shares of the image."""

OVERHANG = 0.05  # Tools let a box reach a little past the image's edge.
_MOST_LISTED = 20


class LabelErrors:
    """Gathers every bad label, so that one run names them all."""

    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._errors: list[str] = []
        self._left_out: dict[str, list[str]] = {}
        self._turned: list[Path] = []

    def error(self, message: str) -> None:
        self._errors.append(message)

    def leave_out(self, what: str, where: str) -> None:
        self._left_out.setdefault(what, []).append(where)

    def photo(self, path: Path, rows: Sequence[tuple[str, Row]], stated_px: tuple[float, float] | None = None) -> Photo:
        """Each row comes with its file and line."""
        kept: dict[Row, None] = {}
        for where, row in rows:
            if min(row[3], 1) <= max(row[1], 0) or min(row[4], 1) <= max(row[2], 0):
                self.leave_out("boxes with no area", where)
            elif row in kept:
                self.leave_out("repeated boxes", where)
            else:
                kept[row] = None
        if kept and read_header(path).turned:
            self._turned.append(path)
        table = np.array(list(kept), np.float32).reshape(-1, 5)
        return Photo(path, table[:, 1:].clip(0, 1), table[:, 0].astype(np.int64), stated_px=stated_px)

    def close(self) -> None:
        if more := self._errors[_MOST_LISTED:]:
            self._errors[_MOST_LISTED:] = [f"There are {len(more)} more."]
        if self._errors:
            raise InputError("\n".join(self._errors))
        for what, places in self._left_out.items():
            listed = ", ".join(places[:3]) + (", ..." if places[3:] else "")
            self._notes.append(f"Left out {what} ({len(places)}): {listed}")
        if self._turned:
            self._notes.append(
                f"{len(self._turned)} pictures, such as {self._turned[0]}, are turned by their EXIF tag, and their "
                "boxes are taken as drawn on the turned picture. If the labelling tool showed them unturned, "
                "the boxes are wrong: remove the tags."
            )


def parse_json(path: Path, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: is not valid JSON: {error.msg}. Export it again.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: is not a file of labels. Export it again.") from None


def unheld(splits: Mapping[str, Collection[Path]], notes: list[str]) -> list[Path]:
    """The training images that no other split holds. If that leaves none, all of them."""
    train = list(splits["train"])
    held = {image for split, images in splits.items() if split != "train" for image in images}
    if not (own := [image for image in train if image not in held]):
        if train:
            notes.append("Every training image is also in valid or test, so the scores flatter a model.")
        return train
    if shared := len(train) - len(own):
        notes.append(f"Left out of training {shared} images that are also in valid or test.")
    return own


def row_from_pixels(class_index: int, corners: Sequence[float], size_px: tuple[float, float]) -> Row:
    """A ValueError says what is wrong with the box."""
    x1, y1, x2, y2 = (value / size for value, size in zip(corners, size_px * 2, strict=True))
    if not all(-OVERHANG <= share <= 1 + OVERHANG for share in (x1, y1, x2, y2)):
        raise ValueError(
            f"the box lies outside its image of {size_px[0]:g}×{size_px[1]:g}. Correct the box or the size"
        )
    if x2 < x1 or y2 < y1:
        raise ValueError("the box ends before it starts. Correct its corners")
    if max(corners) <= 1 and x1 < x2 and any(value % 1 for value in corners):
        raise ValueError("the box is under one pixel. Give it in pixels, not in shares of the image")
    return class_index, x1, y1, x2, y2


def size_of(image: Path, width: object, height: object) -> tuple[float, float]:
    """The size that a label file states. Some tools leave it out or write 0, and then the image is read."""
    try:
        stated = float(str(width)), float(str(height))
        if all(0 < side < 1e6 for side in stated):
            return stated
    except ValueError:
        pass
    rows, columns = read_image(image).shape[:2]
    return columns, rows


class Images:
    """Label files name images by their path on another computer, so they are found by name."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.paths = files_under(root)
        self._by_stem: dict[str, list[Path]] = {}
        for path in self.paths:
            self._by_stem.setdefault(path.stem.casefold(), []).append(path)

    def find(self, given: str, labels: Path) -> Path:
        """Of images with one name, that which agrees best with the given path and the label file's place."""
        stated = PureWindowsPath(given.casefold())
        split = split_in(labels.relative_to(self._root))

        def agreement(path: Path) -> tuple[int, ...]:
            parts = [part.casefold() for part in path.parts]
            return (
                _common(parts[-2::-1], stated.parts[-2::-1]),
                split_in(path.parent.relative_to(self._root)) == split,
                _common(path.parent.parts, labels.parent.parts),
                parts[-1] == stated.name,
                not any(part.startswith(("segmentation", "mask")) for part in parts[-3:-1]),
            )

        ranked = sorted(self._by_stem.get(stated.stem, ()), key=agreement, reverse=True)
        if not ranked:
            raise ValueError(
                f'there is no image "{given[-80:]}" under {self._root}. Put it there, or remove its labels'
            )
        if ranked[1:] and agreement(ranked[0]) == agreement(ranked[1]):
            raise ValueError(f"the image could be {ranked[0]} or {ranked[1]}. Rename or remove one")
        return ranked[0]


def _common(a: Sequence[str], b: Sequence[str]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
