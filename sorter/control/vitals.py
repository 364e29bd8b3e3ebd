"""What only control can tell `sorter doctor`, which may not take the ports from it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from sorter.control.line_devices import LineDevices
from sorter.core.status import View
from sorter.devices.modbus.connection import Connection

TOLD_EVERY_S = 1.0


@dataclass(frozen=True, slots=True)
class Vitals:
    real_time: bool
    views: list[View]
    port_warnings: dict[str, list[str]]
    watchdogs: list[tuple[str, int, str]]
    """The bus and the unit of each that has been checked, and why it could not be armed."""
    drive_fault: int | None
    scatter_s: float
    """How much the encoder's readings differ in age, as far as the belt has run."""


def vitals(devices: LineDevices, ports: Mapping[str, Connection], views: list[View]) -> Vitals:
    return Vitals(
        os.sched_getscheduler(0) & ~os.SCHED_RESET_ON_FORK == os.SCHED_FIFO,
        views,
        {name: port.warnings for name, port in ports.items()},
        [(each.bus, each.unit, each.warning) for each in devices.watchdogs if each.checked],
        devices.drive.fault_code if devices.drive else None,
        devices.position.motion.scatter_s,
    )
