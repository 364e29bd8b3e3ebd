"""Runs the benchmarks, and writes their tables and plots into docs/performance.md. It takes about half an hour.

    python -m benchmarks DATA [PART...]

DATA is the folder that holds corn-kernels, coffee-beans, rice and apples. Run nothing else on the computer meanwhile.
"""

import sys
from pathlib import Path

from benchmarks import belt, carriers, colour, detect, line, scaling, sorting, teaching, unknown, waits
from benchmarks.timing import rewrite

PARTS = {
    "belt": belt.measure,
    **{part.__name__: line.with_corn(part) for part in (line.fast, line.close, line.light, line.top)},
    "sorting": sorting.measure,
    "colour": colour.measure,
    "unknown": unknown.measure,
    "teaching": teaching.measure,
    "carriers": lambda data: carriers.measure(),
    "detect": detect.measure,
    "waits": waits.measure,
    "scaling": scaling.measure,
}


def main(data, *names):
    if strangers := set(names) - set(PARTS):
        sys.exit(f"There is no part {', '.join(strangers)}. Choose from {', '.join(PARTS)}.")
    for name in names or PARTS:
        print(tables := PARTS[name](Path(data).absolute()), end="\n\n", flush=True)
        rewrite("performance.md", name, tables)


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
