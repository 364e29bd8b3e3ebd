"""CPU time per metre of belt, against Ultralytics at its best, on real kernels at three loads.

    python -m benchmarks.belt DATA [--metres 20] [--seed 0] [--train]

The peer's own network takes part if $SORTER_PEERS/yolo26n-corn.pt is there. `--train` makes it first, in 35 minutes.
"""

import argparse
import gc
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks import plots
from benchmarks.timing import PEERS, one_core, peer, table
from sorter.commission.bench.stages import TimedEngine
from sorter.config.line import load_line
from sorter.core.items import Inspected
from sorter.core.stopwatch import Stopwatch, timed
from sorter.engine.shipped import shipped_models
from sorter.grade.grader import grade_stretch
from sorter.pipeline.product import load_product
from sorter.virtual.effects import MILD
from sorter.virtual.line_file import write_line
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock
from sorter.vision.inspector import open_inspector
from tests.vision.rendered import RenderedBelt, outlets_given, placed, rate_for

LOADS = {"Usual": 0.15, "Sparse": 0.05, "Crowded": 0.4}
ROUNDS, TRACKED_FRAMES = 3, 12
YOLO = PEERS / "yolo26n-corn.pt"
THEIR_CONFIDENCES = (0.25, 0.4, 0.5, 0.6, 0.75)
OURS, SAME, THEIRS = "sorter", "Ultralytics, our weights", "Ultralytics, YOLO26n"
OURS_WITH_YOLO, TRACKING = "sorter, their YOLO26n", "Ultralytics, YOLO26n, `track` on every frame"
AS_STRICT = "The same, set to lose as much"
STAGES = ("engine", "find", "pack", "decode", "place", "grade")


@dataclass
class Side:
    times_s: list = field(default_factory=list)
    verdicts: list = field(default_factory=list)
    network_share: float | None = None


def our_lap(config, product, belt, stopwatch=None):
    """The belt's second time round, when it has been learned and audits have thinned out to their usual rate."""
    engine = TimedEngine(product.engine) if stopwatch else product.engine
    inspector, frames = open_inspector(config, belt, engine), list(belt.frames())
    inspector.colour_meter.look_for(product.routes.colours)
    offer, grade, lap_mm = (lambda frame: list(inspector.offer(frame))), grade_stretch, len(frames) * frames[1].belt_mm
    for frame in frames:
        offer(frame)
    if stopwatch:
        offer, grade = timed("place")(offer), timed("grade")(grade)
    frames, stretches = [frame._replace(belt_mm=frame.belt_mm + lap_mm) for frame in frames], []
    gc.freeze()  # As the daemon does, and the peer too, or a collection would visit every rendered piece.
    with stopwatch.running() if stopwatch else nullcontext():
        began_s = time.process_time()
        for frame in frames:
            for result in offer(frame):
                if not isinstance(result, Inspected):
                    raise RuntimeError(result.why)
                stretches.append(grade(result, product.routes))
        cpu_s = time.process_time() - began_s
    verdicts = [verdict for each in stretches for verdict in each.verdicts if not verdict.continues]
    return cpu_s, [placed(each, lap_mm) for each in verdicts]


def shares(pieces, verdicts):
    """How many have exactly one verdict and that the right one, and the shares removed and lost."""
    pairs = list(zip(pieces, outlets_given(pieces, verdicts), strict=True))
    removed, lost = (np.mean([any(given) for piece, given in pairs if bool(piece.belongs_in) == bad]) for bad in (1, 0))
    return sum(given == [piece.belongs_in] for piece, given in pairs), removed, lost


def graded(pieces, verdicts):
    right, removed, lost = shares(pieces, verdicts)
    return right, f"{removed:.1%}", f"{lost:.1%}"


def losing_as_much(pieces, items, routes, ours):
    """Their verdicts at the least confidence that loses as much good product as ours do."""
    lost, low, high = shares(pieces, ours)[2], 0.0, 1.0
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (middle, high) if shares(pieces, their_verdicts(items, routes, middle))[2] < lost else (low, middle)
    return their_verdicts(items, routes, high)


def their_verdicts(items, routes, confidence):
    return [
        (belt_mm, across_mm, routes.outlets[int(index)] if score >= confidence else routes.unknown)
        for belt_mm, across_mm, index, score in items
    ]


