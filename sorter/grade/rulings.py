"""Where a recipe sends one item, and why, before the lot's allowance has its say.

The first rule that matches decides, and then [classes]. But a rule never excuses what it does not name.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sorter.config.recipe import RoutedRule, Routes
from sorter.core.items import (
    AMBIGUOUS,
    CLEAN,
    COLOUR,
    REASONS,
    RIVAL_SCORE,
    UNEXPLAINED,
    UNFAMILIAR,
    UNKNOWN,
    UNSEEN,
    UNSURE,
    Finding,
    Item,
    Place,
)

Ruling = tuple[str | None, str, str, bool]
"""The outlet, the label, the reason, and whether all that is wrong is minor. A named tuple would cost more."""

_LABELS = {words: label for label, words in REASONS.items()}


class _Match(NamedTuple):
    findings: list[Finding]
    facts: list[str]


def rule_on(item: Item, routes: Routes) -> Ruling:
    if item.scores and item.seen_whole and not (item.doubt or routes.rules) and routes.names:
        return _by_class(item.scores, routes)  # As nearly every item on a belt is.
    if item.doubt == REASONS[UNFAMILIAR]:  # A large defect can make it so, and has an outlet of its own.
        ruling = rule_on(item._replace(doubt=""), routes)
        outlet, label, _, minor = ruling
        says_more = outlet and not (minor and routes.unknown) and (outlet, label) != (routes.unknown, UNKNOWN)
        return ruling if says_more else (routes.unknown, UNFAMILIAR, item.doubt, False)
    if item.doubt == REASONS[UNEXPLAINED] and item.scores:  # Its class says more, if that rejects it too.
        outlet, label, reason, _ = _by_class(item.scores, routes)
        if outlet == routes.unseen and label not in REASONS:
            return outlet, label, reason, False
    if item.doubt or not item.seen_whole:
        return routes.unseen, _LABELS.get(item.doubt, UNSEEN), item.doubt or REASONS[UNSEEN], False
    if not item.measures and routes.needs_measures:
        return routes.unseen, UNKNOWN, REASONS[UNKNOWN], False
    # Guard: a colour that was not looked for is taken to be absent.
    if not all(rule.colour.area_in(item.colours) for rule in routes.rules if rule.colour):
        return routes.unseen, UNKNOWN, "its colour could not be measured", False
    rules = routes.rules and [rule for rule in routes.rules if _fits(rule, item)]
    if not routes.names:
        return _searched((), item, rules, routes)
    if item.findings is not None:
        names = [each for each in item.findings if each.spans(item.place)]
        best = max(names, key=lambda each: each.score, default=None)
        if best and best.score < routes.confidence:
            return routes.unknown, UNSURE, f"not sure: {_describe(best, routes)}", False
        return _searched(item.findings, item, rules, routes)
    return _named(item, rules, routes) if rules else _by_class(item.scores, routes)


def _size_mm(thing: Place | Finding) -> float:
    return max(thing.length_mm, thing.width_mm)


def _within(value: float, bounds: tuple[float, float] | None) -> bool:
    return not bounds or bounds[0] <= value <= bounds[1]


def _fits(rule: RoutedRule, item: Item) -> bool:
    """An item in a photograph of unknown scale has no size."""
    if rule.measure and not rule.band[0] < getattr(item.measures, rule.measure) < rule.band[1]:
        return False
    area = rule.colour and rule.colour.area_in(item.colours)
    if rule.colour and area and rule.colour.reached(area) < 1:
        return False
    return not rule.size_mm or (_size_mm(item.place) > 0 and _within(_size_mm(item.place), rule.size_mm))


def _reason(rule: RoutedRule, item: Item, *facts: str) -> str:
    size = [f"item {_size_mm(item.place):.1f} mm"] if rule.size_mm else []
    measure = [f"{rule.measure} {getattr(item.measures, rule.measure):.2f}"] if rule.measure else []
    return f"{rule.title}: {', '.join([*facts, *size, *measure, *_colour_facts(rule, item)])}"


def _colour_facts(rule: RoutedRule, item: Item) -> list[str]:
    area = rule.colour and rule.colour.area_in(item.colours)
    if not (rule.colour and area):
        return []
    spot = [f"spot {area.spot_mm2:.2f} mm²"] if rule.colour.spot_mm2 else []
    share = [f"{area.share_percent:.1f} % of the item"] if rule.colour.share_percent else []
    return spot + share


def _by_size_alone(rule: RoutedRule) -> bool:
    return not (rule.classes or rule.defect_mm or rule.number or rule.area_percent)


def _of_defects(rules: Sequence[RoutedRule]) -> list[RoutedRule]:
    return [rule for rule in rules if not _by_size_alone(rule)]


def _sized(rule: RoutedRule, item: Item, otherwise: Ruling, routes: Routes) -> Ruling:
    """Size or colour can reject anything, but grades only sound product."""
    outlet, label, reason, _ = otherwise
    if outlet and rule.outlet != routes.unseen:
        return outlet, label, reason, False
    return rule.outlet, COLOUR if rule.colour else rule.measure or label, _reason(rule, item), False


def _by_class(scores: tuple[float, ...], routes: Routes) -> Ruling:
    if not scores:
        return routes.unknown, UNKNOWN, REASONS[UNKNOWN], False  # Guard: what has no name is rejected.
    if routes.least_good is not None:
        return _by_loss(scores, routes, routes.least_good)
    score = max(scores)
    best = scores.index(score)
    outlet, named = routes.outlets[best], f"{routes.names[best]} {score:.2f}"
    # Doubt between two classes that go the same way is no doubt about where the item goes.
    if score >= routes.confidence or _support(outlet, scores, routes) >= routes.confidence:
        rival = _rival(scores, routes) if outlet is None and sum(scores) - score >= RIVAL_SCORE else None
        if rival is not None:
            return routes.outlets[rival], AMBIGUOUS, f"{named}, but {routes.names[rival]} {scores[rival]:.2f}", False
        minor = best in routes.minor and sum(map(scores.__getitem__, routes.minor)) >= routes.confidence
        return outlet, routes.names[best], named, minor
    return routes.unknown, UNSURE, f"not sure: {named}", False


def _by_loss(scores: tuple[float, ...], routes: Routes, least_good: float) -> Ruling:
    """For a taught model. What its scores leave over is for `unfamiliar`."""
    support = _support(None, scores, routes)
    accepted = support >= least_good
    own = [index for index, outlet in enumerate(routes.outlets) if (outlet is None) == accepted]
    best = max(own, key=scores.__getitem__, default=None)
    if best is None or (not accepted and sum(scores[index] for index in own) < 1 - sum(scores)):
        return routes.unknown, UNFAMILIAR, REASONS[UNFAMILIAR], False
    minor = best in routes.minor and support + sum(map(scores.__getitem__, routes.minor)) >= least_good
    return routes.outlets[best], routes.names[best], f"{routes.names[best]} {scores[best]:.2f}", minor


def _rival(scores: tuple[float, ...], routes: Routes) -> int | None:
    """The likeliest of the ejected classes, if the item may well be of it."""
    rivals = [index for index, outlet in enumerate(routes.outlets) if outlet and scores[index] >= RIVAL_SCORE]
    return max(rivals, key=scores.__getitem__, default=None)


def _support(outlet: str | None, scores: tuple[float, ...], routes: Routes) -> float:
    return sum(each for each, to in zip(scores, routes.outlets, strict=True) if to == outlet)


def _named(item: Item, rules: Sequence[RoutedRule], routes: Routes) -> Ruling:
    """Of an item that is named as a whole."""
    scores = item.scores
    for index, rule in enumerate(rules):
        later = rules[index + 1 :]
        if _by_size_alone(rule):
            return _sized(rule, item, _named(item, _of_defects(later), routes), routes)
        score = sum(scores[each] for each in rule.classes) if scores else 0
        if routes.least_good is not None:
            outlet, name, *_ = _by_class(scores, routes)
            if name not in map(routes.names.__getitem__, rule.classes):
                continue  # A rule may send a class elsewhere, but the loss decides which class it is.
            if outlet is None and score >= (rule.confidence or 0):  # A small loss accepts items with a low score.
                minor = rule.minor and not any(map(_by_size_alone, later))
                return rule.outlet, name, _reason(rule, item, f"{name} {min(score, 1):.2f}"), minor
        if scores and score >= (rule.confidence or routes.confidence):
            if _against(rule.outlet, rule, scores, routes) > (score if rule.outlet else min(score, RIVAL_SCORE)):
                continue
            name = routes.names[max(rule.classes, key=scores.__getitem__)]
            minor = rule.minor and score >= max(routes.confidence, _against(None, rule, scores, routes))
            minor = minor and not any(map(_by_size_alone, later))
            return rule.outlet, name, _reason(rule, item, f"{name} {min(score, 1):.2f}"), minor
    return _by_class(scores, routes)


def _against(outlet: str | None, rule: RoutedRule, scores: tuple[float, ...], routes: Routes) -> float:
    """The scores of the classes that the rule does not name, and that it would excuse by sending the item there."""
    return sum(
        scores[index]
        for index, to in enumerate(routes.outlets)
        if index not in rule.classes and to and (outlet is None or to == routes.unseen != outlet)
    )


def _searched(findings: Sequence[Finding], item: Item, rules: Sequence[RoutedRule], routes: Routes) -> Ruling:
    for index, rule in enumerate(rules):
        later = rules[index + 1 :]
        if _by_size_alone(rule):
            return _sized(rule, item, _searched(findings, item, _of_defects(later), routes), routes)
        match = _match(rule, findings, item.place, routes)
        if not match:
            continue
        others = [each for each in findings if not (rule.classes and each in match.findings)]
        outlet, label, reason, minor = _searched(others, item, _of_defects(later) if rule.outlet else later, routes)
        may_pass = rule.minor and not any(map(_by_size_alone, later))
        if outlet and rule.outlet is None:
            return outlet, label, reason, minor
        if outlet == routes.unseen != rule.outlet:
            return outlet, label, reason, minor and may_pass
        name = routes.names[max(match.findings, key=_size_mm).class_index]
        return rule.outlet, name, _reason(rule, item, *match.facts), may_pass and (minor or not outlet)
    return _by_findings(findings, routes)


def _match(rule: RoutedRule, findings: Sequence[Finding], place: Place, routes: Routes) -> _Match | None:
    found = [
        each
        for each in findings
        if (each.class_index in rule.classes if rule.classes else each.class_index not in routes.sound)
        and each.score >= (rule.confidence or routes.confidence)
        and _within(_size_mm(each), rule.defect_mm)
    ]
    percent = 100 * sum(each.length_mm * each.width_mm for each in found) / max(place.length_mm * place.width_mm, 1e-6)
    if not (found and _within(len(found), rule.number) and _within(min(percent, 100), rule.area_percent)):
        return None
    facts = [_describe(max(found, key=_size_mm), routes)]
    facts += [f"{len(found)} found"] if rule.number else []
    facts += [f"{min(percent, 100):.1f} % of the area"] if rule.area_percent else []
    return _Match(found, facts)


def _by_findings(findings: Sequence[Finding], routes: Routes) -> Ruling:
    sure = [each for each in findings if each.score >= routes.confidence]
    if not sure:
        return None, CLEAN, "clean", False
    order = routes.listed or range(len(routes.names))
    defects = [each for each in sure if routes.outlets[each.class_index]]
    worst = min(defects or sure, key=lambda each: (order.index(each.class_index), -each.score))
    minor = bool(defects) and all(each.class_index in routes.minor for each in defects)
    return routes.outlets[worst.class_index], routes.names[worst.class_index], _describe(worst, routes), minor


def _describe(finding: Finding, routes: Routes) -> str:
    return f"{routes.names[finding.class_index]} {finding.score:.2f}, {_size_mm(finding):.1f} mm"
