"""What can go wrong on a rig. Each comes with `on`, and goes without it, in real or in simulated time."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `sorter --help` lists the faults, and must stay light.
    from sorter.virtual.rig.rig import Rig

RigFault = Callable[["Rig", bool, float], None]

_OVERCURRENT = 1
_FACTORY_RAMP_S = 10.0


def cut_valve_bus(rig: "Rig", on: bool, now_s: float) -> None:
    outlet = next(each for each in rig.config.outlets if each.name == rig.config.reject_outlet)
    rig.wires[outlet.spread()[0].bus].cut = on


def cut_motion_bus(rig: "Rig", on: bool, now_s: float) -> None:
    rig.wires[rig.config.encoder.bus or rig.config.drive.bus].cut = on


def corrupt_frames(rig: "Rig", on: bool, now_s: float) -> None:
    for wire in rig.wires.values():
        wire.corrupt_share = 0.01 if on else 0


def trip_drive(rig: "Rig", on: bool, now_s: float) -> None:
    """The trip stays until the daemon resets it."""
    if on:
        rig.drive.trip(_OVERCURRENT, now_s)


def jam(rig: "Rig", on: bool, now_s: float) -> None:
    rig.belt.jam(now_s, on)


def kill_encoder(rig: "Rig", on: bool, now_s: float) -> None:
    if rig.encoder:
        rig.encoder.uncouple(now_s, on)


def silence_encoder_on_a_slow_ramp(rig: "Rig", on: bool, now_s: float) -> None:
    """The drive was asked for its ramp before this, so only its speed tells of the change."""
    assert rig.encoder
    belt, wired = rig.belt, rig.config.encoder
    belt.slows_mm_s2 = rig.config.line.speed_mm_s / _FACTORY_RAMP_S if on else belt.speeds_up_mm_s2
    rig.wires[wired.bus].deafen(wired.unit, on)


def reset_board(rig: "Rig", on: bool, now_s: float) -> None:
    if on:
        rig.boards[min(rig.boards)].reset(now_s)


def silence_board(rig: "Rig", on: bool, now_s: float) -> None:
    bus, unit = max(rig.boards)
    rig.wires[bus].deafen(unit, on)


def lose_air(rig: "Rig", on: bool, now_s: float) -> None:
    rig.set_air(not on, now_s)
