"""Reads devices in turn for a while, and keeps each one's errors and round trips."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, cycle

from sorter.commission.bus.target import BusTarget
from sorter.core.errors import InputError
from sorter.devices.modbus import rtu
from sorter.devices.probe import Probes
from sorter.devices.roll import Member

MOST_ERRORS_PERCENT = 0.1


@dataclass
class SoakCounts:
    member: Member
    wire_ms: float
    """The round trip's bytes and the silence between them, which no adapter can better."""
    errors: Counter[str] = field(default_factory=Counter)
    _round_trips: Counter[float] = field(default_factory=Counter)

    def add(self, round_trip_s: float) -> None:
        self._round_trips[round(1000 * round_trip_s, 2)] += 1

    @property
    def requests(self) -> int:
        return self._round_trips.total() + self.errors.total()

    @property
    def error_percent(self) -> float:
        return 100 * self.errors.total() / max(self.requests, 1)

    def round_trip_ms(self, share: float) -> float | None:
        """That this share of the replies came within. None if none came."""
        times_ms, wanted = sorted(self._round_trips), share * self._round_trips.total()
        counts = accumulate(self._round_trips[each] for each in times_ms)
        return next((time_ms for time_ms, count in zip(times_ms, counts, strict=True) if count >= wanted), None)


def tallies_for(target: BusTarget, units: Sequence[int]) -> list[SoakCounts]:
    """Of these units, or else of every device of the line."""
    known = {(each.bus, each.unit): each for each in target.members}
    places = [target.find(str(unit)) for unit in units] or list(known)
    if not places:
        raise InputError("No line file says what is there. Name the devices with --units, such as 1-3.")
    tallies = []
    for bus, unit in places:
        member = known.get((bus, unit)) or Member(bus, unit)
        wire = rtu.WireTime.of(target.wiring.buses[bus])
        tallies.append(SoakCounts(member, 1000 * (wire.slot_s(member.read) - wire.silence_s)))
    return tallies


def soak(probes: Probes, tallies: Sequence[SoakCounts], seconds: float, progress: Callable[[float], None]) -> None:
    """Each is asked at least once. A device's own refusal is a reply like any other, as it came whole."""
    began_s = time.monotonic()
    for tally in cycle(tallies):
        elapsed_s = time.monotonic() - began_s
        if elapsed_s >= seconds and tally.requests:
            return
        progress(elapsed_s)
        probe = probes[tally.member.bus]
        outcome = probe.ask(tally.member.read)
        if probe.answered(outcome.request):
            tally.add(outcome.ended_s - probe.sent_s)
        else:
            tally.errors[outcome.problem] += 1
