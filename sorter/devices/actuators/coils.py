"""Coils that this computer switches: it turns a timetable in millimetres into writes at the right moments."""

import math

from sorter.devices.actuators.base import ActuatorParts, BaseActuator
from sorter.devices.actuators.interface import LATE_S, Switched, ValveMode
from sorter.devices.actuators.switching import Switching
from sorter.devices.bus_device import BusDevice
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.rtu import Request
from sorter.schedule.position import Fix
from sorter.schedule.timetable import Pulse

_KEEP_ALIVE_S = 0.1


class CoilModule(BusDevice):
    """Its writes have deadlines, so its bus asks the actuator when they are due."""

    patience_s = _KEEP_ALIVE_S

    def __init__(self, parts: ActuatorParts, actuator: "CoilActuator", closing: Request) -> None:
        super().__init__(parts.config, f'outlet "{parts.outlet.name}"', parts.module)
        self.actuator = actuator
        self.slot_s = self._wire.slot_s(closing)

    def request(self, now_s: float, stands_until_s: float) -> Request:
        self.due_s = now_s + _KEEP_ALIVE_S
        return self.actuator.write(now_s, stands_until_s)

    def _take(self, outcome: Transaction) -> None:
        if outcome.problem:
            self.due_s = outcome.ended_s
        self.actuator.written(outcome)


class CoilActuator(BaseActuator):
    def __init__(self, parts: ActuatorParts) -> None:
        self._image, self._coils = parts.image, parts.module.coils
        closing = self._image.write(self._coils, 0)
        super().__init__(parts, len(closing.frame))
        self.device = CoilModule(parts, self, closing)
        self._answered_mode: ValveMode | None = None
        """As `confirmed_mode`, even if the reply may have been a late one."""
        self._surely_open = self._purged_lanes = 0
        self._written_mode, self._written_at = ValveMode.CLOSED, Fix(0, 0, 0)

    def has_begun(self, pulse: Pulse, host_s: float) -> bool:
        return pulse.opened

    def known_to_mm(self, now_s: float) -> float:
        return self.at_nozzles(now_s).belt_mm

    def next_writes_s(self, now_s: float) -> tuple[float, float]:
        """When the next opening must be sent, and when the next closing may be."""
        opening_s, closing_s = self._next_edges_s(now_s)
        return opening_s, closing_s if self._answered_mode is self.mode else now_s

    def _next_edges_s(self, now_s: float) -> tuple[float, float]:
        if self.mode is ValveMode.TIMETABLE:
            at = self.at_nozzles(now_s)
            self.timetable.speed_mm_s = max(at.speed_mm_s, 0)
            self.timetable.tail_mm = self.timetable.speed_mm_s * self.outlet.tail_s
            opening_mm, closing_mm = self.timetable.next_edges(at.belt_mm)
            return at.reaches_s(opening_mm), at.reaches_s(closing_mm)
        if self.mode is ValveMode.ALL_OPEN and self._purged_lanes != self.timetable.every_lane:
            return now_s, math.inf
        return math.inf, math.inf

    def write(self, now_s: float, stands_until_s: float) -> Request:
        at = self.at_nozzles(now_s)
        if self._purged_lanes:
            was_open = self._surely_open & self._purged_lanes == self._purged_lanes or self.confirmed_mode is not None
            self._count_purge(at.belt_mm - self._written_at.belt_mm, was_open)
        if self.mode is ValveMode.TIMETABLE:
            until_mm = max(at.belt_mm, self.at_nozzles(stands_until_s).belt_mm)
            lanes = self.timetable.plan(at.belt_mm, until_mm, self.room())
            self._purged_lanes = self.timetable.purged_lanes
        else:
            self.timetable.close()
            lanes = self._purged_lanes = self.timetable.every_lane if self.mode is ValveMode.ALL_OPEN else 0
        request, lanes = self._switch(lanes, at)
        self._note_open(lanes, bool(self._purged_lanes), now_s)
        self._written_mode, self._written_at = self.mode, at
        return request

    def _switch(self, lanes: int, at: Fix) -> tuple[Request, int]:
        """The request, and the lanes that are open once it is obeyed."""
        return self._image.write(self._coils, lanes), lanes

    def switchings(self, outcome: Transaction) -> list[tuple[float, Switching]]:
        module, (sent_s, at_mm, speed_mm_s) = (self.outlet.name, self.lanes.start, len(self.lanes)), self._written_at
        purging = bool(self._purged_lanes)
        return [
            (sent_s, Switching(*module, self.open_lanes, at_mm, speed_mm_s, outcome.late_s, purging, self._has_air))
        ]

    def written(self, outcome: Transaction) -> None:
        lanes, at = self.open_lanes, self._written_at
        is_late = outcome.late_s > LATE_S
        # While the position is unknown and the valves stay as they are, nothing is known to have passed.
        if self.track.knows(at.host_s) or lanes != self._surely_open:
            self._count_items(at, self._surely_open)
        if outcome.problem or is_late:
            self._surely_open &= lanes
        if not outcome.problem:
            if is_late:
                self._count_items(self.at_nozzles(at.host_s + outcome.late_s), self._surely_open)
            self._surely_open = lanes
            self.switched.append(Switched(outcome.acted_s, max(outcome.late_s, 0), lanes))
        self.confirmed_mode = None if outcome.problem else self._written_mode
        self._answered_mode = self._written_mode if outcome.doubtful else self.confirmed_mode
        if not self._answered_mode:
            self.timetable.close()  # Planned afresh, a pulse opens again only if its item is still to come.
