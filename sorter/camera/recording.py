"""A recording: a folder of images, and a frames.csv that places each on the belt."""

import filecmp
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median_low

import cv2
import numpy as np

from sorter.camera.ahead import Decoder, ReadAhead
from sorter.camera.crop import crop_stored
from sorter.camera.frames import DamagedFrame, Format, Frame, view_length_mm
from sorter.camera.index import read_index, refuse_restart, unit_warnings
from sorter.camera.notes import INDEX, NOTES, Notes, read_notes
from sorter.camera.raw import bits_of, usable_format
from sorter.camera.refusal import refusals_in
from sorter.config.camera import CameraConfig, Region
from sorter.core.errors import InputError
from sorter.core.images import Image, depth_of, read_stored

_EMPTY_FRAMES = 2
_DEPTH_SAMPLES = 8
_NEAR = 3  # On each side of a block: those whose spacing gives its length, at a speed that changes.
_AS_STORED = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH


class Recording:
    """One that this program made says what its frames are, and how many at its start are known to be empty."""

    def __init__(self, folder: Path, camera: CameraConfig) -> None:
        if not (folder / INDEX).is_file():
            raise InputError(f"{folder}: is not a recording. Give a folder of images with a frames.csv.")
        self._folder, notes = folder, read_notes(folder) or {}
        self._rows, self._is_ours = read_index(folder / INDEX), bool(notes)
        self.names, self.positions_mm = [row.name for row in self._rows], [row.belt_mm for row in self._rows]
        self.warnings: list[str] = []
        self._empty_frames = notes.get("empty_frames", _EMPTY_FRAMES)
        first = read_stored(folder / self.names[0], _AS_STORED)
        # Guard: one channel is Bayer or grey.
        stated = usable_format(str(notes.get("pixels"))) or camera.pixel_format
        pixel_format = stated if first.ndim == 2 else "BGR8"
        if pixel_format is None or (first.ndim == 2 and pixel_format.startswith(("RGB", "BGR"))):
            raise camera.error(
                ("pixel_format",),
                'the recording has one channel. Say how to read it, such as "BayerRG8" or "Mono8".',
            )
        stored = Format(pixel_format, first.shape[1], first.shape[0])
        self._new_crop = partial(crop_stored, stored, camera, _noted_region(folder, notes))
        self.holds_blocks = camera.scan == "line" and not self._is_ours
        """This program records a line-scan camera's frames as they are stitched."""
        self._measures_blocks = self.holds_blocks and not camera.line_mm
        with refusals_in(camera):
            self.format = self._new_crop().format
        self._bits = 8 if first.dtype == np.uint8 else self._depth(camera)
        self._shape, self._dtype = first.shape, first.dtype
        self._sentinel = np.random.default_rng(0).integers(256, size=first[-1].shape, dtype=np.uint8)
        self._decode = self._new_decoder()

    def _depth(self, camera: CameraConfig) -> int:
        """Of 16-bit files. Programs save a camera's 10 or 12 bits at the low end, or at the high end."""
        brightest = 0
        for name in self.names[:: len(self.names) // _DEPTH_SAMPLES + 1]:
            with suppress(InputError):  # `pixels` reports it.
                brightest = max(brightest, int(read_stored(self._folder / name, _AS_STORED).max()))
        stated_bits = bits_of(camera.pixel_format or "Mono8")
        if stated_bits > 8 and brightest < 2**stated_bits:
            return stated_bits
        if bits := depth_of(brightest):
            return bits
        raise camera.error(
            ("pixel_format",),
            f"the recording's 16-bit frames reach only {brightest}, so their depth is in doubt. "
            'End it in 10 or 12, such as "BayerRG12" or "RGB10".',
        )

    def check_positions(self, camera: CameraConfig, speed_mm_s: float) -> None:
        """For whoever relies on them. Those that this program wrote are the encoder's, whatever it did."""
        if not self._is_ours:
            refuse_restart(self._folder / INDEX, self._rows, view_length_mm(camera, self.format))
            self.warnings += unit_warnings(self._folder / INDEX, self._rows, speed_mm_s)

    def step_mm(self, first: int = 0, end: int | None = None) -> float:
        """The usual distance between these frames, which a missing one does not change. Zero if the belt stands."""
        steps_mm = [later - earlier for earlier, later in pairwise(self.positions_mm[first:end]) if later > earlier]
        return median_low(steps_mm or [0.0])

    def read_ahead(self) -> None:
        """For going through it as fast as possible. It takes other cores, and a few more buffers."""
        self._decode = ReadAhead(self._new_decoder, len(self.names))

    def frames(self) -> Iterator[Frame]:
        for number, (name, belt_mm) in enumerate(zip(self.names, self.positions_mm, strict=True)):
            last_name, last_mm = self.names[max(number - 1, 0)], self.positions_mm[max(number - 1, 0)]
            unchanged_over_mm = 0.0
            with suppress(OSError):  # `pixels` reports it.
                if belt_mm > last_mm and filecmp.cmp(self._folder / last_name, self._folder / name, shallow=False):
                    unchanged_over_mm = belt_mm - last_mm
            length_mm = self.step_mm(max(number - _NEAR, 0), number + _NEAR + 1) if self._measures_blocks else None
            yield Frame(number, belt_mm, number < self._empty_frames, unchanged_over_mm, length_mm)

    def pixels(self, frame: Frame) -> Image:
        return self._decode(frame.number)

    def _new_decoder(self) -> Decoder:
        buffer, crop = np.empty(self._shape, self._dtype), self._new_crop()

        def decode(number: int) -> Image:
            path = self._folder / self.names[number]
            # OpenCV returns the buffer untouched, with the last frame in it, for a file that it cannot read.
            buffer[-1] = self._sentinel
            try:
                whole = cv2.imread(str(path), buffer, _AS_STORED) is buffer and not _is_cut_jpeg(path)
            except (cv2.error, OSError):
                whole = False
            if not whole or np.array_equal(buffer[-1], self._sentinel):
                raise DamagedFrame(f"{path}: is damaged, or is not an image of the first frame's size and kind")
            if self._bits in (10, 12) and buffer.max() >= 2**self._bits:
                raise DamagedFrame(f"{path}: has more than the {self._bits} bits of the other frames")
            return crop.pixels(buffer, self._bits)

        return decode

    def release(self, frame: Frame) -> None:
        """A frame is decoded only when its pixels are asked for, so it holds no buffer."""

    def close(self) -> None:
        if isinstance(self._decode, ReadAhead):
            self._decode.close()


def _noted_region(folder: Path, notes: Notes) -> Region | None:
    try:
        return Region.model_validate(notes["region"]) if notes.get("region") else None
    except ValueError:
        raise InputError(f"{folder / NOTES}: its region is damaged. Remove it to use the frames alone.") from None


def _is_cut_jpeg(path: Path) -> bool:
    """libjpeg fills a missing end with grey, which would pass for empty belt."""
    with path.open("rb") as file:
        if file.read(2) != b"\xff\xd8":
            return False
        file.seek(max(file.seek(0, os.SEEK_END) - 4096, 0))
        return b"\xff\xd9" not in file.read()
