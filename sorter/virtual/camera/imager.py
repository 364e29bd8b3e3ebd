"""Renders the raw Bayer frames of a belt that runs down the image."""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.config.camera import Travel
from sorter.core.images import Image
from sorter.training.dataset.blur import motion_blur
from sorter.training.dataset.cutouts import paste
from sorter.training.dataset.effects import weave, with_film
from sorter.training.dataset.texture import mottle
from sorter.virtual.camera.image_faults import IMAGE_FAULTS
from sorter.virtual.camera.sprites import Lamp, paste_raw
from sorter.virtual.effects import CLEAN, Effects

_RING_ROWS = 4096
_CHUNK_ROWS = 32
_BLUR_ROWS = 32
_TEXTURE_ROWS = 512
_WEAVE_PX = 16  # It divides the texture's rows.
_FILM_TEXTURES, _FILM_CLOUD_PX = 2, 130
_SLIPPING_SHARE = 0.1
_STAIN_ALONG, _STAIN_ACROSS, _STAIN_RADIUS_MM = 0.7, 0.3, 9  # The first two are shares of the lap and of the width.


@dataclass(frozen=True, slots=True)
class Optics:
    width_px: int = 1440
    height_px: int = 1080
    mm_per_px: float = 0.2
    exposure_s: float = 0.001
    noise: float = 2.0
    """The deviation of a pixel, in grey levels."""
    belt_rgb: tuple[int, int, int] = (133, 135, 138)
    lap_mm: float | None = 3000.0
    """The belt's length, in which it has one seam and one stain. None for a spotless belt."""
    cast: tuple[float, float, float] = (1, 1, 1)
    """How much of the red, the green and the blue reaches the sensor."""
    vignette: float = 0.1
    """The share of the light that the corners lack."""
    slope: float = 0
    """The share that the image's right edge lacks, against its left."""
    travel: Travel = "down"
    barrel: float = 0
    """The share by which the lens draws the corners in."""
    skew_deg: float = 0
    """These three need `mount.Mounted`."""
    scan: str = "area"
    """With "line", a frame is a block whose lines an encoder triggers."""

    @property
    def format(self) -> Format:
        return Format("BayerRG8", self.width_px, self.height_px)

    @property
    def width_mm(self) -> float:
        """Across the belt, on the image's centre line."""
        half_px = (self.height_px if self._sideways else self.width_px) / 2 / math.cos(math.radians(self.skew_deg))
        return float(2 * half_px * self._stretch(half_px**2) * self.mm_per_px)

    @property
    def length_mm(self) -> float:
        return (self.width_px if self._sideways else self.height_px) * self.mm_per_px

    @property
    def flat(self) -> "Optics":
        """Those of a true lens, mounted square, that sees all that these do."""
        if (self.travel, self.barrel, self.skew_deg) == ("down", 0, 0):
            return self
        half_px = max(abs(self.looks_at(side * self.width_px / 2, self.height_px / 2)[1]) for side in (-1, 1))
        width_px, height_px = 2 * math.ceil(self.width_mm / self.mm_per_px / 2), 2 * math.ceil(half_px)
        return replace(self, width_px=width_px, height_px=height_px, travel="down", barrel=0, skew_deg=0)

    def looks_at(self, x: Any, y: Any) -> tuple[Any, Any]:
        """From the image's centre to how far aside and how far downstream that is on the belt, all in pixels."""
        stretch = self._stretch(x * x + y * y)
        cos, sin = math.cos(math.radians(self.skew_deg)), math.sin(math.radians(self.skew_deg))
        x, y = (x * cos + y * sin) * stretch, (y * cos - x * sin) * stretch
        return {"down": (x, y), "up": (x, -y), "right": (y, x), "left": (y, -x)}[self.travel]

    def _stretch(self, squared_px: Any) -> Any:
        """The division model, which is not the one that vision fits."""
        return 1 / (1 - self.barrel * 4 * squared_px / (self.width_px**2 + self.height_px**2))

    @property
    def _sideways(self) -> bool:
        return self.travel in ("left", "right")

    def is_stained(self, belt_mm: float, across_mm: float) -> bool:
        lap_mm = self.lap_mm
        if not lap_mm:
            return False
        apart_mm = belt_mm % lap_mm - _STAIN_ALONG * lap_mm, across_mm - _STAIN_ACROSS * self.width_mm
        return math.hypot(*apart_mm) < _STAIN_RADIUS_MM + 1

    def chute_mm(self, largest_px: float) -> float:
        """The nearest to the image's centre line that an item can be put while the camera runs."""
        return (self.flat.height_px / 2 + _CHUNK_ROWS + _BLUR_ROWS + largest_px) * self.mm_per_px


