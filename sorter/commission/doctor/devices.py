"""Looks a device over, by reads alone, once it is known to answer."""

from bisect import bisect
from collections.abc import Iterator

from sorter.commission.doctor import states
from sorter.commission.doctor.check import Check, listed, of_alarm
from sorter.commission.doctor.checked_device import CheckedDevice
from sorter.commission.doctor.identify import drive_readings, mistaken
from sorter.commission.doctor.replies import BAD_ADDRESS, BusReply, ReplyKind, ask
from sorter.config.devices import Input
from sorter.config.line import LineFile
from sorter.control.interlocks import WHEN_OFF
from sorter.devices.modbus.registers import RegisterValue
from sorter.devices.probe import Probe
from sorter.devices.profiles import DriveProfile, OutputsProfile

_SAFE = "Run `sorter safe` with this line file."


def device_checks(probe: Probe, config: LineFile, device: CheckedDevice, reply: BusReply) -> list[Check]:
    """`answer` is its reply to `device.read`, or its refusal."""
    profile = device.profile
    if reply.kind is ReplyKind.REFUSAL and (wrong := mistaken(probe, config, device)):
        return [wrong]
    if profile is None:
        return [states.answering(device)]  # The register of a level may be one that can only be written.
    if isinstance(profile, OutputsProfile):
        checks = [_outputs(probe, device, profile, reply)] if device.coils else []
        checks += _inputs(probe, device)
    elif reply.kind is ReplyKind.REFUSAL:
        return [_refuses(device, device.read.frame, reply)]
    elif isinstance(profile, DriveProfile):
        checks = [_drive(probe, config, device, profile)]
        if checks[0].status == "fail":
            return checks
    else:
        return [states.answering(device, f" Its count is {profile.count.value(reply.data)}.")]
    checks = checks or [states.answering(device)]
    has_watchdog = device.watchdog and (device.coils or isinstance(profile, DriveProfile))
    return checks + ([_watchdog(probe, device)] if has_watchdog else states.no_watchdog(device))


def belt_speed_mm_s(probe: Probe, config: LineFile, device: CheckedDevice) -> float:
    """As this device tells it, if it is a drive that can."""
    if not (isinstance(device.profile, DriveProfile) and (speed := device.profile.speed)):
        return 0
    reply = ask(probe, speed.request(device.unit), tries=1)
    return abs(speed.speed(reply.data)) * config.drive.mm_s_per_unit if reply.kind is ReplyKind.REPLY else 0


def running(device: CheckedDevice, speed_mm_s: float) -> Check:
    fact = (
        f"runs the belt at {speed_mm_s:.0f} mm/s with no daemon, so product passes unsorted. "
        "Reads would keep its watchdog from stopping it, so its bus was not examined further."
    )
    return device.check("warn", fact, _SAFE)


def _refuses(device: CheckedDevice, frame: bytes, reply: BusReply) -> Check:
    address = int.from_bytes(frame[2:4], "big")
    said = f"refuses (exception {reply.exception})" if reply.exception else "ignores"
    fact = f'{said} a read of address {address}, so "{device.uses[0].profile}" is the wrong profile for it.'
    return device.check("fail", fact, f"Read its nameplate, and correct {device.table}.profile or write a profile.")


def _drive(probe: Probe, config: LineFile, device: CheckedDevice, profile: DriveProfile) -> Check:
    replies = {id(each): ask(probe, each.request(device.unit)) for each in drive_readings(profile)}
    unread = [each for each in drive_readings(profile) if replies[id(each)].kind is not ReplyKind.REPLY]
    if unread and (wrong := mistaken(probe, config, device)):
        return wrong
    flag = profile.tripped
    is_tripped = flag and flag not in unread and flag.value(replies[id(flag)].data)
    needed = [flag or profile.fault, profile.speed if config.encoder.bus == "" else None]
    if missing := next((each for each in unread if each in needed), None):
        return _refuses(device, missing.request(device.unit).frame, replies[id(missing)])
    code = 0 if profile.fault in unread else profile.fault.value(replies[id(profile.fault)].data)
    code = (code or -1 if is_tripped else 0) if flag else code
    if code == profile.lost_contact_fault:
        return states.answering(device, " Its watchdog has run out, as it does with no daemon. The next clears that.")
    return states.drive_fault(device, profile, code)


def _outputs(probe: Probe, device: CheckedDevice, profile: OutputsProfile, reply: BusReply) -> Check:
    coils = sorted(device.coils)
    if reply.kind is ReplyKind.REPLY:
        data = reply.data
        if profile.method == "register":
            data = bytes(data[at ^ 1] for at in range(len(data)))
        bits = int.from_bytes(data, "little") << device.first_read
        if on := [str(coil) for coil in coils if bits >> coil & 1]:
            return device.check("warn", f"has output{'s' * (len(on) > 1)} {listed(on)} on, with no daemon.", _SAFE)
        return states.answering(device, " Its outputs are off.")
    there = bisect(coils, False, key=lambda coil: ask(probe, device.read_outputs(coil)).kind is not ReplyKind.REPLY)
    fix = f"Correct the profile, the address or the coils of {device.table}."
    if there:
        fact = f"has too few outputs: the line uses up to coil {coils[-1]}, and it refuses coil {coils[there]}."
        return device.check("fail", fact, fix)
    if reply.exception == BAD_ADDRESS and profile.method == "coils":
        return device.check("fail", f"has no coil {coils[0]} at the address that its profile gives.", fix)
    fact = f"answers, but refuses to have its outputs read (exception {reply.exception})."
    return device.check("warn", fact, "Try them with `sorter outlet test`.")


def _inputs(probe: Probe, device: CheckedDevice) -> Iterator[Check]:
    for wired in (use for use in device.uses if isinstance(use, Input)):
        name, reply = f'input "{wired.name}"', ask(probe, request := device.read_input(wired))
        if reply.kind is not ReplyKind.REPLY:
            yield _refuses(device, request.frame, reply)
        elif (on := bool(reply.data[0] & 1) != wired.inverted) or wired.means not in WHEN_OFF:
            yield Check(name, "ok", f"It is {'on' if on else 'off'}.")
        else:
            yield of_alarm(name, "fail", WHEN_OFF[wired.means](device=f"{name} on {device.title}"))


def _watchdog(probe: Probe, device: CheckedDevice) -> Check:
    """With no daemon, an armed one has tripped, and the next daemon clears that. So only its settings are judged."""
    assert device.watchdog
    for setting in device.watchdog.settings:
        for reading, write in setting.each(device.coils):
            if (value := _value(probe, reading, device.unit)) is None:
                return states.unarmed(device, f"may not be armed: {setting.title(reading.address)} cannot be read")
            if value == write.value:
                continue
            if not device.may_arm:
                return states.left_unarmed(device)
            why = f"is not armed as it should be: {setting.mismatch(reading.address, value)}"
            later = "The daemon arms it as it starts. Run `sorter doctor` again then, to see that the device let it."
            return states.unarmed(device, why, "" if setting.read_only else later)
    return states.armed(device)


def _value(probe: Probe, reading: RegisterValue, unit: int) -> int | None:
    reply = ask(probe, reading.request(unit), tries=2)
    return reading.value(reply.data) if reply.kind is ReplyKind.REPLY else None
