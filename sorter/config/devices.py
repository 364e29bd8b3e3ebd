"""The line file's tables for buses and the devices on them.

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
    port: Text
    """The serial port, such as `"/dev/ttyUSB0"`, or `"tcp://HOST:502"`. A name under `/dev/serial` stays the same after
    a restart."""
    baud: int = Field(default=0, ge=1200, le=4_000_000)
    """The devices' baud rate, such as 115200. A serial port needs it. On TCP, give it only for a gateway's serial side.
    """
    parity: Literal["none", "even", "odd"] = "none"
    """The devices' parity: `"none"`, `"even"` or `"odd"`. A serial port needs it. By default, a TCP gateway has none.
    """
    stop_bits: Literal[1, 2] = 1
    """The number of stop bits."""
    timeout_ms: float = Field(default=50, ge=1, le=1000)
    """How long a reply may take, beyond its time on the wire. A request that times out holds up its whole bus, so give
    valves a bus of their own."""
    silence_ms: float = Field(default=0, ge=0, le=100)
    """The least silence before each request, for a device that misses quick ones. 0 is Modbus's own."""
    direction: Literal["adapter", "rts-high", "rts-low"] = "adapter"
    """What switches the RS485 transceiver between sending and receiving. `"rts-high"` and `"rts-low"` use the kernel's
    RS485 mode, with RTS at that level while sending. A driver that lacks that mode is refused."""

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
    profile: Name
    """The name of a device profile."""
    bus: Name = ""
    """The NAME of a `[bus.NAME]` table. Every device needs it."""
    unit: int = Field(default=0, ge=1, le=255)
    """The device's Modbus address. Every device needs it. A serial bus goes up to 247. On TCP, a device with no gateway
    before it may want 255."""


class Encoder(DeviceConfig):
    """With `profile = "none"` there is no encoder. The belt's position is then added up from the speed that the drive
    reports, so a jam, roll-back and slip go unnoticed."""

    counts_per_mm: float = Field(default=0, ge=0.01, le=100_000)
    """The counts in a millimetre of belt. Every encoder needs it, and `sorter calibrate` measures it."""
    reversed: bool = False
    """Whether it counts down as the belt runs forward."""
    channel: int = Field(default=0, ge=0, le=255)
    """The counter's number, from 0, on a module that has several."""
    wraps_at: int = Field(default=0, ge=2, le=2**32)
    """The counts in a turn, times the turns it counts. An absolute encoder needs it. By default, the profile's."""
    max_age_ms: float = Field(default=150, ge=20, le=2000)
    """The age at which a reading no longer says where the belt is. Every lane then opens."""
    error_percent: float = Field(default=1, gt=0, le=10)
    """How wrong the belt's speed may be, on a line with no encoder. Each pulse is lengthened to allow for it, which
    costs good product."""


class Drive(DeviceConfig):
    """With `profile = "none"`, something else runs the belt. The line then needs an encoder, and a signal that works
    the belt's contactor."""

    mm_s_per_hz: float = Field(default=0, ge=0.01, le=10_000)
    """The belt's nominal speed for each hertz. A drive that is set in hertz needs it. An encoder corrects it."""
    mm_s_per_rpm: float = Field(default=0, ge=1e-4, le=1000)
    """The belt's nominal speed for each motor rpm. A drive that is set in rpm needs it."""
    full_scale: float = Field(default=0, gt=0, le=100_000)
    """The drive's speed at 100 %, such as 50 for Hz. Only a drive that is set in per cent needs it."""
    stop_s: float = Field(default=2, gt=0, le=60)
    """The least time that the belt is given to stop. Raise it for a belt that coasts for longer."""
    accept_unstoppable: bool = False
    """Whether to run a line that has no drive and no signal that can stop its belt. After a fault, the daemon then
    ejects what it has not inspected for as long as it lives. Afterwards, product passes unsorted."""
    watchdog: bool = True
    """Whether to set the drive's watchdog, which stops it when the computer falls silent. `false` leaves those settings
    alone."""

    @property
    def mm_s_per_unit(self) -> float:
        """For each hertz or rpm, whichever the drive is set in."""
        return self.mm_s_per_hz or self.mm_s_per_rpm


