"""A data set, whatever its format: splits of labelled photographs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sorter.core.errors import InputError
from sorter.core.images import Floats, Image, Ints, read_image

_SPLIT_WORDS = {
    "train": ("train", "training", "trainval"),
    "valid": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


@dataclass(frozen=True, slots=True)
class Traced:
    """What is known of a picture that was boxed automatically."""

    outlines: tuple[Ints, ...]
    """One for each box, in pixels."""
    belt: Floats
    """The colour of the background in the usual picture of the data set."""
    gains: Floats
    """For red, green and blue: they bring this picture's light to that of the usual one."""
    is_frame: bool
    """Whether it comes from a recording or video, and so has its motion blur already."""
    is_lone: bool = False
    """Whether it is a photograph of one item, which then counts as whole however tightly it is cropped."""


@dataclass(frozen=True, slots=True)
class Scene:
    """An image with a box (x1, y1, x2, y2, in pixels) and a class for each item in it."""

    image: Image
    boxes: Floats
    classes: Ints
    traced: Traced | None = None


@dataclass(frozen=True, slots=True)
class Photo:
    """A labelled image on disk. Its boxes are shares of the image's width and height."""

    path: Path
    boxes: Floats
    classes: Ints
    traced: Traced | None = None
    source: str | None = None
    """The recording or folder that it shares with its near-duplicates. None where only its name can tell."""
    stated_px: tuple[float, float] | None = None
    """The width and height that its labels were drawn on."""

    def load(self) -> Scene:
        image = read_image(self.path)
        height, width = image.shape[:2]
        if self.stated_px and abs(self.stated_px[0] * height / (self.stated_px[1] * width) - 1) > 0.02:
            raise InputError(
                f"{self.path}: is {width}×{height}, but its labels are for "
                f"{self.stated_px[0]:g}×{self.stated_px[1]:g}. It was cropped, or turned by its EXIF tag. "
                "Export the images and labels again, together."
            )
        return Scene(image, self.boxes * np.array([width, height] * 2, np.float32), self.classes, self.traced)


@dataclass(frozen=True)
class Dataset:
    path: Path
    names: tuple[str, ...]
    splits: Mapping[str, Callable[[], list[Photo]]]
    """Each split's reader, which runs when the split is first asked for."""
    notes: list[str] = field(default_factory=list)
    """What the user should know of the splits that have been read, such as what was left out."""
    _read: dict[str, list[Photo]] = field(default_factory=dict, repr=False, compare=False)

    def photos(self, split: str) -> list[Photo]:
        if split not in self.splits:
            raise InputError(
                f'{self.path}: has no images for the split "{split}". Found: {", ".join(self.splits) or "none"}.'
            )
        if split not in self._read:
            self._read[split] = self.splits[split]()
        return list(self._read[split])

    @property
    def held_out(self) -> str:
        """The split to judge a model on."""
        return next((split for split in ("valid", "test", "train") if split in self.splits), "valid")


def split_called(name: str) -> str | None:
    """The split that a folder such as "Val" or "train2017" holds."""
    word = name.casefold().rstrip("0123456789")
    return next((split for split, words in _SPLIT_WORDS.items() if word in words), None)


def split_in(path: Path) -> str | None:
    """The split that the last telling word of a path names, as in annotations/instances_val2017.json."""
    return next(filter(None, map(split_called, reversed(re.split(r"[\W_]+", str(path))))), None)
