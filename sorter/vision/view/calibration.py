"""Puts the stored view to use, but only where the camera still shows it."""

from dataclasses import dataclass

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.camera.raw import shape_of
from sorter.config.line import LineFile
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.images import Floats, Image
from sorter.core.items import NotInspected
from sorter.vision.background.belt import BeltBackground
from sorter.vision.background.marks import Marks
from sorter.vision.grid import Grid
from sorter.vision.view.stored_view import StoredView, colour_settings, load_view

_NEEDLESS, _VITAL = 0.03, 0.12  # How far a gain is from 1.
_NEEDLESS_SHADING = 0.15
_SAME_LIGHT = 1.25
_MOST_LIGHT = 4.0
_ALIKE, _ALIKE_LEVELS = 0.06, 3
_LEAST_SHARE = 0.15
_LIT = 30


@dataclass
class CalibrationState:
    fits: bool = False
    same_exposure: bool = False
    light: float = 1
    warning: Alarm | None = None
    refusal: Alarm | None = None
    """In its place, if the colours were far from true: nothing then says what they are now."""


class Calibration:
    """With nothing stored, it does nothing."""

    def __init__(self, config: LineFile, grid: Grid, stored: StoredView | None = None) -> None:
        self._grid, self._on_a_belt = grid, not config.has_carriers
        self.state = CalibrationState()
        self._gains: Image | None = None
        self._misfit = ""
        self.marks: Marks | None = None
        self.guides = np.zeros(grid.columns, bool)
        """Columns that showed no moving belt."""
        stored = stored or load_view(config)
        self._is_stored = stored is not None
        self.state.same_exposure = stored is not None and stored.exposure_us == (grid.camera.exposure_us or 0)
        if stored is None:
            return
        cast = np.abs(np.log(stored.gains / stored.gains[..., 1:2])).max()
        self._is_vital = bool(cast > _VITAL)
        if stored.format != grid.format:
            self._misfit = f"it is of {stored.format.width_px}×{stored.format.height_px} px in {stored.format.pixels}"
        elif not np.array_equal(stored.white_balance, colour_settings(config)):
            self._misfit = "camera.white_balance has changed"
        if self._misfit:
            return
        if stored.marks is not None and stored.marks.shape[1] == grid.columns:
            self.marks = Marks(grid, stored.marks)
        for from_mm, to_mm in stored.guides_mm.tolist():
            self.guides[int(from_mm / grid.cell_mm) : round(to_mm / grid.cell_mm)] = True
        self._empty = self._sample(stored.raw)
        self._smooth = cv2.medianBlur(self._empty, 5)
        if cast > _NEEDLESS or np.abs(np.log(stored.gains)).max() > _NEEDLESS_SHADING:
            self._unit = float(stored.gains.max()) / 255
            self._gains = _for_each_pixel(np.rint(stored.gains / self._unit).astype(np.uint8), grid.format)
            self._corrected = np.empty_like(self._gains)

    def try_on(self, raw: Image) -> None:
        """With each frame from which the belt is about to be learned."""
        if not self._is_stored:
            return
        why = self._misfit or self._compare(self._smooth, cv2.medianBlur(self._sample(raw), 3))
        self.state.fits = not why
        if self.state.fits and self.state.same_exposure and not self._has_its_light:
            why = f"the light is at {100 * self.state.light:.0f} % of what it was"
        alarm = alarms.STALE_CALIBRATION(why=why) if why else None
        self.state.warning, self.state.refusal = (
            (None, alarm) if self._is_vital and not self.state.fits else (alarm, None)
        )

    def correct(self, raw: Image) -> Image:
        """Valid until the next call."""
        if self._gains is None or not self.state.fits:
            return raw
        return cv2.multiply(raw, self._gains, self._corrected, self._unit)

    def amend(self, belt: BeltBackground, problem: NotInspected | None) -> NotInspected | None:
        """The stored belt is taken if the view gave none, or something else. Otherwise the view's own is fresher."""
        if not self.state.fits:
            return problem
        gains = np.ones(3) if self._gains is None else self._sample(self._gains) * self._unit
        if self._has_its_light:
            stored = cv2.convertScaleAbs(self._empty * (self.state.light * gains))
            if problem or _alike(belt.picture, cv2.medianBlur(stored, 5)).mean() < 0.5:
                problem = belt.learn(stored, known_empty=True)
        return problem

    @property
    def _has_its_light(self) -> bool:
        return 1 / _SAME_LIGHT < self.state.light < _SAME_LIGHT

    def _sample(self, raw: Image) -> Image:
        picture = self._grid.new_picture()
        self._grid.sample(raw, picture)
        return picture

    def _compare(self, stored: Image, now: Image) -> str:
        """Why they are not the same view in some strength of the same light."""
        if not self._on_a_belt:  # Carriers move through the view, so only their colours can be compared.
            then, here = _tints(stored), _tints(now)
            same = np.minimum(then, here).sum() >= _LEAST_SHARE * then.sum() or then.sum() < 0.02 or not here.any()
            return "" if same else "the carriers or their light have another colour"
        ratios = (now.sum(axis=2) + 1.0) / (stored.sum(axis=2) + 1.0)
        # Product has brightnesses of its own, so the light is looked for near the old one first.
        steps = np.histogram(np.log(ratios), 11, (-np.log(_SAME_LIGHT), np.log(_SAME_LIGHT)))
        near = np.exp(steps[1][steps[0].argmax() :][:2].mean())
        for light in (near, min(np.median(ratios), _MOST_LIGHT)):
            alike = _alike(stored * light, now)
            if cv2.resize(alike.astype(np.float32), (3, 3), interpolation=cv2.INTER_AREA).min() >= _LEAST_SHARE:
                self.state.light = float(np.median(ratios[alike]))
                return ""
        return "the belt or its light has changed, or little bare belt is in view"


def _alike(expected: Floats, picture: Image) -> Image:
    alike: Image = (np.abs(picture - expected.astype(np.float32)) <= _ALIKE_LEVELS + _ALIKE * expected).all(axis=2)
    return alike


def _tints(picture: Image) -> Floats:
    """The share of the view that has each ratio of red and of blue to green."""
    red, green, blue = np.log(picture[picture.min(axis=2) >= _LIT].astype(np.float32)).T
    shares: Floats = np.histogram2d(red - green, blue - green, 49, [(-1.5, 1.5)] * 2)[0] / picture[..., 0].size
    return shares


def _for_each_pixel(gains: Image, format: Format) -> Image:
    """Laid out as a frame is."""
    frame = np.empty(shape_of(format), np.uint8)
    frame.reshape(*frame.shape[:2], -1)[:] = cv2.resize(gains[..., 1], frame.shape[1::-1])[..., None]
    step = 2 if frame.ndim == 2 else 1
    for colour in (0, 2) if format.pixels != "Mono8" else ():
        sites = format.planes(frame)[colour][::step, ::step]
        sites[:] = cv2.resize(gains[..., colour], sites.shape[::-1])
    return frame
