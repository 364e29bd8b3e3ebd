"""A video file. It holds no positions, so the belt in it is taken to run at the line's set speed."""

import itertools
import os
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import cv2

from sorter.camera.crop import Crop, origin_of
from sorter.camera.frames import Format, Frame
from sorter.camera.refusal import refusals_in
from sorter.config.line import LineFile
from sorter.errors import InputError
from sorter.images import Image

VIDEO_SUFFIXES = frozenset({".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv"})

_BUFFERS = 3  # The frame that vision holds back, the one that it is given, and the next.

os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


class Video:
    def __init__(self, path: Path, file: LineFile | None = None) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such file. Check the path.")
        self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        found, first = self._capture.read()
        self.rate_hz = self._capture.get(cv2.CAP_PROP_FPS)
        if not (found and self.rate_hz > 0):
            raise InputError(f"{path}: is not a video, or is damaged. Use an MP4, AVI or MKV file.")
        self._step_mm = file.line.speed_mm_s / self.rate_hz if file else 0
        stored, region = Format("BGR8", first.shape[1], first.shape[0]), file.camera.region if file else None
        with refusals_in(file) if file else nullcontext():
            self._crop = Crop(stored, region, origin_of(stored, region))
        self.format = self._crop.format
        self._free = [first.copy() for _ in range(_BUFFERS - 1)]
        self._claimed = {0: first}

    def frames(self) -> Iterator[Frame]:
        for number in itertools.count():
            yield Frame(number, number * self._step_mm)
            found, self._claimed[number + 1] = self._capture.read(self._free.pop())
            if not found:
                return

    def pixels(self, frame: Frame) -> Image:
        return self._crop.pixels(self._claimed[frame.number])

    def release(self, frame: Frame) -> None:
        self._free.append(self._claimed.pop(frame.number))

    def close(self) -> None:
        self._capture.release()
