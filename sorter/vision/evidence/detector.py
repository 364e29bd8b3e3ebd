"""Gets a detector's findings for the blobs of a frame, from packed patches or from the whole of it."""

from collections.abc import Callable

import numpy as np

from sorter.config.line import Vision
from sorter.core.images import Floats, Image, Ints
from sorter.engine.findings import Detections, areas, overlaps
from sorter.engine.interface import Engine
from sorter.vision.evidence.audit import Audit
from sorter.vision.evidence.naming import look_again, sift
from sorter.vision.evidence.packer import Packer
from sorter.vision.grid import Grid
from sorter.vision.outlines.blobs import Blobs, grown

_MARGIN_CELLS = 0.667  # A blob's box ends half a cell past its last sample, and an item can reach up to the next.
_TIGHT_MARGIN_CELLS = 0.333
_CONTEXT_ROWS = 8
_WORTH_PACKING = 0.8


class Detector:
    """Its findings are in cells. With no model it has none."""

    def __init__(self, options: Vision, grid: Grid, engine: Engine) -> None:
        self._grid = grid
        self.audit = Audit(grid.length_mm, options.audit_every_mm, options.mode == "whole")
        self.audit_must_wait: Callable[[], bool] = lambda: False
        self.audit.hasten()
        self._packer = Packer(engine, grid.format, grid.zoom_for(engine.model))

    def prepare(self, engine: Engine) -> Callable[[], None]:
        """Makes the engine's canvases, in any thread. What it returns puts them to use."""
        packer = Packer(engine, self._grid.format, self._grid.zoom_for(engine.model))

        def use() -> None:
            self._packer = packer
            self.audit.hasten()

        return use

    @property
    def names(self) -> tuple[str, ...]:
        """Of the model's classes. There are none with no model."""
        return self._packer.model.names

    def survey(self, raw: Image, belt: Floats) -> Floats:
        """The boxes of the items in a whole frame, whatever the background model makes of it."""
        self._packer.set_belt_colour(belt)
        return sift(self._read(raw, np.array([[-1, -1, self._grid.columns + 1, self._grid.rows + 1]]))[0]).boxes

    def detect(
        self, frame_mm: float, raw: Image, blobs: Blobs, wanted: Ints, belt: Floats, from_row: float
    ) -> Detections:
        """For the blobs that are `wanted`. The belt has the colour `belt`, and is inspected up to `from_row`."""
        if not self.names:
            return Detections(np.zeros((0, 4)), np.zeros((0, 1), np.float32))
        self._packer.set_belt_colour(belt)
        found = self._first_look(frame_mm, raw, blobs, wanted, from_row)
        look_again(found, self._packer, raw, self._grid.to_pixels)
        return found

    def _first_look(self, frame_mm: float, raw: Image, blobs: Blobs, wanted: Ints, from_row: float) -> Detections:
        grid, labels = self._grid, wanted.nonzero()[0]
        margin_cells = _TIGHT_MARGIN_CELLS if self._packer.model.packs_tightly else _MARGIN_CELLS
        patches = grown(blobs.boxes.take(labels, axis=0), margin_cells)
        first_row = min(from_row, patches[:, 1].min(initial=grid.rows)) - _CONTEXT_ROWS
        band = np.array([[-1, max(first_row, -1), grid.columns + 1, grid.rows + 1]])
        if self.audit.whole_frames or areas(patches).sum() > _WORTH_PACKING * areas(band)[0]:
            return self._whole(raw, band, blobs, wanted)

        found, patch = self._read(raw, patches)
        # A patch shows parts of its neighbours, which have patches of their own.
        packed = sift(found[blobs.under(found.boxes) == labels.take(patch)])
        if self.audit_must_wait() or not self.audit.due(frame_mm):
            return packed
        whole = self._whole(raw, band, blobs, wanted)
        # Of an item that an edge cuts, two runs may fairly say different things.
        first, last = (1, max(from_row, 1)), (grid.columns - 1, grid.rows - 1)
        new = whole[np.flatnonzero(((whole.boxes[:, :2] >= first) & (whole.boxes[:, 2:] <= last)).all(axis=1))]
        self.audit.compare(packed, new, (overlaps(new.boxes, blobs.boxes[blobs.areas > 0]) > 0.5).sum(axis=1) > 0)
        return whole if self.audit.whole_frames else packed

    def _read(self, raw: Image, boxes: Floats) -> tuple[Detections, Ints]:
        found, patch = self._packer.read(raw, self._grid.to_pixels(boxes))
        return Detections(self._grid.from_pixels(found.boxes), found.scores), patch

    def _whole(self, raw: Image, band: Floats, blobs: Blobs, wanted: Ints) -> Detections:
        """A finding on no blob counts too, since the model may see what is too like the belt to be outlined."""
        found = sift(self._read(raw, band)[0])
        labels = blobs.under(found.boxes)
        is_sliver = (found.boxes[:, 1] < band[0, 1] + 1) & (band[0, 1] > 0)  # Of an item that has been reported.
        return found[(wanted.take(labels) | (labels == 0)) & ~is_sliver]
