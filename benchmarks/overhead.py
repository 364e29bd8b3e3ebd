"""What the daemon adds to vision: its real loop, rings and links, against the inspector and the grader alone.

    python -m benchmarks.overhead DATA

The loop's clock is supplied. It makes every turn that it would in real time, and never sleeps.
"""

import gc
import itertools
import select
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import cv2

from benchmarks.belt import LOADS
from benchmarks.timing import one_core, table
from sorter.camera.playback import Playback
from sorter.config.line import load_line
from sorter.core.items import GradedStretch, Inspected
from sorter.core.status import View
from sorter.core.stopwatch import Stopwatch, timed
from sorter.daemon.vision_process import VisionLoop
from sorter.daemon.vision_reporter import Reporter
from sorter.devices.profiles import load_profiles
from sorter.grade.grader import grade_stretch
from sorter.ipc.link import Link
from sorter.pipeline.product import load_product
from sorter.recipes.messages import Handover
from sorter.recording.distribution import Distribution
from sorter.recording.flight.frame_ring import FrameRing
from sorter.recording.flight.recorder import Recorder
from sorter.recording.recent.ring import Ring
from sorter.recording.recent.writer import RecentWriter
from sorter.schedule.position import Fix
from sorter.virtual.effects import MILD
from sorter.virtual.line_file import write_line
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock
from sorter.vision.inspector import open_inspector
from sorter.vision.samples import Sampler
from tests.vision.rendered import RenderedBelt, rate_for

SPEEDS_MM_S = (1500, 300)
LAP_S, LAPS, PROFILED_LAPS, TURNS = 7, 9, 3, 5
FIX_EVERY_S = 0.01
STAGES = {
    "Ring": [(RecentWriter, "keep")],
    "Recorder": [(Recorder, name) for name in ("_checkpoint_if_due", "pixels_expire", "graded", "_end")],
    "Verdicts": [(Reporter, "_send")],
    "Sizes, colours and samples": [(Distribution, "count"), (Distribution, "take"), (Sampler, "take")],
}


class EndlessBelt:
    """A rendered belt that comes round and round. `outside_s` is the CPU time that no real line would spend here."""

    def __init__(self, belt):
        self._lap = list(belt.frames())
        self.format, self.release, self.close = belt.format, belt.release, None
        self.lap_mm, self.outside_s = len(self._lap) * self._lap[1].belt_mm, 0.0
        self._pixels = list(map(belt.pixels, self._lap))  # Rendering between two inspections would empty the caches.

    def frames(self):
        for lap in itertools.count():
            with self.outside():
                first, from_mm = lap * len(self._lap), lap * self.lap_mm
                frames = [
                    each._replace(number=first + each.number, belt_mm=from_mm + each.belt_mm) for each in self._lap
                ]
            yield from frames

    def pixels(self, frame):
        return self._pixels[frame.number % len(self._lap)]

    @contextmanager
    def outside(self):
        began_s = time.process_time()
        yield
        self.outside_s += time.process_time() - began_s

    def cpu_s(self):
        """Of all threads."""
        return time.process_time() - self.outside_s


class Alone:
    def __init__(self, config, belt):
        self._product = load_product(config)
        self._inspector, self._frames = open_inspector(config, belt, self._product.engine), belt.frames()
        self.items = 0

    def run_to(self, belt_mm):
        for frame in self._frames:
            for result in self._inspector.offer(frame):
                if isinstance(result, Inspected):
                    self.items += len(grade_stretch(result, self._product.routes).verdicts)
            if frame.belt_mm >= belt_mm:
                return