class Sensor(ABC):
    """What the lamp, the lens and the sensor make of a mosaic."""

    def __init__(self, optics: Optics, rng: np.random.Generator, effects: Effects) -> None:
        self.optics, self.lamp, self.image_fault = optics, 1.0, ""
        self._effects = effects
        height, width = optics.height_px, optics.width_px
        rows, columns = np.indices((height, width), np.float32)
        off_axis = ((rows - height / 2) ** 2 + (columns - width / 2) ** 2) / (height**2 + width**2) * 4
        light = 255 * (1 - optics.vignette * off_axis) * (1 - optics.slope * columns / width)
        light[::2, ::2] *= optics.cast[0]
        light[::2, 1::2] *= optics.cast[1]
        light[1::2, ::2] *= optics.cast[1]
        light[1::2, 1::2] *= optics.cast[2]
        self._light = (light + rng.random((height, width)) - 0.5).round().astype(np.uint8)
        self._noise = (rng.standard_normal(2 * height * width, np.float32) * optics.noise).round().astype(np.int8)
        self._rng = rng
        self._effects_rng = copy.deepcopy(rng)  # So that effects leave the sensor's noise as it is.
        self._lighting = Lamp(effects, optics.mm_per_px, self._effects_rng)

    @abstractmethod
    def draw(self, belt_mm: float, speed_mm_s: float, frame: Image) -> None:
        """The mosaic, in even light and with no noise."""

    def expose(self, belt_mm: float, speed_mm_s: float, frame: Image) -> None:
        self.draw(belt_mm, speed_mm_s, frame)
        if self.image_fault:
            IMAGE_FAULTS[self.image_fault](frame)
        flicker = self._effects.flicker * math.sin(self._effects_rng.uniform(0, math.tau))
        cv2.multiply(frame, self._light, frame, self.lamp * (1 + flicker) / 255)
        noise = self._noise[self._rng.integers(frame.size) :][: frame.size].reshape(frame.shape)
        cv2.add(frame, noise, frame, dtype=cv2.CV_8U)


class _Slipping(NamedTuple):
    """An item that enters the view `along_mm` and `aside_mm` from its place, and comes to rest there as it leaves."""

    layers: list[Image]
    belt_mm: float
    across_mm: float
    along_mm: float
    aside_mm: float


