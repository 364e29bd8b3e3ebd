"""How soon an overloaded line comes to a steady state, as seen on the rig."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sorter.virtual.plan import RigOutputs

_STEP_S = 0.01
_MEAN_OVER_S = 1.0
_LAST_S = 3.0
_FEED_BAND, _SPEED_BAND = 0.1, 0.1


@dataclass(frozen=True, slots=True)
class Settling:
    steady_s: float | None
    """From then on, feed and speed stayed within a tenth of full of where they ended."""
    settled_s: float | None
    """From then on, nothing was purged either."""
    feed_percent: float
    speed_percent: float
    purged_percent: float
    """These three are means over the overload's last seconds."""


def settling(trace: Sequence[RigOutputs], from_s: float, to_s: float) -> Settling:
    times_s = np.arange(from_s, to_s, _STEP_S)
    rows = np.array([(each.feed_share, each.speed_share, each.purging) for each in trace])
    feed, speed, purging = rows[np.searchsorted([each.host_s for each in trace], times_s, "right") - 1].T
    last, steps = times_s > to_s - _LAST_S, round(_MEAN_OVER_S / _STEP_S)
    mean_feed = np.convolve(feed, np.ones(steps) / steps, "valid")  # Of the second to come, as a feeder may pause.
    unsteady = (np.abs(speed - speed[last].mean()) > _SPEED_BAND) | (speed == 0)
    unsteady[: len(mean_feed)] |= np.abs(mean_feed - feed[last].mean()) > _FEED_BAND
    steady_s, settled_s = (
        None if each[last].any() else round(float(times_s[each].max(initial=from_s)) - from_s, 2)
        for each in (unsteady, unsteady | (purging > 0))
    )
    return Settling(steady_s, settled_s, *(round(100 * float(each[last].mean()), 1) for each in (feed, speed, purging)))
