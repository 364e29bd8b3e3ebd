"""Opens the camera with no daemon, checks its link and its trigger, and takes a picture."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from sorter.camera.frames import DamagedFrame, Frame, Stored
from sorter.camera.live import CameraDevice, Exposure
from sorter.camera.producers import find_producers
from sorter.camera.refusal import refusals_in
from sorter.camera.sources import camera_format, open_camera, open_stored, open_virtual, producer_of, vision_format
from sorter.commission.doctor.check import Check, of_message
from sorter.commission.doctor.frame import CheckedFrame, contents_of
from sorter.config.camera import CameraConfig
from sorter.config.line import LineFile
from sorter.core.errors import Fault, InputError
from sorter.core.images import Image
from sorter.core.status import View
from sorter.vision.grid import Grid
from sorter.vision.view.stored_view import view_path

if TYPE_CHECKING:
    from sorter.camera.genicam import GenicamDevice

_FRAMES, _FRAMES_WITHIN_S = 30, 1.5
_STORED_FRAMES = (0, 1, 2, 4, 8, 16, 32, 64, 128)
_GIGABIT_BYTES_S = 100e6
_LEAST_PACKET = 1400
_USB_MEMORY = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")


class CameraChecks:
    """What the camera showed. The grid is None if its frame's size could not be found."""

    def __init__(self, config: LineFile) -> None:
        self._config = config
        self.checks: list[Check] = []
        self.frame: CheckedFrame | None = None
        self.grid: Grid | None = None
        self.exposure_s = self.frame_rate_hz = 0.0
        try:
            if format := camera_format(config.camera, config.line):
                self.grid = Grid(config, format)
            if config.camera.source == "genicam":
                self._genicam()
            elif config.camera.source == "virtual":
                with closing(open_virtual(config.camera)) as device:
                    self.checks.append(Check("camera", "ok", "The virtual camera answers."))
                    self._capture(device)
            else:
                self._stored()
        except (InputError, Fault) as error:
            self.checks.append(of_message("camera", "fail", error))

    @property
    def view(self) -> View | None:
        grid = self.grid
        return grid.view(self.exposure_s, self.frame_rate_hz) if grid else None

    def _stored(self) -> None:
        """Of a few frames, the fullest is judged."""
        config = self._config
        path = config.resolve(config.camera.path or "")
        with closing(open_stored(path, config.camera, config.line)) as stored:
            samples, empty = [], None
            for frame in islice(stored.frames(), _STORED_FRAMES[-1] + 1):
                if frame.number in _STORED_FRAMES:
                    raw = _pixels(stored, frame)
                    samples.append(CheckedFrame(stored.format, raw, empty))
                    empty = raw if frame.known_empty and not view_path(config).exists() else empty
                stored.release(frame)
        self.frame = max(samples, key=lambda each: int(contents_of(config, each).things.sum()))
        size = f"{stored.format.width_px}×{stored.format.height_px} {stored.format.pixels}"
        self.checks.append(Check("camera", "ok", f"The {config.camera.source} {path} stands in for it, in {size}."))

    def _genicam(self) -> None:
        from sorter.camera.genicam import GenicamDevice  # Other sources need none of its libraries.

        config, settings = self._config, self._config.camera
        with refusals_in(config.camera):
            producers = find_producers(producer_of(config.camera))
            self.checks.append(Check("camera producer", "ok", f"{', '.join(map(str, producers))}."))
            open_camera(config.camera, config.line).close()  # As the daemon would, with its trigger.
            self.checks.append(_trigger(settings))
            device = GenicamDevice(producers, settings.model_copy(update={"trigger": "free"}))
        with closing(device):
            found, format = device.camera, device.format
            size = f"{format.width_px}×{format.height_px} {device.settings.pixel_format}"
            self.checks.append(Check("camera", "ok", f"{found.vendor} {found.model} {found.serial} sends {size}."))
            self.checks += _link(device)
            self._capture(device)
            self.checks.append(lost_frames(device.tally.taken, device.tally.lost + device.tally.damaged))

    def _capture(self, device: CameraDevice) -> None:
        """A line-scan camera's blocks of a belt that stands are only counted."""
        camera = self._config.camera
        self.grid = Grid(self._config, vision_format(camera, self._config.line, device.format))
        self.exposure_s = device.exposure_s
        arrivals_s: list[float] = []
        for exposure in exposures(device, _FRAMES_WITHIN_S):
            arrivals_s.append(time.monotonic())
            if camera.scan == "area" and not self.frame:
                self.frame = CheckedFrame(device.format, device.pixels(exposure.number).copy())
            if len(arrivals_s) == _FRAMES:
                break
        if not self.frame:
            self.checks.append(no_picture(self._config))
        elif len(arrivals_s) > 2 and camera.source == "genicam":
            self.frame_rate_hz = (len(arrivals_s) - 2) / max(arrivals_s[-1] - arrivals_s[1], 1e-3)


