"""Tells an empty belt from a blind camera, by the belt's own faint texture.

Where that can be seen to move, so could anything that lay on it. Each block of pixels is averaged in two halves.
Their noise differs and the texture is shared, so texture makes the halves depart from their neighbours the same way.

A small view has less to go on: at 640×480 a black belt's texture often falls short, and a tiny view is not tested.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.core.images import Floats, Image

SHIFT_PX = 96
"""How far the belt must move for its texture to show elsewhere."""

_BLOCK_PX = 24
_NEIGHBOURS = 3  # On each side. What is wider than these is shading, which a cover has too.
_LEAST_BLOCKS = 150
_MOVED, _SEEN, _PLAIN_TO_SEE = 3.0, 4.5, 9.0  # In deviations of what chance gives.


class Visibility(Enum):
    SEES = auto()
    UNPROVEN = auto()
    """There is texture, but it has yet to be seen moving."""
    BLIND = auto()


@dataclass
class TextureState:
    expected: bool
    before: tuple[float, Floats, Visibility] | None = None


class BeltTexture:
    """With `demanded`, texture must show and move. Without, it must only stay if the first view had it.

    It is not demanded of a recording, which may be drawn.
    """

    def __init__(self, format: Format, mm_per_px: float, demanded: bool) -> None:
        rows, self._columns = format.height_px // _BLOCK_PX, format.width_px // _BLOCK_PX
        self._bands = np.zeros((2 * rows, format.width_px * (3 if format.pixels in ("RGB8", "BGR8") else 1)), np.uint16)
        self._testable = rows * (self._columns - 2 * _NEIGHBOURS) >= _LEAST_BLOCKS
        self._demanded = demanded
        self._shift_mm = SHIFT_PX * mm_per_px
        self.state = TextureState(expected=demanded and self._testable)

    def learn(self, raw: Image) -> None:
        """From a view of empty belt."""
        if self._testable and not self._demanded:
            self.state.expected = _agreement(*self._halves(raw)) > _PLAIN_TO_SEE

    def saw_product(self) -> None:
        self.state.before = None

    def judge(self, raw: Image, belt_mm: float) -> Visibility:
        if not self.state.expected:
            return Visibility.SEES
        upper, lower = self._halves(raw)
        before, self.state.before = self.state.before, None
        if _agreement(upper, lower) < _SEEN:
            return Visibility.BLIND
        if not self._demanded:
            return Visibility.SEES
        if before is None or abs(belt_mm - before[0]) < self._shift_mm:
            self.state.before = before or (belt_mm, lower, Visibility.UNPROVEN)
        elif _agreement(upper, lower - before[1]) < _MOVED:
            self.state.before = belt_mm, lower, Visibility.BLIND
        return self.state.before[2] if self.state.before else Visibility.SEES

    def _halves(self, raw: Image) -> Floats:
        """[2, rows, columns], as shares of the view's brightness."""
        bands, half_px = self._bands, _BLOCK_PX // 2
        np.add.reduce(raw[: len(bands) * half_px].reshape(len(bands), half_px, -1), axis=1, out=bands)
        width = _BLOCK_PX * (raw.shape[2] if raw.ndim == 3 else 1)
        means = bands[:, : self._columns * width].reshape(len(bands), -1, width).sum(axis=2, dtype=np.float32)
        means /= means.mean() + 1
        # A sensor's rows and columns have offsets of their own.
        texture = (means - cv2.blur(means, (2 * _NEIGHBOURS + 1, 1)))[:, _NEIGHBOURS:-_NEIGHBOURS]
        return np.stack([half - np.median(half, axis=0) for half in (texture[0::2], texture[1::2])])


def _agreement(a: Floats, b: Floats) -> float:
    """Only signs count, so that a speck of dust on the sensor is no texture."""
    return float(np.sign(a * b).sum()) / math.sqrt(a.size)
