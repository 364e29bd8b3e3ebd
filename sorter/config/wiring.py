"""Checks that a line file's buses and devices fit together."""

from dataclasses import dataclass
from pathlib import Path

from sorter.config.descriptions import hint
from sorter.config.devices import (
    NONE,
    Bus,
    DeviceConfig,
    Drive,
    Encoder,
    FeederConfig,
    Input,
    Module,
    Outlet,
    Signal,
    Switch,
)
from sorter.config.toml_file import Key, KeyLocations, Section
from sorter.core.errors import choose_from
from sorter.core.files import resolved

_LAST_SERIAL_UNIT = 247
_WIDEST_WRITE = 1968


@dataclass(frozen=True)
class Wiring:
    """The part of a line file that says what is connected where."""

    buses: dict[str, Bus]
    encoder: Encoder
    drive: Drive
    outlets: list[Outlet]
    inputs: list[Input]
    signals: list[Signal]
    feeder: FeederConfig | None
    source: KeyLocations

    def resolve(self, path: str) -> Path:
        return resolved(path, self.source.path.parent)

    @property
    def outputs(self) -> list[tuple[Key, Module | Signal | FeederConfig]]:
        outputs: list[tuple[Key, Module | Signal | FeederConfig]] = [
            (("outlet", n, "modules", m) if outlet.modules else ("outlet", n), module)
            for n, outlet in enumerate(self.outlets)
            for m, module in enumerate(outlet.spread()[:: -1 if outlet.reversed else 1])
        ]
        outputs += [(("signal", n), signal) for n, signal in enumerate(self.signals)]
        return [*outputs, (("feeder",), self.feeder)] if self.feeder else outputs

    @property
    def devices(self) -> list[tuple[Key, DeviceConfig]]:
        """All that is on a bus. A module appears once for each use of it."""
        motion: list[tuple[Key, DeviceConfig]] = [(("encoder",), self.encoder), (("drive",), self.drive)]
        inputs: list[tuple[Key, DeviceConfig]] = [(("input", n), each) for n, each in enumerate(self.inputs)]
        return [*(each for each in motion if each[1].profile != NONE), *self.outputs, *inputs]

    def coils_at(self, bus: str, unit: int) -> list[int]:
        return [coil for _, each in self.outputs if (each.bus, each.unit) == (bus, unit) for coil in each.coils]

    def need(self, key: Key, table: Section, *names: str) -> None:
        for name in names:
            if name not in table.model_fields_set:
                raise self.source.error((*key, name), f"is missing. Add it.{hint(type(table), name)}")

    def refuse(self, key: Key, table: Section, why: str, *names: str) -> None:
        for name in names:
            if name in table.model_fields_set:
                raise self.source.error((*key, name), f"means nothing {why}. Remove it.")


def check_wiring(wiring: Wiring, has_belt: bool) -> None:
    _check_buses(wiring)
    if has_belt:
        _check_motion(wiring)
    for index, outlet in enumerate(wiring.outlets):
        _check_lanes(wiring, ("outlet", index), outlet)
    for table, signals in (("input", wiring.inputs), ("signal", wiring.signals)):
        for index, signal in enumerate(signals):
            wiring.need((table, index), signal, "bus", "unit")
    for index, each in enumerate(wiring.inputs):
        _check_input(wiring, ("input", index), each)
    if wiring.feeder:
        _check_feeder(wiring, wiring.feeder)
    _check_units(wiring)
    _check_coils(wiring)


def _check_buses(wiring: Wiring) -> None:
    ports: dict[object, str] = {}
    for name, bus in wiring.buses.items():
        if bus.tcp_address:
            wiring.refuse(("bus", name), bus, "on Modbus TCP", "direction")
        else:
            wiring.need(("bus", name), bus, "baud", "parity")
        if (first := ports.setdefault(bus.tcp_address or wiring.resolve(bus.port).resolve(), name)) != name:
            raise wiring.source.error(
                ("bus", name, "port"), f'bus "{first}" has this port too. Keep one table for each port.'
            )


def _check_motion(wiring: Wiring) -> None:
    encoder, drive = wiring.encoder, wiring.drive
    if encoder.profile != NONE:
        wiring.need(("encoder",), encoder, "bus", "unit", "counts_per_mm")
        wiring.refuse(("encoder",), encoder, "with an encoder", "error_percent")
    elif drive.profile == NONE:
        message = "with no drive either, nothing tells where the belt is. Give one of them a profile."
        raise wiring.source.error(("encoder", "profile"), message)
    else:
        unread = sorted(encoder.model_fields_set - {"profile", "max_age_ms", "error_percent"})
        wiring.refuse(("encoder",), encoder, "with no encoder", *unread)
    if drive.profile != NONE:
        wiring.need(("drive",), drive, "bus", "unit")
        wiring.refuse(("drive",), drive, "with a drive", "accept_unstoppable")
    else:
        unread = sorted(drive.model_fields_set - {"profile", "stop_s", "accept_unstoppable"})
        wiring.refuse(("drive",), drive, "with no drive", *unread)


