"""The step that stores the empty view, with the gains that make its light white and even."""

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np

from sorter.camera.frames import DamagedFrame, Stored
from sorter.camera.sources import open_stored
from sorter.commission.calibrate.frame_series import FrameSeries, KeptFrame, capture_series
from sorter.commission.calibrate.marks import with_marks
from sorter.commission.calibrate.motion import drive_value
from sorter.commission.session import CalibrationSession, Step
from sorter.config.devices import NONE
from sorter.config.editing import Values
from sorter.config.line import LineFile
from sorter.core.errors import Fault, InputError
from sorter.core.images import Floats, Image
from sorter.vision.background.belt import BeltBackground
from sorter.vision.background.first_view import fit_surface
from sorter.vision.background.marks import BARE
from sorter.vision.grid import Grid
from sorter.vision.outlines.foreground import Foreground
from sorter.vision.view.stored_view import GAIN_RANGE, StoredView, colour_settings, load_view, view_path

_VIEWS = 2.0
_FRAMES_A_VIEW, _FIRST_FRAMES = 8, 8
_SMALL_PX = 90
_MOST_COVERED = 0.005
_DARK, _CLIPPED = 40, 250
_SHADING_RANGE = (0.5, 2.0)
_SHEET = np.ones((11, 11), np.uint8)  # Wider than product, in the small picture.
_LEAST_SHEET = 0.05


def measure_view(config: LineFile, series: FrameSeries, has_sheet: bool = True) -> tuple[StoredView, Floats | None]:
    """With the colour of the sheet that lay in the first frame, if one did."""
    empty = series.frames[-1] if config.has_carriers else _emptiest(config, series)
    small = _small(series, empty)
    gains = np.ones(small.shape, np.float32)
    if not config.has_carriers:  # Carriers have shapes and gloss, which would pass for shading.
        surface = fit_surface(small) + 1
        usual = np.median(surface, axis=(0, 1))
        if usual.max() > _DARK:
            # What the belt reflects too little of is taken to be lit like its brightest colour.
            shading = np.where(usual > _DARK, usual / surface, (usual / surface)[..., [usual.argmax()]])
            gains = shading.clip(*_SHADING_RANGE).astype(np.float32)
    first, white = series.frames[0], None
    if has_sheet and not first.known_empty:
        white = _sheet(_small(series, first), small, gains)
    if white is not None:
        gains *= white[1] / white
        if not GAIN_RANGE[0] <= gains.min() <= gains.max() <= GAIN_RANGE[1]:
            raise Fault("The sheet is too far from white. Use white paper, and set camera.white_balance roughly first.")
    return StoredView(series.format, empty.raw, gains, colour_settings(config), config.camera.exposure_us or 0), white


