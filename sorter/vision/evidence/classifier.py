"""A classifier as evidence. It is shown a crop of each whole item, on sheets that are made once."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sorter.camera.frames import Format
from sorter.core import alarms
from sorter.core.errors import Fault
from sorter.core.images import Floats, Image
from sorter.engine.interface import Canvas, Engine
from sorter.vision.evidence.box_crop import draw_box_crop
from sorter.vision.evidence.interface import Classification, Evidence, InspectedFrame, ItemOutline
from sorter.vision.evidence.matching import Matching
from sorter.vision.evidence.outline_crop import draw_outline_crop, light_and_size
from sorter.vision.grid import Grid
from sorter.vision.pictures import reduced_view, reduction_of

CROP_STYLES = {"outline": draw_outline_crop, "box": draw_box_crop}

_SHEET_PX = 1024  # Sixteen of a taught model's crops, which is as many as stay in a processor's cache.
_AROUND = 0.06  # Of an item's length.
_AROUND_PX = 4


class PicturedItem(NamedTuple):
    rgb: Image
    outline: Floats
    """[points, 2], from the centre of the first pixel of `rgb`."""
    zoom: float = 1
    """The model's pixels for each of those of `rgb`."""


class CropScorer:
    def __init__(self, engine: Engine, matching: Matching | None = None) -> None:
        """With `matching`, a model that was taught from photographs allows for another light and scale."""
        self.model = model = engine.model
        self._draw, self._side_px = CROP_STYLES[model.crops], model.stride
        self._canvases = deque(engine.canvas(_SHEET_PX, model.stride) for _ in range(engine.buffer_sets))
        rows, self._columns = (side_px // model.stride for side_px in self._canvases[0].pixels.shape[:2])
        self._a_sheet = rows * self._columns
        self._usual = model.teaching.usual_items if model.teaching and matching else None
        self._matching = matching or Matching()
        self._scratch = np.zeros((model.stride, model.stride, 3), np.uint8)

    def score(self, items: Sequence[PicturedItem]) -> Floats:
        """[items, classes]. A taught model's scores leave over what it gives to `unfamiliar`."""
        if self._usual and items and not self._matching.is_settled:
            self._matching.learn([self._light_and_size(item) for item in items], np.array(self._usual))
        return self._run(items, self._matching)

    def score_with_caution(self, items: Sequence[PicturedItem]) -> Floats:
        """For verdicts that fire. The first items may all be rejects, so while matching is provisional, it cannot make
        an item any better than it looks without."""
        scores, teaching = self.score(items), self.model.teaching
        # Guard: matching makes rejects at the start look like good product.
        if teaching and self._matching.is_provisional:
            unmatched, good = self._run(items, Matching()), list(teaching.good)
            is_worse = unmatched[:, good].sum(axis=1) < scores[:, good].sum(axis=1)
            scores[is_worse] = unmatched[is_worse]
        return scores

    def _run(self, items: Sequence[PicturedItem], matching: Matching) -> Floats:
        scores = np.empty((len(items), len(self.model.names)), np.float32)
        running: deque[tuple[Canvas, Floats]] = deque()
        for first in range(0, len(items), self._a_sheet):
            if len(running) == len(self._canvases):
                _collect(*running.popleft())
            sheet = slice(first, first + self._a_sheet)
            running.append((self._start(items[sheet], matching), scores[sheet]))
        for canvas, own in running:
            _collect(canvas, own)
        return scores

    def _light_and_size(self, item: PicturedItem) -> list[float]:
        self._draw(item.rgb, item.outline, self._scratch, item.zoom)
        return light_and_size(self._scratch)

    def _start(self, items: Sequence[PicturedItem], matching: Matching) -> Canvas:
        self._canvases.rotate()
        canvas, side_px, gains = self._canvases[0], self._side_px, matching.gains
        zoom = 1 if self.model.stated("mm_per_px") else matching.zoom
        for number, item in enumerate(items):
            top, left = (side_px * each for each in divmod(number, self._columns))
            crop = canvas.pixels[top : top + side_px, left : left + side_px]
            self._draw(item.rgb, item.outline, crop, item.zoom * zoom, gains)
        canvas.start(canvas.heights[bisect_left(canvas.heights, top + side_px)])
        return canvas


def _collect(canvas: Canvas, scores: Floats) -> None:
    found = canvas.finish()[4:]
    if not math.isfinite(found.sum()):
        raise Fault(alarms.NOT_FINITE)
    scores[:] = found[: scores.shape[1], : len(scores)].T


class Classifier(Evidence):
    def __init__(self, engine: Engine, grid: Grid, matching: Matching) -> None:
        self._scorer, self._format = CropScorer(engine, matching), grid.format
        self._zoom = engine.model.exact_zoom(grid.mm_per_px)
        self._good = engine.model.teaching.good if engine.model.teaching else ()
        self.is_taught = bool(engine.model.teaching)

    def classify(self, frame: InspectedFrame, outlines: Sequence[ItemOutline]) -> list[Classification]:
        items = [self._item(frame.raw, each.points_px) for each in outlines]
        return [Classification(tuple(row), self._good) for row in self._scorer.score_with_caution(items).tolist()]

    def _item(self, raw: Image, points_px: Floats) -> PicturedItem:
        """A taught model sees a large item just as the line records it for teaching."""
        if not (self._good and reduction_of(points_px) > 1):
            return _pictured(raw, self._format, points_px, self._zoom)
        rgb, outline_px, step = reduced_view(self._format, raw, points_px)
        return PicturedItem(rgb, outline_px - 0.5, self._zoom * step)


def _pictured(raw: Image, format: Format, points_px: Floats, zoom: float) -> PicturedItem:
    """Only the item's own patch is demosaiced. Its corners are even, which keeps the Bayer phase."""
    (left, top), (right, low) = points_px.min(axis=0).tolist(), points_px.max(axis=0).tolist()
    margin = _AROUND * max(right - left, low - top) + _AROUND_PX
    left, top = (max(int(each - margin), 0) & ~1 for each in (left, top))
    rgb = format.as_rgb(raw[top : int(low + margin) + 1 & ~1, left : int(right + margin) + 1 & ~1])
    return PicturedItem(rgb, points_px - (left + 0.5, top + 0.5), zoom)
