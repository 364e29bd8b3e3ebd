"""Detection in whole images, fitted to the model and thinned out as its own project does.

Unlike Ultralytics' `predict`, it does not stop at 300 detections, thins out turned boxes by their upright ones, cuts
every box to the image, and fits images to a free-size model's own `imgsz`.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sorter.core.errors import InputError
from sorter.core.images import Floats, Image, Ints
from sorter.engine.findings import Detections, candidates
from sorter.engine.fit import place
from sorter.engine.interface import Engine
from sorter.engine.suppress import strongest

_LIMIT_PX = 64_000_000


class Detection(NamedTuple):
    class_index: int
    score: float
    box: list[float]


class ImageDetector:
    def __init__(self, engine: Engine) -> None:
        if engine.model.crops:
            raise InputError(f"{engine.model.path}: is a classifier, and this needs a detector. Name another model.")
        self._model = engine.model
        self._canvas = lru_cache(maxsize=8)(engine.canvas)

    def candidates(self, rgb: Image, confidence: float) -> Detections:
        found = self._run(rgb, confidence)
        return found[_clip(found.boxes, rgb)]

    def detect(self, rgb: Image, confidence: float, most_candidates: int | None = None) -> list[Detection]:
        """Best first. Where the layout says so, an item that two classes both claim is listed under each.

        At a very low `confidence` it is worth keeping only `most_candidates`.
        """
        layout = self._model.layout
        # Projects that pad an image compare its boxes before they cut them to it.
        found = self.candidates(rgb, confidence) if layout.resize == "none" else self._run(rgb, confidence)
        if most_candidates and len(found) > most_candidates:
            found = found[np.argsort(-found.best)[:most_candidates]]
        claims = found.scores >= confidence
        if not layout.every_class:
            claims &= np.arange(claims.shape[1]) == found.scores.argmax(axis=1)[:, None]
        rows, classes = np.nonzero(claims)
        boxes, scores, kept = found.boxes[rows], found.scores[rows, classes], np.zeros(len(rows), bool)
        for class_index in np.flatnonzero(np.bincount(classes)):
            own = np.flatnonzero(classes == class_index)
            if layout.iou:
                own = own[strongest(boxes[own], scores[own], layout.iou)]
            if layout.fade_iou:  # It is seldom a second item in a heap, and mostly the same one again.
                scores[np.delete(own, strongest(boxes[own], scores[own], layout.fade_iou))] /= 5
            kept[own] = scores[own] >= confidence
        listed = np.flatnonzero(kept)
        listed = listed[np.argsort(-scores[listed], kind="stable")]
        boxes = boxes[listed]
        inside = _clip(boxes, rgb)
        columns = classes[listed[inside]].tolist(), scores[listed[inside]].tolist(), boxes[inside].tolist()
        return list(map(Detection._make, zip(*columns, strict=True)))

    def _run(self, rgb: Image, confidence: float) -> Detections:
        model, (height, width) = self._model, rgb.shape[:2]
        if height * width > _LIMIT_PX:
            raise InputError(f"{width}×{height} is over the limit of 64 megapixels. Cut the image up.")
        placement = place((height, width), model.layout.resize, model.size_px, None if model.fixed_px else model.stride)
        canvas = self._canvas(*placement.canvas_px)
        placement.draw(rgb, canvas.pixels)
        found = candidates(canvas.run(len(canvas.pixels)), confidence)
        return Detections(placement.to_image(found.boxes), found.scores)


def _clip(boxes: Floats, rgb: Image) -> Ints:
    """Cuts the boxes to the image, and returns the indices of those of which something is left."""
    boxes.clip(0, rgb.shape[1::-1] * 2, out=boxes)
    return np.flatnonzero((boxes[:, 2:] > boxes[:, :2]).all(axis=1))
