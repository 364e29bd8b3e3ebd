"""A drive's fault and a device's watchdog, in words."""

from sorter.commission.doctor.check import Check, sentence
from sorter.commission.doctor.checked_device import CheckedDevice
from sorter.devices.profiles import DriveProfile, OutputsProfile


def answering(device: CheckedDevice, more: str = "") -> Check:
    kind = f" as the {device.profile.title}" if device.profile else ""
    return device.check("ok", f"answers{kind}.{more}")


def drive_fault(device: CheckedDevice, profile: DriveProfile, code: int) -> Check:
    """`code` is -1 for a drive that has tripped and gives none."""
    if not code:
        return answering(device, " It has no fault.")
    words = profile.fault_in_words(code)
    fact = f"has tripped with fault {code}: {words}." if words else f"has tripped with fault {code}."
    fix = "Remove the cause" if words else "Look at its display and its manual, remove the cause"
    return device.check("fail", fact if code > 0 else "has tripped.", f"{fix}, and run `sorter reset`.")


def no_watchdog(device: CheckedDevice) -> list[Check]:
    """For a drive or a module with outputs whose profile has none."""
    profile, name = device.profile, f"{device.name} watchdog"
    if isinstance(profile, OutputsProfile) and profile.timer and device.key[0] == "outlet":
        return [Check(name, "ok", "It has none, but it ends each pulse by its own clock.")]
    if isinstance(profile, DriveProfile):
        risk, fix = "the belt runs on", 'Let a [[signal]] that shows "heartbeat" hold a timer relay in its enable.'
    elif device.coils:
        risk, fix = "outputs that are on stay on", "Fit a module that has one, or accept the risk."
    else:
        return []
    return [Check(name, "warn", sentence(f"{device.title} has no watchdog, so if this computer fails, {risk}."), fix)]


def armed(device: CheckedDevice) -> Check:
    assert device.watchdog
    return Check(f"{device.name} watchdog", "ok", f"It is armed, for {device.watchdog.timeout_s:g} s.")


def unarmed(device: CheckedDevice, why: str, fix: str = "") -> Check:
    assert device.watchdog
    detail = f"The watchdog of {device.title} {why}. If this computer fails, the device stays as it is."
    return Check(f"{device.name} watchdog", "warn", detail, fix or device.watchdog.by_hand)


def left_unarmed(device: CheckedDevice) -> Check:
    why = "is not armed by the daemon, since the line file says watchdog = false"
    return unarmed(device, why, "Remove that key, unless the watchdog was armed by hand.")
