"""Judges the buses and the devices by the daemon's own traffic."""

from collections.abc import Iterator, Sequence
from typing import Any

from sorter.commission.doctor import contact, states
from sorter.commission.doctor.check import Check, of_message
from sorter.commission.doctor.checked_device import CheckedDevice, checked_devices
from sorter.commission.doctor.replies import BusReply, ReplyKind, reply_of
from sorter.config.line import LineFile
from sorter.control.traffic import Traffic
from sorter.devices.modbus.rtu import crc
from sorter.devices.profiles import DriveProfile, Profiles

_ALONE = "stop the daemon and run this again"


def traffic_checks(
    config: LineFile, profiles: Profiles, traffic: Sequence[Traffic], vitals: dict[str, Any]
) -> list[Check]:
    checks, devices = [], checked_devices(config, profiles)
    for name in filter(vitals["port_warnings"].__contains__, config.buses):
        bus, seen = config.buses[name], [each for each in traffic if each.bus == name]
        on_bus = [each for each in devices if each.bus == name]
        if lost := next((each.problem for each in seen[-1:] if each.problem.startswith("the port failed")), None):
            checks.append(contact.unreachable(name, on_bus, f"{bus.port}: {lost}. Plug its adapter in again."))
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
        checks += contact.port(name, bus, vitals["port_warnings"][name], echoes)
        checks += [*contact.traffic(name, bus, sound), *of_devices]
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
        if any(
            each.received[:1] == bytes((device.unit,)) and not crc(each.received) for each in seen if not each.request
        ):
            fact = f"answers too late: the daemon waits only {bus.timeout_ms:g} ms."
            return device.check("fail", fact, f"Lower its reply delay, or raise bus.{device.bus}.timeout_ms.")
        if contact.is_silent(replies):
            fix = f"Check its power and its cable. To search other units, baud rates and ports for it, {_ALONE}."
            return contact.silence(device, any(each.echoed for each in replies), "", fix)
    refusals = [each for each in replies if each.kind is ReplyKind.REFUSAL]
    if 2 * len(refusals) > len(replies):
        fact = f"refuses the daemon's requests (exception {refusals[-1].exception}), so it has the wrong profile."
        return device.check("fail", fact, f"Read its nameplate. To find the profile or the coils that fit, {_ALONE}.")
    return contact.trouble(device, replies, bus)


def _state(device: CheckedDevice, vitals: dict[str, Any]) -> Iterator[Check]:
    if isinstance(device.profile, DriveProfile) and vitals["drive_fault"] is not None:
        yield states.drive_fault(device, device.profile, vitals["drive_fault"])
    else:
        yield states.answering(device)
    if not device.watchdog:
        yield from states.no_watchdog(device)
    for bus, unit, warning in vitals["watchdogs"]:
        if (bus, unit) == (device.bus, device.unit):
            unarmed = of_message(f"{device.name} watchdog", "warn", warning) if warning else None
            yield unarmed or (states.armed(device) if device.may_arm else states.left_unarmed(device))
