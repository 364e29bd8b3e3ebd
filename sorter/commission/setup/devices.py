"""The step that finds each bus's port, baud rate and parity, and each device's unit, by reads alone."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from sorter.commission.bus.search import USUAL_UNITS, BusSearch, Scope
from sorter.commission.doctor.contact import setting
from sorter.commission.doctor.devices import drive_readings
from sorter.commission.session import CalibrationSession, Step
from sorter.commission.setup.parts import ask_parts, modules_at
from sorter.commission.technician import Technician
from sorter.config.devices import Bus
from sorter.config.editing import LineFileEdit
from sorter.config.line import LineFile
from sorter.config.toml_file import Key
from sorter.core.errors import Fault
from sorter.devices.decode import spans
from sorter.devices.probe import AnsweringUnit, Probe
from sorter.devices.profiles import DriveProfile, load_profiles
from sorter.devices.roll import Member, roll

ADAPTERS = Path("/dev/serial/by-path")
"""Named by their USB sockets, since cheap adapters all have one serial number."""

_RENUMBERED = re.compile(r"/dev/tty(USB|ACM)\d+")
_TELLING_FIRST = {"drive": 0, "encoder": 1}  # Many a device lets a coil be read.


def _run(session: CalibrationSession) -> None:
    technician, path = session.technician, session.config.source.path
    values = ask_parts(session.config, technician)
    config = LineFileEdit(path, values).config
    values |= _locate(config, technician)
    for key in [key for key in values if key[-1] == "modules"]:
        values[key] = modules_at([values.pop(each) for each in list(values) if each[:-2] == key])
    session.save_differences(values)


def _locate(config: LineFile, technician: Technician) -> dict[Key, object]:
    members = sorted(roll(config, load_profiles(config)), key=lambda each: _TELLING_FIRST.get(each.name, 2))
    names = list(dict.fromkeys(each.bus for each in members))
    ports = _ports(config, names)
    if not ports:
        raise Fault("There is no serial port to search. Plug the RS485 adapters in.")
    technician.say("Modbus reads will be sent on these ports. Nothing is written, and nothing moves.")
    technician.say("\n".join(f"  {port}" for port in ports))
    if not technician.agrees("Is everything on them part of this line, and switched on?", usually=True):
        raise Fault("Nothing was sent. Unplug other serial devices, or name this line's ports in its file.")
    heard = {port: _search(config, names[0], bus, members, technician) for port, bus in ports.items()}
    values: dict[Key, object] = {}
    for name in names:
        wanted = [each for each in members if each.bus == name]
        fits = {port: _fits(config, wanted, found) for port, found in heard.items() if found}
        able = [port for port in fits if _has_all(fits[port])]
        if not able:
            raise Fault(_missing(name, wanted, fits))
        own = config.buses[name].port
        port = own if own in able else able[0]
        if len(able) > 1 and own not in able:
            port = technician.pick(f'Which port is bus "{name}" on?', dict.fromkeys(able, ""))
        bus = heard.pop(port)[0].bus
        keys = ("port",) if bus.tcp_address else ("port", "baud", "parity")
        values |= {("bus", name, key): getattr(bus, key) for key in keys}
        for member, unit in _assign(fits[port], technician):
            values |= dict.fromkeys(_unit_keys(config, member), unit)
    return values


def _ports(config: LineFile, names: list[str]) -> dict[str, Bus]:
    """The file's own. Other adapters are tried only if one is missing, or has a name that a boot may change."""
    buses = [config.buses[name] for name in names]
    there = [each for each in buses if each.tcp_address or config.resolve(each.port).exists()]
    lasting = [each for each in there if not _RENUMBERED.fullmatch(each.port)]
    if unplaced := [each for each in buses if each not in lasting]:
        adapters = sorted(ADAPTERS.glob("*"))
        there = [*lasting, *(unplaced[0].model_copy(update={"port": str(each)}) for each in adapters), *there]
    once: dict[Path, Bus] = {}
    for each in there:
        once.setdefault(config.resolve(each.port).resolve(), each)
    return {each.port: each for each in once.values()}


