"""Writes a line file's settings to a camera, under SFNC's names or its maker's, and reads each back."""

import math
from contextlib import suppress
from typing import Any, get_args

from sorter.camera.features import Features
from sorter.camera.raw import usable_format
from sorter.camera.refusal import Refused, asked_by
from sorter.camera.triggers import Trigger, disarm, limit_rate, set_up_trigger
from sorter.config.camera import CameraSettings, PixelFormat, Region

_EXPOSURE = ("ExposureTime", "ExposureTimeAbs")
_GAIN = ("Gain", "GainAbs")
FRAME_RATE = ("AcquisitionFrameRate", "AcquisitionFrameRateAbs")
RAW_GAIN = "GainRaw"  # Older Basler cameras have no other. What it is in decibels differs by model.
# These are the producer's, on its stream. They are Basler's, Lucid's and FLIR's, and Balluff's.
_RESEND = ("EnableResend", "StreamPacketResendEnable", "mvResendActive")
_NEGOTIATE = ("AutoPacketSize", "StreamAutoNegotiatePacketSize")
_LATCHES = (
    ("TimestampLatch", "TimestampLatchValue"),
    ("GevTimestampControlLatch", "GevTimestampValue"),
    ("DeviceTimestampLatch", "DeviceTimestamp"),
)
_SET_FIRST = ("UserSet", "Binning", "Decimation", "Reverse")  # These change what regions and formats there are.
_VIEW = ("BinningHorizontal", "BinningVertical", "DecimationHorizontal", "DecimationVertical", "ReverseX", "ReverseY")
_EXPOSING = ("ExposureStartActive", "ExposureActive", "Strobe")  # Hikrobot's, SFNC's and Daheng's.
_RATIO = ("BalanceRatio", "BalanceRatioAbs")
_COLOURS = ("Red", "Green", "Blue")
_HIKROBOT_UNIT_RATIO = 1024


def configure(features: Features, settings: CameraSettings) -> Trigger:
    """What the settings leave out stays as the camera has it, but nothing is left to adjust itself."""
    _set_raw(features, settings, first=True)
    with asked_by("scan"):
        _check_scan(features, settings.scan)
    features.prefer("AcquisitionMode", "Continuous")
    disarm(features)
    for name in ("ExposureAuto", "GainAuto", "BalanceWhiteAuto"):
        features.prefer(name, "Off")
    _set_up_stream(features, settings)
    for key, write in _WRITERS.items():
        value = getattr(settings, key)
        if value is not None or key == "pixel_format":
            with asked_by(key):
                write(features, value)
    with asked_by("trigger"):
        trigger = set_up_trigger(features, settings)
    _set_raw(features, settings, first=False)
    return trigger


def as_found(features: Features, settings: CameraSettings) -> CameraSettings:
    """`settings`, with the view that the camera has now. A camera forgets that view when it loses power."""
    x_px, y_px, width_px, height_px = (
        read_feature(features, name) or 0 for name in ("OffsetX", "OffsetY", "Width", "Height")
    )
    kept = (*_VIEW, RAW_GAIN) if _has_only_raw_gain(features) else _VIEW
    found = {
        "region": Region.model_construct(x_px=x_px, y_px=y_px, width_px=width_px, height_px=height_px),
        "exposure_us": read_feature(features, *_EXPOSURE),
        "gain_db": read_feature(features, *_GAIN),
        "white_balance": _read_white_balance(features),
        "features": settings.features | {name: features.get(name) for name in kept if features.has(name)},
    }
    return settings.model_copy(update=found)


def latch_features(features: Features) -> tuple[str, str] | None:
    """The command that latches the camera's clock, and the feature that then holds it."""
    return next((names for names in _LATCHES if all(map(features.has, names))), None)


def read_feature(features: Features, *names: str) -> Any:
    name = features.first(*names)
    return features.get(name) if features.has(name) else None


def _read_white_balance(features: Features) -> list[float] | None:
    name, offered = features.first(*_RATIO), features.choices("BalanceRatioSelector")
    if not (features.writable(name) and {"Red", "Blue"} <= set(offered)):
        return None
    ratios = dict.fromkeys(_COLOURS, 1.0)
    for colour in ratios.keys() & offered:
        features.set("BalanceRatioSelector", colour)
        ratios[colour] = features.get(name) / (_HIKROBOT_UNIT_RATIO if features.kind(name) == "integer" else 1)
    return list(ratios.values())


def _set_raw(features: Features, settings: CameraSettings, first: bool) -> None:
    for name, value in settings.features.items():
        if name.startswith(_SET_FIRST) == first:
            with asked_by("features", name):
                features.set_selected(name, value)


def _set_up_stream(features: Features, settings: CameraSettings) -> None:
    """Lost packets are asked for again, and packets are as large as the network allows unless their size is given."""
    wishes = dict.fromkeys(_RESEND, True) | dict.fromkeys(_NEGOTIATE, settings.packet_size is None)
    for name, value in wishes.items():
        with suppress(Refused):  # Frames come without it too.
            features.prefer(name, value)


