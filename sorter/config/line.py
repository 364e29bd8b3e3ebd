"""The line file: what the machine is made of."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from sorter.config.camera import CameraConfig
from sorter.config.carriers import CARRIER_KINDS, Carriers, settle_carriers, settle_outlet, takes_a_frame_a_pulse
from sorter.config.console import ConsoleOptions
from sorter.config.devices import NONE, Bus, Drive, Encoder, FeederConfig, Input, Outlet, Signal, Switch
from sorter.config.engine import EngineOptions
from sorter.config.plant import MetricsOptions, MqttOptions, OpcUaOptions, PlcOptions
from sorter.config.store import StoreOptions
from sorter.config.toml_file import Name, Section, Text, load_toml
from sorter.config.wiring import Wiring, check_wiring
from sorter.core.errors import InputError, choose_from

ACCEPT = "accept"
_SEEN_EMPTY_S = 0.5  # Control takes a moment to find that a position stands.


class LineConfig(Section):
    kind: Literal["belt", "chute", "trays", "rollers"]
    """The kind of machine: `"belt"`, `"chute"`, `"trays"` or `"rollers"`."""
    speed_mm_s: float = Field(ge=1, le=10_000)
    """The belt's set speed, such as 300. On a chute it is the product's speed in the camera's view, and cannot be
    changed while the line runs."""
    recipe: Text
    """The path of the recipe, such as `"corn.toml"`. A recipe that is chosen later takes its place, until this key is
    edited."""
    data_dir: Text = "data"
    """The folder for the database, saved pictures and the daemon's socket. Each line needs its own, and the daemon must
    be able to write there."""
    reject_outlet: Name | None = None
    """The name of the outlet that takes uninspected product, and items that cannot be graded. By default, the only
    outlet, or else the one named `"reject"`."""
    profiles: Text | None = None
    """The folder of your own device profiles. By default, `"profiles"`."""
    most_open_valves: int | None = Field(default=None, ge=1, le=100_000)
    """The number of valves that the air supply can feed at once. A pulse that would open more is withheld, and its item
    is counted as missed. A purge still opens every lane. By default there is no limit."""
    speed_spread_percent: float = Field(default=2, gt=0, le=10)
    """How much slower or faster an item on a chute may fall. Each pulse is lengthened to allow for it. An item that is
    further off its speed is missed, and nothing notices."""
    runout_mm: float = Field(default=300, ge=0, le=100_000)
    """The distance from the last outlet to the belt's end. Draining runs the belt this much further."""
    reject_alarm_percent: float = Field(default=50, gt=0, le=100)
    """The share of rejects among the latest items that raises `reject-run`. A share far above the line's usual one
    raises it too."""


class Vision(Section):
    """On trays and rollers, only `smallest_item_mm`, `verdict_ms` and `max_blur_px` apply."""

    mode: Literal["packed", "whole"] = "packed"
    """What the model is shown. `"packed"` cuts the items out and packs them together, which saves time. `"whole"`
    always shows it whole frames."""
    smallest_item_mm: float = Field(default=3, ge=0.1, le=100)
    """The size below which a thing is a speck: it is counted, but gets no verdict and no air. After changing it, map
    the belt's marks again with `sorter calibrate`. On trays and rollers it sets how finely outlines are traced: give
    about a twelfth of an item's width."""
    contrast: float = Field(default=0.1, ge=0.01, le=1)
    """The least by which an item must differ from the belt, as a share of the belt's brightness. A rough belt raises it
    by itself."""
    plain_belt: bool = False
    """Whether the belt is too black or too smooth for the camera to see it move. With `true`, a covered lens may pass
    for an empty belt."""
    audit_every_mm: float = Field(default=10_000, ge=100)
    """The longest stretch of belt between two audits. An audit shows the model a whole frame, to check that packing
    loses no item."""
    verdict_ms: float = Field(default=100, ge=1, le=10_000)
    """The time allowed from an exposure to its verdicts. It limits the speed only where an outlet is close to the
    camera."""
    max_blur_px: float = Field(default=8, gt=0, le=1000)
    """How far the belt may move during an exposure. It limits the speed, and edges that are wider than this raise
    `blurred`."""
    crowded_percent: float = Field(default=50, ge=1, le=100)
    """How much of the belt items may cover before `crowded` is raised and the feeder is turned down."""


def _listed(given: object) -> object:
    return given if isinstance(given, list) else [given]


