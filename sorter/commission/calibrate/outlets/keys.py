"""Turns the estimate of an outlet into the keys of its table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sorter.commission.calibrate.outlets.experiments import DELAY_WITHIN_S
from sorter.commission.calibrate.outlets.particle_filter import Burst, Particles
from sorter.commission.calibrate.outlets.valves import ValveTiming
from sorter.config.devices import Outlet
from sorter.config.line import LineFile
from sorter.core.items import Place
from sorter.schedule.timetable import lanes_under, pulse_mm

_LEAST_TAIL_S, _LEAST_SCAN_S = 0.003, 0.004
_LEAST_LANE_GAP = 0.3  # Of a lane's share of the view.


def keys_of(particles: Particles, outlet: Outlet, config: LineFile, speeds_mm_s: Sequence[float]) -> dict[str, Any]:
    """None removes a key. The place is always `distance_mm`."""
    distance_mm, delay_s, tail_s, first_mm, last_mm = np.median(
        [particles.distance_mm, particles.delay_s, particles.tail_s, particles.first_mm, particles.last_mm], axis=1
    ).tolist()
    least_tail_s, most_tail_s = np.quantile(particles.tail_s, (0.05, 0.95))
    if outlet.stroke_ms or abs(tail_s) < _LEAST_TAIL_S or least_tail_s < 0 < most_tail_s:
        tail_s = 0
    speeds_mm_s = [*speeds_mm_s, config.line.speed_mm_s]
    # Too short a scan would let rejects pass, so it errs on the long side.
    likely_s, longest_s = np.quantile(particles.scan_s, (0.5, 0.85)).tolist()
    scan_ms = math.ceil(1000 * longest_s) if likely_s > _LEAST_SCAN_S else 0
    keys = _timing(outlet, 1000 * (delay_s - tail_s / 2), 1000 * tail_s, scan_ms, speeds_mm_s)
    # What cannot be written as a delay is taken up by the distance, at the set speed.
    unwritten_s = _with(outlet, keys).delay_ms / 1000 - delay_s
    keys = {"distance_mm": round(distance_mm + config.line.speed_mm_s * unwritten_s, 1)} | keys
    if outlet.stroke_ms:  # Too long a reach would leave gaps in a purge.
        least_mm = 2 * float(np.quantile(particles.reach_mm, 0.05))
        keys["reach_mm"] = max(math.floor(min(least_mm, config.carriers.pitch_mm or math.inf)), 1)
    if not config.has_carriers or outlet.lanes > 1:
        keys |= {"offset_mm": round(first_mm, 1), "pitch_mm": round((last_mm - first_mm) / outlet.lanes, 3)}
        keys["reversed"] = outlet.reversed != bool(particles.flipped.mean() > 0.5) or None
    return keys


def _timing(outlet: Outlet, on_ms: float, tail_ms: float, scan_ms: int, speeds_mm_s: Sequence[float]) -> dict[str, Any]:
    """Only a response less a flight can be seen. So a line that has a flight keeps its response."""
    flies = not outlet.stroke_ms and on_ms < (outlet.response_ms - 1 if outlet.flight_ms else -1000 * DELAY_WITHIN_S)
    on_ms -= scan_ms / 2
    response_ms = outlet.response_ms if flies else round(max(on_ms, 0), 1)
    keys: dict[str, Any] = {"response_ms": response_ms, "scan_ms": scan_ms or None}
    if not outlet.stroke_ms:
        keys["release_ms"] = round(max(response_ms + tail_ms, 0), 1) if tail_ms else None
        keys["flight_ms"] = round(response_ms - on_ms, 1) if flies else None
    if flies and outlet.min_speed_mm_s is None:
        keys["min_speed_mm_s"] = min(speeds_mm_s)
    if flies and outlet.max_speed_mm_s is None:
        keys["max_speed_mm_s"] = max(speeds_mm_s)
    return keys


def _with(outlet: Outlet, keys: dict[str, Any]) -> Outlet:
    return outlet.model_copy(
        update={key: Outlet.model_fields[key].default if value is None else value for key, value in keys.items()}
    )


class SortingAim:
    """Aims at each piece as the daemon would with these keys."""

    def __init__(self, outlet: Outlet, keys: dict[str, Any], width_mm: float, valves: ValveTiming) -> None:
        self._found, self._width_mm, self._valves = _with(outlet, keys), width_mm, valves
        self._flipped = self._found.reversed != outlet.reversed
        self.in_lanes = 0
        """How many of the pieces were not beside the outlet."""

    def __call__(self, piece: Place, speed_mm_s: float) -> list[Burst]:
        found = self._found
        under, centre = lanes_under(piece, found, self._width_mm)
        if 0 <= centre < found.lanes:
            self.in_lanes += 1
        first, end = max(under.start, 0), min(under.stop, found.lanes)
        lanes = range(found.lanes - end, found.lanes - first) if self._flipped else range(first, end)
        middle_mm = piece.belt_mm + found.distance_mm - speed_mm_s * found.delay_ms / 1000
        scatter_mm = speed_mm_s * found.scan_ms / 2000
        length_mm = pulse_mm(piece.length_mm, found, speed_mm_s, scatter_mm, 0) - speed_mm_s * found.tail_s
        half_mm = 0 if found.stroke_ms else length_mm / 2
        return self._valves.fit(Burst(lanes, middle_mm - half_mm, middle_mm + half_mm, speed_mm_s), 0.5)


def cup_lanes(across_mm: Sequence[float], lanes: int, width_mm: float) -> tuple[float, float] | None:
    """The two ends of a row of lanes, from where pieces lay in them. None until each lane has had one."""
    ordered = np.sort(across_mm)
    groups = np.split(ordered, np.flatnonzero(np.diff(ordered) > _LEAST_LANE_GAP * width_mm / lanes) + 1)
    if lanes < 2 or len(groups) != lanes:
        return None
    pitch_mm, first_mm = np.polyfit(np.arange(lanes) + 0.5, [group.mean() for group in groups], 1).tolist()
    return first_mm, first_mm + lanes * pitch_mm
