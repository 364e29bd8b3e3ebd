"""What `bus scan` reports of a search: the devices, and how they differ from the line file."""

from collections.abc import Callable

from sorter.commission.bus.search import BusSearch, Scope
from sorter.commission.bus.target import BusTarget
from sorter.config.devices import Bus
from sorter.core.errors import Fault
from sorter.devices.decode import spans
from sorter.devices.modbus.rtu import WireTime
from sorter.devices.probe import ALL_UNITS, AnsweringUnit, Probe
from sorter.devices.roll import Member

SLOWEST_S = 0.25


def setting_of(bus: Bus) -> str:
    return "Modbus TCP" if bus.tcp_address else f"{bus.baud} baud, parity {bus.parity}"


class Scan(BusSearch):
    def __init__(self, target: BusTarget, name: str, scope: Scope, tell: Callable[[str], None]) -> None:
        members = [each for each in target.members if each.bus == name and each.unit in (scope.units or ALL_UNITS)]
        super().__init__(target.wiring, name, target.wiring.buses[name], members, scope)
        self.tell = lambda bus, units: tell(f"{name}: units {spans(units)} at {setting_of(bus)}")
        self.error = ""
        """Why it could not look."""
        self._refusals: dict[Member, str] = {}

    def run(self) -> None:
        try:
            super().run()
        except Fault as fault:
            self.error = str(fault)

    def _identify(self, probe: Probe, found: AnsweringUnit) -> None:
        super()._identify(probe, found)
        member = self.member(found)
        if member and member.unit == found.unit and not found.garbled and member.name in ("encoder", "drive"):
            self._refusals[member] = probe.ask(member.read, tries=2).problem

    def member(self, found: AnsweringUnit) -> Member | None:
        return next((member for member, match in self.matches.items() if match == found), None)

    @property
    def notes(self) -> list[str]:
        notes = list(self.warnings)
        if self.echoes:
            notes.append("The adapter echoes what it sends, which does no harm.")
        if self.ignores_settings:
            notes.append("Devices answer at any baud rate, so this port ignores it.")
        return notes

    @property
    def extent(self) -> str:
        """Where it looked, so that nobody takes the rest to be empty."""
        if not self.tried.get(self.bus):
            return ""
        others = [units for bus, units in self.tried.items() if bus != self.bus and units]
        more = f", and {spans(set.intersection(*others))} at {len(others)} other settings" if others else ""
        return f"Tried units {spans(self.tried[self.bus])} at {setting_of(self.bus)}{more}."

    def as_record(self) -> dict[str, object]:
        names = {found: member.name for member, found in self.matches.items()}
        devices = [
            {"unit": each.unit, "baud": each.bus.baud, "parity": each.bus.parity, "garbled": each.garbled}
            | {"name": names.get(each), "round_trip_ms": None if each.garbled else round(each.round_trip_ms, 2)}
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
        found = self.matches.get(member)
        if not found:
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
