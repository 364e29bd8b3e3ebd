"""The buses and devices that a bus tool is pointed at: a line file's, or those on a bare port."""

from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from sorter.commission.interruption import interruptible
from sorter.commission.lease import borrowed
from sorter.config.devices import NONE, Bus, Drive, Encoder
from sorter.config.line import LineFile, load_line
from sorter.config.toml_file import Key, KeyLocations
from sorter.config.wiring import Wiring
from sorter.core.errors import InputError, choose_from
from sorter.devices.probe import ALL_UNITS, BAUDS
from sorter.devices.profiles import Profiles, load_profiles
from sorter.devices.roll import Member, roll


class _CommandLine(KeyLocations):
    def say(self, key: Key, message: str) -> str:
        return f"--port: {message}"


@dataclass(frozen=True)
class BusTarget:
    path: Path
    wiring: Wiring
    buses: list[str]
    line: tuple[LineFile, Profiles] | None
    """None for a port that is not known to be on one of a line's buses."""

    @property
    def members(self) -> list[Member]:
        members = [each for each in roll(*self.line) if each.bus in self.buses] if self.line else []
        return sorted(members, key=lambda each: (each.bus, each.unit))

    def hold(self) -> AbstractContextManager[object]:
        """Even a second adapter may be on the line's wire, where two masters would garble each other."""
        return borrowed(self.path) if self.path.exists() else interruptible()

    def find(self, device: str) -> tuple[str, int]:
        """The bus and the unit, from a unit's number or a device's name."""
        if device.isdecimal() and len(device) < 9:
            unit = int(device)
            if unit not in ALL_UNITS:
                raise InputError(f"There can be no unit {unit}. Choose one from 1 to 247.")
            places = [(each.bus, unit) for each in self.members if each.unit == unit]
            places = places or [(bus, unit) for bus in self.buses]
        else:
            places = [(each.bus, each.unit) for each in self.members if each.name == device.lower()]
        if not places:
            names = list(dict.fromkeys(each.name for each in self.members))
            raise InputError(f'No device is called "{device}". {choose_from(device, [*names, "a unit number"])}')
        if len(places) > 1:
            choices = ", ".join(f"{unit} --bus {bus}" for bus, unit in places)
            raise InputError(f"Device {device} could be in several places. Use one of: {choices}.")
        return places[0]


def find_target(path: Path, bus: str | None, port: str | None, baud: int | None, parity: str | None) -> BusTarget:
    """`port` is another way to `bus`, if that is given. `baud` and `parity` take the place of the line file's."""
    changes = {key: value for key, value in {"baud": baud, "parity": parity}.items() if value}
    if port and not bus:
        with suppress(InputError):
            bus = _bus_on(load_line(path), port)
        if not bus:
            return _bare(path, _checked({"port": port, **changes}))
    if not path.exists():
        raise InputError(f"{path}: does not exist. Name a line file with --config, or a serial port with --port.")
    config = load_line(path)
    profiles = load_profiles(config)
    bus = bus.lower() if bus else None
    if bus and bus not in config.buses:
        raise InputError(f'{path}: there is no bus "{bus}". {choose_from(bus, config.buses)}')
    if port:
        changes["port"] = port if "://" in port else str(Path(port).absolute())
    buses = {name: _checked(dict(each) | changes) for name, each in config.buses.items() if bus in (None, name)}
    config = replace(config, buses=config.buses | buses)
    return BusTarget(path, config, list(buses), (config, profiles))


def _bus_on(config: LineFile, port: str) -> str | None:
    for name, bus in config.buses.items():
        if bus.port == port if bus.tcp_address else config.resolve(bus.port).resolve() == Path(port).resolve():
            return name
    return None


def _checked(table: dict[str, object]) -> Bus:
    if "://" not in str(table["port"]):
        table["baud"] = table.get("baud") or BAUDS[0]
    try:
        return Bus.model_validate({key: value for key, value in table.items() if value})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"--{problem['loc'][0]}: {problem['msg'].removeprefix('Value error, ')}.") from None


def _bare(path: Path, bus: Bus) -> BusTarget:
    source = _CommandLine(Path("line.toml"), {})
    wiring = Wiring({bus.port: bus}, Encoder(profile=NONE), Drive(profile=NONE), [], [], [], None, source)
    return BusTarget(path, wiring, [bus.port], None)
