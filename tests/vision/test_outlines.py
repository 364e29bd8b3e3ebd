"""One outline for each item, whatever its colours and however it touches the next."""

import cv2
import numpy as np
import pytest

from sorter.training.dataset.cutouts import turn
from sorter.training.dataset.texture import mottle
from tests.taught import taught_seeds
from tests.vision.scenes import Scene, lump
from tests.vision.test_no_model import decide
from tests.vision.test_real_belts import cast_shadows

LONGEST = 'model = "none"\n[[rule]]\nmeasure = "long_mm"\nabove = {}\noutlet = "reject"\n'


def after_many(rgba):
    """A scene in which enough of these have passed to show their usual size."""
    scene = Scene()
    for number in range(42):
        scene.put(turn(rgba, number, np.eye(2)), 100 + 25 * (number // 3), 30 + 35 * (number % 3), None)
    return scene


@pytest.mark.parametrize(
    ("apart", "from_middle_mm"), [(1.2, 4.5), (2.0, 4.5), (np.pi / 2, 0)], ids=["V", "wide V", "T"]
)
def test_long_grains_that_touch_with_no_neck_are_parted(tmp_path, apart, from_middle_mm):
    grain = lump(4.5, 14, (225, 205, 160))
    scene = after_many(grain)
    for number in range(6):
        for angle, reach_mm in ((number, from_middle_mm), (number + apart, 4.5 if from_middle_mm else 6.5)):
            rgba = np.zeros((74, 74, 4), np.uint8)
            cv2.ellipse(rgba, ((37, 37), (70, 22), np.degrees(angle)), (225, 205, 160, 255), cv2.FILLED)
            scene.put(rgba, 600 + 50 * number - reach_mm * np.sin(angle), 60 + reach_mm * np.cos(angle), None)
    scene.decide(tmp_path, np.arange(0, 1000, 7), line={"recipe": str(taught_seeds().recipe)})
    assert not scene.not_once and all(each.seen_whole for each in scene.outcome.verdicts)


def bent():
    rgba = np.zeros((110, 110, 4), np.uint8)
    return cv2.ellipse(rgba, (55, 55), (36, 30), 0, -20, 200, (225, 205, 160, 255), 22)


def test_a_bent_product_is_not_cut_for_long_after_a_smaller_one(tmp_path):
    scene = after_many(lump(4.5, 14, (225, 205, 160)))
    for number in range(90):
        scene.put(bent(), 480 + 30 * (number // 3), 25 + 38 * (number % 3))
    outcome = scene.decide(tmp_path, np.arange(0, 1500, 30), line={"recipe": str(taught_seeds().recipe)})
    assert sum(each.place.belt_mm > 1065 for each in outcome.verdicts) == 30


def test_with_no_model_a_bent_thing_is_not_cut_into_pieces_that_pass(tmp_path):
    scene = after_many(lump(4.5, 14, (225, 205, 160)))
    for number in range(6):
        scene.put(turn(bent(), number, np.eye(2)), 500 + 40 * number, 60)
    outcome = decide(scene, tmp_path, LONGEST.format(15), np.arange(0, 850, 7))
    assert [each.outlet for each in outcome.verdicts] == [None] * 42 + ["reject"] * 6


def test_a_grey_end_belongs_to_a_vivid_item_that_casts_no_shadow(tmp_path):
    scene, rgba = Scene(), lump(8, 14, (220, 140, 40))
    rgba[:18, :, :3] = 105
    scene.put(rgba, 100, 60)
    assert [each.label for each in decide(scene, tmp_path, LONGEST.format(12.5), np.arange(0, 200, 7)).verdicts] == [
        "long_mm"
    ]


def test_pale_grey_product_is_no_dirt_on_the_belt(tmp_path):
    scene = after_many(lump(4.5, 14, (190, 192, 196)))
    for number in range(120):
        scene.put(scene.sprites[0][0], 450 + 25 * (number // 3), 30 + 35 * (number % 3), None)
    assert not decide(scene, tmp_path, 'model = "none"', np.arange(0, 1500, 30)).warnings


def test_a_round_fruit_with_a_stalk_and_a_crease_is_one_item(tmp_path):
    cherry = np.zeros((130, 130, 4), np.uint8)
    cv2.circle(cherry, (65, 65), 45, (190, 60, 50, 255), cv2.FILLED)
    cv2.line(cherry, (65, 22), (65, 108), (130, 40, 35, 255), 9)
    cv2.line(cherry, (65, 25), (65, 5), (150, 140, 50, 255), 11)
    scene = Scene()
    for number in range(12):
        scene.put(turn(cherry, number, np.eye(2)), 100 + 40 * number, 60, None)
    decide(scene, tmp_path, 'model = "none"', np.arange(0, 700, 7))
    assert not scene.not_once


def test_a_dull_bean_is_not_taken_for_the_shadow_of_its_vivid_part(tmp_path):
    bean = lump(9, 12, (88, 80, 70))
    bean[mottle(np.random.default_rng(0), 60, 45, 8) > 0.5, :3] = 80
    cv2.circle(bean, (22, 30), 12, (100, 66, 35, 255), cv2.FILLED)
    scene = after_many(bean)
    cast_shadows(scene, 1.4, 0.2, 3)
    outcome = decide(scene, tmp_path, 'model = "none"', np.arange(0, 600, 7))
    assert not scene.not_once and not scene.wrong
    areas_mm2 = [outcome.record(each)["measures"]["area_mm2"] for each in outcome.verdicts]
    assert areas_mm2 == pytest.approx([np.pi * 27] * 42, rel=0.08)
