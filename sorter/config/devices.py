"""The line file's tables for buses and the devices on them. docs/devices.md describes each key.

A key that only some buses or profiles need has an empty default here, and wiring.py asks for it.
"""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from sorter.config.toml_file import Name, Section, Text

NONE = "none"
"""The profile of an encoder or a drive that is not there."""

Word = Annotated[int, Field(ge=0, le=0xFFFF)]


class Bus(Section):
    port: Text = Field(description='the serial port, such as "/dev/ttyUSB0", or "tcp://HOST:502"')
    baud: int = Field(default=0, ge=1200, le=4_000_000, description="the devices' baud rate, such as 115200")
    parity: Literal["none", "even", "odd"] = Field(default="none", description='"none", "even" or "odd"')
    stop_bits: Literal[1, 2] = 1
    timeout_ms: float = Field(default=50, ge=1, le=1000)
    silence_ms: float = Field(default=0, ge=0, le=100)
    direction: Literal["adapter", "rts-high", "rts-low"] = "adapter"

    @field_validator("port")
    @classmethod
    def _is_a_path_or_an_address(cls, port: str) -> str:
        if "://" in port:
            try:
                _tcp_address(port)
            except ValueError:
                raise ValueError('is not an address. Write it as "tcp://192.168.1.20:502"') from None
        return port

    @property
    def tcp_address(self) -> tuple[str, int] | None:
        return _tcp_address(self.port) if "://" in self.port else None


def _tcp_address(text: str) -> tuple[str, int]:
    url = urlsplit(text)
    if url.scheme != "tcp" or not url.hostname or url.port == 0 or url.path or url.query or url.username:
        raise ValueError(text)
    return url.hostname.encode("idna").decode(), url.port or 502


class DeviceConfig(Section):
    profile: Name = Field(description="the name of a device profile")
    bus: Name = Field(default="", description="the NAME of a [bus.NAME] table")
    unit: int = Field(default=0, ge=1, le=255, description="the device's Modbus address")


class Encoder(DeviceConfig):
    counts_per_mm: float = Field(default=0, ge=0.01, le=100_000, description="the counts in a millimetre of belt")
    reversed: bool = False
    channel: int = Field(default=0, ge=0, le=255)
    wraps_at: int = Field(default=0, ge=2, le=2**32, description="the counts in a turn, times the turns it counts")
    max_age_ms: float = Field(default=150, ge=20, le=2000)
    error_percent: float = Field(default=1, gt=0, le=10)


class Drive(DeviceConfig):
    mm_s_per_hz: float = Field(default=0, ge=0.01, le=10_000, description="the belt's nominal speed for each hertz")
    mm_s_per_rpm: float = Field(default=0, ge=1e-4, le=1000, description="the belt's nominal speed for each motor rpm")
    full_scale: float = Field(default=0, gt=0, le=100_000, description="the drive's speed at 100 %, such as 50 for Hz")
    stop_s: float = Field(default=2, gt=0, le=60)
    accept_unstoppable: bool = False
    watchdog: bool = True

    @property
    def mm_s_per_unit(self) -> float:
        """For each hertz or rpm, whichever the drive is set in."""
        return self.mm_s_per_hz or self.mm_s_per_rpm


class OutputsConfig(DeviceConfig):
    address: Word | None = None
    watchdog: bool = True


class Module(OutputsConfig):
    """Neighbouring lanes of an outlet, on one device."""

    profile: Name = ""
    first_coil: Word = 0
    lanes: int = Field(default=0, ge=1, le=256)
    coils: list[Word] = Field(default=[], min_length=1, max_length=256)