class Tables(Section):
    line: LineConfig
    """The `[line]` table, for the machine as a whole."""
    camera: Annotated[list[CameraConfig], BeforeValidator(_listed)] = Field(min_length=1, max_length=8)
    """The `[camera]` table. For several cameras, up to 8, write a `[[camera]]` table for each."""
    carriers: Carriers = Carriers()
    """The `[carriers]` table, for the trays or roller cups of such a line."""
    vision: Vision = Vision()
    """The `[vision]` table, for how items are found."""
    engine: EngineOptions = EngineOptions()
    """The `[engine]` table, for what runs the model."""
    store: StoreOptions = StoreOptions()
    """The `[store]` table, for what is kept on the disk."""
    console: ConsoleOptions = ConsoleOptions()
    """The `[console]` table, for the operator's page and the HTTP API."""
    metrics: MetricsOptions | None = None
    """The `[metrics]` table, which switches on Prometheus metrics."""
    mqtt: MqttOptions | None = None
    """The `[mqtt]` table, which switches on reports to an MQTT broker."""
    plc: PlcOptions | None = None
    """The `[plc]` table, which switches on a Modbus TCP server for a PLC."""
    opcua: OpcUaOptions | None = None
    """The `[opcua]` table, which switches on an OPC UA server."""
    bus: dict[Name, Bus]
    """A `[bus.NAME]` table for each serial port. A Modbus TCP connection has one too."""
    encoder: Encoder = Encoder(profile=NONE)
    """The `[encoder]` table. Every line but a chute needs it."""
    drive: Drive = Drive(profile=NONE)
    """The `[drive]` table. Every line but a chute needs it."""
    outlet: list[Outlet] = Field(min_length=1, max_length=64)
    """An `[[outlet]]` table, in double brackets, for each outlet. An outlet is a row of valves, a pusher or a gate."""
    input: list[Input] = Field(default=[], max_length=32)
    """An `[[input]]` table, in double brackets. Write one for each switch or sensor that the line watches."""
    signal: list[Signal] = Field(default=[], max_length=32)
    """A `[[signal]]` table, in double brackets. Write one for each lamp or relay that shows the line's state."""
    feeder: FeederConfig | None = None
    """The `[feeder]` table. A chute needs it, since nothing else can stop its product."""


@dataclass(frozen=True)
class LineFile(Wiring):
    line: LineConfig
    cameras: list[CameraConfig]
    camera: CameraConfig
    """The one whose pipeline or tool this is. As the file is read, the first."""
    carriers: Carriers
    vision: Vision
    engine: EngineOptions
    store: StoreOptions
    console: ConsoleOptions
    metrics: MetricsOptions | None
    mqtt: MqttOptions | None
    plc: PlcOptions | None
    opcua: OpcUaOptions | None

    @property
    def reject_outlet(self) -> str:
        """Where uninspected belt goes."""
        return self.line.reject_outlet or (self.outlets[0].name if len(self.outlets) == 1 else "reject")

    @property
    def has_carriers(self) -> bool:
        return self.line.kind in CARRIER_KINDS

    @property
    def is_chute(self) -> bool:
        return self.line.kind == "chute"

    @property
    def chute_empties_s(self) -> float:
        """From switching its feeder off until the last item has passed every outlet."""
        assert self.feeder
        way_mm = self.feeder.distance_mm + max(outlet.distance_mm for outlet in self.outlets) + self.line.runout_mm
        return self.feeder.stop_s + way_mm / self.line.speed_mm_s

    @property
    def halting_switches(self) -> list[Switch]:
        """The outputs that stop the product when they go off."""
        switches: list[Switch] = [each for each in self.signals if each.works_the_belt]
        return [*switches, self.feeder] if self.is_chute and self.feeder else switches

    @property
    def frames_are_pulses(self) -> bool:
        return takes_a_frame_a_pulse(self.line.kind, self.carriers, self.camera)

    @property
    def has_rollers(self) -> bool:
        """Whether items turn while they are in view."""
        return self.line.kind == "rollers"

    def for_camera(self, camera: CameraConfig) -> "LineFile":
        """The line as one camera's pipeline sees it. Vision's stages take their camera from its `Grid`."""
        index = [each.name for each in self.cameras].index(camera.name)
        return replace(self, camera=camera, source=replace(self.source, camera=index))

    @property
    def each_camera(self) -> list["LineFile"]:
        return [self] if len(self.cameras) == 1 else list(map(self.for_camera, self.cameras))

    @property
    def camera_index(self) -> int:
        return self.source.camera

    def chosen(self, name: str | None) -> "LineFile":
        """For the camera that --camera names, which a line with one need not."""
        names = [each.name for each in self.cameras if each.name]
        if name is None and len(self.cameras) == 1:
            return self
        if name is None:
            raise InputError(f"{self.source.path}: has several cameras. Choose with --camera: {', '.join(names)}.")
        if name.strip().lower() not in names:
            remedy = choose_from(name, names) if names else "Leave out --camera."
            raise InputError(f"{self.source.path}: has no camera {name[:40]!r}. {remedy}")
        return self.for_camera(self.cameras[names.index(name.strip().lower())])

    def about_camera(self, text: str) -> str:
        return f'Camera "{self.camera.name}": {text}' if len(self.cameras) > 1 else text

    @property
    def recording_folders(self) -> list[str]:
        """Where each camera's frames lie within a recording of the line."""
        return [each.name or "" for each in self.cameras] if len(self.cameras) > 1 else [""]

    @property
    def outlets_by_precedence(self) -> list[str]:
        """Where cameras differ, the first of these takes the item."""
        return sorted((each.name for each in self.outlets), key=lambda name: name != self.reject_outlet)

    def position_error_mm(self, outlet: Outlet, view_length_mm: float) -> float:
        """With no encoder, how far an item may be from where it is believed to be when it reaches the outlet."""
        share = self.encoder.error_percent / 100 if self.encoder.profile == NONE else 0
        return share * (outlet.distance_mm + view_length_mm / 2)

    def passes_while_stopping_s(self, stop_s: float) -> float:
        """In seconds at full speed. A belt slows evenly, and a chute not at all."""
        return stop_s if self.is_chute else stop_s / 2

    def max_open_s(self, outlet: Outlet, speed_mm_s: float) -> float:
        """By default, long enough to purge from camera to outlet at a cold start."""
        return outlet.max_open_s or 3 + 2 * outlet.distance_mm / speed_mm_s


