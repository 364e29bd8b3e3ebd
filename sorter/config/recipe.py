"""The recipe: which model looks, and where each of its classes goes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field, field_validator

from sorter.config.layouts import family_name
from sorter.config.line import ACCEPT
from sorter.config.rules import OF_FINDINGS, AllowanceConfig, Classes, Rule
from sorter.config.starter import is_good_name
from sorter.config.toml_file import Key, KeyLocations, Name, Section, Text, load_toml
from sorter.core.colours import ColourLimit, ColourRange
from sorter.core.errors import InputError, choose_from
from sorter.core.items import FAINTEST_SCORE
from sorter.core.taught import LEAST_LOSS_PERCENT, MOST_LOSS_PERCENT, USUAL_LOSS_PERCENT, least_good_score

NO_MODEL = "none"
_RESERVE = 4
_MOST_COLOUR_RULES = 8
_ABOVE = "Move it to the top of the file, above every heading in square brackets"


class Recipe(Section):
    model: Text
    """The path of an ONNX file or a shipped model, such as `"corn-kernels"`. With `"none"`, only the rules sort, and
    every whole, single item that no rule takes is accepted, even a stone."""
    model_mm_per_px: float | None = Field(default=None, ge=0.001, le=100)
    """The model's scale, such as 0.6. It is that of the pictures that the model was trained on, and items are resized
    to it. By default, what the model states."""
    boxes: Literal["items", "parts"] | None = None
    """Whether the model's boxes are whole `"items"`, or `"parts"` such as defects. It matters on trays and rollers. By
    default, what the model states, or else `"items"` if the recipe accepts any class."""
    layout: Text | None = None
    """The family of someone else's model, such as `"yolov8"`, which says how its output is read. By default, what the
    model states."""
    names: tuple[Text, ...] = ()
    """The model's classes in its own order, such as `["good", "bad"]`. By default, what the model states."""
    confidence: float | None = Field(default=None, ge=0.05, lt=1)
    """A number between 0.05 and 1, such as 0.75 for 75 %. An item that scores less goes to `unknown`, and a finding
    that scores less is ignored. For loose items, raise it for a cleaner product, and lower it for more yield. By
    default 0.75 for our own architecture, and 0.5 for others. Trays and rollers need at least 0.2."""
    good_lost_percent: float | None = Field(default=None, ge=LEAST_LOSS_PERCENT, le=MOST_LOSS_PERCENT)
    """The good product to give up, such as 2. A model from `sorter teach` has this in place of `confidence`. By
    default, 2."""
    unknown: Name | None = None
    """The outlet for an item that is under `confidence`, has no class, or is unlike good product. It may be `"accept"`.
    By default, the line's reject outlet."""
    keep_only: Classes = ()
    """A class, or a list such as `["white", "yellow"]`. Only these are accepted. Any other goes to its outlet in
    `[classes]`, or else to the reject outlet."""
    speed_mm_s: float | None = Field(default=None, ge=1, le=10_000)
    """The belt's set speed for this product. By default, the line file's."""
    exposure_us: float | None = Field(default=None, gt=0, le=1_000_000)
    """The camera's exposure for this product. By default, the line file's. It can change only while the belt stands."""
    pulse_share: float | None = Field(default=None, gt=0, le=5)
    """A pulse's length, as a share of its item's length. By default, each outlet's own."""
    item_g: float | None = Field(default=None, ge=0.0001, le=100_000)
    """A usual item's grams, such as 0.3. Reports estimate a lot's weight from it."""
    classes: dict[Text, Name] = Field(default={})
    """A `[classes]` table of lines such as: `whole = "reject"`. Give every class of the model `"accept"` or an outlet's
    name, unless there is a `keep_only`. Of a cob's or a fruit's findings, the first listed here that is not accepted
    decides."""
    rule: tuple[Rule, ...] = Field(default=(), max_length=100)
    """A `[[rule]]` table, in double brackets, for each. A recipe may have 100 rules, and 8 of them may have a colour.
    """
    allowance: AllowanceConfig | None = None
    """The `[allowance]` table, which lets some minor defects through."""

    @field_validator("classes", "rule", "allowance", mode="before")
    @classmethod
    def _holds_no_stray_key(cls, tables: object) -> object:
        """A line that is added at the end of the file falls into its last table."""
        stray = {"confidence", "keep_only", "speed_mm_s", "exposure_us", "pulse_share", "item_g", "model_mm_per_px"}
        stray.add("good_lost_percent")
        for table in tables if isinstance(tables, list) else [tables]:
            for key in table if isinstance(table, dict) else ():
                if key.lower() in stray:
                    remedy = "In a rule, write min_confidence. Otherwise: " * (key.lower() == "confidence")
                    raise ValueError(f"{key} is a key of the whole recipe. {remedy}{_ABOVE}")
        return tables

    @property
    def has_model(self) -> bool:
        return self.model.lower() != NO_MODEL

    def destinations(self, names: Sequence[str], reject: str) -> dict[str, str]:
        """By folded name, for those of `names` that it provides for."""
        given = {name.casefold(): destination for name, destination in self.classes.items()}
        if self.keep_only:
            others = dict.fromkeys(map(str.casefold, names), reject) | {
                n: to for n, to in given.items() if to != ACCEPT
            }
            return others | dict.fromkeys(map(str.casefold, self.keep_only), ACCEPT)
        return given


