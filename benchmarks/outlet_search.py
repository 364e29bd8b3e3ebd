"""The outlets' step at many hidden machines, in simulated time: its worst errors, and how many passes it takes.

Each is half to four times as far as its line file says, up to 60 ms late, and wired either way round.
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.timing import table
from tests.commission.calibrate.simulated_machine import FLIGHT, Habits, SimulatedMachine, errors, hidden
from tests.lines import make_line

MACHINES = 10
CAMERA = {"camera": {"source": "virtual"}}
CASES = {
    "Air": ("drawn-corn", {}, Habits()),
    "Air, one answer wrong": ("drawn-corn", {}, Habits(wrong_at=(0,))),
    "Air that reaches 3 mm, pieces that wander 0.5 mm": ("drawn-corn", {}, Habits(reach_mm=3, wander_mm=0.5)),
    "Air after a flight, at 515 and 1358 mm/s": ("drawn-corn", FLIGHT, Habits()),
    "A pusher on trays": ("drawn-cobs", CAMERA, Habits()),
    "Gates on two lanes of rollers": ("drawn-apples", CAMERA | {"outlet": {}}, Habits()),
    "Air from modules with a scan of 19.7 ms": ("drawn-corn", {}, Habits()),
}
HIDDEN_KEYS = {"Air from modules with a scan of 19.7 ms": {"scan_ms": 19.7}}


def measure():
    rows = []
    for number, (name, (model, tables, habits)) in enumerate(CASES.items()):
        passes, found = [], []
        for seed in range(1000 * number, 1000 * number + MACHINES):
            with tempfile.TemporaryDirectory() as folder:
                stated = make_line(Path(folder), model, **tables)
                wrong_at = (1 + seed % 16,) if habits.wrong_at else ()
                true = hidden(stated, seed, **HIDDEN_KEYS.get(name, {}))
                machine = SimulatedMachine(stated, true, seed, replace(habits, wrong_at=wrong_at, goes_on=True))
                found.append(errors(machine.calibrate(), true))
                passes.append(machine.passes())
        worst = [max(getattr(each, key) for each in found) for key in ("distance_mm", "delay_ms", "lanes_mm")]
        cells = f"{median(passes):g}, {max(passes)}", *map("{:.2f} {}".format, worst, ("mm", "ms", "mm"))
        rows.append([name, *cells])
    return table(["Outlet", "Passes, median and most", "Worst distance", "Worst delay", "Worst lane edge"], rows)
