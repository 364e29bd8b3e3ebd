"""The step that names the camera, and finds its format, its size and its exposure."""

from contextlib import closing

import numpy as np

from sorter.camera.genicam import GenicamDevice
from sorter.camera.gentl import Discovery
from sorter.camera.producers import find_producers
from sorter.camera.refusal import Refused
from sorter.camera.settings import FRAME_RATE, RAW_GAIN
from sorter.camera.sources import producer_of
from sorter.commission.doctor.camera import exposures
from sorter.commission.doctor.focus import CheckedFrames, from_device
from sorter.commission.doctor.picture import CLIPPED
from sorter.commission.session import CalibrationSession, Step
from sorter.commission.technician import Technician
from sorter.config.camera import PixelFormat
from sorter.config.line import LineFile
from sorter.config.toml_file import Key
from sorter.core.errors import Fault

_BAYER: tuple[PixelFormat, ...] = ("BayerRG8", "BayerGR8", "BayerGB8", "BayerBG8")
_BRIGHTEST_SHARE, _AIM, _ENOUGH = 0.995, 200, 120
_MOST_TRIES = 12
_OF_THE_BLUR = 0.5  # The scale is not known yet, and outlets are tried at a higher speed.
_GIGABIT_BYTES_S = 125e6
_OF_THE_LINK = 0.5
_TIMED_FOR_S = 1.0


def _run(session: CalibrationSession) -> None:
    config, technician = session.config, session.technician
    if config.camera.source == "virtual":
        return technician.say("The practice rig's camera is set up already.")
    producers = find_producers(producer_of(config.camera))
    discovery = Discovery(producers)
    serial = _choose(discovery, config, technician)
    with closing(discovery.open(serial)) as connection:
        offered = connection.features.choices("PixelFormat")
    # Raw frames are a third of the size, and only the patches that are looked at are demosaiced.
    pixels = config.camera.pixel_format if config.camera.source == "genicam" else None
    pixels = pixels or next((each for each in _BAYER if each in offered), None)
    technician.wait("Switch the lamp on, close the hood, and lay a handful of the palest product under the camera.")
    changes = {"serial": serial, "pixel_format": pixels, "trigger": "free"}
    device = GenicamDevice(producers, config.camera.model_copy(update=changes))
    with closing(from_device(device)) as frames:  # It closes the device.
        _expose(device, frames, config)
        runs_flat_out = config.camera.trigger == "free" and not (
            config.camera.frame_rate_hz or config.camera.line_rate_hz
        )
        rate_hz = _calmer_rate_hz(device) if runs_flat_out else None
    found = device.settings
    region = config.camera.region or found.region
    assert region
    values: dict[Key, object] = {("camera", "source"): "genicam", ("camera", "path"): None}
    values |= {("camera", key): getattr(found, key) for key in ("serial", "pixel_format", "exposure_us", "gain_db")}
    values |= {("camera", "region", key): value or None for key, value in region}
    if RAW_GAIN in found.features:
        values["camera", "features", RAW_GAIN] = found.features[RAW_GAIN]
    if rate_hz:
        technician.say(f"It is slowed to {rate_hz} frames a second, which leaves half its link for lost packets.")
        values["camera", "frame_rate_hz"] = rate_hz
    if not device.has_clock and config.camera.latency_ms is None:
        technician.say("Its clock cannot be latched, so its latency is estimated. Calibration takes up the error.")
        transfer_ms = 1000 * device.frame_bytes / _GIGABIT_BYTES_S
        values["camera", "latency_ms"] = round(500 * device.exposure_s + transfer_ms, 1)
    return session.save_differences(values)


def _choose(discovery: Discovery, config: LineFile, technician: Technician) -> str:
    cameras = {each.serial: f"{each.vendor} {each.model}" for each in discovery.cameras}
    if not cameras:
        discovery.close()
        raise Fault(" ".join([*discovery.problems, "No camera answers. Check its power, its cable and its address."]))
    if len(cameras) > 1:
        return technician.pick("Which camera is this line's?", cameras, config.camera.serial)
    ((serial, model),) = cameras.items()
    technician.say(f"The camera is {model}, number {serial}.")
    return serial


def _calmer_rate_hz(device: GenicamDevice) -> int | None:
    """For a camera that fills over half its link when it is left to itself."""
    link_bytes_s = device.link_bytes_s() or (_GIGABIT_BYTES_S if device.camera.transport == "GEV" else None)
    if not link_bytes_s or device.told(*FRAME_RATE) is None:
        return None
    most_hz = max(int(_OF_THE_LINK * link_bytes_s / device.frame_bytes), 1)
    taken = device.tally.taken
    for _ in exposures(device, _TIMED_FOR_S):
        if device.tally.taken - taken > most_hz * _TIMED_FOR_S:
            return most_hz
    return None


def _expose(device: GenicamDevice, frames: CheckedFrames, config: LineFile) -> None:
    """Until the brightest product is a fifth below clipping."""
    most_us = round(1e6 * _OF_THE_BLUR * config.vision.max_blur_px * config.camera.mm_per_px / config.line.speed_mm_s)
    for _ in range(_MOST_TRIES):
        level = float(np.quantile(next(frames).rgb[::4, ::4].max(axis=2), _BRIGHTEST_SHARE))
        exposure_us = device.settings.exposure_us
        if exposure_us is None:
            return
        factor = 0.4 if level >= CLIPPED else _AIM / max(level, 10)
        wanted_us = min(round(exposure_us * factor), most_us)
        if exposure_us <= 1.02 * most_us and abs(wanted_us / exposure_us - 1) < 0.08:
            if level >= _ENOUGH:
                return
            raise Fault(
                f"The view is too dark at {most_us} µs, and a longer exposure would blur. Open the lens's "
                "aperture, add light, or raise camera.gain_db."
            )
        try:
            device.expose(wanted_us)
        except Refused:
            raise Fault("The view is too bright at the shortest exposure. Close the lens's aperture.") from None
    raise Fault("The view's brightness does not follow the exposure. Check that the lamp is steady.")


CAMERA = Step("camera", "its format, its size and its exposure", _run)