class RoutedRule(NamedTuple):
    """Each pair is a least and a most, or None where the rule sets neither."""

    title: str
    outlet: str | None
    classes: tuple[int, ...]
    confidence: float | None
    minor: bool
    size_mm: tuple[float, float] | None
    defect_mm: tuple[float, float] | None
    number: tuple[float, float] | None
    area_percent: tuple[float, float] | None
    measure: str | None = None
    band: tuple[float, float] = (-math.inf, math.inf)
    """The measure must be above the first and below the second."""
    colour: ColourLimit | None = None


@dataclass(frozen=True, slots=True)
class Routes:
    """A recipe matched to its model and line. An outlet of None means that the item rides on."""

    names: tuple[str, ...]
    outlets: tuple[str | None, ...]
    unknown: str | None
    unseen: str
    """The reject outlet."""
    confidence: float
    listed: tuple[int, ...] = ()
    """The classes in the order of [classes], which is their precedence among an item's findings."""
    rules: tuple[RoutedRule, ...] = ()
    minor: tuple[int, ...] = ()
    allowance: float = 0
    """The share of accepted items that may be minor defects, less the margin."""
    reserve: int = 0
    """How many of those are never let through. Early in a lot, the margin's share is less than one that is missed."""
    pulse_share: float | None = None
    sound: tuple[int, ...] = ()
    """Accepted classes with a name such as "healthy". Their findings are no defects."""
    least_good: float | None = None
    """For a taught model: an item is accepted if its scores for the accepted classes add up to this."""

    @property
    def needs_measures(self) -> bool:
        return not self.names or any(rule.measure or rule.colour for rule in self.rules)

    @property
    def colours(self) -> list[ColourRange]:
        return [rule.colour.colour for rule in self.rules if rule.colour]


def load_recipe(path: Path, text: str | None = None) -> tuple[Recipe, KeyLocations]:
    recipe, source = load_toml(path, Recipe, text)
    if recipe.layout:
        try:
            family_name(recipe.layout)
        except InputError as error:
            raise source.error(("layout",), str(error)) from None
    if recipe.has_model and not (recipe.classes or recipe.keep_only):
        raise source.error(("classes",), 'is missing. Add a [classes] table of lines such as: whole = "reject"')
    of_colours = [index for index, rule in enumerate(recipe.rule) if rule.colour_limit]
    if len(of_colours) > _MOST_COLOUR_RULES:
        message = f"a recipe may have {_MOST_COLOUR_RULES} colour rules. Remove one, and give another more tolerance."
        raise source.error(("rule", of_colours[_MOST_COLOUR_RULES]), message)
    return recipe, source


def route(
    recipe: Recipe,
    source: KeyLocations,
    names: Sequence[str],
    confidence: float,
    outlets: Sequence[str],
    reject: str,
    taught: bool = False,
) -> Routes:
    """`confidence` is the model's usual one, and `reject` is the one of `outlets` that takes uninspected belt."""
    look_up = _LookUp(source, names, outlets)
    listed = _listed(recipe, look_up)
    for index in look_up.classes(("keep_only",), recipe.keep_only):
        if (to := listed.get(index)) is not None:
            look_up.refuse(("keep_only",), f'[classes] sends "{names[index]}" to "{to}". Remove that line.')
    destinations = recipe.destinations(names, reject)
    for name in names:
        if name.casefold() not in destinations:
            remedy = f'Add "{name}" = "{ACCEPT}" or "{name}" = "{reject}".'
            look_up.refuse(("classes",), f'the model\'s class "{name}" is left out. {remedy}')
    chosen = tuple(None if (to := destinations.get(name.casefold())) == ACCEPT else to for name in names)
    unknown = look_up.outlet(("unknown",), recipe.unknown or reject)
    rules = tuple(_routed(index, rule, look_up) for index, rule in enumerate(recipe.rule))
    minor, share, reserve = _allowance(recipe, chosen, look_up)
    least_good = _least_good(recipe, taught, look_up)
    if look_up.problems:
        raise InputError("\n".join(look_up.problems[:20]))
    order, confidence = tuple(dict.fromkeys([*listed, *range(len(names))])), recipe.confidence or confidence
    sound = tuple(index for index, name in enumerate(names) if is_good_name(name) and not chosen[index])
    pulse = recipe.pulse_share
    return Routes(
        tuple(names), chosen, unknown, reject, confidence, order, rules, minor, share, reserve, pulse, sound, least_good
    )


