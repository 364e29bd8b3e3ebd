"""The step that compares the image's own motion with what the encoder, or the drive, says of it."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np

from sorter.commission.calibrate.frame_series import FrameSeries, capture_series
from sorter.commission.session import CalibrationSession, Step
from sorter.config.camera import LensConfig, Travel
from sorter.config.devices import NONE
from sorter.config.line import LineFile
from sorter.config.toml_file import Key
from sorter.core.errors import Fault
from sorter.core.images import Floats, Image
from sorter.vision.grid import Grid
from sorter.vision.lens import Flattener, travel_of

_LEAST_MOVED_PX = 100
_MOST_SCATTER = 0.01  # Of the distance moved.
_AXES = {"down": 90, "up": -90, "right": 0, "left": 180}

_VIEWS = 1.5
_LEAST_FRAMES = 5  # Fewer might agree by chance.
_POINTS, _LEAST_POINTS = 300, 4
_LEAST_CONTRAST = 25  # Grey levels. The belt's own grain lies lower than product, and so seems slower.
_LEVELS = 2
_STREW = "Strew product that will not roll along the belt, from the camera back to the feeder."
_POUR = "Have someone pour product down the chute, from the feeder's lip, until this step has ended."


class MeasuredTravel(NamedTuple):
    travel: Travel
    skew_deg: float
    true_mm: float
    """That the belt moves for each millimetre that the line file makes of it. Negative if that counts backwards."""
    scatter_mm: float


def measure_motion(belt_mm: Floats, places_px: Floats, mm_per_px: float) -> MeasuredTravel:
    """From one point's places in the flat view, in the order of time."""
    moved_px = float(np.hypot(*(places_px[-1] - places_px[0])))
    if moved_px < _LEAST_MOVED_PX:
        raise Fault("Too little was seen to move while the belt ran. It must ride through the view without slipping.")
    step_px, start_px = np.polyfit(belt_mm, places_px, 1)
    scatter_px = math.sqrt(np.square(places_px - start_px - belt_mm[:, None] * step_px).sum(axis=1).mean())
    if scatter_px > _MOST_SCATTER * moved_px:
        raise Fault(
            f"The image and the count of the belt part by {scatter_px * mm_per_px:.1f} mm as it runs. "
            "Either the encoder's wheel slips, or what lies on the belt does."
        )
    sign = math.copysign(1, belt_mm[-1] - belt_mm[0])
    x, y = step_px = sign * step_px
    travel = travel_of(step_px)
    skew_deg = (math.degrees(math.atan2(y, x)) - _AXES[travel] + 180) % 360 - 180
    return MeasuredTravel(travel, skew_deg, sign * math.hypot(x, y) * mm_per_px, scatter_px * mm_per_px)


def motion_values(session: CalibrationSession, motion: MeasuredTravel) -> dict[Key, object]:
    """Whatever counts the belt is put right, in the very millimetres that the image is measured in."""
    config, true_mm = session.config, abs(motion.true_mm)
    values: dict[Key, object] = {("camera", "travel"): motion.travel}
    session.facts["motion"] = {"skew_deg": round(motion.skew_deg, 2), "scatter_mm": round(motion.scatter_mm, 3)}
    if config.encoder.profile == NONE:
        return values | drive_value(config, true_mm)
    values["encoder", "counts_per_mm"] = five_figures(config.encoder.counts_per_mm / true_mm)
    if motion.true_mm < 0:
        session.technician.say("The encoder counts backwards as the belt runs. If the belt did, do not save this.")
        values["encoder", "reversed"] = not config.encoder.reversed
    if pulses_per_mm := config.camera.encoder_pulses_per_mm:
        values["camera", "encoder_pulses_per_mm"] = five_figures(pulses_per_mm / true_mm)
    return values


