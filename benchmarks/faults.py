"""Injects each fault into the real daemon, and rewrites its part of docs/performance.md. Exits 1 if a rule is broken.

python -m benchmarks.faults [--jobs N]
"""

import argparse
import multiprocessing
import os
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache

from benchmarks.timing import rewrite, table
from sorter.core.errors import Fault
from sorter.virtual.chute_plan import chute_plan
from sorter.virtual.demo import run_demo
from sorter.virtual.faults.injections import FAULTS
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock

PLAN = RunPlan(seconds=2)
SETTLES_WITHIN_S = 5
CHUTE = {
    name: getattr(chute_plan(rate_hz=200), name)
    for name in ("speed_mm_s", "rate_hz", "optics", "frame_rate_hz", "transfer_s", "cameras", "channels")
}
VARIANTS = {
    "overload": {
        "on/off feeder": {"feeder": "on-off"},
        "no feeder, whole frames": {"feeder": "none", "whole_frames": True},
        "no feeder": {"feeder": "none"},
    },
    "one-camera-unplugged": {"chute": CHUTE},
    "slow-modules": {"1.5 m/s": {"speed_mm_s": 1500}},
}
MUST_STOP = {("overload", "no feeder")}
BEYOND_CONTROL = {"control-killed", "control-frozen", "power-cut", "valve-bus-cut", "board-reset", "low-air"}
HEAD = "Fault", "Uninspected accepted", "At risk", "The daemon reported", "Outputs", "Alarms", "Recovery", "Counts"


@cache
def stock():
    return load_stock(None, None, PLAN.seed)


def run(case):
    """Returns its row, and the rules that it broke."""
    name, variant = case
    title = f"`{name}`" + f", {variant}" * bool(variant)
    plan = replace(PLAN, fault=FAULTS[name], **(VARIANTS[name][variant] if variant else {})).exposed_briefly()
    if name == "overload":  # A seam that calibration has not mapped makes one look late in each lap.
        plan = replace(plan, optics=replace(plan.optics, lap_mm=None))
    try:
        outcome = run_demo(plan, stock(), lambda _: None)
    except Fault as fault:
        return (title, "The run failed", *[""] * (len(HEAD) - 2)), [f"{title}: {fault}"]
    score, report = outcome.score, outcome.fault
    stops = FAULTS[name].lasts_s is None or case in MUST_STOP
    settled_s = report.settling and report.settling.settled_s
    if plan.feeder == "none" and settled_s is not None:  # A belt at a quarter of its speed is slow to end its purge.
        settled_s = report.settling.steady_s
    rules = {
        "nothing passes unseen": not score.uninspected_passed or name in BEYOND_CONTROL,
        "what is at risk is reported": not score.at_risk or any(report.reported.values()),
        "a power cut is owned up to": name != "power-cut" or (name in report.alarms and report.reported["leaked_mm"]),
        "it ejects until the belt stands": name != "slow-ramp" or not score.at_risk,
        "no reject is missed untold": name != "slow-modules" or score.at_risk <= report.reported["missed"],
        "it stops if it must, and only then": (report.stopped_s is not None) == stops,
        "it never starts by itself": not report.started_by_itself,
        "it recovers": report.recovered and report.items_after > 0,
        "the counts add up": report.counts_add_up,
        "it settles": name != "overload" or stops or (settled_s is not None and settled_s <= SETTLES_WITHIN_S),
    }
    cells = (
        title,
        f"{score.uninspected_passed} of {score.items}",
        str(score.at_risk),
        report.admitted,
        report.outputs,
        ", ".join(f"`{code}`" for code in report.alarms) or "none",
        report.steps,
        "; ".join(report.miscounts) or "add up",
    )
    print(*cells, sep=" | ", flush=True)
    return cells, [f"{title} broke the rule that {rule}." for rule, holds in rules.items() if not holds]


def injections():
    return table(("Fault", "What is really done"), [(f"`{each.name}`", each.does) for each in FAULTS.values()])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--jobs", type=int, default=1, help="How many run at once. Each takes most of a core.")
    jobs = parser.parse_args().jobs
    cases = [(name, variant) for name in FAULTS for variant in ("", *VARIANTS.get(name, ()))]
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        rows, broken = zip(*pool.map(run, cases), strict=True)
    machine = f"Run on {os.cpu_count()} {platform.machine()} cores, {jobs} at a time."
    rewrite("performance.md", "faults", f"{table(HEAD, rows)}\n\n{machine}")
    rewrite("performance.md", "injections", injections())
    sys.exit("\n".join(problem for problems in broken for problem in problems) or 0)


if __name__ == "__main__":
    main()
