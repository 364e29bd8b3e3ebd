"""What a taught model states of itself, and the one control that it has: the share of good product to lose."""

import json
import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NamedTuple

USUAL_LOSS_PERCENT = 2.0
LEAST_LOSS_PERCENT, MOST_LOSS_PERCENT = 0.1, 50.0


def least_good_score(lost_percent: float) -> float:
    """A taught model's scores are scaled so that this share of good product falls below it."""
    return lost_percent / (lost_percent + USUAL_LOSS_PERCENT)


class LossPoint(NamedTuple):
    """In percent, of items that the fit did not see. `low` and `high` bound nine cases in ten."""

    lost: float
    lost_low: float
    lost_high: float
    removed: float | None = None
    """None for a model that was taught with good product alone."""
    removed_low: float | None = None
    removed_high: float | None = None


class Teaching(NamedTuple):
    good: tuple[int, ...]
    """The classes that are good product."""
    examples: tuple[int, ...]
    """How many of each class it learned from."""
    curve: tuple[LossPoint, ...]
    """In rising order of loss."""
    usual_items: tuple[tuple[float, ...], ...] = ()
    """If it was taught from photographs: the median light and size of good product, and then of each class."""

    def at(self, lost_percent: float) -> LossPoint:
        """Between two points, on a logarithmic scale of loss. Beyond the ends, the end."""
        index = bisect_left([point.lost for point in self.curve], lost_percent)
        if index in (0, len(self.curve)):
            return self.curve[min(index, len(self.curve) - 1)]
        low, high = self.curve[index - 1 : index + 1]
        way = math.log(lost_percent / low.lost) / math.log(high.lost / low.lost)
        pairs = zip(low, high, strict=True)
        between = LossPoint._make(None if a is None or b is None else round(a + way * (b - a), 2) for a, b in pairs)
        return between._replace(lost=lost_percent)

    def summary(self, names: Sequence[str], lost_percent: float) -> dict[str, Any]:
        """As commands and the API show it."""
        return {
            "examples": dict(zip(names, self.examples, strict=True)),
            "good": [names[index] for index in self.good],
            "good_lost_percent": lost_percent,
            "expected": self.at(lost_percent)._asdict(),
            "curve": [point._asdict() for point in self.curve],
        }

    def as_text(self) -> str:
        return json.dumps(self._asdict() | {"curve": [point._asdict() for point in self.curve]})

    @classmethod
    def from_text(cls, text: str, classes: int) -> "Teaching":
        """Raises ValueError, TypeError or KeyError if it is damaged."""
        stated = json.loads(text)
        good, examples = (tuple(map(int, stated[key])) for key in ("good", "examples"))
        curve = tuple(LossPoint(**point) for point in stated["curve"])
        usual = tuple((float(r), float(g), float(b), float(size)) for r, g, b, size in stated["usual_items"])
        losses = [0, *(point.lost for point in curve)]
        if not (curve and good and set(good) <= set(range(classes)) and len(examples) == classes):
            raise ValueError
        if losses != sorted(set(losses)) or not math.isfinite(sum(map(sum, usual))):
            raise ValueError
        return cls(good, examples, curve, usual)
