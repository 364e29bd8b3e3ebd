from pathlib import Path

import pytest

from sorter.config.recipe import check_whole_items, load_recipe, route
from sorter.core.errors import InputError
from sorter.core.items import Finding, Item, Place
from sorter.grade.allowance import Allowance
from sorter.grade.grader import grade
from tests.grade.recipes import NAMES, routes_of, seed


def apple(*findings, size_mm=70):
    found = tuple(Finding(NAMES.index(name), (*score, 0.9)[0], mm, mm) for name, mm, *score in findings)
    return Item(Place(0, 0, size_mm, size_mm), (), findings=found)


def rule(**keys):
    return "[[rule]]\n" + "".join(f"{key} = {value!r}\n".replace("True", "true") for key, value in keys.items())


def told(item, routes, allowance=None):
    verdict = grade(item, routes, allowance)
    return verdict.outlet, verdict.label, verdict.reason


def test_every_verdict_has_a_label_and_a_reason():
    routes = routes_of()
    assert told(seed(white=0.5, yellow=0.4), routes) == (None, "white", "white 0.50")
    assert told(seed(white=0.5, rot=0.4), routes) == ("reject", "unsure", "not sure: white 0.50")
    assert told(seed(), routes) == ("reject", "unknown", "unknown object")
    assert told(seed(white=1)._replace(seen_whole=False), routes) == ("reject", "unseen", "never seen whole")
    assert told(apple(), routes) == told(apple(("rot", 5, 0.3)), routes) == (None, "clean", "clean")


def test_an_item_that_may_well_be_a_reject_is_not_accepted():
    assert told(seed(white=0.8, rot=0.79), routes_of()) == ("reject", "ambiguous", "white 0.80, but rot 0.79")
    assert grade(seed(white=0.8, rot=0.79), routes_of(rule(classes="white", outlet="accept"))).outlet == "reject"
    assert grade(seed(white=0.8, yellow=0.79, rot=0.1), routes_of()).outlet is None


def test_of_several_findings_the_class_listed_first_wins():
    assert told(apple(("white", 9), ("bruise", 9), ("scab", 2)), routes_of()) == (
        "seconds",
        "scab",
        "scab 0.90, 2.0 mm",
    )
    assert grade(apple(("scab", 9), ("rot", 2)), routes_of()).outlet == "reject"


def test_the_first_rule_that_matches_decides():
    suspect = rule(name="any rot", classes="Rot", min_confidence=0.1, outlet="reject")
    large = rule(classes=["white", "yellow"], min_size_mm=12, outlet="large")
    item = seed(14, white=0.8, rot=0.2)
    assert told(item, routes_of(suspect + large)) == ("reject", "rot", 'rule "any rot": rot 0.20')
    assert told(item, routes_of(large + suspect)) == ("large", "white", "rule 1: white 0.80, item 14.0 mm")
    assert grade(seed(11, white=0.95, rot=0.05), routes_of(suspect + large)).outlet is None


def test_size_rejects_anything_but_grades_only_sound_product():
    routes = routes_of(rule(max_size_mm=5, outlet="reject") + rule(min_size_mm=60, outlet="large"))
    items = [seed(4, white=1), seed(4, scab=1), seed(61, white=1), seed(61, scab=1), seed(61), seed(0, white=1)]
    assert [grade(item, routes).outlet for item in items] == ["reject", "reject", "large", "seconds", "reject", None]
    assert [grade(item, routes).outlet for item in (apple(), apple(("scab", 3)))] == ["large", "seconds"]


def test_findings_are_graded_by_size_count_and_area():
    routes = routes_of(
        rule(classes="scab", min_count=3, outlet="reject")
        + rule(min_area_percent=10, outlet="reject")
        + rule(classes="bruise", max_defect_mm=4, outlet="accept")
    )
    assert told(apple(*[("scab", 2)] * 3), routes) == ("reject", "scab", "rule 1: scab 0.90, 2.0 mm, 3 found")
    assert told(apple(("scab", 35)), routes)[2] == "rule 2: scab 0.90, 35.0 mm, 25.0 % of the area"
    assert told(apple(("bruise", 4)), routes) == (None, "bruise", "rule 3: bruise 0.90, 4.0 mm")
    assert [grade(apple(*[each] * 2), routes).outlet for each in (("scab", 2), ("bruise", 4.1))] == [
        "seconds",
        "reject",
    ]


@pytest.mark.parametrize("outlet", ["accept", "seconds"])
def test_a_rule_never_excuses_a_finding_that_it_does_not_name(outlet):
    routes = routes_of(rule(classes="bruise", max_defect_mm=4, outlet=outlet))
    assert told(apple(("bruise", 2), ("rot", 1)), routes)[:2] == ("reject", "rot")
    assert told(apple(("bruise", 2), ("bruise", 9)), routes) == ("reject", "bruise", "bruise 0.90, 9.0 mm")


