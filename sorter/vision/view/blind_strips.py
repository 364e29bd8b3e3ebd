"""Finds strips along the view in which the camera sees nothing of the belt, such as a run of dust or of glare.

A cell's red, green and blue are from neighbouring pixels. They share the belt's texture, and each has noise of its own.
So where the belt shows they change together from one inspection to the next, and under a streak they do not.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.vision.background.first_view import runs
from sorter.vision.grid import Grid

_MEASURE_EVERY, _FIRST_INSPECTIONS = 8, 4
_MEMORY = 0.7
_LITTLE_TEXTURE = 0.35  # Of the usual.
_NO_TEXTURE = 0.07
_DEVIATIONS = 6
_WHITE = 250
_STRIPE = 0.1  # Of the belt's brightness.
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass
class StripsState:
    before: Image
    taken_before: Image
    sums: Floats
    """For each column: the samples that agree less those that do not, those that changed at all, and all."""
    lacking: Ints
    sees: Ints
    inspections: int = 0
    strips: list[list[int]] = field(default_factory=list)
    """The first column and the end of each."""


class BlindStrips:
    """A strip at the view's side is a rail. One in which product has been seen is not blind, however plain it is."""

    def __init__(self, grid: Grid) -> None:
        self._grid, self._width = grid, round(2 * grid.smallest_cells) | 1
        self._free = grid.new_mask()
        self._change, self._steps = (np.zeros((3, grid.rows - less, grid.columns), np.int16) for less in (0, 1))
        self.guides, lacking, sees = (np.zeros(grid.columns, bool) for _ in range(3))
        """`guides` are strips that the calibration saw too, and that so belong to the machine."""
        sums = np.zeros((3, grid.columns), np.float32)
        self.state = StripsState(grid.new_picture(), grid.new_mask(), sums, lacking, sees)

    def update(self, picture: Image, things: Image, coloured: Image) -> None:
        self.state.inspections += 1
        if self.state.inspections <= _FIRST_INSPECTIONS or self.state.inspections % _MEASURE_EVERY == 0:
            self._measure(picture, things)
            self.state.lacking = self._lacks_texture(picture)
        if not self.state.lacking.any():
            self.state.sees[:], self.state.strips = False, []
            return
        self.state.sees |= cv2.reduce(coloured, 0, cv2.REDUCE_MAX)[0] > 0
        self.state.sees &= self.state.lacking
        blind = np.zeros_like(self.state.lacking)
        for first, end in runs(self.state.lacking):
            blind[first:end] = first > 0 and end < self._grid.columns
        self.state.strips = [
            each for each in runs(blind & ~self.state.sees & ~self.guides) if each[1] - each[0] >= self._width / 2
        ]

    def _measure(self, picture: Image, things: Image) -> None:
        np.subtract(picture.transpose(2, 0, 1), self.state.before.transpose(2, 0, 1), out=self._change, dtype=np.int16)
        # From row to row, which takes out any change of light.
        red, green, blue = np.sign(np.subtract(self._change[:, 1:], self._change[:, :-1], self._steps), self._steps)
        cv2.dilate(cv2.bitwise_or(things, self.state.taken_before, self._free), _SQUARE, self._free)
        free = self._free[1:] == 0
        green *= free
        red += blue
        red *= green
        self.state.sums *= _MEMORY
        self.state.sums += red.sum(axis=0), 2 * np.count_nonzero(green, axis=0), 2 * free.sum(axis=0)
        self.state.before[:], self.state.taken_before[:] = picture, things

    def _lacks_texture(self, picture: Image) -> Ints:
        agreeing, changed, samples = cv2.blur(self.state.sums, (self._width, 1))
        texture = agreeing / (samples + 1)
        usual = float(np.median(texture))
        lacking = texture < min(_LITTLE_TEXTURE * usual, _NO_TEXTURE)
        lacking &= usual - texture > _DEVIATIONS / np.sqrt(samples * self._width + 1)
        colours = cv2.reduce(picture, 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[0]
        belt = np.median(colours, axis=0)
        # A video's encoder makes plain belt perfectly still, so stillness counts only in a colour of its own.
        lacking &= (changed > 0.7 * samples) | (np.abs(colours - belt).max(axis=1) > _STRIPE * belt.max())
        lacking |= (colours.min(axis=1) > _WHITE) & (belt.min() < _WHITE - 10)
        near: Ints = np.convolve(lacking, np.ones(3), "same") > 0
        return near
