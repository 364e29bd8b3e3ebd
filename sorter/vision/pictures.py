"""Parts of a raw frame, for people to look at."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.core.images import Floats, Image, Ints
from sorter.core.items import Place
from sorter.vision.boxes import grown
from sorter.vision.grid import Grid

FULL_DETAIL_PX = 280
"""The largest box that a data set may have, with its margins."""

_THINNED_PX = 160
_CROP_PX = 60  # What an item fills of it.
_MARGIN_PX = 12
_QUALITY = 85


def boxes_around(grid: Grid, frame_mm: float, places: Sequence[Place]) -> Floats:
    return grown(grid.to_pixels(grid.to_boxes(frame_mm, places)), _MARGIN_PX)


def even_corners(boxes: Floats, raw: Image) -> Ints:
    """Within the frame, and in its own Bayer phase."""
    corners: Ints = boxes.clip(0, raw.shape[1::-1] * 2).astype(int) & ~1
    return corners


def patches_around(grid: Grid, frame_mm: float, raw: Image, places: Sequence[Place]) -> list[Image]:
    """Views of `raw`. One is empty if its item is out of view."""
    corners = even_corners(boxes_around(grid, frame_mm, places), raw)
    return [raw[top:low, left:right] for left, top, right, low in corners.tolist()]


def thinned(patch: Image) -> tuple[Image, int]:
    """One that is too large keeps every so many squares of four pixels, and so its Bayer pattern. Gives that step."""
    height, width, *channels = patch.shape
    if height <= FULL_DETAIL_PX and width <= FULL_DETAIL_PX:
        return patch, 1
    step = math.ceil(max(height, width) / _THINNED_PX)
    squares = patch.reshape(height // 2, 2, width // 2, 2, *channels)[::step, :, ::step]
    return squares.reshape(2 * len(squares), -1, *channels), step


class ReducedView(NamedTuple):
    """A large item with as much detail as a classifier's crop keeps."""

    rgb: Image
    outline_px: Floats
    step: int
    """The camera's pixels for each of its own, along a side."""


def reduction_of(outline_px: Floats) -> int:
    """The whole number by which an item can be averaged down, and still fill the crop."""
    points = outline_px.astype(np.float32)
    if min(cv2.boundingRect(points)[2:]) < _CROP_PX:  # As for any seed, and at a fraction of the cost.
        return 1
    return max(round(min(cv2.minAreaRect(points)[1]) / _CROP_PX), 1)


def reduced_view(format: Format, raw: Image, outline_px: Floats) -> ReducedView:
    outline, step = outline_px.astype(np.float32), reduction_of(outline_px)
    box = grown(np.concatenate([outline.min(axis=0), outline.max(axis=0)]), _MARGIN_PX)
    left, top, right, low = even_corners(box, raw).tolist()
    rgb = format.as_rgb(raw[top:low, left:right])
    rgb = cv2.resize(rgb, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    return ReducedView(rgb, (outline - (left, top)) / step, step)


class Jpegs:
    """What is larger than `side_px` is thinned out to fit."""

    def __init__(self, format: Format, side_px: int) -> None:
        self._format, self._side_px = format, side_px
        self._rgb = np.zeros(side_px * side_px * 3, np.uint8)

    def of(self, patch: Image) -> bytes:
        patch = patch[: len(patch) & ~1, : patch.shape[1] & ~1]
        if max(patch.shape[:2]) <= self._side_px:
            rgb = self._buffer(patch)
            self._format.to_rgb(patch, rgb)
        else:
            step = 2 * math.ceil(max(patch.shape[:2]) / self._side_px / 2)
            rgb = self._buffer(patch[::step, ::step])
            for channel, plane in enumerate(self._format.planes(patch)):
                rgb[..., channel] = plane[::step, ::step]
        cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR, rgb)
        return cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()

    def _buffer(self, like: Image) -> Image:
        height, width = like.shape[:2]
        return self._rgb[: height * width * 3].reshape(height, width, 3)