@pytest.mark.parametrize("outlet", ["accept", "seconds"])
def test_a_rule_never_excuses_a_seed_that_is_more_likely_something_worse(outlet):
    routes = routes_of(rule(classes="yellow", min_confidence=0.2, outlet=outlet))
    worse = [seed(yellow=0.2, rot=0.8), seed(yellow=0.3, rot=0.35, bruise=0.35), seed(yellow=0.8, rot=0.95)]
    assert [grade(item, routes).outlet for item in worse] == ["reject"] * 3
    assert grade(seed(yellow=0.3, white=0.5, rot=0.2), routes).reason == "rule 1: yellow 0.30"


def test_a_seed_that_scores_higher_as_a_severe_defect_is_not_minor():
    routes = routes_of(rule(classes="bruise", outlet="reject", minor=True) + "[allowance]\npercent = 5\n")
    (allowance := Allowance()).earn(100)
    assert [grade(seed(bruise=0.8, rot=rot), routes, allowance).outlet for rot in (0.1, 0.95)] == [None, "reject"]


def test_a_rule_on_any_defect_does_not_count_a_stalk():
    text = 'model = "m"\n[classes]\nhealthy = "accept"\nrusset = "accept"\n' + rule(min_count=2, outlet="reject")
    routes = route(*load_recipe(Path("r.toml"), text), ("healthy", "russet"), 0.75, ["reject"], "reject")
    fruit = [apple()._replace(findings=(Finding(index, 0.9, 9, 9),) * 2) for index in (0, 1)]
    assert [grade(item, routes).outlet for item in fruit] == [None, "reject"]


def test_keep_only_rejects_the_other_varieties():
    for routes, scab in (
        (routes_of(top='keep_only = "White"'), "seconds"),
        (routes_of("", 'keep_only = "white"', ""), "reject"),
    ):
        assert routes.outlets == (None, "reject", scab, "reject", "reject")
        assert grade(seed(white=0.6, yellow=0.4), routes).outlet == "reject"


def test_only_what_is_surely_minor_and_no_more_uses_the_allowance():
    small = rule(classes="scab", max_defect_mm=5, outlet="seconds", minor=True) + rule(max_size_mm=5, outlet="reject")
    routes, allowance = routes_of(small + '[allowance]\npercent = 5\nclasses = "bruise"\n'), Allowance()
    allowance.earn(100)
    assert told(seed(bruise=0.9), routes, allowance) == (None, "bruise", "bruise 0.90, within the lot's allowance")
    passing = [apple(("scab", 4)), apple(("scab", 4), ("bruise", 9))]
    severe = [seed(bruise=0.5, rot=0.45), seed(4, bruise=1), seed(), apple(("scab", 6)), apple(("scab", 4), ("rot", 1))]
    assert [grade(item, routes, allowance).outlet is None for item in passing + severe] == [True] * 2 + [False] * 5
    assert told(seed(bruise=0.9), routes, Allowance())[::2] == ("reject", "bruise 0.90, over the lot's allowance")


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (rule(classes="scap", outlet="reject"), 'r.toml:10: rule.classes: .* as "scap". Did you mean "scab"'),
        (rule(classes="scab", outlet="second"), 'r.toml:11: rule.outlet: .* Did you mean "seconds"'),
        ('[[rule]]\nclass = "scab"\noutlet = "reject"', 'r.toml:10: rule.class: .* Did you mean "classes"'),
        ('[rule]\nclasses = "scab"\noutlet = "reject"', "r.toml:9: rule: .*double brackets"),
        (rule(outlet="reject"), "r.toml:9: rule: this rule would match every item"),
        (rule(max_size_mm=5, outlet="accept"), "needs classes"),
        (rule(min_size_mm=9, max_size_mm=5, outlet="reject"), "write two rules"),
        (rule(max_size_mm="5 mm", outlet="reject"), "r.toml:10: rule.max_size_mm: '5 mm' is not allowed"),
        (rule(classes="rot", min_confidence=30, outlet="reject"), "such as 0.75 for 75 %"),
        (rule(classes="rot", minor=True, outlet="reject"), r"needs an \[allowance\]"),
        ("[allowance]\npercent = 2", "nothing is minor"),
        ('[allowance]\npercent = 2\nclasses = "white"', '"white" is accepted without limit'),
        ("speed_mm_s = 200", "speed_mm_s is a key of the whole recipe. Move it to the top"),
        ('unknown = "accept"', "r.toml:9: classes.unknown: .* Move it to the top"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_remedy(tables, message):
    with pytest.raises(InputError, match=message):
        routes_of(tables)


def test_a_belt_line_refuses_a_rule_on_parts_of_items(tmp_path):
    text = 'model = "m"\nkeep_only = "white"\n' + rule(min_count=2, outlet="reject")
    with pytest.raises(InputError, match=r"toml:4: rule.min_count: a belt line names each item as a whole"):
        check_whole_items(*load_recipe(tmp_path / "r.toml", text))
