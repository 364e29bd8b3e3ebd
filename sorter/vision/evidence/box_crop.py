"""The crop that a classifier of ordinary photographs sees: the item as it lies, with a little belt around it."""

import cv2
import numpy as np

from sorter.core.images import Floats, Image

_MARGIN = 0.05  # Of the item's length, on each side.


def draw_box_crop(rgb: Image, outline: Floats, crop: Image, zoom: float = 1, gains: Floats | None = None) -> None:
    """As `draw_outline_crop`. The item keeps its shape and fills the crop, so `zoom` changes nothing.

    The room beside a long item gets the belt's plain colour, as the picture has the item's neighbours there.
    """
    low, high = outline.min(axis=0), outline.max(axis=0)
    size_px = np.rint(high - low + 2 * _MARGIN * (high - low).max()).astype(int) + 2
    patch = cv2.getRectSubPix(rgb, size_px.tolist(), ((low + high) / 2).tolist())
    long_sides = patch[[0, -1]] if size_px[0] > size_px[1] else patch[:, [0, -1]]
    crop[:] = np.median(long_sides, axis=(0, 1))

    scale = len(crop) / size_px.max()
    width, height = np.ceil(size_px * scale).astype(int).clip(1, len(crop)).tolist()
    left, top = (len(crop) - width) // 2, (len(crop) - height) // 2
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    cv2.resize(patch, (width, height), crop[top : top + height, left : left + width], interpolation=interpolation)
    if gains is not None:
        cv2.transform(crop, np.diag(gains), crop)
