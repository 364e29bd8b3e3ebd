"""Where an image goes in a network's input. A model is right only on images fitted as in its training."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from sorter.core.images import Floats, Image

Resize = Literal["none", "letterbox", "corner", "stretch"]

PAD_GREY = 114


@dataclass(frozen=True, slots=True)
class Placement:
    """Each size is (height, width), and the corner is (top, left)."""

    image_px: tuple[int, int]
    scaled_px: tuple[int, int]
    corner_px: tuple[int, int]
    canvas_px: tuple[int, int]

    def draw(self, rgb: Image, pixels: Image) -> None:
        (top, left), (height, width) = self.corner_px, self.scaled_px
        bottom, right = top + height, left + width
        pixels[:top] = pixels[bottom:] = pixels[:, :left] = pixels[:, right:] = PAD_GREY
        if self.scaled_px == self.image_px:
            pixels[top:bottom, left:right] = rgb
        else:
            cv2.resize(rgb, (width, height), pixels[top:bottom, left:right], interpolation=cv2.INTER_LINEAR)

    def to_image(self, corners: Floats) -> Floats:
        shift, scale = self.corner_px[::-1] * 2, np.divide(self.image_px, self.scaled_px)[[1, 0, 1, 0]]
        moved: Floats = ((corners - shift) * scale).astype(np.float32)
        return moved


def place(image_px: tuple[int, int], resize: Resize, size_px: tuple[int, int], stride: int | None) -> Placement:
    """`stride` is None for a model that takes `size_px` alone. Any other gets as little padding as it can."""
    ratio = min(size_px[0] / image_px[0], size_px[1] / image_px[1])
    if resize == "none":
        ratio = 1.0 if stride else min(ratio, 1.0)
    whole = int if resize == "corner" else round
    height, width = size_px if resize == "stretch" else (max(whole(size * ratio), 1) for size in image_px)
    canvas_px = (height + -height % stride, width + -width % stride) if stride else size_px
    # Guard: letterboxing differs from training.
    corner_px = ((canvas_px[0] - height) // 2, (canvas_px[1] - width) // 2) if resize == "letterbox" else (0, 0)
    return Placement(image_px, (height, width), corner_px, canvas_px)
