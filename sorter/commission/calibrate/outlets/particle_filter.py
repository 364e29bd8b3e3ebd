"""Estimates an outlet's parameters from the counts of test passes, with a particle filter.

An outlet takes a piece if its air, or its stroke, comes within some reach of it. That reach would pass for distance if
only the start of a pulse were tried, so it is one of the parameters, as is how sharp its edge is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sorter.config.devices import Outlet
from sorter.core.images import Floats
from sorter.core.items import Place
from sorter.core.status import View

_PARTICLES = 3000
_MOVES = 12
_MISCOUNTED, _MISTAKEN = 0.03, 0.04  # The probabilities of a count that is one off, and of one that is anything.
_JITTER_S, _LEAST_REACH_MM = 0.0002, 0.2
_JITTER_OF_A_SCAN = 0.32
"""Switching that is spread evenly over a scan blurs an edge as much as this share of it."""
_FURTHEST_MM = 10_000.0
_TIMING_ROWS, _LANE_ROWS = slice(6), slice(5, None)
_FIRST_ROW, _LAST_ROW = 6, 7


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
    """`values` has a row for each parameter, and a column for each particle: one outlet that it could be."""

    def __init__(self, values: Floats, lanes: int) -> None:
        self.values, self.lanes = values, lanes
        self.distance_mm: Floats = values[0]
        self.delay_s: Floats = values[1]  # Of the middle of a pulse, less any flight.
        self.tail_s: Floats = values[2]
        self.reach_mm: Floats = values[3]  # Beyond either end of a pulse.
        self.jitter_s: Floats = np.exp(values[4])  # Of the moment of switching.
        self.blur_mm: Floats = np.exp(values[5])  # Of the reach's edge, at rest.
        self.first_mm: Floats = values[_FIRST_ROW]  # The two ends of the row of lanes, from the image's edge.
        self.last_mm: Floats = values[_LAST_ROW]
        self.side_reach_mm: Floats = values[8] * (np.abs(self.reach_mm) + _LEAST_REACH_MM)
        self.flipped = values[9] > 0  # The lanes run against the line file's order.
        self.scan_s: Floats = self.jitter_s / _JITTER_OF_A_SCAN
        self.pitch_mm: Floats = (self.last_mm - self.first_mm) / lanes

    def window(self, speed_mm_s: float) -> tuple[Floats, Floats]:
        """From a piece's `belt_mm`, the latest switching on and the earliest switching off that take it."""
        middle_mm = self.distance_mm - speed_mm_s * self.delay_s
        reach_mm = self.reach_mm + speed_mm_s / 2 * self.tail_s
        return middle_mm + reach_mm, middle_mm - reach_mm

    def lane(self, across_mm: float | Floats) -> Floats:
        """With its fraction, as the line file numbers them."""
        lane = (across_mm - self.first_mm) / self.pitch_mm
        return np.where(self.flipped, self.lanes - lane, lane)

    def _hit_probabilities(self, test: TestPass) -> Floats:
        """[pieces, particles]: that each piece is taken."""
        along_mm, across_mm = np.array([piece[:2] for piece in test.pieces]).T
        hits = np.zeros((len(along_mm), self.values.shape[1]), np.float32)
        lanes = self.lane(across_mm[:, None].astype(np.float32))
        for burst in test.bursts:
            latest_mm, earliest_mm = self.window(burst.speed_mm_s)
            on_mm = (burst.on_mm - along_mm[:, None]).astype(np.float32)
            off_mm = (burst.off_mm - along_mm[:, None]).astype(np.float32)
            blur_mm = self.blur_mm + burst.speed_mm_s * self.jitter_s
            slack_mm = 4 * blur_mm.max()
            near = np.flatnonzero((on_mm < latest_mm.max() + slack_mm) & (off_mm > earliest_mm.min() - slack_mm))
            begun = np.tanh((latest_mm - on_mm[near]) / blur_mm)
            lasts = np.tanh((off_mm[near] - earliest_mm) / blur_mm)
            inside = np.minimum(lanes[near] - burst.lanes.start, burst.lanes.stop - lanes[near])
            across = np.tanh((inside * self.pitch_mm + self.side_reach_mm) / self.blur_mm)
            hits[near] += np.maximum(begun + lasts, 0) * (1 + across) / 4
        return np.minimum(hits, 1)

    def likelihoods(self, test: TestPass) -> Floats:
        """[pieces + 1, particles]: that the technician gives each count."""
        hits = self._hit_probabilities(test)
        certain = hits.min(axis=1) > 0.999
        counts = np.zeros((len(hits) + 1, hits.shape[1]), np.float32)
        least = int(np.count_nonzero(certain))
        counts[least] = 1
        for most, hit in enumerate(hits[~certain & (hits.max(axis=1) > 0.001)], least + 1):
            more = counts[least:most] * hit
            counts[least:most] -= more
            counts[least + 1 : most + 1] += more
        given = (1 - 2 * _MISCOUNTED - _MISTAKEN) * counts + _MISTAKEN / len(counts)
        given[1:] += _MISCOUNTED * counts[:-1]
        given[:-1] += _MISCOUNTED * counts[1:]
        return given


