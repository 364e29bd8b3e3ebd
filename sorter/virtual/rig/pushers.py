"""A row of pushers or gates. A stroke removes what is within reach while it is out, and holding it out does no more."""

import math

from sorter.config.devices import Outlet
from sorter.virtual.belt import Belt
from sorter.virtual.rig.nozzles import Nozzles

_LEAST_STROKE = 0.9  # Switched off sooner, it falls back short of its item.


class Pushers(Nozzles):
    """One that is switched on before it has recovered does not move."""

    def __init__(self, outlet: Outlet, belt: Belt, width_mm: float, is_last: bool) -> None:
        super().__init__(outlet, belt, width_mm, is_last)
        self._strokes: list[tuple[float, int]] = []
        """When each that is not over begins, and its lane. With a slow response, a lane can have two."""
        self._ready_s = [-math.inf] * outlet.lanes
        self.strokes = self.refused = 0

    @property
    def purging(self) -> bool:
        """Its strokes in a purge look like any others."""
        return False

    def switch(self, lane: int, now_s: float, on: bool) -> None:
        if on == (lane in self.air):
            return
        self.advance(now_s)
        acts_s, outlet = now_s + self._outlet.response_ms / 1000, self._outlet
        if not on:
            del self.air[lane]
            until_s = acts_s - _LEAST_STROKE * outlet.stroke_ms / 1000
            self._strokes = [each for each in self._strokes if each[1] != lane or each[0] <= until_s]
            self._ready_s[lane] = acts_s + outlet.recovery_ms / 1000
            return
        self.air[lane] = 0.0, []
        out = any(own == lane and acts_s < began_s + outlet.stroke_ms / 1000 for began_s, own in self._strokes)
        if acts_s < self._ready_s[lane] or out:
            self.refused += 1
        else:
            self._strokes.append((acts_s, lane))
            self.strokes += 1

    def advance(self, now_s: float) -> None:
        outlet, stroke_s = self._outlet, self._outlet.stroke_ms / 1000
        while self._strokes and self._strokes[0][0] + stroke_s <= now_s:
            began_s, lane = self._strokes.pop(0)
            self._sweep(lane, began_s, began_s + stroke_s)
        since_s = min(now_s, self._strokes[0][0]) if self._strokes else now_s
        passed_mm = self._belt.at(since_s)[0] - outlet.distance_mm - outlet.reach_mm / 2
        self._coming.sort()
        while self._coming and self._coming[0][0] < passed_mm:
            piece = self._coming.pop(0)[2]
            if self._is_last and not piece.passed:
                piece.passed, piece.passed_s = True, now_s

    def _sweep(self, lane: int, began_s: float, ended_s: float) -> None:
        outlet = self._outlet
        from_mm, to_mm = (self._belt.at(time_s)[0] - outlet.distance_mm for time_s in (began_s, ended_s))
        for belt_mm, _, piece in self._coming:
            in_lane = self._lane_of(piece) == lane
            in_reach = from_mm - outlet.reach_mm / 2 <= belt_mm <= to_mm + outlet.reach_mm / 2
            if in_lane and in_reach and self.has_pressure and not piece.passed:
                piece.landed_in, piece.passed, piece.passed_s = outlet.name, True, ended_s
                piece.pulse_error_mm, self.removed_s = (from_mm + to_mm) / 2 - belt_mm, ended_s
