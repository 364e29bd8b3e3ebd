"""A line's belt, devices, wires and nozzles. It has no clock, so it runs in real or in simulated time."""

from collections.abc import Mapping
from functools import partial
from typing import TypeVar

from sorter.config.devices import NONE, DeviceConfig, Input
from sorter.config.line import LineFile
from sorter.config.toml_file import Key
from sorter.core.errors import choose_from
from sorter.virtual.belt import Belt
from sorter.virtual.devices.drives import DRIVES, Gravity, Motor, Starter
from sorter.virtual.devices.encoders import ENCODERS
from sorter.virtual.devices.modules import Analog, Coils
from sorter.virtual.devices.outputs import MODULES
from sorter.virtual.devices.valve_board import ValveBoard
from sorter.virtual.effects import CLEAN, Effects
from sorter.virtual.product.piece import Piece
from sorter.virtual.rig.nozzles import Nozzles
from sorter.virtual.rig.permits import PERMITS, Permit
from sorter.virtual.rig.pushers import Pushers
from sorter.virtual.rig.wire import Wire

_CALIBRATION_ERROR = 0.001
_CONFIRM_S = 0.05
_AT_ONCE_MM_S2 = 1e9

KindT = TypeVar("KindT")


def belt_for(config: LineFile, effects: Effects = CLEAN) -> Belt:
    """With no encoder, the drive's ratio has been measured on the belt, so only the error of that is left as slip."""
    if config.is_chute:
        return Belt(ramp_mm_s2=_AT_ONCE_MM_S2, slip=0, effects=effects)
    return Belt(slip=_CALIBRATION_ERROR, effects=effects) if config.encoder.profile == NONE else Belt(effects=effects)