class ParticleFilter:
    """Its prior lies around the line file's values, with tails so heavy that those may be several times off."""

    def __init__(self, outlet: Outlet, view: View, on_carriers: bool, one_speed: bool) -> None:
        self._rng = np.random.default_rng(0)
        self._lanes = outlet.lanes
        self._observations: list[tuple[TestPass, int]] = []
        last_mm = outlet.offset_mm + outlet.lanes * outlet.lane_mm(view.width_mm)
        reach_mm = outlet.reach_mm / 2 or (10 if on_carriers else 1)
        ends_mm = 0 if on_carriers else 0.05 * view.width_mm
        nearest_mm, furthest_mm = view.length_mm / 4, max(_FURTHEST_MM, 3 * outlet.distance_mm)
        distance_mm = max(outlet.distance_mm, view.length_mm)
        delay_s = (outlet.delay_ms or (0 if one_speed else 10)) / 1000
        jitter_s = max(_JITTER_S, _JITTER_OF_A_SCAN * outlet.scan_ms / 1000)
        prior = [  # For each row of `Particles`: the middle, the spread, the least and the most.
            (distance_mm, 0.4 * distance_mm, nearest_mm, furthest_mm),
            (delay_s, 0 if one_speed else max(0.02, 0.4 * abs(delay_s)), delay_s - 1, delay_s + 1),
            (outlet.tail_s, 0 if one_speed else 0.0015, outlet.tail_s - 0.2, outlet.tail_s + 0.2),
            (reach_mm, 1.5 + reach_mm / 2, -1, 30 + 4 * reach_mm),
            (math.log(jitter_s), 0.6, math.log(_JITTER_S / 2), math.log(0.05)),
            (math.log(0.3), 0.5, math.log(0.1), math.log(5)),  # The blur.
            (outlet.offset_mm, ends_mm, -math.inf, math.inf),
            (last_mm, ends_mm, -math.inf, math.inf),
            (0, 0, 0, 0) if on_carriers else (0.6, 0.5, -1, 4),  # The side reach, as a share of the reach.
            (0, 1 if outlet.lanes > 1 else 0, -math.inf, math.inf),  # Flipped, if above 0.
        ]
        self._middle, self._spread, self._least, self._most = np.array(prior, np.float32).T[..., None]
        drawn = self._middle + self._spread * self._rng.standard_t(2, (len(prior), 4 * _PARTICLES)).astype(np.float32)
        self.particles = Particles(drawn[:, self._allowed(drawn)][:, :_PARTICLES], self._lanes)

    def set_lanes(self, first_mm: float, last_mm: float) -> None:
        """Of carriers, which the camera sees."""
        for values in (self._middle, self.particles.values):
            values[_FIRST_ROW], values[_LAST_ROW] = first_mm, last_mm
        self.particles = Particles(self.particles.values, self._lanes)

    def update(self, test: TestPass, taken: int) -> None:
        """Resamples by the count's likelihood, and spreads the copies again by Metropolis steps."""
        self._observations.append((test, taken))
        weights = np.cumsum(self.particles.likelihoods(test)[taken], dtype=np.float64)
        kept = np.searchsorted(weights, (np.arange(_PARTICLES) + self._rng.random()) / _PARTICLES * weights[-1])
        values = self.particles.values[:, self._rng.permutation(kept)]
        scores = self._log_posterior(values)
        for move in range(_MOVES):
            moved = self._proposal(values, _LANE_ROWS if move % 2 else _TIMING_ROWS)
            moved_scores = self._log_posterior(moved)
            accepted = np.log(self._rng.random(_PARTICLES)) < moved_scores - scores
            values = np.where(accepted, moved, values)
            scores = np.where(accepted, moved_scores, scores)
        self.particles = Particles(values, self._lanes)

    def _proposal(self, values: Floats, rows: slice) -> Floats:
        """Differential evolution: each steps by a share of the difference between two others."""
        rng, moved = self._rng, values.copy()
        steps = values[rows, rng.permutation(_PARTICLES)] - values[rows, rng.permutation(_PARTICLES)]
        steps *= np.exp(rng.uniform(-2.5, 0.2, _PARTICLES))
        steps *= (rng.random(_PARTICLES) < 0.6) | (rng.random(steps.shape) < 0.4)
        moved[rows] += steps
        return np.where(self._allowed(moved), moved, values)

    def _allowed(self, values: Floats) -> Floats:
        in_order = values[_LAST_ROW] - values[_FIRST_ROW] > 0.1 * self._lanes
        allowed: Floats = ((values >= self._least) & (values <= self._most)).all(axis=0) & in_order
        return allowed

    def _log_posterior(self, values: Floats) -> Floats:
        particles = Particles(values, self._lanes)
        deviations = (values - self._middle) / np.maximum(self._spread, 1e-9)
        scores: Floats = -1.5 * np.log(2 + deviations**2).sum(axis=0)
        for test, taken in self._observations:
            scores += np.log(particles.likelihoods(test)[taken])
        return scores
