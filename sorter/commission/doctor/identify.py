"""Tells a device's kind from the registers that it lets be read. The word that stops one drive starts another."""

from collections.abc import Iterator
from typing import NamedTuple

from sorter.commission.doctor.check import Check
from sorter.commission.doctor.checked_device import CheckedDevice
from sorter.commission.doctor.replies import ReplyKind, ask
from sorter.config.line import LineFile
from sorter.devices.modbus.registers import RegisterValue
from sorter.devices.probe import Probe
from sorter.devices.profiles import DriveProfile, EncoderProfile, usable_profiles


class Signature(NamedTuple):
    table: str
    name: str
    title: str
    readings: list[RegisterValue]


def drive_readings(profile: DriveProfile) -> list[RegisterValue]:
    return [each for each in (profile.fault, profile.tripped, profile.speed) if each]


def _signatures(config: LineFile) -> Iterator[Signature]:
    for name, drive in usable_profiles(config, "drives", DriveProfile).items():
        yield Signature("drive", name, drive.title, drive_readings(drive))
    for name, encoder in usable_profiles(config, "encoders", EncoderProfile).items():
        yield Signature("encoder", name, encoder.title, [encoder.count])


def mistaken(probe: Probe, config: LineFile, device: CheckedDevice, tries: int = 2) -> Check | None:
    """If the device answers every read of some other profile. The longest signature counts most."""
    stated = device.uses[0].profile
    others = [each for each in _signatures(config) if (each.table, each.name) != (device.key[0], stated)]
    for other in sorted(others, key=lambda each: (-len(each.readings), each.table != device.key[0])):
        if all(ask(probe, each.request(device.unit), tries).kind is ReplyKind.REPLY for each in other.readings):
            fact = f'answers as the {other.title} does, and not as profile "{stated}" says.'
            if other.table == device.key[0]:
                fix = f'Read its nameplate. If it is that, set {other.table}.profile = "{other.name}".'
                return device.check("fail", f"has the wrong profile: it {fact}", fix)
            fix = f"Check {device.table}.unit and {device.table}.bus, and that the ports are not swapped."
            return device.check("fail", f"is another device: it {fact}", fix)
    return None
