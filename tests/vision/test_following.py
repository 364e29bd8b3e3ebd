"""Items that do not keep their place on the belt."""

import numpy as np
import pytest

from tests.vision.scenes import Scene
from tests.vision.test_health import codes


def with_slipping_lane(scene, speed):
    """What lies in the last 28 mm across moves at `speed` times the belt's."""
    pixels = scene.pixels

    def both(frame):
        slipping = pixels(frame._replace(belt_mm=speed * frame.belt_mm))[:, 500:].copy()
        raw = pixels(frame)
        raw[:, 500:] = slipping
        return raw

    scene.pixels = both


@pytest.mark.parametrize("speed", [0.8, 1.1, 1.25])
def test_items_that_slip_get_one_verdict_each_and_a_warning(tmp_path, speed):
    scene = Scene()
    for number, across_mm in enumerate(np.random.default_rng(0).uniform(0, 14, 90)):
        scene.seed(100 + 8 * number, 10 + across_mm + 33 * (number % 3))
    for number in range(20):
        scene.seed(110 + 31 * number, 114, ("mouldy", "cracked", "crushed")[number % 3])
    with_slipping_lane(scene, speed)
    outcome = scene.decide(tmp_path, np.arange(0, 1050, 8))
    slipped = [verdict.outlet for verdict in outcome.verdicts if verdict.place.across_mm > 100]
    assert slipped == ["reject"] * 20 and len(outcome.verdicts) == 110 and codes(outcome) == {"slipping"}


def test_like_items_in_a_row_are_not_taken_for_one_that_has_slipped(tmp_path):
    scene = Scene()
    scene.seed(100, 60, "mouldy")
    for number in range(1, 70):
        scene.put(scene.sprites[0][0], 100 + 13.3 * number, 60)
    outcome = scene.decide(tmp_path, np.arange(0, 1200, 7))
    assert not scene.not_once and not outcome.warnings
