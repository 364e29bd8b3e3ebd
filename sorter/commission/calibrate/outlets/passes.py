"""One pass: the belt runs, the technician drops pieces, and each gets its pulse."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sorter.commission.calibrate.outlets.particle_filter import Burst, TestPass
from sorter.commission.calibrate.outlets.piece_finder import PieceFinder
from sorter.commission.manual.by_hand import HandLine
from sorter.config.line import LineFile
from sorter.control.manual import LONGEST_RUN_S, BeltRun
from sorter.control.shots import AtPosition
from sorter.core.errors import Fault
from sorter.core.items import Place

Aim = Callable[[Place, float], list[Burst]]
"""For a piece, at the belt's speed."""

MOST_PIECES = 30

_POLL_S = 0.003
_SPEED_OVER_S = 0.2
_UP_TO_SPEED, _UP_TO_SPEED_WITHIN_S = 0.03, 10.0
_FIRST_PIECE_WITHIN_S, _NEXT_PIECE_WITHIN_S = 60.0, 4.0
_BLIND_VIEWS = 3


def uncompensated(config: LineFile) -> LineFile:
    """Its outlets switch just where they are told to, with nothing added for what the file says of them."""
    keys = "distance_mm", "pitches", "response_ms", "scan_ms", "flight_ms", "stroke_ms", "reach_mm"
    plain = dict.fromkeys(keys, 0)
    outlets = [
        each.model_copy(
            update=plain | {"release_ms": None, "max_open_s": config.max_open_s(each, config.line.speed_mm_s)}
        )
        for each in config.outlets
    ]
    return replace(config, outlets=outlets)


class Passes:
    """`line` runs on an `uncompensated` file."""

    def __init__(self, line: HandLine, finder: PieceFinder, clock: Callable[[], float]) -> None:
        self._line, self.finder, self._clock = line, finder, clock
        self._spoilt = False

    def run(
        self, outlet: str, speed_mm_s: float, aim: Aim, pieces: int, carry_mm: float, ready: Callable[[], None]
    ) -> TestPass:
        """Calls `ready` once pieces may be dropped. Ends with the belt at rest, and the last one `carry_mm` on.

        A Fault spoils this pass alone: the next one resets the line and its drive first.
        """
        try:
            if self._spoilt:
                self._line.change(self._line.config, reset=True)
                self._spoilt = False
            return self._run(outlet, speed_mm_s, aim, pieces, carry_mm, ready)
        except Fault:
            self._spoilt = True
            with suppress(Fault):  # A line that has a fault of its own is stopping already.
                self._line.stop()
            raise

    def _run(
        self, outlet: str, speed_mm_s: float, aim: Aim, pieces: int, carry_mm: float, ready: Callable[[], None]
    ) -> TestPass:
        line, finder = self._line, self.finder
        began_s, jumps = self._clock(), line.report.jumps
        seen: list[Place] = []
        fired: dict[int, Burst] = {}
        finder.begin()
        line.run(BeltRun(speed_mm_s, LONGEST_RUN_S, hold=True))
        began_mm = clear_mm = line.belt_mm
        wait_until_s = None
        while line.running:
            line.sleep(_POLL_S)
            now_s = self._clock()
            due = finder.poll(line.track, now_s)
            belt_mm = line.track.at(now_s).belt_mm
            now_mm_s = line.track.mean_speed_mm_s(now_s - _POLL_S, _SPEED_OVER_S)
            for piece in due:
                seen.append(piece)
                wait_until_s = now_s + _NEXT_PIECE_WITHIN_S
                clear_mm = max(clear_mm, piece.belt_mm + carry_mm)
                for burst in aim(piece, max(now_mm_s, 1)):
                    middle_mm, length_mm = (burst.on_mm + burst.off_mm) / 2, burst.off_mm - burst.on_mm
                    fired[line.fire(AtPosition(outlet, tuple(burst.lanes), middle_mm, length_mm))] = burst
                    clear_mm = max(clear_mm, burst.off_mm)
            self._check(belt_mm - began_mm, belt_mm - max(finder.inspected_mm, began_mm), len(seen))
            if wait_until_s is None:
                steady = abs(now_mm_s / speed_mm_s - 1) < _UP_TO_SPEED or now_s > began_s + _UP_TO_SPEED_WITHIN_S
                if steady and finder.inspected_mm > -math.inf:
                    ready()
                    wait_until_s = now_s + _FIRST_PIECE_WITHIN_S
                continue
            dropped = (len(seen) >= pieces or now_s > wait_until_s) and not finder.expects_more
            if dropped and belt_mm > clear_mm + now_mm_s * _SPEED_OVER_S:
                break
        else:
            raise Fault(f"The belt stopped in the middle of a pass ({line.wait().value}). Try it with `sorter jog`.")
        line.stop()
        if line.report.jumps != jumps:
            raise Fault("The encoder's count jumped in that pass. Check its cable and its coupling.")
        return TestPass(seen, self._as_fired(fired, began_s))

    def _check(self, moved_mm: float, unseen_mm: float, pieces: int) -> None:
        view_mm = self.finder.view.length_mm
        if moved_mm < -view_mm / 4:
            raise Fault("The belt's position runs backwards. Run the calibration's earlier steps first.")
        if unseen_mm > _BLIND_VIEWS * view_mm:
            raise Fault(f"The camera cannot look for test pieces: {self.finder.problem}.")
        if pieces > MOST_PIECES:
            raise Fault(f"The camera saw over {MOST_PIECES} things in one pass. Clean the belt.")

    def _as_fired(self, planned: dict[int, Burst], since_s: float) -> list[Burst]:
        """A write may have waited for the bus, and what counts is when it was obeyed."""
        times_s, positions_mm, _ = np.array([each.fix for each in self._line.readings(since_s)]).T
        bursts = []
        for number, burst in planned.items():
            fired = self._line.fired(number)
            if fired.on and fired.off:
                around_s = fired.on.host_s + np.array([-0.5, 0.5]) * _SPEED_OVER_S
                speed_mm_s = float(np.ptp(np.interp(around_s, times_s, positions_mm))) / _SPEED_OVER_S
                held = any(
                    other is not burst and set(other.lanes) & set(burst.lanes) and burst.off_mm < other.off_mm
                    for other in planned.values()
                    if other.on_mm < fired.off.belt_mm
                )
                bursts.append(
                    Burst(burst.lanes, fired.on.belt_mm, burst.off_mm if held else fired.off.belt_mm, speed_mm_s)
                )
        return bursts
