"""Random fields, outlines and blends, from which belts and items are drawn."""

import cv2
import numpy as np

from sorter.core.images import Floats, Image


def mottle(rng: np.random.Generator, height: int, width: int, grain_px: float) -> Floats:
    """Smooth noise of about unit deviation, with features of `grain_px`."""
    coarse = rng.standard_normal((int(height / grain_px) + 2, int(width / grain_px) + 2), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def fill_outline(points: Floats, size_px: int) -> Image:
    """The smooth-edged mask of a polygon whose points lie within -1 to 1."""
    mask = np.zeros((size_px, size_px), np.uint8)
    corners = np.rint(((points + 1) * (size_px - 3) / 2 + 1) * 16).astype(np.int32)
    cv2.fillPoly(mask, [corners], (255,), cv2.LINE_AA, shift=4)
    return mask


def dome(mask: Image) -> Floats:
    """Height over a mask, as if it were a rounded solid: 0 at the edge and 1 in the middle."""
    depth = cv2.distanceTransform((mask > 127).astype(np.uint8), cv2.DIST_L2, 3)
    height: Floats = np.sqrt(1 - (1 - depth / max(float(depth.max()), 1)) ** 2)
    return cv2.GaussianBlur(height, (0, 0), 1.2)


def with_alpha(colours: Floats, mask: Image) -> Image:
    return np.dstack([colours.clip(0, 255).astype(np.uint8), mask])


def blend(under: Floats, over: Floats, share: Floats) -> Floats:
    """Of two colours or pictures. `share` is how much of `over` each pixel takes, and is held within 0 to 1."""
    blended: Floats = under + (over - under) * share.clip(0, 1)[..., None]
    return blended


def rotation(angle: float) -> Floats:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
