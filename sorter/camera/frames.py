"""Frames, and what vision asks of whatever supplies them."""

import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from sorter.camera.tally import FrameCounts
from sorter.config import camera as config
from sorter.config.camera import PixelFormat
from sorter.core.images import Floats, Image
from sorter.core.items import NotInspected
from sorter.schedule.position import Track

# OpenCV's two-letter Bayer names are shifted by a pixel from the cameras'. Its four-letter names agree.
_TO_RGB = {  # Guard: OpenCV's two-letter Bayer names.
    "Mono8": cv2.COLOR_GRAY2RGB,
    "BGR8": cv2.COLOR_BGR2RGB,
    "BayerRG8": cv2.COLOR_BayerRGGB2RGB,
    "BayerGR8": cv2.COLOR_BayerGRBG2RGB,
    "BayerGB8": cv2.COLOR_BayerGBRG2RGB,
    "BayerBG8": cv2.COLOR_BayerBGGR2RGB,
}
_BAYER: dict[tuple[int, int], PixelFormat] = {
    (0, 0): "BayerRG8",
    (0, 1): "BayerGR8",
    (1, 0): "BayerGB8",
    (1, 1): "BayerBG8",
}
_RED_SITE = {pixels: site for site, pixels in _BAYER.items()}


@dataclass(frozen=True, slots=True)
class Format:
    """What vision is given. That is 8 bits deep whatever the source's depth, so `pixels` becomes the 8-bit name."""

    pixels: PixelFormat
    width_px: int
    height_px: int
    block_px: int = field(default=0, compare=False)
    """In frames that are stitched from line-scan blocks, how many lines each usually adds."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "pixels", self.pixels.rstrip(string.digits) + "8")

    @property
    def is_bayer(self) -> bool:
        return self.pixels in _RED_SITE

    def part(self, x_px: int, y_px: int, width_px: int, height_px: int) -> "Format":
        """An odd offset starts at another site of the Bayer pattern, which then has another name."""
        if not self.is_bayer:
            return Format(self.pixels, width_px, height_px)
        row, column = _RED_SITE[self.pixels]
        # Guard: an odd offset shifts the Bayer pattern.
        return Format(_BAYER[(row + y_px) % 2, (column + x_px) % 2], width_px, height_px)

    def to_rgb(self, raw: Image, rgb: Image) -> None:
        """Converts a frame, or a patch of one that starts at even coordinates, into `rgb`."""
        if self.pixels == "RGB8":
            rgb[:] = raw
        else:
            cv2.cvtColor(raw, _TO_RGB[self.pixels], dst=rgb)

    def as_rgb(self, raw: Image) -> Image:
        """In a new array, so not for the frame path."""
        rgb = np.empty((*raw.shape[:2], 3), np.uint8)
        self.to_rgb(raw, rgb)
        return rgb

    def paint(self, raw: Image, rgb: Floats) -> None:
        """Makes all of `raw` show one colour."""
        step = 2 if self.is_bayer else 1
        raw[:] = rgb[1]
        for plane, level in zip(self.planes(raw), rgb, strict=True):
            plane[::step, ::step] = level

    def planes(self, raw: Image) -> list[Image]:
        """Views of red, green and blue that are true to colour at every even row and column."""
        if self.is_bayer:
            row, column = _RED_SITE[self.pixels]
            return [raw[row:, column:], raw[row:, 1 - column :], raw[1 - row :, 1 - column :]]
        if raw.ndim == 2:
            return [raw] * 3
        return [raw[..., channel] for channel in ((0, 1, 2) if self.pixels == "RGB8" else (2, 1, 0))]


def lines_in(camera: config.CameraConfig, format: Format) -> int:
    """Its pixels along the travel."""
    return format.width_px if camera.sideways else format.height_px


def view_length_mm(camera: config.CameraConfig, format: Format) -> float:
    return lines_in(camera, format) * camera.mm_per_px


def lag_mm(camera: config.CameraConfig, format: Format) -> float:
    """How far the belt is past a frame's position when that is complete. A stitched one ends on the scan line."""
    return view_length_mm(camera, format) / 2 if camera.scan == "line" else 0


class Frame(NamedTuple):
    """A claim on one frame's pixels, until it is released. `belt_mm` is the belt's at mid-exposure."""

    number: int
    belt_mm: float
    known_empty: bool = False
    unchanged_over_mm: float = 0
    """How far the belt has moved since the frame before, if that had the very same pixels."""
    length_mm: float | None = None
    """The belt in a line-scan block, if its source can tell."""


class DamagedFrame(Exception):
    pass


class FrameSource(Protocol):
    """One camera's pixels. Its frames come from `Stored.frames` or `LiveSource.take`."""

    @property
    def format(self) -> Format: ...

    def pixels(self, frame: Frame) -> Image:
        """Valid until the next call. Raises `DamagedFrame`."""

    def release(self, frame: Frame) -> None: ...

    def close(self) -> None: ...


class Stored(FrameSource, Protocol):
    def frames(self) -> Iterator[Frame]: ...


class LiveSource(FrameSource, Protocol):
    @property
    def tally(self) -> FrameCounts | None:
        """None for frames that are played back."""

    @property
    def expose(self) -> Callable[[float], float] | None:
        """Sets the exposure in microseconds and returns it in seconds, on a camera that has one."""

    @property
    def exposure_s(self) -> float:
        """Zero if it is not known."""

    @property
    def exhausted(self) -> bool:
        """No frame will ever come again."""

    def take(self, track: Track, now_s: float) -> Frame | NotInspected | None:
        """The next frame, if one has arrived. It does not wait."""
