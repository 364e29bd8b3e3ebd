"""Whether memory, descriptors and threads stay flat. Exits 1 if they do not, or if a limit is passed.

python -m benchmarks.soak simulated [--items N]    the control loop and the store, on a supplied clock
python -m benchmarks.soak real [--minutes M]       the whole daemon on the virtual line

A run that reaches its end rewrites its table in docs/performance.md.
"""

import argparse
import gc
import math
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.timing import rewrite, table
from sorter.config.line import load_line
from sorter.control.machine import Machine
from sorter.core.items import GradedStretch, Place, Verdict
from sorter.core.status import State, View
from sorter.devices.profiles import load_profiles
from sorter.store.events import Stamp
from sorter.store.history import read_history
from sorter.store.totals import flatten
from sorter.store.writer import RunProgress, Writer
from sorter.virtual.line import VirtualLine
from sorter.virtual.line_file import write_line
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.piece import Piece
from sorter.virtual.product.stock import load_stock
from sorter.virtual.rig.rig import Rig, belt_for

MOST_MB, READY_WITHIN_S = 400, 3
FLAT_MB = 2.0
SAMPLES = 100
SPEED_MM_S, LOOK_MM, ITEMS_PER_LOOK, REJECTS_PER_LOOK = 1500, 150, 500, 5


class Usage(NamedTuple):
    """Proportional memory shares each page out among the processes that map it, so it can be added up."""

    resident_mb: float
    proportional_mb: float
    descriptors: int
    threads: int


def usage(pid):
    folder = Path(f"/proc/{pid}")
    kb = dict(line.split()[:2] for line in (folder / "smaps_rollup").read_text().splitlines())
    counts = (len(list((folder / name).iterdir())) for name in ("fd", "task"))
    return Usage(int(kb["Rss:"]) * 1024 / 1e6, int(kb["Pss:"]) * 1024 / 1e6, *counts)


def judge(marker, summary, series):
    """Compares each process's second fifth of the run with its last, and writes the table. Returns what has grown."""
    problems, rows = [], []
    for name, samples in series.items():
        fifth = len(samples) // 5
        early, late = (
            Usage(*map(median, zip(*part, strict=True))) for part in (samples[fifth : 2 * fifth], samples[-fifth:])
        )
        counts = f"{early.descriptors:g} to {late.descriptors:g}", f"{early.threads:g} to {late.threads:g}"
        rows.append([name, f"{early.resident_mb:.1f} to {late.resident_mb:.1f}", *counts])
        grown = late.descriptors > early.descriptors or late.threads > early.threads
        if grown or late.resident_mb > early.resident_mb + FLAT_MB:
            problems.append(f"{name} has grown.")
    figures = table(["Process", "Resident MB", "Descriptors", "Threads"], rows)
    print(text := f"{summary}\n\n{figures}")
    rewrite("performance.md", marker, text)
    return problems


class Port:
    def __init__(self, wire):
        self.wire, self.arrived, self.now_s = wire, b"", 0.0

    def write(self, data):
        self.wire.hear(data, self.now_s)

    def read(self):
        data, self.arrived = self.arrived, b""
        return data