class OutputsConfig(DeviceConfig):
    address: Word | None = None
    """The address of the module's first output, or of its first register. By default, the profile's."""
    watchdog: bool = True
    """Whether to set the module's watchdog, which switches it off when the computer falls silent. `false` leaves those
    settings alone."""


class Module(OutputsConfig):
    """Neighbouring lanes of an outlet, on one device. Each needs its `unit`, and takes `profile`, `bus`, `first_coil`,
    `address` and `watchdog` from the outlet unless it gives them."""

    profile: Name = ""
    first_coil: Word = 0
    """The first lane's output, counted from 0 on its module. The other lanes follow it."""
    lanes: int = Field(default=0, ge=1, le=256)
    """The number of lanes on this module. By default, an equal share."""
    coils: list[Word] = Field(default=[], min_length=1, max_length=256)
    """A list of each lane's output, in any order. It takes the place of `first_coil`."""


class Outlet(Module):
    """Outlets, signals and inputs may share a module. A write switches off any unused output between its own."""

    profile: Name
    name: Name
    """What recipes call this outlet, such as `"reject"`."""
    lanes: int = Field(ge=1, le=256)
    """The number of equal lanes across the image. Each has one valve, pusher or gate."""
    modules: list[Module] = Field(default=[], min_length=1, max_length=256)
    """A list of the modules from lane 0 on, such as `[{ unit = 1 }, { unit = 2 }]`. It takes the place of `unit`."""
    pitch_mm: float | None = Field(default=None, ge=0.1, le=10_000)
    """The distance from one lane to the next. By default, the lanes share the width of all cameras' views."""
    offset_mm: float = Field(default=0, ge=-10_000, le=10_000)
    """The distance from the image's edge to the outer edge of lane 0. A reject beside the lanes is counted as missed.
    """
    reversed: bool = False
    """Whether the outputs, as given, run from the last lane to lane 0."""
    distance_mm: float = Field(default=0, gt=0, le=100_000)
    """The distance from the image's centre line to the nozzles. With `flight_ms`, it ends at the belt's edge. On a
    chute, it is the time of the fall times the speed. Every outlet needs this or `pitches`, and `sorter calibrate`
    measures it."""
    pitches: float = Field(default=0, gt=0, le=500)
    """The number of trays or cups from the image's centre line, in place of `distance_mm`. It may have a fraction. It
    needs `carriers.pitch_mm` and a frame for each carrier, and stays right as the chain stretches."""
    rough_distance_mm: float = Field(default=0, ge=0, le=100_000)
    """A guess at `distance_mm`, for the calibration to start from. The line does not sort by it. 0 is no guess."""
    rough_pitches: float = Field(default=0, ge=0, le=500)
    """A guess at `pitches`, in the same way."""
    response_ms: float = Field(default=0, ge=0, le=2000)
    """The time from switching on to air at the nozzle. The calibration puts every other fixed delay in here too."""
    release_ms: float | None = Field(default=None, ge=0, le=2000)
    """The time from switching off to the end of the air. By default, `response_ms`."""
    scan_ms: float = Field(default=0, ge=0, le=200)
    """How often the module acts on what was written to it, if not at once. Each pulse is sent half a scan sooner, and
    is a scan longer. The calibration measures it."""
    flight_ms: float = Field(default=0, ge=0, le=2000)
    """The time that an item flies from the belt's edge to the nozzles. It needs `min_speed_mm_s` and `max_speed_mm_s`.
    """
    min_speed_mm_s: float | None = Field(default=None, ge=0)
    """The lowest speed at which a flying item meets the air. Below it, a reject is counted as missed."""
    max_speed_mm_s: float | None = Field(default=None, gt=0)
    """The highest speed at which a flying item meets the air. It limits the belt's speed."""
    pulse_share: float = Field(default=0.7, gt=0, le=5)
    """A pulse's length, as a share of its item's length. A pulse is at least 3 mm long."""
    min_pulse_ms: float = Field(default=10, ge=0, le=5000)
    """The shortest time for which a valve is switched on."""
    recovery_ms: float = Field(default=0, ge=0, le=60_000)
    """The time that it needs after switching off, before it can go again. A valve stays open between pulses that are
    closer."""
    stroke_ms: float = Field(default=0, ge=1, le=5000)
    """How long a pusher or gate is switched on. It needs `carriers.pitch_mm`. Leave it out for air, or for a gate that
    may be held open."""
    reach_mm: float = Field(default=0, ge=1, le=10_000)
    """The length of standing chain from which a stroke takes an item. By default, half of `carriers.pitch_mm`."""
    spacing_mm: float = Field(default=15, gt=0, le=10_000)
    """How close two items in a lane may be that the outlet must tell apart. With `recovery_ms`, it limits the speed. By
    default 15, or `carriers.pitch_mm` where there is one."""
    max_open_s: float | None = Field(default=None, gt=0, le=600)
    """The longest that a valve may stay open. Any longer is a fault, which stops the belt. By default 3 s, plus twice
    the time of travel from the camera."""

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
    """Wire each so that it is on when all is well, and a broken wire then stops the line. One that is off, or cannot be
    read, refuses a start and is a fault while the belt runs. A `"confirm"` sensor is the exception: it is on as a
    reject goes by."""

    name: Name
    """What messages call this input, such as `"air pressure"`."""
    channel: Word
    """The input's number on its module, from 0."""
    inverted: bool = False
    """Whether the contact is open when all is well."""
    means: Literal["permit", "emergency-stop", "air", "bin", "confirm"] = "permit"
    """What the input says when it is on.
    - `"permit"`: something that the line needs is ready.
    - `"emergency-stop"`: the safety relay is closed. This only reports it, and the stop itself must be hard-wired.
    - `"air"`: there is pressure. Rejects that pass without it count as missed. Cleaning ignores it.
    - `"bin"`: the bin has room. Cleaning ignores it.
    - `"confirm"`: a reject passes a sensor in the chute of `outlet`. The sensor must stay on for 50 ms. It proves that
      the outlet works, not that each item went. One that has been on for 30 s counts as stuck.
    """
    outlet: Name | None = None
    """The name of the outlet whose rejects a `"confirm"` sensor sees."""
    within_ms: float = Field(default=500, ge=20, le=10_000)
    """How soon after its pulse a reject must reach a `"confirm"` sensor."""
    misses_in_a_row: int = Field(default=3, ge=1, le=1000)
    """The number of unconfirmed rejects in a row that is a fault."""


