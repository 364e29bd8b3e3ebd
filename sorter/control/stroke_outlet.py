"""An outlet of pushers or gates: each is switched on for its stroke, and then left off until it has recovered."""

import math
from functools import cached_property

from sorter.control.outlet import OutletStation, ValveMode
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.rtu import Request
from sorter.schedule.coverage import Coverage
from sorter.schedule.position import Fix
from sorter.schedule.strokes import Strokes

_SPARE_S = 0.001  # For a device that is quicker to switch on than off.


class StrokeStation(OutletStation):
    """A stroke and a recovery are timed from the latest moment at which the device can have switched."""

    timetable: Strokes
    _unswept_mm = 0.0

    def _new_timetable(self, purges: Coverage | None) -> Strokes:
        return Strokes(len(self.coils), purges, self.outlet.reach_mm)

    @cached_property
    def _ends_s(self) -> dict[int, float]:
        """For each lane that is out, when it may be sent back. Infinite until the device has answered."""
        return {}

    @cached_property
    def _ready_s(self) -> list[float]:
        """Infinite until a lane is known to be off."""
        return [math.inf] * len(self.coils)

    @property
    def open_since_s(self) -> float:
        """A purge counts as one opening, though it is many strokes."""
        return min(super().open_since_s, self.all_open_since_s)

    def next_writes_s(self, now_s: float) -> tuple[float, float]:
        opening_s, closing_s = math.inf, min(self._ends_s.values(), default=math.inf)
        if self.valves is ValveMode.ALL_OPEN:
            opening_s = max(min(self._ready_s), now_s)
        elif self.valves is ValveMode.TIMETABLE:
            _, at_mm, speed_mm_s = self.at_nozzles(now_s)
            self.timetable.travel_mm = max(speed_mm_s, 0) * self.outlet.stroke_ms / 1000

            def reached_s(belt_mm: float) -> float:
                return now_s + max(belt_mm - at_mm, 0) / max(speed_mm_s, 1e-3)

            closing_s = min(closing_s, reached_s(self.timetable.purge_ends_mm(at_mm)))
            for lane, ready_s in enumerate(self._ready_s):
                if ready_s < opening_s:
                    opening_s = min(opening_s, max(ready_s, reached_s(self.timetable.start_mm(lane, at_mm))))
        return opening_s, closing_s if self._answered_as is self.valves else now_s

    def request(self, now_s: float, stands_until_s: float) -> Request:
        self.timetable.ready = sum(1 << lane for lane, ready_s in enumerate(self._ready_s) if ready_s <= now_s)
        leaked_mm, request = self.leaked_mm, super().request(now_s, stands_until_s)
        if self.valves is ValveMode.TIMETABLE:  # A write that fails between two strokes lets nothing by.
            self.leaked_mm = leaked_mm
        self.leaked_mm += self.timetable.unswept_mm - self._unswept_mm
        self._unswept_mm = self.timetable.unswept_mm
        return request

    def _switch(self, lanes: int, at: Fix) -> tuple[Request, int]:
        if closed := self.valves is ValveMode.CLOSED:
            self.timetable.rest()
        self._ends_s = {lane: ends_s for lane, ends_s in self._ends_s.items() if at.host_s < ends_s and not closed}
        for lane in range(len(self.coils)):
            if (lanes & self.timetable.ready) >> lane & 1:
                self._ends_s[lane] = self._ready_s[lane] = math.inf
        return super()._switch(sum(1 << lane for lane in self._ends_s), at)

    def _take(self, outcome: Transaction) -> None:
        valves, _, at = self._writing
        latest_s = at.host_s + outcome.late_s
        for lane, ready_s in enumerate(self._ready_s):
            if self._ends_s.get(lane) == math.inf:
                if outcome.problem:  # Begun now, it could strike the next carrier.
                    del self._ends_s[lane]
                    continue
                self._ends_s[lane] = latest_s + self.outlet.stroke_ms / 1000
                if self.has_air:
                    latest_mm = self.at_nozzles(latest_s).belt_mm
                    self.timetable.swept(lane, at.belt_mm, latest_mm, aimed=valves is ValveMode.TIMETABLE)
            elif ready_s == math.inf and lane not in self._ends_s and not outcome.problem:
                self._ready_s[lane] = latest_s + self.outlet.recovery_ms / 1000 + max(self.outlet.tail_s, _SPARE_S)
        super()._take(outcome)
