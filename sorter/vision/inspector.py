"""Chooses how a line's frames become items. Nothing else differs between belts, trays and rollers."""

from itertools import pairwise
from statistics import median_low

from sorter.camera.frames import FrameSource
from sorter.camera.recording import Recording
from sorter.config.line import LineFile
from sorter.engine.interface import Engine
from sorter.vision.belt.inspector import BeltInspector
from sorter.vision.carriers.inspector import CarrierInspector

Inspector = BeltInspector | CarrierInspector

_LEAST_PITCH_MM = 20.0
_REGULAR_SHARE = 0.7


def open_inspector(config: LineFile, source: FrameSource, engine: Engine) -> Inspector:
    if config.line.kind == "belt":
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