@contextmanager
def asking_peer(scratch, script="belt.py"):
    command, options = peer(script, scratch)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options) as process:

        def ask(*words):
            print(json.dumps(list(map(str, words))), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def train_yolo(corn, scratch):
    command, options = peer("train.py", scratch)
    subprocess.run([*command, corn, "run"], stdout=sys.stderr, check=True, **options)
    shutil.copy(scratch / "run/weights/last.pt", YOLO)


def with_model(config, model):
    path = config.source.path.with_name("other.toml")
    path.write_text(config.resolve(config.line.recipe).read_text().replace('"corn-kernels"', json.dumps(str(model))))
    return load_product(replace(config, line=config.line.model_copy(update={"recipe": str(path)})))


def show_peer(scratch, belt, frames):
    raws, positions_mm = [belt.pixels(frame) for frame in frames], [frame.belt_mm for frame in frames]
    np.savez(scratch / "frames.npz", raw=raws, belt_mm=positions_mm, mm_per_px=belt.plan.optics.mm_per_px)


def compare(ask, scratch, stock, plan, in_full):
    """Returns the belt, each side, and our seconds in each stage. All take turns."""
    belt, config = RenderedBelt(plan, stock), load_line(write_line(scratch, plan, stock))
    frames, ours = list(belt.frames()), {OURS: load_product(config)}
    routes, theirs = ours[OURS].routes, {SAME: shipped_models()["corn-kernels"] / "float.onnx"}
    theirs |= {THEIRS: YOLO} if YOLO.exists() else {}
    sides = {name: Side() for name in (OURS, *theirs)}
    if in_full and THEIRS in theirs:
        show_peer(scratch, belt, frames[len(frames) // 2 :][:TRACKED_FRAMES])
        sides[OURS_WITH_YOLO], sides[TRACKING] = Side(), Side([ask("track", YOLO)["frame_s"] * len(frames)])
        ours[OURS_WITH_YOLO] = with_model(config, scratch / ask("export", YOLO))
    # The fewest frames in which every item is whole at least once.
    step_mm = plan.optics.length_mm - stock.largest_px * plan.optics.mm_per_px
    show_peer(scratch, belt, frames[:: int(step_mm / frames[1].belt_mm)])
    for product in ours.values():
        our_lap(config, product, belt)  # Renders the frames that it needs.
    for _ in range(ROUNDS):
        for name, product in ours.items():
            cpu_s, sides[name].verdicts = our_lap(config, product, belt)
            sides[name].times_s.append(cpu_s)
        for name, weights in theirs.items():
            answer = ask("predict", weights)
            sides[name].times_s.append(answer["cpu_s"])
            sides[name].network_share, sides[name].verdicts = answer["network_share"], answer["items"]
    strict = losing_as_much(belt.pieces, sides[SAME].verdicts, routes, sides[OURS].verdicts)
    sides[AS_STRICT] = replace(sides[SAME], verdicts=strict)
    sides[SAME].verdicts = their_verdicts(sides[SAME].verdicts, routes, routes.confidence)
    if THEIRS in theirs:
        choices = [their_verdicts(sides[THEIRS].verdicts, routes, each) for each in THEIR_CONFIDENCES]
        sides[THEIRS].verdicts = max(choices, key=lambda verdicts: graded(belt.pieces, verdicts)[0])
    our_lap(config, ours[OURS], belt, stopwatch := Stopwatch(time.thread_time))
    stages_s = stopwatch.lap()
    sides[OURS].network_share = stages_s["engine"] / sum(stages_s.values())
    return belt, sides, stages_s


def measure(data, metres=20, seed=0, train=False):
    corn, rows, profile, plotted = Path(data, "corn-kernels").absolute(), [], [], {}
    stock = load_stock(corn, None, seed)
    cv2.setNumThreads(0)
    with tempfile.TemporaryDirectory() as folder, one_core(), asking_peer(scratch := Path(folder)) as ask:
        if train:
            train_yolo(corn, scratch)
        peers = [SAME, THEIRS][: 1 + YOLO.exists()]
        for load, covered in LOADS.items():
            plan = RunPlan(seconds=metres / RunPlan().speed_mm_s * 1000, seed=seed, effects=MILD)
            plan = replace(plan, rate_hz=rate_for(covered, plan, stock))
            belt, sides, stages_s = compare(ask, scratch, stock, plan, in_full=load == "Usual")
            ms_per_m = {name: 1000 * statistics.median(side.times_s) / metres for name, side in sides.items()}
            title = f"{load}: {belt.covered:.0%}, {len(belt.pieces):,} items"
            for name, side in sides.items():
                accuracy = graded(belt.pieces, side.verdicts) if side.verdicts else ("", "", "")
                times = f"{ms_per_m[name] / ms_per_m[OURS]:.{1 + (name in (SAME, AS_STRICT))}f}×" * (name != OURS)
                share = f"{side.network_share:.0%}" if side.network_share else ""
                rows.append([title * (name == OURS), name, f"{ms_per_m[name]:,.1f}", times, share, *accuracy])
            outside = ms_per_m[OURS] * (1 - sides[OURS].network_share)
            of_theirs = [f"{outside / ms_per_m[name]:.1%}" for name in peers]
            profile.append([load, *(f"{1000 * stages_s[stage] / metres:.1f}" for stage in STAGES), *of_theirs])
            plotted[belt.covered] = {name: ms_per_m[name] for name in (OURS, *peers)}
            print(table([], rows[-len(sides) :]), file=sys.stderr)
        versions = ask("versions")
    heads = [
        "Belt covered",
        "Side",
        "CPU ms a metre",
        "Times ours",
        "In the network",
        "Graded right",
        "Removed",
        "Lost",
    ]
    outside = [f"Outside the network, as a share of {each}" for each in peers]
    return "\n\n".join(
        [
            plots.belt(plotted),
            table(heads, rows),
            f"The peer was {versions}. Our milliseconds a metre, stage by stage:",
            table(["Load", *map(str.capitalize, STAGES), *outside], profile),
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--metres", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--train", action="store_true")
    print(measure(**vars(parser.parse_args())))