def _set_pixel_format(features: Features, wanted: PixelFormat | None) -> None:
    offered = {pixels: name for name in features.choices("PixelFormat") if (pixels := usable_format(name))}
    if wanted is None:
        if usable_format(features.get("PixelFormat")):
            return
        colour_first = sorted(get_args(PixelFormat), key=lambda pixels: pixels.startswith("Mono"))
        wanted = next((pixels for pixels in colour_first if pixels in offered), None)
    if wanted is None or wanted not in offered:
        remedy = f"Use one of: {', '.join(offered)}." if offered else "Use a camera with Mono, Bayer, RGB or BGR."
        raise Refused(f"The camera has no PixelFormat {wanted or 'that can be read'}. {remedy}")
    features.set("PixelFormat", offered[wanted])


def _set_region(features: Features, region: Region) -> None:
    _set_window(features, "OffsetX", "Width", region.x_px, region.x_px + region.width_px)
    _set_window(features, "OffsetY", "Height", region.y_px, region.y_px + region.height_px)


def _set_window(features: Features, offset: str, size: str, from_px: int, to_px: int) -> None:
    """The least that covers these pixels, in the camera's own steps. It starts where the Bayer pattern does."""
    features.prefer(offset, 0)  # The offset that it had limits the size.
    sizes = features.steps(size)
    if to_px > sizes[-1]:
        raise Refused(f"ends at {to_px} px, but the camera's {size} is at most {sizes[-1]}. Make it smaller.")
    if not features.writable(size):
        return
    start_px = 0
    if features.writable(offset):
        pattern_px = 2 if features.get("PixelFormat").startswith("Bayer") else 1
        start_px = from_px - from_px % math.lcm(pattern_px, features.steps(offset).step)
    size_px = next(each for each in sizes if start_px + each >= to_px)
    if start_px + size_px > sizes[-1]:
        start_px, size_px = 0, sizes[-1]
    features.set(size, size_px)
    features.prefer(offset, start_px)


def set_exposure(features: Features, exposure_us: float) -> float:
    """Returns what the camera made of it."""
    features.prefer("ExposureMode", "Timed")
    name = features.first(*_EXPOSURE)
    features.set(name, exposure_us)
    return float(features.get(name))


def _has_only_raw_gain(features: Features) -> bool:
    return features.has(RAW_GAIN) and not any(map(features.has, _GAIN))


def _set_gain(features: Features, gain_db: float) -> None:
    if _has_only_raw_gain(features):
        steps = features.steps(RAW_GAIN)
        raise Refused(
            "This camera counts its gain in steps of its own. "
            f"Remove this key, and put {RAW_GAIN} under [camera.features]. It takes {steps[0]} to {steps[-1]}."
        )
    features.prefer("GainSelector", "All")
    features.set(features.first(*_GAIN), gain_db)


def _set_white_balance(features: Features, ratios: list[float]) -> None:
    for colour, ratio in zip(_COLOURS, ratios, strict=True):
        if colour == "Green" and ratio == 1 and colour not in features.choices("BalanceRatioSelector"):
            continue  # Some cameras balance against a fixed green.
        features.set("BalanceRatioSelector", colour)
        name = features.first(*_RATIO)
        features.set(name, round(ratio * _HIKROBOT_UNIT_RATIO) if features.kind(name) == "integer" else ratio)


def _set_packet_size(features: Features, size: int) -> None:
    features.set(features.first("GevSCPSPacketSize", "DeviceStreamChannelPacketSize"), size)


def _set_frame_rate(features: Features, rate_hz: float) -> None:
    limit_rate(features, True)
    features.set(features.first(*FRAME_RATE), rate_hz)


def _set_line_rate(features: Features, rate_hz: float) -> None:
    limit_rate(features, False)
    features.prefer("AcquisitionLineRateEnable", True)
    name = features.first("AcquisitionLineRate", "AcquisitionLineRateAbs")
    features.set(name, round(rate_hz) if features.kind(name) == "integer" else rate_hz)


def _check_scan(features: Features, scan: str) -> None:
    """Some cameras can do both."""
    wanted = f"{scan.title()}scan"
    features.prefer("DeviceScanType", wanted)
    kind = read_feature(features, "DeviceScanType")
    if kind in ("Areascan", "Linescan") and kind != wanted:
        raise Refused(f'The camera\'s DeviceScanType is {kind}. Set scan = "{kind.removesuffix("scan").lower()}".')


def _set_strobe(features: Features, line: str) -> None:
    features.set("LineSelector", line)
    features.set("LineMode", "Strobe" if "Strobe" in features.choices("LineMode") else "Output")
    offered = features.choices("LineSource")
    features.set("LineSource", next((each for each in _EXPOSING if each in offered), "ExposureActive"))
    for name in ("StrobeEnable", "StrobeEnabled"):
        features.prefer(name, True)


# In this order, because each may limit those after it.
_WRITERS: dict[str, Any] = {
    "pixel_format": _set_pixel_format,
    "region": _set_region,
    "packet_size": _set_packet_size,
    "exposure_us": set_exposure,
    "gain_db": _set_gain,
    "white_balance": _set_white_balance,
    "frame_rate_hz": _set_frame_rate,
    "line_rate_hz": _set_line_rate,
    "strobe_line": _set_strobe,
}
