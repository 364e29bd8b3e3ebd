import random

import pytest

from sorter.core.items import GradedStretch, Place, Verdict
from sorter.grade.allowance import Allowance
from sorter.grade.grader import grade_all
from sorter.virtual.product.piece import Piece
from tests.control.simulation import Simulation
from tests.grade.recipes import routes_of, seed
from tests.lines import make_line

ROUTES = routes_of('[allowance]\npercent = 2\nclasses = "bruise"\nmargin_percent = 0')


def feed(allowance, from_mm, count, minor_share, rng):
    """The verdicts in belt order. Each look reports its items in no order."""
    verdicts = []
    for first in range(from_mm, from_mm + count, 50):
        names = rng.choices(["bruise", "rot", "white"], [minor_share, 0.05, 0.95 - minor_share], k=50)
        items = [seed(belt_mm=first + n, **{name: 1}) for n, name in enumerate(names)]
        rng.shuffle(items)
        verdicts += grade_all(items, ROUTES, allowance)
    return sorted(verdicts)


def shares(verdicts):
    """Of minor defects in the bin, after each item that lands there."""
    minor, found = 0, []
    for verdict in (each for each in verdicts if each.outlet is None):
        assert verdict.label != "rot"
        minor += verdict.label == "bruise"
        found.append(minor / (len(found) + 1))
    return found


@pytest.mark.parametrize("minor_share", [0.01, 0.03, 0.3])
def test_a_lot_is_within_its_allowance_whenever_it_ends_and_uses_it(minor_share):
    found = shares(feed(Allowance(), 0, 5000, minor_share, random.Random(1)))
    assert max(found) <= 0.02 and found[-1] > 0.75 * min(minor_share, 0.02)


def test_the_margin_keeps_a_share_back_and_a_few_items_besides():
    routes, allowance = routes_of('[allowance]\npercent = 5\nclasses = "bruise"'), Allowance()
    verdicts = grade_all([seed(white=1)] * 250 + [seed(belt_mm=1, bruise=1)] * 20, routes, allowance)
    assert sum(each.outlet is None for each in verdicts[250:]) == 10 - 4


def test_a_new_lot_inherits_no_room_and_pays_for_what_is_still_on_the_belt():
    allowance, rng = Allowance(), random.Random(2)
    feed(allowance, 0, 2000, 0, rng)
    on_the_belt = feed(allowance, 2000, 100, 0.1, rng)
    allowance.new_lot(in_bin_mm=1999.5)
    later = feed(allowance, 2100, 2000, 0.1, rng)
    assert shares(on_the_belt)[-1] > 0.05 and max(shares(later)) <= 0.02
    assert 0.018 < shares(on_the_belt + later)[-1] <= 0.02


@pytest.mark.parametrize(("share", "neighbour_lands_in"), [(None, None), (4, "reject")])
def test_a_recipe_sets_the_width_of_its_pulses(tmp_path, share, neighbour_lands_in):
    line = Simulation(make_line(tmp_path))
    bad, good = Piece(500, 103, 5, "reject"), Piece(517, 103, 5, None)
    for piece in (bad, good):
        line.rig.put(piece)
    line.machine.inspected(GradedStretch(0, 0, [Verdict(Place(500, 103, 10, 10), "reject", "")], 0, share), line.now_s)
    line.run_to(1000)
    assert (bad.landed_in, good.landed_in) == ("reject", neighbour_lands_in)