class Rig:
    """Each device is the one that its profile's name stands for. Every input starts in the state that lets it run."""

    def __init__(
        self, config: LineFile, width_mm: float, belt: Belt, wraps_after_mm: float = 1000, stretch: float = 0
    ) -> None:
        """An outlet that is placed by a count of carriers is further away by the chain's `stretch`."""
        self.belt, self.config = belt, config
        self.wires = {name: Wire(bus) for name, bus in config.buses.items()}
        self.encoder = None
        if config.encoder.profile != NONE:
            self.encoder = self._kind(("encoder",), config.encoder, ENCODERS)(belt, config.encoder, wraps_after_mm)
            self.wires[config.encoder.bus].devices[config.encoder.unit] = self.encoder
        self.modules = self._make_modules()
        self.boards = {place: each for place, each in self.modules.items() if isinstance(each, ValveBoard)}
        if (config.encoder.bus, config.encoder.unit) in self.boards:
            self.boards[config.encoder.bus, config.encoder.unit].counter = self.encoder
        self.drive = self._make_drive()
        self.nozzles: dict[str, Nozzles] = {}
        outlets = sorted(config.outlets, key=lambda outlet: outlet.distance_mm)
        for outlet in outlets:
            placed = outlet.model_copy(
                update={"distance_mm": outlet.distance_mm * (1 + stretch * bool(outlet.pitches))}
            )
            kind = Pushers if outlet.stroke_ms else Nozzles
            self.nozzles[outlet.name] = nozzles = kind(placed, belt, width_mm, outlet is outlets[-1])
            coils = [(self.modules[each.bus, each.unit], coil) for each in outlet.spread() for coil in each.coils]
            for lane, (module, coil) in enumerate(coils):
                module.scan_s = outlet.scan_ms / 1000
                module.wired_to[coil] = partial(nozzles.switch, lane)
        self._level = self._make_level()
        self.permits: list[Permit] = []
        for signal in config.signals:
            if signal.shows in PERMITS:
                self.permits.append(PERMITS[signal.shows](self._follow_permits))
                self.modules[signal.bus, signal.unit].wired_to[signal.coil] = self.permits[-1].switch
        self.drive.enabled = not self.permits
        self._confirms = [each for each in config.inputs if each.means == "confirm"]
        for each in config.inputs:
            self.set_input(each, each.means != "confirm")

    def _kind(self, key: Key, device: DeviceConfig, kinds: Mapping[str, KindT]) -> KindT:
        if device.profile not in kinds:
            message = f"the virtual line has no such device. {choose_from(device.profile, kinds)}"
            raise self.config.source.error((*key, "profile"), message)
        return kinds[device.profile]

    def _make_modules(self) -> dict[tuple[str, int], Coils]:
        modules = {}
        for key, device in self.config.devices:
            if key[0] not in ("encoder", "drive") and (place := (device.bus, device.unit)) not in modules:
                uses = [each for _, each in self.config.outputs if (each.bus, each.unit) == place]
                count = max((max(each.coils) + 1 for each in uses), default=0)
                modules[place] = self._kind(key, device, MODULES)(count, uses[0].address if uses else None)
                self.wires[device.bus].devices[device.unit] = modules[place]
        return modules

    def _make_drive(self) -> Motor | Starter:
        """With no drive, the running signal's output works the motor's contactor."""
        wired = self.config.drive
        if self.config.is_chute:
            return Gravity(self.belt, self.config.line.speed_mm_s)
        if wired.profile != NONE:
            motor = self._kind(("drive",), wired, DRIVES)(self.belt, wired)
            self.wires[wired.bus].devices[wired.unit] = motor
            return motor
        starter = Starter(self.belt, self.config.line.speed_mm_s)
        for signal in self.config.signals:
            if signal.shows == "running":
                self.modules[signal.bus, signal.unit].wired_to[signal.coil] = starter.switch
        return starter

    def _make_level(self) -> Analog | None:
        """A module of its own, unless it has another's unit."""
        feeder = self.config.feeder
        if not feeder or not feeder.level:
            return None
        module = self.modules.get((feeder.bus, feeder.level.unit), Coils(0))
        module.analog = Analog(feeder.level)
        self.wires[feeder.bus].devices[feeder.level.unit] = module
        return module.analog

    def _follow_permits(self, now_s: float) -> None:
        if (closed := all(permit.closed for permit in self.permits)) != self.drive.enabled:
            self.drive.enable(now_s, closed)

    @property
    def feed_share(self) -> float:
        """Of the full rate. A line with no feeder of its own is always fed."""
        if not (feeder := self.config.feeder):
            return 1.0
        return self.modules[feeder.bus, feeder.unit].coils[feeder.coil] * (self._level.share if self._level else 1.0)

    @property
    def driven(self) -> bool:
        return self.drive.running and self.drive.enabled

    @property
    def air_is_on(self) -> bool:
        return any(nozzles.air for nozzles in self.nozzles.values())

    def set_input(self, wired: Input, on: bool) -> None:
        self.modules[wired.bus, wired.unit].inputs[wired.channel] = on != wired.inverted

    def set_air(self, on: bool, now_s: float) -> None:
        for nozzles in self.nozzles.values():
            nozzles.advance(now_s)
            nozzles.has_pressure = on
        for each in self.config.inputs:
            if each.means == "air":
                self.set_input(each, on)

    def put(self, piece: Piece) -> None:
        for nozzles in self.nozzles.values():
            nozzles.expect(piece)

    @property
    def next_event_s(self) -> float:
        return min(wire.next_event_s for wire in self.wires.values())

    def advance(self, now_s: float) -> dict[str, bytes]:
        """Returns each bus's reply, where one has arrived."""
        if isinstance(self.drive, Gravity):
            self.drive.pull(now_s)
        replies = {name: reply for name, wire in self.wires.items() if (reply := wire.advance(now_s))}
        for permit in self.permits:
            permit.advance(now_s)
        for nozzles in self.nozzles.values():
            nozzles.advance(now_s)
        for each in self._confirms:
            self.set_input(each, now_s < self.nozzles[each.outlet or ""].removed_s + _CONFIRM_S)
        return replies
