"""The light and shade of empty carriers, which repeat with every pitch. An item of their own colour hides them.

One that hides none of the pattern, such as a black fruit wholly over a dark gap, is not found.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.vision.grid import Grid
from sorter.vision.masks import opened

_BLACK = 12  # It is added to every level, as noise is a large share of a small one.
_LIGHTER, _DARKER = 1.4, 0.68
_RATE, _HIDDEN_RATE = 0.2, 0.004
_SHADOW_CELLS = 4
_ITEM = 0.22  # Of a pitch: the side of a square that an item would hide.
_JOINED = 0.6  # Of a pitch.
_SLACK = np.ones((3, 3), np.uint8)


@dataclass
class PatternState:
    shades: Floats
    """Of one pitch. Zero where it has never been seen bare."""


class Pattern:
    def __init__(self, grid: Grid, pitch_mm: float) -> None:
        rows = max(round(pitch_mm / grid.cell_mm), 1)
        self._phases = (np.arange(grid.rows) * grid.cell_mm / pitch_mm * rows).astype(int) % rows
        self.state = PatternState(np.zeros((rows, grid.columns), np.float32))
        self._side = round(_JOINED * rows) | 1
        self._least_cells = (_ITEM * rows) ** 2

    def forget(self) -> None:
        self.state.shades[:] = 0

    def hidden(self, picture: Image, things: Image) -> list[Ints]:
        """The outlines of where the pattern should show and does not, away from the `things` that have been found."""
        seen = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32) + _BLACK
        free = cv2.dilate(things, _SLACK, iterations=_SHADOW_CELLS) == 0
        phases = (self._phases + self._shift(seen, free)) % len(self.state.shades)
        expected = self.state.shades[phases]
        known = free & (expected > 0)
        if known.any():
            seen /= np.median(seen[known] / expected[known])
        least, most = cv2.erode(expected, _SLACK), cv2.dilate(expected, _SLACK)
        strange = known & (least > 0) & ((seen > _LIGHTER * most) | (seen < _DARKER * least))
        self._learn(seen, phases, np.where(strange, _HIDDEN_RATE, _RATE) * free)
        # An item is as bright as the carriers in places, so its parts are joined.
        mask = opened(strange.view(np.uint8), 2, np.empty_like(things))
        cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((self._side, 3), np.uint8), mask)
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return [cv2.convexHull(each) for each in outlines if cv2.contourArea(each) > self._least_cells]

    def _shift(self, seen: Image, free: Ints) -> int:
        """Where in a pitch the view starts."""
        shifts = np.arange(len(self.state.shades))
        expected = self.state.shades[(self._phases + shifts[:, None]) % len(shifts), ::4]
        known = free[:, ::4] & (expected > 0)
        misses = np.abs(np.log(seen[:, ::4] / np.maximum(expected, 1))).sum(axis=(1, 2), where=known)
        return int(((misses + 1) / (known.sum(axis=(1, 2)) + 1)).argmin())

    def _learn(self, seen: Image, phases: Ints, rates: Image) -> None:
        weights, sums = np.zeros((2, *self.state.shades.shape), np.float32)
        np.add.at(weights, phases, rates.astype(np.float32))
        np.add.at(sums, phases, (rates * seen).astype(np.float32))
        rate = np.where(self.state.shades > 0, weights.clip(max=_RATE), weights > 0)
        self.state.shades += rate * (sums / np.maximum(weights, 1e-6) - self.state.shades)
