"""Where items cast their shadows, measured on the items themselves.

A shadow and a grey stone look alike. But every item has its shadow on the same side, all along that side.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from sorter.core.compiled import Mask, Plane, kernel
from sorter.core.images import Floats, Image
from sorter.vision.grid import Grid

_REACH = 20  # In cells.
_LEAST_ITEMS, _ENOUGH_ITEMS = 3, 40
_EVERY = 32  # Inspections between two measurements, once enough items have been seen.
_MEMORY = 0.8
_CORE, _FRINGE = 0.65, 0.4  # The share of items' rims that have shade at an offset.
_LIT = 0.94
_USUAL, _DARKER = 0.4, 0.09  # A quantile of the light in shadows, and how much less a cell may have to be one.
_DIFFUSE = 0.72  # The least light of a shadow that lies all round. What is darker is the item's own grey part.
_MOST_CELLS = 128  # Of the view's side that are measured on.


@dataclass
class ShadowState:
    sums: Floats = field(default_factory=lambda: np.zeros((2, 2 * _REACH + 1, 2 * _REACH + 1), np.float32))
    """For each offset from an item's cell: how often there is shade, and how often no item."""
    zones: list[tuple[Image, float]] = field(default_factory=list)
    """The core of a shadow and its fringe: their offsets, as a dilation takes them, and their least light."""
    items: int = 0
    inspections: int = 0


class Shadows:
    def __init__(self, grid: Grid) -> None:
        self._reached = grid.new_mask()
        self.forget()

    def forget(self) -> None:
        self.state = ShadowState()

    @property
    def depth(self) -> float:
        """The least light in a shadow. It is 1 if items cast none."""
        return min((depth for _, depth in self.state.zones), default=1.0)

    def find(self, casters: Image, coloured: Image, darker: Image, light: Floats, shadows: Image) -> None:
        """Sets `shadows` in the cells that are `darker` because of `casters`.

        They are measured around all that is `coloured` too, or a dull bean would pass for its vivid part's shadow.
        """
        self.state.inspections += 1
        if self.state.items < _ENOUGH_ITEMS or self.state.inspections % _EVERY == 0:
            self._measure(casters | coloured, darker, light)
        shadows[:] = 0
        for offsets, depth in self.state.zones:
            _add_zone(cv2.dilate(casters, offsets, self._reached), casters, light, depth, shadows)

    def _measure(self, casters: Image, darker: Image, light: Floats) -> None:
        if not cv2.countNonZero(casters):
            return
        # The part of the view around the items' median place.
        centre = np.median(cv2.findNonZero(casters).reshape(-1, 2), axis=0)[::-1] - _MOST_CELLS // 2
        top, left = np.minimum(centre, np.subtract(casters.shape, _MOST_CELLS)).clip(0).astype(int)
        part = np.s_[top : top + _MOST_CELLS, left : left + _MOST_CELLS]
        casters, light = casters[part], light[part]
        free = cv2.bitwise_not(casters)
        shade = cv2.bitwise_and(free, darker[part])
        self.state.items += cv2.connectedComponents(casters)[0] - 1
        self.state.sums *= _MEMORY if self.state.items > _ENOUGH_ITEMS else 1
        for sums, cells in zip(self.state.sums, (shade, free), strict=True):
            sums += cv2.matchTemplate(np.pad(cells, _REACH), casters, cv2.TM_CCORR) / 255**2
        self.state.zones = []
        zones = self._offsets() if self.state.items >= _LEAST_ITEMS else []
        for offsets in zones:
            reached = cv2.bitwise_and(cv2.dilate(casters, offsets), shade)
            if cv2.countNonZero(reached):
                depth = float(np.quantile(light[reached > 0], _USUAL)) - _DARKER
                diffuse = _DIFFUSE * _is_all_round(zones[-1])
                self.state.zones.append((offsets, max([depth, diffuse, *(core for _, core in self.state.zones)])))
                cv2.subtract(shade, reached, shade)

    def _offsets(self) -> list[Image]:
        shares = self.state.sums[0] / np.maximum(self.state.sums[1], 1)
        shares[_REACH, _REACH] = 1
        labels = cv2.connectedComponents((shares > _FRINGE).astype(np.uint8))[1]
        fringe = labels == labels[_REACH, _REACH]
        core = fringe & (shares > _CORE)
        if np.count_nonzero(core) < 2:
            return []
        reach = np.abs(np.argwhere(fringe) - _REACH).max()
        around = np.s_[_REACH - reach : _REACH + reach + 1]
        return [each[around, around][::-1, ::-1].astype(np.uint8) for each in (core, fringe)]


def _is_all_round(offsets: Image) -> bool:
    middle = len(offsets) // 2
    return bool(offsets[middle - 1 : middle + 2, middle - 1 : middle + 2].all())


@kernel(checked=False)
def _add_zone(reached: Mask, casters: Mask, light: Plane, depth: float, shadows: Mask) -> None:
    for row in range(light.shape[0]):
        for column in range(light.shape[1]):
            is_shade = (light[row, column] >= np.float32(depth)) & (light[row, column] <= np.float32(_LIT))
            shadows[row, column] |= reached[row, column] & ~casters[row, column] & 255 * is_shade
