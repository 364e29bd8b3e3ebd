"""The shipped model has seen only drawn apples, so this tests the merging and not the model."""

import pytest

from benchmarks.real_apples import BACKDROPS, VIEWS, grade, is_graded, one_turn
from sorter.items import UNFAMILIAR


@pytest.fixture(scope="module")
def fruit(photographs):
    return [one_turn(folder) for folder in sorted((photographs / "apples").glob("*/*/"))]


@pytest.mark.parametrize("backdrop", BACKDROPS)
def test_each_real_apple_is_one_fruit_with_one_verdict(fruit, backdrop):
    cups = grade(fruit, backdrop)
    assert [len(cup) for cup in cups] == [1] * 28
    assert all(is_graded(verdict) for (verdict,) in cups)


def has_defect(cup):
    """Whether a fruit is unfamiliar depends on those before it."""
    return bool(cup[0].outlet) and cup[0].label != UNFAMILIAR


def test_a_real_apple_is_removed_by_its_worst_view(fruit):
    """A score on the threshold can fall either way, as a view's place on the canvas changes."""
    cups = grade([[view] * VIEWS for views in fruit for view in views], "white")
    alone = [has_defect(cup) for cup in cups]
    views_against = [sum(alone[first : first + VIEWS]) for first in range(0, len(alone), VIEWS)]
    merged = {(min(views, 2), has_defect(cup)) for views, cup in zip(views_against, grade(fruit, "white"), strict=True)}
    assert merged - {(1, False)} == {(0, False), (1, True), (2, True)}