class Imager(Sensor):
    """Keeps a ring of belt. A row is blurred for the belt's speed, and mosaiced, once, as it enters the view."""

    def __init__(self, optics: Optics, seed: int, effects: Effects = CLEAN) -> None:
        rng = np.random.default_rng(seed)
        self._margin_px = 2 * math.ceil(effects.wander_mm / optics.mm_per_px / 2)  # Belt that wanders into view.
        height, width = optics.height_px, optics.width_px + 2 * self._margin_px
        self._texture = _bare_belt(width, optics.belt_rgb, effects, rng)
        self._ring = np.zeros((_RING_ROWS, width, 3), np.uint8)
        self._mosaics = np.zeros((2, _RING_ROWS, width), np.uint8)  # As seen by even rows, and by odd ones.
        self._in_view = np.zeros((height, width), np.uint8)
        self._laid = self._developed = -(height // _CHUNK_ROWS + 2) * _CHUNK_ROWS
        self._laid -= _BLUR_ROWS
        super().__init__(optics, rng, effects)
        self._waiting: list[tuple[int, int, Image]] = []
        self._slipping: list[_Slipping] = []

    def put(self, rgba: Image, belt_mm: float, across_mm: float) -> None:
        """`across_mm` is on the belt, so it wanders with it."""
        rng, mm_per_px = self._effects_rng, self.optics.mm_per_px
        glint = self._lighting.next_glint()
        layers = [*self._lighting.shadows_of(rgba), glint.on(rgba) if glint else rgba]
        if self._effects.slip_mm and rng.random() < _SLIPPING_SHARE:
            angle = rng.uniform(0, math.tau)
            along_mm, aside_mm = self._effects.slip_mm * math.cos(angle), self._effects.slip_mm * math.sin(angle)
            upright = [layer[::-1].copy() for layer in layers]  # The ring's rows run up the frame.
            self._slipping.append(_Slipping(upright, belt_mm, across_mm, along_mm, aside_mm))
            return
        for layer in layers:
            top = round(belt_mm / mm_per_px - layer.shape[0] / 2)
            left = round(across_mm / mm_per_px - layer.shape[1] / 2) + self._margin_px
            self._waiting.append((top, left, layer))

    def draw(self, belt_mm: float, speed_mm_s: float, frame: Image) -> None:
        height, width = frame.shape
        mm_per_px = self.optics.mm_per_px
        blur_px = abs(speed_mm_s) * self.optics.exposure_s / mm_per_px
        first_row = round(belt_mm / mm_per_px + height / 2) - 1
        while self._developed <= first_row:
            self._develop(blur_px)
        rows = np.arange(height)
        sources = (first_row - rows) % _RING_ROWS + rows % 2 * _RING_ROWS
        np.take(self._mosaics.reshape(2 * _RING_ROWS, -1), sources, axis=0, out=self._in_view, mode="clip")
        self._draw_slipping(belt_mm, max(round(blur_px), 1))
        aside_px = 2 * round(self._effects.aside_mm(belt_mm) / mm_per_px / 2)  # Whole cells of the mosaic.
        frame[:] = self._in_view[:, self._margin_px - aside_px :][:, :width]

    def _draw_slipping(self, belt_mm: float, blur_px: int) -> None:
        optics = self.optics
        self._slipping = [item for item in self._slipping if item.belt_mm > belt_mm - optics.length_mm]
        for item in self._slipping:
            to_go = min(max((item.belt_mm - belt_mm) / optics.length_mm + 0.5, 0), 1)
            x = (item.across_mm + to_go * item.aside_mm) / optics.mm_per_px + self._margin_px
            y = (belt_mm - item.belt_mm - to_go * item.along_mm) / optics.mm_per_px + optics.height_px / 2
            for layer in item.layers:
                paste_raw(self._in_view, layer, x, y, blur_px)

    def _develop(self, blur_px: float) -> None:
        start, end = self._developed, self._developed + _CHUNK_ROWS
        due = [each for each in self._waiting if each[0] < end + _BLUR_ROWS]
        self._waiting = [each for each in self._waiting if each[0] >= end + _BLUR_ROWS]
        self._lay(max([end + _BLUR_ROWS, *(top + len(rgba) for top, _, rgba in due)]))
        for top, left, rgba in due:
            for ring_top in (top % _RING_ROWS, top % _RING_ROWS - _RING_ROWS):
                paste(self._ring, rgba, left, ring_top)
        blur_px = min(max(blur_px, 1), 2 * _BLUR_ROWS - 1)
        reach = math.ceil((blur_px - 1) / 2)
        chunk: Image = self._ring.take(np.arange(start - reach, end + reach), axis=0, mode="wrap")
        chunk = motion_blur(chunk, blur_px)[reach : reach + _CHUNK_ROWS]
        even, odd = self._mosaics[:, start % _RING_ROWS :][:, :_CHUNK_ROWS]
        even[:, ::2], even[:, 1::2] = chunk[:, ::2, 0], chunk[:, 1::2, 1]
        odd[:, ::2], odd[:, 1::2] = chunk[:, ::2, 1], chunk[:, 1::2, 2]
        self._developed = end

    def _lay(self, until_row: int) -> None:
        """Brings bare belt round, with its seam and stain."""
        rows = np.arange(self._laid, until_row)
        bare = self._texture[rows % len(self._texture)]
        if lap_mm := self.optics.lap_mm:
            along_mm = rows * self.optics.mm_per_px % lap_mm
            for row in np.flatnonzero(np.abs(along_mm - 0.4 * lap_mm) < 1.5):
                bare[row] = bare[row] * 0.6
            from_stain_mm = along_mm - _STAIN_ALONG * lap_mm
            stain_px = _STAIN_ACROSS * self.optics.width_px + self._margin_px
            for row in np.flatnonzero(np.abs(from_stain_mm) < _STAIN_RADIUS_MM):
                half_px = math.sqrt(_STAIN_RADIUS_MM**2 - from_stain_mm[row] ** 2) / self.optics.mm_per_px
                stain = bare[row, max(int(stain_px - half_px), 0) : int(stain_px + half_px)]
                stain[:] = stain * (0.78, 0.75, 0.7)
        self._ring[rows % _RING_ROWS] = bare
        self._laid = max(self._laid, until_row)


def _bare_belt(width: int, colour: tuple[int, int, int], effects: Effects, rng: np.random.Generator) -> Image:
    """Rows that repeat along the belt."""
    light = 1 + 0.008 * mottle(rng, _TEXTURE_ROWS, width, 3) + 0.006 * mottle(rng, _TEXTURE_ROWS, width, 60)
    belt = (light + effects.texture * weave(_TEXTURE_ROWS, width, _WEAVE_PX))[..., None] * colour
    if effects.film:
        clouds = mottle(rng, _FILM_TEXTURES * _TEXTURE_ROWS, width, _FILM_CLOUD_PX)
        clouds = np.vstack([clouds, clouds[::-1]])  # Mirrored, they join up with no edge.
        belt = with_film(np.tile(belt.astype(np.float32), (2 * _FILM_TEXTURES, 1, 1)), clouds, effects.film)
    rows: Image = belt.clip(0, 255).astype(np.uint8)
    return rows
