"""The belt's own marks, such as a splice, lettering or holes, as its calibration mapped them.

A mark is set aside only where the view as a whole fits the map, and only in cells that have the mark's own shade.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.vision.grid import Grid

BARE = 128
"""A map has one byte a cell: this many times its light."""

_LEAST_MM2 = 300.0  # Of marks in one view, to tell where on the belt that is. No stone could stand in for so much.
_LEAST_SEEN = 0.75
_WANDER_MM = 4.0
_COARSE, _NEAR_ROWS = 4, 3
_SHADE = 0.12 * BARE
_SQUARE, _TOLERANCE = np.ones((3, 3), np.uint8), np.ones((5, 3), np.uint8)


@dataclass
class MarksState:
    fix: tuple[float, int, int] | None = None
    """A frame's position, and the row and column of the map at which its view starts."""


class Marks:
    def __init__(self, grid: Grid, shades: Image) -> None:
        self._grid, self._wander = grid, math.ceil(_WANDER_MM / grid.cell_mm)
        self._least_cells = max(_LEAST_MM2 / grid.cell_mm**2, 4 * grid.least_cells)
        shades = np.pad(shades, ((_COARSE, grid.rows + _COARSE), (self._wander,) * 2), constant_values=BARE)
        self._marked = (shades != BARE).astype(np.float32)
        self._coarse = _coarse(self._marked[:, self._wander : -self._wander])
        near = cv2.dilate(self._marked, _TOLERANCE) > 0
        self._least = np.where(near, cv2.subtract(cv2.erode(shades, _TOLERANCE), np.array(_SHADE)), 255).astype("u1")
        self._most = np.where(near, cv2.add(cv2.dilate(shades, _TOLERANCE), np.array(_SHADE)), 0).astype("u1")
        self._seen, self._hidden, self._light = (grid.new_mask() for _ in range(3))
        self._weights = np.zeros(self._seen.shape, np.float32)
        self.state = MarksState()

    def clear(self, frame_mm: float, differing: Image, coloured: Image, light: Floats) -> Ints:
        """Takes the marks out of `differing`, and returns the row at which each ends."""
        seen, hidden = self._seen, self._hidden
        cv2.subtract(differing, cv2.dilate(coloured, _SQUARE, hidden), seen)
        corner = self._reckoned(frame_mm)
        if cv2.countNonZero(seen) >= self._least_cells and (found := self._search(corner)):
            corner, self.state.fix = found, (frame_mm, *found)
        elif corner and self._share_seen(corner) < _LEAST_SEEN:
            corner = self.state.fix = None
        elif corner and self._marked[self._view(corner)].any():
            corner = self._aligned(corner[0], _NEAR_ROWS)  # A slanting splice says little of how far aside the belt is.
        if not corner:
            return np.zeros(0, int)
        view = self._view(corner)
        cv2.inRange(cv2.convertScaleAbs(light, self._light, BARE), self._least[view], self._most[view], seen)
        seen &= differing
        cv2.subtract(seen, coloured, seen)
        cv2.subtract(differing, seen, differing)
        outlines = cv2.findContours(seen, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return np.array([outline[..., 1].max() + 1 for outline in outlines], int)

    def _view(self, corner: tuple[int, int]) -> tuple[slice, slice]:
        return np.s_[corner[0] : corner[0] + self._grid.rows, corner[1] : corner[1] + self._grid.columns]

    def _reckoned(self, frame_mm: float) -> tuple[int, int] | None:
        if not self.state.fix:
            return None
        row = self.state.fix[1] + round((frame_mm - self.state.fix[0]) / self._grid.cell_mm)
        return (row, self.state.fix[2]) if 0 <= row <= len(self._marked) - self._grid.rows else None

    def _weigh(self) -> Floats:
        """2 on what is seen, 1 near it, 0 under an item, and -1 on bare belt."""
        weights = self._weights
        np.multiply(cv2.dilate(self._seen, _SQUARE, self._light), 2 / 255, out=weights, casting="unsafe")
        weights -= 1
        np.copyto(weights, 2, where=self._seen.view(bool))
        np.copyto(weights, 0, where=self._hidden.view(bool))
        return weights

    def _share_seen(self, corner: tuple[int, int], least_cells: float = 0) -> float:
        """Of the marks that should show. A few cells of them can say nothing against a place."""
        marked, weights = self._marked[self._view(corner)], self._weigh()
        seen, missing = (float(marked.sum(where=cells)) for cells in (weights > 0, weights < 0))
        return seen / (seen + missing + 1e-6) if seen + missing >= self._least_cells else float(not least_cells)

    def _search(self, reckoned: tuple[int, int] | None) -> tuple[int, int] | None:
        """Of places that fit alike, takes the reckoned one while half of the map lies ahead, and then the first."""
        scores = cv2.matchTemplate(self._coarse, _coarse(self._weigh()), cv2.TM_CCORR).ravel()
        if scores.max() * _COARSE**2 < self._least_cells / 8 and not reckoned:
            return None
        best = np.flatnonzero(scores >= scores.max() - 0.2 * abs(scores.max()))
        rows = [_COARSE * int(best[0] + scores[best[0] : best[0] + _COARSE].argmax()), _COARSE * int(scores.argmax())]
        if reckoned:
            rows.insert(0 if 2 * reckoned[0] < len(self._marked) - self._grid.rows else 1, reckoned[0])
        for row in rows:
            corner = self._aligned(row, 2 * _COARSE)
            if self._share_seen(corner, self._least_cells) >= _LEAST_SEEN:
                return corner
        return None

    def _aligned(self, row: int, reach: int) -> tuple[int, int]:
        """The corner within `reach` of this row that fits best, by the weights as they are."""
        top = max(row - reach, 0)
        fits = cv2.matchTemplate(self._marked[top : row + reach + self._grid.rows], self._weights, cv2.TM_CCORR)
        fits -= 0.1 * np.abs(np.indices(fits.shape).T - (row - top, self._wander)).sum(axis=2).T  # To settle a draw.
        column, down = cv2.minMaxLoc(fits)[3]
        return top + down, column


def _coarse(cells: Floats) -> Floats:
    rows, columns = (side // _COARSE for side in cells.shape)
    return cv2.resize(cells[: rows * _COARSE, : columns * _COARSE], (columns, rows), interpolation=cv2.INTER_AREA)
