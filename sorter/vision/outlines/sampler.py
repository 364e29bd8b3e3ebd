"""Takes the grid's picture from a frame. A woven belt is averaged first, or its samples would show moiré."""

from dataclasses import dataclass

import cv2
import numpy as np

from sorter.core.images import Image
from sorter.vision.background.first_view import LIT
from sorter.vision.grid import Grid

_WOVEN = 0.07  # The deviation within a few pixels, as a share of the belt's brightness.
_BLOCK = 4  # Green pixels a side.


@dataclass
class SamplerState:
    is_woven: bool = False


class CellSampler:
    def __init__(self, grid: Grid) -> None:
        self._grid, self._rgb_grid = grid, grid.in_rgb()
        self._rgb = np.empty((grid.format.height_px, grid.format.width_px, 3), np.uint8)
        """It takes no memory until it is used."""
        self.state = SamplerState()

    def learn(self, raw: Image) -> None:
        green = self._grid.format.planes(raw)[1][::2, ::2]
        rows, columns = (side // _BLOCK for side in green.shape)
        blocks = green[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK)[::3, :, ::3]
        # Product is rough too, so it is the smoother blocks that count.
        self.state.is_woven = bool(np.quantile(blocks.std(axis=(1, 3)), 0.35) > _WOVEN * max(np.median(blocks), LIT))

    def sample(self, raw: Image, picture: Image) -> None:
        if not self.state.is_woven:
            self._grid.sample(raw, picture)
            return
        self._grid.format.to_rgb(raw, self._rgb)
        cv2.blur(self._rgb, (self._grid.cell_px, self._grid.cell_px), self._rgb)
        self._rgb_grid.sample(self._rgb, picture)
