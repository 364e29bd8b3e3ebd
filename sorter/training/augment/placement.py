"""Where cut-outs lie on a made-up belt: apart, touching or on one another, but none too hidden to be named."""

from dataclasses import dataclass

import numpy as np

from sorter.core.images import Image
from sorter.training.dataset.effects import radius_px

_TRIES = 6
_MOST_HIDDEN = 0.7
_GRAZING = 0.04  # The share of an item that may cover others, where it is meant to lie apart.


@dataclass(frozen=True, slots=True)
class Placed:
    rgba: Image
    class_index: int
    left: int
    top: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        height, width = self.rgba.shape[:2]
        return self.left - 1, self.top - 1, self.left + width + 1, self.top + height + 1


class CanvasLayout:
    def __init__(self, size_px: int, rng: np.random.Generator) -> None:
        self._size_px, self._rng = size_px, rng
        self.placed: list[Placed] = []
        """From the lowest to the uppermost."""
        self._uppermost = np.zeros((size_px, size_px), np.uint8)  # Counts items from 1, as 0 is the belt.
        self._may_hide_px = np.zeros(256)

    def lay_apart(self, rgba: Image, class_index: int) -> Placed | None:
        """None if no room was found, as below."""
        height, width = rgba.shape[:2]
        for x, y in self._rng.random((_TRIES, 2)) * (self._size_px - width, self._size_px - height):
            item = Placed(rgba, class_index, int(x), int(y))
            if self._lay(item, _GRAZING):
                return item
        return None

    def lay_against(self, rgba: Image, class_index: int, other: Placed, overlap: float) -> Placed | None:
        """Their centres are nearer than where they would touch, by the share `overlap`."""
        left, top, right, bottom = other.box
        height, width = rgba.shape[:2]
        for angle in self._rng.uniform(0, 2 * np.pi, _TRIES):
            apart_px = (radius_px(other.rgba, angle) + radius_px(rgba, angle + np.pi)) * (1 - overlap)
            x = (left + right - width) / 2 + apart_px * np.cos(angle)
            y = (top + bottom - height) / 2 + apart_px * np.sin(angle)
            item = Placed(rgba, class_index, round(x), round(y))
            if self._lay(item, _MOST_HIDDEN):
                return item
        return None

    def _lay(self, item: Placed, most_covering: float) -> bool:
        solid = item.rgba[..., 3] > 127
        height, width = solid.shape
        spot = self._uppermost[item.top : item.top + height, item.left : item.left + width]
        if min(item.left, item.top) < 0 or spot.shape != solid.shape:
            return False
        hidden_px = np.bincount(spot[solid], minlength=len(self._may_hide_px))
        hidden_px[0] = 0
        if hidden_px.sum() > most_covering * solid.size or (hidden_px > self._may_hide_px).any():
            return False
        self.placed.append(item)
        spot[solid] = len(self.placed)
        self._may_hide_px -= hidden_px
        self._may_hide_px[len(self.placed)] = _MOST_HIDDEN * np.count_nonzero(solid)
        return True
