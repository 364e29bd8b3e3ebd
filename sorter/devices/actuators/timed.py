"""Outputs of a module that times its own pulses, so that each ends even if this computer dies."""

import math

from sorter.devices.actuators.base import ActuatorParts
from sorter.devices.actuators.coils import CoilActuator
from sorter.devices.actuators.interface import ValveMode
from sorter.devices.modbus.rtu import Request
from sorter.schedule.position import Fix
from sorter.schedule.timetable import lanes_in

_SHORT_BY_STEPS = 0.25  # A pulse may be this much shorter than planned, or it would be nearly a step longer.


class TimedActuator(CoilActuator):
    """A request starts one lane's timer. A running timer is never started again, since nobody knows what that does.

    A purge has no known length, and so takes plain writes.
    """

    def __init__(self, parts: ActuatorParts) -> None:
        super().__init__(parts)
        self._held = 0
        """Lanes that a plain write opened, and that only another closes."""
        self._waiting = False
        """Whether more lanes are to open than the last request could carry."""
        self._ends_s: dict[int, float] = {}
        """For each lane whose timer runs, when a request must be sent to act as it ends."""

    def next_writes_s(self, now_s: float) -> tuple[float, float]:
        opening_s, closing_s = super().next_writes_s(now_s)
        return (now_s, closing_s) if self._waiting else (opening_s, min([closing_s, *self._ends_s.values()]))

    def _switch(self, lanes: int, at: Fix) -> tuple[Request, int]:
        ended = sorted((end_s, lane) for lane, end_s in self._ends_s.items() if end_s <= at.host_s)
        for end_s, lane in ended:
            self._count_items(self.at_nozzles(end_s), self._surely_open)
            self._surely_open &= ~(1 << lane)
            self._image.note([self._coils[lane]], 0)
            del self._ends_s[lane]
        self._waiting = False
        if self.mode is self.confirmed_mode is ValveMode.TIMETABLE and not self._purged_lanes and not self._held:
            steps = {lane: self._steps(lane, at) for lane in lanes_in(lanes & ~self._surely_open)}
            starts = [lane for lane in steps if steps[lane] > 0]
            if starts and self._ends_s.keys().isdisjoint(starts):
                lane, self._waiting = starts[0], len(starts) > 1
                self._ends_s[lane] = at.host_s + steps[lane] * self.step_s
                return self._image.start_timer(self._coils[lane], steps[lane]), self._surely_open | 1 << lane
            if not starts and self._image.bits and (self._ends_s or not ended):
                return self._image.read_back(), self._surely_open  # It keeps contact, and disturbs no timer.
            lanes = lanes if starts else 0
        self._held = lanes
        return super()._switch(lanes, at)

    def _steps(self, lane: int, at: Fix) -> int:
        assert self._image.profile.timer
        step_mm = max(at.speed_mm_s, self.aimed_mm_s) * self.step_s
        open_mm = self.timetable.open_until_mm(lane, at.belt_mm, step_mm) - at.belt_mm
        steps = max(math.ceil(open_mm / step_mm - _SHORT_BY_STEPS), 1) if open_mm > 0 else 0
        return min(steps, self._image.profile.timer.max_steps)
