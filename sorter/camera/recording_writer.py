"""Writes a recording, so that what it holds can be used wherever the writing stops. It loads no numpy.

Frames are PGM or PPM files, which are the pixels behind a short header. Decoding a PNG would take longer than
inspecting it, and a sensor's noise leaves it little to save.
"""

import errno
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sorter.camera.notes import INDEX, NOTES, VERSION, Notes
from sorter.core.errors import InputError
from sorter.core.files import write_whole


class FrameHeader(NamedTuple):
    """All that is saved of a frame but its bytes. `pixels` is an 8-bit format's name."""

    number: int
    belt_mm: float
    known_empty: bool
    host_s: float
    pixels: str
    width_px: int
    height_px: int


def check_unused(folder: Path) -> None:
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder}: exists already, and was left as it is. Name a new folder.")


class RecordingWriter:
    """Each call raises OSError if the disk refuses, or if it needs more than `room_bytes()`, and is then undone."""

    def __init__(self, folder: Path, room_bytes: Callable[[], float]) -> None:
        check_unused(folder)
        self.folder, self._room_bytes, self._was_there = folder, room_bytes, folder.exists()
        self.frames = self.size_bytes = 0
        self._first: FrameHeader | None = None
        self._last: FrameHeader | None = None
        self._notes: Notes = {"version": VERSION, "empty_frames": 0}
        folder.mkdir(parents=True, exist_ok=True)
        try:
            self.create(NOTES, json.dumps(self._notes).encode())
        except OSError:
            self._remove_if_new()
            raise

    @property
    def span_mm(self) -> tuple[float, float] | None:
        return (self._first.belt_mm, self._last.belt_mm) if self._first and self._last else None

    def note(self, **notes: object) -> None:
        self._notes |= notes
        write_whole(self.folder / NOTES, json.dumps(self._notes, indent=1).encode())

    def add_frame(self, picture: FrameHeader, data: bytes | bytearray) -> None:
        """A frame that was the last one too is saved once."""
        if self._last and self._last.number == picture.number:
            return
        first, grey = self._first or picture, len(data) == picture.width_px * picture.height_px
        if not self._first:
            self.note(pixels=picture.pixels)
        if picture.pixels == "BGR8":
            data = bytearray(data)
            data[::3], data[2::3] = data[2::3], data[::3]
        name = f"{picture.number:08}.{'pgm' if grey else 'ppm'}"
        self.create(name, f"P{5 if grey else 6}\n{picture.width_px} {picture.height_px}\n255\n".encode(), data)
        try:
            if picture.known_empty and self._notes["empty_frames"] == self.frames:
                self.note(empty_frames=self.frames + 1)
            row = f"{name},{picture.host_s - first.host_s:.4f},{picture.belt_mm!r}\n"
            self.append(INDEX, row if self._first else f"file,time_s,belt_mm\n{row}")
        except OSError:
            (self.folder / name).unlink()
            raise
        self._first, self._last, self.frames = first, picture, self.frames + 1

    def create(self, name: str, *parts: bytes | bytearray) -> None:
        self._write(self.folder / name, os.O_EXCL, parts)

    def append(self, name: str, lines: str) -> None:
        if lines:
            self._write(self.folder / name, os.O_APPEND, (lines.encode(),))

    def _write(self, path: Path, mode: int, parts: tuple[bytes | bytearray, ...]) -> None:
        size = sum(map(len, parts))
        if size > self._room_bytes():
            raise OSError(errno.ENOSPC, "The room for it is used up", str(self.folder))
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | mode, 0o666)
        before = os.fstat(descriptor).st_size
        try:
            for part in (memoryview(each) for each in parts):
                while part:
                    part = part[os.write(descriptor, part) :]
        except OSError:
            if before:
                os.ftruncate(descriptor, before)
            else:
                path.unlink()
            raise
        finally:
            os.close(descriptor)
        self.size_bytes += size

    def sync(self) -> None:
        """People switch a faulty machine off."""
        for path in (*self.folder.iterdir(), self.folder, self.folder.parent):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def discard(self) -> None:
        with suppress(OSError):
            for path in self.folder.iterdir():
                path.unlink()
        self._remove_if_new()

    def _remove_if_new(self) -> None:
        with suppress(OSError):
            if not self._was_there:
                self.folder.rmdir()
