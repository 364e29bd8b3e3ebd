"""An item as the camera sees it: its picture, the lamp's glint on it and its shadow, and these drawn on a mosaic."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from sorter.core.images import Image
from sorter.training.dataset.cutouts import Cutout, turn
from sorter.training.dataset.effects import Shadow, add_glint, draw_stone, mosaic
from sorter.virtual.effects import Effects
from sorter.virtual.product.piece import Piece

_STONE_GREY = (68, 102)  # A quarter to a half darker than the usual belt.
_GLINT_MM = (1.0, 2.6)
_SHADOW_MM, _SHADOW_BLUR_MM = 1.4, 0.6


class Glint(NamedTuple):
    """Its place is in shares of the item's width and height."""

    across: float
    down: float
    size_px: float

    def on(self, rgba: Image) -> Image:
        lit = rgba.copy()
        add_glint(lit, self.across * rgba.shape[1], self.down * len(rgba), self.size_px, self.size_px)
        return lit


class Lamp:
    def __init__(self, effects: Effects, mm_per_px: float, rng: np.random.Generator) -> None:
        self._effects, self._mm_per_px, self._rng = effects, mm_per_px, rng
        offset_px = _SHADOW_MM / mm_per_px
        self._shadow = Shadow(effects.shadows, offset_px, offset_px, _SHADOW_BLUR_MM / mm_per_px)

    def next_glint(self) -> Glint | None:
        rng = self._rng
        if rng.random() >= self._effects.glints:
            return None
        return Glint(rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.7), rng.uniform(*_GLINT_MM) / self._mm_per_px)

    def shadows_of(self, rgba: Image) -> list[Image]:
        """Its shadow, which has the same centre, or nothing where the lamp casts none."""
        return [self._shadow.of(rgba)] if self._shadow.darkness else []


def picture_of(piece: Piece, cutouts: Sequence[Cutout], mm_per_px: float) -> Image:
    """Of an item on a belt. No two stones are alike."""
    if piece.cutout is not None:
        return turn(cutouts[piece.cutout].rgba, piece.angle)
    rng = np.random.default_rng(round(piece.angle / math.tau * 2**32))
    return draw_stone(rng, round(2 * piece.radius_mm / mm_per_px) + 3, rng.uniform(*_STONE_GREY))


def paste_raw(frame: Image, rgba: Image, x: float, y: float, blur_px: int) -> None:
    """With its centre at `x` and `y` of a BayerRG8 frame, smeared down the frame."""
    left, top = round(x - rgba.shape[1] / 2), round(y - len(rgba) / 2)
    under = frame[max(top, 0) : max(top + len(rgba), 0), max(left, 0) : max(left + rgba.shape[1], 0)]
    if under.size:
        over = cv2.blur(rgba[max(-top, 0) :, max(-left, 0) :][: len(under), : under.shape[1]], (1, blur_px))
        alpha = over[..., 3] * np.float32(1 / 255)
        under[:] = cv2.blendLinear(mosaic(over, max(left, 0), max(top, 0)), under, alpha, 1 - alpha)
