"""Runs frames through the daemon's own stages, under a stopwatch and with no hardware."""

import time
from dataclasses import dataclass, field
from unittest.mock import patch

from sorter.camera.frames import Stored
from sorter.commission.bench.stopwatch import STAGES, Stopwatch
from sorter.config.line import LineFile
from sorter.control.machine import Machine
from sorter.core.items import NotInspected
from sorter.core.status import View
from sorter.devices.profiles import Profiles
from sorter.grade.allowance import Allowance
from sorter.grade.grader import grade_stretch
from sorter.pipeline.product import Product
from sorter.vision.inspector import open_inspector

VISION_STAGES = STAGES[:-1]
"""Scheduling is control's work, on another core."""


@dataclass
class TimingSample:
    looks_s: list[dict[str, float]] = field(default_factory=list)
    """For each look, each stage's time. It includes that of the frames that were skipped before it."""
    inspected_mm: float = 0.0
    items: int = 0
    problems: dict[str, str] = field(default_factory=dict)
    """The facts of vision's alarms, by their codes."""

    @property
    def works_s(self) -> list[float]:
        return [sum(look[stage] for stage in VISION_STAGES) for look in self.looks_s]


class _NoPort:
    def write(self, data: bytes) -> None:
        raise OSError("a bench has no ports")

    def read(self) -> bytes:
        return b""


class TimedRun:
    """One pass over a source, in as many samples as are wanted."""

    def __init__(
        self, config: LineFile, profiles: Profiles, product: Product, source: Stored, watch: Stopwatch
    ) -> None:
        self._source, self._frames, self._watch, self._routes = source, source.frames(), watch, product.routes
        self.inspector = open_inspector(config, source, product.engine)
        view = View(self.inspector.grid.width_mm, self.inspector.grid.length_mm)
        self._ledger = Machine(config, profiles, view, dict.fromkeys(config.buses, _NoPort())).ledger
        self._allowance = Allowance()

    def sample(self, seconds: float, least_looks: int) -> TimingSample:
        """It is shorter if the frames run out."""
        sample, inspector, watch = TimingSample(), self.inspector, self._watch
        advance, grade = watch.timed(next, "place"), watch.timed(grade_stretch, "grade")
        schedule = watch.timed(self._ledger.inspected, "schedule")
        until_s, looks = time.monotonic() + seconds, inspector.inspections
        watch.lap()
        # A camera's frame is there already, so drawing or reading one is nobody's time.
        with patch.object(self._source, "pixels", watch.timed(self._source.pixels, "source")):
            for frame in self._frames:
                results = inspector.offer(frame)
                while result := advance(results, None):
                    if isinstance(result, NotInspected):
                        sample.problems[result.alarm.code] = result.alarm.fact
                        continue
                    stretch = grade(result, self._routes, self._allowance)
                    schedule(stretch, inspector.speed_mm_s)
                    sample.inspected_mm += max(stretch.to_mm - stretch.from_mm, 0)
                    sample.items += sum(not verdict.continues for verdict in stretch.verdicts)
                if inspector.inspections > looks:
                    looks = inspector.inspections
                    sample.looks_s.append(dict.fromkeys(STAGES, 0.0) | watch.lap())
                    self._ledger.void()  # No belt runs, so its pulses would pile up.
                    if len(sample.looks_s) >= least_looks and time.monotonic() >= until_s:
                        break
        sample.problems |= {alarm.code: alarm.fact for alarm in inspector.warnings}
        return sample
