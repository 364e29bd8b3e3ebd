"""The real daemon on the virtual line, in real time, while a new engine is opened and swapped in again and again.

python -m benchmarks.changeover [SECONDS]
"""

import itertools
import sys
import threading
import time
from contextlib import suppress

from benchmarks.timing import resident_mb
from sorter.core.errors import Fault
from sorter.recipes.client import Recipes
from sorter.virtual.demo import run_demo
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock

_EVERY_S = 3


def main(seconds=30):
    changes_s, sizes_mb, started = [], [], threading.Event()

    def change(line):
        recipes, vision = Recipes(line.config), line.status["pids"]["vision"]
        text = recipes.text()
        with suppress(Fault, OSError):  # The daemon has ended.
            for number in itertools.count():
                sizes_mb.append(round(resident_mb(vision)))
                time.sleep(_EVERY_S)
                began_s = time.monotonic()
                # An engine is trusted for one confidence, so each change opens another.
                recipes.use("changing", f"confidence = {0.75 + (number + 1) % 2 / 1000}\n{text}")
                changes_s.append(round(time.monotonic() - began_s, 1))

    def watch(line):
        if line.now.fed and line.status and not started.is_set():
            started.set()
            threading.Thread(target=change, args=(line,), daemon=True).start()

    outcome = run_demo(RunPlan(seconds=float(seconds)), load_stock(None, None, 0), watch)
    print(f"{len(changes_s)} changes took {changes_s} s. Vision's MB before and after each: {sizes_mb}.")
    print(outcome.score)
    print(outcome.daemon["counts"], *(each for each in outcome.log if "changed" not in each), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
