"""Checks now and then that items move through the image as the line file says that they do.

It goes by the items, since the belt lies lower and so moves more slowly in the image. What the stated motion explains
is never held against it, so a regular pattern or an empty belt can only leave the question open.

It cannot judge frames that barely overlap, nor full trays or rollers.
"""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from sorter.config.devices import NONE
from sorter.config.line import LineFile
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.images import Floats, Image
from sorter.vision.grid import Grid
from sorter.vision.lens import travel_of
from sorter.vision.view.shifts import LEAST_CELLS, best_shift, least_miss, miss, sharpened

# In views. The second is for a belt so much faster than is thought that the first leaves nothing in common.
_SPANS, _LONGEST_SPAN = (0.25, 0.07), 0.6
_REMEMBERED_VIEWS = 20
_RAREST_MM = 5000.0
_STREAK = 0.9  # Of the view's length.

# Shares of the stated shift.
_ONWARD, _ASIDE = 0.02, 0.06
_FOR_EACH_MM = 1 / 800  # Of an item's size. A large one is nearer to the lens or further, and is harder to miss.
_FILMED = 0.1  # A video has no positions, and its speed is an estimate.
_NEAR = 0.15

_MISPLACED_MM = 6.0  # Between two frames. Along a chain of frames it does not add up.
_EXPLAINS, _CLEARLY_WORSE, _FAILS = 0.15, 0.07, 0.35  # Misses.
_LEAST_LINKS, _LEAST_THINGS = 3, 12  # One thing that rolls through the view proves nothing.


@dataclass
class _Suspicion:
    """Sums over pairs of frames. `stated` and `seen` are in cells, onward and aside."""

    stated: float = 0
    seen: Floats = field(default_factory=lambda: np.zeros(2))
    links: int = 0
    chains: int = 0
    things: int = 0
    at_mm: float = 0

    @property
    def error(self) -> Floats:
        return np.array([abs(self.seen[0] - self.stated), abs(self.seen[1])])


@dataclass
class MotionState:
    before: Image
    gap_mm: float
    from_mm: float | None = None
    due_mm: float = -math.inf
    open_checks: int = 0
    suspicion: _Suspicion = field(default_factory=_Suspicion)
    fault: Alarm | None = None


