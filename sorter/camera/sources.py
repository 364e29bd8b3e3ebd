"""Opens the source that one camera's table names."""

from contextlib import ExitStack, closing
from pathlib import Path

from sorter.camera import virtual
from sorter.camera.crop import Crop
from sorter.camera.frames import Format, LiveSource, view_length_mm
from sorter.camera.live import LiveCamera
from sorter.camera.pace import Pace
from sorter.camera.playback import Playback
from sorter.camera.producers import find_producers
from sorter.camera.recording import Recording
from sorter.camera.refusal import Refused, refusals_in
from sorter.camera.video import Video
from sorter.config.camera import CameraConfig
from sorter.config.carriers import CARRIER_KINDS
from sorter.config.line import LineConfig
from sorter.core.errors import Absent, Fault, InputError
from sorter.core.images import IMAGE_SUFFIXES
from sorter.schedule.deadline import MOST_OF_A_VIEW


def open_stored(path: Path, camera: CameraConfig, line: LineConfig) -> Recording | Video:
    """A recording, by its folder or its frames.csv, or a video."""
    if path.suffix.lower() == ".csv":
        path = path.parent
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(f"{path}: is one image. Give the recording's folder, or use `sorter detect`.")
    if path.is_file():
        return Video(path, camera, line.speed_mm_s)
    recording = Recording(path, camera)
    recording.check_positions(camera, line.speed_mm_s)  # Guard: belt_mm starts again.
    return recording


def open_camera(camera: CameraConfig, line: LineConfig) -> LiveSource:
    latency_s = None if camera.latency_ms is None else camera.latency_ms / 1000
    if camera.source == "genicam":
        with refusals_in(camera):
            return _open_genicam(camera, line, latency_s)
    if camera.source == "virtual":
        return LiveCamera(open_virtual(camera), latency_s)
    return Playback(open_stored(_path(camera), camera, line))


def open_virtual(camera: CameraConfig) -> virtual.VirtualDevice:
    with refusals_in(camera):
        return virtual.VirtualDevice(_path(camera), camera.region)


def camera_format(camera: CameraConfig, line: LineConfig) -> Format | None:
    """Checks the source as far as it can be checked with no device opened. None if only the camera knows its size."""
    if camera.source == "genicam":
        if camera.region is None:
            return None
        format = Format(camera.pixel_format or "BayerRG8", 0, 0).part(**camera.region.model_dump())
        _check_pitch(camera, line, format)
        return format
    if camera.source == "virtual":
        with refusals_in(camera):
            return Crop(virtual.describe(_path(camera))[0], camera.region).format
    with closing(open_stored(_path(camera), camera, line)) as stored:
        return stored.format


def producer_of(camera: CameraConfig) -> Path | None:
    return camera.resolve(camera.producer) if camera.producer else None


def _open_genicam(camera: CameraConfig, line: LineConfig, latency_s: float | None) -> LiveCamera:
    from sorter.camera.genicam import GenicamDevice  # Other sources need none of its libraries.

    try:
        device = GenicamDevice(find_producers(producer_of(camera)), camera)
    except Fault as fault:
        raise Absent(str(fault)) from None
    with ExitStack() as on_error:
        on_error.callback(device.close)
        _check_pitch(camera, line, device.format)
        if latency_s is None and not device.has_clock:
            raise Refused(
                "is missing, and this camera's clock cannot be latched. "
                "Add the time from the middle of an exposure to the frame's arrival.",
                "latency_ms",
            )
        on_error.pop_all()
    pace = Pace(camera.pitch_mm, camera.trigger == "software", device.demand, device.tally)
    live = LiveCamera(device, latency_s, None if camera.trigger == "free" else pace, device.tally)
    live.expose = device.expose
    return live


def _check_pitch(camera: CameraConfig, line: LineConfig, format: Format) -> None:
    view_mm = view_length_mm(camera, format)
    if line.kind not in CARRIER_KINDS and (camera.pitch_mm or 0) > MOST_OF_A_VIEW * view_mm:
        raise camera.error(
            ("trigger_every_mm",),
            f"the camera sees only {view_mm:.0f} mm of belt, and its frames must overlap. "
            f"Lower it to {view_mm / 4:.0f} or so.",
        )


def _path(camera: CameraConfig) -> Path:
    if camera.path is None:
        raise camera.error(("path",), f"is missing. Add the path of the {camera.source}.")
    path = camera.resolve(camera.path)
    if not path.exists():
        raise camera.error(("path",), f"{path} does not exist. Give the {camera.source}'s path.")
    return path
