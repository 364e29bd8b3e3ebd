"""A row of air jets. An item is removed if the air is on in its centre's lane as its centre passes."""

import heapq
import itertools
import math

from sorter.config.devices import Outlet
from sorter.virtual.belt import Belt
from sorter.virtual.product.piece import Piece


class Nozzles:
    def __init__(self, outlet: Outlet, belt: Belt, width_mm: float, is_last: bool) -> None:
        self._outlet, self._belt, self._is_last = outlet, belt, is_last
        self._lane_mm = outlet.lane_mm(width_mm)
        self._coming: list[tuple[float, int, Piece]] = []
        self._order = itertools.count()
        self._switches: list[tuple[float, int, int, bool]] = []
        self._valves = [(-math.inf, False)] * outlet.lanes
        self.air: dict[int, tuple[float, list[Piece]]] = {}
        """For each lane that blows: where it began, and what it has hit."""
        self.has_pressure = True
        self.removed_s = -math.inf
        """When it last removed a piece."""

    @property
    def purging(self) -> bool:
        return len(self.air) == self._outlet.lanes

    def _arrives_mm(self, piece: Piece) -> float:
        return piece.belt_mm + piece.slower_by * self._outlet.distance_mm

    def expect(self, piece: Piece) -> None:
        heapq.heappush(self._coming, (self._arrives_mm(piece), next(self._order), piece))

    def switch(self, lane: int, now_s: float, on: bool) -> None:
        before_s, was_on = self._valves[lane]
        if on != was_on:
            air_s = max(now_s + self._outlet.response_ms / 1000 + (0 if on else self._outlet.tail_s), before_s)
            self._valves[lane] = air_s, on
            heapq.heappush(self._switches, (air_s, next(self._order), lane, on))

    def advance(self, now_s: float) -> None:
        while self._switches and self._switches[0][0] <= now_s:
            air_s, _, lane, on = heapq.heappop(self._switches)
            at_mm = self._pass_until(air_s)
            if on:
                self.air[lane] = at_mm, []
            else:
                opened_mm, hit = self.air.pop(lane)
                for piece in hit:
                    piece.pulse_error_mm = (opened_mm + at_mm) / 2 - self._arrives_mm(piece)
        self._pass_until(now_s)

    def _lane_of(self, piece: Piece) -> int:
        aside_mm = self._belt.effects.aside_mm(piece.belt_mm + self._outlet.distance_mm)
        return math.floor((piece.across_mm + aside_mm - self._outlet.offset_mm) / self._lane_mm)

    def _pass_until(self, time_s: float) -> float:
        belt_mm, speed_mm_s = self._belt.at(time_s - self._outlet.flight_ms / 1000)
        at_mm = belt_mm - self._outlet.distance_mm
        in_reach = self.has_pressure and (not self._outlet.flight_ms or self._outlet.permits(speed_mm_s))
        while self._coming and self._coming[0][0] <= at_mm:
            piece = heapq.heappop(self._coming)[2]
            blowing = self.air.get(self._lane_of(piece))
            if blowing and in_reach and not piece.passed:
                piece.landed_in, piece.passed = self._outlet.name, True
                piece.purged = self.purging and self._outlet.lanes > 1
                blowing[1].append(piece)
                self.removed_s = time_s
            piece.passed |= self._is_last
            if piece.passed:
                piece.passed_s = min(piece.passed_s, time_s)
        return at_mm
