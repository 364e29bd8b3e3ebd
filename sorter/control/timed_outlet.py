"""An outlet on a module that times its own pulses, so that each ends even if this computer dies."""

import math
from functools import cached_property

from sorter.control.outlet import OutletStation, ValveMode
from sorter.devices.modbus.rtu import Request
from sorter.schedule.position import Fix

_SHORT_BY_STEPS = 0.25  # A pulse may be this much shorter than planned, or it would be nearly a step longer.


class TimedOutletStation(OutletStation):
    """A request starts one lane's timer. A running timer is never started again, since nobody knows what that does.

    A purge has no known length, and so takes plain writes.
    """

    _held = 0
    """Lanes that a plain write opened, and that only another closes."""
    _waiting = False
    """Whether more lanes are to open than the last request could carry."""

    @cached_property
    def _ends_s(self) -> dict[int, float]:
        """For each lane whose timer runs, when a request must be sent to act as it ends."""
        return {}

    def next_writes_s(self, now_s: float) -> tuple[float, float]:
        opening_s, closing_s = super().next_writes_s(now_s)
        if self._waiting:
            return now_s, closing_s
        ends_s = min(self._ends_s.values(), default=math.inf)
        return opening_s, min(closing_s, ends_s)

    def _switch(self, lanes: int, at: Fix) -> tuple[Request, int]:
        ended = sorted((end_s, lane) for lane, end_s in self._ends_s.items() if end_s <= at.host_s)
        for end_s, lane in ended:
            self._settle(self.at_nozzles(end_s))
            self._surely_open &= ~(1 << lane)
            self._image.note([self.coils[lane]], 0)
            del self._ends_s[lane]
        self._waiting = False
        timed = sum(1 << lane for lane in self._ends_s)
        if self.valves is self.written_as is ValveMode.TIMETABLE and not self.timetable.purging and not self._held:
            starts = [
                (lane, steps)
                for lane in range(len(self.coils))
                if (lanes & ~self._surely_open) >> lane & 1 and (steps := self._steps(lane, at)) > 0
            ]
            if starts and not any(timed >> lane & 1 for lane, _ in starts):
                (lane, steps), self._waiting = starts[0], len(starts) > 1
                self._ends_s[lane] = at.host_s + steps * self.step_s
                return self._image.start_timer(self.coils[lane], steps), self._surely_open | 1 << lane
            if not starts and self._image.bits and (timed or not ended):
                return self._image.read_back(), self._surely_open  # It keeps contact, and disturbs no timer.
            lanes = lanes if starts else 0
        self._held = lanes
        return self._image.write(self.coils, lanes), lanes

    def _steps(self, lane: int, at: Fix) -> int:
        assert self._image.profile.timer
        step_mm = max(at.speed_mm_s, self.aimed_mm_s) * self.step_s
        until_mm = self.timetable.open_until_mm(lane, at.belt_mm, step_mm)
        steps = max(math.ceil((until_mm - at.belt_mm) / step_mm - _SHORT_BY_STEPS), until_mm > at.belt_mm)
        return min(steps, self._image.profile.timer.max_steps)
