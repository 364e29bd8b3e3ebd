"""The line file's [camera] table."""

import math
import re
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PrivateAttr, field_validator, model_validator

from sorter.config.toml_file import Key, KeyLocations, Name, Section, Text
from sorter.core.errors import InputError
from sorter.core.files import resolved

PixelFormat = Literal[
    "Mono8", "BayerRG8", "BayerGR8", "BayerGB8", "BayerBG8", "RGB8", "BGR8",
    "Mono10", "BayerRG10", "BayerGR10", "BayerGB10", "BayerBG10", "RGB10", "BGR10",
    "Mono12", "BayerRG12", "BayerGR12", "BayerGB12", "BayerBG12", "RGB12", "BGR12",
]  # fmt: skip
Travel = Literal["down", "up", "left", "right"]
Value = bool | int | float | str

MOST_PX = 16_384

_Ratio = Annotated[float, Field(gt=0, le=16)]
_Pair = Field(min_length=2, max_length=2)
_USED_BY_TRIGGERS = {
    "frame_rate_hz": ("free",),
    "line_rate_hz": ("free",),
    "mm_per_line": ("free",),
    "trigger_every_mm": ("software", "line", "encoder"),
    "top_rate_hz": ("software", "line", "encoder"),
    "trigger_line": ("line", "encoder"),
    "trigger_edge": ("line", "encoder"),
    "debounce_us": ("line", "encoder"),
    "encoder_pulses_per_mm": ("encoder",),
    "encoder_b_line": ("encoder",),
}
_USED_BY_SCANS = {
    "line_rate_hz": "line",
    "mm_per_line": "line",
    "view_mm": "line",
    "frame_rate_hz": "area",
    "lens": "area",
}
_LEAST_FRAME_PITCH_MM = 0.1
_FORBIDDEN_FEATURES = {
    "TriggerMode": "Use camera.trigger",
    "AcquisitionMode": "Use camera.trigger",
    "UserSetSave": "It would wear the camera's flash at every start. Run `sorter camera set UserSetSave` once",
    "DeviceReset": "The camera would never stay connected. Run `sorter camera set DeviceReset` when it is needed",
}


class Region(Section):
    """In pixels of the full frame, for every source. `across_mm` starts at the region's edge. A camera sends the
    smallest window around it that it can. A recording or a video whose frames have the region's size is taken to be cut
    already. With line scan, it cuts only across the belt."""

    x_px: int = Field(default=0, ge=0, le=65_534)
    """The region's left edge."""
    y_px: int = Field(default=0, ge=0, le=65_534)
    """The region's top edge."""
    width_px: int = Field(ge=16, le=MOST_PX)
    """The image's width, such as 1440."""
    height_px: int = Field(ge=16, le=MOST_PX)
    """The image's height, such as 1080. With line scan, it is the number of lines in a block."""


class LensConfig(Section):
    """`sorter calibrate LINE scale` writes this table. A radius is half the image's diagonal."""

    size_px: Annotated[list[Annotated[int, Field(ge=16, le=16_384)]], _Pair]
    """The image's width and height when it was measured, such as `[1440, 1080]`. Any other size is refused."""
    distortion: Annotated[list[Annotated[float, Field(ge=-0.5, le=0.5)]], _Pair] = Field(default=[0, 0])
    """The pair `[k1, k2]`. What shows `r` radii from the lens's axis truly lies `1 + k1 r² + k2 r⁴` times as far out.
    """
    off_centre_px: Annotated[list[Annotated[float, Field(ge=-4096, le=4096)]], _Pair] = Field(default=[0, 0])
    """The lens's axis, as x and y from the image's centre."""
    tilt: Annotated[list[Annotated[float, Field(ge=-0.1, le=0.1)]], _Pair] = Field(default=[0, 0])
    """How much the scale falls off in one radius, along x and y, when the camera looks from one side."""
    skew_deg: float = Field(default=0, ge=-10, le=10)
    """The angle of the belt's travel against the image's edge, clockwise."""

    def stretch(self, squared_radii: Any) -> Any:
        """How much further from the axis a point truly is than it shows. A radius is half the image's diagonal."""
        return 1 + squared_radii * (self.distortion[0] + squared_radii * self.distortion[1])

    @property
    def reach(self) -> float:
        """In radii from the axis: a little beyond the furthest corner."""
        return 1.05 + 2 * math.hypot(*self.off_centre_px) / math.hypot(*self.size_px)

    @model_validator(mode="after")
    def _check_order(self) -> "LensConfig":
        radii = [self.reach * step / 20 for step in range(21)]
        if self.reach > 1.6 or any(far <= near for near, far in pairwise(r * self.stretch(r * r) for r in radii)):
            raise ValueError("no lens bends an image so. Run `sorter calibrate scale`, or remove this table")
        return self


