"""The crop that a taught model sees. Teaching and the line both make it here.

The item is turned to its long axis and stretched to fill the square, and all else is black. That hides its size, so
the first pixel carries it: red is its length, green its width, and blue how far it is from convex.
"""

import math

import cv2
import numpy as np

from sorter.core.images import Floats, Image

MARGIN_PX = 2
LEVELS_PER_LOG = 36.0
"""Of the first pixel. So a level is 3 % of a length, and lengths reach 1,200 px."""

_SHIFT = 3  # Polygons are drawn to an eighth of a pixel.
_RIM_PX = 1.8  # So much of an item's edge is part belt.
_STEP_PX, _STEP_SHARE, _FAINT_HOLLOW = 1.0, 0.012, 0.005


def draw_outline_crop(rgb: Image, outline: Floats, crop: Image, zoom: float = 1, gains: Floats | None = None) -> None:
    """Fills `crop` with the item within `outline`, whose points count from the centre of the first pixel of `rgb`.

    `zoom` and `gains` bring the item to the scale and the light in which the model was taught.
    """
    side_px = len(crop)
    points = outline.astype(np.float32).reshape(-1, 1, 2)
    moments = cv2.moments(points)
    turn, middle, size_px = _pose(points, moments)
    stretch = (side_px - 2 * MARGIN_PX) / size_px
    to_crop = np.column_stack([turn * stretch[:, None], (side_px - 1) / 2 - stretch * middle])
    _warp(rgb, to_crop, float(stretch.max()), crop)
    if gains is not None:
        cv2.transform(crop, np.diag(gains), crop)

    inside = np.zeros((side_px, side_px), np.uint8)
    cv2.fillPoly(inside, [cv2.transform(points, to_crop * 2**_SHIFT).astype(np.int32)], (1,), shift=_SHIFT)
    across, down = (2 * max(round(min(_RIM_PX * each, side_px / 12)), 1) + 1 for each in stretch.tolist())
    cv2.erode(inside, np.ones((down, across), np.uint8), inside)
    # Black stands for "not the item", so a black spot on it is one level lighter.
    lit = cv2.max(crop, np.ones(3))
    crop[:] = 0
    cv2.copyTo(lit, inside, crop)

    # The steps of a pixel grid are no hollows.
    smooth = cv2.approxPolyDP(points, max(_STEP_PX, _STEP_SHARE * float(size_px[1])), True)
    hollow = _FAINT_HOLLOW + 1 - (cv2.contourArea(smooth) + 1) / (cv2.contourArea(cv2.convexHull(smooth)) + 1)
    lengths = [LEVELS_PER_LOG * math.log(zoom * each) for each in size_px.tolist()]
    crop[0, 0] = [min(max(round(level), 0), 255) for level in (*lengths, 255 * math.sqrt(hollow))]


def light_and_size(crop: Image) -> list[float]:
    """The logarithms of the item's mean red, green and blue, and of the root of its length times its width."""
    below = crop[1:]
    colour = cv2.mean(below, cv2.extractChannel(below, 1))[:3]
    length, width, _ = crop[0, 0].tolist()
    return [*(math.log(level + 1) for level in colour), (length + width) / 2 / LEVELS_PER_LOG]


def _pose(points: Floats, moments: dict[str, float]) -> tuple[Floats, Floats, Floats]:
    """The turn that lays the item along x with its weight to the top left, and its middle and size after that."""
    angle = math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    turned = turn @ points[:, 0].T
    low, high = turned.min(axis=1), turned.max(axis=1)
    middle = (low + high) / 2
    weight = turn @ (moments["m10"], moments["m01"])
    mirror = np.where(weight > middle * moments["m00"], -1, 1)
    return turn * mirror[:, None], middle * mirror, high - low + 1


def _warp(rgb: Image, to_crop: Floats, stretch: float, crop: Image) -> None:
    """A large item is averaged down first, so that a fine mark is not missed between two samples."""
    shrink = min(round(1 / stretch), *rgb.shape[:2])
    if shrink > 1:
        rgb = cv2.resize(rgb, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        to_crop = to_crop @ np.array([[shrink, 0, (shrink - 1) / 2], [0, shrink, (shrink - 1) / 2], [0, 0, 1]])
    cv2.warpAffine(rgb, to_crop, crop.shape[:2], crop, borderMode=cv2.BORDER_REPLICATE)
