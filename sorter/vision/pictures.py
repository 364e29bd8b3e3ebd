"""Parts of a raw frame, for people to look at."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.images import Image
from sorter.items import Place
from sorter.vision.grid import Grid
from sorter.vision.outlines.blobs import grown

_MARGIN_PX = 12
_QUALITY = 85


def patches_around(grid: Grid, frame_mm: float, raw: Image, places: Sequence[Place]) -> list[Image]:
    """Views with even corners, so in the frame's own Bayer phase. One is empty if its item is out of view."""
    boxes = grown(grid.to_pixels(grid.to_boxes(frame_mm, places)), _MARGIN_PX)
    corners = boxes.clip(0, raw.shape[1::-1] * 2).astype(int) & ~1
    return [raw[top:low, left:right] for left, top, right, low in corners.tolist()]


class Jpegs:
    """What is larger than `side_px` is thinned out to fit."""

    def __init__(self, format: Format, side_px: int) -> None:
        self._format, self._side_px = format, side_px
        self._rgb = np.zeros(side_px * side_px * 3, np.uint8)

    def of(self, patch: Image) -> bytes:
        patch = patch[: len(patch) & ~1, : patch.shape[1] & ~1]
        if max(patch.shape[:2]) <= self._side_px:
            self._format.to_rgb(patch, rgb := self._buffer(patch))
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
