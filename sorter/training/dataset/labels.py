"""What every reader of drawn labels shares: the report of bad ones, and the rule for an image in two splits."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sorter.core.errors import InputError
from sorter.core.images import read_header
from sorter.training.dataset.photos import Photo

Row = tuple[float, ...]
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

    @contextmanager
    def checking(self, where: str) -> Iterator[None]:
        """A ValueError says what is wrong at `where`, and an InputError names its own place. Reading goes on."""
        try:
            yield
        except InputError as error:
            self._errors.append(str(error))
        except ValueError as error:
            self._errors.append(f"{where}: {error}.")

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
        more = len(self._errors) - _MOST_LISTED
        if more > 0:
            self._errors[_MOST_LISTED:] = [f"There are {more} more."]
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


def not_held_out(splits: Mapping[str, Collection[Path]], notes: list[str]) -> list[Path]:
    """The training images that no other split holds. If that leaves none, all of them."""
    train = list(splits["train"])
    held = {image for split, images in splits.items() if split != "train" for image in images}
    own = [image for image in train if image not in held]
    if not own:
        if train:
            notes.append("Every training image is also in valid or test, so the scores flatter a model.")
        return train
    if len(own) < len(train):
        notes.append(f"Left out of training {len(train) - len(own)} images that are also in valid or test.")
    return own
