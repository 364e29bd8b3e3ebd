"""How blurred a picture is, whatever it shows: the width of its sharper edges."""

import math

import cv2
import numpy as np

from sorter.core.images import Floats, Image

_FINE, _COARSE = 0.8, 3.0
_DIFFERENCE_VARIANCE = 1 / 3  # What a central difference itself adds.
_LEAST_VARIANCE = 1 / 12  # A pixel's own width.
_LEAST_SLOPE = 1.6
_WIDEST = 12.0


def blur_px(rgb: Image, sideways: bool, step_px: int = 1, least_points: int = 40) -> float | None:
    """The deviation of the Gaussian that would blur a perfect edge so. None if no edge is in view.

    Smoothing flattens a sharp edge much and a blurred one little, so the ratio of its slopes after two smoothings gives
    its width, whatever its contrast. Only edges that run along the belt count, since its motion smears the others.
    `step_px` is how many of the camera's pixels lie between two of this picture's.
    """
    green = (rgb[..., 1].T if sideways else rgb[..., 1]).astype(np.float32)
    fine_px, coarse_px = _FINE, max(_COARSE / step_px, 2 * _FINE)
    fine, smooth = (cv2.GaussianBlur(green, (0, 0), each, sigmaY=2 * _FINE) for each in (fine_px, coarse_px))
    slope, along = np.abs(_across(smooth)), np.abs(smooth[2:, 1:-1] - smooth[:-2, 1:-1]) / 2
    crest = (slope[:, 1:-1] >= slope[:, :-2]) & (slope[:, 1:-1] > slope[:, 2:])
    slope, along, steep = slope[:, 1:-1], along[:, 1:-1], np.abs(_across(fine))[:, 1:-1]
    edges = crest & (slope > _LEAST_SLOPE * min(step_px, 2)) & (slope > 3 * along)
    if np.count_nonzero(edges) < least_points:
        return None
    ratio = float(np.quantile(steep[edges] / slope[edges], 0.7)) ** 2
    variance = (coarse_px**2 - ratio * fine_px**2) / max(ratio - 1, 1e-3) - _DIFFERENCE_VARIANCE
    return min(step_px * math.sqrt(max(variance, _LEAST_VARIANCE)), _WIDEST)


def _across(image: Floats) -> Floats:
    slope: Floats = (image[1:-1, 2:] - image[1:-1, :-2]) / 2
    return slope
