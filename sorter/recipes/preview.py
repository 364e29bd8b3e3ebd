"""What a recipe would have done to the ring's items. It runs in whichever process asks, and loads no model."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sorter.config.line import ACCEPT, LineFile
from sorter.config.recipe import NO_MODEL, load_recipe
from sorter.core.colours import ColourRange
from sorter.core.errors import InputError
from sorter.core.items import Verdict
from sorter.core.line_status import LineStatus, RecipeJson
from sorter.grade.allowance import Allowance
from sorter.grade.grader import grade_all
from sorter.grade.library import RecipeChoice, model_key
from sorter.pipeline.fit import fit_to_line
from sorter.recipes.colour_preview import colours_of
from sorter.recording.recent.entries import GradedItem
from sorter.recording.recent.reader import Recent, RecentItem

_Pair = tuple[RecentItem, GradedItem]
"""An item as the recipe in force saw it, and as the new one's model did."""


@dataclass(frozen=True)
class Preview:
    items: int
    before: dict[str, int]
    after: dict[str, int]
    """How many go to "accept", and to each outlet."""
    more_ejected_percent: float
    """Of all the items. Below zero, fewer."""
    newly_ejected_percent: float
    """Of the items that are accepted now."""
    changed: list[dict[str, Any]]
    """Each one's `number`, and its `outlet`, `reason`, `was` and `was_reason`, the newest first."""


def preview(config: LineFile, recent: Recent, status: LineStatus, in_force: RecipeChoice, new: RecipeChoice) -> Preview:
    """Both recipes grade the items afresh, each from an empty allowance, so that only the change shows."""
    recipe, source = load_recipe(new.path, new.text)
    try:
        key = model_key(recipe, new.path.parent)
    except InputError as error:
        raise source.error(("model",), str(error)) from None
    known = next((each for each in (status["recipe"], status["trial"]) if each and each["model_key"] == key), None)
    if not status["recipe"] or (recipe.has_model and not known):
        raise source.error(("model",), "this model has not seen the last items. Try the recipe first, then preview it.")
    pairs = [(kept, graded) for kept in recent.items() if (graded := _scored_by(key, kept))]
    rules = [*recipe.rule, *load_recipe(in_force.path, in_force.text)[0].rule]
    if pairs and (not recipe.has_model or any(rule.measure or rule.colour_limit for rule in rules)):
        pairs = _measured(recent, pairs, [rule.colour_limit.colour for rule in rules if rule.colour_limit])
        if not pairs:
            raise source.error(("rule",), "the last items were not measured. Try the recipe first, then preview it.")
    if known and recipe.has_model:
        after = _regraded(new, known, [graded for _, graded in pairs], config)
    else:
        routes = fit_to_line(recipe, source, (), 1, config, False)
        after = grade_all([graded.item for _, graded in pairs], routes, Allowance())
    before = _regraded(in_force, status["recipe"], [kept.graded for kept, _ in pairs], config)
    changed = [
        {"number": kept.number, "outlet": now.outlet, "reason": now.reason, "was": was.outlet, "was_reason": was.reason}
        for (kept, _), was, now in zip(pairs, before, after, strict=True)
        if was.outlet != now.outlet
    ]
    had, has = (Counter(verdict.outlet or ACCEPT for verdict in verdicts) for verdicts in (before, after))
    more_percent = 100 * (had[ACCEPT] - has[ACCEPT]) / max(len(pairs), 1)
    newly_percent = 100 * sum(each["was"] is None for each in changed) / max(had[ACCEPT], 1)
    return Preview(len(pairs), dict(had), dict(has), round(more_percent, 2), round(newly_percent, 2), changed[::-1])


def _scored_by(key: str, kept: RecentItem) -> GradedItem | None:
    """A recipe with no model needs no scores, so any item will do for it."""
    sights = (each for each in (kept.graded, kept.tried) if each and not each.item.continues)
    return next((each for each in sights if key in (each.model, NO_MODEL)), None)


def _measured(recent: Recent, pairs: list[_Pair], colours: list[ColourRange]) -> list[_Pair]:
    """Those whose measures and colours are known, with the colours filled in."""
    pairs = [(kept, graded) for kept, graded in pairs if graded.item.measures]
    found = colours_of(recent, [kept for kept, _ in pairs], colours)

    def coloured(graded: GradedItem, number: int) -> GradedItem:
        return graded._replace(item=graded.item._replace(colours=found[number]))

    return [
        (kept._replace(graded=coloured(kept.graded, kept.number)), coloured(graded, kept.number))
        for kept, graded in pairs
        if kept.number in found
    ]


def _regraded(choice: RecipeChoice, model: RecipeJson, kept: list[GradedItem], config: LineFile) -> list[Verdict]:
    """What another model scored keeps its verdict."""
    recipe, source = load_recipe(choice.path, choice.text)
    routes = fit_to_line(recipe, source, model["classes"], model["usual_confidence"], config, model["taught"])
    verdicts = iter(grade_all([each.item for each in kept if each.model == model["model_key"]], routes, Allowance()))
    return [next(verdicts) if each.model == model["model_key"] else each.verdict for each in kept]
