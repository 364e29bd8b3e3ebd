"""The items to teach from, each with its pixels and its outline."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.training.dataset.cutouts import cut_out, is_whole
from sorter.training.dataset.photos import Dataset, Photo, Scene

ReportProgress = Callable[[str, int, int], None]
"""Is told the step's name, how much of it is done, and how much there is."""

_MARGIN_PX = 6
_LARGEST_PX = 256  # A larger item is kept at this size, which is still four times a crop's.


@dataclass(frozen=True, slots=True)
class Example:
    rgb: Image
    outline: Floats
    """[points, 2], in the pixels of `rgb`."""
    class_index: int
    picture: Path
    """The file that shows it."""
    zoom: float = 1
    """The picture's pixels for each of those of `rgb`."""
    from_camera: bool = False
    """Whether it has a line's blur and noise already."""
    item: int | None = None
    """The line's number for it, which all the views of a turning item share."""
    is_correction: bool = False
    """Whether someone marked it because its verdict was wrong."""


def quietly(step: str, done: int, total: int) -> None:
    """For a caller that shows no progress."""


def examples_in(dataset: Dataset, split: str, progress: ReportProgress = quietly) -> list[Example]:
    """The whole items of a split, in the order of their files."""
    photos = sorted(dataset.photos(split), key=lambda photo: photo.path)
    examples: list[Example] = []
    for done, photo in enumerate(photos):
        progress("Cutting out", done, len(photos))
        examples += _examples(photo, photo.load())
    return examples


def evenly(examples: Sequence[Example], most: int) -> list[Example]:
    """At most so many. The largest classes give way first, and each keeps its order and its whole range."""
    classes = np.array([example.class_index for example in examples])
    counts = np.bincount(classes)
    each = max(limit for limit in range(most + 1) if np.minimum(counts, limit).sum() <= most)
    members = (np.flatnonzero(classes == index) for index in np.flatnonzero(counts))
    kept = [own[np.linspace(0, len(own) - 1, min(len(own), each)).astype(int)] for own in members]
    return [examples[index] for index in np.sort(np.concatenate(kept))]


def _examples(photo: Photo, scene: Scene) -> Iterator[Example]:
    if traced := scene.traced:
        for index, outline in enumerate(traced.outlines):
            if is_whole(traced, index, scene.image):
                rgb, points, zoom = _window(scene.image, outline)
                lit = cv2.transform(rgb, np.diag(traced.gains))
                yield Example(lit, points, int(scene.classes[index]), photo.path, zoom, traced.is_frame)
        return
    for cutout in cut_out(scene):
        rgba = cv2.copyMakeBorder(cutout.rgba, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        inside = np.pad(cutout.rgba[..., 3] > 127, 1).view(np.uint8)
        if outlines := cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            rgb, points, zoom = _window(rgba[..., :3], max(outlines, key=cv2.contourArea)[:, 0])
            yield Example(rgb, points, cutout.class_index, photo.path, zoom)


def _window(image: Image, outline: Ints) -> tuple[Image, Floats, float]:
    corner, end = np.maximum(outline.min(axis=0) - _MARGIN_PX, 0), outline.max(axis=0) + _MARGIN_PX + 1
    rgb = image[corner[1] : end[1], corner[0] : end[0]]
    zoom = max(max(rgb.shape[:2]) / _LARGEST_PX, 1)
    size_px = [max(round(side / zoom), 1) for side in rgb.shape[1::-1]]
    return cv2.resize(rgb, size_px, interpolation=cv2.INTER_AREA), (outline - corner + 0.5) / zoom - 0.5, zoom
