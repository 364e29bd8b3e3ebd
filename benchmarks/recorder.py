"""The flight recorder: whether replays equal the live run, what it costs vision, and how fast a replay is.

python -m benchmarks.recorder [live] [cost] [replay]
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from sorter.camera.recording import Recording
from sorter.pipeline.product import load_product
from sorter.recording.replay import replay
from sorter.virtual.carrier_plan import carrier_plan, example_carriage
from sorter.virtual.demo import run_demo
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock
from sorter.virtual.recordings import write_recording
from tests.lines import make_line, sorter_json
from tests.recording.flight.bench import Bench
from tests.vision.scenes import Scene

_SECONDS = 9
_SORTER = [sys.executable, "-m", "sorter"]
_FULL_SIZE = {"width_px": 1440, "height_px": 1080}


def live(folder):
    """The demo's camera runs free or is triggered, and its frames are placed by their timestamps."""
    print("| Line | Saved by | Frames | Items | Identical | In the item log |\n|---|---|---|---|---|---|")
    for kind in ("belt", "trays", "rollers"):
        logged = _record_a_demo(kind, kept := folder / kind)
        for name, path in (("`record`", kept / "taken"), ("a flight", next(kept.glob("data/flights/*-asked")))):
            found = sorter_json("replay", kept / "line.toml", path)
            figures = found["frames"], len(found["items"]), found["live"]["identical"]
            print("", kind, name, *figures, sum(item in logged for item in found["items"]), "", sep=" | ")


def _record_a_demo(kind, kept):
    stock = load_stock(None, None, 0, kind)
    plan = RunPlan(300, 100) if kind == "belt" else carrier_plan(example_carriage(kind, stock.recipe), None, None)
    steps, running_s = [], []

    def watch(line):
        running_s.extend([time.monotonic()] if line.state == "running" and not running_s else [])
        path, since_s = line.config.source.path, time.monotonic() - running_s[0] if running_s else 0
        if since_s > 2 and not steps:
            steps.append(
                subprocess.Popen([*_SORTER, "record", path, kept / "taken", "--seconds", "4"], stdout=sys.stderr)
            )
        elif since_s > _SECONDS - 2 and len(steps) == 1:
            steps.append(line.ask("flight-save"))
        elif len(steps) == 2 and line.status and line.status["last_flight"]:
            steps.append(shutil.copytree(path.parent, kept, ignore=_not_files, dirs_exist_ok=True))

    run_demo(replace(plan, seconds=_SECONDS).exposed_briefly(), stock, watch)
    if len(steps) < 3:
        sys.exit(f"The {kind} line ended before its flight was saved. Run this on a quiet computer.")
    steps[0].wait()
    return [json.loads(row) for row in (kept / "items").read_text().splitlines()]


def _not_files(folder, names):
    return [name for name in names if name in ("store", "pixels") or Path(folder, name).is_socket()]


def _belt(length_mm, step_mm):
    scene = Scene(**_FULL_SIZE)
    scene.strew(120, length_mm, length_mm // 3)
    scene.positions_mm = np.arange(0, length_mm, step_mm)
    return scene


def cost(folder):
    """CPU time in the recorder's own work, once the frame ring has gone round."""
    bench, spent_s = Bench(make_line(folder), _belt(9000, 4.6), memory_mb=32), [0.0]

    def timed(function):
        def run(*arguments):
            began_s = time.thread_time()
            function(*arguments)
            spent_s[0] += time.thread_time() - began_s

        return run

    for name in ("_checkpoint_if_due", "pixels_expire", "_end", "graded"):
        setattr(bench.recorder, name, timed(getattr(bench.recorder, name)))
    bench.run(4500)
    spent_s[0], looks = 0.0, bench.pipeline.inspector.inspections
    bench.run()
    looks = bench.pipeline.inspector.inspections - looks
    flight = Recording(bench.save(folder / "flight"), bench.config.camera)
    print(f"The recorder takes {1000 * spent_s[0] / looks:.2f} ms of CPU time for each look, over {looks} looks.")
    print(f"A state has {bench.recorder._state_bytes / 1e6:.1f} MB.")
    print(f"A flight has {len(flight.names)} frames, over {np.ptp(flight.positions_mm):.0f} mm.")


def replay_speed(folder):
    """Every frame is looked at, as in a recording of the daemon. Eight frames are drawn, and then listed again."""
    scene, config = _belt(8 * 190, 190), make_line(folder, vision={"audit_every_mm": 1e9})
    next(scene.frames())
    write_recording(folder / "frames", scene._imager, 108 + np.arange(8) * 190, 300)
    for path in (folder / "frames").glob("*.pgm"):
        cv2.imwrite(str(path.with_suffix(".png")), cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
    product = load_product(config)
    print("| Format | Frames | ms a frame | Without reading ahead | Resident MB |\n|---|---|---|---|---|")
    for suffix, count in (("pgm", 100), ("pgm", 800), ("png", 100)):
        rows = (f"{number % 8:06}.{suffix},0,{216 * number}\n" for number in range(count))
        (folder / "frames/frames.csv").write_text("file,time_s,belt_mm\n" + "".join(rows))
        times_ms = []
        for ahead in (True, False):
            began_s = time.perf_counter()
            with closing(Recording(folder / "frames", config.camera)) as recording:
                if ahead:
                    recording.read_ahead()
                assert replay(config, product, recording).looks == count
            times_ms.append(f"{1000 * (time.perf_counter() - began_s) / count:.1f}")
        resident_mb = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
        print("", suffix.upper(), count, *times_ms, f"{resident_mb:.0f}", "", sep=" | ")


if __name__ == "__main__":
    parts = {"live": live, "cost": cost, "replay": replay_speed}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
