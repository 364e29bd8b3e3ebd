"""What is believed of an outlet: some thousands of guesses, which each answer thins out and which then spread again.

An outlet takes a piece if its air, or its stroke, comes within some reach of it. That reach would pass for distance if
only the start of a pulse were tried, so it is one of the unknowns, as is how sharp its edge is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from sorter.config.devices import Outlet
from sorter.core.images import Floats
from sorter.core.items import Place
from sorter.core.status import View

_PARTICLES = 3000
_MOVES = 12
_MISCOUNTED, _MISTAKEN = 0.03, 0.04  # The chances of an answer that is one off, and of one that is anything.
_JITTER_S, _LEAST_REACH_MM = 0.0002, 0.2
_JITTER_OF_A_SCAN = 0.32
"""Switching that is spread evenly over a scan blurs an edge as much as this share of it."""
_FURTHEST_MM = 10_000.0


class Parameter(IntEnum):
    DISTANCE_MM = 0
    DELAY_S = 1
    """Of the middle of a pulse, less any flight."""
    TAIL_S = 2
    REACH_MM = 3
    """Beyond either end of a pulse."""
    LOG_JITTER_S = 4
    """How much the moment of switching scatters."""
    LOG_BLUR_MM = 5
    FIRST_MM = 6
    LAST_MM = 7
    """The two ends of the row of lanes, from the image's edge."""
    ASIDE = 8
    """The reach beyond either side of a lane, as a share of that beyond a pulse's end."""
    FLIPPED = 9
    """Above 0 if the lanes run against the line file's order."""


_BLOCKS = (slice(Parameter.FIRST_MM), slice(Parameter.LOG_BLUR_MM, None))


class Burst(NamedTuple):
    """Where the belt was as neighbouring lanes were switched on and off."""

    lanes: range
    on_mm: float
    off_mm: float
    speed_mm_s: float


@dataclass(frozen=True)
class TestPass:
    pieces: Sequence[Place]
    bursts: Sequence[Burst]


class Particles:
    """A row for each unknown, and a column for each guess."""

    def __init__(self, values: Floats, lanes: int) -> None:
        self.values, self.lanes = values, lanes

    def __getitem__(self, parameter: Parameter) -> Floats:
        row: Floats = self.values[parameter]
        return row

    def window(self, speed_mm_s: float) -> tuple[Floats, Floats]:
        """From a piece's `belt_mm`, the latest switching on and the earliest switching off that take it."""
        middle_mm = self[Parameter.DISTANCE_MM] - speed_mm_s * self[Parameter.DELAY_S]
        reach_mm = self[Parameter.REACH_MM] + speed_mm_s / 2 * self[Parameter.TAIL_S]
        return middle_mm + reach_mm, middle_mm - reach_mm

    def blur_mm(self, speed_mm_s: float) -> Floats:
        blur_mm: Floats = np.exp(self[Parameter.LOG_BLUR_MM]) + speed_mm_s * np.exp(self[Parameter.LOG_JITTER_S])
        return blur_mm

    @property
    def scan_s(self) -> Floats:
        scan_s: Floats = np.exp(self[Parameter.LOG_JITTER_S]) / _JITTER_OF_A_SCAN
        return scan_s

    @property
    def pitch_mm(self) -> Floats:
        pitch_mm: Floats = (self[Parameter.LAST_MM] - self[Parameter.FIRST_MM]) / self.lanes
        return pitch_mm

    @property
    def aside_mm(self) -> Floats:
        aside_mm: Floats = self[Parameter.ASIDE] * (np.abs(self[Parameter.REACH_MM]) + _LEAST_REACH_MM)
        return aside_mm

    def lane(self, across_mm: float | Floats) -> Floats:
        """With its fraction, as the line file numbers them."""
        lane = (across_mm - self[Parameter.FIRST_MM]) / self.pitch_mm
        return np.where(self[Parameter.FLIPPED] > 0, self.lanes - lane, lane)

    def chances(self, trial: TestPass) -> Floats:
        """[pieces, guesses]: that each is taken."""
        along_mm, across_mm = np.array([piece[:2] for piece in trial.pieces]).T
        chances = np.zeros((len(along_mm), self.values.shape[1]), np.float32)
        lanes, pitch_mm = self.lane(across_mm[:, None].astype(np.float32)), self.pitch_mm
        blur_mm, aside_mm = self.blur_mm(0), self.aside_mm
        for burst in trial.bursts:
            latest_mm, earliest_mm = self.window(burst.speed_mm_s)
            on_mm, off_mm = (
                (edge_mm - along_mm[:, None]).astype(np.float32) for edge_mm in (burst.on_mm, burst.off_mm)
            )
            edge_mm = self.blur_mm(burst.speed_mm_s)
            slack_mm = 4 * edge_mm.max()
            near = np.flatnonzero((on_mm < latest_mm.max() + slack_mm) & (off_mm > earliest_mm.min() - slack_mm))
            begun = np.tanh((latest_mm - on_mm[near]) / edge_mm)
            lasts = np.tanh((off_mm[near] - earliest_mm) / edge_mm)
            inside = np.minimum(lanes[near] - burst.lanes.start, burst.lanes.stop - lanes[near])
            across = (inside * pitch_mm + aside_mm) / blur_mm
            chances[near] += np.maximum(begun + lasts, 0) * (1 + np.tanh(across)) / 4
        return np.minimum(chances, 1)

    def answers(self, trial: TestPass) -> Floats:
        """[pieces + 1, guesses]: the chance of each count being given."""
        chances = self.chances(trial)
        counts = np.zeros((len(chances) + 1, chances.shape[1]), np.float32)
        least = most = int(np.count_nonzero(taken := chances.min(axis=1) > 0.999))
        counts[least] = 1
        for chance in chances[~taken & (chances.max(axis=1) > 0.001)]:
            most += 1
            more = counts[least:most] * chance
            counts[least:most] -= more
            counts[least + 1 : most + 1] += more
        given = (1 - 2 * _MISCOUNTED - _MISTAKEN) * counts + _MISTAKEN / len(counts)
        given[1:] += _MISCOUNTED * counts[:-1]
        given[:-1] += _MISCOUNTED * counts[1:]
        return given


