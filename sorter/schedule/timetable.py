"""The pulses of an outlet's lanes on one module. Positions here are the `belt_mm` of whatever is at the nozzles."""

import math
from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sorter.config.devices import Outlet
from sorter.core.items import Place
from sorter.schedule.coverage import LaneCoverage

_SHORTEST_PULSE_MM = 3.0
_ROLLED_BACK_MM = 2.0


@dataclass(slots=True)
class Pulse:
    """Valves, as a bit for each lane, open while the belt moves from `open_mm` to `close_mm`."""

    lanes: int
    open_mm: float
    close_mm: float
    counted: bool
    opened: bool = False
    settled: bool = False
    scatter_s: float = 0.0
    """How far either way the air may lie off its aim. The pulse is longer by this at both ends."""
    came_late: bool = False
    """Whether it opened within that of its centre, so that the item may have passed before the air."""

    @property
    def centre_mm(self) -> float:
        return (self.open_mm + self.close_mm) / 2


class ValveSpan(NamedTuple):
    """These lanes are open from the end of the span before, `until` this position. Of them, these are `purged`."""

    until: float
    lanes: int
    purged: int


def lanes_in(mask: int) -> list[int]:
    return [lane for lane in range(mask.bit_length()) if mask >> lane & 1]


def lanes_across(from_mm: float, to_mm: float, outlet: Outlet, view_width_mm: float) -> range:
    """Every lane that has a part in this strip of the belt."""
    first, last = ((edge_mm - outlet.offset_mm) / outlet.lane_mm(view_width_mm) for edge_mm in (from_mm, to_mm))
    return range(math.floor(first + 1e-6), math.ceil(last - 1e-6))


def lanes_under(place: Place, outlet: Outlet, view_width_mm: float) -> tuple[range, int]:
    """Every lane under the middle half of the item, so one on a boundary gets both, and the lane of its centre.

    They may lie beyond either end of the outlet.
    """
    first, centre, last = (
        math.floor((min(max(across_mm, 0), view_width_mm - 1e-6) - outlet.offset_mm) / outlet.lane_mm(view_width_mm))
        for across_mm in (place.across_mm + side * place.width_mm / 4 for side in (-1, 0, 1))
    )
    return range(first, last + 1), centre


def pulse_mm(item_mm: float, outlet: Outlet, speed_mm_s: float, position_error_mm: float, step_s: float) -> float:
    """How much belt the air must cover. `step_s` is the shortest time for which the device can switch on."""
    shortest_s = max(outlet.min_pulse_ms / 1000, step_s) + max(outlet.tail_s, 0)
    return max(max(item_mm * outlet.pulse_share, _SHORTEST_PULSE_MM) + 2 * position_error_mm, speed_mm_s * shortest_s)