class MotionCheck:
    """`begin` is offered each inspection's mask. If it then `wants` a frame, that frame's mask goes to `compare`."""

    def __init__(self, config: LineFile, grid: Grid) -> None:
        self._grid, self._travel = grid, grid.camera.travel
        reckoned = config.encoder.error_percent / 100 if config.encoder.profile == NONE else 0
        if grid.camera.source == "video":
            reckoned = _FILMED
        self._slack, self._misplaced = np.array([_ONWARD + reckoned, _ASIDE]), _MISPLACED_MM / grid.cell_mm
        # Full carriers look the same whichever way they move, so each gap among them counts, and none may be missed.
        self._is_regular = config.has_carriers
        self._after = grid.new_mask()
        self.state = MotionState(grid.new_mask(), gap_mm=grid.length_mm / 8)

    def begin(self, belt_mm: float, mask: Image) -> None:
        if self.state.from_mm is None and belt_mm >= self.state.due_mm and cv2.countNonZero(mask) >= LEAST_CELLS:
            self.state.from_mm = belt_mm
            _soften(mask, self.state.before)

    def wants(self, belt_mm: float) -> bool:
        if self.state.from_mm is None or self.state.fault:
            return False
        views = (belt_mm - self.state.from_mm) / self._grid.length_mm
        if not 0 <= views <= _LONGEST_SPAN:
            self.state.from_mm = None
            return False
        return views >= _SPANS[self.state.open_checks % 2]

    def compare(self, belt_mm: float, mask: Image) -> None:
        assert self.state.from_mm is not None
        from_mm, self.state.from_mm = self.state.from_mm, None
        if belt_mm - self.state.suspicion.at_mm > _REMEMBERED_VIEWS * self._grid.length_mm:
            self.state.suspicion = _Suspicion()
        _soften(mask, self._after)
        shift = self._measure((belt_mm - from_mm) / self._grid.cell_mm)
        if shift is not None:
            self._add(from_mm, belt_mm, shift)
        if not self.state.suspicion.links:
            sound = shift is not None
            self.state.gap_mm = min(self.state.gap_mm * (4 if sound else 1.3), _RAREST_MM)
            self.state.due_mm = belt_mm + (0 if sound and self._is_regular else self.state.gap_mm)
            self.state.open_checks = 0 if sound else self.state.open_checks + 1
        goes_on = shift is not None if self.state.suspicion.links else self.state.open_checks % 2 == 1
        if goes_on:
            self.state.before, self._after, self.state.from_mm = self._after, self.state.before, belt_mm

    def _measure(self, rows: float) -> Floats | None:
        """How far the items have moved, if the masks can tell. Another shift counts only if the stated one fails."""
        masks, stated_shift, suspicion = (self.state.before, self._after), np.array([rows, 0]), self.state.suspicion
        if miss(*masks, stated_shift) == math.inf:
            return None
        near = np.full(2, _NEAR * rows + 2)
        stated, shift = least_miss(*masks, stated_shift, near)
        rival = self._rival(stated, shift)
        expected = suspicion.seen / suspicion.stated * rows if suspicion.links else shift
        if (np.abs(shift - expected) > near / 2).any():
            suspected, suspect = least_miss(*masks, expected, np.full(2, 1 + 0.03 * rows))
            if _beats(suspected, rival):
                return suspect
            if (suspected < _EXPLAINS and self._is_regular) or (suspected == math.inf and stated > _EXPLAINS):
                return None
            self.state.suspicion = _Suspicion()
        if stated < (_CLEARLY_WORSE if self._is_regular else _EXPLAINS):
            return sharpened(*masks, shift)
        best, other = best_shift(*masks)
        if _beats(best, rival) and np.abs(other).max() > _NEAR * rows:
            self.state.suspicion = _Suspicion()
            return other
        return sharpened(*masks, shift) if stated < _EXPLAINS else None

    def _rival(self, stated: float, shift: Floats) -> float:
        """The miss that another shift must beat. Dirt on the window and a frozen camera have alarms of their own."""
        masks = self.state.before, self._after
        if not self._is_regular:  # A faint item may show in one frame only, so the stated shift must fail outright.
            of_what_moved = miss(cv2.subtract(*masks), cv2.subtract(*masks[::-1]), shift) if stated > _FAILS else 0
            if not _FAILS < of_what_moved < math.inf:
                stated = 0
        return min(stated, miss(*masks, np.zeros(2)))

    def _add(self, from_mm: float, belt_mm: float, shift: Floats) -> None:
        suspicion = self.state.suspicion
        suspicion.stated += (belt_mm - from_mm) / self._grid.cell_mm
        suspicion.seen += shift
        if not suspicion.links or from_mm != suspicion.at_mm:
            suspicion.chains += 1
        suspicion.links, suspicion.at_mm = suspicion.links + 1, belt_mm
        excess = suspicion.error - self._slack * suspicion.stated
        if excess.max() > 0:
            areas = cv2.connectedComponentsWithStats(cv2.inRange(self._after, np.array(128), np.array(255)))[2][1:, -1]
            size_mm = math.sqrt(np.median(areas)) * self._grid.cell_mm if len(areas) else math.inf
            excess -= _FOR_EACH_MM * size_mm * suspicion.stated
            suspicion.things += len(areas)
        enough = suspicion.links >= _LEAST_LINKS and suspicion.things >= _LEAST_THINGS
        if excess.max() <= 0:
            self.state.suspicion = _Suspicion()
        elif enough and excess.max() > suspicion.chains * self._misplaced:
            self.state.fault = self._name(*suspicion.seen / suspicion.stated)

    def _name(self, onward: float, aside: float) -> Alarm:
        middle = np.array([self._grid.columns, self._grid.rows] * 2) / 2
        start, end = self._grid.to_pixels(np.array([middle, middle - np.array([aside, onward] * 2)]))[:, :2]
        seen = travel_of(end - start)
        if seen != self._travel:
            return alarms.WRONG_TRAVEL(seen=seen, stated=self._travel)
        if abs(aside) > _ASIDE * onward:
            askew_deg = math.degrees(math.atan2(abs(aside), onward))
            return alarms.WRONG_TRAVEL(seen=f"{askew_deg:.0f}° askew", stated=self._travel)
        return alarms.WRONG_SCALE(seen_mm=100 * onward)


def _soften(mask: Image, soft: Image) -> None:
    """So that it matters little where the samples fall on an item's rim. A streak would match under any shift."""
    cv2.threshold(mask, 0, 255, cv2.THRESH_BINARY, soft)
    soft[:, cv2.reduce(soft, 0, cv2.REDUCE_AVG)[0] > _STREAK * 255] = 0
    cv2.blur(soft, (3, 3), soft)


def _beats(one: float, other: float) -> bool:
    return one < _EXPLAINS and other > 2 * one + _CLEARLY_WORSE
