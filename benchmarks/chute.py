"""The real daemon on the virtual chute, with 64 lanes and two cameras. Exits 1 if it misses its goal.

    python -m benchmarks.chute [--slower N] [--seeds N] [--seconds S]

It writes its table into docs/performance.md. With --slower, the same items come N times as slowly, and it only prints.
"""

import argparse
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from benchmarks.timing import cpu_s_of, rewrite, table
from sorter.virtual.chute_plan import chute_plan, on_a_chute
from sorter.virtual.demo import run_demo
from sorter.virtual.effects import MILD
from sorter.virtual.product.stock import load_stock

HEADS = (
    "Seed",
    "Fed a second",
    "Rejects removed",
    "Of those on one side",
    "Good lost",
    "Passed unseen",
    "CPU µs an item",
)


class CpuWhileFed:
    """Each of the daemon's processes, from the first item fed to the last."""

    def __init__(self):
        self.samples = []

    def __call__(self, line):
        if line.now.fed > (self.samples[-1][0] if self.samples else 0):
            with suppress(OSError):
                self.samples.append((line.now.fed, {name: cpu_s_of(pid) for name, pid in line.daemon.pids.items()}))

    def __str__(self):
        (first, before), (last, after), spent_s = self.samples[0], self.samples[-1], Counter()
        for name in before.keys() & after.keys():
            kind = name.partition(".")[0]
            spent_s[kind if kind in ("vision", "control") else "others"] += after[name] - before[name]
        return ", ".join(f"{name} {1e6 * each / (last - first):.0f}" for name, each in spent_s.most_common())


def run(plan, seed):
    """Returns its row, and whether it met the goal."""
    cpu = CpuWhileFed()
    outcome = run_demo(replace(plan, seed=seed), load_stock(None, None, seed, "chute"), cpu)
    print(*outcome.warnings, outcome.good_lost, sep="\n", file=sys.stderr)
    score = outcome.score
    rate_hz, removed = score.items / plan.seconds, score.defects_ejected / score.defects
    one_sided, lost = score.one_sided_ejected / score.one_sided, score.good_ejected / (score.items - score.defects)
    met = rate_hz > 0.95 * plan.rate_hz and min(removed, one_sided) >= 0.97 and lost < 0.03
    shares = (f"{each:.1%}" for each in (removed, one_sided, lost))
    return [seed, f"{rate_hz:,.0f}", *shares, score.uninspected_passed, str(cpu)], met and not score.uninspected_passed


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--slower", type=float, default=1)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10)
    options, full = parser.parse_args(), chute_plan()
    plan = chute_plan(full.speed_mm_s / options.slower, full.rate_hz / options.slower).exposed_briefly()
    plan = replace(plan, seconds=options.seconds, effects=on_a_chute(MILD))
    rows, met = zip(*(run(plan, seed) for seed in range(1, options.seeds + 1)), strict=True)
    print(text := table(HEADS, rows))
    if options.slower == 1:
        rewrite("performance.md", "chute", text)
    sys.exit(0 if all(met) else "The goal was not met.")


if __name__ == "__main__":
    main()
