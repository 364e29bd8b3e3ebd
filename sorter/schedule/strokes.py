"""The timetable of pushers or gates, which cannot be held open.

A stroke sweeps a span of chain: its reach, and what passes while it is out. Every item, and every uninspected stretch,
is a span that must be swept. So a purge is a run of strokes, and needs to know nothing of where the carriers are.
"""

import math
from bisect import insort
from collections.abc import Sequence
from dataclasses import replace

from sorter.schedule.coverage import LaneCoverage
from sorter.schedule.timetable import Pulse, Timetable, lanes_in

_SPARE = 0.25  # Of the reach: how late a stroke may be and still take the start of its span.


class Strokes(Timetable):
    """Its pulses have one lane each, and `open_mm` is the start of what is still to be swept."""

    def __init__(self, lanes: int, purges: Sequence[LaneCoverage], reach_mm: float) -> None:
        super().__init__(lanes, purges)
        self._reach_mm = reach_mm
        self.travel_mm = 0.0
        """How far the chain moves in a stroke."""
        self.ready = self.every_lane
        """The lanes that can begin a stroke."""
        self.unswept_mm = 0.0
        """Uninspected chain that passed between strokes. The caller takes it away."""
        self._purged_to_mm = [-math.inf] * lanes
        self._hits: list[bool] = []

    def add(self, pulse: Pulse, recovery_mm: float = 0) -> None:
        lanes = [1 << lane for lane in lanes_in(pulse.lanes)]
        for lane in lanes:
            own = replace(pulse, lanes=lane, counted=pulse.counted and lane == lanes[len(lanes) // 2])
            insort(self._pulses, own, key=lambda each: each.open_mm)

    def _next_gap(self, lane: int, at_mm: float) -> tuple[float, float]:
        gaps = (purge.camera.next_gap(at_mm) for purge in self._purges if purge.lanes >> lane & 1)
        return min(gaps, default=(math.inf, math.inf))

    def start_mm(self, lane: int, at_mm: float) -> float:
        """Where the lane's next stroke should begin: so that it is centred, unless its span is too long for that."""
        passed_mm = at_mm - self._reach_mm / 2
        from_mm = max(self._purged_to_mm[lane], passed_mm)
        gap_from_mm, gap_to_mm = self._next_gap(lane, from_mm)
        spans = [(max(gap_from_mm, from_mm), gap_to_mm)]
        for pulse in self._pulses:
            if pulse.lanes >> lane & 1 and pulse.close_mm > passed_mm:
                spans.append((pulse.open_mm, pulse.close_mm))
                break
        return min(min((low + high - self.travel_mm) / 2, low + _SPARE * self._reach_mm) for low, high in spans)

    def purge_ends_mm(self, at_mm: float) -> float:
        return min((purge.camera.next_gap(at_mm)[1] for purge in self._purging), default=math.inf)

    def plan(self, from_mm: float, to_mm: float, room: float = math.inf) -> int:
        """The lanes that begin a stroke with a write that acts at `from_mm`."""
        self._plan_purges(from_mm, to_mm)
        room -= (self.every_lane & ~self.ready).bit_count()
        lanes, passed_mm = 0, from_mm - self._reach_mm / 2
        # It begins early only by so much that it still reaches its item.
        to_mm = min(to_mm, from_mm + _SPARE * self._reach_mm)
        for lane, purged_to_mm in enumerate(self._purged_to_mm):
            # No stroke can have reached further than one would now, whatever the position was thought to be.
            self._purged_to_mm[lane] = min(purged_to_mm, from_mm + self.travel_mm + self._reach_mm / 2)
            self._pass(lane, passed_mm)
            allowed = self.ready >> lane & 1 and (self.purged_lanes >> lane & 1 or lanes.bit_count() < room)
            if allowed and self.start_mm(lane, from_mm) <= to_mm:
                lanes |= 1 << lane
        return lanes

    def _pass(self, lane: int, passed_mm: float) -> None:
        purged_to_mm = self._purged_to_mm[lane]
        if -math.inf < purged_to_mm < passed_mm:
            low, high = self._next_gap(lane, purged_to_mm)
            self.unswept_mm += max(min(high, passed_mm) - max(low, purged_to_mm), 0) / len(self._purged_to_mm)
        self._purged_to_mm[lane] = max(purged_to_mm, passed_mm)

    def swept(self, lane: int, sent_mm: float, latest_mm: float, aimed: bool) -> None:
        """A stroke has begun, at `sent_mm` or, if its reply was late, as late as `latest_mm`.

        Unless it was `aimed`, the position is a guess, and no item is taken to be gone.
        """
        from_mm, to_mm = latest_mm - self._reach_mm / 2, sent_mm + self.travel_mm + self._reach_mm / 2
        self._pass(lane, from_mm)
        self._purged_to_mm[lane] = max(self._purged_to_mm[lane], to_mm)
        for pulse in self._pulses if aimed else ():
            if pulse.open_mm > to_mm:
                break
            if pulse.lanes >> lane & 1 and pulse.close_mm >= from_mm:
                hit = pulse.open_mm >= from_mm
                if pulse.counted and (not hit or pulse.close_mm <= to_mm):
                    self._hits.append(hit)
                    pulse.counted = False
                pulse.open_mm, pulse.settled = to_mm, pulse.close_mm <= to_mm
        self._pulses = sorted((each for each in self._pulses if not each.settled), key=lambda each: each.open_mm)

    def settle(self, to_mm: float, lanes_open: int) -> list[bool]:
        hits, self._hits = self._hits, []
        while self._pulses and self._pulses[0].close_mm < to_mm - self._reach_mm / 2:
            if self._pulses.pop(0).counted:
                hits.append(False)
        return hits

    def close(self) -> None:
        self._purging = []

    def rest(self) -> None:
        """The outlet is switched off, as for cleaning, so what passes now is no leak."""
        self._purged_to_mm = [-math.inf] * len(self._purged_to_mm)
