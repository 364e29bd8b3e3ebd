"""Turns the frames of a line of trays or roller cups into items.

An item is placed by where it lies in a frame whose own position is known, never by the frame's turn. Pulses only
say which chain may be vouched for unseen, because it holds no carrier.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

from sorter.camera.frames import DamagedFrame, Frame, FrameSource
from sorter.camera.recording import Recording
from sorter.camera.tally import lost_frames
from sorter.config.line import LineFile
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.images import Floats, Image
from sorter.core.items import REASONS, UNFAMILIAR, Inspected, Item, NotInspected, Place, Result
from sorter.engine.interface import Engine
from sorter.schedule.chain import Chain
from sorter.schedule.deadline import lead_mm
from sorter.vision.carriers.defect_views import DefectViews
from sorter.vision.carriers.detector import CarrierDetector, ItemView
from sorter.vision.carriers.likeness import Likeness
from sorter.vision.carriers.track import CarrierTrack
from sorter.vision.evidence.interface import InspectedFrame
from sorter.vision.evidence.kinds import open_evidence
from sorter.vision.evidence.matching import Matching
from sorter.vision.grid import Grid
from sorter.vision.outlines.colour import ColourMeter, viewing_of
from sorter.vision.outlines.foreground import SPECKS
from sorter.vision.state import PlainState, as_plain, restore_into
from sorter.vision.view.calibration import Calibration
from sorter.vision.view.motion import MotionCheck

# Shares of a pitch.
_OWN = 0.6  # How far from the middle of its frame a tray's item may lie.
_CENTRED = 0.35
_UNSEEN = 0.25  # On either side of a carrier that no frame shows, this much is purged.
_SILENT = 2.5

MOST_INSPECTIONS_A_VIEW = 16
_LEAST_STEP_MM = 1.0
_SAME_ITEM, _SAME_PIECE = 0.5, 0.05
_EMPTY_FRAMES = 16
_PULSES_JUDGED, _MOST_STRAYS = 20, 5


@dataclass
class _State:
    classes: tuple[str, ...]
    classifies_whole_items: bool
    model_rests: bool = False
    strays: list[bool] = field(default_factory=list)
    """Which of the last pulses fitted no carrier."""
    offset_mm: float | None = None
    """Where trays' items usually lie, from the middle of their frames."""
    tracks: list[CarrierTrack] = field(default_factory=list)
    reported: list[CarrierTrack] = field(default_factory=list)
    shown: list[tuple[float, float]] = field(default_factory=list)
    """Stretches that frames vouch for, and that have not been reported yet."""
    frontier_mm: float = -math.inf
    inspected_at_mm: float = -math.inf
    last_frame_mm: float | None = None
    likeness: Likeness = field(default_factory=Likeness)
    crumbs: int = 0


