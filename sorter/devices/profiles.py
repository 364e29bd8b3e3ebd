"""Device profiles: a device's register map as a TOML file."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import Field, model_validator

from sorter.config.devices import NONE, DeviceConfig, Drive, Encoder, Input, Module, Switch, Word
from sorter.config.line import LineFile
from sorter.config.toml_file import Key, Section, Text, load_toml
from sorter.config.wiring import coil_key
from sorter.core.errors import InputError, choose_from
from sorter.devices.board_protocol import MOST_OUTPUTS
from sorter.devices.modbus import rtu
from sorter.devices.modbus.registers import Ramp, RegisterValue, Setpoint, SpeedRegister, Watchdog, Write

LONGEST_SILENCE_MS = 15
_SLOWEST_BOARD_BAUD = 38_400
_SHIPPED = Path(__file__).parent / "profiles"


class Profile(Section):
    title: str
    """The device's make and model."""
    unconfirmed: list[str] = Field(default_factory=list)
    """A list of sentences, one for each fact that the device's manual has not confirmed. `sorter check` prints them."""


class Timer(Section):
    """Function 5, at `address` plus an output's number, switches that output on for a number of steps."""

    address: Word
    """The address of the first output's timer."""
    step_ms: float = Field(gt=0)
    """The length of one step."""
    max_steps: int = Field(ge=1, le=0xFFFF)
    """The most steps that it takes."""


class InputsProfile(Section):
    address: Word = 0
    """The first input's address."""
    function: Literal[1, 2] = 2
    """The Modbus function that reads them: 2 for discrete inputs, or 1 for coils."""
    channels: int = Field(default=0x10000, ge=1)
    """The number of inputs."""


class OutputsProfile(Profile):
    method: Literal["coils", "register"]
    """How outputs are written: `"coils"` or `"register"`. A register holds 16 outputs as its bits."""
    address: Word = 0
    """The first output's address."""
    channels: int = Field(default=0, ge=1, le=1968)
    """The number of outputs. `all_at_once`, `timer` and `queue` need it."""
    all_at_once: bool = False
    """Whether a write must set either every output, or a single one with function 5."""
    timer: Timer | None = None
    """The timers of a module that ends each pulse by itself."""
    queue: bool = False
    """Whether it speaks the valve board's protocol."""
    inputs: InputsProfile | None = None
    """The module's inputs, if it has any."""
    watchdog: Watchdog | None = None
    """How the module is made to switch off when the computer falls silent."""

    @property
    def step_s(self) -> float:
        """The shortest time for which it can switch on."""
        return self.timer.step_ms / 1000 if self.timer else 0.0

    def read(self, wired: Input) -> rtu.Request:
        assert self.inputs
        return rtu.read(wired.unit, self.inputs.function, self.inputs.address + wired.channel, 1)

    @model_validator(mode="after")
    def _fits_its_method(self) -> "OutputsProfile":
        if (self.all_at_once or self.timer) and (self.method != "coils" or not self.channels):
            raise ValueError('`all_at_once` and `timer` need method = "coils" and the number of `channels`. Add them')
        if self.queue and (self.method != "coils" or self.timer or not 0 < self.channels <= MOST_OUTPUTS):
            raise ValueError(
                f'`queue` needs method = "coils", no `timer`, and up to {MOST_OUTPUTS} `channels`. Give those'
            )
        return self


class EncoderProfile(Profile):
    count: RegisterValue
    """Where the count is read."""
    wraps_at: int = Field(default=0, gt=1)
    """The number at which the count starts again from 0. Leave it out to make the line file say."""
    channels: int = Field(default=1, ge=1, le=256)
    """The number of counters. Their registers follow each other."""

    def read(self, wired: Encoder) -> rtu.Request:
        return self.count.request(wired.unit, wired.channel * self.count.registers)


class DriveProfile(Profile):
    set_in: Literal["hz", "rpm"] = "hz"
    """The unit of the drive's speed."""
    silence_ms: float = Field(default=0, ge=0, le=LONGEST_SILENCE_MS)
    """The silence that it wants before a request."""
    start: list[Write] = Field(min_length=1)
    """The writes that start it."""
    stop: list[Write] = Field(min_length=1)
    """The writes that stop it."""
    reset: list[Write] = Field(default_factory=list)
    """The writes that clear its fault."""
    setpoint: Setpoint
    """Where its speed is set."""
    speed: SpeedRegister | None = None
    """Where its actual speed is read. A line with no encoder needs it."""
    ramp: Ramp | None = None
    """Where its deceleration time is read."""
    tripped: RegisterValue | None = None
    """A value that is 0 unless it has a fault now. Give it for a drive whose `fault` keeps the last code."""
    fault: RegisterValue
    """Where its fault code is read, which is 0 for none."""
    faults: dict[int, Text] = Field(default_factory=dict)
    """A table of words for its fault codes, such as `21 = "the drive is overloaded"`."""
    fault_bits: list[Text] = Field(default_factory=list)
    """A list of words for the bits of its fault code, from bit 0 on."""
    lost_contact_fault: int | None = Field(default=None, ge=1)
    """The fault code that its watchdog gives. A start clears this fault, and leaves any other for a person."""
    watchdog: Watchdog | None = None
    """How the drive is made to stop when the computer falls silent."""

    def top_speed(self, drive: Drive) -> float:
        """In hertz or rpm."""
        return self.setpoint.max or drive.full_scale

    def fault_in_words(self, code: int) -> str:
        """Empty for a code that the profile does not name."""
        bits = [words for bit, words in enumerate(self.fault_bits) if code > 0 and code >> bit & 1]
        return self.faults.get(code) or " and ".join(bits)


