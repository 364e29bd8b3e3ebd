"""The curve of removed against lost, from the risks of items that the fit did not see."""

import math

import numpy as np

from sorter.core.images import Floats
from sorter.core.taught import LEAST_LOSS_PERCENT, MOST_LOSS_PERCENT, USUAL_LOSS_PERCENT, LossPoint

LOSSES_PERCENT = (LEAST_LOSS_PERCENT, 0.2, 0.5, 1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, MOST_LOSS_PERCENT)

_NINE_IN_TEN = 1.645  # Deviations.
_TAIL = 0.2
_SPENT_PERCENT = 10  # From this loss, no margin is kept.
_LEAST_STEP = 0.004


def risk_limits(good: Floats, bad: Floats) -> Floats:
    """The falling risks beyond which each of `LOSSES_PERCENT` lies. The arguments hold risks as [items, views]."""
    limits = np.array([_limit(good, percent / 100) + _margin(good, bad, percent) for percent in LOSSES_PERCENT])
    steps = _LEAST_STEP * np.arange(len(limits))
    falling: Floats = np.minimum.accumulate(limits + steps) - steps
    return falling


def loss_curve(good: Floats, bad: Floats) -> tuple[LossPoint, ...]:
    """`bad` may have no items."""
    return tuple(_point(good, bad, percent) for percent in LOSSES_PERCENT)


def _point(good: Floats, bad: Floats, percent: float) -> LossPoint:
    low, high = _interval(percent / 100, len(good))
    lost = percent, round(100 * low, 2), round(100 * high, 2)
    if not len(bad):
        return LossPoint(*lost)
    # The limit is in doubt, and so is the share beyond any limit.
    limits = (_limit(good, share) + _margin(good, bad, percent) for share in (percent / 100, low, high))
    removed, least, most = (float((bad > limit).mean()) for limit in limits)
    counted_low, counted_high = _interval(removed, len(bad))
    lowest = max(removed - math.hypot(removed - least, removed - counted_low), 0)
    highest = min(removed + math.hypot(most - removed, counted_high - removed), 1)
    return LossPoint(*lost, round(100 * removed, 1), round(100 * lowest, 1), round(100 * highest, 1))


def _margin(good: Floats, bad: Floats, percent: float) -> float:
    """Where there is a gap between good and bad, losing good product buys next to nothing. So the gap is kept as a
    margin for the next lot, which will differ a little."""
    if not len(bad):
        return 0
    gap = max(min(float(np.quantile(bad, 0.02)), 1) - _limit(good, USUAL_LOSS_PERCENT / 100), 0)
    return gap * min(max(math.log(_SPENT_PERCENT / percent, _SPENT_PERCENT / USUAL_LOSS_PERCENT), 0), 1)


def _limit(good: Floats, share: float) -> float:
    """The risk that this share of new good items will pass. One in n + 1 passes the highest of n, and past that the
    tail is taken to fall exponentially."""
    least = 1 / (len(good) + 1)
    for_views = (1 - 1 / good.shape[1]) * least / 2  # Those of one item are alike, and count as little more than one.
    limit = float(np.quantile(good, 1 - max(share, least) + for_views, method="weibull"))
    start = np.quantile(good, 1 - _TAIL)
    return limit + float(np.mean(good[good >= start] - start)) * max(math.log(least / share), 0)


def _interval(share: float, count: int) -> tuple[float, float]:
    """Wilson's."""
    weight = _NINE_IN_TEN**2 / count
    middle = (share + weight / 2) / (1 + weight)
    half = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(middle - half, 1e-6), min(middle + half, 1)