class Outlet(Module):
    profile: Name = Field(description="the name of a device profile")
    name: Name = Field(description='what recipes call this outlet, such as "reject"')
    lanes: int = Field(ge=1, le=256, description="the number of equal lanes across the image")
    modules: list[Module] = Field(default=[], min_length=1, max_length=256)
    pitch_mm: float | None = Field(default=None, ge=0.1, le=10_000)
    offset_mm: float = Field(default=0, ge=-10_000, le=10_000)
    reversed: bool = False
    distance_mm: float = Field(default=0, gt=0, le=100_000, description="from the image's centre line to the nozzles")
    pitches: float = Field(default=0, gt=0, le=500)
    rough_distance_mm: float = Field(default=0, ge=0, le=100_000)
    rough_pitches: float = Field(default=0, ge=0, le=500)
    response_ms: float = Field(default=0, ge=0, le=2000)
    release_ms: float | None = Field(default=None, ge=0, le=2000)
    scan_ms: float = Field(default=0, ge=0, le=200)
    flight_ms: float = Field(default=0, ge=0, le=2000)
    min_speed_mm_s: float | None = Field(default=None, ge=0)
    max_speed_mm_s: float | None = Field(default=None, gt=0)
    pulse_share: float = Field(default=0.7, gt=0, le=5)
    min_pulse_ms: float = Field(default=10, ge=0, le=5000)
    recovery_ms: float = Field(default=0, ge=0, le=60_000)
    stroke_ms: float = Field(default=0, ge=1, le=5000)
    reach_mm: float = Field(default=0, ge=1, le=10_000)
    spacing_mm: float = Field(default=15, gt=0, le=10_000)
    max_open_s: float | None = Field(default=None, gt=0, le=600)

    @property
    def is_measured(self) -> bool:
        """A rough place is good enough for the calibration to start from, and not to sort by."""
        return not (self.rough_distance_mm or self.rough_pitches)

    def permits(self, speed_mm_s: float) -> bool:
        return (self.min_speed_mm_s or 0) <= speed_mm_s <= (self.max_speed_mm_s or float("inf"))

    def lane_mm(self, view_width_mm: float) -> float:
        return self.pitch_mm or view_width_mm / self.lanes

    @property
    def tail_s(self) -> float:
        """How much longer the air blows than the valve is switched on."""
        return 0.0 if self.release_ms is None else (self.release_ms - self.response_ms) / 1000

    @property
    def delay_ms(self) -> float:
        """How much sooner than its item reaches `distance_mm` the middle of a pulse must be switched."""
        return self.switching_ms + (0 if self.stroke_ms else 500 * self.tail_s) - self.flight_ms

    @property
    def switching_ms(self) -> float:
        """From a write to the air, on average."""
        return self.scan_ms / 2 + self.response_ms

    def spread(self) -> list[Module]:
        """Its modules from lane 0 on, each with its profile, bus and coils filled in."""
        modules, order = self.modules or [self], -1 if self.reversed else 1
        spread = []
        for module in modules:
            lanes = module.lanes or self.lanes // len(modules)
            inherited = {
                key: getattr(module if key in module.model_fields_set else self, key) for key in Module.model_fields
            }
            coils = module.coils or list(range(inherited["first_coil"], inherited["first_coil"] + lanes))
            spread.append(module.model_copy(update=inherited | {"coils": coils[::order], "lanes": len(coils)}))
        return spread[::order]


class Input(DeviceConfig):
    """It must be on for the line to run, unless it confirms rejects: that one is on as a reject goes by."""

    name: Name = Field(description='what messages call this input, such as "air pressure"')
    channel: Word = Field(description="the input's number on its module, from 0")
    inverted: bool = False
    means: Literal["permit", "emergency-stop", "air", "bin", "confirm"] = "permit"
    outlet: Name | None = None
    within_ms: float = Field(default=500, ge=20, le=10_000)
    misses_in_a_row: int = Field(default=3, ge=1, le=1000)


class Switch(OutputsConfig):
    coil: Word = Field(description="the output's number on its module, from 0")

    @property
    def coils(self) -> list[int]:
        return [self.coil]


class Signal(Switch):
    shows: Literal["ready", "running", "fault", "permit", "heartbeat"] = Field(
        description='"ready", "running", "fault", "permit" or "heartbeat"'
    )

    @property
    def title(self) -> str:
        return f"the {self.shows} signal"

    @property
    def works_the_belt(self) -> bool:
        return self.shows in ("running", "permit", "heartbeat")


class FeederLevel(Section):
    """A holding register on the feeder's bus that sets how fast it feeds."""

    unit: int = Field(ge=1, le=255, description="the Modbus address of the device that has the register")
    address: Word = Field(description="the register's address")
    zero: Word = 0
    full: Word = Field(description="the register's value for the full feed rate, such as 10000")


class FeederConfig(Switch):
    """With no `level`, it is turned down by pausing for a part of each `cycle_s`."""

    distance_mm: float = Field(gt=0, le=100_000, description="from where product lands to the image's centre line")
    level: FeederLevel | None = None
    cycle_s: float = Field(default=0.5, ge=0.2, le=60)
    stop_s: float = Field(default=1, ge=0, le=30)

    @property
    def title(self) -> str:
        return "the feeder"
