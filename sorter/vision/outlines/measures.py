"""An item's size, shape and colour, from its outline at full detail."""

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.core.items import Measures
from sorter.vision.grid import Grid

_FINE_BELOW_PX = 160  # A smaller item is traced on half pixels.
_ANGLES = np.linspace(0, np.pi, 90, endpoint=False)
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32)
_LEAST_DIFFERENCE = 0.25  # Of the item's usual difference from the belt.
_EDGE = np.ones((5, 5), np.uint8)


def trace(
    grid: Grid, raw: Image, box: Ints, own: Floats, belt: Floats, shade: float
) -> tuple[Floats, Floats, float] | None:
    """The outline, in the frame's pixels, the mean colour within it, and the pixels between its samples.

    `own` has a value for each cell of `box`: 1 for the item's, -1 for another's, 0 for belt. `belt` has its colour
    in each, and `shade` the least light in which it still counts as belt.
    """
    left, top, right, low = (
        grid.to_pixels(box[None].astype(float))[0].clip(0, raw.shape[1::-1] * 2).astype(int) & ~1
    ).tolist()
    if min(right - left, low - top) < 4:
        return None
    rgb = grid.format.as_rgb(raw[top:low, left:right])
    difference = _difference(rgb, cv2.resize(grid.as_in_image(belt), rgb.shape[1::-1]), shade)
    owned = cv2.resize(grid.as_in_image(own), difference.shape[::-1])
    if owned.max() <= 0:
        return None
    usual = cv2.mean(difference, (owned > 0.6 * owned.max()).view(np.uint8))[0]
    # An edge lies where the difference is half of what it comes to just within it.
    margin = difference - np.maximum(cv2.dilate(difference, _EDGE) / 2, _LEAST_DIFFERENCE * usual)
    margin[owned > 0.9] = np.maximum(margin[owned > 0.9], difference[owned > 0.9] - _LEAST_DIFFERENCE * usual)
    margin[owned < 0] = -usual
    zoom = 2 if max(margin.shape) < _FINE_BELOW_PX else 1
    inside = (cv2.resize(margin, None, fx=zoom, fy=zoom) > 0).view(np.uint8)
    outlines = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not outlines:
        return None
    outline = max(outlines, key=cv2.contourArea)
    filled = cv2.drawContours(np.zeros(margin.shape, np.uint8), [outline // zoom], 0, (1,), cv2.FILLED)
    points = (outline.reshape(-1, 2) + 0.5) / zoom + (left, top)
    return points, np.array(cv2.mean(rgb, filled)[:3]), 1 / zoom


def _difference(rgb: Image, belt: Floats, shade: float) -> Floats:
    """Each pixel's distance from the belt's colour, in any light from `shade` to full."""
    if shade < 1:
        belt = belt * (_dot(rgb, belt) / (_dot(belt, belt) + 1)).clip(shade, 1)[..., None]
    distances: Floats = np.sqrt(_dot(apart := rgb - belt, apart))
    return distances


def _dot(a: Floats, b: Floats) -> Floats:
    products: Floats = (a * b) @ np.ones(3, np.float32)
    return products


def measure(points_mm: Floats, colour: Floats, sample_mm: float) -> Measures:
    """The points are the centres of the outermost samples, so the true edge lies a part of a sample further out."""
    points = (points_mm - points_mm[0]).astype(np.float32)
    hull = cv2.convexHull(points)
    spans = np.ptp(hull.reshape(-1, 2) @ _DIRECTIONS, axis=0) + sample_mm / 2
    long_mm, short_mm = float(spans.max()), float(spans.min())
    area_mm2, hull_mm2 = (cv2.contourArea(each) + cv2.arcLength(hull, True) * sample_mm / 2 for each in (points, hull))
    red, green, blue = colour.tolist()
    return Measures(long_mm, short_mm, area_mm2, long_mm / short_mm, area_mm2 / max(hull_mm2, 1e-9), red, green, blue)
