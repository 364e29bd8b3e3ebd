"""What every actuator keeps: which belt is at its nozzles, what is open, and what has passed."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from sorter.config.devices import Module, Outlet
from sorter.config.line import LineFile
from sorter.core.counts import Counts
from sorter.devices.actuators.interface import Switched, ValveMode
from sorter.devices.modbus.rtu import WireTime
from sorter.devices.outputs import OutputImage
from sorter.devices.signals import READ_WITHIN_S
from sorter.schedule.coverage import LaneCoverage
from sorter.schedule.position import Fix, Motion, Track
from sorter.schedule.timetable import Timetable

_MOST_SWITCHED = 256


@dataclass(frozen=True)
class ActuatorParts:
    config: LineFile
    outlet: Outlet
    module: Module
    first_lane: int
    image: OutputImage
    purges: list[LaneCoverage]
    """Empty unless it takes uninspected belt."""
    track: Track
    motion: Motion
    counts: Counts


class BaseActuator:
    """`Actuator` says what its public names mean."""

    def __init__(self, parts: ActuatorParts, request_length: int) -> None:
        outlet = self.outlet = parts.outlet
        self.lanes = range(parts.first_lane, parts.first_lane + parts.module.lanes)
        self.timetable = Timetable(len(self.lanes), parts.purges)
        self.mode = ValveMode.CLOSED
        self.confirmed_mode: ValveMode | None = None
        self.track, self._counts = parts.track, parts.counts
        self.distance_mm = outlet.distance_mm
        self.aimed_mm_s = parts.config.line.speed_mm_s
        self.room: Callable[[], float] = lambda: math.inf
        self.step_s = parts.image.profile.step_s
        self.open_lanes = 0
        self.switched: deque[Switched] = deque(maxlen=_MOST_SWITCHED)
        self.purging_since_s = math.inf
        self.purged_mm = self.leaked_mm = 0.0
        self._has_air = True
        self._wire_s = WireTime.of(parts.config.buses[parts.module.bus]).until_acted_s(request_length)
        self._lead_s = self._wire_s + (outlet.switching_ms - outlet.flight_ms) / 1000
        self._opened: list[tuple[float, int]] = []
        """When lanes that are still open were opened, the oldest first."""

    @property
    def open_since_s(self) -> float:
        return self._opened[0][0] if self._opened else math.inf

    def supply(self, has_air: bool) -> None:
        """The air went at some moment since its input was last read, so the pulses since then may have had none."""
        if self._has_air and not has_air and self.track.latest and self.mode is not ValveMode.CLOSED:
            self.leaked_mm += max(self.track.latest.speed_mm_s, 0) * READ_WITHIN_S
        self._has_air = has_air

    def at_nozzles(self, sent_s: float) -> Fix:
        fix = self.track.at(sent_s + self._lead_s)  # Guard: ejection drifts with the belt's speed.
        return Fix(sent_s, fix.belt_mm - self.distance_mm, fix.speed_mm_s)

    def _note_open(self, lanes: int, purging: bool, now_s: float) -> None:
        opened = (*self._opened, (now_s, lanes & ~self.open_lanes))
        self._opened = [(since_s, mask & lanes) for since_s, mask in opened if mask & lanes]
        self.open_lanes = lanes
        self.purging_since_s = min(self.purging_since_s, now_s) if purging else math.inf

    def _count_purge(self, moved_mm: float, was_open: bool) -> None:
        self.purged_mm += max(moved_mm, 0)  # Guard: purged belt is measured.
        if not (was_open and self._has_air):
            self.leaked_mm += max(moved_mm, 0)

    def _count_items(self, at: Fix, surely_open: int) -> None:
        """Those that have passed, up to here."""
        # Off its speed range, an item in flight passes over or under the air.
        lands = self._has_air and (not self.outlet.flight_ms or self.outlet.permits(at.speed_mm_s))
        for hit in self.timetable.settle(at.belt_mm, surely_open if lands else 0):
            self._counts.passed(self.outlet.name, hit)
