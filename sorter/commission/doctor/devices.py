"""Checks a device, by reads alone, once it is known to answer."""

from bisect import bisect
from collections.abc import Iterator

from sorter.commission.bus.replies import BAD_ADDRESS, BusReply, ask
from sorter.commission.doctor.check import Check, listed, of_alarm
from sorter.commission.doctor.checked_device import CheckedDevice
from sorter.config.devices import Encoder, Input
from sorter.config.line import LineFile
from sorter.control.interlocks import WHEN_OFF
from sorter.devices.board_protocol import SIGNATURE, VERSION, BoardIdentity, BoardReport, read_everything
from sorter.devices.modbus.registers import RegisterValue
from sorter.devices.probe import Probe
from sorter.devices.profiles import DriveProfile, EncoderProfile, OutputsProfile, usable_profiles

_SAFE = "Run `sorter safe` with this line file."


def device_checks(probe: Probe, config: LineFile, device: CheckedDevice, reply: BusReply) -> list[Check]:
    """`reply` is whole, and is to `device.read`."""
    profile = device.profile
    if not reply.ok and (wrong := wrong_profile(probe, config, device)):
        return [wrong]
    if profile is None:
        return [device.answering()]  # The register of a level may be one that can only be written.
    if isinstance(profile, OutputsProfile):
        checks = [_outputs(probe, device, profile, reply)] if device.coils else []
        checks += _inputs(probe, device)
        if profile.queue:
            checks = _board(probe, device, checks[0])
            if checks[0].status == "fail":
                return checks
    elif not reply.ok:
        return [_refuses(device, device.read.frame, reply)]
    elif isinstance(profile, DriveProfile):
        checks = [_drive(probe, config, device, profile)]
        if checks[0].status == "fail":
            return checks
    else:
        return [device.answering(f" Its count is {profile.count.value(reply.data)}.")]
    checks = checks or [device.answering()]
    has_watchdog = device.watchdog and (device.coils or isinstance(profile, DriveProfile))
    return checks + ([_watchdog(probe, device)] if has_watchdog else device.no_watchdog())


def drive_readings(profile: DriveProfile) -> list[RegisterValue]:
    return [each for each in (profile.fault, profile.tripped, profile.speed) if each]


def wrong_profile(probe: Probe, config: LineFile, device: CheckedDevice, tries: int = 2) -> Check | None:
    """If the device answers every read of some other profile. The word that stops one drive starts another."""
    own_table, stated = device.key[0], device.uses[0].profile
    drives = usable_profiles(config, "drives", DriveProfile)
    encoders = usable_profiles(config, "encoders", EncoderProfile)
    others = [("drive", name, each.title, drive_readings(each)) for name, each in drives.items()]
    others += [("encoder", name, each.title, [each.count]) for name, each in encoders.items()]
    others.sort(key=lambda each: (-len(each[-1]), each[0] != own_table))  # The more reads, the surer.
    for table, name, title, readings in others:
        if (table, name) == (own_table, stated):
            continue
        if all(ask(probe, each.request(device.unit), tries).ok for each in readings):
            fact = f'answers as the {title} does, and not as profile "{stated}" says.'
            if table == own_table:
                fix = f'Read its nameplate. If it is that, set {table}.profile = "{name}".'
                return device.check("fail", f"has the wrong profile: it {fact}", fix)
            fix = f"Check {device.table}.unit and {device.table}.bus, and that the ports are not swapped."
            return device.check("fail", f"is another device: it {fact}", fix)
    return None


