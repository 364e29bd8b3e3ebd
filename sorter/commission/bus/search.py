"""Searches a bus for devices, by reads alone. `bus scan`, `doctor` and `setup` all use it."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import takewhile

from sorter.commission.bus.replies import BAD_FUNCTION, ask
from sorter.config.devices import Bus
from sorter.config.wiring import Wiring
from sorter.core.errors import Fault
from sorter.devices.probe import ALL_UNITS, BAUDS, RARE_BAUDS, AnsweringUnit, Probe, settings
from sorter.devices.roll import Member

USUAL_UNITS = range(1, 17)

_FACTORY_UNITS = range(1, 3)
_FEW_UNITS = 32
_LINGER_S = 0.035  # It listens this much longer after each of a few units.
_MOST_BAUDS = 2  # A unit that answers at more is on a port that ignores them.


@dataclass(frozen=True)
class Scope:
    units: Sequence[int] = ()
    """In place of the likely ones."""
    fixed_baud: bool = False
    fixed_parity: bool = False
    everything: bool = False
    slowest_s: float = 0
    """How long a member is waited for once more, where it should be."""
    members_only: bool = False
    """Other devices are of no interest, so it hurries, and ends as soon as no member is missing."""
    taken: Sequence[int] = ()
    """Units that are known to be other devices."""


@dataclass
class BusSearch:
    """It holds what has been found so far, even if it is interrupted. `bus` has the likeliest setting."""

    wiring: Wiring
    name: str
    bus: Bus
    members: Sequence[Member]
    scope: Scope
    stop: Callable[[], bool] = lambda: False
    tell: Callable[[Bus, Sequence[int]], None] = lambda bus, units: None
    """Hears which units are tried next, and at what setting."""
    found: list[AnsweringUnit] = field(default_factory=list)
    matches: dict[Member, AnsweringUnit] = field(default_factory=dict)
    tried: dict[Bus, set[int]] = field(default_factory=dict)
    tried_every_setting: bool = False
    ignores_settings: bool = False
    echoes: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def missing(self) -> list[Member]:
        return [each for each in self.members if each not in self.matches]

    @property
    def answering(self) -> list[AnsweringUnit]:
        return [each for each in self.found if not each.garbled]

    def _ended(self) -> bool:
        return self.stop() or (self.scope.members_only and not self.missing)

    def run(self) -> None:
        """Tries the usual units, then other settings, then every unit. Raises Fault if the port fails."""
        scope = self.scope
        likely = scope.units or (ALL_UNITS if scope.everything else USUAL_UNITS)
        if self._ended():
            return
        with closing(Probe(self.wiring, self.name, self.bus)) as probe:
            self.warnings += probe.warnings
            self._sweep(probe, likely)
        for bus in self._other_settings():
            complete = self.members and self.answering and not self.missing and not scope.everything
            if complete or self.ignores_settings or self._ended():
                break
            self._try_setting(bus, likely)
        else:
            self.tried_every_setting = True
        if scope.units or (self.found and not self.missing) or self._ended():
            return
        step = len(USUAL_UNITS if scope.members_only else ALL_UNITS)
        with closing(Probe(self.wiring, self.name, self.bus)) as probe:
            for first in range(0, len(ALL_UNITS), step):
                self._sweep(probe, ALL_UNITS[first : first + step])

    def _other_settings(self) -> list[Bus]:
        scope, own = self.scope, self.bus
        others = settings(own, BAUDS + RARE_BAUDS if scope.everything else BAUDS)[1:]
        others = [each for each in others if each.baud == own.baud or not scope.fixed_baud]
        return [each for each in others if each.parity == own.parity or not scope.fixed_parity]

    def _try_setting(self, bus: Bus, likely: Sequence[int]) -> None:
        """Until something answers there, it gets only the units that makers ship with."""
        try:
            probe = Probe(self.wiring, self.name, bus)
        except Fault:  # Its driver lacks this setting, which is then not among those `tried`.
            return
        factory_units = _FACTORY_UNITS[:1] if self.scope.members_only else _FACTORY_UNITS
        with closing(probe):
            self._sweep(probe, likely if self.scope.units or self.scope.everything else factory_units)
            if any(each.bus == bus for each in self.found) and not self.ignores_settings:
                self._sweep(probe, likely)
        if self.ignores_settings:
            first_of_each = {each.unit: each for each in reversed(self.found)}
            self.found = [each for each in self.found if first_of_each[each.unit] is each]

    def _sweep(self, probe: Probe, units: Sequence[int]) -> None:
        bus, scope = probe.bus, self.scope
        if self._ended():
            return
        wanted = sorted({*units, *(each.unit for each in self.missing)})
        self.tell(bus, wanted)
        # Some devices ignore all but their own read.
        reads = {unit: self.missing[0].read.to(unit) for unit in wanted} if scope.members_only else {}
        reads |= {each.unit: each.read for each in reversed(self.members)}
        linger_s = _LINGER_S if len(wanted) <= _FEW_UNITS and not scope.members_only else 0
        is_first = not self.tried
        tried = self.tried.setdefault(bus, set())
        # A device that takes no notice of parity would be found three times.
        known = {*tried, *scope.taken, *(each.unit for each in self.answering if each.bus.baud == bus.baud)}
        untried = [unit for unit in wanted if unit not in known]
        found = probe.search(takewhile(lambda _: not self._ended(), untried), reads, linger_s)
        if is_first and scope.slowest_s:
            late = {each.unit for each in self.missing} - {each.unit for each in found}
            found += probe.search(sorted(late), reads, scope.slowest_s)
        if not self._ended():
            tried.update(wanted)
        self.echoes |= probe.echoed
        heard = {each.unit for each in self.found if each.bus.baud == bus.baud}
        found = [each for each in found if not (each.garbled and (each.unit in heard or scope.members_only))]
        self.found += found
        for each in found:
            self._identify(probe, each)
            if sum(other.unit == each.unit for other in self.answering) > _MOST_BAUDS:
                self.ignores_settings = True

    def _identify(self, probe: Probe, found: AnsweringUnit) -> None:
        """A missing device is the unit of its number, at whatever setting, or else one that answers its read."""
        member = next((each for each in self.missing if each.unit == found.unit), None)
        if not member and not found.garbled:
            taken = {each.unit for each in self.found if each.bus == found.bus}
            moved = [each for each in self.missing if each.unit not in taken]
            alike = (each for each in moved if answers_as(probe, each, found.unit, self.scope.members_only))
            member = next(alike, None)
        if member:
            self.matches[member] = found


def answers_as(probe: Probe, member: Member, unit: int, lenient: bool) -> bool:
    """`lenient` allows for a module that does not let its coils be read."""
    reply = ask(probe, member.read.to(unit), tries=2)
    return reply.ok or (lenient and bool(member.coils) and reply.exception == BAD_FUNCTION)
