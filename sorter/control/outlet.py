"""Turns the timetable of an outlet's lanes on one module, which is in millimetres, into writes at the right moments."""

import math
from collections.abc import Callable
from enum import Enum, auto

from sorter.config.devices import Module, Outlet
from sorter.config.line import LineFile
from sorter.control.signals import READ_WITHIN_S
from sorter.control.station import Station
from sorter.control.traffic import Switching
from sorter.core.counts import Counts
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.rtu import Request
from sorter.devices.outputs import OutputImage
from sorter.schedule.coverage import Coverage
from sorter.schedule.position import Fix, Track
from sorter.schedule.timetable import Timetable

_KEEP_ALIVE_S = 0.1
LATE_S = 0.003
"""A reply that is later than usual by more than this may come from a device that acted late."""


class ValveMode(Enum):
    CLOSED = auto()
    TIMETABLE = auto()
    ALL_OPEN = auto()


class OutletStation(Station):
    patience_s = _KEEP_ALIVE_S

    def __init__(
        self,
        config: LineFile,
        outlet: Outlet,
        module: Module,
        image: OutputImage,
        purges: Coverage | None,
        track: Track,
        counts: Counts,
    ) -> None:
        super().__init__(config, f'outlet "{outlet.name}"', module)
        self.outlet, self.coils = outlet, module.coils
        self.first_lane = 0
        self.timetable = self._new_timetable(purges)
        self._image, self.track, self._counts = image, track, counts
        self.distance_mm = outlet.distance_mm
        """As the encoder counts it. That changes as a chain stretches."""
        self.aimed_mm_s = config.line.speed_mm_s
        self.step_s = image.profile.step_s
        closing = image.write(self.coils, 0)
        self.slot_s = self._wire.slot_s(closing)
        self._lead_s = self._wire.until_acted_s(len(closing.frame)) + (outlet.switching_ms - outlet.flight_ms) / 1000
        self.valves = ValveMode.CLOSED
        self.written_as: ValveMode | None = None
        """The mode of the last write, once the device has acknowledged it."""
        self._answered_as: ValveMode | None = None
        """The same, even if the reply may have been a late one."""
        self.all_open_since_s = math.inf
        self._opened: list[tuple[float, int]] = []
        """When lanes that are still open were opened, the oldest first."""
        self.has_air = True
        self.room: Callable[[], float] = lambda: math.inf
        """How many of its valves the air supply lets it open now."""
        self.purged_mm = 0.0
        self.leaked_mm = 0.0
        """Belt that passed while its purge had no air, or the write that opened it was unanswered."""
        self.switched = (-math.inf, 0.0, 0)
        """Of the last acknowledged request: when it acted, how much later that may have been, and the open lanes."""
        self._surely_open = 0
        self._writing = (ValveMode.CLOSED, 0, Fix(0, 0, 0))

    def _new_timetable(self, purges: Coverage | None) -> Timetable:
        return Timetable(len(self.coils), purges)

    @property
    def open_since_s(self) -> float:
        """Of the valve that has been open for longest."""
        return self._opened[0][0] if self._opened else math.inf

    @property
    def open_lanes(self) -> int:
        return self._writing[1]

    def supply(self, has_air: bool) -> None:
        """The air went at some moment since its input was last read, so the pulses since then may have had none."""
        if self.has_air and not has_air and self.track.latest and self.valves is not ValveMode.CLOSED:
            self.leaked_mm += max(self.track.latest.speed_mm_s, 0) * READ_WITHIN_S
        self.has_air = has_air

    def at_nozzles(self, sent_s: float) -> Fix:
        """The belt that the air from a write sent at `sent_s` meets."""
        fix = self.track.at(sent_s + self._lead_s)  # Guard: ejection drifts with the belt's speed.
        return Fix(sent_s, fix.belt_mm - self.distance_mm, fix.speed_mm_s)

    def next_writes_s(self, now_s: float) -> tuple[float, float]:
        """When the next opening must be sent, and when the next closing may be."""
        opening_s = closing_s = math.inf
        if self.valves is ValveMode.TIMETABLE:
            _, at_mm, speed_mm_s = self.at_nozzles(now_s)
            self.timetable.tail_mm = max(speed_mm_s, 0) * self.outlet.tail_s
            opening_s, closing_s = (
                now_s + max(edge_mm - at_mm, 0) / max(speed_mm_s, 1e-3) for edge_mm in self.timetable.next_edges(at_mm)
            )
        elif self.valves is ValveMode.ALL_OPEN and self.all_open_since_s == math.inf:
            opening_s = now_s
        return opening_s, closing_s if self._answered_as is self.valves else now_s

    def request(self, now_s: float, stands_until_s: float) -> Request:
        at = self.at_nozzles(now_s)
        if self.valves is ValveMode.TIMETABLE:
            until_mm = max(at.belt_mm, self.at_nozzles(stands_until_s).belt_mm)
            lanes = self.timetable.plan(at.belt_mm, until_mm, self.room())
        else:
            self.timetable.close()
            lanes = self.timetable.every_lane if self.valves is ValveMode.ALL_OPEN else 0
        purging = self.timetable.purging or self.valves is ValveMode.ALL_OPEN
        if self.all_open_since_s < math.inf:
            moved_mm = max(at.belt_mm - self._writing[2].belt_mm, 0)
            self.purged_mm += moved_mm  # Guard: purged belt is measured.
            unanswered = self._surely_open != self.timetable.every_lane and self.written_as is None
            self.leaked_mm += moved_mm * (unanswered or not self.has_air)
        self.all_open_since_s = min(self.all_open_since_s, now_s) if purging else math.inf
        request, lanes = self._switch(lanes, at)
        opened = (*self._opened, (now_s, lanes & ~self.open_lanes))
        self._opened = [(since_s, still) for since_s, mask in opened if (still := mask & lanes)]
        self._writing, self.due_s = (self.valves, lanes, at), now_s + _KEEP_ALIVE_S
        return request

    def _switch(self, lanes: int, at: Fix) -> tuple[Request, int]:
        """The request, and the lanes that are open once it is obeyed."""
        return self._image.write(self.coils, lanes), lanes

    def switching(self, outcome: Transaction) -> Switching:
        """Of the request that is on the wire."""
        (_, lanes, at), purging = self._writing, self.all_open_since_s < math.inf
        module = self.outlet.name, self.first_lane, len(self.coils)
        return Switching(*module, lanes, at.belt_mm, at.speed_mm_s, outcome.late_s, purging, self.has_air)

    def _take(self, outcome: Transaction) -> None:
        valves, lanes, at = self._writing
        # While the position is unknown and the valves stay as they are, nothing is known to have passed.
        if self.track.knows(at.host_s) or lanes != self._surely_open:
            self._settle(at)
        if outcome.problem or outcome.late_s > LATE_S:
            self._surely_open &= lanes
        if not outcome.problem:
            if outcome.late_s > LATE_S:
                self._settle(self.at_nozzles(at.host_s + outcome.late_s))
            self._surely_open, self.switched = lanes, (outcome.acted_s, max(outcome.late_s, 0), lanes)
        self.written_as = None if outcome.problem else valves
        self._answered_as = valves if outcome.doubtful else self.written_as
        if outcome.problem:
            self.due_s = outcome.ended_s
        if not self._answered_as:
            self.timetable.close()  # Planned afresh, a pulse opens again only if its item is still to come.

    def _settle(self, at: Fix) -> None:
        # Off its speed range, an item in flight passes over or under the air.
        lands = self.has_air and (not self.outlet.flight_ms or self.outlet.permits(at.speed_mm_s))
        for hit in self.timetable.settle(at.belt_mm, self._surely_open if lands else 0):
            self._counts.passed(self.outlet.name, hit)
