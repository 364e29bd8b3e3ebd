"""Chooses what a pass tests, and aims at its pieces so that their count tells the most.

A pulse has four edges: its start, its end and its two sides. Three are put where the piece is surely taken. The fourth
is tested, and is a step further for each piece, so that every count is about as likely as any other.
A scan of the modules shows only in how many pieces a pulse misses that would just do without one, so that is tried too.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sorter.commission.calibrate.outlets.particle_filter import Burst, Particles, TestPass
from sorter.commission.calibrate.outlets.valves import ValveTiming
from sorter.core.images import Floats
from sorter.core.items import Place

DISTANCE_WITHIN_MM, DELAY_WITHIN_S = 1.0, 0.002
SURE = 0.75
"""A `uncertainty` that is small enough."""

_LANES_WITHIN_MM, _LANES_WITHIN = 2.0, 0.15  # The wider of these two, the second in lanes.
_SCAN_WITHIN_S = 0.008  # A longer scan lengthens the pulses, and so allows as much more error.
_SCAN_KNOWN_S, _SCAN_KNOWN_SHARE = 0.004, 0.6
_BRISK_MM_S = 1000.0
_AGREEING = 0.97
_LIKELY = (0.08, 0.92)  # Wider, a pulse would cover the next piece for the sake of a count that may be mistaken.
_SAMPLED = 1000
_CLEAR_MM = 1.5


class Experiment(NamedTuple):
    """`edge` is "start", "end", "both" or "side". Of a side, `sides` says which in each half of the view: -1 or 1."""

    speed_mm_s: float
    edge: str
    sides: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class DropPattern:
    """How the technician drops pieces."""

    pieces: int
    apart_mm: float
    width_mm: float

    def typical_pieces(self) -> list[Place]:
        golden = (math.sqrt(5) - 1) / 2
        shares = [(number + 0.5) * golden % 1 for number in range(self.pieces)]
        return [
            Place((number + 0.4 * share) * self.apart_mm, (0.05 + 0.9 * share) * self.width_mm, 0, 0)
            for number, share in enumerate(shares)
        ]


class Staircase:
    """Aims one pass, piece by piece as they come."""

    def __init__(self, particles: Particles, experiment: Experiment, pattern: DropPattern, valves: ValveTiming) -> None:
        values = particles.values
        if experiment.edge == "side":  # A side is tested in the likelier order.
            values = values[:, particles.flipped == (particles.flipped.mean() > 0.5)]
        self._particles = Particles(values[:, :_SAMPLED], particles.lanes)
        self._experiment, self._pattern, self._valves = experiment, pattern, valves
        self._blur_mm = float(np.median(self._particles.blur_mm + experiment.speed_mm_s * self._particles.jitter_s))
        self._aimed, self._on_mm = 0, -math.inf

    def __call__(self, piece: Place, speed_mm_s: float) -> list[Burst]:
        pattern, edge = self._pattern, self._experiment.edge
        level = 1 - (self._aimed % pattern.pieces + 1) / (pattern.pieces + 1)
        self._aimed += 1
        latest, earliest = (np.sort(each) for each in self._particles.window(speed_mm_s))
        on_mm, off_mm = self._around(latest)[0], self._around(earliest)[1]
        if edge == "start":
            # Pulses that run together have one start, and then the pieces' own spacing makes the steps.
            on_mm = min(_quantile(latest, level), _quantile(latest, 0.5) + pattern.apart_mm * (pattern.pieces - 1) / 2)
            on_mm = max(on_mm, self._on_mm - piece.belt_mm)
            self._on_mm = on_mm + piece.belt_mm
        elif edge == "end":
            off_mm = _quantile(earliest, level)
        elif edge == "both":
            spare_mm = max(self._blur_mm / 2, speed_mm_s * _SCAN_KNOWN_S / 2)
            on_mm, off_mm = _quantile(latest, 0.5) - spare_mm, _quantile(earliest, 0.5) + spare_mm
        burst = Burst(self._lanes(piece, level), piece.belt_mm + on_mm, piece.belt_mm + off_mm, speed_mm_s)
        return self._valves.fit(burst, {"start": 0, "end": 1, "both": 0.5, "side": 0.5}[edge])

    def _around(self, ordered_mm: Floats) -> tuple[float, float]:
        low_mm, high_mm = (_quantile(ordered_mm, share) for share in _LIKELY)
        clear_mm = _CLEAR_MM + 3 * self._blur_mm + 0.1 * (high_mm - low_mm)
        return low_mm - clear_mm, high_mm + clear_mm

    def _lanes(self, piece: Place, level: float) -> range:
        particles = self._particles
        lanes, pitch_mm = particles.lane(piece.across_mm), float(np.median(particles.pitch_mm))
        ordered = np.sort(lanes)
        low_mm, high_mm = self._around(ordered * pitch_mm)
        tests_a_side = self._experiment.edge == "side"
        spare_mm = 0 if tests_a_side else min((high_mm - low_mm) / 4, 20)
        edges_mm = np.array([low_mm - spare_mm, high_mm + spare_mm])
        first, last = np.floor(edges_mm / pitch_mm).clip(0, particles.lanes - 1).astype(int).tolist()
        if not tests_a_side:
            return range(first, last + 1)
        left, right = self._experiment.sides
        side = right if piece.across_mm > self._pattern.width_mm / 2 else left
        aside, edges = particles.side_reach_mm / pitch_mm, np.arange(first, last + 1)[:, None]
        chances = (lanes + aside >= edges if side < 0 else lanes - aside < edges + 1).mean(axis=1)
        penalty = np.where(np.abs(chances - 0.5) > 0.45, 2 - chances, 0)  # A foregone result tells nothing.
        edge = first + int(np.argmin(np.abs(chances - level) + penalty))
        return range(edge, last + 1) if side < 0 else range(first, edge + 1)


def _quantile(ordered: Floats, share: float) -> float:
    return float(ordered[int(share * len(ordered))])


def _deviations(particles: Particles, width_mm: float) -> Floats:
    """[5, particles]: distance, delay, scan, and the lanes near each side, off their medians, in what is allowed."""
    within_mm = _LANES_WITHIN_MM + max(float(np.median(particles.side_reach_mm)), 0) / 2
    within = max(_LANES_WITHIN, within_mm / float(np.median(particles.pitch_mm)))
    scan_s = float(np.median(particles.scan_s))
    covered_s = 2 * max(float(np.median(particles.reach_mm)), 0) / _BRISK_MM_S  # By the outlet's reach.
    coarser = max(scan_s / _SCAN_WITHIN_S, 1)
    rows = np.stack(
        [
            particles.distance_mm / DISTANCE_WITHIN_MM / coarser,
            particles.delay_s / DELAY_WITHIN_S / coarser,
            particles.scan_s / (_SCAN_KNOWN_S + _SCAN_KNOWN_SHARE * scan_s + covered_s),
            *(particles.lane(share * width_mm) / within for share in (0.1, 0.9)),
        ]
    )
    apart: Floats = rows - np.median(rows, axis=1, keepdims=True)
    return apart


def uncertainty(particles: Particles, width_mm: float) -> float:
    """How far off the least sure value may be, in units of what is allowed."""
    return float(np.quantile(np.abs(_deviations(particles, width_mm)), _AGREEING, axis=1).max())


def best_experiment(particles: Particles, patterns: dict[float, DropPattern], valves: ValveTiming) -> Experiment:
    """The one whose count is expected to leave the least uncertainty. `patterns` has one for each speed."""
    sample = Particles(particles.values[:, :_SAMPLED], particles.lanes)
    apart = _deviations(sample, next(iter(patterns.values())).width_mm).astype(np.float64)
    # A few far particles must not hide how close the others are.
    limits = np.maximum(2 * np.quantile(np.abs(apart), 0.9, axis=1, keepdims=True), 2)
    apart = apart.clip(-limits, limits)

    def uncertainty_after(experiment: Experiment) -> float:
        pattern = patterns[experiment.speed_mm_s]
        aim = Staircase(particles, experiment, pattern, valves.for_new_pass())
        pieces = pattern.typical_pieces()
        bursts = [burst for piece in pieces for burst in aim(piece, experiment.speed_mm_s)]
        likelihoods = sample.likelihoods(TestPass(pieces, bursts))
        shares = likelihoods.sum(axis=1)
        variances = (apart**2) @ likelihoods.T / shares - (apart @ likelihoods.T / shares) ** 2
        return float(np.log(variances + (SURE / 2.5) ** 2).sum(axis=0) @ shares / shares.sum())

    edges = [(edge, (0, 0)) for edge in ("start", "end", "both")]
    edges += [("side", (left, right)) for left in (-1, 1) for right in (-1, 1)]
    return min((Experiment(speed_mm_s, *edge) for speed_mm_s in patterns for edge in edges), key=uncertainty_after)