class InDaemon:
    """Stands in for control and the supervisor. It has its turn whenever the loop would sleep."""

    def __init__(self, config, belt):
        self._belt, self._speed_mm_s = belt, config.line.speed_mm_s
        (self._supervisor, supervisor), (self._control, self._loops_end) = Link.pair(), Link.pair()
        self._select, self._now_s, self._fix_due_s, self._to_mm, self.items = select.select, 0.0, 0.0, 0.0, 0
        frame_ring = FrameRing.create(round(config.store.flight_memory_mb * 1e6))
        handover = Handover(Ring.create(0), None, None, frame_ring)
        peers = supervisor, self._loops_end, config, load_profiles(config), handover
        with patch("time.monotonic", lambda: self._now_s):
            self._loop = VisionLoop(*peers, Playback(belt), load_product(config), View(288, 216), None)

    def run_to(self, belt_mm):
        self._to_mm, self._loops_end.open = belt_mm, True
        with patch("time.monotonic", lambda: self._now_s), patch("select.select", self._wait):
            self._loop.run()

    def _wait(self, readers, writers, others, wait_s):
        self._now_s = min(self._now_s + wait_s, self._fix_due_s)
        if self._now_s == self._fix_due_s:
            with self._belt.outside():
                self._take_turn()
        return self._select(readers, writers, others, 0)

    def _take_turn(self):
        self._fix_due_s += FIX_EVERY_S
        self._control.send(fix := Fix(self._now_s, self._now_s * self._speed_mm_s, self._speed_mm_s))
        self.items += sum(len(each.verdicts) for each in self._control.receive() if isinstance(each, GradedStretch))
        self._supervisor.receive()
        self._loops_end.open = fix.belt_mm < self._to_mm


@contextmanager
def profiling(stopwatch):
    with ExitStack() as stack, stopwatch.running():
        for stage, methods in STAGES.items():
            for kind, name in methods:
                stack.enter_context(patch.object(kind, name, timed(stage)(getattr(kind, name))))
        yield


def compare(config, rendered):
    """Milliseconds a metre: alone, added, and in each stage. The sides take several turns in each lap."""
    belt, stopwatch = EndlessBelt(rendered), Stopwatch(time.thread_time)
    sides, laps_s = (Alone(config, belt), InDaemon(config, belt)), []
    for lap in range(1 + LAPS + PROFILED_LAPS):
        gc.freeze()  # As the daemon does, or a collection would visit every rendered piece.
        laps_s.append([0.0, 0.0])
        with profiling(stopwatch) if lap > LAPS else nullcontext():
            for turn, (index, side) in itertools.product(range(1, TURNS + 1), enumerate(sides)):
                began_s = belt.cpu_s()
                side.run_to((lap + turn / TURNS) * belt.lap_mm)
                laps_s[-1][index] += belt.cpu_s() - began_s
    if abs(sides[1].items / sides[0].items - 1) > 0.01:
        raise RuntimeError(f"Vision alone found {sides[0].items} items, and the daemon {sides[1].items}.")
    timed_s, stages_s = laps_s[1 : 1 + LAPS], Counter(stopwatch.lap())
    alone_s = statistics.median(alone for alone, _ in timed_s)
    added_s = statistics.median(in_daemon - alone for alone, in_daemon in timed_s)
    return [
        1e6 * each / belt.lap_mm for each in (alone_s, added_s, *(stages_s[stage] / PROFILED_LAPS for stage in STAGES))
    ]


def usual_load(speed_mm_s, stock):
    plan = RunPlan(speed_mm_s, speed_mm_s / 2, seconds=LAP_S, effects=MILD).exposed_briefly()
    return replace(plan, rate_hz=rate_for(LOADS["Usual"], plan, stock))


def measure(data):
    stock, rows = load_stock(Path(data, "corn-kernels"), None, 0), []
    cv2.setNumThreads(0)
    for speed_mm_s in SPEEDS_MM_S:
        plan = usual_load(speed_mm_s, stock)
        with tempfile.TemporaryDirectory() as folder, one_core():
            belt = RenderedBelt(plan, stock)
            alone, added, *stages = compare(load_line(write_line(Path(folder), plan, stock)), belt)
        figures = (f"{each:.1f}" for each in (*stages, added - sum(stages)))
        title = f"{speed_mm_s} mm/s, {plan.rate_hz:.0f} items a second"
        rows.append([title, f"{alone:.1f}", f"{added:.1f}", f"{added / alone:.0%}", *figures])
    return table(["CPU ms a metre", "Vision alone", "Added", "Share", *STAGES, "The rest"], rows)


if __name__ == "__main__":
    print(measure(*sys.argv[1:] or sys.exit(__doc__)))
