"""A video file. It holds no positions, so the belt in it is taken to run at the line's set speed."""

import os
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import cv2

from sorter.camera.crop import crop_stored
from sorter.camera.frames import Format, Frame
from sorter.camera.refusal import refusals_in
from sorter.config.camera import CameraConfig
from sorter.core.errors import InputError
from sorter.core.images import Image, check_size

VIDEO_SUFFIXES = frozenset({".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv"})

_COUNT_THEIR_FRAMES = frozenset({".avi", ".m4v", ".mov", ".mp4"})  # For the others, it is guessed from their length.
_GUESSED_WITHIN = 2
_BUFFERS = 3  # The frame that vision holds back, the one that it is given, and the next.
_MOST_UNREADABLE = 1000  # A read fails alike at a damaged frame and at the end.
_ROUNDED_S = 0.0006  # Some containers keep whole milliseconds.

os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


class Video:
    def __init__(self, path: Path, camera: CameraConfig | None = None, speed_mm_s: float = 0) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such file. Check the path.")
        self._path, self._speed_mm_s = path, speed_mm_s
        self._capture = capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        check_size(path, int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)))
        self._rate_hz, self._unreadable = capture.get(cv2.CAP_PROP_FPS), 0
        first = self._read(None) if self._rate_hz > 0 else None
        if first is None:
            raise InputError(f"{path}: is not a video, or is damaged. Use an MP4, AVI or MKV file.")
        with refusals_in(camera) if camera else nullcontext():
            self._crop = crop_stored(Format("BGR8", first.shape[1], first.shape[0]), camera)
        self.format = self._crop.format
        self.step_mm = speed_mm_s / self._rate_hz
        self.warnings: list[str] = []
        """Known once its frames have been gone through."""
        self._free = [first.copy() for _ in range(_BUFFERS - 1)]
        self._claimed = {0: first}

    def frames(self) -> Iterator[Frame]:
        first_s, number, time_s = self._stamp_s(), 0, 0.0
        yield Frame(0, 0.0)
        while (image := self._read(self._free.pop())) is not None:
            number += 1
            time_s = self._after(time_s, self._stamp_s() - first_s)
            self._claimed[number] = image
            yield Frame(number, time_s * self._speed_mm_s)
        self._check_count(number + 1)

    def _read(self, buffer: Image | None) -> Image | None:
        """The next frame that can be decoded."""
        for failures in range(_MOST_UNREADABLE):
            found, image = self._capture.read(buffer)
            if found:
                self._unreadable += failures
                return image
        return None

    def _stamp_s(self) -> float:
        return self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000

    def _after(self, last_s: float, stamp_s: float) -> float:
        """A frame's time. One with no later timestamp follows at the stated rate."""
        if stamp_s <= last_s:  # Guard: a video drops frames.
            return last_s + 1 / self._rate_hz
        on_beat_s = round(stamp_s * self._rate_hz) / self._rate_hz
        return on_beat_s if abs(on_beat_s - stamp_s) < _ROUNDED_S else stamp_s

    def _check_count(self, read: int) -> None:
        stated = int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT))
        doubt = 0 if self._path.suffix.lower() in _COUNT_THEIR_FRAMES else _GUESSED_WITHIN
        if self._unreadable or read < stated - doubt:
            self.warnings.append(
                f"{self._path}: only {read} of its {max(stated, read + self._unreadable)} frames could be read. "
                "If it is damaged, items are missing or misplaced. Copy it again."
            )

    def pixels(self, frame: Frame) -> Image:
        return self._crop.pixels(self._claimed[frame.number])

    def release(self, frame: Frame) -> None:
        self._free.append(self._claimed.pop(frame.number))

    def close(self) -> None:
        self._capture.release()
