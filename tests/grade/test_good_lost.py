from pathlib import Path

import pytest

from sorter.config.recipe import load_recipe, route
from sorter.core.errors import InputError
from sorter.core.items import Item, Place
from sorter.grade.grader import grade
from sorter.grade.rulings import rule_on


def routes(top="", end="", taught=True):
    text = f'model = "m.onnx"\n{top}\n[classes]\ngood = "accept"\nbroken = "seconds"\n{end}'
    return route(*load_recipe(Path("r.toml"), text), ("good", "broken"), 0.5, ["reject", "seconds"], "reject", taught)


def sent(scores, *recipe):
    verdict = grade(Item(Place(0, 0, 5, 5), scores), routes(*recipe))
    return verdict.outlet, verdict.label


def test_giving_up_more_only_ever_ejects_more():
    outlets = [sent((0.4, 0.6), f"good_lost_percent = {percent}")[0] for percent in (0.1, 1, 2, 20)]
    assert outlets == [None, None, "seconds", "seconds"]
    assert sent((0.6, 0.4)) == (None, "good") and sent((0.6, 0.4), "good_lost_percent = 5") == ("seconds", "broken")


def test_what_no_class_accounts_for_is_unfamiliar_and_goes_to_no_second_grade():
    assert sent((0.1, 0.3)) == ("reject", "unfamiliar")


def test_a_rule_moves_a_class_but_not_the_threshold():
    rule = '[[rule]]\nclasses = ["good"]\noutlet = "accept"'
    assert sent((0.6, 0.4), "good_lost_percent = 5", rule) == ("seconds", "broken")


@pytest.mark.parametrize("outlet", ["reject", "seconds"])
def test_a_rule_for_good_product_takes_all_that_the_loss_calls_good(outlet):
    rule = f'[[rule]]\nclasses = ["good"]\nmax_size_mm = 6\noutlet = "{outlet}"'
    assert sent((0.3, 0.7), "good_lost_percent = 0.5") == (None, "good")
    assert sent((0.3, 0.7), "good_lost_percent = 0.5", rule) == (outlet, "good")


def test_a_defect_is_minor_only_if_the_item_would_pass_without_it():
    allowing = routes("good_lost_percent = 10", '[allowance]\npercent = 5\nclasses = ["broken"]')
    minor = [rule_on(Item(Place(0, 0, 5, 5), scores), allowing)[3] for scores in ((0, 0.55), (0.3, 0.65))]
    assert minor == [False, True]


@pytest.mark.parametrize(("key", "taught"), [("confidence = 0.8", True), ("good_lost_percent = 2", False)])
def test_the_other_kind_of_model_s_control_is_refused(key, taught):
    with pytest.raises(InputError, match=r"toml:2: .* in its place"):
        routes(key, taught=taught)
