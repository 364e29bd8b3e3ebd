"""A box detector as evidence. It runs on packed patches of a frame, or on the whole of it."""

import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.engine.findings import Detections, areas, overlaps
from sorter.engine.interface import Engine
from sorter.vision.boxes import grown
from sorter.vision.evidence.audit import Audit
from sorter.vision.evidence.interface import Evidence, InspectedFrame
from sorter.vision.evidence.packer import Packer
from sorter.vision.evidence.scoring import confirm_in_mirrors
from sorter.vision.evidence.sifting import one_per_class, sift
from sorter.vision.grid import Grid
from sorter.vision.outlines.blobs import Blobs

_MARGIN_CELLS = 0.667  # A blob's box ends half a cell past its last sample, and an item can reach up to the next.
_TIGHT_MARGIN_CELLS = 0.333
_CONTEXT_ROWS = 8
_WORTH_PACKING = 0.8
_CARRIED_MARGIN_PX = 24
_CERTAIN, _MOST_DOUBTFUL, _AROUND_PX = 0.95, 8, 48


class Detector(Evidence):
    locates = True

    def __init__(self, engine: Engine, grid: Grid, audit: Audit | None) -> None:
        self._grid, self._audit, self.knows_its_product = grid, audit, engine.model.knows_its_product
        self._packer = Packer(engine, grid.format, grid.zoom_for(engine.model), whole_frames=audit is not None)

    def locate_all(self, frame: InspectedFrame) -> Detections:
        self._packer.set_belt_colour(frame.background)
        return sift(self._read(frame.raw, np.array([[-1, -1, self._grid.columns + 1, self._grid.rows + 1]]))[0])

    def locate_items(self, frame: InspectedFrame, blobs: Blobs, wanted: Ints, from_row: float) -> Detections:
        self._packer.set_belt_colour(frame.background)
        found = self._first_pass(frame.belt_mm, frame.raw, blobs, wanted, from_row)
        confirm_in_mirrors(found, self._packer, frame.raw, self._grid.to_pixels)
        return found

    def locate_parts(self, frame: InspectedFrame, items_px: Floats, others_px: Floats) -> list[Detections]:
        self._packer.set_belt_colour(frame.background)
        found, patch = self._packer.read(frame.raw, grown(items_px, _CARRIED_MARGIN_PX))
        # A patch shows the rims of its neighbours too.
        boxes, centres = np.vstack([items_px, others_px]), found.centres[:, None]
        nearest = np.maximum(boxes[:, :2] - centres, centres - boxes[:, 2:]).max(axis=2).argmin(axis=1)
        parts = [one_per_class(found[(patch == index) & (nearest == index)]) for index in range(len(items_px))]
        for each in parts:
            self._confirm_small(frame.raw, each)
        return parts

    def _confirm_small(self, raw: Image, found: Detections) -> None:
        """A small, doubtful finding is run twice more, in mirrors. They may confirm it, and never excuse it."""
        small = (found.boxes[:, 2:] - found.boxes[:, :2]).max(axis=1) < _AROUND_PX
        doubtful = np.flatnonzero(small & (found.best < _CERTAIN))[:_MOST_DOUBTFUL]
        if len(doubtful):
            boxes = grown(np.tile(found.centres[doubtful], 2), _AROUND_PX)
            first = found.scores[doubtful]
            found.scores[doubtful] = np.maximum(first, self._packer.with_mirrors(raw, boxes, first))

    def _first_pass(self, frame_mm: float, raw: Image, blobs: Blobs, wanted: Ints, from_row: float) -> Detections:
        grid, audit, labels = self._grid, self._audit, wanted.nonzero()[0]
        assert audit
        margin_cells = _TIGHT_MARGIN_CELLS if self._packer.packs_tightly else _MARGIN_CELLS
        patches = grown(blobs.boxes.take(labels, axis=0), margin_cells)
        first_row = min(from_row, patches[:, 1].min(initial=grid.rows)) - _CONTEXT_ROWS
        band = np.array([[-1, max(first_row, -1), grid.columns + 1, grid.rows + 1]])
        if audit.state.whole_frames or areas(patches).sum() > _WORTH_PACKING * areas(band)[0]:
            return self._whole(raw, band, blobs, wanted)

        found, patch = self._read(raw, patches)
        # A patch shows parts of its neighbours, which have patches of their own.
        packed = sift(found[blobs.under(found.boxes) == labels.take(patch)])
        if not audit.due(frame_mm):
            return packed
        whole = self._whole(raw, band, blobs, wanted)
        # Of an item that an edge cuts, two runs may fairly say different things.
        first, last = (1, max(from_row, 1)), (grid.columns - 1, grid.rows - 1)
        new = whole[np.flatnonzero(((whole.boxes[:, :2] >= first) & (whole.boxes[:, 2:] <= last)).all(axis=1))]
        audit.compare(packed, new, (overlaps(new.boxes, blobs.boxes[blobs.areas > 0]) > 0.5).sum(axis=1) > 0)
        return whole if audit.state.whole_frames else packed

    def _read(self, raw: Image, boxes: Floats) -> tuple[Detections, Ints]:
        found, patch = self._packer.read(raw, self._grid.to_pixels(boxes))
        return Detections(self._grid.from_pixels(found.boxes), found.scores), patch

    def _whole(self, raw: Image, band: Floats, blobs: Blobs, wanted: Ints) -> Detections:
        """A finding on no blob counts too, since the model may see what is too like the belt to be outlined."""
        found = sift(self._read(raw, band)[0])
        labels = blobs.under(found.boxes)
        is_sliver = (found.boxes[:, 1] < band[0, 1] + 1) & (band[0, 1] > 0)  # Of an item that has been reported.
        return found[(wanted.take(labels) | (labels == 0)) & ~is_sliver]
