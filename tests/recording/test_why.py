from pathlib import Path

import pytest

from sorter.config.recipe import load_recipe, route
from sorter.core.items import Finding, Item, Place
from sorter.grade.allowance import Allowance
from sorter.grade.grader import grade
from sorter.recording.why import ItemRecord, deciding_rule, item_picture
from tests import carriers

NAMES, PLACE = ("good", "cracked", "mouldy", "clean"), Place(0, 0, 10, 10)
RECIPE = """model = "any"
keep_only = ["good", "clean"]
[classes]
cracked = "reject"
[[rule]]
max_size_mm = 5
outlet = "reject"
[allowance]
percent = 2
classes = ["cracked"]
"""


@pytest.mark.parametrize(
    ("item", "rule"),
    [
        (Item(Place(0, 0, 4, 4), (1, 0, 0, 0)), '[[rule]] outlet = "reject", max_size_mm = 5.0'),
        (Item(PLACE, (0, 1, 0, 0)), '[classes] cracked = "reject", and [allowance] percent = 2'),
        (Item(PLACE, (0, 0, 1, 0)), 'keep_only = ["good", "clean"]'),
        (Item(PLACE, (0, 0, 0, 1)), 'keep_only = ["good", "clean"]'),
        (Item(PLACE, (0.5, 0, 0.4, 0)), 'unknown = "reject", for what has no name or is under confidence = 0.75'),
        (Item(PLACE, (), seen_whole=False), "line.reject_outlet, which takes whatever cannot be graded"),
        (Item(PLACE, (), findings=(Finding(2, 0.3, 1, 1),)), "confidence = 0.75, which no finding reaches"),
    ],
)
def test_the_part_of_the_recipe_that_decided_is_named(item, rule):
    routes = route(*load_recipe(Path("any.toml"), RECIPE), NAMES, 0.75, ["reject"], "reject")
    about = {"path": "any.toml", "text": RECIPE, "confidence": 0.75, "rules": [each.title for each in routes.rules]}
    assert deciding_rule(ItemRecord(item, grade(item, routes, Allowance()), about)) == rule


def test_a_fruit_is_pictured_from_each_side(tmp_path):
    fruit = carriers.piece("rollers", 3)
    film = carriers.Film("rollers", [fruit], carriers.pulses("rollers", 0, 6))
    strip = item_picture(
        Place(fruit.belt_mm, fruit.across_mm, 80, 80), carriers.carrier_line(tmp_path, "rollers"), film
    )
    assert strip.shape[1] >= 2.9 * strip.shape[0] and not film.held
