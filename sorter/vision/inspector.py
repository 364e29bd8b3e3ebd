"""How a line's frames become items. Nothing else differs between belts, trays and rollers."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from statistics import median_low
from typing import Protocol

from sorter.camera.frames import Frame, FrameSource
from sorter.camera.recording import Recording
from sorter.config.line import LineFile
from sorter.core.alarms import Alarm
from sorter.core.compiled import load_kernels
from sorter.core.images import Floats, Image
from sorter.core.items import Item, Place, Result
from sorter.engine.interface import Engine
from sorter.vision.belt.inspector import BeltInspector
from sorter.vision.carriers.defect_views import DefectViews
from sorter.vision.carriers.inspector import CarrierInspector
from sorter.vision.grid import Grid
from sorter.vision.outlines.colour import ColourMeter
from sorter.vision.state import PlainState

_LEAST_PITCH_MM = 20.0
_REGULAR_SHARE = 0.7


class Inspector(Protocol):
    """Takes one camera's frames, and reports stretches of belt with their items. It works as its results are read."""

    grid: Grid
    colour_meter: ColourMeter
    """Each item that is measured gets its `colours` from it."""
    speed_mm_s: float
    """The speed that verdicts must be in time for."""
    belt_mm: float
    """Where the belt is by now. It is minus infinity if the belt waits for the inspections, as in a replay."""
    inspections: int
    in_view: tuple[float, Image] | None
    """The position and pixels of the frame whose result is being read, and only for so long."""

    def offer(self, frame: Frame) -> Iterator[Result]:
        """Takes the frame over, and releases it in time."""

    def belt_at(self, belt_mm: float) -> Iterator[Result]:
        """Between frames, the outlets still come nearer."""

    def finish(self) -> Iterator[Result]:
        """No frame will follow."""

    def state(self) -> PlainState:
        """All that it has learned, between two of those calls. The arrays are its own, and valid until the next."""

    def restore(self, state: PlainState) -> None:
        """From an inspector of the same line file. After `UnfitState`, this one is of no more use."""

    def prepare(self, engine: Engine) -> Callable[[], None]:
        """Makes all that another engine needs, in any thread. What it returns puts that to use, between inspections."""

    def measure_items(self, wanted: bool) -> None: ...

    def measure_sample(self, items: list[Item], most: int) -> list[Item]:
        """Takes the items of the result that is being read. If none was measured, up to `most` of them now are."""

    def rest_model(self, resting: bool) -> None: ...

    def postpone_audits(self, must_wait: Callable[[], bool]) -> None:
        """It is asked in every packed inspection, once the patches are done."""

    def relearn(self) -> None:
        """The background is learned again, as at the start."""

    @property
    def chooses_frames(self) -> bool:
        """Whether the items that it finds decide which frames it reads."""

    @property
    def awaits_frame(self) -> bool:
        """Whether the next frame will be needed as soon as it comes."""

    @property
    def warnings(self) -> list[Alarm]:
        """What is amiss now, though belt is still inspected."""

    @property
    def set_aside(self) -> dict[str, int]:
        """How many things of each kind have been seen and taken for no item."""

    @property
    def traced(self) -> Mapping[Place, Floats]:
        """The outline of each item that the last inspection measured, in the frame's pixels."""

    @property
    def masks(self) -> list[Image]:
        """Of the last inspection: its foreground and, if they are known, its shadows."""

    @property
    def defect_views(self) -> DefectViews | None:
        """None if `in_view` shows each item as it was graded."""


def open_inspector(config: LineFile, source: FrameSource, engine: Engine) -> Inspector:
    load_kernels()
    if not config.has_carriers:
        return BeltInspector(config, source, engine)
    pitch_mm, stored = config.carriers.pitch_mm, getattr(source, "stored", source)  # As a playback has.
    if pitch_mm is None and config.frames_are_pulses and isinstance(stored, Recording):
        pitch_mm = usual_step_mm(stored.positions_mm[2:])
    return CarrierInspector(config, source, engine, pitch_mm)


def usual_step_mm(positions_mm: list[float]) -> float | None:
    """A recording of trays has a frame for each, which gives their pitch if they come evenly."""
    steps_mm = [later - earlier for earlier, later in pairwise(positions_mm) if later - earlier >= _LEAST_PITCH_MM]
    if not steps_mm:
        return None
    usual_mm = median_low(steps_mm)
    regular = sum(abs(step / usual_mm - max(round(step / usual_mm), 1)) < 0.1 for step in steps_mm)
    return usual_mm if regular >= _REGULAR_SHARE * len(steps_mm) else None