class Switch(OutputsConfig):
    coil: Word
    """The output's number on its module, from 0."""

    @property
    def coils(self) -> list[int]:
        return [self.coil]


class Signal(Switch):
    shows: Literal["ready", "running", "fault", "permit", "heartbeat"]
    """What the output shows: `"ready"`, `"running"`, `"fault"`, `"permit"` or `"heartbeat"`.
    - `"ready"`: the line is stopped, with no fault and every input on.
    - `"running"`: the belt is driven. It goes off as a stop begins.
    - `"fault"`: a fault waits for its reset. It stays as it is when the daemon ends.
    - `"permit"`: on from the check of the devices until a fault or the daemon's end. Wire it to the drive's enable
      input, from a module on another bus than the drive's.
    - `"heartbeat"`: on for half of every 0.5 s, whenever `"permit"` would be. Let it retrigger a 1 s timer relay in the
      drive's enable circuit, which then stops the belt if the computer freezes. Use a transistor output.
    """

    @property
    def title(self) -> str:
        return f"the {self.shows} signal"

    @property
    def works_the_belt(self) -> bool:
        return self.shows in ("running", "permit", "heartbeat")


class FeederLevel(Section):
    """A holding register on the feeder's bus that sets how fast it feeds."""

    unit: int = Field(ge=1, le=255)
    """The Modbus address of the device that has the register."""
    address: Word
    """The register's address."""
    zero: Word = 0
    """The register's value for no feed."""
    full: Word
    """The register's value for the full feed rate, such as 10000."""


class FeederConfig(Switch):
    """Its output is on while the line is running and the belt moves."""

    distance_mm: float = Field(gt=0, le=100_000)
    """The distance from where product lands to the image's centre line. On a chute, measure from its top."""
    level: FeederLevel | None = None
    """A register that sets how fast it feeds, such as an analog output's."""
    cycle_s: float = Field(default=0.5, ge=0.2, le=60)
    """The cycle in which a feeder with no `level` is switched on and off to turn it down. That needs a solid-state
    switch."""
    stop_s: float = Field(default=1, ge=0, le=30)
    """How long product still comes down a chute once the feeder is switched off."""

    @property
    def title(self) -> str:
        return "the feeder"
