"""Real belts and real rice, with no model and no setting but the facts of each machine."""

import numpy as np

from benchmarks.timing import table
from tests.vision.footage import eggs, packets, peanuts, rice


def measure(data):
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
        within = np.sum(np.abs(found - true) <= np.maximum(0.02 * true, 1))
        grains.append([f"{np.median(true):.0f} px", f"{within} of {len(true)}"])
    tables = (
        table(["Footage", "Items", "With a verdict of their own", "Verdicts on nothing"], belts),
        table(["A grain's usual length", "`long_mm` within 2 % or 1 px"], grains),
    )
    return "\n\n".join(tables)
