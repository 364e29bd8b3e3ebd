"""Runs frames through the daemon's own stages, under a stopwatch and with no hardware."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from sorter.camera.frames import Stored
from sorter.commission.bench.stages import STAGES, VISION_STAGES, TimedEngine, TimedSource
from sorter.config.line import LineFile
from sorter.control.machine import Machine
from sorter.core.items import NotInspected, Result
from sorter.core.status import View
from sorter.core.stopwatch import Stopwatch, timed
from sorter.devices.profiles import Profiles
from sorter.grade.allowance import Allowance
from sorter.grade.grader import grade_stretch
from sorter.pipeline.product import Product
from sorter.vision.inspector import open_inspector


@dataclass
class TimingSample:
    inspections_s: list[dict[str, float]] = field(default_factory=list)
    """For each inspection, each stage's time. It includes that of the frames that were skipped before it."""
    inspected_mm: float = 0.0
    items: int = 0
    problems: dict[str, str] = field(default_factory=dict)
    """The facts of vision's alarms, by their codes."""

    @property
    def works_s(self) -> list[float]:
        return [sum(inspection[stage] for stage in VISION_STAGES) for inspection in self.inspections_s]


class _NoPort:
    def write(self, data: bytes) -> None:
        raise OSError("a bench has no ports")

    def read(self) -> bytes:
        return b""


@timed("place")
def _next_result(results: Iterator[Result]) -> Result | None:
    return next(results, None)


class TimedRun:
    """One pass over a source, in as many samples as are wanted."""

    def __init__(self, config: LineFile, profiles: Profiles, product: Product, source: Stored) -> None:
        self._frames, self._routes = source.frames(), product.routes
        self.inspector = open_inspector(config, TimedSource(source), TimedEngine(product.engine))
        view = View(self.inspector.grid.width_mm, self.inspector.grid.length_mm)
        self._ledger = Machine(config, profiles, view, dict.fromkeys(config.buses, _NoPort())).ledger
        self._allowance = Allowance()

    def sample(self, seconds: float, least_inspections: int) -> TimingSample:
        """It is shorter if the frames run out."""
        sample, inspector, watch = TimingSample(), self.inspector, Stopwatch()
        grade = timed("grade")(grade_stretch)
        schedule = timed("schedule")(self._ledger.inspected)
        until_s, looks = time.monotonic() + seconds, inspector.inspections
        with watch.running():
            for frame in self._frames:
                results = inspector.offer(frame)
                while result := _next_result(results):
                    if isinstance(result, NotInspected):
                        sample.problems[result.alarm.code] = result.alarm.fact
                        continue
                    stretch = grade(result, self._routes, self._allowance)
                    schedule(stretch, inspector.speed_mm_s)
                    sample.inspected_mm += max(stretch.to_mm - stretch.from_mm, 0)
                    sample.items += sum(not verdict.continues for verdict in stretch.verdicts)
                if inspector.inspections > looks:
                    looks = inspector.inspections
                    sample.inspections_s.append(dict.fromkeys(STAGES, 0.0) | watch.lap())
                    self._ledger.void()  # No belt runs, so its pulses would pile up.
                    if len(sample.inspections_s) >= least_inspections and time.monotonic() >= until_s:
                        break
        sample.problems |= {alarm.code: alarm.fact for alarm in inspector.warnings}
        return sample
