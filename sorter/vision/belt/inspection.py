"""One inspection at a belt: from a raw frame to the items in it that no earlier inspection reported.

Whatever the upstream edge cuts waits for a later inspection, and the inspected stretch ends where it starts.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from sorter.camera.frames import Frame
from sorter.config.line import LineFile
from sorter.core import alarms
from sorter.core.images import Floats, Image, Ints
from sorter.core.items import REASONS, UNFAMILIAR, Inspected, Item, NotInspected, Place, whole_items
from sorter.engine.findings import Detections
from sorter.engine.interface import Engine
from sorter.vision.belt.following import Following
from sorter.vision.belt.health import ViewHealth
from sorter.vision.belt.tracks import tracks_of
from sorter.vision.boxes import grown
from sorter.vision.evidence.audit import Audit
from sorter.vision.evidence.interface import Evidence, InspectedFrame, ItemOutline, MeasuresAlone
from sorter.vision.evidence.kinds import open_evidence
from sorter.vision.evidence.matching import Matching
from sorter.vision.grid import Grid
from sorter.vision.outlines.colour import ColourMeter, gains_between, viewing_of
from sorter.vision.outlines.foreground import SPECKS
from sorter.vision.outlines.measures import measure
from sorter.vision.outlines.outlines import DOUBTS, IS_BLIND, Outlines
from sorter.vision.outlines.ownership import Ownership
from sorter.vision.outlines.pairs import UsualSize
from sorter.vision.outlines.palette import Palette
from sorter.vision.outlines.segmenter import Segmenter
from sorter.vision.outlines.tracer import Tracer
from sorter.vision.view.calibration import Calibration

_MOST_DIM_ITEMS = 3  # A few in a row may be dark ones, or stains. More mean that others may not show at all.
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
        self.audit = Audit(config.vision, grid.length_mm)
        self.matching = Matching()
        self._evidence = open_evidence(engine, grid, self.matching, self.audit)
        self.segmenter = Segmenter(config, grid, calibration, self._survey)
        self.health = ViewHealth(config.vision, grid, self.segmenter, calibration)
        self.following = Following(grid)
        self.ownership = Ownership(grid, self.segmenter.foreground, self.segmenter.picture)
        self._usual_size = UsualSize()
        self.colour_meter = ColourMeter(grid.format, viewing_of(grid.mm_per_px))
        self._tracer = Tracer(grid, self.segmenter.background, self.segmenter.foreground, self.colour_meter.glance)
        self.measuring = False
        """Whether items are measured, which they always are unless a detector locates them."""
        self.traced: dict[Place, Floats] = {}
        """The outline of each item that the last inspection measured, in the frame's pixels."""
        self._unmeasured: tuple[Outlines, list[int]] | None = None
        """The last inspection's outlines with the index of each item's, unless it measured them."""
        self.state = InspectionState(engine.model.names)

    def states(self) -> dict[str, object]:
        return self.segmenter.states() | {
            "inspection": self.state,
            "audit": self.audit.state,
            "matching": self.matching,
            "health": self.health.state,
            "texture": self.health.texture.state,
            "blind_strips": self.health.blind.state,
            "following": self.following.state,
            "palette": self.ownership.palette,
            "stacking": self.ownership.stacking,
            "usual_size": self._usual_size,
        }

    def prepare(self, engine: Engine) -> Callable[[], None]:
        evidence = open_evidence(engine, self._grid, self.matching, self.audit)

        def use() -> None:
            if engine.model.names != self.state.classes:
                self.ownership.palette = Palette()
            self._evidence, self.state.classes = evidence, engine.model.names
            self.audit.hasten()
            self.matching.forget()

        return use

    def inspect(
        self, frame: Frame, raw: Image, must_reach_mm: float, due_mm: float
    ) -> Iterator[Inspected | NotInspected]:
        """What starts before `must_reach_mm` cannot wait, and is reported even if the edge cuts it. In a cut
        blob that starts before `due_mm`, the items that are whole do not wait for the one that is not."""
        grid, segmenter, foreground = self._grid, self.segmenter, self.segmenter.foreground
        if problem := segmenter.segment(frame, raw):
            yield problem  # Guard: could not look is not found nothing.
            return
        evidence = MeasuresAlone() if self.state.model_rests else self._evidence
        seen = InspectedFrame(frame.belt_mm, raw, segmenter.background.lighting.colour)
        blobs, front_row = foreground.blobs, grid.row_at(frame.belt_mm, self.state.frontier_mm)
        wanted = self.following.advance(frame.belt_mm, blobs, front_row)
        waits = wanted & (blobs.boxes[:, 3] == grid.rows) & (blobs.boxes[:, 1] >= grid.row_at(frame.belt_mm, due_mm))
        wanted &= ~waits
        found = evidence.locate_items(seen, blobs, wanted, max(front_row, 0))
        vouches_mm = self.health.vouches_mm(frame, raw, self._surely_product(evidence, found))
        if isinstance(vouches_mm, NotInspected):
            yield segmenter.disbelieve(frame, vouches_mm)
            return
        usual_cells = 0.0
        if not self._evidence.locates:
            self._usual_size.learn(blobs.areas.compress(wanted))
            usual_cells = self._usual_size.cells
        outlines = self.ownership.share_out(found, wanted, usual_cells * evidence.is_taught)
        items, indices, waiting_rows = self._new_items(seen, outlines, grid.row_at(frame.belt_mm, must_reach_mm))
        self.traced, self._unmeasured = {}, (outlines, indices)
        if self.measuring or not self._evidence.locates:
            self._unmeasured = None
            self._measure_and_classify(evidence, seen, outlines, items, indices)
        waiting_rows += blobs.boxes[:, 1].compress(waits).tolist()
        from_mm, to_mm = self._advance_frontier(frame.belt_mm, waiting_rows, vouches_mm, must_reach_mm)

        dim_items = self.health.dim_items(len(items))
        if dim_items or self.health.is_too_blurred:
            items = [item._replace(scores=(), measures=None) for item in items]  # They mean little in such a picture.
        elif evidence.knows_its_product:
            _mark_unfamiliar(items)
        segmenter.believe(frame, lit=not segmenter.background.lighting.is_dark or (bool(items) and not dim_items))
        if dim_items > _MOST_DIM_ITEMS:  # Guard: the lamp fails over a black belt.
            yield Inspected(to_mm, to_mm, items)
            yield NotInspected(alarms.DARK_VIEW)
            return
        from_row, to_row = grid.row_at(frame.belt_mm, from_mm), grid.row_at(frame.belt_mm, to_mm)
        self.state.set_aside += foreground.set_aside(from_row, to_row)
        self.health.passed(raw, to_mm - from_mm, outlines, usual_cells)
        yield Inspected(from_mm, to_mm, items + self._blind_strips(from_mm, to_mm))

    def _survey(self, frame: Frame, raw: Image) -> Floats:
        seen = InspectedFrame(frame.belt_mm, raw, self.segmenter.background.lighting.colour)
        return self._evidence.locate_all(seen).boxes

    def _advance_frontier(
        self, frame_mm: float, waiting_rows: list[float], vouches_mm: float, must_reach_mm: float
    ) -> tuple[float, float]:
        """Returns the stretch that this inspection stands for."""
        grid, frontier_mm = self._grid, self.state.frontier_mm
        view_from_mm, view_to_mm = frame_mm - grid.length_mm / 2, frame_mm + grid.length_mm / 2
        from_mm = view_from_mm if frontier_mm < view_from_mm - grid.cell_mm else frontier_mm
        to_mm = grid.row_mm(frame_mm, min(waiting_rows)) if waiting_rows else view_to_mm
        to_mm = min(to_mm, max(from_mm + vouches_mm, must_reach_mm))
        self.state.frontier_mm = max(to_mm, from_mm)
        return from_mm, self.state.frontier_mm

    def _surely_product(self, evidence: Evidence, found: Detections) -> Floats:
        if evidence.locates:
            return found.boxes.compress(found.best >= 0.8, axis=0)
        blobs = self.segmenter.foreground.blobs
        return blobs.boxes.compress(blobs.areas >= 4 * self._grid.least_cells, axis=0).astype(float)

    def _new_items(
        self, frame: InspectedFrame, outlines: Outlines, must_row: float
    ) -> tuple[list[Item], list[int], list[float]]:
        """With the index of each one's outline, and the first row of each item that waits."""
        boxes, classified = outlines.boxes, len(outlines.scores)
        tracks = tracks_of(outlines, self.segmenter.picture, self.segmenter.foreground.mask)
        for first, end in self.health.blind.state.strips:
            outlines.doubts[(boxes[:, 0] < end + _BESIDE_A_STRIP) & (boxes[:, 2] > first - _BESIDE_A_STRIP)] = IS_BLIND
        old, moved, continues, *_ = self.following.recognise(tracks)
        waits = tracks.unfinished & ~old & (boxes[:, 1] >= must_row)
        new, whole = ~(old | waits), tracks.whole & ~continues
        # The grid cannot tell the smallest items from the largest specks.
        small = (new & whole & (outlines.areas <= 1.5 * self._grid.least_cells))[classified:].nonzero()[0] + classified
        for number, outline, _ in self._trace(frame.raw, outlines, small):
            if outline.measures.long_mm < _SPECK * self._grid.smallest_mm:
                new[small[number]] = False
                self.state.set_aside[SPECKS] += 1
        sound = whole & (outlines.doubts == 0)
        # Guard: an item is counted twice after a missed detection.
        self.following.remember(tracks._replace(whole=sound), new)

        # One that has slipped is graded again where it is now, and not counted, in case it is another after all.
        new |= moved
        indices = new.nonzero()[0]
        places = self._grid.to_places(frame.belt_mm, boxes.take(indices, axis=0)).tolist()
        items = whole_items(places, outlines.scores.compress(new[:classified], axis=0).tolist())
        odd = (moved | ~sound).take(indices).nonzero()[0]
        facts = (each.take(indices.take(odd)).tolist() for each in (sound, moved | continues, outlines.doubts * whole))
        for number, is_sound, goes_on, doubt in zip(odd.tolist(), *facts, strict=True):
            items[number] = items[number]._replace(seen_whole=is_sound, continues=goes_on, doubt=DOUBTS[doubt])
        return items, indices.tolist(), boxes[:, 1].compress(waits).tolist()

    def _measure_and_classify(
        self, evidence: Evidence, frame: InspectedFrame, outlines: Outlines, items: list[Item], indices: list[int]
    ) -> None:
        measured = self._measure(frame.raw, outlines, items, dict(enumerate(indices)))
        if isinstance(evidence, MeasuresAlone):
            return
        whole = {number: outline for number, outline in measured.items() if items[number].seen_whole}
        for number, (scores, _) in zip(whole, evidence.classify(frame, [*whole.values()]), strict=False):
            items[number] = items[number]._replace(scores=scores)

    def measure_sample(self, raw: Image, items: list[Item], most: int) -> list[Item]:
        """Evenly among those of the last inspection, unless it measured them all."""
        if not self._unmeasured:
            return items
        (outlines, indices), items = self._unmeasured, items.copy()
        self._measure(raw, outlines, items, dict(list(enumerate(indices))[:: len(indices) // most + 1]))
        return items

    def _measure(
        self, raw: Image, outlines: Outlines, items: list[Item], indices: dict[int, int]
    ) -> dict[int, ItemOutline]:
        """Fills in the items that `indices` gives an outline for. Returns the outlines that show, by item."""
        lighting, numbers, shown = self.segmenter.background.lighting, list(indices), {}
        self.colour_meter.set_gains(gains_between(lighting.colour, lighting.first_colour))
        for position, outline, is_marked in self._trace(raw, outlines, np.array([*indices.values()], np.int64)):
            number, (points_px, measures) = numbers[position], outline
            colours = self.colour_meter.measure(raw, points_px, measures.short_mm, is_marked)
            items[number] = Item._make((*items[number][:-2], measures, colours))
            self.traced[items[number].place], shown[number] = points_px, outline
        return shown

    def _trace(self, raw: Image, outlines: Outlines, indices: Ints) -> Iterator[tuple[int, ItemOutline, bool]]:
        """For each that shows: its place in `indices`, its outline, and whether it may have a colour of a rule's."""
        if not len(indices):
            return
        grid, owners = self._grid, self.ownership.cells_of(outlines, indices)
        for number, traced in enumerate(
            self._tracer.trace(raw, outlines.boxes.take(indices, axis=0), owners, indices + 1)
        ):
            if traced:
                points_px, rgb, is_marked = traced
                yield number, ItemOutline(points_px, measure(grid.flattened(points_px), rgb, grid.mm_per_px)), is_marked

    def _blind_strips(self, from_mm: float, to_mm: float) -> list[Item]:
        """Each gets air along all of the stretch. Nothing says how many items that is, so none is counted."""
        items = []
        for first, end in self.health.blind.state.strips if to_mm > from_mm else ():
            left_mm, _, right_mm, _ = grown(np.array([first, 0, end, 0]), _BESIDE_A_STRIP) * self._grid.cell_mm
            place = Place(
                (from_mm + to_mm) / 2, float(left_mm + right_mm) / 2, to_mm - from_mm, float(right_mm - left_mm)
            )
            items.append(Item(place, (), seen_whole=False, continues=True, doubt=DOUBTS[IS_BLIND]))
        return items


def _mark_unfamiliar(items: list[Item]) -> None:
    """Those that have no class, which come last, unless they are in doubt for another reason."""
    for number in reversed(range(len(items))):
        if items[number].scores:
            return
        if items[number].seen_whole:
            items[number] = items[number]._replace(doubt=REASONS[UNFAMILIAR])
