"""Applies a recipe to items."""

from collections.abc import Sequence

from sorter.config.recipe import Routes
from sorter.core.items import GradedStretch, Inspected, Item, Verdict, verdict_on
from sorter.grade.allowance import Allowance
from sorter.grade.rulings import rule_on


def grade(item: Item, routes: Routes, allowance: Allowance | None = None) -> Verdict:
    """With no `allowance`, every minor defect is ejected."""
    outlet, label, reason, minor = rule_on(item, routes)
    if routes.allowance and allowance and not item.continues:
        if outlet is None:
            allowance.earn(routes.allowance)
        elif minor and allowance.admit(routes.allowance, routes.reserve, item.place.belt_mm):
            outlet, reason = None, f"{reason}, within the lot's allowance"
        elif minor:
            reason = f"{reason}, over the lot's allowance"
    return verdict_on(item, outlet, reason, label)


def grade_all(items: Sequence[Item], routes: Routes, allowance: Allowance | None) -> list[Verdict]:
    """The verdicts are in the order of `items`. The allowance is spent in the order in which they reach the bin."""
    if not routes.allowance:
        return [grade(item, routes) for item in items]
    order = sorted(range(len(items)), key=lambda index: items[index].place.belt_mm)
    verdicts = {index: grade(items[index], routes, allowance) for index in order}
    return [verdicts[index] for index in range(len(items))]


def grade_stretch(inspected: Inspected, routes: Routes, allowance: Allowance | None = None) -> GradedStretch:
    verdicts = grade_all(inspected.items, routes, allowance)
    return GradedStretch(
        inspected.from_mm, inspected.to_mm, verdicts, pulse_share=routes.pulse_share, camera=inspected.camera
    )