def _check_input(wiring: Wiring, key: Key, each: Input) -> None:
    names = [outlet.name for outlet in wiring.outlets]
    if each.means != "confirm":
        wiring.refuse(key, each, 'without means = "confirm"', "outlet", "within_ms", "misses_in_a_row")
    elif each.outlet not in names:
        remedy = choose_from(each.outlet or "", names)
        raise wiring.source.error((*key, "outlet"), f"must name the outlet whose rejects it sees. {remedy}")


def _check_feeder(wiring: Wiring, feeder: FeederConfig) -> None:
    wiring.need(("feeder",), feeder, "bus", "unit")
    if level := feeder.level:
        wiring.refuse(("feeder",), feeder, "beside `level`", "cycle_s")
        _check_reach(wiring, ("feeder", "level"), feeder.bus, level.unit)
        for name, other in (("encoder", wiring.encoder), ("drive", wiring.drive)):
            if (other.bus, other.unit) == (feeder.bus, level.unit):
                message = f"the {name} is unit {level.unit} on this bus too. Give each its own."
                raise wiring.source.error(("feeder", "level", "unit"), message)


def _check_lanes(wiring: Wiring, key: Key, outlet: Outlet) -> None:
    wiring.need(key, outlet, "bus")
    if outlet.modules:
        wiring.refuse(key, outlet, "beside `modules`, where each has its own", "unit", "coils")
    tables: list[tuple[Key, Module]] = [((*key, "modules", n), each) for n, each in enumerate(outlet.modules)]
    for where, module in tables or [(key, outlet)]:
        wiring.need(where, module, "unit")
        if module.coils:
            wiring.refuse(where, module, "beside `coils`", "first_coil")
            if module.lanes not in (0, len(module.coils)):
                message = f"lists {len(module.coils)} coils for {module.lanes} lanes. Give one for each lane."
                raise wiring.source.error((*where, "coils"), message)
    shares = [module.lanes for module in outlet.spread()]
    if sum(shares) != outlet.lanes or 0 in shares:
        message = (
            f"they have {' + '.join(map(str, shares))} lanes, and the outlet {outlet.lanes}. Give each its `lanes`."
        )
        raise wiring.source.error((*key, "modules"), message)


def _check_units(wiring: Wiring) -> None:
    units: dict[tuple[str, int], tuple[Key, DeviceConfig]] = {}
    for key, device in wiring.devices:
        if device.bus not in wiring.buses:
            raise wiring.source.error(
                (*key, "bus"), f"there is no [bus.{device.bus}]. {choose_from(device.bus, wiring.buses)}"
            )
        _check_reach(wiring, key, device.bus, device.unit)
        other_key, other = units.setdefault((device.bus, device.unit), (key, device))
        if isinstance(other, Encoder) and isinstance(device, Module) and other.profile == device.profile:
            units[device.bus, device.unit] = key, device  # It counts the encoder too, as a valve board does.
            continue
        if other is not device and isinstance(other, Encoder | Drive):
            raise wiring.source.error(
                (*key, "unit"), f"the {other_key[0]} is unit {device.unit} on this bus too. Give each its own."
            )
        for name in ("profile", "address", "watchdog"):
            if hasattr(device, name) and getattr(device, name) != getattr(other, name):
                message = f"differs from another use of unit {device.unit} on this bus. Give one device one {name}."
                raise wiring.source.error((*key, name), message)


def _check_reach(wiring: Wiring, key: Key, bus: str, unit: int) -> None:
    """Modbus TCP calls a device that is not behind a gateway 255."""
    if unit > _LAST_SERIAL_UNIT and bus in wiring.buses and not wiring.buses[bus].tcp_address:
        message = f"a serial bus has no unit {unit}. Choose one from 1 to {_LAST_SERIAL_UNIT}."
        raise wiring.source.error((*key, "unit"), message)


def coil_key(key: Key, output: Module | Switch) -> Key:
    """The key that chose an output's coils."""
    if isinstance(output, Switch):
        return (*key, "coil")
    in_a_row = sorted(output.coils) == list(range(output.first_coil, output.first_coil + output.lanes))
    return (*key, "first_coil" if in_a_row else "coils")


def _check_coils(wiring: Wiring) -> None:
    owners: dict[tuple[str, int, int], str] = {}
    for key, output in wiring.outputs:
        owner = f'outlet "{wiring.outlets[int(key[1])].name}"' if isinstance(output, Module) else output.title
        for coil in output.coils:
            if other := owners.get((output.bus, output.unit, coil)):
                raise wiring.source.error(coil_key(key, output), f"coil {coil} belongs to {other}. Choose others.")
            owners[output.bus, output.unit, coil] = owner
        if max(output.coils) - min(output.coils) >= _WIDEST_WRITE:
            message = f"one write reaches only {_WIDEST_WRITE} neighbouring coils. Choose closer ones."
            raise wiring.source.error(coil_key(key, output), message)