def load_line(path: Path, text: str | None = None) -> LineFile:
    """`text` stands in for what the file holds."""
    tables, source = load_toml(path, Tables, text)
    plural = {"camera": "cameras", "bus": "buses", "outlet": "outlets", "input": "inputs", "signal": "signals"}
    config = LineFile(source=source, camera=tables.camera[0], **{plural.get(name, name): each for name, each in tables})
    config = _settle_cameras(config)
    pitch_mm, pulsed = config.carriers.pitch_mm, config.frames_are_pulses
    outlets = [settle_outlet(config, ("outlet", n), each, pitch_mm, pulsed) for n, each in enumerate(config.outlets)]
    config = replace(config, outlets=outlets)
    _check_outlets(config)
    if config.is_chute:
        config = _settle_chute(config, tables)
    else:
        config.need((), tables, "encoder", "drive")
        config.refuse(("line",), config.line, "except on a chute", "speed_spread_percent")
        if config.feeder:
            config.refuse(("feeder",), config.feeder, "except on a chute", "stop_s")
    check_wiring(config, has_belt=not config.is_chute)
    return config


def _settle_chute(config: LineFile, tables: Tables) -> LineFile:
    """The items' spread of speed is the error of their position, and the chute has stopped once it is empty."""
    config.refuse((), tables, "on a chute, where product falls at line.speed_mm_s", "encoder", "drive")
    if not config.feeder:
        raise config.source.error(
            ("feeder",), "is missing, and only its feeder can stop a chute. Add a [feeder] table."
        )
    for index, outlet in enumerate(config.outlets):
        config.refuse(("outlet", index), outlet, "on a chute, where distance_mm holds the whole fall", "flight_ms")
    encoder = Encoder(profile=NONE, error_percent=config.line.speed_spread_percent)
    drive = config.drive.model_copy(update={"stop_s": config.chute_empties_s + _SEEN_EMPTY_S})
    return replace(config, encoder=encoder, drive=drive)


def _settle_cameras(config: LineFile) -> LineFile:
    cameras: list[CameraConfig] = []
    carriers, is_alone = config.carriers, len(config.cameras) == 1
    for index, camera in enumerate(config.cameras):
        camera = camera.written_at(config.source, ("camera", index))
        if not (camera.name or is_alone):
            raise camera.error(("name",), 'is missing. Give each of several cameras one, such as "front".')
        if camera.name in (each.name for each in cameras):
            raise camera.error(("name",), f'"{camera.name}" is taken. Choose another name.')
        if camera.source == "genicam" and any(e.source == "genicam" and _may_be_one(e, camera) for e in cameras):
            raise camera.error(("serial",), "does not tell it from an earlier camera. Give each its serial number.")
        carriers, camera = settle_carriers(config, config.line.kind, carriers, camera)
        cameras.append(camera)
    first = min(cameras, key=lambda each: each.offset_mm)
    if first.offset_mm:
        message = f"no camera sees from 0 to {first.offset_mm:g} mm. Measure from the edge of this view, and give it 0."
        raise first.error(("offset_mm",), message)
    if not is_alone:
        config.refuse(("carriers",), config.carriers, "with several cameras, as it holds one's frames", "empty")
    return replace(config, carriers=carriers, cameras=cameras, camera=cameras[0])


def _may_be_one(one: CameraConfig, other: CameraConfig) -> bool:
    return one.producer == other.producer and (None in (one.serial, other.serial) or one.serial == other.serial)


def _check_outlets(config: LineFile) -> None:
    names: list[str] = []
    for index, outlet in enumerate(config.outlets):
        if outlet.name in (ACCEPT, *names):
            raise config.source.error(("outlet", index, "name"), f'"{outlet.name}" is taken. Choose another name.')
        names.append(outlet.name)
        if outlet.flight_ms and None in (outlet.min_speed_mm_s, outlet.max_speed_mm_s):
            raise config.source.error(
                ("outlet", index, "flight_ms"),
                "a flight lands on the nozzles only at some speeds. Add min_speed_mm_s and max_speed_mm_s.",
            )
        if not outlet.permits(config.line.speed_mm_s):
            raise config.source.error(
                ("line", "speed_mm_s"),
                f'is outside the range that outlet "{outlet.name}" permits. '
                "Set it between that outlet's min_speed_mm_s and max_speed_mm_s.",
            )
    if config.reject_outlet not in names:
        raise config.source.error(
            ("line", "reject_outlet"),
            f"must name the outlet that takes uninspected product. {choose_from(config.reject_outlet, names)}",
        )
