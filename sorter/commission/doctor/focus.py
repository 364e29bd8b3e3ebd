"""Readings for a live focus meter, from the camera itself or from the daemon that holds it."""

import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sorter.camera.live import CameraDevice
from sorter.commission.doctor.camera import exposures
from sorter.commission.doctor.frame import CheckedFrame
from sorter.commission.doctor.picture import CLIPPED, soft_px
from sorter.config.line import LineFile
from sorter.core.errors import Fault
from sorter.core.status import View
from sorter.ipc.client import ask
from sorter.recording.recent.reader import Recent

_EVERY_S = 0.2
_PATIENCE_S = 5.0

CheckedFrames = Generator[CheckedFrame, None, None]


class FocusReading(NamedTuple):
    blur_px: float | None
    clipped_percent: float
    sharp_below_px: float


def read(frame: CheckedFrame, sideways: bool) -> FocusReading:
    clipped = float(np.mean(frame.rgb[::8, ::8].max(axis=2) >= CLIPPED))
    return FocusReading(frame.blur_px(sideways), 100 * clipped, soft_px(frame))


def from_device(device: CameraDevice) -> CheckedFrames:
    """It closes the device. Frames that have piled up are passed over, so that the meter does not lag."""
    with closing(device):
        while True:
            due_s = time.monotonic() + _EVERY_S
            for exposure in exposures(device, _PATIENCE_S):
                if time.monotonic() >= due_s:
                    frame = CheckedFrame(device.format, device.pixels(exposure.number).copy())
                    break
            else:
                raise Fault(f"The camera has sent no frame for {_PATIENCE_S:g} s. Check its cable and its power.")
            yield frame


def from_daemon(line: Path, config: LineFile) -> CheckedFrames:
    """Raises `NoDaemon` at once if there is none."""
    control, recent = ask(line, "status", vitals=True).get("control"), Recent.of(line, config.camera_index)
    if not control:
        raise Fault("The daemon has not opened the camera. See `sorter status`, or stop the daemon.")

    def frames() -> CheckedFrames:
        number, shown_s = None, time.monotonic()
        while time.monotonic() - shown_s < _PATIENCE_S:
            live = recent.live()
            if live and live.number != number and live.age_s < 1:
                number, shown_s = live.number, time.monotonic()
                yield CheckedFrame.of_jpeg(live.jpeg, config, View(**control["views"][config.camera_index]))
            time.sleep(_EVERY_S / 2)
        raise Fault("The daemon has no new picture. If the camera waits for a trigger, stop the daemon first.")

    return frames()
