"""What a technician may find wrong with a rig that stands. Each is planted with `on`, and mended without it."""

from collections.abc import Callable
from typing import NamedTuple

from sorter.config.devices import NONE, DeviceConfig
from sorter.config.line import LineFile
from sorter.virtual import rig_faults
from sorter.virtual.camera.image_faults import IMAGE_FAULTS
from sorter.virtual.devices.drives import DeltaMs300, InovanceMd, Motor
from sorter.virtual.devices.encoders import Briter, Wj153
from sorter.virtual.rig.rig import Rig
from sorter.virtual.rig.wire import SerialSetting, Wire

STRAY_UNIT = 12


def _motion(rig: Rig) -> tuple[Wire, int]:
    """The encoder's wire and unit, or with none, the drive's."""
    device: DeviceConfig = rig.config.drive if rig.config.encoder.profile == NONE else rig.config.encoder
    return rig.wires[device.bus], device.unit


def _valves(rig: Rig) -> tuple[Wire, int]:
    module = rig.config.outlets[0].spread()[0]
    return rig.wires[module.bus], module.unit


def _other_baud(wire: Wire) -> int:
    return 9600 if wire.setting.baud != 9600 else 19_200


def _renumber(wire: Wire, unit: int, other: int, on: bool) -> None:
    wire.devices[other if on else unit] = wire.devices.pop(unit if on else other)


def _wrong_baud(rig: Rig, on: bool, now_s: float) -> None:
    wire, unit = _motion(rig)
    wire.settings = {unit: wire.setting._replace(baud=_other_baud(wire))} if on else {}


def _wrong_parity(rig: Rig, on: bool, now_s: float) -> None:
    wire, unit = _motion(rig)
    wire.settings = {unit: SerialSetting(wire.setting.baud, not wire.setting.odd_parity)} if on else {}


def _wrong_unit(rig: Rig, on: bool, now_s: float) -> None:
    _renumber(*_motion(rig), STRAY_UNIT, on)


def _factory_settings(rig: Rig, on: bool, now_s: float) -> None:
    wire, unit = _motion(rig)
    _renumber(wire, unit, 1, on)
    wire.settings = {1: SerialSetting(_other_baud(wire))} if on else {}


def _shared_unit(rig: Rig, on: bool, now_s: float) -> None:
    """The encoder has been given the drive's unit."""
    wire, unit = _motion(rig)
    if on:
        wire.twins[rig.config.drive.unit] = wire.devices.pop(unit)
    else:
        wire.devices[unit] = wire.twins.pop(rig.config.drive.unit)


def _echo_and_dead_device(rig: Rig, on: bool, now_s: float) -> None:
    wire, unit = _valves(rig)
    wire.echoes = on
    wire.settings = {unit: SerialSetting(0)} if on else {}


def _latency_timer(rig: Rig, on: bool, now_s: float) -> None:
    _valves(rig)[0].latency_timer_s = 0.016 if on else 0


def _slow_device(rig: Rig, on: bool, now_s: float) -> None:
    wire, unit = _valves(rig)
    wire.reply_delays_s = {unit: 0.07 if on else 0}


def _noisy_cable(rig: Rig, on: bool, now_s: float) -> None:
    _motion(rig)[0].corrupt_share = 0.05 if on else 0


def _zeroed_bytes(rig: Rig, on: bool, now_s: float) -> None:
    _valves(rig)[0].zeroes = on


def _swapped_ports(rig: Rig, on: bool, now_s: float) -> None:
    one, other = _valves(rig)[0], _motion(rig)[0]
    one.devices, other.devices = other.devices, one.devices


def _wrong_drive(rig: Rig, on: bool, now_s: float) -> None:
    assert isinstance(rig.drive, Motor)
    other = InovanceMd if isinstance(rig.drive, DeltaMs300) else DeltaMs300
    wired = rig.config.drive
    rig.wires[wired.bus].devices[wired.unit] = other(rig.belt, wired) if on else rig.drive


def _wrong_encoder(rig: Rig, on: bool, now_s: float) -> None:
    assert rig.encoder
    wire, unit = _motion(rig)
    other = Briter if isinstance(rig.encoder, Wj153) else Wj153
    wire.devices[unit] = other(rig.belt, rig.config.encoder, 0) if on else rig.encoder


def _unarmed_watchdog(rig: Rig, on: bool, now_s: float) -> None:
    """The drive has its factory's parameters, and a password on them."""
    assert isinstance(rig.drive, Motor)
    rig.drive.parameters, rig.drive.locked = dict(rig.drive.FACTORY), on


def _drive_trip(rig: Rig, on: bool, now_s: float) -> None:
    assert isinstance(rig.drive, Motor)
    rig_faults.trip_drive(rig, on, now_s)
    if not on:
        rig.drive.fault = 0


def _has_drive(config: LineFile) -> bool:
    return config.drive.profile != NONE


def _motion_bus(config: LineFile) -> str:
    return config.encoder.bus or config.drive.bus


def _is_serial(config: LineFile) -> bool:
    return not any(bus.tcp_address for bus in config.buses.values())


def _is_free(config: LineFile, unit: int) -> bool:
    return (_motion_bus(config), unit) not in [(each.bus, each.unit) for _, each in config.devices]


class PlantedFault(NamedTuple):
    switch: rig_faults.RigFault
    fits: Callable[[LineFile], bool] = _is_serial


PLANTED_FAULTS = {
    "wrong-baud": PlantedFault(_wrong_baud),
    "wrong-parity": PlantedFault(_wrong_parity),
    "wrong-unit": PlantedFault(_wrong_unit, lambda config: _is_free(config, STRAY_UNIT)),
    "factory-settings": PlantedFault(_factory_settings, lambda config: _is_serial(config) and _is_free(config, 1)),
    "shared-unit": PlantedFault(
        _shared_unit, lambda config: _is_serial(config) and config.encoder.bus == config.drive.bus
    ),
    "echo-and-dead-device": PlantedFault(_echo_and_dead_device),
    "latency-timer": PlantedFault(_latency_timer),
    "slow-device": PlantedFault(_slow_device),
    "noisy-cable": PlantedFault(_noisy_cable),
    "cut-cable": PlantedFault(rig_faults.cut_motion_bus),
    "zeroed-bytes": PlantedFault(_zeroed_bytes),
    "swapped-ports": PlantedFault(
        _swapped_ports, lambda config: config.outlets[0].spread()[0].bus != _motion_bus(config)
    ),
    "wrong-drive-profile": PlantedFault(_wrong_drive, _has_drive),
    "wrong-encoder-profile": PlantedFault(_wrong_encoder, lambda config: config.encoder.profile != NONE),
    "unarmed-watchdog": PlantedFault(_unarmed_watchdog, lambda config: config.drive.profile not in (NONE, "bld-510b")),
    "drive-trip": PlantedFault(_drive_trip, _has_drive),
    "no-air": PlantedFault(rig_faults.lose_air, lambda config: any(each.means == "air" for each in config.inputs)),
}


def plantable(config: LineFile) -> list[str]:
    """The names of what this line can have, with the camera's."""
    return [*(name for name, each in PLANTED_FAULTS.items() if each.fits(config)), *IMAGE_FAULTS, "unplugged"]
