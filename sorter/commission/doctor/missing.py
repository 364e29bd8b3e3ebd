"""Looks for the devices that do not answer: on the other ports, at other settings, and under other units."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from sorter.commission.doctor import contact
from sorter.commission.doctor.buses import BusFindings
from sorter.commission.doctor.check import Check
from sorter.commission.doctor.checked_device import CheckedDevice
from sorter.commission.doctor.replies import BAD_FUNCTION, ReplyKind, ask
from sorter.config.devices import Bus
from sorter.config.line import LineFile
from sorter.core.errors import Fault
from sorter.devices.probe import ALL_UNITS, AnsweringUnit, Probe, settings

_FACTORY_UNIT = 1
_UNITS_AT_A_TIME = 16
_TCP_CHUNK_MS = 800  # There, each silent unit takes the bus's whole timeout.
_WIRING_FIX = "Check its power, that A and B are not swapped, and that it is set to Modbus RTU."


def elsewhere(config: LineFile, visits: Sequence[BusFindings]) -> Iterator[Check]:
    """The silent devices that need no search, which are then taken off their lists."""
    for here in visits:
        for device in list(here.silent):
            other = next((each for each in visits if each is not here and _answers_on(config, each, device)), None)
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
    return _answers_as(config, other.name, there, device)


def _answers_as(config: LineFile, name: str, bus: Bus, device: CheckedDevice) -> bool:
    with suppress(Fault), closing(Probe(config, name, bus)) as probe:
        answer = ask(probe, device.read, tries=2)
        return answer.kind is ReplyKind.REPLY or (bool(device.coils) and answer.exception == BAD_FUNCTION)
    return False


def look_for(config: LineFile, visit: BusFindings, ends_s: Callable[[], float]) -> list[Check]:
    """The likeliest places come first, and the search ends when all are found or the time is up."""
    own, silent, checks = config.buses[visit.name], list(visit.silent), []
    taken, last_unit = {each.unit for each in visit.answering}, 0
    step = max(int(_TCP_CHUNK_MS // own.timeout_ms), 1) if own.tcp_address else _UNITS_AT_A_TIME
    chunks = [ALL_UNITS[at : at + step] for at in range(0, len(ALL_UNITS), step)]
    places = [(own, chunks[0]), *((bus, range(0)) for bus in settings(own)[1:]), *((own, each) for each in chunks[1:])]
    tried = 0
    for bus, chunk in places:
        if not silent or time.monotonic() > ends_s():
            break
        wanted = [each.unit for each in silent]
        units = [unit for unit in chunk or dict.fromkeys([*wanted, _FACTORY_UNIT]) if unit not in taken]
        for found in _search(config, bus, units, silent):
            same = [each for each in silent if each.unit == found.unit and not found.garbled]
            alike = (each for each in silent if _answers_as(config, visit.name, bus, replace(each, unit=found.unit)))
            if device := next(iter(same or alike), None):
                checks.append(_found(device, own, bus, found.unit))
                silent.remove(device)
                taken.add(found.unit)
        tried, last_unit = tried + (not chunk), chunk[-1] if chunk else last_unit
    where = [f" Nothing like it is at units 1 to {last_unit}"] if last_unit else []
    where += [", or at another baud rate or parity"] * (0 < tried == len(settings(own)) - 1)
    searched = "".join([*where, "."] if where else [])
    alone = not visit.answering and not checks
    fix = f"Nothing answers on this bus, so check its cable and adapter too. {_WIRING_FIX}" if alone else _WIRING_FIX
    return checks + [contact.silence(each, visit.echoes, searched, fix) for each in silent]


def _search(config: LineFile, bus: Bus, units: list[int], silent: list[CheckedDevice]) -> list[AnsweringUnit]:
    """Each unit is asked what a missing device would answer, since some ignore all else."""
    reads = {unit: replace(silent[0], unit=unit).read for unit in units} | {each.unit: each.read for each in silent}
    with suppress(Fault), closing(Probe(config, silent[0].bus, bus)) as probe:  # A port may refuse a setting.
        return probe.search(units, reads)
    return []


def _found(device: CheckedDevice, own: Bus, bus: Bus, unit: int) -> Check:
    """Each difference is what is wrong, the key, the file's value and the device's."""
    differences = [
        ("baud rate", f"bus.{device.bus}.baud", own.baud, bus.baud),
        ("parity", f"bus.{device.bus}.parity", f'"{own.parity}"', f'"{bus.parity}"'),
        ("unit", f"{device.table}.unit", device.unit, unit),
    ]
    if not (wrong := [each for each in differences if each[2] != each[3]]):
        return device.check("fail", "answers only now and then.", "Check its supply, and its cable for a loose wire.")
    place = f"as unit {unit}" if bus is own else f"as unit {unit} at {contact.setting(bus)}"
    fact = f"is set to the wrong {' and '.join(each[0] for each in wrong)}: it answers {place}."
    keys = " and ".join(f"{key} = {found}" for _, key, _, found in wrong)
    stated = " and ".join(f"{what} to {value}" for what, _, value, _ in wrong)
    return device.check("fail", fact, f"Set its {stated}, or write {keys} in the line file.")
