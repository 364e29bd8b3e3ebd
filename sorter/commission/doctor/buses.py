"""Examines one bus with no daemon, by reads alone."""

import time
from contextlib import closing
from dataclasses import dataclass, field
from itertools import cycle, islice

from sorter.commission.bus.replies import BusReply, ask, listen
from sorter.commission.doctor import contact
from sorter.commission.doctor.check import Check
from sorter.commission.doctor.checked_device import CheckedDevice, titles
from sorter.commission.doctor.devices import belt_speed_mm_s, device_checks, running, wrong_profile
from sorter.config.line import LineFile
from sorter.core.errors import Fault
from sorter.devices.modbus import rtu
from sorter.devices.probe import Probe

_PATIENCE_MS = 250
"""Longer than the daemon's, so that a slow device is told from a dead one."""
_BRISK_MS = 100
_AWAITED = 2
"""With so many devices silent, it is the bus that is at fault, and the rest are not waited for as long."""
_LISTEN_S, _LINGER_S = 0.1, 0.025
_FIRST_READS, _UNANSWERED = 4, 3
_SOAK_REQUESTS, _SOAK_S, _NOISY_SOAK_S = 100, 1.0, 3.0


@dataclass
class BusFindings:
    name: str
    checks: list[Check] = field(default_factory=list)
    silent: list[CheckedDevice] = field(default_factory=list)
    """They are still to be looked for."""
    answering: list[CheckedDevice] = field(default_factory=list)
    shared: list[CheckedDevice] = field(default_factory=list)
    echoes: bool = False
    may_search: bool = False


def examine_bus(config: LineFile, all_devices: list[CheckedDevice], name: str) -> BusFindings:
    devices = [each for each in all_devices if each.bus == name]
    try:
        probe = Probe(config, name)
    except Fault as error:
        return BusFindings(name, [contact.unreachable(name, devices, error)])
    with closing(probe):
        if all(len(listen(probe, _LISTEN_S)) >= rtu.REFUSAL_LENGTH for _ in range(2)):
            detail = f"Something sends on {probe.bus.port} unasked, and would talk over {titles(devices)}."
            fix = "Take the other master off this bus, or set the device that pushes its readings to be polled."
            return BusFindings(name, [Check(f"bus {name}", "fail", detail, fix)])
        return _examine(probe, config, name, devices)


def _examine(probe: Probe, config: LineFile, name: str, devices: list[CheckedDevice]) -> BusFindings:
    bus, found = probe.bus, BusFindings(name, may_search=True)
    sound = []
    patience_ms = max(bus.timeout_ms, _PATIENCE_MS)
    for device in devices:
        probe.set_timeout(patience_ms if len(found.silent) < _AWAITED else min(bus.timeout_ms, _BRISK_MS))
        replies = _first_replies(probe, device)
        # Some devices ignore an address that they lack, and many may be tried.
        slowest_ms = max((1000 * each.trip_s for each in replies if each.whole), default=0)
        probe.set_timeout(min(bus.timeout_ms, _BRISK_MS + 2 * slowest_ms))
        found.echoes |= any(each.echoed for each in replies)
        if contact.is_silent(replies):
            wrong = wrong_profile(probe, config, device, tries=1) if device.key[0] in ("encoder", "drive") else None
            if wrong:
                found.checks.append(wrong)
                found.answering.append(device)
            else:
                found.silent.append(device)
            continue
        found.answering.append(device)
        if trouble := contact.trouble(device, replies, bus):
            found.checks.append(trouble)
            if contact.is_shared(replies):
                found.shared.append(device)
            continue
        reply = next(each for each in replies if each.whole)
        if reply.ok and (speed_mm_s := belt_speed_mm_s(probe, config, device)):
            return BusFindings(name, [running(device, speed_mm_s)])
        found.checks += device_checks(probe, config, device, reply)
        sound.append(device)
    probe.set_timeout(patience_ms)
    found.checks[:0] = contact.bus_checks(name, bus, probe.warnings, found.echoes, _soak(probe, sound))
    return found


def _first_replies(probe: Probe, device: CheckedDevice) -> list[BusReply]:
    """More than once, as a device may ignore the first frame after power-up."""
    replies: list[BusReply] = []
    while len(replies) < (_UNANSWERED if contact.is_silent(replies) else _FIRST_READS):
        replies.append(ask(probe, device.read, tries=1, linger_s=_LINGER_S))
    return replies


def _soak(probe: Probe, devices: list[CheckedDevice]) -> dict[str, list[BusReply]]:
    replies: dict[str, list[BusReply]] = {}
    began_s, limit_s = time.monotonic(), _SOAK_S
    for device in islice(cycle(devices), _SOAK_REQUESTS):
        reply = ask(probe, device.read, tries=1)
        replies.setdefault(device.title, []).append(reply)
        if not reply.whole:
            limit_s = _NOISY_SOAK_S
        if time.monotonic() - began_s > limit_s:
            break
    return replies
