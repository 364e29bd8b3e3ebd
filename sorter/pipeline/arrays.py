"""A source of frames that a program gives as arrays."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from sorter.camera.crop import crop_stored
from sorter.camera.frames import Format, Frame
from sorter.camera.raw import shape_of, usable_format
from sorter.camera.refusal import refusals_in
from sorter.config.line import LineFile
from sorter.core.errors import InputError
from sorter.core.images import Image

_LEAST_PX = 16
_FURTHEST_MM = 1e12  # As in a recording. Far beyond it, a float no longer tells two places apart.


class ArrayFrames:
    """Each image is copied, so its owner may fill the same array again."""

    def __init__(
        self, config: LineFile, frames: Iterable[tuple[Image, float]], pixel_format: str | None, empty_frames: int
    ) -> None:
        pixels = usable_format(str(pixel_format or config.camera.pixel_format))
        if not pixels:
            raise InputError('Say how to read the images, with a pixel_format such as "RGB8", "BGR8" or "BayerRG8".')
        if not isinstance(empty_frames, int | np.integer) or empty_frames < 0:
            raise InputError(f"empty_frames is {empty_frames!r:.40}. Give a whole number from 0.")
        checked = _checked(frames)
        first = next(checked, None)
        if first is None:
            raise InputError("There are no frames. Give pairs of an image and its belt_mm.")
        height_px, width_px = first[0].shape[:2]
        self._given = Format(pixels, width_px, height_px)
        with refusals_in(config.camera):
            self._crop = crop_stored(self._given, config.camera)
        self.format = self._crop.format
        self._frames = chain([first], checked)
        self._empty_frames = empty_frames
        self._held: dict[int, Image] = {}
        self._spare: list[Image] = []

    def frames(self) -> Iterator[Frame]:
        last, last_mm = None, 0.0
        for number, (image, belt_mm) in enumerate(self._frames):
            if image.shape != shape_of(self._given):
                wanted = f"{shape_of(self._given)}, for {self._given.pixels} of the first frame's size"
                raise InputError(f"Frame {number} has the shape {image.shape}, and needs {wanted}.")
            raw = self._crop.pixels(image)
            unchanged = last is not None and np.array_equal(raw[::8, ::8], last[::8, ::8]) and np.array_equal(raw, last)
            last = self._held[number] = self._spare.pop() if self._spare else np.empty_like(raw)
            last[:] = raw
            yield Frame(number, belt_mm, number < self._empty_frames, belt_mm - last_mm if unchanged else 0)
            last_mm = belt_mm

    def pixels(self, frame: Frame) -> Image:
        return self._held[frame.number]

    def release(self, frame: Frame) -> None:
        self._spare.append(self._held.pop(frame.number))

    def close(self) -> None:
        """It holds nothing but arrays."""


def _checked(frames: Iterable[object]) -> Iterator[tuple[Image, float]]:
    try:
        numbered = enumerate(frames)
    except TypeError:
        raise InputError(f"The frames are {frames!r:.60}. Give pairs of an image and its belt_mm.") from None
    last_mm = -math.inf
    for number, frame in numbered:
        if not (isinstance(frame, tuple | list) and len(frame) == 2):
            raise InputError(f"Frame {number} is not a pair of an image and its belt_mm.")
        image, belt_mm = frame
        if not (isinstance(image, np.ndarray) and image.dtype == np.uint8):
            kind = getattr(image, "dtype", type(image).__name__)
            raise InputError(f"Frame {number}'s image is of {kind}. Give a numpy array of uint8.")
        if image.ndim not in (2, 3) or min(image.shape[:2]) < _LEAST_PX:
            raise InputError(f"Frame {number} has the shape {image.shape}. Give rows, columns and then any channels.")
        is_number = isinstance(belt_mm, int | float | np.integer | np.floating)
        if not (is_number and -_FURTHEST_MM < belt_mm < _FURTHEST_MM):
            raise InputError(f"Frame {number}'s belt_mm is {belt_mm!r:.40}. Give a finite number below 10¹² mm.")
        if float(belt_mm) < last_mm:
            raise InputError(f"Frame {number} is at {belt_mm} mm, after one at {last_mm} mm. Give them in order.")
        last_mm = float(belt_mm)
        yield image, last_mm
