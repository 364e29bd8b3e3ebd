"""Looks for the devices that do not answer: on the other ports, at other settings, and under other units."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import takewhile

from sorter.commission.bus.search import BusSearch, Scope, answers_as
from sorter.commission.doctor import contact
from sorter.commission.doctor.buses import BusFindings
from sorter.commission.doctor.check import Check
from sorter.commission.doctor.checked_device import CheckedDevice
from sorter.config.devices import Bus
from sorter.config.line import LineFile
from sorter.core.errors import Fault
from sorter.devices.probe import ALL_UNITS, Probe


def swapped_or_shared(config: LineFile, buses: Sequence[BusFindings]) -> Iterator[Check]:
    """The silent devices that need no search, which are then taken off their lists."""
    for here in buses:
        for device in list(here.silent):
            other = next((each for each in buses if each is not here and _answers_on(config, each, device)), None)
            if other:
                fact = f'answers on {config.buses[other.name].port}, the port of bus "{other.name}": ports are swapped.'
                fix = f"Swap the cables, or have the ports found again: sorter setup {config.source.path} devices"
                yield device.check("fail", fact, fix)
            elif here.shared:
                fact = f"does not answer, and is probably the second device on unit {here.shared[0].unit}."
                yield device.check("fail", fact, f"Set it to unit {device.unit}.")
            else:
                continue
            here.silent.remove(device)


def _answers_on(config: LineFile, other: BusFindings, device: CheckedDevice) -> bool:
    """Two adapters that have changed places still have their devices' baud rates behind them."""
    if not other.may_search or device.unit in [each.unit for each in other.answering]:
        return False
    own, there = config.buses[device.bus], config.buses[other.name]
    if not (own.tcp_address or there.tcp_address):
        there = there.model_copy(update={"baud": own.baud, "parity": own.parity})
    with suppress(Fault), closing(Probe(config, other.name, there)) as probe:
        return answers_as(probe, device, device.unit, lenient=True)
    return False


def search_for(config: LineFile, findings: BusFindings, out_of_time: Callable[[], bool]) -> list[Check]:
    own = config.buses[findings.name]
    scope = Scope(members_only=True, taken=[each.unit for each in findings.answering])
    search = BusSearch(config, findings.name, own, findings.silent, scope, out_of_time)
    with suppress(Fault):
        search.run()
    searched = ""
    tried = search.tried.get(own, set())
    last_unit = max(takewhile(lambda unit: unit in tried, ALL_UNITS), default=0)
    if last_unit:
        others = ", or at another baud rate or parity" if search.tried_every_setting and not own.tcp_address else ""
        searched = f" Nothing like it is at units 1 to {last_unit}{others}."
    fix = "Check its power, that A and B are not swapped, and that it is set to Modbus RTU."
    if not (findings.answering or search.matches):
        fix = f"Nothing answers on this bus, so check its cable and adapter too. {fix}"
    found = [
        _found(each, own, match.bus, match.unit) for each in findings.silent if (match := search.matches.get(each))
    ]
    lost = [each for each in findings.silent if each not in search.matches]
    return found + [contact.silence(each, findings.echoes, searched, fix) for each in lost]


def _found(device: CheckedDevice, own: Bus, bus: Bus, unit: int) -> Check:
    differences = [
        ("baud rate", f"bus.{device.bus}.baud", own.baud, bus.baud),
        ("parity", f"bus.{device.bus}.parity", f'"{own.parity}"', f'"{bus.parity}"'),
        ("unit", f"{device.table}.unit", device.unit, unit),
    ]
    wrong = [(what, key, stated, found) for what, key, stated, found in differences if stated != found]
    if not wrong:
        return device.check("fail", "answers only now and then.", "Check its supply, and its cable for a loose wire.")
    place = f"as unit {unit}" if bus == own else f"as unit {unit} at {contact.setting(bus)}"
    fact = f"is set to the wrong {' and '.join(each[0] for each in wrong)}: it answers {place}."
    keys = " and ".join(f"{key} = {found}" for _, key, _, found in wrong)
    stated = " and ".join(f"{what} to {value}" for what, _, value, _ in wrong)
    return device.check("fail", fact, f"Set its {stated}, or write {keys} in the line file.")
