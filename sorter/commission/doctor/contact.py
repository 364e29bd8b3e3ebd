"""What the replies on a bus say of its adapter, its cable and each device's contact."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from sorter.commission.bus.replies import BusReply
from sorter.commission.doctor.check import Check, of_message
from sorter.commission.doctor.checked_device import CheckedDevice, titles
from sorter.commission.doctor.host import ZEROED_BYTES_FIX
from sorter.config.devices import Bus

_LAGGING_S = 0.006
_TIMER_S = 0.016
_MOSTLY = 0.75
_HOPELESS_SHARE, _HOPELESS_COUNT = 0.3, 6
_CABLE_FIX = "Check the shield, the common ground and the 120 ohm resistors at both ends, and keep it from the motor's."
_TIMER_FIX = "Install deploy/99-sorter-serial.rules, which sets it to 1 ms, and plug the adapter in again."


def is_silent(replies: Sequence[BusReply]) -> bool:
    return not any(each.whole or each.garbled for each in replies)


def is_shared(replies: Sequence[BusReply]) -> bool:
    """Noise spoils some replies. Two devices that answer together spoil nearly all."""
    spoilt = [each for each in replies if each.doubled or (each.garbled and any(each.heard))]
    return len(spoilt) >= max(_MOSTLY * len(replies), 3)


def trouble(device: CheckedDevice, replies: Sequence[BusReply], bus: Bus) -> Check | None:
    """Of a device from which something came, if that cannot be sorted with."""
    if is_shared(replies):
        how = "twice" if any(each.doubled for each in replies) else "garbled nearly every time"
        fact = f"answers {how}, so two devices share unit {device.unit}."
        fix = "Give each its own unit: unplug one, and set the other. If there is only one, check the cable and parity."
        return device.check("fail", fact, fix)
    whole = [each for each in replies if each.whole]
    if not whole:
        if not any(any(each.heard) for each in replies):  # Guard: doctor names zeroed bytes on a bus.
            fact = "answers, but every byte reads as zero, as on the Jetson's own serial port under JetPack 6.2.2."
            return device.check("fail", fact, ZEROED_BYTES_FIX)
        return device.check("fail", "gives no whole reply, only noise.", _CABLE_FIX)
    lag_ms = 1000 * min(each.lag_s for each in whole)
    if lag_ms > bus.timeout_ms:
        return too_slow(device, f"after {lag_ms:.0f} ms, and", bus)
    return None


def too_slow(device: CheckedDevice, when: str, bus: Bus) -> Check:
    fact = f"answers {when} the daemon waits only {bus.timeout_ms:g} ms."
    return device.check("fail", fact, f"Lower its reply delay, or raise bus.{device.bus}.timeout_ms.")


def silence(device: CheckedDevice, echoes: bool, searched: str, fix: str) -> Check:
    echo = " Only the adapter's echo comes back, which can pass for a reply to a write." if echoes else ""
    return device.check("fail", f"does not answer.{echo}{searched}", fix)


def unreachable(name: str, devices: list[CheckedDevice], error: object) -> Check:
    told = of_message(f"bus {name}", "fail", error)
    return Check(told.name, "fail", f"{told.detail} So nothing reaches {titles(devices)}.", told.fix)


def setting(bus: Bus) -> str:
    return f"{bus.baud} baud with {'no' if bus.parity == 'none' else bus.parity} parity"


def bus_checks(
    name: str, bus: Bus, warnings: Sequence[str], echoes: bool, replies: Mapping[str, Sequence[BusReply]]
) -> Iterator[Check]:
    """The port, the round trip and the errors. `replies` are of the devices that are in contact, by their titles."""
    yield from (of_message(f"bus {name}", "warn", each) for each in warnings)
    if not warnings:
        echo = "Its adapter echoes, which is allowed for." if echoes else "No echo."
        how = "is connected." if bus.tcp_address else f"is open at {setting(bus)}. {echo}"
        yield Check(f"bus {name}", "ok", f"{bus.port} {how}")
    whole = {title: good for title, some in replies.items() if (good := [each for each in some if each.whole])}
    if not whole:
        return
    yield _round_trip(f"bus {name} round trip", bus, whole)
    asked = sum(map(len, replies.values()))
    failed = asked - sum(map(len, whole.values()))
    if not failed:
        yield Check(f"bus {name} errors", "ok", f"None in {asked} requests.")
        return
    worst = max(replies, key=lambda title: len(replies[title]) - len(whole.get(title, ())))
    hopeless = failed >= max(_HOPELESS_SHARE * asked, _HOPELESS_COUNT)
    detail = f"The cable is noisy or loose: {failed} of {asked} requests failed, most of them to {worst}."
    yield Check(f"bus {name} errors", "fail" if hopeless else "warn", detail, _CABLE_FIX)


def _round_trip(name: str, bus: Bus, whole: Mapping[str, Sequence[BusReply]]) -> Check:
    """A busy computer lengthens some trips, so the lag is the median one."""
    trips_ms = [1000 * each.trip_s for replies in whole.values() for each in replies]
    usual = f"{median(trips_ms):.1f} ms as a rule, and {max(trips_ms):.1f} ms at most."
    lags_s = {title: median(each.lag_s for each in replies) for title, replies in whole.items()}
    quickest_s, slowest = min(lags_s.values()), max(lags_s, key=lags_s.__getitem__)
    if lags_s[slowest] < _LAGGING_S:
        return Check(name, "ok", usual)
    if _LAGGING_S <= quickest_s < 2 * _TIMER_S and not bus.tcp_address:
        detail = (
            f"{usual} Every reply is held back by {1000 * quickest_s:.0f} ms, as by a USB adapter's latency timer "
            "of 16 ms, which makes pulses coarse."
        )
        return Check(name, "warn", detail, _TIMER_FIX)
    detail = f"{usual} It is {slowest} that waits {1000 * lags_s[slowest]:.0f} ms before it replies."
    return Check(name, "warn", detail, "Lower its reply delay, since every request on this bus waits behind it.")
