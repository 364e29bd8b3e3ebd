"""What the real daemon makes of drawn cobs and apples on the virtual line, in real time. It takes under 5 minutes.

python -m benchmarks.carriers [SECONDS]
"""

import sys
from dataclasses import replace

from benchmarks.timing import table
from sorter.virtual.carrier_plan import carrier_plan, example_carriage
from sorter.virtual.demo import DemoResult, run_demo
from sorter.virtual.effects import MILD
from sorter.virtual.product.flaws import SMALLEST_PX
from sorter.virtual.product.stock import load_stock

SEED = 101  # No model was trained or tuned on this one's items.


def run(kind: str, rate_hz: float, speed_mm_s: float, seconds: float, **changes: float) -> DemoResult:
    """Half of the items are defective, and half of those are of the hardest sort."""
    stock = load_stock(None, None, SEED, kind)
    carriage = replace(example_carriage(kind, stock.recipe), hardest=0.5, **changes)
    plan = replace(carrier_plan(carriage, speed_mm_s, rate_hz), defect_share=0.5, seconds=seconds, seed=SEED)
    outcome = run_demo(replace(plan, feeder="none", effects=MILD).exposed_briefly(), stock, lambda line: None)
    print(*outcome.warnings, sep="\n", file=sys.stderr)
    return outcome


def shares(outcome: DemoResult) -> dict[str, list[bool]]:
    pieces = [(piece, piece.load, outcome.verdicts.get(index)) for index, piece in enumerate(outcome.pieces)]
    defective = [(piece.landed_in == piece.belongs_in, load) for piece, load, _ in pieces if load and load.flaws]
    return {
        "In the right bin": [piece.landed_in == piece.belongs_in for piece, _, _ in pieces],
        "Defective, at their own outlet": [right for right, _ in defective],
        f"With a single defect of {SMALLEST_PX} px": [
            right for right, load in defective if [flaw.size_px for flaw in load.flaws] == [SMALLEST_PX]
        ],
        "With a single defect, in one view only": [right for right, load in defective if load.one_view],
        "Good, looked at, and lost": [bool(p.landed_in) for p, _, verdict in pieces if verdict and not p.belongs_in],
        "With no verdict, and ejected": [piece.landed_in == "reject" for piece, _, verdict in pieces if not verdict],
        "Not where their own verdict sent them": [p.landed_in != it["outlet"] for p, _, it in pieces if it],
        "Passed uninspected": [index < outcome.score.uninspected_passed for index in range(len(pieces))],
    }


def measure(seconds: float = 102) -> str:
    runs = {
        "Trays, 10 a second": shares(run("trays", 10, 1020, seconds)),
        "The same, with 5 % of pulses wrong": shares(run("trays", 10, 1020, seconds, bad_triggers=0.05)),
        "Rollers in two lanes, 20 a second": shares(run("rollers", 20, 990, seconds / 2)),
    }

    def cell(results: list[bool]) -> str:
        return f"{sum(results):,} of {len(results):,} ({sum(results) / len(results):.1%})" if results else ""

    titles = next(iter(runs.values()))
    return table(["", *runs], [[title, *(cell(each[title]) for each in runs.values())] for title in titles])


if __name__ == "__main__":
    print(measure(*map(float, sys.argv[1:])))
