"""Runs the belt, and keeps frames that are evenly spread over the run."""

import time
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2

from sorter.camera.frames import DamagedFrame, Format, Frame, LiveSource
from sorter.camera.sources import open_camera
from sorter.commission.lease import borrowed
from sorter.commission.manual.by_hand import HandLine, by_hand
from sorter.commission.session import CalibrationSession
from sorter.config.camera import CameraConfig
from sorter.config.devices import NONE
from sorter.control.limits import least_speed_mm_s
from sorter.control.manual import BeltRun, Ending
from sorter.core.errors import Fault
from sorter.core.images import Image
from sorter.devices.profiles import load_profiles

_MOST_FRAMES = 32
_POLL_S = 0.002
_STEADY_OVER_S, _STEADY_SHARE = 0.25, 0.03
_SETTLES_WITHIN_S = 15.0
_SLOW_VIEW_S = 3.0


class KeptFrame(NamedTuple):
    """`belt_mm` is by the line file, which may have the wrong scale and sign."""

    belt_mm: float
    raw: Image
    known_empty: bool


@dataclass
class FrameSeries:
    format: Format
    frames: list[KeptFrame] = field(default_factory=list)
    """The first is from before the belt had reached its speed."""
    speed_share: float = 1
    """The speed at the end, by the line file, against what the drive was set to."""
    _step_mm: float = 1e-3

    def wants(self, frame: Frame) -> bool:
        return not self.frames or abs(frame.belt_mm - self.frames[-1].belt_mm) >= self._step_mm

    def add(self, kept: KeptFrame) -> None:
        self.frames.append(kept)
        if len(self.frames) > _MOST_FRAMES:
            self.frames[1:] = self.frames[2::2]
            self._step_mm = abs(kept.belt_mm - self.frames[1].belt_mm) / (len(self.frames) - 1)

    def grey(self, kept: KeptFrame) -> Image:
        return cv2.cvtColor(self.format.as_rgb(kept.raw), cv2.COLOR_RGB2GRAY)


def capture_series(session: CalibrationSession, views: float, at_set_speed: bool) -> FrameSeries:
    """Over so many of the view's longer side. At the set speed, they count from when the belt has reached it."""
    config = session.config
    with borrowed(config.source.path), closing(open_camera(_free_running(config.camera), config.line)) as camera:
        view_mm = max(camera.format.width_px, camera.format.height_px) * config.camera.mm_per_px
        speed_mm_s, driven = config.line.speed_mm_s, config.drive.profile != NONE
        if driven and not at_set_speed:
            speed_mm_s = max(min(view_mm / _SLOW_VIEW_S, speed_mm_s), least_speed_mm_s(config, load_profiles(config)))
        session.ask_to_move(f"The belt will run at about {speed_mm_s:.0f} mm/s, and no outlet will fire")
        with by_hand(config) as line:
            series = _capture(camera, line, speed_mm_s, views * view_mm / speed_mm_s, at_set_speed)
            line.stop()
    return series


def _free_running(camera: CameraConfig) -> CameraConfig:
    """A trigger that is set by the wrong counts, or by trays, gives too few frames."""
    if camera.scan == "line":
        return camera
    changes = {"trigger": "free", "trigger_every_mm": None, "encoder_pulses_per_mm": None}
    return camera.model_copy(update=changes)


def _capture(camera: LiveSource, line: HandLine, speed_mm_s: float, seconds: float, steady: bool) -> FrameSeries:
    series, problem = FrameSeries(camera.format), "Check it with `sorter doctor`"
    began_s, start_mm = None, line.belt_mm
    line.run(BeltRun(speed_mm_s, _SETTLES_WITHIN_S + seconds))
    while (now_s := time.monotonic()) < (began_s or now_s) + seconds and line.report.ending is Ending.TOLD:
        if began_s is None and (_is_steady(line) if steady else line.belt_mm != start_mm):
            began_s = now_s
        frame = camera.take(line.track, now_s)
        if not isinstance(frame, Frame):
            problem = frame.why if frame else problem
            line.sleep(_POLL_S)
            continue
        try:
            if not series.frames or (began_s and series.wants(frame)):
                series.add(KeptFrame(frame.belt_mm, camera.pixels(frame).copy(), frame.known_empty))
        except DamagedFrame as damage:
            problem = str(damage)
        camera.release(frame)
    if line.report.ending is Ending.STALLED:
        raise Fault("The belt was told to run, but no movement is counted. Check the drive and the encoder's wheel.")
    if began_s is None:
        raise Fault("The belt did not reach a steady speed. Shorten the drive's ramp, and check the encoder's wheel.")
    if line.report.jumps:
        raise Fault("The encoder's count jumped. Check its cable, or set encoder.counts_per_mm ten times higher.")
    if len(series.frames) < 2:
        raise Fault(f"The camera gave next to no frames while the belt ran. {problem[0].upper()}{problem[1:]}.")
    series.speed_share = _speed_mm_s(line, 0, seconds / 2) / speed_mm_s
    return series


def _speed_mm_s(line: HandLine, ago_s: float, over_s: float) -> float:
    latest = line.track.latest
    assert latest
    return abs(line.track.mean_speed_mm_s(latest.host_s - ago_s, min(over_s, 2)))


def _is_steady(line: HandLine) -> bool:
    now, before = (_speed_mm_s(line, ago_s, _STEADY_OVER_S) for ago_s in (0, _STEADY_OVER_S))
    return abs(now - before) < _STEADY_SHARE * now
