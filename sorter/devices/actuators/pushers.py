"""Pushers or gates: each is switched on for its stroke, and then left off until it has recovered."""

import math

from sorter.devices.actuators.base import ActuatorParts
from sorter.devices.actuators.coils import CoilActuator
from sorter.devices.actuators.interface import ValveMode
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.rtu import Request
from sorter.schedule.position import Fix
from sorter.schedule.strokes import Strokes
from sorter.schedule.timetable import Pulse, lanes_in

_SPARE_S = 0.001  # For a device that is quicker to switch on than off.


class PusherActuator(CoilActuator):
    """A stroke and a recovery are timed from the latest moment at which the device can have switched."""

    timetable: Strokes

    def __init__(self, parts: ActuatorParts) -> None:
        super().__init__(parts)
        self.timetable = Strokes(len(self.lanes), parts.purges, self.outlet.reach_mm)
        self._stroke_s = self.outlet.stroke_ms / 1000
        self._ends_s: dict[int, float] = {}
        """For each lane that is out, when it may be sent back. Infinite until the device has answered."""
        self._ready_s = [math.inf] * len(self.lanes)
        """Infinite until a lane is known to be off."""

    @property
    def open_since_s(self) -> float:
        """A purge counts as one opening, though it is many strokes."""
        return min(super().open_since_s, self.purging_since_s)

    def has_begun(self, pulse: Pulse, host_s: float) -> bool:
        return self.at_nozzles(host_s + self._stroke_s).belt_mm + self.outlet.reach_mm / 2 >= pulse.centre_mm

    def _next_edges_s(self, now_s: float) -> tuple[float, float]:
        opening_s, closing_s = math.inf, min(self._ends_s.values(), default=math.inf)
        if self.mode is ValveMode.ALL_OPEN:
            opening_s = max(min(self._ready_s), now_s)
        elif self.mode is ValveMode.TIMETABLE:
            at = self.at_nozzles(now_s)
            self.timetable.travel_mm = max(at.speed_mm_s, 0) * self._stroke_s
            closing_s = min(closing_s, at.reaches_s(self.timetable.purge_ends_mm(at.belt_mm)))
            for lane, ready_s in enumerate(self._ready_s):
                if ready_s < opening_s:
                    opening_s = min(opening_s, max(ready_s, at.reaches_s(self.timetable.start_mm(lane, at.belt_mm))))
        return opening_s, closing_s

    def write(self, now_s: float, stands_until_s: float) -> Request:
        self.timetable.ready = sum(1 << lane for lane, ready_s in enumerate(self._ready_s) if ready_s <= now_s)
        request = super().write(now_s, stands_until_s)
        self.leaked_mm += self.timetable.unswept_mm
        self.timetable.unswept_mm = 0.0
        return request

    def _count_purge(self, moved_mm: float, was_open: bool) -> None:
        if self.mode is ValveMode.TIMETABLE:  # A write that fails between two strokes lets nothing by.
            self.purged_mm += max(moved_mm, 0)
        else:
            super()._count_purge(moved_mm, was_open)

    def _switch(self, lanes: int, at: Fix) -> tuple[Request, int]:
        if self.mode is ValveMode.CLOSED:
            self.timetable.rest()
            self._ends_s.clear()
        self._ends_s = {lane: ends_s for lane, ends_s in self._ends_s.items() if at.host_s < ends_s}
        for lane in lanes_in(lanes & self.timetable.ready):
            self._ends_s[lane] = self._ready_s[lane] = math.inf
        return super()._switch(sum(1 << lane for lane in self._ends_s), at)

    def written(self, outcome: Transaction) -> None:
        at = self._written_at
        latest_s = at.host_s + outcome.late_s
        for lane, ready_s in enumerate(self._ready_s):
            if self._ends_s.get(lane) == math.inf:
                if outcome.problem:  # Begun now, it could strike the next carrier.
                    del self._ends_s[lane]
                    continue
                self._ends_s[lane] = latest_s + self._stroke_s
                if self._has_air:
                    latest_mm = self.at_nozzles(latest_s).belt_mm
                    self.timetable.swept(lane, at.belt_mm, latest_mm, aimed=self._written_mode is ValveMode.TIMETABLE)
            elif ready_s == math.inf and lane not in self._ends_s and not outcome.problem:
                self._ready_s[lane] = latest_s + self.outlet.recovery_ms / 1000 + max(self.outlet.tail_s, _SPARE_S)
        super().written(outcome)