class Timetable:
    def __init__(self, lanes: int, purges: Sequence[LaneCoverage]) -> None:
        self.every_lane = (1 << lanes) - 1
        self.tail_mm = 0.0
        """How much further the belt moves before a closing takes effect than before an opening does."""
        self.speed_mm_s = 0.0
        self._purges = purges
        self._purging: list[LaneCoverage] = []
        """Those whose gap is at the nozzles."""
        self._pulses: list[Pulse] = []
        self._settled_to_mm = self._planned_to_mm = -math.inf

    def add(self, pulse: Pulse, recovery_mm: float = 0) -> None:
        """A valve that could not recover between this pulse and another stays open instead."""
        bridges = []
        for other in self._pulses if recovery_mm else ():
            from_mm, to_mm = min(pulse.close_mm, other.close_mm), max(pulse.open_mm, other.open_mm)
            if pulse.lanes & other.lanes and 0 < to_mm - from_mm < recovery_mm:
                bridges.append(Pulse(pulse.lanes & other.lanes, from_mm, to_mm, counted=False))
        for each in (pulse, *bridges):
            insort(self._pulses, each, key=lambda each: each.open_mm)

    @property
    def purged_lanes(self) -> int:
        lanes = 0
        for purge in self._purging:
            lanes |= purge.lanes
        return lanes

    @property
    def _purge_tail_mm(self) -> float:
        """A valve that closes sooner than it opens must be held for longer. A slow one just purges a little more."""
        return min(self.tail_mm, 0)

    def next_edges(self, at_mm: float) -> tuple[float, float]:
        """Where the next valve must open, and where the next may close."""
        opening_mm = closing_mm = math.inf
        for purge in self._purges:
            gap_from_mm, gap_to_mm = purge.camera.next_gap(at_mm + self._purge_tail_mm)
            if purge not in self._purging:
                opening_mm = min(opening_mm, gap_from_mm)
            elif gap_from_mm > max(self._planned_to_mm + _ROLLED_BACK_MM, at_mm):
                closing_mm = min(closing_mm, at_mm)
            else:
                closing_mm = min(closing_mm, gap_to_mm - self._purge_tail_mm)
        for pulse in self._pulses:
            if pulse.opened:
                closing_mm = min(closing_mm, pulse.close_mm - self.tail_mm)
            elif pulse.centre_mm > at_mm and not pulse.settled:
                return min(opening_mm, pulse.open_mm), closing_mm
        return opening_mm, closing_mm

    def plan(self, from_mm: float, to_mm: float, room: float = math.inf) -> int:
        """The lanes for a write that acts at `from_mm` and stands until `to_mm`. It opens early, never late.

        A pulse that would make more than `room` valves open waits, and may be missed. A purge does not.
        """
        lanes, due = 0, []
        for pulse in self._pulses:
            if pulse.opened:
                # A closing takes the nearer of this write and the next.
                spare_mm = pulse.close_mm - pulse.centre_mm - self.speed_mm_s * pulse.scatter_s
                early_mm = min(to_mm - from_mm, max(spare_mm, 0)) / 2
                pulse.opened = (
                    from_mm + self.tail_mm < pulse.close_mm - early_mm and to_mm > pulse.open_mm - _ROLLED_BACK_MM
                )
            elif pulse.open_mm > to_mm:
                break
            elif from_mm < pulse.centre_mm and not pulse.settled:  # Guard: a late pulse is not fired.
                due.append(pulse)
            lanes |= pulse.lanes if pulse.opened else 0
        for pulse in due:
            if (lanes | pulse.lanes).bit_count() <= room:
                # What it opens early it also closes late, and so stays centred.
                early_mm = max(pulse.open_mm - from_mm, 0)
                pulse.open_mm, pulse.close_mm, pulse.opened = pulse.open_mm - early_mm, pulse.close_mm + early_mm, True
                lanes |= pulse.lanes
        self._plan_purges(from_mm + self._purge_tail_mm, to_mm)
        return lanes | self.purged_lanes

    def _plan_purges(self, from_mm: float, to_mm: float) -> None:
        self._purging = [purge for purge in self._purges if purge.camera.next_gap(from_mm)[0] <= to_mm]
        self._planned_to_mm = to_mm

    def spans(self, from_mm: float, to_mm: float, room: float, margin_mm: float) -> list[ValveSpan]:
        """All that lies between, for a device that keeps the time itself. It keeps the rules of `plan`.

        Each opening is longer by `margin_mm` at both ends.
        """
        coming: list[tuple[float, float, int, int]] = []
        for pulse in self._pulses:
            open_mm, close_mm = pulse.open_mm - margin_mm, pulse.close_mm - self.tail_mm + margin_mm
            if open_mm > to_mm:
                break
            if not pulse.opened and from_mm < pulse.centre_mm and not pulse.settled:
                pulse.opened = room == math.inf or (pulse.lanes | self._open_beside(pulse)).bit_count() <= room
            pulse.opened &= from_mm < close_mm
            if pulse.opened:
                coming.append((open_mm, close_mm, pulse.lanes, 0))
        for lanes, camera in self._purges:
            for low_mm, high_mm in camera.gaps(from_mm + self._purge_tail_mm - margin_mm, to_mm + margin_mm):
                coming.append((low_mm - margin_mm, high_mm - self._purge_tail_mm + margin_mm, lanes, lanes))
        return _overlaid(coming, from_mm, to_mm)

    def _open_beside(self, pulse: Pulse) -> int:
        lanes = 0
        for other in self._pulses:
            if other.opened and other.open_mm < pulse.close_mm and pulse.open_mm < other.close_mm:
                lanes |= other.lanes
        return lanes

    def uninspected_mm(self, from_mm: float, to_mm: float) -> float:
        """How much of the belt between is to be purged, by the camera that has seen least of it."""
        gaps = (camera.gaps(from_mm, to_mm) for _, camera in self._purges)
        return max((sum(min(high, to_mm) - max(low, from_mm) for low, high in each) for each in gaps), default=0)

    def open_until_mm(self, lane: int, from_mm: float, bridge_mm: float) -> float:
        """Where a lane may close, if pulses that are less than `bridge_mm` apart run together."""
        until_mm = from_mm
        for pulse in self._pulses:
            if pulse.open_mm > until_mm + bridge_mm:
                break
            if pulse.lanes >> lane & 1 and not pulse.settled:
                until_mm = max(until_mm, pulse.close_mm - self.tail_mm)
        return until_mm

    def close(self) -> None:
        self._purging = []
        for pulse in self._pulses:
            if pulse.opened and pulse.settled:
                # The position overshoots as the belt halts, so this item may yet be short of the nozzles.
                pulse.settled = pulse.counted = False  # Guard: the belt stops or rolls back under a pulse.
            pulse.opened = False

    def settle(self, to_mm: float, lanes_open: int) -> list[bool]:
        """For each item that has passed since the last call, whether `lanes_open` surely hit it."""
        passed = []
        due = 0
        for pulse in self._pulses:
            if pulse.open_mm > to_mm:
                break
            due += 1
            blowing = lanes_open & pulse.lanes == pulse.lanes
            tail_mm = max(self.tail_mm, 0) if blowing else 0
            if not blowing:
                pulse.came_late = pulse.centre_mm - self.speed_mm_s * pulse.scatter_s <= to_mm
            if pulse.centre_mm <= to_mm + tail_mm and not pulse.settled:
                pulse.settled = True
                if pulse.counted:
                    passed.append(blowing and not pulse.came_late and pulse.centre_mm > self._settled_to_mm)
        self._pulses[:due] = [pulse for pulse in self._pulses[:due] if pulse.opened or not pulse.settled]
        self._settled_to_mm = to_mm
        return passed

    def void(self) -> int:
        """Drops every pulse. Returns how many items they were for."""
        lost = sum(1 for pulse in self._pulses if pulse.counted and not pulse.settled)
        self._pulses.clear()
        return lost


def _overlaid(openings: list[tuple[float, float, int, int]], from_mm: float, to_mm: float) -> list[ValveSpan]:
    """Each opening is its start, its end, its lanes, and those of them that it purges."""
    edges_mm = {edge_mm for each in openings for edge_mm in each[:2] if from_mm < edge_mm < to_mm}
    waiting = sorted(openings, reverse=True)
    active: list[tuple[float, float, int, int]] = []
    spans: list[ValveSpan] = []
    for until_mm in sorted(edges_mm | {to_mm}):
        while waiting and waiting[-1][0] < until_mm:
            active.append(waiting.pop())
        active = [each for each in active if each[1] >= until_mm]
        lanes = purged = 0
        for each in active:
            lanes |= each[2]
            purged |= each[3]
        if spans and spans[-1][1:] == (lanes, purged):
            spans.pop()
        spans.append(ValveSpan(until_mm, lanes, purged))
    return spans
