"""Calibrates a practice rig from its wrong line file, through the real command and in real time, and then sorts on it.

    python -m benchmarks.calibration [--line KIND] [--items DATASET] [--seed N] [--speeds LOW HIGH]

A script stands in for the technician. It knows only what a person would: the questions, and what lies in the bins.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.timing import table
from sorter.commission.technician import PROMPT
from sorter.ipc.client import ask
from sorter.virtual.camera_process import SHOWN
from sorter.virtual.carrier_plan import carrier_plan, example_carriage
from sorter.virtual.daemon import Daemon
from sorter.virtual.demo import on_the_belt
from sorter.virtual.faults.fault_run import PositionOrigin
from sorter.virtual.plan import RunPlan
from sorter.virtual.practice.handle import handle
from sorter.virtual.practice.practice import PracticeRig
from sorter.virtual.product.stock import load_stock
from sorter.virtual.score import keep_score
from tests.virtual.technician import answer

SPEEDS_MM_S, SECONDS = (200, 1000), 20


def calibrate(line, verbose):
    command, pipe = [sys.executable, "-m", "sorter", "calibrate", line, "--json"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as process:
        said = ""
        while more := os.read(process.stderr.fileno(), 4096).decode():
            print(more * verbose, end="", file=sys.stderr, flush=True)
            said += more
            if pieces := re.search(r"Drop (\d+) test pieces now", said):
                handle(line.parent, "drop", pieces=int(pieces[1]))
                said = said[pieces.end() :]
            if said.endswith(PROMPT):
                process.stdin.write(f"{answer(' '.join(said.split()), line.parent)}\n".encode())
                said = ""
        document = json.loads(process.stdout.read() or "{}")
    if process.returncode:
        sys.exit(f"The calibration failed: {said}")
    return document


def sort(rig, speeds_mm_s, seconds):
    """Returns a score for each speed."""
    hardware, daemon = rig.hardware, Daemon(rig.line, None, 20)
    began_mm, ends = hardware.now.belt_mm, [0]

    def reach(state):
        if not hardware.wait(
            lambda: (status := daemon.ask()) and status["state"] == state and not status["moving"], 30
        ):
            raise daemon.failure(f"The line was never {state}")

    daemon.launch()
    try:
        reach("stopped")
        for speed_mm_s in speeds_mm_s:
            ask(rig.line, "speed", speed_mm_s=speed_mm_s)
            rig.pour(seconds)
            ask(rig.line, "start")
            if not hardware.wait(lambda: hardware.now.finished, seconds + 30):
                raise daemon.failure("The product never ran through")
            status = ask(rig.line, "status")
            print(f"Set to {speed_mm_s:g} mm/s, the belt ran at {status['speed_mm_s']:.0f}.", file=sys.stderr)
            ask(rig.line, "stop")
            reach("stopped")
            ends.append(hardware.now.fed)
    finally:
        last = daemon.end()
    print(*(entry for entry in daemon.log() if not entry.startswith("INFO")), sep="\n", file=sys.stderr)
    pieces, _ = hardware.finish()
    scale = (hardware.now.belt_mm - began_mm) / last["belt_mm"]
    verdicts = on_the_belt(daemon.verdicts(), [PositionOrigin(0, 0, began_mm)], scale)
    shown_mm, optics = np.load(hardware.folder / SHOWN), hardware.plan.optics
    return [keep_score(pieces[a:b], verdicts, shown_mm, optics) for a, b in pairwise(ends)]


def measure(items, line="belt", seed=0, speeds_mm_s=SPEEDS_MM_S, seconds=SECONDS, verbose=False):
    stock, plan = load_stock(items, None, seed, line), RunPlan()
    if line != "belt":
        plan = replace(carrier_plan(example_carriage(line, stock.recipe), None, None), defect_share=0.5)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sorter-")))
        pool = stack.enter_context(ThreadPoolExecutor(1))
        rig = PracticeRig(stack, folder, replace(plan, seed=seed), stock)
        before, began_s = rig.reveal()["values"], time.monotonic()
        work = pool.submit(calibrate, rig.line, verbose)
        rig.hardware.wait(work.done)
        passes = sum(each["passes"] for each in work.result()["outlets"].values())
        summary = f"Calibrated in {time.monotonic() - began_s:.0f} s, with {passes} passes."
        values = [
            cells(new["key"], old["stated"], new["stated"], new["true"])
            for old, new in zip(before, rig.reveal()["values"], strict=True)
        ]
        scores = sort(rig, speeds_mm_s, seconds)
    rows = []
    for speed_mm_s, score in zip(speeds_mm_s, scores, strict=True):
        removed, lost = (score.defects_ejected, score.defects), (score.good_ejected, score.items - score.defects)
        shares = [f"{part:,} of {whole:,} ({part / whole:.1%})" for part, whole in (removed, lost)]
        rows.append([f"{speed_mm_s:g}", *shares, score.uninspected_passed, f"{score.pulse_error_p90_mm} mm"])
    heads = ["Speed, mm/s", "Rejects removed", "Good product lost", "Passed unseen", "Nine pulses in ten within"]
    return "\n\n".join([summary, table(["Value", "Before", "Found", "True", "Error"], values), table(heads, rows)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--line", default="belt", choices=("belt", "trays", "rollers"))
    parser.add_argument("--items", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--speeds", dest="speeds_mm_s", type=float, nargs=2, default=SPEEDS_MM_S)
    parser.add_argument("--seconds", type=float, default=SECONDS, help="of sorting at each speed")
    parser.add_argument("--verbose", action="store_true", help="show the questions")
    print(measure(**vars(parser.parse_args())))


def cells(key, before, found, true):
    if not isinstance(true, float):
        return f"`{key}`", before, found, true, "none" if found == true else "wrong"
    error = f"{100 * (found / true - 1):+.3f} %" if "_per_" in key else f"{found - true:+.2f}"
    return f"`{key}`", *("not set" if each is None else f"{each:.6g}" for each in (before, found, true)), error


if __name__ == "__main__":
    main()
