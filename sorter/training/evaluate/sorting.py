"""Where labelled items would go, by the line's own grading, at each confidence that a recipe may state."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sorter.config.recipe import Routes
from sorter.core.items import Item, Place, Verdict
from sorter.grade.grader import grade
from sorter.training.evaluate.matching import LabelMatch

_THRESHOLDS = [percent / 100 for percent in (*range(5, 100, 5), 97, 99)]
_AS_GOOD = 0.005  # A smaller gain is no reason to change a recipe.
_NOWHERE = Place(0, 0, 0, 0)


@dataclass(frozen=True, slots=True)
class SortingScore:
    """A defect is removed if it reaches any outlet. An item is graded right only if it goes where its class does."""

    confidence: float
    items: int
    graded_right: int
    defects: int
    defects_removed: int
    good: int
    good_lost: int

    @property
    def shares(self) -> dict[str, float | None]:
        """None where there is nothing to take a share of."""
        parts = {"graded_right": self.items, "defects_removed": self.defects, "good_lost": self.good}
        return {name: getattr(self, name) / whole if whole else None for name, whole in parts.items()}


def verdict_on(match: LabelMatch, routes: Routes) -> Verdict:
    """Any one finding that fires a valve takes the item off the belt. Photographs have no outlines to measure."""
    if routes.needs_measures:
        routes = replace(routes, rules=tuple(rule for rule in routes.rules if not (rule.measure or rule.colour)))
    verdicts = [grade(Item(_NOWHERE, scores), routes) for scores in match.findings or [()]]
    return next((verdict for verdict in verdicts if verdict.outlet), verdicts[0])


def sort(matches: Sequence[LabelMatch], routes: Routes) -> SortingScore:
    trips = Counter(
        (routes.outlets[each.label], verdict_on(each, routes).outlet) for each in matches if each.label is not None
    )
    return SortingScore(
        routes.confidence,
        items=trips.total(),
        graded_right=sum(n for (own, to), n in trips.items() if own == to),
        defects=sum(n for (own, _), n in trips.items() if own),
        defects_removed=sum(n for (own, to), n in trips.items() if own and to),
        good=sum(n for (own, _), n in trips.items() if not own),
        good_lost=sum(n for (own, to), n in trips.items() if to and not own),
    )


def curve(matches: Sequence[LabelMatch], routes: Routes) -> list[SortingScore]:
    return [sort(matches, replace(routes, confidence=each)) for each in sorted({*_THRESHOLDS, routes.confidence})]


def suggest(outcomes: Sequence[SortingScore], present: float) -> SortingScore | None:
    """Where the share of defects removed most exceeds the share of good product lost. It takes both to tell."""
    if not (outcomes[0].defects and outcomes[0].good):
        return None
    gains = [each.defects_removed / each.defects - each.good_lost / each.good for each in outcomes]
    best = [each for each, gain in zip(outcomes, gains, strict=True) if gain >= max(gains) - _AS_GOOD]
    return min(best, key=lambda each: abs(each.confidence - present))


def confusion(matches: Sequence[LabelMatch], class_count: int) -> list[list[int]]:
    """[label][best-scoring class]. A last row holds findings on nothing, and a last column items with no name."""
    counts = np.zeros((class_count + 1, class_count + 1), int)
    for each in matches:
        counts[-1 if each.label is None else each.label, np.argmax(each.findings[0]) if each.findings else -1] += 1
    matrix: list[list[int]] = counts.tolist()
    return matrix
