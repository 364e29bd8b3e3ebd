"""Real belts, with product in view from the first frame, and real rice."""

import numpy as np
import pytest

from tests.vision import footage


def test_each_peanut_on_a_grooved_and_worn_belt_gets_a_verdict(photographs):
    items, found, phantoms = footage.peanuts(photographs, blocks=10)
    assert items > 300 and found >= 0.99 * items and phantoms < 0.02 * items
    assert footage.peanuts(photographs, blocks=10, scan="line") == (items, found, phantoms)


def test_printed_packets_are_one_item_each(photographs):
    items, found, others = footage.packets(photographs)
    assert found == items == 3 and others <= 1


def test_touching_eggs_on_a_belt_with_holes_are_told_apart(photographs):
    items, found, others = footage.eggs(photographs)
    assert items == 38 and found >= 36 and others <= 12


@pytest.mark.parametrize(("zoom", "belt"), [(1, (0, 0, 0)), (0.2, (0, 0, 0)), (0.3, (170, 90, 30))])
def test_rice_is_measured_along_its_own_length_at_any_angle(photographs, zoom, belt):
    true, found = footage.rice(photographs, 60, zoom, belt)
    assert (np.abs(found - true) <= np.maximum(0.02 * true, 1)).all()