def check_whole_items(recipe: Recipe, source: KeyLocations) -> None:
    """For a belt line or a taught model, whose items have no findings to measure."""
    for index, rule in enumerate(recipe.rule):
        for key in sorted(rule.model_fields_set):
            if key.endswith(OF_FINDINGS):
                fact = "a belt line names each item as a whole, and so does a taught model."
                raise source.error(("rule", index, key), f"{fact} Use min_size_mm or max_size_mm, or remove it.")


def check_searched_items(recipe: Recipe, source: KeyLocations) -> None:
    """For trays and rollers, where a confidence is compared with each finding's score."""
    given: dict[Key, float | None] = {("confidence",): recipe.confidence}
    given |= {("rule", index, "min_confidence"): rule.min_confidence for index, rule in enumerate(recipe.rule)}
    for key, confidence in given.items():
        if confidence and confidence < FAINTEST_SCORE:
            raise source.error(key, f"trays and rollers have no finding under {FAINTEST_SCORE}. Give that, or more.")


class _LookUp:
    """Gathers every mistake, so that one reading shows them all."""

    def __init__(self, source: KeyLocations, names: Sequence[str], outlets: Sequence[str]) -> None:
        self._source, self.names, self._destinations = source, names, [ACCEPT, *outlets]
        self._indices = {name.casefold(): index for index, name in enumerate(names)}
        self.problems: list[str] = []

    def refuse(self, key: Key, message: str) -> None:
        self.problems.append(self._source.say(key, message))

    def outlet(self, key: Key, name: str) -> str | None:
        if name not in self._destinations:
            self.refuse(key, f'the line has no outlet "{name}". {choose_from(name, self._destinations)}')
        return None if name == ACCEPT else name

    def classes(self, key: Key, names: Sequence[str]) -> tuple[int, ...]:
        for name in names:
            if name.casefold() not in self._indices:
                if not self.names:
                    self.refuse(key, f'there are no classes with model = "{NO_MODEL}". Remove it, or name a model.')
                    break
                remedy = f"{_ABOVE}." if name.lower() in Recipe.model_fields else choose_from(name, self.names)
                which = "" if name in key else f' as "{name}"'
                self.refuse(key, f"the model has no such class{which}. {remedy}")
        return tuple(dict.fromkeys(self._indices[n] for n in map(str.casefold, names) if n in self._indices))


def _least_good(recipe: Recipe, taught: bool, look_up: _LookUp) -> float | None:
    if taught and recipe.confidence:
        look_up.refuse(("confidence",), "a taught model has none. Give good_lost_percent in its place.")
    if recipe.good_lost_percent and not taught:
        look_up.refuse(("good_lost_percent",), "only a model from `sorter teach` has it. Give confidence in its place.")
    return least_good_score(recipe.good_lost_percent or USUAL_LOSS_PERCENT) if taught else None


def _listed(recipe: Recipe, look_up: _LookUp) -> dict[int, str | None]:
    listed: dict[int, str | None] = {}
    for name, destination in recipe.classes.items():
        found = look_up.classes(key := ("classes", name), [name])
        if found and found[0] in listed:
            look_up.refuse(key, "this class is given twice. Remove one.")
        listed |= dict.fromkeys(found, look_up.outlet(key, destination))
    return listed


def _routed(index: int, rule: Rule, look_up: _LookUp) -> RoutedRule:
    title = f'rule "{rule.name}"' if rule.name else f"rule {index + 1}"
    outlet = look_up.outlet(("rule", index, "outlet"), rule.outlet)
    classes = look_up.classes(("rule", index, "classes"), rule.classes)
    bounds = rule.bounds("size_mm"), rule.bounds("defect_mm"), rule.bounds("count"), rule.bounds("area_percent")
    of_outline = rule.measure, rule.band, rule.colour_limit
    return RoutedRule(title, outlet, classes, rule.min_confidence, rule.minor, *bounds, *of_outline)


def _allowance(recipe: Recipe, chosen: Sequence[str | None], look_up: _LookUp) -> tuple[tuple[int, ...], float, int]:
    minor_rules = [index for index, rule in enumerate(recipe.rule) if rule.minor]
    if (allowance := recipe.allowance) is None:
        for index in minor_rules:
            look_up.refuse(("rule", index, "minor"), "needs an [allowance] table with a percent. Add one.")
        return (), 0, 0
    if not (allowance.classes or minor_rules):
        look_up.refuse(("allowance",), "nothing is minor. Add its classes here, or minor = true to a rule.")
    minor = look_up.classes(key := ("allowance", "classes"), allowance.classes)
    for index in minor:
        if chosen[index] is None:
            look_up.refuse(key, f'"{look_up.names[index]}" is accepted without limit. Give it an outlet in [classes].')
    return (
        minor,
        allowance.percent / 100 * (1 - allowance.margin_percent / 100),
        _RESERVE if allowance.margin_percent else 0,
    )
