"""Brings the patches of a frame to the scale that a model was trained at."""

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.core.images import Floats, Image
from sorter.vision.boxes import grown

_MARGIN_PX = 2  # The packer rounds patches outwards.


class Rescaler:
    def __init__(self, format: Format, zoom: float) -> None:
        self._source, self._zoom = format, zoom
        self.format = Format("RGB8", int(format.width_px * zoom), int(format.height_px * zoom))
        self._rgb = np.zeros((format.height_px, format.width_px, 3), np.uint8)
        self._scaled = np.zeros((self.format.height_px, self.format.width_px, 3), np.uint8)

    def rescale(self, raw: Image, boxes: Floats) -> tuple[Image, Floats]:
        """A frame of `format` in which only these boxes are filled in, and where they lie in it."""
        boxes = boxes * self._zoom
        method = cv2.INTER_AREA if self._zoom < 1 else cv2.INTER_LINEAR
        targets = grown(boxes, _MARGIN_PX).clip(0, self._scaled.shape[1::-1] * 2).round().astype(int)
        sources = (targets / self._zoom).round().astype(int)
        for (left, top, right, low), (x1, y1, x2, y2) in zip(sources.tolist(), targets.tolist(), strict=True):
            if min(right - left, low - top) > 2 and x1 < x2 and y1 < y2:
                even = np.s_[top & ~1 : low, left & ~1 : right]
                self._source.to_rgb(raw[even], self._rgb[even])
                cv2.resize(self._rgb[top:low, left:right], (x2 - x1, y2 - y1), self._scaled[y1:y2, x1:x2], 0, 0, method)
        return self._scaled, boxes