def _search(
    config: LineFile, name: str, own: Bus, members: list[Member], technician: Technician
) -> list[AnsweringUnit]:
    """What answers at the first setting at which anything does."""
    technician.say(f"Searching {own.port} ...")
    search = BusSearch(config, name, own, members, Scope(sorted({*USUAL_UNITS, *(each.unit for each in members)})))
    search.stop = lambda: bool(search.answering)
    try:
        search.run()
    except Fault as fault:
        technician.say(f"  {fault}")
        return []
    found = search.answering
    if found:
        where = "" if own.tcp_address else f", at {setting(found[0].bus)}"
        technician.say(f"  {'Units' if len(found) > 1 else 'Unit'} {spans([each.unit for each in found])}{where}.")
    if garbled := {each.unit for each in search.found} - {each.unit for each in found}:
        technician.say(f"  Garbled replies from units {spans(garbled)}, as when two devices share one.")
    if not found:
        technician.say(f"  Nothing answers as units {spans(USUAL_UNITS)}, at any usual baud rate or parity.")
    return found


def _fits(config: LineFile, members: list[Member], found: list[AnsweringUnit]) -> dict[Member, list[int]]:
    """The units that answer all that each member's profile reads."""

    def answers(member: Member, unit: int) -> bool:
        reads = [member.read.to(unit)]
        if isinstance(member.profile, DriveProfile):
            reads = [each.request(unit) for each in drive_readings(member.profile)]
        return not any(probe.ask(each, tries=2).problem for each in reads)

    with closing(Probe(config, members[0].bus, found[0].bus)) as probe:
        return {member: [each.unit for each in found if answers(member, each.unit)] for member in members}


def _has_all(fits: dict[Member, list[int]]) -> bool:
    return all(fits.values()) and len({unit for units in fits.values() for unit in units}) >= len(fits)


def _assign(fits: dict[Member, list[int]], technician: Technician) -> Iterator[tuple[Member, int]]:
    """A member keeps its unit if that fits. A choice among others is the technician's."""
    taken = {units[0] for units in fits.values() if len(units) == 1}
    given: set[int] = set()
    for member, units in fits.items():
        barred = given if len(units) == 1 else given | taken
        free = [unit for unit in units if unit not in barred]
        if not free:
            raise Fault(f"Unit {units[0]} answers for two devices. Check that each has power and a unit of its own.")
        unit = member.unit if member.unit in free else free[0]
        if len(free) > 1 and member.unit not in free:
            question = f'Which unit is "{member.name}"? An outlet\'s modules go from one side of the belt to the other.'
            unit = int(technician.choose(question, *map(str, free), usual=str(unit)))
        given.add(unit)
        yield member, unit


def _unit_keys(config: LineFile, member: Member) -> list[Key]:
    keys = [(*key, "unit") for key, each in config.devices if (each.bus, each.unit) == (member.bus, member.unit)]
    return keys or [(*member.key, "unit")]


def _missing(name: str, members: list[Member], fits: dict[str, dict[Member, list[int]]]) -> str:
    nearest = max(fits.values(), key=lambda each: sum(map(bool, each.values())), default={})
    absent = dict.fromkeys(f'"{each.name}" as a {each.uses[0].profile}' for each in members if not nearest.get(each))
    fact = f"no port has {' or '.join(absent)}" if absent else f"no port has all {len(members)} of its devices"
    return (
        f'For bus "{name}", {fact}, so nothing was saved. Each device needs power, a unit of its own, and the '
        "baud rate and parity of the others on its bus. To look further: sorter bus scan --port PORT"
    )


DEVICES = Step("devices", "the makes, the ports, the baud rates and the units", _run)