@dataclass(frozen=True)
class Profiles:
    """The encoder's and the drive's are None where the line has none."""

    encoder: EncoderProfile | None
    drive: DriveProfile | None
    modules: dict[str, OutputsProfile]

    def silences_s(self, config: LineFile, bus: str) -> dict[int, float]:
        """By unit, for the devices on a bus that want a silence of their own before a request."""
        return {config.drive.unit: self.drive.silence_ms / 1000} if self.drive and config.drive.bus == bus else {}


ProfileT = TypeVar("ProfileT", bound=Profile)


def own_profiles(config: LineFile) -> Path:
    return config.resolve(config.line.profiles or "profiles")


def profile_paths(config: LineFile, folder: str) -> dict[str, Path]:
    """By name. The line's own take the place of shipped ones."""
    roots = _SHIPPED, own_profiles(config)
    return {path.stem.lower(): path for root in roots for path in sorted(root.glob(f"{folder}/*.toml"))}


def usable_profiles(config: LineFile, folder: str, kind: type[ProfileT]) -> dict[str, ProfileT]:
    """By name. One that this line does not use may be half written, and is left out."""
    profiles = {}
    for name, path in profile_paths(config, folder).items():
        with suppress(InputError):
            profiles[name] = load_toml(path, kind)[0]
    return profiles


def load_profiles(config: LineFile) -> Profiles:
    """Also checks the line file against what each device can do."""
    own = own_profiles(config)
    if config.line.profiles and not own.is_dir():
        raise config.source.error(("line", "profiles"), f"{own} is not a folder. Give the folder of your own profiles.")

    def load(key: Key, device: DeviceConfig, folder: str, kind: type[ProfileT], *others: str) -> ProfileT:
        paths = profile_paths(config, folder)
        if device.profile not in paths:
            remedy = f"{choose_from(device.profile, [*paths, *others])} Your own go in {own / folder}."
            raise config.source.error((*key, "profile"), f"there is no such {key[0]} profile. {remedy}")
        return load_toml(paths[device.profile], kind)[0]

    encoder = drive = None
    if config.encoder.profile != NONE:
        encoder = load(("encoder",), config.encoder, "encoders", EncoderProfile, NONE)
        _check_encoder(config, encoder)
    if config.drive.profile != NONE:
        drive = load(("drive",), config.drive, "drives", DriveProfile, NONE)
        _check_drive(config, drive)
    modules: dict[str, OutputsProfile] = {}
    for key, device in config.devices:
        if key[0] not in ("encoder", "drive") and device.profile not in modules:
            modules[device.profile] = load(key, device, "outputs", OutputsProfile)
    for index, each in enumerate(config.inputs):
        _check_input(config, ("input", index), each, modules[each.profile])
    _check_outputs(config, modules)
    return Profiles(encoder, drive, modules)


def _check_encoder(config: LineFile, profile: EncoderProfile) -> None:
    if not profile.wraps_at:
        config.need(("encoder",), config.encoder, "wraps_at")
    channel = config.encoder.channel
    if channel >= profile.channels or profile.count.address + channel * profile.count.registers > 0xFFFF:
        message = f"the {profile.title} has no channel {channel}. Choose one from 0 to {profile.channels - 1}."
        raise config.source.error(("encoder", "channel"), message)


def _check_drive(config: LineFile, profile: DriveProfile) -> None:
    ratio, other = ("mm_s_per_hz", "mm_s_per_rpm")[:: 1 if profile.set_in == "hz" else -1]
    config.need(("drive",), config.drive, ratio, *(["full_scale"] if profile.setpoint.full_scale else []))
    config.refuse(
        ("drive",), config.drive, f"to the {profile.title}", other, *(["full_scale"] if profile.setpoint.scale else [])
    )
    if config.encoder.profile == NONE and not profile.speed:
        message = f"the profile of the {profile.title} cannot read its speed. Add `speed` to it, or fit an encoder."
        raise config.source.error(("encoder", "profile"), message)


def _check_input(config: LineFile, key: Key, each: Input, profile: OutputsProfile) -> None:
    if not profile.inputs:
        raise config.source.error((*key, "profile"), f"the {profile.title} has no inputs. Choose a module that has.")
    channels = min(profile.inputs.channels, 0x10000 - profile.inputs.address)
    if each.channel >= channels:
        message = f"the {profile.title} has no input {each.channel}. Choose one from 0 to {channels - 1}."
        raise config.source.error((*key, "channel"), message)


def _check_outputs(config: LineFile, modules: dict[str, OutputsProfile]) -> None:
    for key, output in config.outputs:
        profile = modules[output.profile]
        addresses = 0x10000 - (profile.address if output.address is None else output.address)
        channels = min(profile.channels or 0x10000, addresses * (16 if profile.method == "register" else 1))
        coil = max(output.coils)
        if coil >= channels:
            message = f"coil {coil} does not exist: the last is {channels - 1}. Choose others, or add `modules`."
            raise config.source.error(coil_key(key, output), message)
        if profile.queue:
            _check_board(config, key, output)


def _check_board(config: LineFile, key: Key, board: Module | Switch) -> None:
    """Each plan sets all of a board's outputs."""
    if isinstance(board, Switch) or len(config.coils_at(board.bus, board.unit)) > len(board.coils):
        message = "a valve board works the lanes of one outlet and nothing else. Give each its own device."
        raise config.source.error((*key, "unit"), message)
    if board.address is not None or not board.watchdog:
        config.refuse(key, board, "to a valve board", "address", "watchdog")
    if 0 < config.buses[board.bus].baud < _SLOWEST_BOARD_BAUD:
        message = f"is too slow for a valve board. Give at least {_SLOWEST_BOARD_BAUD}, and better 250000."
        raise config.source.error(("bus", board.bus, "baud"), message)
