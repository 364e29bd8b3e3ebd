"""How a classifier sorts a data set's items, of which some classes may be strange to it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sorter.config.recipe import Routes
from sorter.config.starter import is_good_name
from sorter.core.images import Floats
from sorter.core.items import Item, Place, Verdict
from sorter.core.taught import least_good_score
from sorter.engine.interface import Engine
from sorter.grade.grader import grade
from sorter.training.teach.curve import LOSSES_PERCENT
from sorter.training.teach.examples import Example
from sorter.vision.evidence.classifier import CropScorer, PicturedItem

_NOWHERE = Place(0, 0, 0, 0)
_MOST_MISTAKES = 48


@dataclass(frozen=True)
class ClassifiedItems:
    examples: Sequence[Example]
    names: Sequence[str]
    """The data set's."""
    scores: Floats
    routes: Routes

    def belongs_in(self, name: str) -> str | None:
        """A class that the model never saw is a defect, unless it has a name for good product."""
        known = dict(zip(map(str.casefold, self.routes.names), self.routes.outlets, strict=True))
        return known.get(name.casefold(), None if is_good_name(name) else self.routes.unknown or self.routes.unseen)

    def verdicts(self, routes: Routes) -> list[Verdict]:
        return [grade(Item(_NOWHERE, tuple(row)), routes) for row in self.scores.tolist()]

    def sorting(self, routes: Routes) -> dict[str, Any]:
        outlets = [self.belongs_in(name) for name in self.names]
        pairs = zip(self.examples, self.verdicts(routes), strict=True)
        trips = [(outlets[example.class_index], verdict.outlet) for example, verdict in pairs]
        defects, good = [went for to, went in trips if to], [went for to, went in trips if not to]
        wholes = {"items": len(trips), "defects": len(defects), "good": len(good)}
        parts = {
            "graded_right": sum(to == went for to, went in trips),
            "defects_removed": sum(map(bool, defects)),
            "good_lost": sum(map(bool, good)),
        }
        counts = zip(parts, parts.values(), wholes.values(), strict=True)
        return wholes | parts | {f"{name}_share": part / whole if whole else None for name, part, whole in counts}

    def by_class(self) -> list[dict[str, Any]]:
        rows, verdicts = [], self.verdicts(self.routes)
        for index, name in enumerate(self.names):
            own = [each for each, example in zip(verdicts, self.examples, strict=True) if example.class_index == index]
            rows.append(
                {
                    "name": name,
                    "known": name.casefold() in map(str.casefold, self.routes.names),
                    "is_good": self.belongs_in(name) is None,
                    "items": len(own),
                    "ejected": sum(bool(each.outlet) for each in own),
                    "labels": dict(Counter(each.label for each in own).most_common()),
                }
            )
        return [row for row in rows if row["items"]]

    def mistakes(self) -> list[tuple[Example, Verdict]]:
        """The worst of the defects that passed, and then of the good product that was lost."""
        accepted = self.scores @ np.array([outlet is None for outlet in self.routes.outlets])
        verdicts = self.verdicts(self.routes)
        passed: list[tuple[Example, Verdict]] = []
        lost: list[tuple[Example, Verdict]] = []
        for index in np.argsort(-accepted).tolist():
            example, verdict = self.examples[index], verdicts[index]
            is_defect = bool(self.belongs_in(self.names[example.class_index]))
            if is_defect != bool(verdict.outlet):
                (passed if is_defect else lost).append((example, verdict))
        return passed[:_MOST_MISTAKES] + lost[::-1][:_MOST_MISTAKES]

    def summary(self) -> dict[str, Any]:
        sorting, losses = self.sorting(self.routes), LOSSES_PERCENT if self.routes.least_good else ()
        return {
            "accuracy": sorting["graded_right_share"],
            "sorting": sorting,
            "classes": self.by_class(),
            "thresholds": [
                {"good_lost_percent": each} | self.sorting(replace(self.routes, least_good=least_good_score(each)))
                for each in losses
            ],
            "mistakes": [
                {"file": str(example.picture), "label": self.names[example.class_index], "reason": verdict.reason}
                for example, verdict in self.mistakes()
            ],
        }


def classify_items(
    engine: Engine, examples: Sequence[Example], names: Sequence[str], routes: Routes
) -> ClassifiedItems:
    """The pictures are taken to be in the model's own light and scale. Rules are left out, as nothing is measured."""
    scores = CropScorer(engine).score([PicturedItem(each.rgb, each.outline, each.zoom) for each in examples])
    return ClassifiedItems(examples, names, scores, replace(routes, rules=()))