class CameraSettings(Section):
    """Which GenICam camera to open, and what to write to it."""

    producer: Text | None = None
    """The camera maker's GenTL producer, which is a `.cti` file, or a folder of them. By default, the folders in
    `GENICAM_GENTL64_PATH`."""
    serial: Text | None = None
    """The serial number in quotes, such as `"DA1234567"`. It is needed when more than one camera answers."""
    buffers: int = Field(default=16, ge=4, le=256)
    """The number of frames that can wait while vision is busy. With short line-scan blocks, raise it to hold half a
    second."""
    pixel_format: PixelFormat | None = None
    """The full frame's pixel format, such as `"BayerRG8"`. For a recording, it says how single-channel images are read.
    A camera with none given keeps its own if that is one of these, and otherwise gets one, colour first. Bit-packed
    formats and YUV are refused. It sets `PixelFormat`."""
    region: Region | None = None
    """The part of the frame that is belt. Use it to leave out rails. `sorter check` needs it to know a camera's view.
    It sets `Width`, `Height`, `OffsetX` and `OffsetY`."""
    exposure_us: float | None = Field(default=None, gt=0, le=1_000_000)
    """The exposure time. It sets `ExposureTime` or `ExposureTimeAbs`."""
    gain_db: float | None = Field(default=None, ge=-20, le=60)
    """The gain of all colours. It sets `Gain` or `GainAbs`. Older Basler cameras have no decibels, so put `GainRaw` in
    `features`."""
    white_balance: list[_Ratio] | None = Field(default=None, min_length=3, max_length=3)
    """The gains of red, green and blue, such as `[1.6, 1.0, 1.9]`. It sets `BalanceRatio` or `BalanceRatioAbs`, times
    1024 where that is a whole number, as on Hikrobot."""
    packet_size: int | None = Field(default=None, ge=220, le=16_384)
    """The bytes in a GigE packet. The network interface's MTU must cover it. By default, the producer negotiates it if
    it can. It sets `GevSCPSPacketSize` or `DeviceStreamChannelPacketSize`."""
    strobe_line: Text | None = None
    """The camera's output that is on during the exposure, such as `"Line1"`. It sets `LineMode`, `LineSource`, and
    `StrobeEnable` or `StrobeEnabled`."""
    scan: Literal["area", "line"] = "area"
    """The kind of camera. `"line"` is a line-scan camera, whose frames are blocks of lines that adjoin. Trays and
    rollers need `"area"`."""
    line_rate_hz: float | None = Field(default=None, ge=10, le=1_000_000)
    """The fixed rate at which a line-scan camera takes its lines. The scale along the belt then follows the belt's
    speed. It sets `AcquisitionLineRate`."""
    mm_per_line: float | None = Field(default=None, ge=0.005, le=10)
    """The belt between two lines of a line-scan recording or video. By default, it follows from the blocks' spacing."""
    view_mm: float | None = Field(default=None, ge=10, le=10_000)
    """The length of the frames that line-scan blocks are joined into. An item of up to four fifths of it is seen whole.
    By default 100, or the view's width if that is less, or a block if that is more."""
    trigger: Literal["free", "software", "line", "encoder"] = "free"
    """What makes the camera take a frame, or a line-scan camera a line.
    - `"free"`: its own clock.
    - `"software"`: the computer, each time the belt has moved `trigger_every_mm`. It sends none while vision is busy,
      so prefer another on a fast belt.
    - `"line"`: a pulse on `trigger_line`, as from a tray or cup sensor.
    - `"encoder"`: an encoder on `trigger_line`, every `trigger_every_mm`.
    """
    frame_rate_hz: float | None = Field(default=None, ge=1, le=10_000)
    """The frame rate of an area camera with the trigger `"free"`."""
    top_rate_hz: float | None = Field(default=None, ge=1, le=1_000_000)
    """The most frames a second, or lines, that a triggered camera can take. It limits the belt's speed."""
    trigger_every_mm: float | None = Field(default=None, ge=0.005, le=10_000)
    """The belt between two frames, or two lines of a line scan. The triggers `"software"` and `"encoder"` need it. With
    `"line"`, give it only if a pulse comes at every such distance. On a belt, start with a quarter of the view's
    length: the most is four fifths."""
    trigger_line: Text = "Line0"
    """The camera's input for the sensor, or for the encoder's channel A."""
    trigger_edge: Literal["rising", "falling"] = "rising"
    """The edge of the pulse that triggers."""
    debounce_us: int | None = Field(default=None, ge=0, le=1_000_000)
    """The shortest pulse that counts as a trigger. It sets `LineDebouncerTime`, or Basler's `BslInputFilterTime`."""
    encoder_pulses_per_mm: float | None = Field(default=None, gt=0, le=10_000)
    """The whole cycles of the encoder's channel A in a millimetre. The camera counts them, with its encoder input
    (`EncoderDivider`) or else a counter, so `trigger_every_mm` is rounded to whole pulses. Leave it out if a divider
    before the camera gives one pulse for each frame."""
    encoder_b_line: Text | None = None
    """The camera's input for the encoder's channel B. A camera with an encoder input then takes no frames while the
    belt rolls back."""
    features: dict[Text, Value] = Field(default_factory=dict)
    """A table of any other features, by the camera's own names, such as `BlackLevel = 12`. `"LineInverter[Line1]"` sets
    the feature's selector first, and `true` runs a command. They are written in order, after the other keys, but
    `UserSet…`, `Binning…`, `Decimation…` and `Reverse…` go first. A name that the camera lacks is looked for on its
    stream."""

    @property
    def pulses_per_frame(self) -> int:
        if self.encoder_pulses_per_mm is None or self.trigger_every_mm is None:
            return 1
        return max(round(self.trigger_every_mm * self.encoder_pulses_per_mm), 1)

    @property
    def pitch_mm(self) -> float | None:
        """The belt between two triggers, which an encoder can make only in whole pulses."""
        if self.encoder_pulses_per_mm is None:
            return self.trigger_every_mm
        return self.pulses_per_frame / self.encoder_pulses_per_mm

    @property
    def sideways(self) -> bool:
        return False

    @field_validator("features", mode="before")
    @classmethod
    def _check_features(cls, features: object) -> object:
        for name, value in features.items() if isinstance(features, dict) else ():
            if remedy := _FORBIDDEN_FEATURES.get(name.partition("[")[0].strip()):
                raise ValueError(f"{name} cannot be set here. {remedy}")
            if not isinstance(value, Value):
                raise ValueError(f"{name} must be one number, a text in quotes, true or false")
        return features

    @model_validator(mode="after")
    def _check_scan(self) -> "CameraSettings":
        for key, scan in _USED_BY_SCANS.items():
            if key in self.model_fields_set and self.scan != scan:
                raise ValueError(f'{key} has no effect with scan = "{self.scan}". Remove it, or change scan')
        if self.scan == "line" and self.trigger not in ("free", "encoder"):
            raise ValueError(
                'scan = "line" takes its lines at a fixed rate or by encoder. Set trigger to "free" or "encoder"'
            )
        if self.line_rate_hz and self.mm_per_line:
            raise ValueError("with line_rate_hz, a line's length follows from the speed. Remove mm_per_line")
        if self.scan == "area" and (self.trigger_every_mm or math.inf) < _LEAST_FRAME_PITCH_MM:
            raise ValueError(f"trigger_every_mm must be at least {_LEAST_FRAME_PITCH_MM} between frames. Raise it")
        return self

    @model_validator(mode="after")
    def _check_trigger(self) -> "CameraSettings":
        for key, triggers in _USED_BY_TRIGGERS.items():
            if key in self.model_fields_set and self.trigger not in triggers:
                raise ValueError(f'{key} has no effect with trigger = "{self.trigger}". Remove it, or change trigger')
        if self.trigger in ("software", "encoder") and self.trigger_every_mm is None:
            raise ValueError(f'trigger = "{self.trigger}" needs trigger_every_mm, the belt between frames. Add it')
        if self.encoder_b_line and self.encoder_pulses_per_mm is None:
            raise ValueError("encoder_b_line needs encoder_pulses_per_mm. Add it")
        inputs = [self.trigger_line, self.encoder_b_line] if self.trigger in ("line", "encoder") else []
        lines = [line.lower() for line in (*inputs, self.strobe_line) if line]
        if len(set(lines)) < len(lines):
            raise ValueError("trigger_line, encoder_b_line and strobe_line share a line. Give each its own")
        return self


