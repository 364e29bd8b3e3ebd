"""Chooses the frames of a belt line that are worth inspecting: as few as cover the belt in time."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from sorter.camera.frames import DamagedFrame, Frame, FrameSource
from sorter.camera.tally import lost_frames
from sorter.config.line import LineFile
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.images import Floats, Image
from sorter.core.items import Inspected, Item, NotInspected, Place, Result
from sorter.engine.interface import Engine
from sorter.schedule.deadline import lead_mm
from sorter.vision.belt.inspection import Inspection
from sorter.vision.grid import Grid
from sorter.vision.state import PlainState, as_plain, restore_into
from sorter.vision.view.calibration import Calibration
from sorter.vision.view.motion import MotionCheck

_SILENT_VIEWS = 1.5


@dataclass
class _State:
    held: Frame | None = None
    held_is_inspected: bool = False
    last_frame_mm: float | None = None
    step_mm: float = 0


class BeltInspector:
    """Holds the newest frame back. It is inspected only when the next one no longer shows the first
    uninspected belt, or when that belt nears an outlet. Skipped frames are never decoded or demosaiced."""

    chooses_frames = True
    defect_views = None

    def __init__(self, config: LineFile, source: FrameSource, engine: Engine) -> None:
        self._source, self.grid = source, Grid(config, source.format)
        self._calibration, self._motion = Calibration(config, self.grid), MotionCheck(config, self.grid)
        self.inspection = Inspection(config, self.grid, engine, self._calibration)
        self.colour_meter = self.inspection.colour_meter
        self._outlets, self._verdict_ms = config.outlets, config.vision.verdict_ms
        self.speed_mm_s = config.line.speed_mm_s
        self.belt_mm = -math.inf
        self._state = _State()
        self._lead = -1.0, 0.0
        self.inspections = 0
        self.in_view: tuple[float, Image] | None = None

    @property
    def warnings(self) -> list[Alarm]:
        inspection = self.inspection
        others = inspection.following.warning, inspection.audit.state.warning, self._calibration.state.warning
        of_product = inspection.ownership.stacking.warning, inspection.matching.warning
        return [*inspection.health.warnings, *filter(None, (*of_product, *others))]

    @property
    def set_aside(self) -> dict[str, int]:
        return dict(self.inspection.state.set_aside)

    @property
    def traced(self) -> dict[Place, Floats]:
        return self.inspection.traced

    @property
    def masks(self) -> list[Image]:
        foreground = self.inspection.segmenter.foreground
        return [foreground.mask, foreground.shadow]

    def state(self) -> PlainState:
        plain: PlainState = as_plain(self._states())
        return plain

    def restore(self, state: PlainState) -> None:
        restore_into(self._states(), state)
        self.inspection.segmenter.background.derive_limits()

    def _states(self) -> dict[str, object]:
        own = {"belt": self._state, "calibration": self._calibration.state, "motion": self._motion.state}
        return own | self.inspection.states()

    def measure_items(self, wanted: bool) -> None:
        self.inspection.measuring = wanted

    def measure_sample(self, items: list[Item], most: int) -> list[Item]:
        return self.inspection.measure_sample(self.in_view[1], items, most) if self.in_view else items

    def prepare(self, engine: Engine) -> Callable[[], None]:
        return self.inspection.prepare(engine)

    def rest_model(self, resting: bool) -> None:
        self.inspection.state.model_rests = resting

    def postpone_audits(self, must_wait: Callable[[], bool]) -> None:
        self.inspection.audit.must_wait = must_wait

    def relearn(self) -> None:
        self.inspection.segmenter.state.learned_at_mm = None
        self._calibration.state.same_exposure = False

    def offer(self, frame: Frame) -> Iterator[Result]:
        grid, state, held_mm = self.grid, self._state, self._held_mm
        complete_mm = frame.belt_mm + grid.lag_mm
        state.last_frame_mm = max(complete_mm, self.belt_mm)  # It may have waited for an inspection.
        leaving_mm = frame.belt_mm - grid.length_mm / 2 + grid.cell_mm
        overlap_mm = self.inspection.following.overlap_mm
        if frame.belt_mm > held_mm and self.inspection.state.frontier_mm < leaving_mm + overlap_mm:
            yield from self._reach(leaving_mm, overlap_mm)
        unseen_mm = frame.belt_mm - held_mm - grid.length_mm
        if unseen_mm > grid.cell_mm:
            yield lost_frames(f"{unseen_mm:.0f} mm of belt are in no frame")
        if state.held:
            self._source.release(state.held)  # Guard: a skipped frame is released.
        state.held, state.held_is_inspected = frame, False
        state.step_mm = min(frame.belt_mm - held_mm, grid.length_mm) if frame.belt_mm > held_mm else 0
        if self._motion.wants(frame.belt_mm):
            with suppress(DamagedFrame):
                self._check_motion(frame)
            if self._motion.state.fault:
                yield NotInspected(self._motion.state.fault)
        # What nears an outlet is still in this frame, which shows whole what the last one cut.
        must_reach_mm = complete_mm - self._lead_mm
        if leaving_mm <= self.inspection.state.frontier_mm < must_reach_mm:
            yield from self._reach(must_reach_mm, state.step_mm)

    def _check_motion(self, frame: Frame) -> None:
        segmenter = self.inspection.segmenter
        if segmenter.state.learned_at_mm is not None and not self.inspection.following.few_slip:
            problem = segmenter.outline(frame, self._calibration.correct(self._source.pixels(frame)))
            if not problem:
                self._motion.compare(frame.belt_mm, segmenter.foreground.mask)

    def belt_at(self, belt_mm: float) -> Iterator[Result]:
        """An inspection that cannot wait for the next frame is made at once."""
        if self._state.last_frame_mm is None:
            self._state.last_frame_mm = belt_mm
        ahead_mm = max(self._state.last_frame_mm + self._state.step_mm - belt_mm, 0)
        if not self._state.held_is_inspected:
            yield from self._reach(belt_mm - self._lead_mm, ahead_mm)
        if belt_mm - self._state.last_frame_mm > _SILENT_VIEWS * max(self.grid.length_mm, self.grid.block_mm):
            yield NotInspected(alarms.CAMERA_SILENT)

    def finish(self) -> Iterator[Result]:
        yield from self._reach(math.inf)
        if self._state.held:
            self._source.release(self._state.held)
            self._state.held = None

    @property
    def awaits_frame(self) -> bool:
        step_mm = self._state.step_mm
        next_mm = (self._state.last_frame_mm or 0) + step_mm
        return step_mm > self.grid.cell_mm and self.inspection.state.frontier_mm < next_mm + step_mm - self._lead_mm

    @property
    def _lead_mm(self) -> float:
        """It is asked several times for each frame."""
        if self._lead[0] != self.speed_mm_s:
            leads_mm = (lead_mm(each, self.speed_mm_s, self._verdict_ms) for each in self._outlets)
            self._lead = self.speed_mm_s, min(leads_mm)
        return self._lead[1]

    @property
    def _held_mm(self) -> float:
        return self._state.held.belt_mm if self._state.held else math.inf

    def _reach(self, must_reach_mm: float, ahead_mm: float = 0) -> Iterator[Result]:
        """The belt moves `ahead_mm` before there can be a better frame."""
        frame, grid, due_mm = self._state.held, self.grid, must_reach_mm + ahead_mm
        if frame is None:
            return
        if self.inspection.state.frontier_mm >= min(due_mm, frame.belt_mm + grid.length_mm / 2 - grid.cell_mm / 2):
            return
        if frame.belt_mm + grid.length_mm / 2 < self.belt_mm - self._lead_mm:
            return  # All of its verdicts would come too late, and would only make the next inspection's late too.
        self._state.held_is_inspected = True
        self.inspections += 1
        try:
            raw = self._source.pixels(frame)
        except DamagedFrame as damage:
            yield lost_frames(str(damage))
            return
        yield from self._inspect(frame, raw, must_reach_mm, due_mm)

    def _inspect(self, frame: Frame, raw: Image, must_reach_mm: float, due_mm: float) -> Iterator[Result]:
        inspection, calibration = self.inspection, self._calibration
        if inspection.segmenter.state.learned_at_mm is None:
            calibration.try_on(raw)
        if alarm := self._motion.state.fault or calibration.state.refusal:
            yield NotInspected(alarm)
            return
        if calibration.state.fits:  # A recording's first frames then need not be empty.
            frame = frame._replace(known_empty=False)
        raw = calibration.correct(raw)
        self.in_view = frame.belt_mm, raw
        for result in inspection.inspect(frame, raw, must_reach_mm, due_mm):
            yield result
            if isinstance(result, Inspected) and not inspection.following.few_slip:
                self._motion.begin(frame.belt_mm, inspection.segmenter.foreground.mask)
        self.in_view = None
