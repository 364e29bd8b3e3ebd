"""Image files and array types. Colour images in memory are RGB unless a name says otherwise."""

import os
import struct
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from sorter.core.errors import InputError

# OpenCV's stubs return arrays of any dtype, so these names inform the reader and not the checker.
Image = NDArray[Any]
Floats = NDArray[Any]
Ints = NDArray[Any]

IMAGE_SUFFIXES = frozenset({".bmp", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"})

_LONGEST_PX, _MOST_MEGAPIXELS = 16_384, 128

PIL.Image.MAX_IMAGE_PIXELS = None  # `check_size` holds the limit.
warnings.filterwarnings("ignore", module=r"PIL\.")  # Of damaged tags, which OpenCV passes over too.
getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # Silent. The function moved after OpenCV 4.11.


class Header(NamedTuple):
    size_px: tuple[int, int]
    turned: bool
    """Whether its EXIF tag turns or mirrors it."""


def read_image(path: Path) -> Image:
    """In 8-bit colour, and turned as its EXIF tag says."""
    image = read_stored(path, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if image.dtype == np.uint16:
        brightest = int(image.max())
        if not (bits := depth_of(brightest)):
            raise InputError(
                f"{path}: is a 16-bit image that reaches only {brightest}, so its depth is in doubt. "
                "Save it with 8 bits, or scale it to all 16."
            )
        image = (image >> bits - 8).astype(np.uint8)
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB, dst=image)


def read_opaque(path: Path) -> Ints | None:
    """Which of `read_image`'s pixels are opaque. None for a file with no transparency, or a damaged one."""
    try:
        with PIL.Image.open(path) as image:
            if not image.has_transparency_data:
                return None
            PIL.ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(image.convert("RGBA").getchannel("A")) > 127
    except (OSError, ValueError, SyntaxError, struct.error):
        return None


def depth_of(brightest: int) -> int | None:
    """The bits that a 16-bit file uses. None where it could be a bright 10-bit picture, or a dark 12-bit one."""
    if brightest < 2**10:
        return None
    return 12 if brightest < 2**12 else 16


def read_stored(path: Path, flags: int) -> Image:
    """As OpenCV's flags say, in 8 or 16 bits."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    check_size(path, *read_header(path).size_px)
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{path}: is not an image, or is damaged. Use a PNG, JPEG, BMP or TIFF file.")
    if image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path}: is not an 8-bit or 16-bit image. Save it as PNG.")
    return image


def read_header(path: Path) -> Header:
    """No pixel is decoded. Whoever decodes them reports a damaged file."""
    try:
        with PIL.Image.open(path) as image:
            # Asked for a tag that its header lacks, a PNG would be decoded whole.
            tags = image.getexif() if "exif" in image.info or image.format == "TIFF" else {}
            return Header(image.size, tags.get(PIL.ExifTags.Base.Orientation) in range(2, 9))
    except (OSError, ValueError, SyntaxError, struct.error):
        return Header((0, 0), False)


def check_size(path: Path, width_px: int, height_px: int) -> None:
    if max(width_px, height_px) > _LONGEST_PX or width_px * height_px > _MOST_MEGAPIXELS * 1e6:
        raise InputError(
            f"{path}: is {width_px}×{height_px} px, over the limit of {_LONGEST_PX} px a side "
            f"and {_MOST_MEGAPIXELS} megapixels. Cut it, or scale it down."
        )


def check_image_name(path: Path) -> None:
    if not cv2.haveImageWriter(str(path)):
        raise InputError(f"{path}: is not the name of an image. End it in .jpg or .png.")


def write_image(path: Path, rgb: Image) -> None:
    check_image_name(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes())


def files_under(folder: Path, suffixes: frozenset[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Matching files at any depth, in order, without the hidden ones that desktops leave behind.

    Links to folders are followed last, and never upwards, so each folder is read once and under its own name.
    """
    found, roots, seen = list[Path](), [folder], set(Path(os.path.realpath(folder)).parents)
    for root in roots:
        for parent, folders, files in os.walk(root):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            roots += [link for name in folders if (link := Path(parent, name)).is_symlink()]
            found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def draw_box(image: Image, box: Floats, text: str, colour: tuple[int, int, int]) -> None:
    x1, y1, x2, y2 = (round(float(edge)) for edge in box)
    cv2.rectangle(image, (x1, y1), (x2, y2), colour, 2)
    cv2.putText(image, text, (x1, max(y1 - 4, 12)), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
