"""One look at a belt: from a raw frame to the items in it that no earlier look reported.

Whatever the upstream edge cuts waits for a later look, and the inspected stretch ends where it starts.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from sorter.camera.frames import Frame
from sorter.config.line import LineFile
from sorter.core import alarms
from sorter.core.images import Floats, Image, Ints
from sorter.core.items import BLIND, CUT, REASONS, Inspected, Item, Measures, NotInspected, Place, whole_items
from sorter.engine.findings import Detections
from sorter.engine.interface import Engine
from sorter.vision.belt.following import Following, tracks_of
from sorter.vision.evidence.detector import Detector
from sorter.vision.grid import Grid
from sorter.vision.outlines.blobs import grown
from sorter.vision.outlines.foreground import SPECKS
from sorter.vision.outlines.measures import measure, trace
from sorter.vision.outlines.ownership import Outlines, Ownership
from sorter.vision.outlines.segmenter import Segmenter
from sorter.vision.view.calibration import Calibration
from sorter.vision.view.health import ViewHealth

_MOST_DIM_ITEMS = 3  # A few in a row may be dark ones, or stains. More mean that others may not show at all.
_AT_THE_EDGE = 1.5  # In cells.
_SPECK = 0.9  # Of the smallest item.
_BESIDE_A_STRIP = 1.0


@dataclass
class InspectionState:
    classes: tuple[str, ...]
    model_rests: bool = False
    set_aside: Counter[str] = field(default_factory=Counter)
    frontier_mm: float = -math.inf
    """Every item before this has been reported, or was never in view."""


class Inspection:
    def __init__(self, config: LineFile, grid: Grid, engine: Engine, calibration: Calibration) -> None:
        self._grid = grid
        self.detector = Detector(config.vision, grid, engine)
        self.segmenter = Segmenter(config, grid, calibration, self.detector.survey)
        self.health = ViewHealth(config, grid, self.segmenter, calibration)
        self.following = Following(grid)
        self.ownership = Ownership(grid, self.segmenter.foreground, self.segmenter.picture)
        self.measuring = False
        """Whether items are measured, which they always are with no model."""
        self.traced: dict[Place, Floats] = {}
        """The outline of each item that the last look measured, in the frame's pixels."""
        self.state = InspectionState(self.detector.names)

    def states(self) -> dict[str, object]:
        return self.segmenter.states() | {
            "inspection": self.state,
            "audit": self.detector.audit,
            "health": self.health.state,
            "texture": self.health.texture.state,
            "blind_strips": self.health.blind.state,
            "following": self.following.state,
            "palette": self.ownership.palette,
            "stacking": self.ownership.stacking,
        }

    def look(self, frame: Frame, raw: Image, must_reach_mm: float, due_mm: float) -> Iterator[Inspected | NotInspected]:
        """What starts before `must_reach_mm` cannot wait, and is reported even if the edge cuts it. In a cut
        blob that starts before `due_mm`, the items that are whole do not wait for the one that is not."""
        grid, segmenter, foreground = self._grid, self.segmenter, self.segmenter.foreground
        if problem := segmenter.segment(frame, raw):
            yield problem  # Guard: could not look is not found nothing.
            return
        blobs, front_row = foreground.blobs, grid.row_at(frame.belt_mm, self.state.frontier_mm)
        wanted = self.following.advance(frame.belt_mm, blobs, foreground.mask, front_row)
        waits = wanted & (blobs.boxes[:, 3] == grid.rows) & (blobs.boxes[:, 1] >= grid.row_at(frame.belt_mm, due_mm))
        wanted &= ~waits
        belt = segmenter.background.lighting.colour
        found = Detections(np.zeros((0, 4)), np.zeros((0, 1), np.float32))
        if not self.state.model_rests:
            found = self.detector.detect(frame.belt_mm, raw, blobs, wanted, belt, max(front_row, 0))
        vouches_mm = self.health.vouches_mm(frame, raw, self._surely_product(found))
        if isinstance(vouches_mm, NotInspected):
            yield segmenter.disbelieve(frame, vouches_mm)
            return
        outlines = self.ownership.share_out(found, wanted)
        items, waiting_rows = self._new_items(frame, raw, outlines, grid.row_at(frame.belt_mm, must_reach_mm))

        view_from_mm, view_to_mm = frame.belt_mm - grid.length_mm / 2, frame.belt_mm + grid.length_mm / 2
        from_mm = view_from_mm if self.state.frontier_mm < view_from_mm - grid.cell_mm else self.state.frontier_mm
        waiting_rows += blobs.boxes[:, 1].compress(waits).tolist()
        to_mm = grid.row_mm(frame.belt_mm, min(waiting_rows)) if waiting_rows else view_to_mm
        self.state.frontier_mm = to_mm = max(min(to_mm, max(from_mm + vouches_mm, must_reach_mm)), from_mm)
        if (dim_items := self.health.dim_items(len(items))) or self.health.is_too_blurred:
            items = [item._replace(scores=(), measures=None) for item in items]  # They mean little in such a picture.
        segmenter.believe(frame, lit=not segmenter.background.lighting.is_dark or (bool(items) and not dim_items))
        if dim_items > _MOST_DIM_ITEMS:  # Guard: the lamp fails over a black belt.
            yield Inspected(to_mm, to_mm, items)
            yield NotInspected(alarms.DARK_VIEW)
            return
        aside = foreground.set_aside(*(grid.row_at(frame.belt_mm, each) for each in (from_mm, to_mm)))
        self.state.set_aside += aside
        self.health.passed(raw, to_mm - from_mm, outlines)
        yield Inspected(from_mm, to_mm, items + self._blind_strips(from_mm, to_mm))

    def _surely_product(self, found: Detections) -> Floats:
        if self.detector.names and not self.state.model_rests:
            return found.boxes.compress(found.best >= 0.8, axis=0)
        blobs = self.segmenter.foreground.blobs
        return blobs.boxes.compress(blobs.areas >= 4 * self._grid.least_cells, axis=0).astype(float)

    def _new_items(
        self, frame: Frame, raw: Image, outlines: Outlines, must_row: float
    ) -> tuple[list[Item], list[float]]:
        """With the first row of each that waits."""
        boxes, classified = outlines.boxes, len(outlines.scores)
        cut_left, cut_behind, cut_right, cut_ahead = self._cut(boxes)
        boxes.clip(0, (self._grid.columns, self._grid.rows) * 2, out=boxes)
        for index in (cut_left | cut_right).nonzero()[0].tolist():
            outlines.doubts[index] = CUT
        for first, end in self.health.blind.state.strips:
            beside = (boxes[:, 0] < end + _BESIDE_A_STRIP) & (boxes[:, 2] > first - _BESIDE_A_STRIP)
            outlines.doubts |= dict.fromkeys(beside.nonzero()[0].tolist(), BLIND)
        classes = np.full(len(boxes), -1)
        classes[:classified] = outlines.scores.argmax(axis=1)
        whole = ~(cut_behind | cut_ahead)
        tracks = tracks_of(self.segmenter.picture, boxes, classes, whole, cut_ahead)
        old, moved, continues = self.following.recognise(tracks)
        waits = cut_ahead & ~old & (boxes[:, 1] >= must_row)
        new = ~(old | waits)
        for index in (new & whole & ~continues)[classified:].nonzero()[0] + classified:
            if self._is_speck(raw, outlines, int(index)):
                new[index] = False
                self.state.set_aside[SPECKS] += 1
        whole &= ~continues
        sound = whole.copy()
        sound[list(outlines.doubts)] = False
        # Guard: an item is counted twice after a missed detection.
        self.following.remember(tracks._replace(whole=sound).only(new))

        # One that has slipped is graded again where it is now, and not counted, in case it is another after all.
        new |= moved
        indices = new.nonzero()[0]
        places = self._grid.to_places(frame.belt_mm, boxes.take(indices, axis=0)).tolist()
        items = whole_items(places, outlines.scores.compress(new[:classified], axis=0).tolist())
        for number in (~sound.take(indices)).nonzero()[0].tolist():
            index = int(indices[number])
            doubt = REASONS[outlines.doubts[index]] if whole[index] else ""
            items[number] = items[number]._replace(seen_whole=False, continues=bool(continues[index]), doubt=doubt)
        for number in moved.take(indices).nonzero()[0].tolist():
            items[number] = items[number]._replace(continues=True)
        self.traced = {}
        if self.measuring or not self.detector.names:
            for number, index in enumerate(indices.tolist()):
                if traced := self._measure(raw, outlines, index):
                    self.traced[items[number].place] = traced[1]
                    items[number] = items[number]._replace(measures=traced[0])
        return items, boxes[:, 1].compress(waits).tolist()

    def _cut(self, boxes: Floats) -> Ints:
        """For each edge of the view, in the order of a box's, which items reach it."""
        grid, mask = self._grid, self.segmenter.foreground.mask
        cut: Ints = (boxes * (-1, -1, 1, 1) > np.array([0, 0, grid.columns, grid.rows]) - _AT_THE_EDGE).T.copy()
        for edge, index in np.argwhere(cut).tolist():
            cells, along = (mask[:, 0], mask[0], mask[:, -1], mask[-1])[edge], 1 - edge % 2
            first, end = boxes[index, along::2].tolist()
            beyond = (-boxes[index, edge] if edge < 2 else boxes[index, edge] - (grid.columns, grid.rows)[edge - 2]) > 0
            cut[edge, index] = beyond or cells[max(round(first), 0) : round(end)].any()
        return cut

    def _is_speck(self, raw: Image, outlines: Outlines, index: int) -> bool:
        """The grid cannot tell the smallest items from the largest specks."""
        if np.count_nonzero(outlines.pieces[index - len(outlines.scores)][1]) > 1.5 * self._grid.least_cells:
            return False
        traced = self._measure(raw, outlines, index)
        return traced is not None and traced[0].long_mm < _SPECK * self._grid.smallest_mm

    def _measure(self, raw: Image, outlines: Outlines, index: int) -> tuple[Measures, Floats] | None:
        """With the outline, in the frame's pixels."""
        grid, segmenter = self._grid, self.segmenter
        box, own = self.ownership.cells_of(outlines, index)
        window, cells = np.s_[box[1] : box[3], box[0] : box[2]], own > 0
        belt, light = segmenter.background.colours(window), segmenter.background.light[window][cells]
        coloured = segmenter.foreground.coloured[window][cells]
        # A dark, grey item cannot be told from its shadow.
        is_shade = np.count_nonzero((light < 1) & (coloured == 0)) > len(light) / 2
        traced = trace(grid, raw, box, own, belt, 1 if is_shade else segmenter.foreground.shadows.depth)
        if not traced:
            return None
        points, colour, sample_px = traced
        return measure(grid.flattened(points) * grid.mm_per_px, colour, sample_px * grid.mm_per_px), points

    def _blind_strips(self, from_mm: float, to_mm: float) -> list[Item]:
        """Each gets air along all of the stretch. Nothing says how many items that is, so none is counted."""
        items = []
        for first, end in self.health.blind.state.strips if to_mm > from_mm else ():
            left_mm, _, right_mm, _ = grown(np.array([first, 0, end, 0]), _BESIDE_A_STRIP) * self._grid.cell_mm
            place = Place(
                (from_mm + to_mm) / 2, float(left_mm + right_mm) / 2, to_mm - from_mm, float(right_mm - left_mm)
            )
            items.append(Item(place, (), seen_whole=False, continues=True, doubt=REASONS[BLIND]))
        return items