def simulated(folder, items):
    """Every item is a verdict that control follows and counts. Only rejects are put on the rig as well."""
    plan, rng = RunPlan(speed_mm_s=SPEED_MM_S), random.Random(0)
    config = load_line(write_line(folder, plan, load_stock(None, None, 0)))
    view = View(plan.optics.width_mm, plan.optics.length_mm)
    rig = Rig(config, view.width_mm, belt_for(config))
    ports = {name: Port(wire) for name, wire in rig.wires.items()}
    machine, store = Machine(config, load_profiles(config), view, ports), Writer(folder, "soak", math.inf)
    now_s = saved_s = reported_mm = 0.0
    fed, removed, rejects, samples = 0, 0, [], []
    gc.disable()  # As in the control process, where a cycle is a leak.
    while fed < items or not machine.at_rest:
        for name, reply in rig.advance(now_s).items():
            ports[name].arrived += reply
        for port in ports.values():
            port.now_s = now_s
        if machine.state is State.STOPPED and not fed:
            machine.start()
        if rig.belt.at(now_s)[0] + view.length_mm / 2 > reported_mm + LOOK_MM:
            verdicts = []
            for n in range(min(ITEMS_PER_LOOK, items - fed)):
                place = Place(reported_mm + LOOK_MM * rng.random(), rng.uniform(3, view.width_mm - 3), 5, 5)
                verdicts.append(Verdict(place, "reject" if n < REJECTS_PER_LOOK else None, ""))
                if n < REJECTS_PER_LOOK:
                    rejects.append(Piece(place.belt_mm, place.across_mm, 2.5, "reject"))
                    rig.put(rejects[-1])
            machine.inspected(GradedStretch(reported_mm, reported_mm := reported_mm + LOOK_MM, verdicts), now_s)
            removed += sum(bool(piece.landed_in) for piece in rejects)
            rejects = [piece for piece in rejects if not piece.passed]
            if (fed := fed + len(verdicts)) * SAMPLES > len(samples) * items:
                samples.append(usage(os.getpid()))
            if verdicts and fed == items:
                machine.start(State.DRAINING)
        if now_s >= saved_s + 1 or machine.at_rest:
            saved_s = now_s
            store.save(RunProgress(Stamp(now_s, now_s, None), flatten(machine.counts), 0), [], 0, 0)
        if machine.fault:
            return [f"After {fed} items: {machine.fault}"]
        now_s = min(max(min(machine.step(now_s), rig.next_event_s), now_s + 5e-5), now_s + 0.01)
    store.save(RunProgress(Stamp(now_s, now_s, None), flatten(machine.counts), 0, True), [], 0, 0)
    store.close()
    counts = read_history(folder, 0)["lot"]["counts"]
    seen, accepted, ejected, missed = counts["seen"], counts["accepted"], counts["ejected"]["reject"], counts["missed"]
    summary = (
        f"{fed:,} items in {now_s:.0f} simulated seconds. The store counted {seen:,.0f} seen, "
        f"{accepted:,.0f} accepted, {ejected:,.0f} ejected and {missed:,.0f} missed. The nozzles removed {removed:,}."
    )
    add_up = seen == fed == accepted + ejected + missed and removed >= ejected
    grown = judge("soak-simulated", summary, {"control, store and rig": samples})
    return grown + ["The counts do not add up."] * (not add_up)


def family(pid):
    children = [each for path in Path(f"/proc/{pid}/task").glob("*/children") for each in path.read_text().split()]
    return [pid, *(each for child in children for each in family(int(child)))]


def real(folder, minutes):
    plan, stock = RunPlan(seconds=60 * minutes), load_stock(None, None, 0)
    with ExitStack() as stack:
        line = VirtualLine(stack, load_line(write_line(folder, plan, stock)), plan, stock)
        began_s = time.monotonic()
        line.daemon.launch()
        line.wait(lambda: line.ask("status") and line.state == "stopped", 60)
        ready_s = time.monotonic() - began_s
        line.ask("start")
        pids, series = line.daemon.pids, defaultdict(list)
        names = {pid: name for name, pid in pids.items()}
        for _ in range(SAMPLES):
            if line.wait(lambda: line.halted or line.daemon.pids != pids, plan.seconds / SAMPLES):
                return [str(line.daemon.failure("The line stopped, or a process was replaced"))]
            for pid in family(pids["supervisor"]):
                series[names.get(pid, "other")].append(usage(pid))
        counts = line.daemon.end()["counts"]
    totals = [Usage(*map(sum, zip(*moment, strict=True))) for moment in zip(*series.values(), strict=True)]
    most = Usage(*map(max, zip(*totals, strict=True)))
    summary = (
        f"{counts['seen']:,} items in {minutes:g} minutes, with {counts['missed']} missed. Ready in {ready_s:.1f} s. "
        f"At most {most.resident_mb:.0f} MB resident in all, or {most.proportional_mb:.0f} MB with shared pages "
        "counted once."
    )
    limits = {
        "It takes too much memory.": most.resident_mb > MOST_MB,
        "It starts too slowly.": ready_s > READY_WITHIN_S,
    }
    return judge("soak-real", summary, series) + [problem for problem, passed in limits.items() if passed]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("clock", choices=("simulated", "real"))
    parser.add_argument("--items", type=int, default=10_000_000)
    parser.add_argument("--minutes", type=float, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="sorter-") as folder:
        if options.clock == "real":
            problems = real(Path(folder), options.minutes)
        else:
            problems = simulated(Path(folder), options.items)
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
