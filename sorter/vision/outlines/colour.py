"""Finds the pixels of a colour within an item's outline, at full detail.

The line runs it on frames, and a preview on the pictures of recent items.

An item's rim and its glints do not count, and a spot must be two pixels wide each way. Changes of the light are taken
out here, though not from what a model sees, nor from the measures `red`, `green` and `blue`.
"""

import math
from collections.abc import Iterable
from functools import cache, lru_cache, reduce
from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.core.colours import ColourArea, ColourRange
from sorter.core.compiled import Mask, Picture, kernel
from sorter.core.images import Floats, Image, Ints
from sorter.vision.masks import opened

FRINGE_PX = 2
"""Demosaicing mixes so many pixels beside an edge with what lies beyond it."""

_RIM_MM = 0.4
_SURELY_INSIDE = 4  # In rims. An item of this width has more than a rim.
_BURNT_OUT = (228, 228, 228), (255, 255, 255)
_LARGEST_GLINT_MM2, _HALO_MM = 8.0, 1.4
_DARK_LEVEL = 8.0

Window = tuple[slice, slice]


class Viewing(NamedTuple):
    """How a picture was taken. `gains` bring its red, green and blue to the light that the line started in."""

    mm_per_px: float
    rim_px: int
    gains: tuple[float, ...] = (1.0, 1.0, 1.0)


class Surface(NamedTuple):
    """An item's box in its picture, the colours there in the first light, and which of them lie inside its rim."""

    window: Window
    rgb: Image
    inside: Image


def viewing_of(mm_per_px: float, outline_error_px: int = 0) -> Viewing:
    return Viewing(mm_per_px, max(FRINGE_PX, round(_RIM_MM / mm_per_px)) + outline_error_px)


def gains_between(now: Floats, first: Floats) -> tuple[float, ...]:
    """From the background's colours. A channel in which it is dark says little, and follows the others."""
    overall = (first.sum() + _DARK_LEVEL) / (now.sum() + _DARK_LEVEL)
    return tuple(((first + _DARK_LEVEL * overall) / (now + _DARK_LEVEL)).tolist())


def to_lab(rgb: Floats) -> Floats:
    """The camera's levels are taken for sRGB."""
    shares = np.asarray(rgb, np.float32).reshape(1, -1, 3) / np.float32(255)
    return cv2.cvtColor(shares, cv2.COLOR_RGB2Lab).reshape(np.shape(rgb))


def distances(lab: Floats, colour: ColourRange) -> Floats:
    """How far each of these is from the range's colour, or from the nearest that is darker or greener."""
    apart: Floats = lab - to_lab(np.array(list(bytes.fromhex(colour.rgb[1:]))))
    if colour.key == "colour":
        lengths: Floats = np.linalg.norm(apart, axis=-1)
        return lengths
    return apart[..., 0 if colour.key == "darker_than" else 1].clip(0)


@cache
def _lab_of_codes() -> Floats:
    """A pixel's code has 5 bits of its red, 6 of its green and 5 of its blue."""
    codes = np.arange(2**16)
    return to_lab(np.column_stack([(codes >> 11) * 8 + 3.5, (codes >> 5 & 63) * 4 + 1.5, (codes & 31) * 8 + 3.5]))


@lru_cache(maxsize=64)
def table_of(colour: ColourRange) -> Image:
    """255 for each code that is in the range. The first one takes a tenth of a second."""
    table: Image = (distances(_lab_of_codes(), colour) <= colour.tolerance) * np.uint8(255)
    return table


@cache
def _disc(radius_px: int) -> Image:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1,) * 2)


