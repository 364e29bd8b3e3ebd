"""The line file's [camera] table. docs/camera.md describes each key."""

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
    """The part of the full frame that is belt."""

    x_px: int = Field(default=0, ge=0, le=65_534)
    y_px: int = Field(default=0, ge=0, le=65_534)
    width_px: int = Field(ge=16, le=MOST_PX, description="the image's width, such as 1440")
    height_px: int = Field(ge=16, le=MOST_PX, description="the image's height, such as 1080")


class LensConfig(Section):
    """What `sorter calibrate` found of the lens and its mount. sorter/vision/lens.py applies it."""

    size_px: Annotated[list[Annotated[int, Field(ge=16, le=16_384)]], _Pair] = Field(
        description="the image's width and height when it was measured, such as [1440, 1080]"
    )
    distortion: Annotated[list[Annotated[float, Field(ge=-0.5, le=0.5)]], _Pair] = Field(default=[0, 0])
    off_centre_px: Annotated[list[Annotated[float, Field(ge=-4096, le=4096)]], _Pair] = Field(default=[0, 0])
    tilt: Annotated[list[Annotated[float, Field(ge=-0.1, le=0.1)]], _Pair] = Field(default=[0, 0])
    skew_deg: float = Field(default=0, ge=-10, le=10)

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
    serial: Text | None = Field(default=None, description='the serial number in quotes, such as "DA1234567"')
    buffers: int = Field(default=16, ge=4, le=256)
    pixel_format: PixelFormat | None = None
    region: Region | None = None
    exposure_us: float | None = Field(default=None, gt=0, le=1_000_000)
    gain_db: float | None = Field(default=None, ge=-20, le=60)
    white_balance: list[_Ratio] | None = Field(
        default=None,
        min_length=3,
        max_length=3,
        description="the gains of red, green and blue, such as [1.6, 1.0, 1.9]",
    )
    packet_size: int | None = Field(default=None, ge=220, le=16_384)
    strobe_line: Text | None = None
    scan: Literal["area", "line"] = "area"
    line_rate_hz: float | None = Field(default=None, ge=10, le=1_000_000)
    mm_per_line: float | None = Field(default=None, ge=0.005, le=10)
    view_mm: float | None = Field(default=None, ge=10, le=10_000)
    trigger: Literal["free", "software", "line", "encoder"] = "free"
    frame_rate_hz: float | None = Field(default=None, ge=1, le=10_000)
    top_rate_hz: float | None = Field(default=None, ge=1, le=1_000_000)
    trigger_every_mm: float | None = Field(default=None, ge=0.005, le=10_000)
    trigger_line: Text = "Line0"
    trigger_edge: Literal["rising", "falling"] = "rising"
    debounce_us: int | None = Field(default=None, ge=0, le=1_000_000)
    encoder_pulses_per_mm: float | None = Field(default=None, gt=0, le=10_000)
    encoder_b_line: Text | None = None
    features: dict[Text, Value] = Field(default_factory=dict)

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
    source: Literal["genicam", "recording", "video", "virtual"] = Field(description='"genicam", "recording" or "video"')
    path: Text | None = None
    mm_per_px: float = Field(ge=0.005, le=10, description="the millimetres of belt in one pixel, such as 0.2")
    travel: Travel = Field(description='the way items move in the image: "down", "up", "left" or "right"')
    latency_ms: float | None = Field(default=None, ge=0, le=1000)
    lens: LensConfig | None = None
    name: Name | None = None
    offset_mm: float = Field(default=0, ge=0, le=100_000)
    upstream_mm: float = Field(default=0, ge=0, le=10_000)
    mirrored: bool = False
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
