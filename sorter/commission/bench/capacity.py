"""From a sample of timed inspections to the speed and the rate that a line can hold."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sorter.commission.bench.run import TimingSample
from sorter.commission.bench.stages import STAGES, VISION_STAGES
from sorter.config.line import LineFile
from sorter.control.limits import speed_limits
from sorter.core.status import View
from sorter.devices.profiles import Profiles
from sorter.schedule.governor import MOST_LOAD


class Spread(NamedTuple):
    p50_ms: float
    p99_ms: float
    max_ms: float

    @staticmethod
    def of(times_s: list[float]) -> "Spread":
        return Spread(*(1000 * np.percentile(times_s, (50, 99, 100))).round(3).tolist())


@dataclass(frozen=True)
class Capacity:
    looks: int
    stages: dict[str, Spread]
    """Of one inspection, and `vision` for all of that process's stages together."""
    slowest_stage: str
    items_per_m: float
    work_s_per_m: float
    limits: dict[str, float]
    """Speeds by the names of what sets them, the lowest first."""
    limit: str
    speed_mm_s: float
    items_per_s: float
    remedy: str


def capacity(sample: TimingSample, config: LineFile, profiles: Profiles, view: View) -> Capacity:
    """The `load` limit is where the daemon would start to throttle. The `outlet` limit allows for slow inspections."""
    works_s, metres = sample.works_s, sample.inspected_mm / 1000
    times_s = {stage: [inspection[stage] for inspection in sample.inspections_s] for stage in STAGES}
    stages = {stage: Spread.of(each) for stage, each in (times_s | {"vision": works_s}).items()}
    slowest = max(VISION_STAGES, key=lambda stage: sum(times_s[stage]))

    vision = config.vision.model_copy(update={"verdict_ms": max(config.vision.verdict_ms, stages["vision"].p99_ms)})
    remedy = "feed fewer items, or use a faster computer"
    if slowest == "engine":
        remedy = "feed fewer items, raise engine.threads, or use a smaller model"
    found = [(1000 * metres * MOST_LOAD / sum(works_s), "load", remedy)]
    for each in speed_limits(replace(config, vision=vision), profiles, view):
        remedy = "move the outlet further from the camera" if each.name == "outlet" else each.remedy
        found.append((each.speed_mm_s, each.name, remedy))
    limits: dict[str, float] = {}
    for speed_mm_s, name, _ in sorted(found):
        limits.setdefault(name, speed_mm_s)
    speed_mm_s, limit, remedy = min(found)
    items_per_m = sample.items / metres
    return Capacity(
        len(works_s),
        stages,
        slowest,
        items_per_m,
        sum(works_s) / metres,
        limits,
        limit,
        speed_mm_s,
        items_per_m * speed_mm_s / 1000,
        remedy,
    )
