"""Finds what is on a bus, by reads alone, and looks no further than it must."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from sorter.commission.bus.target import BusTarget
from sorter.config.devices import Bus
from sorter.core.errors import Fault
from sorter.devices.decode import spans
from sorter.devices.modbus.rtu import WireTime
from sorter.devices.probe import ALL_UNITS, BAUDS, RARE_BAUDS, AnsweringUnit, Probe, settings
from sorter.devices.roll import Member

_USUAL_UNITS, _FACTORY_UNITS = range(1, 17), range(1, 3)
_FEW_UNITS = 32
_LINGER_S, _SLOWEST_S = 0.035, 0.25
"""How much longer it listens after each of a few units, and after a device that should be there."""
_MOST_BAUDS = 2  # A unit that answers at more is on a port that ignores them.


@dataclass(frozen=True)
class Scope:
    units: Sequence[int] = ()
    """In place of the likely ones."""
    fixed_baud: bool = False
    fixed_parity: bool = False
    everything: bool = False


def setting_of(bus: Bus) -> str:
    return "Modbus TCP" if bus.tcp_address else f"{bus.baud} baud, parity {bus.parity}"


@dataclass
class Scan:
    """Of one bus. It holds what has been found so far if it is interrupted."""

    target: BusTarget
    name: str
    scope: Scope
    tell: Callable[[str], None]
    found: list[AnsweringUnit] = field(default_factory=list)
    tried: dict[Bus, set[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: str = ""
    """Why it could not look."""
    _likely: dict[Member, AnsweringUnit] = field(default_factory=dict)
    _refusals: dict[Member, str] = field(default_factory=dict)
    _ignores_settings: bool = False

    @property
    def bus(self) -> Bus:
        return self.target.wiring.buses[self.name]

    @property
    def members(self) -> list[Member]:
        chosen = self.scope.units or ALL_UNITS
        return [each for each in self.target.members if each.bus == self.name and each.unit in chosen]

    def member(self, found: AnsweringUnit) -> Member | None:
        return next((each for each in self.members if self._likely.get(each) == found), None)

    def run(self) -> None:
        scope = self.scope
        own, *others = [
            each
            for each in settings(self.bus, [*BAUDS, *RARE_BAUDS * scope.everything])
            if (each.baud == self.bus.baud or not scope.fixed_baud)
            and (each.parity == self.bus.parity or not scope.fixed_parity)
        ]
        first = scope.units or (ALL_UNITS if scope.everything else _USUAL_UNITS)
        try:
            with closing(Probe(self.target.wiring, self.name)) as probe:
                self.notes += probe.warnings
                self._search(probe, first)
            for bus in others:
                if not self._ignores_settings and (scope.everything or not self.members or self._missing):
                    self._try(bus, first)
            if not scope.units and (self._missing or not self.found):
                with closing(Probe(self.target.wiring, self.name, own)) as probe:
                    self._search(probe, ALL_UNITS)
        except Fault as fault:
            self.error = str(fault)

    @property
    def _missing(self) -> list[Member]:
        return [each for each in self.members if each not in self._likely]

    def _try(self, bus: Bus, units: Sequence[int]) -> None:
        """A setting at which nothing has answered so far gets only the units that makers ship with."""
        probe = None
        with suppress(Fault):  # Its driver lacks this setting, which is then not among those `tried`.
            probe = Probe(self.target.wiring, self.name, bus)
        if probe:
            with closing(probe):
                if self._search(probe, self.scope.units or (units if self.scope.everything else _FACTORY_UNITS)):
                    self._search(probe, units)

    def _search(self, probe: Probe, units: Iterable[int]) -> bool:
        bus, reads = probe.bus, {each.unit: each.read for each in self.members}
        # A device that takes no notice of parity would be found three times.
        known = {each.unit for each in self.found if each.bus.baud == bus.baud} | self.tried.get(bus, set())
        wanted = {*units, *(each.unit for each in self._missing)}
        self.tell(f"{self.name}: units {spans(wanted)} at {setting_of(bus)}")
        found = probe.search(sorted(wanted - known), reads, _LINGER_S * (len(wanted) <= _FEW_UNITS))
        if bus not in self.tried and bus == self.bus:
            late = {each.unit for each in self._missing} - {each.unit for each in found}
            found += probe.search(sorted(late), reads, _SLOWEST_S)
        self.tried.setdefault(bus, set()).update(wanted)
        self.found += found
        if probe.echoed and not any("echo" in note for note in self.notes):
            self.notes.append("The adapter echoes what it sends, which does no harm.")
        for each in found:
            self._identify(probe, each)
            if sum(other.unit == each.unit for other in self.found) > _MOST_BAUDS:
                self._ignores_settings = True
        if self._ignores_settings and bus != self.bus:
            self.found = list({each.unit: each for each in reversed(self.found)}.values())[::-1]
            self.notes.append("Devices answer at any baud rate, so this port ignores it.")
        return bool(found) and not self._ignores_settings

    def _identify(self, probe: Probe, found: AnsweringUnit) -> None:
        """A missing device is the unit of its number, at whatever setting, or else one that answers its read."""
        if member := next((each for each in self._missing if each.unit == found.unit), None):
            self._likely[member] = found
            if not found.garbled and member.name in ("encoder", "drive"):
                self._refusals[member] = probe.ask(member.read, tries=2).problem
        elif not found.garbled:
            taken = {each.unit for each in self.found if each.bus == found.bus}
            for member in self._missing:
                if member.unit not in taken and not probe.ask(member.read.to(found.unit)).problem:
                    self._likely[member] = found
                    return

    @property
    def extent(self) -> str:
        """Where it looked, so that nobody takes the rest to be empty."""
        if self.bus not in self.tried:
            return ""
        others = [units for bus, units in self.tried.items() if bus != self.bus]
        more = f", and {spans(set.intersection(*others))} at {len(others)} other settings" if others else ""
        return f"Tried units {spans(self.tried[self.bus])} at {setting_of(self.bus)}{more}."

    def as_record(self) -> dict[str, object]:
        devices = [
            {"unit": each.unit, "baud": each.bus.baud, "parity": each.bus.parity, "garbled": each.garbled}
            | {"name": member.name if (member := self.member(each)) else None}
            | {"round_trip_ms": None if each.garbled else round(each.round_trip_ms, 2)}
            for each in self.found
        ]
        tried = [{"baud": bus.baud, "parity": bus.parity, "units": spans(units)} for bus, units in self.tried.items()]
        where = {"bus": self.name, "port": self.bus.port}
        return where | {"devices": devices, "problems": self.problems(), "notes": self.notes, "tried": tried}

    def problems(self) -> list[str]:
        if self.error:
            return [self.error]
        problems = [
            f"Unit {each.unit} answers, but garbled. The wire is noisy, or two devices share that unit."
            for each in self.found
            if each.garbled
        ]
        problems += filter(None, map(self._problem, self.members))
        if not self.found:
            problems.append("Nothing answers. Check power, that A and B are not swapped, and the common ground.")
        return problems

    def _problem(self, member: Member) -> str:
        title = f'"{member.name}" (unit {member.unit})'
        if not (found := self._likely.get(member)):
            further = "" if self.scope.everything else ", or look further with --all"
            return f"{title} does not answer. Check its power and wiring{further}."
        if found.unit != member.unit:
            return (
                f"{title} does not answer, but unit {found.unit} answers as it would, at {setting_of(found.bus)}. "
                "Give the device and the line file the same settings."
            )
        if found.bus != self.bus:
            return f"{title} is set to {setting_of(found.bus)}. Set it to {setting_of(self.bus)}."
        if refusal := self._refusals.get(member):
            return f'{title} does not act as a "{member.uses[0].profile}": {refusal}. Check its unit and its profile.'
        if found.round_trip_ms > self.bus.timeout_ms + 1000 * WireTime.of(self.bus).slot_s(member.read):
            return f"{title} takes {found.round_trip_ms:.0f} ms to answer. Lower its delay, or raise timeout_ms."
        return ""