class ParticleFilter:
    """It starts around the line file's values, with tails so heavy that those may be several times off."""

    def __init__(self, outlet: Outlet, view: View, on_carriers: bool, one_speed: bool) -> None:
        self._rng = np.random.default_rng(0)
        self._lanes = outlet.lanes
        self._heard: list[tuple[TestPass, int]] = []
        last_mm = outlet.offset_mm + outlet.lanes * outlet.lane_mm(view.width_mm)
        reach_mm = outlet.reach_mm / 2 or (10 if on_carriers else 1)
        ends = 0 if on_carriers else 0.05 * view.width_mm
        nearest_mm, furthest_mm = view.length_mm / 4, max(_FURTHEST_MM, 3 * outlet.distance_mm)
        distance_mm = max(outlet.distance_mm, view.length_mm)
        delay_s = (outlet.delay_ms or (0 if one_speed else 10)) / 1000
        jitter_s = max(_JITTER_S, _JITTER_OF_A_SCAN * outlet.scan_ms / 1000)
        priors = {  # The middle, the spread, the least and the most.
            Parameter.DISTANCE_MM: (distance_mm, 0.4 * distance_mm, nearest_mm, furthest_mm),
            Parameter.DELAY_S: (delay_s, 0 if one_speed else max(0.02, 0.4 * abs(delay_s)), delay_s - 1, delay_s + 1),
            Parameter.TAIL_S: (outlet.tail_s, 0 if one_speed else 0.0015, outlet.tail_s - 0.2, outlet.tail_s + 0.2),
            Parameter.REACH_MM: (reach_mm, 1.5 + reach_mm / 2, -1, 30 + 4 * reach_mm),
            Parameter.LOG_JITTER_S: (math.log(jitter_s), 0.6, math.log(_JITTER_S / 2), math.log(0.05)),
            Parameter.LOG_BLUR_MM: (math.log(0.3), 0.5, math.log(0.1), math.log(5)),
            Parameter.FIRST_MM: (outlet.offset_mm, ends, -math.inf, math.inf),
            Parameter.LAST_MM: (last_mm, ends, -math.inf, math.inf),
            Parameter.ASIDE: (0, 0, 0, 0) if on_carriers else (0.6, 0.5, -1, 4),
            Parameter.FLIPPED: (0, outlet.lanes > 1, -math.inf, math.inf),
        }
        self._middle, self._spread, self._least, self._most = np.array([*priors.values()], np.float32).T[..., None]
        drawn = self._middle + self._spread * self._rng.standard_t(2, (len(priors), 4 * _PARTICLES)).astype(np.float32)
        self.particles = Particles(drawn[:, self._allowed(drawn)][:, :_PARTICLES], self._lanes)

    def set_lanes(self, first_mm: float, last_mm: float) -> None:
        """Of carriers, which the camera sees."""
        for values in (self._middle, self.particles.values):
            values[Parameter.FIRST_MM], values[Parameter.LAST_MM] = first_mm, last_mm

    def learn(self, trial: TestPass, taken: int) -> None:
        self._heard.append((trial, taken))
        shares = np.cumsum(self.particles.answers(trial)[taken], dtype=np.float64)
        kept = np.searchsorted(shares, (np.arange(_PARTICLES) + self._rng.random()) / _PARTICLES * shares[-1])
        values = self.particles.values[:, self._rng.permutation(kept)]
        fits = self._fit(values)
        for move in range(_MOVES):
            moved = self._moved(values, _BLOCKS[move % 2])
            moved_fits = self._fit(moved)
            better = np.log(self._rng.random(_PARTICLES)) < moved_fits - fits
            values, fits = np.where(better, moved, values), np.where(better, moved_fits, fits)
        self.particles = Particles(values, self._lanes)

    def _moved(self, values: Floats, block: slice) -> Floats:
        """Each steps by a share of the difference between two others, which follows any shape that they lie in."""
        rng, moved = self._rng, values.copy()
        steps = values[block, rng.permutation(_PARTICLES)] - values[block, rng.permutation(_PARTICLES)]
        steps *= np.exp(rng.uniform(-2.5, 0.2, _PARTICLES))
        steps *= (rng.random(_PARTICLES) < 0.6) | (rng.random(steps.shape) < 0.4)
        moved[block] += steps
        return np.where(self._allowed(moved), moved, values)

    def _allowed(self, values: Floats) -> Floats:
        in_order = values[Parameter.LAST_MM] - values[Parameter.FIRST_MM] > 0.1 * self._lanes
        allowed: Floats = ((values >= self._least) & (values <= self._most)).all(axis=0) & in_order
        return allowed

    def _fit(self, values: Floats) -> Floats:
        """The logarithm of how likely each is, after all that was heard."""
        particles, apart = Particles(values, self._lanes), (values - self._middle) / np.maximum(self._spread, 1e-9)
        fits: Floats = -1.5 * np.log(2 + apart**2).sum(axis=0)
        for trial, taken in self._heard:
            fits += np.log(particles.answers(trial)[taken])
        return fits
