"""A camera's bytes as an array, and that array as the 8-bit, unpadded one that vision reads."""

import string
from typing import get_args

import numpy as np

from sorter.camera.frames import DamagedFrame, Format
from sorter.config.camera import PixelFormat
from sorter.core.images import Image

_NAMES: dict[str, PixelFormat] = {name: name for name in get_args(PixelFormat)}
# GigE Vision 1 called these "Packed", though their channels fill whole bytes. Its packed Mono and Bayer do not.
_NAMES |= {f"{name}Packed": name for name in _NAMES.values() if name[:3] in ("RGB", "BGR")}


def usable_format(name: str) -> PixelFormat | None:
    """The format that a camera means by `name`, if it is one that can be read."""
    return _NAMES.get(name)


def bits_of(pixels: PixelFormat) -> int:
    return int(pixels.lstrip(string.ascii_letters))


def shape_of(format: Format) -> tuple[int, ...]:
    channels = (3,) if format.pixels in ("RGB8", "BGR8") else ()
    return format.height_px, format.width_px, *channels


def view(data: memoryview, format: Format, bits: int, padding: int = 0, big_endian: bool = False) -> Image:
    """No byte is copied. `padding` is the bytes that follow each row."""
    kind = np.dtype("u1" if bits == 8 else ">u2" if big_endian else "<u2")
    shape = shape_of(format)
    pixel = kind.itemsize * (3 if len(shape) == 3 else 1)
    row = pixel * format.width_px + padding
    needed = row * format.height_px - padding
    if len(data) < needed:
        raise DamagedFrame(f"a frame came with {len(data)} of its {needed} bytes")
    return np.ndarray(shape, kind, data, strides=(row, pixel, kind.itemsize)[: len(shape)])


def to_eight_bits(raw: Image, bits: int, spare: Image) -> Image:
    """`raw` itself if vision can read it as it is. Otherwise `spare`, filled from it."""
    if raw.dtype != np.uint8:
        np.right_shift(raw, bits - 8, out=spare, casting="unsafe")
    elif not raw.flags.c_contiguous:
        spare[:] = raw
    else:
        return raw
    return spare  # Guard: the camera allocates no image.
