"""Opens the source that one camera's table names."""

from contextlib import ExitStack, closing
from pathlib import Path

from sorter.camera import virtual
from sorter.camera.block_placer import BlockPlacer
from sorter.camera.crop import Crop, with_all_lines
from sorter.camera.frames import Format, LiveSource, lag_mm, lines_in, view_length_mm
from sorter.camera.line_scan import StitchedCamera, StitchedFrames
from sorter.camera.live import CameraDevice, LiveCamera
from sorter.camera.pace import Pace
from sorter.camera.playback import Playback
from sorter.camera.producers import find_producers
from sorter.camera.recording import Recording
from sorter.camera.refusal import Refused, refusals_in
from sorter.camera.stitcher import stitched_format
from sorter.camera.tally import FrameCounts
from sorter.camera.video import Video
from sorter.config.camera import CameraConfig
from sorter.config.carriers import CARRIER_KINDS
from sorter.config.line import LineConfig
from sorter.core.errors import Absent, Fault, InputError
from sorter.core.images import IMAGE_SUFFIXES
from sorter.schedule.deadline import MOST_OF_A_VIEW


def open_stored(path: Path, camera: CameraConfig, line: LineConfig) -> Recording | Video | StitchedFrames:
    """A recording, by its folder or its frames.csv, or a video."""
    if path.suffix.lower() == ".csv":
        path = path.parent
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(f"{path}: is one image. Give the recording's folder, or use `sorter detect`.")
    if path.is_file():
        video = Video(path, camera, line.speed_mm_s)
        return _stitched(video, camera, video.step_mm) if camera.scan == "line" else video
    recording = Recording(path, camera)
    recording.check_positions(camera, line.speed_mm_s)  # Guard: belt_mm starts again.
    return _stitched(recording, camera, recording.step_mm()) if recording.holds_blocks else recording


def _stitched(blocks: Recording | Video, camera: CameraConfig, step_mm: float) -> StitchedFrames:
    """Blocks adjoin, so their spacing is their length, unless the line file states that."""
    lines = lines_in(camera, blocks.format)
    block_mm = lines * camera.line_mm if camera.line_mm else step_mm
    return StitchedFrames(blocks, camera, block_mm or lines * camera.mm_per_px)


def open_camera(camera: CameraConfig, line: LineConfig) -> LiveSource:
    if not camera.is_live:
        stored = open_stored(_path(camera), camera, line)
        return Playback(stored, lag_mm(camera, stored.format))
    with refusals_in(camera):
        live = _open_genicam(camera, line) if camera.source == "genicam" else _live(open_virtual(camera), camera, line)
    if camera.scan == "area":
        return live
    with ExitStack() as on_error:
        on_error.callback(live.close)
        stitched = StitchedCamera(live, camera, _block_mm(camera, line, live.format))
        on_error.pop_all()
    return stitched


def vision_format(camera: CameraConfig, line: LineConfig, sent: Format) -> Format:
    """What vision is given of a live camera that sends this."""
    return stitched_format(camera, sent, _block_mm(camera, line, sent)) if camera.scan == "line" else sent


def _block_mm(camera: CameraConfig, line: LineConfig, block: Format) -> float:
    """At the line's set speed."""
    line_mm = line.speed_mm_s / camera.line_rate_hz if camera.line_rate_hz else camera.line_mm or camera.mm_per_px
    return lines_in(camera, block) * line_mm


def _live(
    device: CameraDevice,
    camera: CameraConfig,
    line: LineConfig,
    pace: Pace | None = None,
    tally: FrameCounts | None = None,
) -> LiveCamera:
    latency_s, blocks = None if camera.latency_ms is None else camera.latency_ms / 1000, None
    if camera.scan == "line":
        duration_s = lines_in(camera, device.format) / camera.line_rate_hz if camera.line_rate_hz else None
        blocks = BlockPlacer(_block_mm(camera, line, device.format), duration_s)
    return LiveCamera(device, latency_s, pace, tally, blocks)


def open_virtual(camera: CameraConfig) -> virtual.VirtualDevice:
    with refusals_in(camera):
        return virtual.VirtualDevice(_path(camera), camera)


def camera_format(camera: CameraConfig, line: LineConfig) -> Format | None:
    """Checks the source as far as it can be checked with no device opened. None if only the camera knows its size."""
    if camera.source == "genicam":
        if camera.region is None:
            return None
        format = Format(camera.pixel_format or "BayerRG8", 0, 0).part(**camera.region.model_dump())
        _check_pitch(camera, line, format)
        return vision_format(camera, line, format)
    if camera.source == "virtual":
        with refusals_in(camera):
            sent = virtual.describe(_path(camera))[0]
            return vision_format(camera, line, Crop(sent, with_all_lines(camera.region, sent, camera)).format)
    with closing(open_stored(_path(camera), camera, line)) as stored:
        return stored.format


def producer_of(camera: CameraConfig) -> Path | None:
    return camera.resolve(camera.producer) if camera.producer else None


def _open_genicam(camera: CameraConfig, line: LineConfig) -> LiveCamera:
    from sorter.camera.genicam import GenicamDevice  # Other sources need none of its libraries.

    try:
        device = GenicamDevice(find_producers(producer_of(camera)), camera)
    except Fault as fault:
        raise Absent(str(fault)) from None
    with ExitStack() as on_error:
        on_error.callback(device.close)
        _check_pitch(camera, line, device.format)
        if camera.latency_ms is None and not device.has_clock:
            raise Refused(
                "is missing, and this camera's clock cannot be latched. "
                "Add the time from the middle of an exposure to the frame's arrival.",
                "latency_ms",
            )
        on_error.pop_all()
    pitch_mm = _block_mm(camera, line, device.format) if camera.scan == "line" else camera.pitch_mm
    pace = Pace(pitch_mm, camera.trigger == "software", device.demand, device.tally)
    live = _live(device, camera, line, None if camera.trigger == "free" else pace, device.tally)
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