def exposures(device: CameraDevice, seconds: float) -> Iterator[Exposure]:
    """Each is held until the next is asked for."""
    ends_s = time.monotonic() + seconds
    while time.monotonic() < ends_s:
        exposure = device.grab()
        if not isinstance(exposure, Exposure):
            time.sleep(0.002)
            continue
        try:
            yield exposure
        finally:
            device.release(exposure.number)


def no_picture(config: LineFile) -> Check:
    waits = config.camera.trigger != "free" or config.camera.scan == "line" or not config.camera.is_live
    why = "The camera gives frames only while the belt moves" if waits else "No frame came from the camera"
    detail = f"{why}, so its exposure, focus, colours and light were not checked."
    return Check("camera view", "warn", detail, "Run this again while the line runs.")


def lost_frames(taken: int, lost: int) -> Check:
    """Frames overlap, so a few may be lost."""
    if taken and not lost:
        return Check("camera frames", "ok", f"None of {taken} was lost.")
    detail = f"{lost} of the camera's {taken} frames were lost or damaged." if taken else "The camera sent no frames."
    fix = "Check its cable, and that the network port's MTU covers camera.packet_size. Raise camera.buffers."
    return Check("camera frames", "fail" if 2 * lost >= taken else "warn", detail, fix)


def _pixels(stored: Stored, frame: Frame) -> Image:
    try:
        return stored.pixels(frame).copy()
    except DamagedFrame as damage:
        raise Fault(f"{damage}. Replace it, or remove its row.") from None


def _trigger(settings: CameraConfig) -> Check:
    if settings.trigger in ("free", "software"):
        return Check("camera trigger", "ok", "It runs free." if settings.trigger == "free" else "It is by software.")
    detail = f"It is set up on {settings.trigger_line}, but pulses come only as the belt moves, so none was seen."
    return Check("camera trigger", "warn", detail, "Run this again while the line runs.")


def _link(device: "GenicamDevice") -> Iterator[Check]:
    if speed := device.link_bytes_s():
        detail = f"The camera's link runs at {speed / 125_000:.0f} Mbit/s"
        if speed >= _GIGABIT_BYTES_S:
            yield Check("camera link", "ok", f"{detail}.")
        else:
            fix = "Use a gigabit port and a cable with all eight wires, or a USB 3 port and cable."
            yield Check("camera link", "warn", f"{detail}, which is slow.", fix)
    if size := device.told("GevSCPSPacketSize", "DeviceStreamChannelPacketSize"):
        if size >= _LEAST_PACKET:
            yield Check("camera packet size", "ok", f"{size} bytes, and whole frames come through.")
        else:
            fix = "Set camera.packet_size to 1500, or to 8192 where the network port's MTU allows it."
            yield Check("camera packet size", "warn", f"The camera's packets have only {size} bytes.", fix)
    if device.camera.transport == "U3V" and _USB_MEMORY.exists():
        has_mb, needs_mb = int(_USB_MEMORY.read_text()), device.settings.buffers * device.frame_bytes / 2**20
        if 0 < has_mb < needs_mb:
            detail = f"The camera's buffers take {needs_mb:.0f} MB, and Linux gives USB only {has_mb} MB."
            yield Check("camera link", "warn", detail, f"Write 1000 to {_USB_MEMORY}, as the service does.")