class ColourMeter:
    """For pictures up to the size of `format`. Its buffers take memory only as far as an item fills them, and what it
    returns lies in them until the next item."""

    def __init__(self, format: Format, viewing: Viewing) -> None:
        self._format, self.viewing = format, viewing
        self.look_for(())
        size = format.width_px * format.height_px
        self._rgb, self._labels = np.empty((size, 3), np.uint8), np.empty(size, np.int32)
        self._masks = np.empty((4, size), np.uint8)

    @property
    def is_needed(self) -> bool:
        return bool(self._tables)

    def look_for(self, colours: Iterable[ColourRange]) -> None:
        self._tables = {colour.title: table_of(colour) for colour in colours}
        self._any_table = reduce(np.bitwise_or, self._tables.values(), np.zeros(2**16, np.uint8))
        self._nothing = tuple(ColourArea(title, 0.0, 0.0) for title in self._tables)

    def set_gains(self, gains: tuple[float, ...]) -> None:
        self.viewing = self.viewing._replace(gains=gains)

    def glance(self, raw: Image) -> Image | None:
        """Marks the pixels in even rows and columns that have any of its colours. A spot always holds one of them."""
        if not self._tables:
            return None
        height, width = raw.shape[:2]
        rgb = self._rgb[: height * width].reshape(height, width, 3)
        self._format.to_rgb(raw, rgb)
        return self._listed(rgb, self._any_table, 2, self.viewing.gains)

    def measure(
        self, raw: Image, outline_px: Floats, short_mm: float = 0, is_marked: bool = True
    ) -> tuple[ColourArea, ...]:
        """One for each colour that it looks for. There are none if the item is all rim, and so cannot be judged.

        One that is wide enough needs no closer look unless a `glance` has marked it.
        """
        if not is_marked and short_mm > _SURELY_INSIDE * self.viewing.rim_px * self.viewing.mm_per_px:
            return self._nothing
        surface = self.surface(raw, outline_px) if self._tables else None
        if not surface:
            return ()
        inside_px = cv2.countNonZero(surface.inside)
        areas = []
        for title, table in self._tables.items():
            matching = self.matching(surface, table)
            matching_px = cv2.countNonZero(matching)
            spot_px = self._largest_spot_px(matching) if matching_px else 0
            areas.append(ColourArea(title, spot_px * self.viewing.mm_per_px**2, 100 * matching_px / inside_px))
        return tuple(areas)

    def surface(self, raw: Image, outline_px: Floats) -> Surface | None:
        points: Ints = outline_px.astype(np.int32)
        x, y, width, height = cv2.boundingRect(points)
        # Even corners keep the Bayer pattern.
        left, top = max(x, 0) & ~1, max(y, 0) & ~1
        window = np.s_[top : max(y + height + 1, 0) & ~1, left : max(x + width + 1, 0) & ~1]
        patch = raw[window]
        height, width = patch.shape[:2]
        if min(height, width) <= 2 * self.viewing.rim_px:
            return None
        inside = self._masks[0, : height * width].reshape(height, width)
        inside.fill(0)
        cv2.fillPoly(inside, [points], (255,), offset=(-left, -top))
        # Guard: an item's rim is taken for a spot.
        cv2.erode(inside, _disc(self.viewing.rim_px), inside, borderValue=(0,))
        if not cv2.countNonZero(inside):
            return None
        rgb = self._rgb[: height * width].reshape(height, width, 3)
        self._format.to_rgb(patch, rgb)
        cv2.transform(rgb, _as_matrix(self.viewing.gains), rgb)
        return Surface(window, rgb, inside)

    def matching(self, surface: Surface, table: Image) -> Image:
        """The pixels inside the rim that the table lists, less glints and the false colour beside sharp edges."""
        matching = self._listed(surface.rgb, table)
        matching &= surface.inside
        if cv2.countNonZero(matching):
            self.remove_glints(surface, matching)
            opened(matching, FRINGE_PX, matching)
        return matching

    def _listed(self, rgb: Image, table: Image, step: int = 1, gains: tuple[float, ...] = (1.0, 1.0, 1.0)) -> Image:
        rows, columns = len(rgb) // step, rgb.shape[1] // step
        listed = self._masks[1, : rows * columns].reshape(rows, columns)
        _look_up(rgb, step, _levels_after(gains), table.reshape(256, 256), listed)
        return listed

    def remove_glints(self, surface: Surface, mask: Image) -> None:
        """A glint is a small, burnt-out core with a halo, which is paler than the item in all of its colours."""
        mm_per_px = self.viewing.mm_per_px
        glint, pale = (each[: mask.size].reshape(mask.shape) for each in self._masks[2:])
        cv2.inRange(surface.rgb, *_BURNT_OUT, glint)
        glint &= surface.inside
        burnt_px = cv2.countNonZero(glint)
        if not 0 < burnt_px < min(_LARGEST_GLINT_MM2 / mm_per_px**2, cv2.countNonZero(surface.inside) / 4):
            return
        usual = tuple(0.9 * level for level in cv2.mean(surface.rgb, surface.inside)[:3])
        cv2.inRange(surface.rgb, usual, _BURNT_OUT[1], pale)
        cv2.dilate(glint, _disc(math.ceil(_HALO_MM / mm_per_px)), glint)
        glint &= pale
        cv2.subtract(mask, glint, mask)

    def _largest_spot_px(self, matching: Image) -> int:
        left, top, width, height = cv2.boundingRect(matching)
        labels = self._labels[: width * height].reshape(height, width)
        statistics = cv2.connectedComponentsWithStats(matching[top : top + height, left : left + width], labels)[2]
        return int(statistics[1:, cv2.CC_STAT_AREA].max())


@lru_cache(maxsize=1)
def _as_matrix(gains: tuple[float, ...]) -> Floats:
    return np.diag(gains).astype(np.float32)


@lru_cache(maxsize=2)
def _levels_after(gains: tuple[float, ...]) -> Image:
    """[level, colour]"""
    levels = np.arange(256, dtype=np.uint8).repeat(3).reshape(1, 256, 3)
    return cv2.transform(levels, _as_matrix(gains)).reshape(256, 3)


@kernel(checked=False)
def _look_up(rgb: Picture, step: int, levels: Mask, table: Mask, listed: Mask) -> None:
    """Each pixel at this step takes the table's entry for the code of its `levels`."""
    entries, after = table.ravel(), levels.ravel()
    for row in range(len(listed)):
        pixels, marks = rgb[row * step].ravel(), listed[row]
        for column in range(len(marks)):
            at = np.uint32(3 * step * column)
            red, green = after[np.uint32(3 * pixels[at])], after[np.uint32(3 * pixels[at + np.uint32(1)] + 1)]
            blue = after[np.uint32(3 * pixels[at + np.uint32(2)] + 2)]
            marks[column] = entries[np.uint32(red >> 3 << 11 | green >> 2 << 5 | blue >> 3)]
