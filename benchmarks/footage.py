"""Real belts and real rice, with no model and no setting but the facts of each machine.

    python -m benchmarks.footage DATA

The places of the eggs and the packets are model-labelled.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.timing import table
from tests.vision.footage import eggs, packets, peanuts, rice


def measure(data):
    data = Path(data)
    counts = {
        "Peanuts": peanuts(data),
        "Peanuts, as line-scan blocks": peanuts(data, scan="line"),
        "Packets": packets(data),
        "Eggs": eggs(data),
    }
    belts = [[name, *map(str, each)] for name, each in counts.items()]
    grains = []
    for zoom in (1, 0.4, 0.2):
        true, found = rice(data, 300, zoom)
        errors = np.abs(found - true)
        within = np.mean(errors <= np.maximum(0.02 * true, 1))
        grains.append([f"{np.median(true):.0f}", f"{within:.1%}", f"{np.median(errors):.2f}", f"{errors.max():.2f}"])
    heads = ["Usual length, px", "Within 2 % or 1 px", "Median error, px", "Largest"]
    return "\n\n".join([table(["Belt", "Items", "With a verdict of their own", "Others"], belts), table(heads, grains)])


if __name__ == "__main__":
    print(measure(sys.argv[1]))
