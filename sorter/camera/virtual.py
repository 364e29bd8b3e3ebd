"""The daemon's end of the virtual line's camera: pixels in shared memory, and a clock to latch."""

import itertools
import json
import select
import socket
import struct
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from sorter.camera.crop import Crop, with_all_lines
from sorter.camera.frames import DamagedFrame, Format
from sorter.camera.live import Exposure
from sorter.config.camera import CameraSettings
from sorter.core import alarms
from sorter.core.errors import Absent, InputError
from sorter.core.files import read_text
from sorter.core.images import Image
from sorter.core.items import NotInspected

DESCRIPTION, PIXELS, STREAM, CLOCK = "camera.json", "pixels", "stream", "clock"
MESSAGE = struct.Struct("qq")
"""On the stream: a buffer's number and its ticks, and back, the number to release. On the clock: a latch."""

RETRY_S = 0.2
_LATCH_TIMEOUT_S = 0.02


def describe(folder: Path) -> tuple[Format, float]:
    """The format, and the exposure in seconds."""
    try:
        described = json.loads(read_text(folder / DESCRIPTION))
        return Format(*described["format"]), described["exposure_s"]
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{folder}: is not a virtual camera. `sorter demo` makes one.") from None


class VirtualDevice:
    """It must be there when it is opened. If it goes later, `grab` says so, and looks for it until it is back."""

    def __init__(self, folder: Path, camera: CameraSettings | None = None) -> None:
        self._folder = folder
        self._sent, self.exposure_s = describe(folder)
        self._crop = Crop(self._sent, with_all_lines(camera.region, self._sent, camera) if camera else None)
        self.format = self._crop.format
        self._numbers, self._latches = itertools.count(), 0
        self._held: dict[int, int] = {}
        """The camera's buffer for each frame. It takes them all back when a connection ends."""
        self._retry_at_s: float | None = None
        if not self._connect():
            raise Absent(f"The virtual camera at {folder} is not running. `sorter demo` starts one.")

    def _connect(self) -> bool:
        self._stream, self._clock = (socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(2))
        try:
            for end, name in ((self._clock, CLOCK), (self._stream, STREAM)):
                end.setblocking(False)
                end.connect(str(self._folder / name))
            pixels = np.memmap(self._folder / PIXELS, np.uint8, "r").view(np.ndarray)
            self._buffers = pixels.reshape(-1, self._sent.height_px, self._sent.width_px)
        except (OSError, ValueError):
            self.close()
            return False
        self._held.clear()
        return True

    def grab(self) -> Exposure | NotInspected | None:
        if self._retry_at_s is not None:
            if time.monotonic() < self._retry_at_s:
                return None
            if not self._connect():
                return self._lose()
            self._retry_at_s = None
        try:
            buffer, ticks = MESSAGE.unpack(self._stream.recv(MESSAGE.size))
        except BlockingIOError:
            return None
        except (OSError, struct.error):
            return self._lose()
        number = next(self._numbers)
        self._held[number] = buffer
        return Exposure(number, ticks)

    def _lose(self) -> NotInspected:
        self.close()
        self._retry_at_s = time.monotonic() + RETRY_S
        return NotInspected(alarms.CAMERA_GONE(why="its connection has closed"))

    def latch(self) -> int | None:
        self._latches += 1
        with suppress(OSError, struct.error):
            self._clock.send(MESSAGE.pack(self._latches, 0))
            while select.select([self._clock], [], [], _LATCH_TIMEOUT_S)[0]:
                number, ticks = MESSAGE.unpack(self._clock.recv(MESSAGE.size))
                if number == self._latches:
                    return int(ticks)
        return None

    def raw(self, number: int) -> Image:
        if number not in self._held:
            raise DamagedFrame("a frame was still unread when the camera was reconnected")
        frame: Image = self._buffers[self._held[number]]
        return frame

    def pixels(self, number: int) -> Image:
        return self._crop.pixels(self.raw(number))

    def release(self, number: int) -> None:
        buffer = self._held.pop(number, None)
        if buffer is not None:
            with suppress(OSError):
                self._stream.send(MESSAGE.pack(buffer, 0))

    def close(self) -> None:
        self._stream.close()
        self._clock.close()
