"""The smear of a belt that moves while the shutter is open."""

import math

import cv2
import numpy as np

from sorter.core.images import Image


def blur_length_px(speed_mm_s: float, exposure_s: float, mm_per_px: float) -> float:
    """How far the belt moves in the image during one exposure."""
    return abs(speed_mm_s) * exposure_s / mm_per_px


def motion_blur(image: Image, length_px: float, sideways: bool = False) -> Image:
    """A new image, smeared evenly over `length_px`, down the image or `sideways`.

    The smear is centred, as a frame's position is that of mid-exposure, so boxes stay where they are.
    A length of one pixel or less changes nothing.
    """
    length_px = max(length_px, 1)
    reach = math.ceil((length_px - 1) / 2)
    taps = (length_px / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1))).clip(0, 1)
    return cv2.filter2D(image, -1, (taps[None] if sideways else taps[:, None]) / taps.sum())
