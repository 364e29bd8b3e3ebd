import numpy as np
import pytest

from sorter.training.teach.curve import LOSSES_PERCENT, loss_curve, risk_limits

NONE = np.zeros((0, 1))


@pytest.mark.parametrize("percent", [0.5, 2, 10])
def test_new_good_items_are_lost_at_the_share_that_was_asked_for(percent):
    rng = np.random.default_rng(0)
    limits = [risk_limits(rng.exponential(size=(150, 1)), NONE)[LOSSES_PERCENT.index(percent)] for _ in range(150)]
    assert 100 * np.exp(-np.array(limits)).mean() == pytest.approx(percent, rel=0.25)


def test_the_range_of_the_share_removed_mostly_holds_the_true_one():
    rng = np.random.default_rng(0)
    curves = [loss_curve(rng.normal(0, 1, (200, 1)), rng.normal(2.054, 1, (100, 1))) for _ in range(30)]
    low, high = np.array([curve[LOSSES_PERCENT.index(2)][-2:] for curve in curves]).T
    assert np.mean((low < 50) & (high > 50)) > 0.8 and np.median(high - low) < 45


def test_a_gap_between_good_and_bad_is_kept_as_a_margin_until_much_is_given_up():
    good, bad = np.linspace(-0.3, 0.3, 200)[:, None], np.linspace(1.5, 2, 100)[:, None]
    limits = dict(zip(LOSSES_PERCENT, risk_limits(good, bad), strict=True))
    assert limits[2] == pytest.approx(1, abs=0.02) and (good > limits[20]).mean() == pytest.approx(0.2, abs=0.01)