class CarrierInspector:
    """It inspects each frame as it comes, and reports an item once no later frame can add to what is known of it."""

    chooses_frames = awaits_frame = False

    def __init__(self, config: LineFile, source: FrameSource, engine: Engine, pitch_mm: float | None) -> None:
        self._config, self._source, self._pitch_mm = config, source, pitch_mm
        self.grid = Grid(config, source.format)
        self._detector = CarrierDetector(config, self.grid, pitch_mm)
        self._matching = Matching()
        self._evidence = open_evidence(engine, self.grid, self._matching)
        self._calibration, self._motion = Calibration(config, self.grid), MotionCheck(config, self.grid)
        self._rolls = config.has_rollers
        self._chain = Chain(pitch_mm) if pitch_mm and config.frames_are_pulses else None
        self._step_mm = _LEAST_STEP_MM
        if self.grid.camera.source != "recording" and not config.frames_are_pulses:
            self._step_mm = self.grid.length_mm / MOST_INSPECTIONS_A_VIEW
        self._state = _State(engine.model.names, engine.model.names_whole_items)
        self.speed_mm_s = config.line.speed_mm_s
        self.belt_mm = -math.inf
        self.inspections = 0
        self.in_view: tuple[float, Image] | None = None
        self.defect_views = DefectViews(self.grid)
        self.traced: dict[Place, Floats] = {}
        """Of each reported item that the last frame shows whole."""
        self.colour_meter = ColourMeter(source.format, viewing_of(self.grid.mm_per_px, self.grid.cell_px))
        self._frame_number = -1
        self.relearn()

    def prepare(self, engine: Engine) -> Callable[[], None]:
        evidence, names, state = open_evidence(engine, self.grid, self._matching), engine.model.names, self._state

        def use() -> None:
            self._evidence = evidence
            self._matching.forget()
            for track in state.tracks:
                track.renumber({index: names.index(name) for index, name in enumerate(state.classes) if name in names})
            if names != state.classes:
                state.likeness = Likeness()
            state.classes, state.classifies_whole_items = names, engine.model.names_whole_items

        return use

    @property
    def set_aside(self) -> dict[str, int]:
        """A speck is counted in each inspection that shows it."""
        return {SPECKS: self._state.crumbs} if self._state.crumbs else {}

    @property
    def masks(self) -> list[Image]:
        return [self._detector.backdrop.mask]

    def state(self) -> PlainState:
        plain: PlainState = as_plain(self._states())
        return plain

    def restore(self, state: PlainState) -> None:
        restore_into(self._states(), state)

    def _states(self) -> dict[str, object]:
        pattern = self._detector.pattern
        states = {
            "carriers": self._state,
            "matching": self._matching,
            "calibration": self._calibration.state,
            "motion": self._motion.state,
            "backdrop": self._detector.backdrop.state,
            "pattern": pattern and pattern.state,
            "chain": self._chain,
        }
        return {name: state for name, state in states.items() if state}

    def postpone_audits(self, must_wait: Callable[[], bool]) -> None:
        """There are none."""

    def measure_items(self, wanted: bool) -> None:
        """Carried items always are."""

    def measure_sample(self, items: list[Item], most: int) -> list[Item]:
        return items

    def rest_model(self, resting: bool) -> None:
        self._state.model_rests = resting

    def relearn(self) -> None:
        """From the recording of empty carriers, or else at the next inspection."""
        self._detector.backdrop.forget()
        if self._detector.pattern:
            self._detector.pattern.forget()
        if self._config.carriers.empty:
            self._learn_empty(self._config.resolve(self._config.carriers.empty))

    def _learn_empty(self, path: Path) -> None:
        refusal = partial(self._config.source.error, ("carriers", "empty"))
        with closing(Recording(path, self._config.camera)) as empty:
            if empty.format != self.grid.format:
                raise refusal("its frames are not of the camera's size and kind. Record it again.")
            for frame in islice(empty.frames(), _EMPTY_FRAMES):
                try:
                    raw = empty.pixels(frame)
                    self._calibration.try_on(raw)
                    problem = self._detector.backdrop.learn(self._calibration.correct(raw), empty=True)
                except DamagedFrame as damage:
                    problem = lost_frames(str(damage))
                if problem:
                    raise refusal(f"{problem.why}. Record the empty carriers again.")

    @property
    def warnings(self) -> list[Alarm]:
        strays, pulses = sum(self._state.strays), len(self._state.strays)
        out_of_step = alarms.OUT_OF_STEP(count=strays, pulses=pulses) if strays >= _MOST_STRAYS else None
        return list(filter(None, [out_of_step, self._matching.warning, self._calibration.state.warning]))

    def offer(self, frame: Frame) -> Iterator[Result]:
        self._state.last_frame_mm, steps = frame.belt_mm, None
        if self._chain and not frame.known_empty:
            steps = self._chain.pulse(frame.belt_mm)
            self._state.strays = [*self._state.strays, steps is None][-_PULSES_JUDGED:]
            if steps and steps > 1:
                missed = f"{steps - 1} of the last {steps} carriers had no frame"
                yield lost_frames(f"{missed}. Check their sensor, and the camera's top rate")
        try:
            # A fruit is not shown from another side by a bounce, nor while the chain stands.
            bounced = self._rolls and steps == 0 and len(self._state.strays) > 1
            if frame.known_empty or (frame.belt_mm >= self._state.inspected_at_mm + self._step_mm and not bounced):
                yield from self._inspect(frame, self._source.pixels(frame), in_step=bool(steps))
        except DamagedFrame as damage:
            yield lost_frames(str(damage))
        finally:
            self.in_view = None
            self._source.release(frame)

    def belt_at(self, belt_mm: float) -> Iterator[Result]:
        if self._state.tracks:
            yield from self._report(belt_mm - self._lead_mm)
        if self._state.last_frame_mm is None:
            self._state.last_frame_mm = belt_mm
        if belt_mm - self._state.last_frame_mm > _SILENT * (self._pitch_mm or self.grid.length_mm):
            yield NotInspected(alarms.CAMERA_SILENT)

    def finish(self) -> Iterator[Result]:
        yield from self._report(math.inf)

    @property
    def _lead_mm(self) -> float:
        return min(lead_mm(each, self.speed_mm_s, self._config.vision.verdict_ms) for each in self._config.outlets)

    def _inspect(self, frame: Frame, raw: Image, in_step: bool) -> Iterator[Result]:
        self.inspections += 1
        frame_mm, half_view_mm = frame.belt_mm, self.grid.length_mm / 2
        if self._state.inspected_at_mm == -math.inf:
            self._calibration.try_on(raw)
        raw = self._calibration.correct(raw)
        views = self._find(frame, raw)
        if isinstance(views, NotInspected):
            yield views
            return
        self._state.inspected_at_mm, self.in_view = frame_mm, (frame_mm, raw)
        self._state.crumbs += self._detector.crumbs
        own = views
        if self._chain and not self._rolls:
            own = [each for each in own if abs(each.place.belt_mm - frame_mm) <= _OWN * self._chain.pitch_mm]
        self._state.shown.append(self._vouched(frame_mm, own, in_step))
        self._state.reported = [each for each in self._state.reported if _end_mm(each, 1) > frame_mm - half_view_mm]
        new = [each for each in own if not self._was_reported(each)]
        whole = [each for each in new if each.whole]
        wanted = [] if self._state.model_rests else whole
        others = [each for each in views if not any(each is one for one in wanted)]
        seen = InspectedFrame(frame_mm, raw, self._detector.backdrop.state.colour)
        self._detector.search(self._evidence, seen, wanted, others)
        self._frame_number = frame.number
        self._measure_colours(raw, whole)
        self.defect_views.note(frame_mm, raw, whole, self._state.classes)
        for view in new:
            track = _holding(self._state.tracks, view)
            if not track:
                track = CarrierTrack()
                self._state.tracks.append(track)
            track.add(frame.number, view)
        next_mm = frame_mm + ((1 - _UNSEEN) * self._chain.pitch_mm if self._chain and in_step else 0)
        yield from self._report(max(next_mm - half_view_mm + self.grid.cell_mm, frame_mm - self._lead_mm))

    def _measure_colours(self, raw: Image, views: list[ItemView]) -> None:
        self.colour_meter.set_gains((1 / self._detector.backdrop.light,) * 3)
        for view in views if self.colour_meter.is_needed else ():
            view.colours = self.colour_meter.measure(raw, self.grid.centres_px(view.outline))

    def _find(self, frame: Frame, raw: Image) -> list[ItemView] | NotInspected:
        backdrop, motion = self._detector.backdrop, self._motion
        if self._calibration.state.refusal:
            return NotInspected(self._calibration.state.refusal)
        problem = backdrop.learn(raw, empty=True) if frame.known_empty else None
        views = problem or self._detector.find(frame.belt_mm, raw)
        # A frame for each tray shows nothing move, and `OUT_OF_STEP` watches their pitch.
        if isinstance(views, list) and (self._rolls or not self._config.frames_are_pulses):
            if motion.wants(frame.belt_mm):
                motion.compare(frame.belt_mm, backdrop.mask)
            motion.begin(frame.belt_mm, backdrop.mask)
        return NotInspected(motion.state.fault) if motion.state.fault else views

    def _was_reported(self, view: ItemView) -> bool:
        """A row of touching items can go on beyond the part of it that had to be reported."""
        track, place = _holding(self._state.reported, view), view.place
        slack_mm = min(place.length_mm, place.width_mm) / 4 + self.grid.cell_mm
        # Guard: a stray trigger shifts the trays.
        return track is not None and place.belt_mm + place.length_mm / 2 < _end_mm(track, 1) + slack_mm

    def _vouched(self, frame_mm: float, own: list[ItemView], in_step: bool) -> tuple[float, float]:
        """The stretch in which no item can be centred that this frame does not account for."""
        half_mm = self.grid.length_mm / 2
        if self._rolls or not self._chain:
            return frame_mm - half_mm, frame_mm + half_mm
        pitch_mm = self._chain.pitch_mm
        offsets_mm = [each.place.belt_mm - frame_mm for each in own if each.whole]
        if in_step and offsets_mm:
            usual_mm, offset_mm = self._state.offset_mm, min(offsets_mm, key=abs)
            self._state.offset_mm = offset_mm if usual_mm is None else 0.8 * usual_mm + 0.2 * offset_mm
        offset_mm = self._state.offset_mm or 0
        if in_step and sum(self._state.strays) < 2 and abs(offset_mm) <= min(_CENTRED * pitch_mm, half_mm):
            frame_mm, half_mm = frame_mm + offset_mm, (1 - _UNSEEN) * pitch_mm  # Guard: a tray has no frame.
        else:
            half_mm = min(half_mm, _OWN * pitch_mm)
        return frame_mm - half_mm, frame_mm + half_mm

    def _report(self, due_mm: float) -> Iterator[Inspected]:
        """What starts before `due_mm` cannot wait. Nothing is vouched for from the first item that does."""
        done = [each for each in self._state.tracks if _end_mm(each, -1) < due_mm or (each.views and not self._rolls)]
        self._state.tracks = [each for each in self._state.tracks if each not in done]
        self._state.reported += done
        items = [self._item(each) for each in done]
        in_view = {each.place: each.views.get(self._frame_number) for each in done if self.in_view}
        self.traced = {place: self.grid.centres_px(view.outline) for place, view in in_view.items() if view}
        waits_mm = min((_end_mm(each, -1) for each in self._state.tracks), default=math.inf)
        stretches: list[tuple[float, float]] = []
        for from_mm, to_mm in sorted(self._state.shown):
            from_mm, to_mm = max(from_mm, self._state.frontier_mm), min(to_mm, waits_mm)
            if from_mm < to_mm:
                joins = stretches and from_mm == self._state.frontier_mm
                stretches.append((stretches.pop()[0] if joins else from_mm, to_mm))
                self._state.frontier_mm = to_mm
        self._state.shown = [each for each in self._state.shown if each[1] > self._state.frontier_mm]
        if items and not stretches:
            at_mm = self._state.frontier_mm if self._state.frontier_mm > -math.inf else items[0].place.belt_mm
            stretches.append((at_mm, at_mm))
        for from_mm, to_mm in stretches:  # Verdicts go first, so that no stretch is vouched for without them.
            yield Inspected(from_mm, to_mm, items)
            items = []

    def _item(self, track: CarrierTrack) -> Item:
        """Under a model that classes whole items, one that it does not class is unknown, and not clean."""
        item = track.item(self._config.carriers.views, self._pitch_mm)
        if item.findings is None or not (item.measures and self._state.classes):
            return item
        if self._state.classifies_whole_items:
            return item if any(each.spans(item.place) for each in item.findings) else item._replace(findings=None)
        return item._replace(doubt=REASONS[UNFAMILIAR]) if self._state.likeness.is_unfamiliar(item.measures) else item


def _end_mm(track: CarrierTrack, side: int) -> float:
    return track.place.belt_mm + side * track.place.length_mm / 2


def _holding(tracks: list[CarrierTrack], view: ItemView) -> CarrierTrack | None:
    track = max(tracks, key=lambda each: each.shares(view.place), default=None)
    least = _SAME_ITEM if view.whole or (track and track.views) else _SAME_PIECE
    return track if track and track.shares(view.place) > least else None
