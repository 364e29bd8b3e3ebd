"""Passes of test pieces at one outlet, until its values are sure and have been seen to work."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np

from sorter.commission.calibrate.outlets.experiments import SURE, DropPattern, Staircase, best_experiment, uncertainty
from sorter.commission.calibrate.outlets.keys import SortingAim, cup_lanes, keys_of
from sorter.commission.calibrate.outlets.particle_filter import ParticleFilter, TestPass
from sorter.commission.calibrate.outlets.passes import Aim, Passes
from sorter.commission.calibrate.outlets.valves import ValveTiming
from sorter.commission.technician import Technician
from sorter.config.devices import Outlet
from sorter.config.line import LineFile
from sorter.core.errors import Fault
from sorter.core.images import Floats

PIECES, MOST_PASSES = 12, 20

_APART_S, _APART_PITCHES = 0.3, 2.5
_NONE_TAKEN_PASSES, _MOST_EMPTY_PASSES, _MOST_SPOILT_PASSES = 7, 2, 3
_CONFIRMED = 0.9
_SLOWED_BY = "Pieces that roll, bounce or differ in size, weak air, or few pieces in a pass make the search take longer"
_DROP = f"Drop {PIECES} test pieces now, one at a time."


@dataclass(frozen=True)
class OutletResult:
    keys: dict[str, Any]
    passes: int
    distance_within_mm: float
    delay_within_ms: float
    """Both at odds of 19 to 1."""


class OutletSearch:
    def __init__(
        self,
        config: LineFile,
        outlet: Outlet,
        speeds_mm_s: Sequence[float],
        valves: ValveTiming,
        passes: Passes,
        technician: Technician,
    ) -> None:
        self._config, self._outlet, self._speeds_mm_s = config, outlet, speeds_mm_s
        self._valves, self._passes, self._technician = valves, passes, technician
        self._width_mm, self._on_carriers = passes.finder.view.width_mm, config.has_carriers
        self._filter = ParticleFilter(outlet, passes.finder.view, self._on_carriers, len(speeds_mm_s) == 1)
        apart_mm = _APART_PITCHES * (config.carriers.pitch_mm or 0)
        self._patterns = {
            each: DropPattern(PIECES, apart_mm or each * _APART_S, self._width_mm) for each in speeds_mm_s
        }
        self._across_mm: list[float] = []
        self._number = self._empty = self._spoilt = 0
        self._counts: list[int] = []

    def run(self) -> OutletResult:
        allowed, unconfirmed = MOST_PASSES, list(self._speeds_mm_s)
        keys: dict[str, Any] = {}
        while unconfirmed:
            if self._number >= allowed:
                self._technician.say(f"No values are confirmed after {self._number} passes. {_SLOWED_BY}.")
                self._go_on_or_give_up("since nothing was confirmed")
                allowed += MOST_PASSES // 2
            particles = self._filter.particles
            spare = allowed - self._number - len(unconfirmed)
            # The last spare pass is kept for a mistaken answer, unless it is needed.
            if not keys and spare > 0 and self._uncertainty > (SURE if spare > 1 else 1):
                experiment = best_experiment(particles, self._patterns, self._valves)
                pattern = self._patterns[experiment.speed_mm_s]
                staircase = Staircase(particles, experiment, pattern, self._valves.for_new_pass())
                self._pass(experiment.speed_mm_s, staircase, "")
                continue
            keys = keys or keys_of(particles, self._outlet, self._config, self._speeds_mm_s)
            aim = SortingAim(self._outlet, keys, self._width_mm, self._valves.for_new_pass())
            taken = self._pass(unconfirmed[-1], aim, ", to confirm")
            if taken and taken >= _CONFIRMED * aim.in_lanes:
                unconfirmed.pop()
            elif taken is not None:
                keys = {}
                if self._uncertainty > 1:
                    unconfirmed = list(self._speeds_mm_s)
        particles = self._filter.particles
        return OutletResult(keys, self._number, _within(particles.distance_mm), 1000 * _within(particles.delay_s))

    @property
    def _uncertainty(self) -> float:
        return uncertainty(self._filter.particles, self._width_mm)

    def _go_on_or_give_up(self, why: str) -> None:
        if not self._technician.agrees("Go on?"):
            raise Fault(f'Outlet "{self._outlet.name}" was left as it is, {why}.')

    def _pass(self, speed_mm_s: float, aim: Aim, purpose: str) -> int | None:
        """Returns how many were taken, or None if the pass is of no use."""
        technician, name = self._technician, self._outlet.name
        self._number += 1
        technician.wait_to_move(
            f"\nPass {self._number}{purpose}. Stand clear: the belt will start, at {speed_mm_s:.0f} mm/s."
        )
        furthest_mm = float(np.quantile(self._filter.particles.window(0)[0], 0.97))
        carry_mm = furthest_mm + self._passes.finder.view.length_mm / 2
        try:
            test = self._passes.run(name, speed_mm_s, aim, PIECES, carry_mm, lambda: technician.say(_DROP))
        except Fault as fault:
            self._number -= 1
            self._spoilt += 1
            technician.say(f"{fault}\nThat pass does not count. Put this right, and clear the belt and the bin.")
            if self._spoilt >= _MOST_SPOILT_PASSES:
                self._go_on_or_give_up(f"after {self._spoilt} spoilt passes in a row")
            return None
        self._spoilt = 0
        self._empty = 0 if test.pieces else self._empty + 1
        if self._empty >= _MOST_EMPTY_PASSES:
            raise Fault("The camera has seen no test piece. Use ones that stand out from the belt, in full light.")
        if not test.pieces:
            technician.say("The camera saw no piece. Drop them upstream of it.")
            return None
        taken = self._count(len(test.pieces))
        if taken is not None:
            self._update(test, taken, speed_mm_s)
        return taken

    def _count(self, pieces: int) -> int | None:
        words = {"none": 0, "all": pieces} | ({"miss": 0, "hit": 1} if pieces == 1 else {})

        def read(answer: str) -> int | None:
            if answer == "again":
                return None
            taken = words[answer] if answer in words else int(answer)
            if not 0 <= taken <= pieces:
                raise ValueError(answer)
            return taken

        question = f'The camera saw {pieces}. How many did "{self._outlet.name}" take?'
        return self._technician.ask(question, f"{'hit, miss' if pieces == 1 else f'0 to {pieces}'}, or again", read)

    def _update(self, test: TestPass, taken: int, speed_mm_s: float) -> None:
        self._counts.append(taken)
        if len(self._counts) >= _NONE_TAKEN_PASSES and not any(self._counts):
            raise Fault(
                f'Outlet "{self._outlet.name}" has taken no piece in {len(self._counts)} passes. Check its air and '
                "its wiring with `sorter outlet test`. If they are sound, pace out its distance for the line file."
            )
        self._across_mm += [piece.across_mm for piece in test.pieces]
        if self._on_carriers and (ends_mm := cup_lanes(self._across_mm, self._outlet.lanes, self._width_mm)):
            self._filter.set_lanes(*ends_mm)
        self._filter.update(test, taken)
        gaps_mm = [later.belt_mm - earlier.belt_mm for earlier, later in pairwise(test.pieces)]
        for each, pattern in self._patterns.items():
            apart_mm = median(gaps_mm) if gaps_mm and each == speed_mm_s else pattern.apart_mm
            self._patterns[each] = DropPattern(len(test.pieces), apart_mm, self._width_mm)


def _within(values: Floats) -> float:
    return float(np.quantile(np.abs(values - np.median(values)), 0.95))
