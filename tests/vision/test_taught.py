"""What was taught from photographs sorts the same product through a Bayer camera."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from sorter.core.taught import least_good_score
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.training.dataset.cutouts import Cutout
from sorter.training.teach.examples import Example
from sorter.training.teach.teacher import read_pictures, teach
from sorter.training.teach.views import plain_view
from sorter.virtual.camera.imager import Optics
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import Stock
from sorter.vision.evidence.classifier import CropScorer, PicturedItem
from sorter.vision.evidence.matching import Matching
from tests.taught import photograph, seeds, taught_seeds
from tests.vision.rendered import replayed

BURNT = 0.45, 0.45, 0.45


def ejected(taught, rejects, first=0, scale=1, **optics):
    """The shares of the good seeds and of the others."""
    kinds = enumerate(seeds(name, seed=1) for name in ("good", rejects))
    cutouts = [Cutout(cv2.resize(rgba, None, fx=scale, fy=scale), index) for index, each in kinds for rgba in each]
    plan = RunPlan(rate_hz=40, seconds=4 + first / 40, defect_share=0.2, optics=Optics(lap_mm=None, **optics))
    pieces = replayed(plan, Stock(cutouts, [None, "reject"], taught.recipe, "drawn"))
    bad, out = np.array([(bool(piece.belongs_in), "reject" in outlets) for piece, outlets in pieces[first:]]).T
    return out[~bad].mean(), out[bad].mean()


def test_another_belt_light_and_scale_are_allowed_for():
    """From the 80th seed on. Before that, the line does not yet trust what it allows for."""
    lost, removed = ejected(taught_seeds(), "mouldy", 80, 1.4, belt_rgb=(40, 70, 150), cast=(0.75, 0.7, 0.65))
    assert lost < 0.08 and removed > 0.9


def test_a_variety_that_it_never_saw_is_ejected_with_good_product_alone():
    lost, removed = ejected(taught_seeds("good"), "purple-waxy")
    assert lost < 0.08 and removed == 1


def test_the_scores_of_unseen_good_items_follow_the_loss_and_a_stranger_gets_none(tmp_path):
    photograph(tmp_path / "good", seeds("good", seed=2))
    photograph(tmp_path / "other", [np.ascontiguousarray(each[..., [2, 1, 0, 3]]) for each in seeds("good")[:10]])
    examples = read_pictures(tmp_path).examples
    scorer = scorer_of(taught_seeds())
    scores = scorer.score([PicturedItem(each.rgb, each.outline) for each in examples])
    assert (scores[:-10, 0] < least_good_score(2)).mean() < 0.04
    assert 0.05 < (scores[:-10, 0] < least_good_score(30)).mean() < 0.45
    assert scores[-10:, 0].max() < least_good_score(0.2) and scores[-10:].sum(axis=1).max() < 0.5


def test_a_crop_shows_nothing_of_the_belt_and_keeps_a_black_spot():
    outline = cv2.ellipse2Poly((50, 40), (36, 18), 30, 0, 360, 5)
    crops = []
    for belt in ((0, 0, 255), (255, 255, 255)):
        rgb = cv2.fillPoly(np.full((80, 100, 3), belt, np.uint8), [outline], (180, 120, 60))
        crops.append(plain_view(Example(cv2.circle(rgb, (50, 40), 4, (0, 0, 0), -1), outline, 0, None)))
    assert np.abs(crops[0].astype(int) - crops[1]).max() <= 40 and (crops[0] != crops[1]).mean() < 0.01
    assert crops[0][32, 32].tolist() == [1, 1, 1] and not crops[0][3, 3].any()
    assert np.exp(crops[0][0, 0, :2] / 36) == pytest.approx((73, 37), rel=0.04)


def test_matching_leaves_a_feed_of_rejects_alone_and_is_settled_once():
    usual, matching = np.array([[5, 5, 5, 4], [5, 5, 5, 4], [4, 4, 4, 3.5]]), Matching()
    matching.learn([[4, 4, 4, 3.5]] * 50, usual)
    assert matching.gains is None and matching.zoom == 1 and not matching.warning
    matching = replace(matching, first_items=[])
    matching.learn([[5.3, 5.3, 5.3, 4.5]] * 200, usual)
    assert matching.is_settled and matching.correction == pytest.approx([-0.3, -0.3, -0.3, -0.5])
    assert "26 % off" in matching.warning.fact


def good_seeds(folder, gains=(1.0, 1.0, 1.0), zoom=1):
    examples = read_pictures(photograph(folder / "good", seeds("good", seed=2)[:20]).parent).examples
    return [PicturedItem(cv2.transform(each.rgb, np.diag(gains)), each.outline, zoom) for each in examples]


def scorer_of(taught, matching=None):
    return CropScorer(OnnxRuntimeEngine(load_model(str(taught.model))), matching)


@pytest.mark.parametrize("fault", [{"gains": BURNT}, {"gains": (0.6, 1, 0.6)}, {"zoom": 0.4}, {"zoom": 2.5}])
def test_product_of_a_wrong_colour_or_size_is_no_good_though_other_rejects_were_taught(fault, tmp_path):
    assert scorer_of(taught_seeds()).score(good_seeds(tmp_path, **fault))[:, 0].max() < least_good_score(2)


def test_a_few_strays_among_the_good_pictures_are_named_and_make_no_room_for_strangers(tmp_path):
    rng = np.random.default_rng(0)
    strays = [cv2.transform(each, np.diag([*rng.permutation([0.3, 0.3, 1.5]), 1])) for each in seeds("good")[:4]]
    folder = photograph(tmp_path / "pictures/good", strays + seeds("good")[4:100])
    taught = teach(read_pictures(folder), tmp_path / "out")
    named = sorted((each.example.picture.stem, each.looks_like) for each in taught.suspects)
    assert named == [(f"00{number}", "unfamiliar") for number in range(4)]
    assert scorer_of(taught).score(good_seeds(tmp_path / "burnt", BURNT))[:, 0].max() < least_good_score(2)


def test_burnt_product_at_the_start_is_not_taken_for_a_dim_lamp(tmp_path):
    burnt, ordinary = good_seeds(tmp_path / "burnt", BURNT), good_seeds(tmp_path / "ordinary")
    scorer = scorer_of(taught_seeds(), matching := Matching())
    feed = [burnt] * 3 + [ordinary, burnt, burnt] + [ordinary] * 14
    accepted = [(scorer.score_with_caution(items)[:, 0] >= least_good_score(2)).mean() for items in feed]
    assert not any(share for share, items in zip(accepted, feed, strict=True) if items is burnt)
    assert accepted[-1] >= 0.9 and matching.is_settled and matching.gains is None


def test_matching_does_not_settle_on_a_feed_that_changes():
    usual, matching = np.array([[5, 5, 5, 4], [5, 5, 5, 4]]), Matching()
    for level in [4] * 12 + [4.7] * 8:
        matching.learn([[level, level, level, 4]] * 10, usual)
    assert matching.is_provisional
    for _ in range(20):
        matching.learn([[4.7, 4.7, 4.7, 4]] * 10, usual)
    assert matching.is_settled and matching.correction == pytest.approx([0.3, 0.3, 0.3, 0])
