"""The crop that a classifier of ordinary photographs sees: the square around the item, belt and all."""

import cv2
import numpy as np

from sorter.core.images import Floats, Image

_MARGIN = 1.1


def draw_box_crop(rgb: Image, outline: Floats, crop: Image, zoom: float = 1, gains: Floats | None = None) -> None:
    """As `draw_outline_crop`. The item fills the crop, so `zoom` changes nothing."""
    low, high = outline.min(axis=0), outline.max(axis=0)
    side_px = round(_MARGIN * float((high - low).max())) + 2
    square = cv2.getRectSubPix(rgb, (side_px, side_px), ((low + high) / 2).tolist())
    cv2.resize(square, crop.shape[:2], crop, interpolation=cv2.INTER_AREA if side_px > len(crop) else cv2.INTER_LINEAR)
    if gains is not None:
        cv2.transform(crop, np.diag(gains), crop)