def _emptiest(config: LineFile, series: FrameSeries) -> KeptFrame:
    """Marks may show in it, but nothing with a colour of its own."""
    grid = Grid(config, series.format)
    belt, picture = BeltBackground(grid, config.vision.contrast), grid.new_picture()
    foreground = Foreground(grid, belt)
    candidates = series.frames[:1] if series.frames[0].known_empty else series.frames[: len(series.frames) // 2 : -2]
    problem, usable = "something lies on it", []
    for kept in candidates or series.frames[-1:]:
        grid.sample(kept.raw, picture)
        if refusal := belt.learn(picture, kept.known_empty) or belt.compare(picture):
            problem = refusal.why[0].lower() + refusal.why[1:]
            continue
        foreground.find(kept.belt_mm, kept.raw)
        if np.count_nonzero(foreground.coloured & foreground.mask) <= _MOST_COVERED * foreground.mask.size:
            usable.append((cv2.countNonZero(foreground.mask), kept))
            if usable[-1][0] <= _MOST_COVERED * foreground.mask.size:
                break
    if not usable:
        raise Fault(f"The belt cannot be stored, as {problem}. Clear all of it, and check the lamp.")
    return min(usable, key=lambda each: each[0])[1]


def _small(series: FrameSeries, kept: KeptFrame) -> Image:
    rgb = series.format.as_rgb(kept.raw)
    share = _SMALL_PX / max(rgb.shape)
    return cv2.resize(rgb, None, fx=share, fy=share, interpolation=cv2.INTER_AREA)


def _sheet(first: Image, empty: Image, gains: Floats) -> Floats | None:
    """It is a wide, even surface in a colour that the empty view does not have."""
    lit, bare = first * gains, (empty * gains).reshape(-1, 3)[::29]
    even = (cv2.morphologyEx(lit, cv2.MORPH_GRADIENT, _SHEET) < 4 + 0.15 * lit).all(axis=2)
    familiar = (np.abs(lit[even][:, None] - bare) < 3 + 0.04 * bare).all(axis=2).mean(axis=1) > 0.05
    colours, exposed = lit[even][~familiar], first[even][~familiar]
    if len(colours) < _LEAST_SHEET * even.size:
        return None
    usable = (exposed.max(axis=1) < _CLIPPED) & (exposed.min(axis=1) > _DARK / 2)
    if usable.mean() < 0.25:
        raise Fault("The sheet is too bright or too dark to show its colour. If it is white, use the grey page 3.")
    white: Floats = np.median(colours[usable] / colours[usable, 1:2], axis=0)
    return white


def _from_recording(config: LineFile, path: Path) -> StoredView:
    """Colours stay as they were stored, since no sheet was laid."""
    with closing(open_stored(path, config.camera, config.line)) as stored:
        frames = _spaced_frames(stored, Grid(config, stored.format).length_mm / _FRAMES_A_VIEW)
        series = FrameSeries(
            stored.format, [each._replace(known_empty=False) for each in islice(frames, _FIRST_FRAMES)]
        )
        if not series.frames:
            raise InputError(f"{path}: has no frame that can be read.")
        view, earlier = measure_view(config, series, has_sheet=False)[0], load_view(config)
        if earlier and earlier.format == view.format and np.array_equal(earlier.white_balance, view.white_balance):
            view = replace(view, gains=earlier.gains)
        if not config.has_carriers:
            view = with_marks(config, view, stored.format, chain(series.frames, frames))
    return view


def _spaced_frames(stored: Stored, step_mm: float) -> Iterator[KeptFrame]:
    due_mm = -math.inf
    for frame in stored.frames():
        if frame.belt_mm >= due_mm:
            with suppress(DamagedFrame):
                yield KeptFrame(frame.belt_mm, stored.pixels(frame).copy(), frame.known_empty)
                due_mm = frame.belt_mm + step_mm
        stored.release(frame)


def _from_the_line(session: CalibrationSession) -> tuple[StoredView, Floats | None, Values]:
    config, technician = session.config, session.technician
    technician.wait("Clear the whole belt, and lay a blank white sheet under the camera. It will ride off the end.")
    series = capture_series(session, _VIEWS, at_set_speed=True)
    view, white = measure_view(config, series)
    if not config.has_carriers:  # So short a run shows the guides, and seldom a mark.
        later = [kept for kept in series.frames[len(series.frames) // 2 :] if kept.belt_mm >= series.frames[0].belt_mm]
        guides_mm = with_marks(config, view, series.format, later or series.frames[-1:]).guides_mm
        earlier = load_view(config)
        view = replace(view, guides_mm=guides_mm, marks=earlier.marks if earlier else None)
    return view, white, {} if config.encoder.profile == NONE else drive_value(config, series.speed_share)


def _run(session: CalibrationSession) -> None:
    config, technician, recording = session.config, session.technician, session.options.recording
    view, white, values = (_from_recording(config, recording), None, {}) if recording else _from_the_line(session)
    evenness = float(view.gains[..., 1].min() / view.gains[..., 1].max())
    if white is None and not recording:
        technician.say("No sheet was seen, so colours will be left as the camera gives them.")
    elif white is not None:
        technician.say(f"White shows {100 * white[0]:.0f} % red and {100 * white[2]:.0f} % blue, against its green.")
    if evenness < 1:
        technician.say(f"The dimmest part of the view has {100 * evenness:.0f} % of the brightest's light.")
    marked = 0 if view.marks is None else np.count_nonzero(view.marks != BARE)
    marks_mm2 = marked * Grid(config, view.format).cell_mm ** 2
    if recording:
        technician.say(f"The belt's marks cover {marks_mm2:.0f} mm² of the recording.")
    for from_mm, to_mm in view.guides_mm.tolist():
        technician.say(f"No belt shows at {from_mm:.0f} to {to_mm:.0f} mm. If no guide is there, clean the window.")
    path = view_path(config)
    technician.say(f"This {'replaces' if path.exists() else 'goes into'} {path}.")
    colour = None if white is None else [round(float(each), 3) for each in white]
    session.facts["belt"] = {
        "file": str(path),
        "white": colour,
        "evenness": round(evenness, 3),
        "marks_mm2": round(marks_mm2),
    }
    if recording:  # Nothing has moved, and the line file does not change.
        view.save(path)
    else:
        session.save(values, lambda: view.save(path))


BELT = Step("belt", "the empty belt, its light and marks, and the drive's speed", _run)
