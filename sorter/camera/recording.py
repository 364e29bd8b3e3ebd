"""A recording: a folder of images, and a frames.csv that places each on the belt."""

import csv
import filecmp
import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from sorter.camera.ahead import Decoder, ReadAhead
from sorter.camera.crop import Crop, origin_of
from sorter.camera.frames import DamagedFrame, Format, Frame
from sorter.camera.notes import INDEX, NOTES, Notes, read_notes
from sorter.camera.raw import bits_of, usable_format
from sorter.camera.refusal import refusals_in
from sorter.config.camera import Region
from sorter.config.line import LineFile
from sorter.errors import InputError
from sorter.files import read_text
from sorter.images import Image, read_image

_EMPTY_FRAMES = 2
_LIMIT_MB = 256
_AS_STORED = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH


class Recording:
    """One that this program made says what its frames are, and how many at its start are known to be empty."""

    def __init__(self, folder: Path, file: LineFile) -> None:
        if not (folder / INDEX).is_file():
            raise InputError(f"{folder}: is not a recording. Give a folder of images with a frames.csv.")
        self._folder, notes = folder, read_notes(folder) or {}
        self.names, self.positions_mm = _read_index(folder / INDEX)
        self._empty_frames = notes.get("empty_frames", _EMPTY_FRAMES)
        first = read_image(folder / self.names[0], _AS_STORED)
        stated = usable_format(str(notes.get("pixels"))) or file.camera.pixel_format
        pixel_format = stated if first.ndim == 2 else "BGR8"
        if pixel_format is None or (first.ndim == 2 and pixel_format.startswith(("RGB", "BGR"))):
            raise file.source.error(
                ("camera", "pixel_format"),
                'the recording has one channel. Say how to read it, such as "BayerRG8" or "Mono8".',
            )
        stored, region = Format(pixel_format, first.shape[1], first.shape[0]), file.camera.region
        self._new_crop = partial(Crop, stored, region, origin_of(stored, _noted_region(folder, notes), region))
        with refusals_in(file):
            self.format = self._new_crop().format
        if first.dtype not in (np.uint8, np.uint16):
            raise InputError(f"{folder / self.names[0]}: is not an 8-bit or 16-bit image. Save the frames as PNG.")
        stated_bits = bits_of(file.camera.pixel_format or "Mono8")
        self._bits = stated_bits if stated_bits > 8 else 16  # Without a stated depth, a 16-bit file uses all 16.
        self._shape, self._dtype = first.shape, first.dtype
        self._sentinel = np.random.default_rng(0).integers(256, size=first[-1].shape, dtype=np.uint8)
        self._decode = self._new_decoder()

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
            yield Frame(number, belt_mm, number < self._empty_frames, unchanged_over_mm)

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


def _read_index(index: Path) -> tuple[list[str], list[float]]:
    """Each frame's path from the folder, and its position."""
    lines = io.StringIO(read_text(index, _LIMIT_MB))
    above = 0
    for line in lines:
        above += 1
        if header := re.search(r"""([,;\t])[ "']*belt_mm|belt_mm[ "']*([,;\t])""", line, re.IGNORECASE):
            delimiter = header[1] or header[2]
            columns = [name.strip(" \"'\r\n").lower() for name in line.split(delimiter)]
            if "file" in columns:
                break
    else:
        raise InputError(
            f"{index}: has no header with `file` and `belt_mm`. Start it with the line: file,time_s,belt_mm"
        )

    rows = []
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("#") and [cell.lower() for cell in cells] != columns:
                rows.append(_read_row(cells, columns, index, f"{index}:{above + reader.line_num}", delimiter))
    except csv.Error as error:
        raise InputError(f"{index}:{above + reader.line_num}: is not valid CSV: {error}.") from None
    if not rows:
        raise InputError(f"{index}: lists no frames. Add a row for each image.")
    return [name for name, _ in rows], [belt_mm for _, belt_mm in rows]


def _read_row(cells: list[str], columns: list[str], index: Path, where: str, delimiter: str) -> tuple[str, float]:
    if any(cells[len(columns) :]):
        raise InputError(f"{where}: has more cells than the header. Write numbers with a decimal point.")
    named = dict(zip(columns, cells, strict=False))
    text = named.get("belt_mm", "")
    belt_mm = _number(text, delimiter)
    if not abs(belt_mm) < 1e12:
        raise InputError(f'{where}: belt_mm is "{text[:40]}". Write a plain number, such as 1250.5.')
    path = index.parent / (name := named.get("file", "").replace("\\", "/"))
    if not (path.is_file() and cv2.haveImageReader(str(path))):
        problem = "is not an image" if path.is_file() else "does not exist"
        raise InputError(f"{where}: {path} {problem}. Put the frame there, or remove the row.")
    return name, belt_mm


def _number(text: str, delimiter: str) -> float:
    """NaN for what is none, or could be two: "1,250" is a decimal only where cells are parted by semicolons."""
    if delimiter != ";" and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        return math.nan
    ungrouped = re.sub(r"(?<=\d)(\s(?=\d{3}\b)|,(?=[\d,]+\.)|\.(?=[\d.]+,))", "", text)
    try:
        return float(ungrouped.replace(",", "."))
    except ValueError:
        return math.nan
