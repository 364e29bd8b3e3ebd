"""Runs the model on patches of a frame, at full detail.

Raw patches are copied side by side, and demosaiced in one pass straight into the engine's input. Each has even
corners, in the frame and on the canvas, which keeps the Bayer phase.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator

import numpy as np

from sorter.camera.frames import Format
from sorter.camera.raw import shape_of
from sorter.core.compiled import Boxes, Indices, Plane, Table, kernel
from sorter.core.images import Floats, Image, Ints
from sorter.core.stopwatch import timed
from sorter.engine.findings import Detections
from sorter.engine.interface import USUAL_CANVAS_PX, Canvas, Engine
from sorter.vision.boxes import window_at
from sorter.vision.evidence import tiles
from sorter.vision.evidence.decoding import decode
from sorter.vision.evidence.rescaler import Rescaler
from sorter.vision.evidence.sifting import best_class
from sorter.vision.shelves import lay, shelve

_OUTWARDS = (0.01, 0.01, 1.5, 1.5)  # So that rounding down to even corners cuts nothing off.
_SAME_LEVELS = 4


class _Canvases:
    """Those of one size, used in turn, and the raw pixels on their way to one of them."""

    def __init__(self, engine: Engine, format: Format, height_px: int, width_px: int) -> None:
        self.turns = deque(engine.canvas(height_px, width_px) for _ in range(engine.buffer_sets))
        height_px, width_px = self.turns[0].pixels.shape[:2]
        self.height_px, self.width_px = height_px & ~1, width_px & ~1  # A model's fixed size may be odd.
        self.raw = np.zeros(shape_of(Format(format.pixels, width_px, height_px + height_px % 2)), np.uint8)
        self.bare = self.raw[:2].copy()

    def hold(self, patches: Ints) -> Ints:
        sizes = patches[:, 2:4] - patches[:, :2]
        held: Ints = (sizes[:, 0] <= self.width_px) & (sizes[:, 1] <= self.height_px)
        return held


class Packer:
    def __init__(self, engine: Engine, format: Format, zoom: float = 1, whole_frames: bool = True) -> None:
        """Patches are enlarged by `zoom`, to the model's scale. Without a canvas for `whole_frames`, a large
        patch is cut into tiles."""
        self.zoom = zoom
        self._belt_levels: list[float] = []
        self._rescaler = Rescaler(format, self.zoom) if self.zoom != 1 else None
        format = self._rescaler.format if self._rescaler else format
        self._format, self._frame_px = format, (format.width_px & ~1, format.height_px & ~1)
        self._narrow = self._wide = _Canvases(engine, format, *USUAL_CANVAS_PX)
        if whole_frames and not engine.model.fixed_px:
            self._wide = _Canvases(engine, format, format.height_px, format.width_px)
        self.packs_tightly = engine.model.packs_tightly
        self.model, self._classes = engine.model, max(len(engine.model.names), 1)

    def set_belt_colour(self, rgb: Floats) -> None:
        levels = (rgb.clip(0, 255) // _SAME_LEVELS).tolist()
        if levels != self._belt_levels:
            self._belt_levels = levels
            for canvases in (self._narrow, self._wide):
                self._format.paint(canvases.bare, (np.array(levels) + 0.5) * _SAME_LEVELS)

    @timed("pack")
    def read(self, raw: Image, boxes: Floats) -> tuple[Detections, Ints]:
        """Candidates in the frame's pixels, with the index of the box in which each was found."""
        if not self._rescaler:
            return self._read_any(raw, boxes)
        found, owners = self._read_any(*self._rescaler.rescale(raw, boxes))
        return Detections(found.boxes / self.zoom, found.scores), owners

    def _read_any(self, raw: Image, boxes: Floats) -> tuple[Detections, Ints]:
        patches, usable = self._patches(boxes)
        if len(usable) == len(patches):
            return self._read(raw, patches, self._narrow)
        small = self._narrow.hold(patches)
        fits = self._wide.hold(patches) & ~small
        parts, owners = [], []
        for canvases, chosen in ((self._narrow, small), (self._wide, fits)):
            found, patch = self._read(raw, patches[chosen], canvases)
            parts.append(found)
            owners.append(np.flatnonzero(chosen)[patch])
        for index in np.flatnonzero(~small & ~fits):
            cut = tiles.cut(patches[index], self._wide.height_px, self._wide.width_px)
            found, tile = self._read(raw, cut, self._wide)
            parts.append(tiles.join([found[tile == each] for each in range(len(cut))], cut, patches[index]))
            owners.append(np.full(len(parts[-1]), index))
        return Detections.join(parts), np.concatenate(owners)

    @timed("pack")
    def with_mirrors(self, raw: Image, boxes: Floats, scores: Floats) -> Floats:
        """The mean of `scores` and of those that the item in the middle of each box gets in two mirrors. A box that
        is too large to pack, or leaves the frame, keeps its own."""
        if self._rescaler:
            raw, boxes = self._rescaler.rescale(raw, boxes)
        patches, usable = self._patches(boxes, whole=True)
        both = patches.take(np.concatenate([usable, usable]), axis=0)
        found, patch = self._read(raw, both, self._narrow, mirrored=True)
        return _with_mirrored(np.array(scores, np.float32, order="C"), usable, both, found.boxes, found.scores, patch)

    def _patches(self, boxes: Floats, whole: bool = False) -> tuple[Ints, Ints]:
        narrow = self._narrow.width_px, self._narrow.height_px
        return _patches_of(np.ascontiguousarray(boxes, np.float64), *self._frame_px, *narrow, whole)

    def _read(self, raw: Image, patches: Ints, canvases: _Canvases, mirrored: bool = False) -> tuple[Detections, Ints]:
        """If `mirrored`, the first half of the patches is turned upside down, and the rest from left to right."""
        parts = [
            decode(canvas.finish(), placed, canvases.height_px, canvases.width_px)
            for canvas, placed in self._started(raw, patches, canvases, mirrored)
        ]
        if not parts:
            return Detections(np.zeros((0, 4)), np.zeros((0, self._classes), np.float32)), np.zeros(0, np.int64)
        boxes, scores, numbers = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return Detections(boxes, scores), numbers

    def _started(self, raw: Image, patches: Ints, canvases: _Canvases, mirrored: bool) -> Iterator[tuple[Canvas, Ints]]:
        """Running canvases, with their placed patches. One is given up only when no set is free."""
        all_placed, sheets = shelve(np.ascontiguousarray(patches, np.int64), canvases.width_px, canvases.height_px)
        running: deque[tuple[Canvas, Ints]] = deque()
        for first, end, _, height_px in sheets.tolist():
            canvases.turns.rotate()
            canvas, placed = canvases.turns[0], all_placed[first:end]
            rows = canvas.heights[bisect_left(canvas.heights, height_px)]
            lay(raw, placed, canvases.bare, canvases.raw[:rows], mirrored=len(patches) // 2 * mirrored)
            self._format.to_rgb(canvases.raw[:rows], canvas.pixels[:rows])
            canvas.start(rows)
            running.append((canvas, placed))
            if len(running) == len(canvases.turns):
                yield running.popleft()
        yield from running


@kernel()
def _patches_of(
    boxes: Boxes, width_px: int, height_px: int, most_width_px: int, most_height_px: int, whole: bool
) -> tuple[Table, Indices]:
    """Each box's even corners within a frame. Then which patches are within this size, and `whole` if that is asked."""
    patches, usable, count = np.empty((len(boxes), 4), np.int64), np.empty(len(boxes), np.int64), 0
    for index in range(len(boxes)):
        is_cut = False
        for edge in range(4):
            corner = int(boxes[index, edge] + _OUTWARDS[edge]) & ~1
            patches[index, edge] = min(max(corner, 0), height_px if edge % 2 else width_px)
            is_cut |= patches[index, edge] != corner
        left, top, right, low = window_at(patches, index, 0)
        usable[count] = index
        count += right - left <= most_width_px and low - top <= most_height_px and not (whole and is_cut)
    return patches, usable[:count]


@kernel()
def _with_mirrored(
    means: Plane, usable: Indices, patches: Table, boxes: Boxes, scores: Plane, numbers: Indices
) -> Plane:
    """Each of the `usable` rows of `means` has two patches, and takes in the best finding in the middle of each."""
    central, best = np.empty(len(patches), np.int64), np.zeros(len(patches), np.float32)
    for index, number in enumerate(numbers):
        left, top, right, low = window_at(patches, number, 0)
        across = abs(boxes[index, 0] + boxes[index, 2] - left - right) / (right - left)
        along = abs(boxes[index, 1] + boxes[index, 3] - top - low) / (low - top)
        score = scores[index, best_class(scores, index)]
        if max(across, along) < 1 / 3 and score > best[number]:
            central[number], best[number] = index, score
    for number, index in enumerate(usable):
        for column in range(means.shape[1]):
            for patch in (number, number + len(usable)):
                means[index, column] += scores[central[patch], column] if best[patch] else 0
            means[index, column] /= 3
    return means