class CameraConfig(CameraSettings):
    """A camera setting that is left out stays as the camera has it. Automatic exposure, gain and white balance are
    always switched off. Each value is read back, and one that the camera refuses stops the start."""

    source: Literal["genicam", "recording", "video", "virtual"]
    """Where frames come from: `"genicam"`, `"recording"` or `"video"`. The first is a GigE Vision or USB3 Vision
    camera. `sorter demo` writes `"virtual"` for its own."""
    path: Text | None = None
    """The recording's folder, or the video. A recording's frames may have 16,384 px a side and 128 megapixels, and in
    16-bit files a camera's 10 or 12 bits may lie at either end. The daemon takes each frame when the belt has moved its
    `belt_mm`, and counts a damaged one as lost. After the last, the camera is silent, so the line purges and then
    stops."""
    mm_per_px: float = Field(ge=0.005, le=10)
    """The millimetres of belt in one pixel, such as 0.2. With line scan, it is measured across the belt."""
    travel: Travel
    """The way items move in the image: `"down"`, `"up"`, `"left"` or `"right"`. A line-scan camera needs `"up"`."""
    latency_ms: float | None = Field(default=None, ge=0, le=1000)
    """The time from the middle of an exposure to the frame's arrival, which is half the exposure plus the transfer.
    Only a camera whose clock cannot be read (`TimestampLatch`) needs it. With line scan, count from a block's last
    line."""
    lens: LensConfig | None = None
    """The lens's distortion, and the camera's tilt and skew. It is for area cameras."""
    name: Name | None = None
    """The camera's name, of up to 32 letters, digits, blanks and hyphens. Each of several cameras needs one."""
    offset_mm: float = Field(default=0, ge=0, le=100_000)
    """Where this camera's view begins across the line. One of the cameras must have 0."""
    upstream_mm: float = Field(default=0, ge=0, le=10_000)
    """How far this camera's centre line lies before the one from which the outlets are measured."""
    mirrored: bool = False
    """Whether its image shows the lanes in the opposite order, as that of a camera at the back does."""
    _file: KeyLocations = PrivateAttr()
    _key: Key = PrivateAttr()

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str | None) -> str | None:
        if name and not re.fullmatch(r"\w[\w -]{0,31}", name):
            raise ValueError("names a folder, so use at most 32 letters, digits, blanks and hyphens")
        return name

    @model_validator(mode="after")
    def _check_live_scan(self) -> "CameraConfig":
        if self.scan == "line" and self.source == "genicam":
            if self.trigger == "free" and not self.line_rate_hz:
                raise ValueError('scan = "line" needs line_rate_hz, or trigger = "encoder". Add one of them')
            if self.travel != "up":
                raise ValueError('a line-scan camera sends its earliest line first. Set travel = "up"')
        return self

    def written_at(self, file: KeyLocations, key: Key) -> "CameraConfig":
        """A copy that knows its place in the line file."""
        copy = self.model_copy()
        copy._file, copy._key = file, key
        return copy

    def __eq__(self, other: object) -> bool:
        """Wherever each is written."""
        return isinstance(other, CameraConfig) and vars(self) == vars(other)

    def error(self, key: Key, message: str) -> InputError:
        """Under a key of this camera's table."""
        return self._file.error((*self._key, *key), message)

    def resolve(self, path: str) -> Path:
        return resolved(path, self._file.path.parent)

    @property
    def line_mm(self) -> float | None:
        """The belt between two lines of a line-scan camera, if that does not depend on the speed."""
        return self.pitch_mm or self.mm_per_line

    @property
    def is_live(self) -> bool:
        return self.source in ("genicam", "virtual")

    @property
    def sideways(self) -> bool:
        return self.travel in ("left", "right")
