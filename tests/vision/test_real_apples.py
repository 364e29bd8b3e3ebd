"""The shipped model has seen only drawn apples, so this tests the merging and not the model."""

import re

import numpy as np
import pytest

from sorter.core.items import UNFAMILIAR
from tests.vision.real_apples import BACKDROPS, VIEWS, grade, is_graded, one_turn


@pytest.fixture(scope="module")
def fruit(photographs):
    return [one_turn(folder) for folder in sorted((photographs / "apples").glob("*/*/"))]


@pytest.mark.parametrize("backdrop", BACKDROPS)
def test_each_real_apple_is_one_fruit_with_one_verdict(fruit, backdrop):
    cups = grade(fruit, backdrop)
    assert [len(cup) for cup in cups] == [1] * 28
    assert all(is_graded(verdict) for (verdict,) in cups)


def score(cup):
    """Of the defect that ejected it. Whether a fruit is unfamiliar depends on those before it, so that is left out."""
    return float(re.search(r"\d\.\d\d", cup[0].reason)[0]) if cup[0].outlet and cup[0].label != UNFAMILIAR else 0


def test_a_real_apple_is_removed_by_its_worst_view(fruit):
    """A score near the threshold can fall either way, as a view's place on the canvas changes."""
    alone = [score(cup) for cup in grade([[view] * VIEWS for views in fruit for view in views], "white")]
    worst = np.reshape(alone, (-1, VIEWS)).max(axis=1)
    removed = np.array([score(cup) > 0 for cup in grade(fruit, "white")])
    assert set(removed[worst >= 0.85]) == {True} and set(removed[worst == 0]) == {False}
