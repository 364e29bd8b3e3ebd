"""Runs the model on patches of a frame, at full detail.

Raw patches are copied side by side, and demosaiced in one pass straight into the engine's input. Each has even
corners, in the frame and on the canvas, which keeps the Bayer phase.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.camera.raw import shape_of
from sorter.core.images import Floats, Image, Ints
from sorter.core.items import FAINTEST_SCORE
from sorter.core.stopwatch import timed
from sorter.engine.findings import Detections, peaks
from sorter.engine.interface import USUAL_CANVAS_PX, Canvas, Engine
from sorter.vision.evidence import tiles
from sorter.vision.evidence.rescaler import Rescaler
from sorter.vision.evidence.shelves import Shelf, shelve, stack

_OUTWARDS = np.array([0.01, 0.01, 1.5, 1.5])  # So that rounding down to even corners cuts nothing off.
_SAME_LEVELS = 4
_ROW_KEY = 2**16  # Wider than any canvas.
_TO_LEAST, _TO_MOST = np.diag([1, 1, 0, 0]), [[0, 0, 1, 0], [0, 0, 0, 1], [-2, 0, 2, 0], [0, -2, 0, 2]]
_TO_BOUNDS, _SLACK_PX = np.array([*_TO_LEAST, *_TO_MOST], np.float32), np.array([[0]] * 6 + [[64]] * 2, np.float32)
"""From a patch to the least and the most centre and size of what it can show. A box of any size would account for
whatever lies around its item, and hold a valve open for its whole length."""

_Placed = list[int]
"""Six numbers for each patch on a canvas: its left, top and right there, its shift to the frame, and its number."""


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
        self._format, self._frame_px = format, np.array([format.width_px, format.height_px] * 2) & ~1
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
        patches = np.minimum(np.maximum(boxes + _OUTWARDS, 0).astype(int) & ~1, self._frame_px)
        small = self._narrow.hold(patches)
        if small.all():
            return self._read(raw, patches, self._narrow)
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
        patches = (boxes + _OUTWARDS).astype(int) & ~1
        in_frame = ((patches >= 0) & (patches <= self._frame_px)).all(axis=1)
        usable = (self._narrow.hold(patches) & in_frame).nonzero()[0]
        both = patches.take(np.concatenate([usable, usable]), axis=0)
        found, patch = self._read(raw, both, self._narrow, mirrored=True)
        own = both.take(patch, axis=0)
        across, along = (np.abs(found.centres * 2 - own[:, :2] - own[:, 2:]) / (own[:, 2:] - own[:, :2])).T
        central = (np.maximum(across, along) < 1 / 3).nonzero()[0]
        weakest_first = central.take(found.best.take(central).argsort())
        mirrored = np.zeros((2 * len(usable), self._classes), np.float32)
        mirrored[patch.take(weakest_first)] = found.scores.take(weakest_first, axis=0)
        means = scores.copy()
        means[usable] = (scores.take(usable, axis=0) + mirrored[: len(usable)] + mirrored[len(usable) :]) / 3
        return means

    def _read(self, raw: Image, patches: Ints, canvases: _Canvases, mirrored: bool = False) -> tuple[Detections, Ints]:
        """If `mirrored`, the first half of the patches is turned upside down, and the rest from left to right."""
        columns, owners = [np.zeros((4 + self._classes, 0), np.float32)], [np.zeros(0, int)]
        bounds = _TO_BOUNDS @ patches.T.astype(np.float32) + _SLACK_PX
        for canvas, placed in self._started(raw, patches, canvases, mirrored):
            seen = peaks(canvas.finish(), FAINTEST_SCORE)
            table = np.array(placed).reshape(-1, 6).T
            # The last patch that starts before a centre, on the last shelf that starts above it.
            shelf_tops = table[1].take(table[1].searchsorted(seen[1], "right") - 1)
            which = (table[1] * _ROW_KEY + table[0]).searchsorted(shelf_tops * _ROW_KEY + seen[0], "right") - 1
            own = table.take(which, axis=1)
            seen[:2] += own[3:5]
            own_bounds, boxes = bounds.take(own[5], axis=1), seen[:4]
            inside = np.logical_and.reduce((boxes >= own_bounds[:4]) & (boxes < own_bounds[4:])).nonzero()[0]
            columns.append(seen.take(inside, axis=1))
            owners.append(own[5].take(inside))
        return Detections.of(np.concatenate(columns, axis=1)), np.concatenate(owners)

    def _started(
        self, raw: Image, patches: Ints, canvases: _Canvases, mirrored: bool
    ) -> Iterator[tuple[Canvas, _Placed]]:
        """Running canvases. One is given up only when no set is free."""
        if not len(patches):
            return
        widths, heights = (patches[:, 2:] - patches[:, :2]).T
        order = np.lexsort((-widths, -heights))
        numbered = np.concatenate([patches.take(order, axis=0), order[:, None]], axis=1).tolist()
        running: deque[tuple[Canvas, _Placed]] = deque()
        for shelves in stack(shelve(numbered, canvases.width_px, int(widths.min())), canvases.height_px):
            canvases.turns.rotate()
            placed, rows = self._pack(raw, shelves, canvases)
            canvas = canvases.turns[0]
            if mirrored:
                for x, y, right, number in zip(placed[::6], placed[1::6], placed[2::6], placed[5::6], strict=True):
                    pixels = canvas.pixels[y : y + heights[number], x:right]
                    cv2.flip(pixels, 2 * number // len(patches), pixels)
            canvas.start(rows)
            running.append((canvas, placed))
            if len(running) == len(canvases.turns):
                yield running.popleft()
        yield from running

    def _pack(self, raw: Image, shelves: list[Shelf], canvases: _Canvases) -> tuple[_Placed, int]:
        """Fills the canvas whose turn it is. Returns what lies where, and the rows to run."""
        canvas, y = canvases.turns[0], 0
        rows = canvas.heights[bisect_left(canvas.heights, sum(shelf.height_px for shelf in shelves))]
        mosaic = canvases.raw[:rows]
        canvases.raw.reshape(-1, *canvases.bare.shape)[: (rows + 1) // 2] = canvases.bare
        placed: _Placed = []
        for shelf in shelves:
            x = 0
            for left, top, right, low, number in shelf.patches:
                end = x + right - left
                mosaic[y : y + low - top, x:end] = raw[top:low, left:right]
                placed += x, y, end, left - x, top - y, number
                x = end
            y += shelf.height_px
        self._format.to_rgb(mosaic, canvas.pixels[:rows])
        return placed, rows
