"""The loads at which a line is timed: drawn product at three of them, or a recording as it is."""

import gc
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.camera.sources import camera_format, open_stored
from sorter.commission.bench.capacity import Capacity, capacity
from sorter.commission.bench.drawn import DrawnProduct, drawn_line, surely_classified
from sorter.commission.bench.run import TimedRun, TimingSample
from sorter.config.line import LineFile
from sorter.core.errors import Fault, InputError
from sorter.devices.profiles import load_profiles
from sorter.pipeline.budget.timing import work_out
from sorter.pipeline.product import load_product
from sorter.training.dataset.cutouts import Cutout
from sorter.virtual.product.drawn import draw_seeds
from sorter.vision.belt.inspector import BeltInspector
from sorter.vision.grid import Grid

_COVERED, _FULL = (0.03, 0.1, 0.3), (0.25, 0.5, 1.0)
_SEEDS, _LEAST_SEEDS = 128, 4
_WARM_UP_INSPECTIONS, _PILOT_INSPECTIONS, _LEAST_INSPECTIONS = 3, 6, 12
_PILOT_SHARE = 0.25
_LEAST_OF_A_CORE = 0.85


@dataclass
class BenchReport:
    model: str
    engine: str
    set_speed_mm_s: float
    frames: str = ""
    loads: dict[str, Capacity] = field(default_factory=dict)
    """By their titles, the lightest first."""
    not_counted: list[str] = field(default_factory=list)
    """Limits that only the camera could tell, as the line file does not."""
    warnings: list[str] = field(default_factory=list)


class Trials:
    def __init__(self, config: LineFile, seconds: float) -> None:
        """`seconds` is for each load."""
        cv2.setNumThreads(0)
        self._profiles, self._product = load_profiles(config), load_product(config)
        self._config, self._seconds = self._product.routed.config, seconds
        engine = self._product.engine
        self._report = BenchReport(self._product.routed.summary.model, engine.description, self._config.line.speed_mm_s)
        self._report.warnings += filter(None, [engine.warning])
        gc.freeze()

    def on_recording(self, path: Path) -> BenchReport:
        with closing(open_stored(path, self._config.camera, self._config.line)) as stored:
            self._prepare(self._config, stored.format, f"{path}, in")
            run = TimedRun(self._config, self._profiles, self._product, stored)
            run.sample(0, _WARM_UP_INSPECTIONS)
            sample = run.sample(self._seconds, _LEAST_INSPECTIONS)
            if not sample.inspected_mm:
                why = " ".join(sample.problems.values()) or "Give one that shows a metre of belt or more."
                raise InputError(f"{path}: leaves no belt to time, once the belt is learned. {why}")
            self._keep("As recorded", sample, self._config)
        return self._finish()

    def on_drawn_product(self, on_load: Callable[[int, int], None]) -> BenchReport:
        """`on_load` hears how many are done, and of how many."""
        format = camera_format(self._config.camera, self._config.line)
        config, optics = drawn_line(self._config, format)
        if not format:
            self._report.warnings.append("The frame's size is a guess. Give camera.region, or use --recording.")
        belt = not config.has_carriers
        things = {"trays": "cobs", "rollers": "apples"}.get(config.line.kind, "seeds")
        self._prepare(config, optics.format, f"Drawn {things}, in")
        seeds, fills = (self._seeds(), _COVERED) if belt else ([], _FULL)
        for done, fill in enumerate(fills):
            on_load(done, len(fills))
            drawn = DrawnProduct(config, optics, fill, seeds)
            run = TimedRun(config, self._profiles, self._product, drawn)
            if isinstance(run.inspector, BeltInspector):
                run.inspector.inspection.audit.may_fall_back = False  # Audits still run, and are timed.
            run.sample(0, _WARM_UP_INSPECTIONS)
            # A faster belt leaves fewer frames to choose from, so it is timed at about the speed that it can hold.
            pilot = run.sample(_PILOT_SHARE * self._seconds, _PILOT_INSPECTIONS)
            if pilot.inspected_mm:
                speed_mm_s = capacity(pilot, config, self._profiles, self._view).speed_mm_s
                drawn.speed_mm_s = run.inspector.speed_mm_s = max(speed_mm_s, config.line.speed_mm_s / 10)
            sample = run.sample((1 - _PILOT_SHARE) * self._seconds, _LEAST_INSPECTIONS)
            if not sample.inspected_mm or not (sample.items or fill < fills[-1]):
                why = " ".join(sample.problems.values())
                raise Fault(f"This line's view or scale does not suit drawn {things}. Use --recording. {why}")
            self._keep(f"{100 * fill:g} % {'covered' if belt else 'full'}", sample, config)
        return self._finish()

    def _seeds(self) -> list[Cutout]:
        seeds = draw_seeds(_SEEDS, np.random.default_rng(0))
        classified = surely_classified(seeds, self._product.engine)
        if len(classified) >= _LEAST_SEEDS:
            return classified
        self._report.warnings.append("This model doubts drawn seeds, which slows it. Use --recording for firm figures.")
        return seeds

    def _prepare(self, config: LineFile, format: Format, origin: str) -> None:
        budget = work_out(config, self._profiles, Grid(config, format), self._product.engine)
        assert budget.view
        self._view, self._report.frames = budget.view, f"{origin} frames of {format.width_px}×{format.height_px}"
        self._report.warnings += budget.failures
        self._waited_s, self._began_s = _waited_s(), time.monotonic()

    def _keep(self, title: str, sample: TimingSample, config: LineFile) -> None:
        self._report.loads[title] = capacity(sample, config, self._profiles, self._view)
        self._report.warnings += [f"{title}: {fact}" for fact in sample.problems.values()]

    def _finish(self) -> BenchReport:
        report, limits = self._report, next(iter(self._report.loads.values())).limits
        report.not_counted = [name for name in ("camera", "blur") if name not in limits]
        share = 1 - (_waited_s() - self._waited_s) / (time.monotonic() - self._began_s)
        if share < _LEAST_OF_A_CORE:
            report.warnings.append(f"Other programs left the bench {100 * share:.0f} % of a core, so it ran slowly.")
        return report


def _waited_s() -> float:
    """How long this thread has been ready to run, with no core free. Zero on a kernel that does not count it."""
    counts = Path("/proc/thread-self/schedstat")
    return int(counts.read_text().split()[1]) / 1e9 if counts.exists() else 0.0