def belt_speed_mm_s(probe: Probe, config: LineFile, device: CheckedDevice) -> float:
    """As this device tells it, if it is a drive that can."""
    speed = device.profile.speed if isinstance(device.profile, DriveProfile) else None
    if not speed:
        return 0
    reply = ask(probe, speed.request(device.unit), tries=1)
    return abs(speed.speed(reply.data)) * config.drive.mm_s_per_unit if reply.ok else 0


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
    unread = [each for each in drive_readings(profile) if not replies[id(each)].ok]
    if unread and (wrong := wrong_profile(probe, config, device)):
        return wrong
    flag = profile.tripped
    is_tripped = flag and flag not in unread and flag.value(replies[id(flag)].data)
    needed = [flag or profile.fault, profile.speed if config.encoder.bus == "" else None]
    if missing := next((each for each in unread if each in needed), None):
        return _refuses(device, missing.request(device.unit).frame, replies[id(missing)])
    code = 0 if profile.fault in unread else profile.fault.value(replies[id(profile.fault)].data)
    if flag:
        code = (code or -1) if is_tripped else 0
    if code == profile.lost_contact_fault:
        return device.answering(" Its watchdog has run out, as it does with no daemon. The next clears that.")
    return device.drive_fault(profile, code)


def _board(probe: Probe, device: CheckedDevice, outputs: Check) -> list[Check]:
    """Any module lets its coils be read, so its registers must say that it is a valve board."""
    reply = ask(probe, read_everything(device.unit))
    identity = BoardIdentity.parse(reply.data) if reply.ok else None
    if not identity or identity.signature != SIGNATURE:
        return [device.check("fail", "is no valve board.", f"Flash it, or correct {device.table}.profile.")]
    if identity.version != VERSION:
        fact = f"speaks version {identity.version} of the valve board's protocol, and this program version {VERSION}."
        return [device.check("fail", fact, "Flash it with this release's firmware.")]
    if outputs.status != "ok":
        return [outputs]
    report = BoardReport.parse(reply.data)
    counted = f" Its count is {report.encoder_count}." if any(isinstance(use, Encoder) for use in device.uses) else ""
    return [
        device.answering(
            f" Its outputs are off.{counted} It has had {report.late} late and {report.dropped} dropped pulses."
        )
    ]


def _outputs(probe: Probe, device: CheckedDevice, profile: OutputsProfile, reply: BusReply) -> Check:
    coils = sorted(device.coils)
    if reply.ok:
        data = reply.data
        if profile.method == "register":
            data = bytes(data[at ^ 1] for at in range(len(data)))
        bits = int.from_bytes(data, "little") << device.first_read
        if on := [str(coil) for coil in coils if bits >> coil & 1]:
            outputs = "outputs" if len(on) > 1 else "output"
            return device.check("warn", f"has {outputs} {listed(on)} on, with no daemon.", _SAFE)
        return device.answering(" Its outputs are off.")
    there = bisect(coils, False, key=lambda coil: not ask(probe, device.read_outputs(coil)).ok)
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
        name, request = f'input "{wired.name}"', device.read_input(wired)
        reply = ask(probe, request)
        on = reply.ok and bool(reply.data[0] & 1) != wired.inverted
        if not reply.ok:
            yield _refuses(device, request.frame, reply)
        elif on or wired.means not in WHEN_OFF:
            yield Check(name, "ok", f"It is {'on' if on else 'off'}.")
        else:
            yield of_alarm(name, "fail", WHEN_OFF[wired.means](device=f"{name} on {device.title}"))


def _watchdog(probe: Probe, device: CheckedDevice) -> Check:
    """With no daemon, an armed one has tripped, and the next daemon clears that. So only its settings are judged."""
    assert device.watchdog
    for setting in device.watchdog.settings:
        for reading, write in setting.each(device.coils):
            reply = ask(probe, reading.request(device.unit), tries=2)
            if not reply.ok:
                return device.unarmed(f"may not be armed: {setting.title(reading.address)} cannot be read")
            value = reading.value(reply.data)
            if value == write.value:
                continue
            if not device.may_arm:
                return device.left_unarmed()
            why = f"is not armed as it should be: {setting.mismatch(reading.address, value)}"
            later = "The daemon arms it as it starts. Run `sorter doctor` again then, to see that the device let it."
            return device.unarmed(why, "" if setting.read_only else later)
    return device.armed()
