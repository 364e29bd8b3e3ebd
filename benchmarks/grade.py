"""Sort to grade: the real grader and control loop against the virtual line, on a supplied clock.

A stand-in names the items. Everything is counted in the bins, by the virtual line.
"""

import random
import tempfile
from itertools import accumulate
from pathlib import Path

from benchmarks.timing import table
from sorter.config.recipe import load_recipe, route
from sorter.core.items import Inspected, Item, Place
from sorter.grade.allowance import Allowance
from sorter.grade.grader import grade_stretch
from sorter.virtual.product.piece import Piece
from tests.control.simulation import VIEW, Simulation
from tests.lines import make_line

ITEMS, SEVERE_SHARE, ALLOWANCE_PERCENT = 6000, 0.04, 3
NAMES = ("good", "minor", "severe")
RECIPE = 'model = "stand-in"\nkeep_only = "good"\n'
_CELL_MM, _FILLED = 16, 0.5


class GradedLine(Simulation):
    def __init__(self, config, recipe, minor_share, overlooked_share):
        self.routes = route(*load_recipe(Path("recipe.toml"), recipe), NAMES, 0.75, ["reject"], "reject")
        self.allowance, self.coming, self.truth = Allowance(), [], []
        super().__init__(config)
        rng, columns = random.Random(0), int(VIEW.width_mm // _CELL_MM)
        for cell in sorted(rng.sample(range(int(ITEMS / _FILLED)), ITEMS)):
            row, column = divmod(cell, columns)
            belt_mm, across_mm = ((each + 0.5) * _CELL_MM + rng.uniform(-3, 3) for each in (row + 20, column))
            (name,) = rng.choices(NAMES, [1 - minor_share - SEVERE_SHARE, minor_share, SEVERE_SHARE])
            named = "good" if rng.random() < overlooked_share and name == "minor" else name
            self.rig.put(piece := Piece(belt_mm, across_mm, 5, None))
            self.truth.append((piece, name))
            self.coming.append(Item(Place(belt_mm, across_mm, 10, 10), tuple(float(each == named) for each in NAMES)))
        self.truth.sort(key=lambda each: each[0].belt_mm)

    def _look(self):
        from_mm, to_mm = self._reported_mm, self.belt_mm + self.report_at_mm
        if to_mm >= from_mm + 100:
            items = [each for each in self.coming if from_mm <= each.place.belt_mm < to_mm]
            self.machine.inspected(
                grade_stretch(Inspected(from_mm, to_mm, items), self.routes, self.allowance), self.now_s
            )
            self._reported_mm = to_mm

    def good_bin(self):
        self.run_to(self.truth[-1][0].belt_mm + 500)
        assert all(piece.passed for piece, _ in self.truth)
        return [name for piece, name in self.truth if piece.landed_in is None]


def measure():
    rows = []
    to_grade = f'{RECIPE}[allowance]\npercent = {ALLOWANCE_PERCENT}\nclasses = "minor"\n'
    with tempfile.TemporaryDirectory() as folder:
        config = make_line(Path(folder))
        for minor_share, overlooked_share in ((0.02, 0), (0.05, 0), (0.15, 0), (0.05, 0.05), (0.15, 0.02)):
            plain = GradedLine(config, RECIPE, minor_share, overlooked_share).good_bin()
            graded = GradedLine(config, to_grade, minor_share, overlooked_share).good_bin()
            shares = [minor / n for n, minor in enumerate(accumulate(name == "minor" for name in graded), 1)]
            over = [n for n, share in enumerate(shares, 1) if share > ALLOWANCE_PERCENT / 100]
            worst = f"{max(shares):.2%}" + (f", and within from item {over[-1] + 1} on" if over else "")
            cells = [f"{minor_share:.0%}", f"{overlooked_share:.0%}", f"{len(plain) / ITEMS:.1%}"]
            cells += [f"{len(graded) / ITEMS:.1%}", f"{shares[-1]:.2%}", worst]
            rows.append([*(cell.replace("%", " %") for cell in cells), graded.count("severe")])
    heads = ["Minor in the feed", "Taken for good", "Yield, ejecting all", "Yield, to grade", "Minor in the bin"]
    return table([*heads, "At worst", "Severe in the bin"], rows)