def drive_value(config: LineFile, speed_share: float) -> dict[Key, object]:
    """For a belt that truly ran at this share of the speed that it was set to."""
    if config.drive.profile == NONE:
        return {}
    key = "mm_s_per_hz" if config.drive.mm_s_per_hz else "mm_s_per_rpm"
    return {("drive", key): five_figures(config.drive.mm_s_per_unit * speed_share)}


def five_figures(value: float) -> float:
    return float(f"{value:.5g}")


def follow(series: FrameSeries, lens: LensConfig | None) -> tuple[Floats, Floats]:
    """The positions of the longest run of frames that could be followed, and one point's place in each."""
    flatten = Flattener(lens).flatten if lens else lambda points: points
    frames = series.frames[1:]
    runs = [[(frames[0].belt_mm, np.zeros(2))]]
    for (_, before), (belt_mm, after) in pairwise((each.belt_mm, series.grey(each)) for each in frames):
        start, end = _tracks(before, after)
        steps = flatten(end + 0.5) - flatten(start + 0.5)
        steps = steps[np.hypot(*steps.T) > 1]  # Dust on the window stays where it is.
        usual = np.median(steps, axis=0) if len(steps) else np.zeros(2)
        alike = steps[np.hypot(*(steps - usual).T) < 0.5 + 0.1 * np.hypot(*usual)]
        if len(alike) >= max(_LEAST_POINTS, len(steps) / 2):
            runs[-1].append((belt_mm, runs[-1][-1][1] + np.median(alike, axis=0)))
        else:
            runs.append([(belt_mm, np.zeros(2))])
    longest = max(runs, key=len)
    if len(longest) < _LEAST_FRAMES:
        raise Fault(
            f"Nothing could be followed through {_LEAST_FRAMES} frames. Strew more product, and check the lamp."
        )
    positions_mm, places_px = zip(*longest, strict=True)
    return np.array(positions_mm), np.array(places_px)


def _tracks(before: Image, after: Image) -> tuple[Floats, Floats]:
    """Corners, and where they went, if they can be followed back from there."""
    contrast = cv2.morphologyEx(cv2.blur(before, (3, 3)), cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
    bold = (contrast >= _LEAST_CONTRAST).astype(np.uint8)
    start = cv2.goodFeaturesToTrack(before, _POINTS, 0.1, 10, mask=bold, blockSize=7)
    if start is None:
        return np.zeros((0, 2)), np.zeros((0, 2))
    # A fast belt carries an item further than it can be followed, and past others like it.
    coarse = [cv2.pyrDown(cv2.pyrDown(cv2.pyrDown(each))).astype(np.float32) for each in (before, after)]
    guess = 8 * np.array(cv2.phaseCorrelate(*(cv2.Laplacian(each, -1) for each in coarse))[0], np.float32)
    options: dict[str, Any] = {"maxLevel": _LEVELS, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
    end, found, _ = cv2.calcOpticalFlowPyrLK(before, after, start, start + guess, **options)
    back = cv2.calcOpticalFlowPyrLK(after, before, end, end - guess, **options)[0]
    sure = (found.ravel() > 0) & (np.abs(back - start).reshape(-1, 2).max(axis=1) < 0.5)
    return start.reshape(-1, 2)[sure].astype(np.float64), end.reshape(-1, 2)[sure].astype(np.float64)


def _run(session: CalibrationSession) -> None:
    config = session.config
    session.technician.wait(_POUR if config.is_chute else _STREW)
    series = capture_series(session, _VIEWS, at_set_speed=True)
    Grid(config, series.format)  # It refuses a lens that was measured on other images.
    motion = measure_motion(*follow(series, config.camera.lens), config.camera.mm_per_px)
    values = drive_value(config, series.speed_share * abs(motion.true_mm)) | motion_values(session, motion)
    if config.is_chute:
        values["line", "speed_mm_s"] = five_figures(config.line.speed_mm_s * abs(motion.true_mm))
    session.save(values)


MOTION = Step(
    "motion",
    "the direction of travel and the belt's count, from product at the set speed",
    _run,
    applies=lambda config: config.encoder.profile == NONE and not config.is_chute,
)
