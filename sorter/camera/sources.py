"""Opens the source that a line file names."""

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
from sorter.config.line import LineFile
from sorter.core.errors import Absent, Fault, InputError
from sorter.core.images import IMAGE_SUFFIXES
from sorter.schedule.deadline import MOST_OF_A_VIEW


def open_stored(path: Path, config: LineFile) -> Recording | Video:
    """A recording, by its folder or its frames.csv, or a video."""
    if path.suffix.lower() == ".csv":
        path = path.parent
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(f"{path}: is one image. Give the recording's folder, or use `sorter detect`.")
    if path.is_file():
        return Video(path, config)
    recording = Recording(path, config)
    recording.check_positions(config)  # Guard: belt_mm starts again.
    return recording


def open_camera(config: LineFile) -> LiveSource:
    latency_s = None if config.camera.latency_ms is None else config.camera.latency_ms / 1000
    if config.camera.source == "genicam":
        with refusals_in(config):
            return _open_genicam(config, latency_s)
    if config.camera.source == "virtual":
        return LiveCamera(open_virtual(config), latency_s)
    return Playback(open_stored(_path(config), config))


def open_virtual(config: LineFile) -> virtual.VirtualDevice:
    with refusals_in(config):
        return virtual.VirtualDevice(_path(config), config.camera.region)


def camera_format(config: LineFile) -> Format | None:
    """Checks the source as far as it can be checked with no device opened. None if only the camera knows its size."""
    if config.camera.source == "genicam":
        if (region := config.camera.region) is None:
            return None
        format = Format(config.camera.pixel_format or "BayerRG8", 0, 0).part(**region.model_dump())
        _check_pitch(config, format)
        return format
    if config.camera.source == "virtual":
        with refusals_in(config):
            return Crop(virtual.describe(_path(config))[0], config.camera.region).format
    with closing(open_stored(_path(config), config)) as stored:
        return stored.format


def producer_of(config: LineFile) -> Path | None:
    return config.resolve(config.camera.producer) if config.camera.producer else None


def _open_genicam(config: LineFile, latency_s: float | None) -> LiveCamera:
    from sorter.camera.genicam import GenicamDevice  # Other sources need none of its libraries.

    settings = config.camera
    try:
        device = GenicamDevice(find_producers(producer_of(config)), settings)
    except Fault as fault:
        raise Absent(str(fault)) from None
    with ExitStack() as on_error:
        on_error.callback(device.close)
        _check_pitch(config, device.format)
        if latency_s is None and not device.has_clock:
            raise Refused(
                "is missing, and this camera's clock cannot be latched. "
                "Add the time from the middle of an exposure to the frame's arrival.",
                "latency_ms",
            )
        on_error.pop_all()
    pace = Pace(settings.pitch_mm, settings.trigger == "software", device.demand, device.tally)
    camera = LiveCamera(device, latency_s, None if settings.trigger == "free" else pace, device.tally)
    camera.expose = device.expose
    return camera


def _check_pitch(config: LineFile, format: Format) -> None:
    view_mm = view_length_mm(config.camera, format)
    if config.line.kind == "belt" and (config.camera.pitch_mm or 0) > MOST_OF_A_VIEW * view_mm:
        raise config.source.error(
            ("camera", "trigger_every_mm"),
            f"the camera sees only {view_mm:.0f} mm of belt, and its frames must overlap. "
            f"Lower it to {view_mm / 4:.0f} or so.",
        )


def _path(config: LineFile) -> Path:
    if config.camera.path is None:
        raise config.source.error(("camera", "path"), f"is missing. Add the path of the {config.camera.source}.")
    if not (path := config.resolve(config.camera.path)).exists():
        raise config.source.error(("camera", "path"), f"{path} does not exist. Give the {config.camera.source}'s path.")
    return path
