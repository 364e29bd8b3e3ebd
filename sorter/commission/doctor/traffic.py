"""The traffic checks, which judge the buses and the devices by the daemon's own traffic."""

from collections.abc import Iterator, Sequence
from typing import Any

from sorter.commission.bus.replies import BusReply, reply_of
from sorter.commission.doctor import contact
from sorter.commission.doctor.check import Check, of_message
from sorter.commission.doctor.checked_device import CheckedDevice, checked_devices
from sorter.config.line import LineFile
from sorter.control.traffic import Traffic
from sorter.devices.modbus.rtu import crc
from sorter.devices.profiles import DriveProfile, Profiles

_OFFLINE = "stop the daemon and run this again"


def traffic_checks(
    config: LineFile, profiles: Profiles, traffic: Sequence[Traffic], vitals: dict[str, Any]
) -> list[Check]:
    checks, devices = [], checked_devices(config, profiles)
    for name in filter(vitals["port_warnings"].__contains__, config.buses):
        bus, seen = config.buses[name], [each for each in traffic if each.bus == name]
        on_bus = [each for each in devices if each.bus == name]
        if seen and seen[-1].problem.startswith("the port failed"):
            lost = f"{bus.port}: {seen[-1].problem}. Plug its adapter in again."
            checks.append(contact.unreachable(name, on_bus, lost))
            continue
        of_devices, sound, echoes = list[Check](), dict[str, list[BusReply]](), False
        for device in on_bus:
            replies = [
                reply_of(bus, each.request, each.received, not each.problem, each.ended_s - each.sent_s)
                for each in seen
                if each.request[:1] == bytes((device.unit,))
            ]
            echoes |= any(each.echoed for each in replies)
            if trouble := _trouble(config, device, replies, seen):
                of_devices.append(trouble)
            else:
                sound[device.title] = replies
                of_devices += _state(device, vitals)
        checks += contact.bus_checks(name, bus, vitals["port_warnings"][name], echoes, sound)
        checks += of_devices
    return checks + _scatter(config, vitals["scatter_s"])


def _scatter(config: LineFile, scatter_s: float) -> list[Check]:
    if not scatter_s:
        return []
    detail = (
        f"The encoder's readings differ in age by {1000 * scatter_s:.0f} ms. At {config.line.speed_mm_s:g} mm/s each "
        f"pulse is {2 * scatter_s * config.line.speed_mm_s:.0f} mm longer for that, which costs good product."
    )
    return [Check("encoder scatter", "warn", detail, "Shorten the counter's refresh or its filter, or run slower.")]


def _trouble(config: LineFile, device: CheckedDevice, replies: list[BusReply], seen: Sequence[Traffic]) -> Check | None:
    bus = config.buses[device.bus]
    if not replies:
        return device.check("warn", "was not asked while this listened.", "Run this again.")
    if not any(each.whole for each in replies):
        unasked = [each.received for each in seen if not each.request]
        if any(each[:1] == bytes((device.unit,)) and not crc(each) for each in unasked):
            return contact.too_slow(device, "too late:", bus)
        if contact.is_silent(replies):
            fix = f"Check its power and its cable. To search other units, baud rates and ports for it, {_OFFLINE}."
            return contact.silence(device, any(each.echoed for each in replies), "", fix)
    refusals = [each for each in replies if each.exception is not None]
    if 2 * len(refusals) > len(replies):
        fact = f"refuses the daemon's requests (exception {refusals[-1].exception}), so it has the wrong profile."
        return device.check("fail", fact, f"Read its nameplate. To find the profile or the coils that fit, {_OFFLINE}.")
    return contact.trouble(device, replies, bus)


def _state(device: CheckedDevice, vitals: dict[str, Any]) -> Iterator[Check]:
    if isinstance(device.profile, DriveProfile) and vitals["drive_fault"] is not None:
        yield device.drive_fault(device.profile, vitals["drive_fault"])
    else:
        yield device.answering()
    if not device.watchdog:
        yield from device.no_watchdog()
    for bus, unit, warning in vitals["watchdogs"]:
        if (bus, unit) != (device.bus, device.unit):
            continue
        if warning:
            yield of_message(f"{device.name} watchdog", "warn", warning)
        else:
            yield device.armed() if device.may_arm else device.left_unarmed()
