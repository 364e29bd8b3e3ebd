"""Takes points between the image and the flat view: what a true lens would show, square to the belt and its travel.

A point is [x, y] in pixels. Pixel (0, 0) spans 0 to 1, and the flat view has the scale of the lens's axis.
"""

import math
from functools import cached_property

import numpy as np

from sorter.config.camera import LensConfig, Travel
from sorter.core.images import Floats

_EDGE_POINTS = 65
_FURTHEST = 2.0  # In radii. Anything further is out of view, and only has to stay so.


class Flattener:
    """Flat points are from the image's centre. A radius is half the image's diagonal."""

    def __init__(self, lens: LensConfig) -> None:
        self._lens, self._size_px = lens, np.array(lens.size_px, np.float64)
        self._radius_px = math.hypot(*lens.size_px) / 2
        self._axis_px, self._tilt = self._size_px / 2 + lens.off_centre_px, np.array(lens.tilt)
        cos, sin = math.cos(math.radians(lens.skew_deg)), math.sin(math.radians(lens.skew_deg))
        self._turn = np.array([[cos, -sin], [sin, cos]])
        self._origin = np.zeros(2)
        self._origin = self.flatten(self._size_px / 2)

    def flatten(self, points: Floats) -> Floats:
        rays = (points - self._axis_px) / self._radius_px
        rays *= self._lens.stretch(np.square(rays).sum(axis=-1, keepdims=True))
        rays /= 1 + rays @ self._tilt[:, None]
        flat: Floats = rays @ self._turn * self._radius_px - self._origin
        return flat

    def bend(self, flat: Floats) -> Floats:
        rays = ((flat + self._origin) @ self._turn.T / self._radius_px).clip(-_FURTHEST, _FURTHEST)
        rays /= 1 - rays @ self._tilt[:, None]
        rays /= np.interp(np.hypot(rays[..., :1], rays[..., 1:]), *self._stretches)
        points: Floats = rays * self._radius_px + self._axis_px
        return points

    @cached_property
    def _stretches(self) -> tuple[Floats, Floats]:
        radii = np.linspace(0, self._lens.reach, 256)
        stretches = self._lens.stretch(radii**2)
        return radii * stretches, stretches

    def view(self, sideways: bool) -> tuple[Floats, Floats]:
        """Its corner and its size. It is as wide as the image's centre line, and as long as every lane is seen."""
        along, across = (0, 1) if sideways else (1, 0)
        edges = np.zeros((2, 2, _EDGE_POINTS, 2))  # By the axis that each runs along, and by its side.
        for axis in (0, 1):
            edges[axis, :, :, axis] = np.linspace(0, self._size_px[axis], _EDGE_POINTS)
            edges[axis, 1, :, 1 - axis] = self._size_px[1 - axis]
        flat = self.flatten(edges)
        first, last = (np.interp(0, side[:, along], side[:, across]) for side in flat[along])
        half = np.abs(flat[across, ..., along]).min()
        corner, size = np.zeros((2, 2))
        corner[along], corner[across], size[along], size[across] = -half, first, 2 * half, last - first
        return corner, size


def travel_of(step: Floats) -> Travel:
    """The direction in the image that is nearest to this one."""
    x, y = step
    if abs(x) > abs(y):
        return "right" if x > 0 else "left"
    return "down" if y > 0 else "up"
