"""Runs benchmarks, and writes their tables and plots into docs/performance.md.

    python -m benchmarks DATA [PART...]

DATA is the folder that holds the data sets. With no PART, all but `teaching-peers` run, which alone takes two hours.
Run nothing else on the computer meanwhile. The page names the command of each table that is no part of this one.
"""

import subprocess
import sys
from pathlib import Path

from benchmarks import (
    apples,
    belt,
    calibration,
    carriers,
    colour,
    consoles,
    detect,
    footage,
    grade,
    line,
    outlet_search,
    overhead,
    scaling,
    sorting,
    teaching,
    unknown,
    waits,
)
from benchmarks.timing import rewrite


def recorder(data):
    command = [sys.executable, "-m", "benchmarks.recorder", "live"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


PARTS = {
    **{part.__name__: line.with_corn(part) for part in (line.fast, line.top, line.light, line.close)},
    "sorting": sorting.measure,
    "carriers": lambda data: carriers.measure(),
    "apples": apples.measure,
    "footage": footage.measure,
    "colour": colour.measure,
    "unknown": unknown.measure,
    "teaching": teaching.measure,
    "teaching-peers": lambda data: teaching.measure(data, "peers"),
    "grade": lambda data: grade.measure(),
    "belt": belt.measure,
    "overhead": overhead.measure,
    "consoles": lambda data: consoles.measure(),
    "outlets": lambda data: outlet_search.measure(),
    "calibration": lambda data: calibration.measure(data / "corn-kernels"),
    "recorder": recorder,
    "detect": detect.measure,
    "waits": waits.measure,
    "scaling": scaling.measure,
}


def main(data, *names):
    if strangers := set(names) - set(PARTS):
        sys.exit(f"There is no part {', '.join(strangers)}. Choose from {', '.join(PARTS)}.")
    for name in names or [each for each in PARTS if each != "teaching-peers"]:
        print(tables := PARTS[name](Path(data).absolute()), end="\n\n", flush=True)
        rewrite("performance.md", name, tables)


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
