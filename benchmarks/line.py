"""The whole daemon at speed, in real time, with the virtual line beside it: what it sorts, and how soon it decides.

python -m benchmarks.line DATA [fast|close|light|top]
"""

import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import tomlkit

from benchmarks import plots
from benchmarks.belt import graded, our_lap
from benchmarks.timing import cpu_s_of, table
from sorter.config.line import load_line
from sorter.config.templates import example_line
from sorter.pipeline.product import load_product
from sorter.virtual.camera.imager import Optics
from sorter.virtual.camera.sprites import picture_of
from sorter.virtual.demo import run_demo
from sorter.virtual.effects import MILD
from sorter.virtual.line_file import write_line
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock
from tests.vision.rendered import RenderedBelt

FAST = RunPlan(1500, 500, seconds=20, effects=MILD).exposed_briefly()
LADDER = ((1500, 600), (1500, 1000), (2000, 500), (3000, 1000), (3000, 3000), (4500, 1000))
DEADLINE_MS = 10
BARE_BEHIND_MM = 2.4  # Two of the finder's cells. With less, nothing shows that the item has ended.
HEADS = ["Items", "Rejects removed", "Of those named, removed", "Good lost", "Passed unseen", "Slowest belt", "CPU"]


def wiring(folder, speed_mm_s, distance_mm=400, verdict_ms=100):
    """The example line, geared for any of these speeds."""
    line = tomlkit.parse(example_line("belt"))
    line["line"]["speed_mm_s"], line["drive"]["mm_s_per_hz"] = speed_mm_s, 80
    line["outlet"][0]["distance_mm"], line["vision"] = distance_mm, {"verdict_ms": verdict_ms}
    (path := Path(folder, "wiring.toml")).write_text(tomlkit.dumps(line))
    return path


def run(plan, stock, **placing):
    """The outcome, and its cells of a table. The belt's speed counts from when it has first come up."""
    speeds, spent = [], []

    def watch(line):
        if (speeds or line.now.outputs.speed_share >= 0.99) and not line.now.finished and line.status:
            speeds.append(line.now.outputs.speed_share * plan.speed_mm_s)
            spent.append((time.monotonic(), sum(map(cpu_s_of, filter(None, line.status["pids"].values())))))

    with tempfile.TemporaryDirectory() as folder:
        outcome = run_demo(replace(plan, wiring=wiring(folder, plan.speed_mm_s, **placing)), stock, watch)
    score, pieces = outcome.score, outcome.pieces
    named = [pieces[n] for n, verdict in outcome.verdicts.items() if n >= 0 and verdict["outlet"]]
    named = [piece.landed_in == piece.belongs_in for piece in named if piece.belongs_in and piece.passed]
    print(*outcome.warnings, sep="\n", file=sys.stderr)
    return outcome, [
        f"{score.items:,}",
        f"{score.defects_ejected / score.defects:.1%}",
        f"{sum(named):,} of {len(named):,}",
        f"{score.good_ejected / (score.items - score.defects):.1%}",
        score.uninspected_passed,
        f"{min(speeds):.0f} mm/s" if speeds else "",
        f"{(spent[-1][1] - spent[0][1]) / (spent[-1][0] - spent[0][0]):.0%}" if speeds else "",
    ]


def fast(stock):
    rows, lost, good = [], Counter(), 0
    for seed in (1, 2, 3):
        outcome, cells = run(replace(FAST, seed=seed), stock)
        rows.append([seed, *cells])
        lost.update(outcome.good_lost)
        good += outcome.score.items - outcome.score.defects
    reasons = [[reason, f"{count:,}", f"{count / good:.2%}"] for reason, count in lost.most_common()]
    return f"{table(['Seed', *HEADS], rows)}\n\n{table(['Good lost as', 'Items', 'Of the good'], reasons)}"


def top(stock):
    plans = [
        RunPlan(speed_mm_s, rate_hz, seconds=10, seed=1, effects=MILD).exposed_briefly()
        for speed_mm_s, rate_hz in LADDER
    ]
    rows = [[plan.speed_mm_s, plan.rate_hz, *run(plan, stock, distance_mm=600)[1]] for plan in plans]
    return table(["mm/s", "Fed a second", *HEADS], rows)


def close(stock):
    """A view of 90 mm with the outlet at its edge. An item that just misses a frame has 10 ms to spare in the next."""
    plan = replace(FAST, optics=replace(FAST.optics, height_px=448), seed=1)
    outcome, cells = run(plan, stock, distance_mm=45, verdict_ms=23)
    (frames_mm, arrivals_s), waits_ms = outcome.frames.T, []
    for number, verdict in outcome.verdicts.items():
        if number >= 0:
            piece = outcome.pieces[number]
            length_mm = len(picture_of(piece, stock.cutouts, plan.optics.mm_per_px)) * plan.optics.mm_per_px
            whole_mm = piece.belt_mm + length_mm / 2 + BARE_BEHIND_MM - plan.optics.length_mm / 2
            frame = frames_mm.searchsorted(whole_mm)
            # While the belt gathers speed the deadline is later, and vision skips frames.
            if frames_mm[frame] - frames_mm[frame - 1] > 0.97 * plan.speed_mm_s / plan.frame_rate_hz:
                waits_ms.append(1000 * (verdict["decided_s"] - arrivals_s[frame]))
    spread = " / ".join(f"{each:.1f}" for each in np.percentile(waits_ms, (50, 99, 100)))
    figures = table(["Timed", "p50 / p99 / most, ms", *HEADS], [[f"{len(waits_ms):,}", spread, *cells]])
    return f"{figures}\n\n{plots.latency(waits_ms, DEADLINE_MS)}"


def light(stock):
    """Off line, on 20 m. Light is against the 1 ms of the 300 mm/s line, for the same grey levels."""
    rows, usual = [], Optics()
    for share, noise in ((1, 2), (1, 4), (1, 8), (2, 2), (4, 2)):
        optics = replace(FAST.optics, exposure_s=share * FAST.optics.exposure_s, noise=noise)
        plan = replace(FAST, optics=optics, seconds=20 / 1.5, seed=1)
        with tempfile.TemporaryDirectory() as folder:
            config, belt = load_line(write_line(Path(folder), plan, stock)), RenderedBelt(plan, stock)
            verdicts = our_lap(config, load_product(config), belt)[1]
        smear_px, gain = optics.exposure_s * plan.speed_mm_s / optics.mm_per_px, usual.exposure_s / optics.exposure_s
        settings = f"{optics.exposure_s * 1e6:.0f} µs", f"{smear_px:.0f} px", f"{gain:.1f}×", noise
        rows.append([*settings, *graded(belt.pieces, verdicts)[1:]])
    return table(["Exposure", "Smear", "Light", "Noise, grey levels", "Rejects named", "Good refused"], rows)


def with_corn(part):
    return lambda data: part(load_stock(Path(data, "corn-kernels"), None, 0))


if __name__ == "__main__":
    for name in sys.argv[2:] or ("fast", "close", "light", "top"):
        print(with_corn(globals()[name])(sys.argv[1]), end="\n\n", flush=True)
