"""Merges the views of real apples.

`apples` holds `healthy` and `defect`, each with a folder of Fruits-360 pictures for each apple. Five pictures of one
turn, at twice their size, ride through the example roller line. Each picture then rides through alone.
"""

from benchmarks.timing import table
from tests.vision.real_apples import BACKDROPS, VIEWS, grade, is_graded, one_turn


def measure(data):
    rows = []
    for backdrop in BACKDROPS:
        for label in ("defect", "healthy"):
            fruit = [one_turn(folder) for folder in sorted((data / "apples" / label).iterdir())]
            merged = grade(fruit, backdrop)
            alone = grade([[view] * VIEWS for views in fruit for view in views], backdrop)
            once = sum(len(cup) == 1 for cup in merged)
            ungraded = sum(not all(map(is_graded, cup)) for cup in merged)
            removed, by_one = (sum(any(each.outlet for each in cup) for cup in cups) for cups in (merged, alone))
            rows.append([backdrop, f"{len(fruit)} {label}", once, ungraded, removed, f"{by_one / VIEWS:.1f}"])
    return table(["Rollers", "Apples", "One verdict", "Not graded", "Removed, merged", "Removed, by one view"], rows)
