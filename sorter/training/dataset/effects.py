"""Draws what real belts do to a picture. Training and the virtual line both draw with it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from sorter.core.images import Floats, Image
from sorter.training.dataset.cutouts import paste, trim
from sorter.training.dataset.texture import blend, fill_outline, mottle, with_alpha

FLOUR = (238, 228, 205)
_GLINT_PEAK = 1.5  # Over 1, so that a glint's core is burnt out.


@dataclass(frozen=True, slots=True)
class Shadow:
    """What one lamp casts beside every item. `darkness` is the share of the light that it takes away."""

    darkness: float
    right_px: float
    down_px: float
    blur_px: float

    @property
    def reach_px(self) -> int:
        """How far from its item it may fall."""
        return math.ceil(max(abs(self.right_px), abs(self.down_px)) + 2 * self.blur_px) + 1

    def of(self, rgba: Image) -> Image:
        """The shadow of a cut-out, as black RGBA that is `reach_px` larger on every side."""
        reach = self.reach_px
        height, width = rgba.shape[:2]
        alpha = rgba[..., 3].copy()
        shade: Image = np.zeros((height + 2 * reach, width + 2 * reach), np.uint8)
        for share in (0, 0.5, 1):
            left = reach + round(share * self.right_px)
            top = reach + round(share * self.down_px)
            part = shade[top : top + height, left : left + width]
            np.maximum(part, alpha, out=part)
        black = np.zeros((*shade.shape, 4), np.uint8)
        black[..., 3] = cv2.convertScaleAbs(defocus(shade, self.blur_px), alpha=self.darkness)
        return black

    def cast(self, image: Image, rgba: Image, left: int, top: int) -> None:
        """Darkens `image` around the place where `rgba` is about to be pasted."""
        paste(image, self.of(rgba), left - self.reach_px, top - self.reach_px)


def mosaic(image: Image, left: int = 0, top: int = 0) -> Image:
    """As BayerRG8 shows it, with its corner at this place in the frame."""
    raw: Image = image[..., 1].copy()
    for channel, (y, x) in ((0, (top % 2, left % 2)), (2, (1 - top % 2, 1 - left % 2))):
        raw[y::2, x::2] = image[y::2, x::2, channel]
    return raw


def defocus(image: Image, sigma_px: float) -> Image:
    return cv2.GaussianBlur(image, (0, 0), sigma_px) if sigma_px > 0 else image


def add_glint(image: Image, x: float, y: float, width_px: float, height_px: float) -> None:
    """The lamp's reflection: a white spot, half faded at its width and height. An alpha channel is left as it is."""
    left, right = max(int(x - width_px), 0), max(int(x + width_px) + 2, 0)
    top, bottom = max(int(y - height_px), 0), max(int(y + height_px) + 2, 0)
    part = image[top:bottom, left:right, :3]
    across = (np.arange(part.shape[1]) + left - x) / (width_px / 2)
    down = (np.arange(part.shape[0]) + top - y) / (height_px / 2)
    white = np.minimum(_GLINT_PEAK * (2 * _GLINT_PEAK) ** -(across**2 + down[:, None] ** 2), 1)
    part[:] = part + (255 - part) * white[..., None]


def draw_stone(rng: np.random.Generator, size_px: int, grey: float) -> Image:
    """An angular stone with next to no colour, as RGBA. `grey` is its mean level."""
    corners = int(rng.integers(6, 12))
    angles = 2 * np.pi * (np.arange(corners) + rng.uniform(0, 0.8, corners)) / corners
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.8, 1, (corners, 1))
    mask = fill_outline(points / np.abs(points).max(), size_px)
    light = 1 + mottle(rng, size_px, size_px, rng.uniform(2, 6)) * rng.uniform(0.02, 0.09)
    tint = np.array([rng.uniform(1, 1.1), 1, rng.uniform(0.86, 1.02)])
    return trim(with_alpha(grey * light[..., None] * tint, mask))


def weave(height: int, width: int, period_px: float) -> Floats:
    """A belt's diamond pattern, of unit deviation."""
    down = np.cos(np.arange(height, dtype=np.float32) * (2 * np.pi / period_px))
    across = np.cos(np.arange(width, dtype=np.float32) * (2 * np.pi / period_px))
    pattern: Floats = down[:, None] + across
    return pattern


def with_film(belt: Floats, clouds: Floats, thickness: float) -> Floats:
    """Flour over a belt's colours. It lies as `clouds` of unit deviation, and hides `thickness` where it is deepest."""
    return blend(belt, np.array(FLOUR, np.float32), thickness * (0.5 + clouds / 4).clip(0, 1))


def radius_px(rgba: Image, angle: float) -> float:
    """From the middle of a cut-out to its edge, at `angle` radians from x towards y."""
    height, width = rgba.shape[:2]
    steps = np.arange(math.hypot(height, width) / 2)
    rows = (height / 2 + steps * math.sin(angle)).astype(int)
    columns = (width / 2 + steps * math.cos(angle)).astype(int)
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    solid = steps[inside][rgba[rows[inside], columns[inside], 3] > 127]
    return float(solid.max(initial=0)) + 1
