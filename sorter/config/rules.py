"""A recipe's [[rule]] and [allowance] tables."""

import math
import re
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field, model_validator

from sorter.config.line import ACCEPT
from sorter.config.toml_file import ONE_OR_MORE, Name, Section, Text
from sorter.core.colours import ColourKey, ColourLimit, ColourRange

Classes = Annotated[tuple[Text, ...], ONE_OR_MORE]
Measure = Literal["long_mm", "short_mm", "area_mm2", "aspect", "solidity", "red", "green", "blue"]
Limit = Literal["size_mm", "defect_mm", "count", "area_percent"]

OF_FINDINGS: tuple[Limit, ...] = ("defect_mm", "count", "area_percent")

_Mm = Annotated[float, Field(gt=0, le=10_000)]
_Count = Annotated[int, Field(ge=1, le=10_000)]
_Percent = Annotated[float, Field(gt=0, le=100)]
_USUAL_TOLERANCE = 15.0


def _as_rgb(text: str) -> str:
    if not re.fullmatch("#?[0-9a-fA-F]{6}", text):
        raise ValueError(f'{text[:20]!r} is no colour. Write its red, green and blue in hexadecimal, as in "#3a2a1c"')
    return f"#{text[-6:].lower()}"


_Rgb = Annotated[str, AfterValidator(_as_rgb)]


class Rule(Section):
    """Rules are tried in order, and the first that matches decides. `[classes]` takes what is left. All of a rule's
    limits must be met. `min_` and `max_` include their ends, and `below` and `above` do not.

    A rule never excuses what it does not name. One that accepts needs `classes`, and the item's other findings are
    still graded. One with no `classes` can reject anything, but sends only sound product to another outlet.

    Only a detector on trays or rollers has findings. Elsewhere, the keys that measure them are refused.
    """

    name: Annotated[Text, Field(max_length=64)] | None = None
    """What verdicts call this rule, in up to 64 characters. By default, its number."""
    outlet: Name
    """Where a matching item goes: `"accept"`, or an outlet's name."""
    classes: Classes = ()
    """A class, or a list such as `["cracked", "crushed"]`. An item's scores for them are added up. With none, every
    finding counts, except those of an accepted class with a name such as `healthy` or `good`."""
    min_confidence: float | None = Field(default=None, ge=0.05, lt=1)
    """A number between 0.05 and 1, such as 0.75 for 75 %. It takes the place of the recipe's `confidence`."""
    min_size_mm: _Mm | None = None
    """The least length of the longer side of the item's box, which lies square to the belt."""
    max_size_mm: _Mm | None = None
    """The greatest length of that side."""
    min_defect_mm: _Mm | None = None
    """The length of a finding's longer side from which it counts."""
    max_defect_mm: _Mm | None = None
    """The length of a finding's longer side up to which it counts."""
    min_count: _Count | None = None
    """The least number of findings that count."""
    max_count: _Count | None = None
    """The greatest number of findings that count."""
    min_area_percent: _Percent | None = None
    """The least share of the item's box that those findings' boxes cover, in one view."""
    max_area_percent: _Percent | None = None
    """The greatest such share."""
    measure: Measure | None = None
    """A measure of the item's outline. It needs `below`, `above`, or both for what lies between."""
    below: float | None = Field(default=None, gt=0, le=1e8)
    """The value that the measure must be under."""
    above: float | None = Field(default=None, ge=0, le=1e8)
    """The value that the measure must be over."""
    colour: _Rgb | None = None
    """A colour in quotes, such as `"#3a2a1c"`. It is red, green and blue as the camera sees them, and pixels of this
    colour count. It needs `min_spot_mm2` or `min_share_percent`."""
    darker_than: _Rgb | None = None
    """A colour in quotes, such as `"#3a2a1c"`. In place of `colour`, pixels count that are as dark or darker (L* in
    CIELAB)."""
    greener_than: _Rgb | None = None
    """A colour in quotes, such as `"#3a2a1c"`. In place of `colour`, pixels count that are as green or greener (a* in
    CIELAB)."""
    tolerance: float | None = Field(default=None, ge=0, le=100)
    """A distance in CIELAB, such as 15. A pixel this far from the colour still counts. Black to white is 100, and about
    2 can just be seen. By default 15 with `colour`, and otherwise 0."""
    min_spot_mm2: float | None = Field(default=None, gt=0, le=1e6)
    """The least area of the largest connected spot of such pixels. On rollers, it may be in any view."""
    min_share_percent: _Percent | None = None
    """The least share of the item, less its rim, that such pixels cover. On rollers, it is the mean of the views."""
    minor: bool = False
    """Whether a matching item is let through while the `[allowance]` lasts."""

    @property
    def _colour_keys(self) -> list[ColourKey]:
        return [key for key in get_args(ColourKey) if getattr(self, key)]

    @property
    def colour_limit(self) -> ColourLimit | None:
        if not self._colour_keys:
            return None
        key = self._colour_keys[0]
        usual = _USUAL_TOLERANCE if key == "colour" else 0.0
        colour = ColourRange(key, getattr(self, key), usual if self.tolerance is None else round(self.tolerance, 2))
        return ColourLimit(colour, self.min_spot_mm2 or 0, self.min_share_percent or 0)

    @property
    def band(self) -> tuple[float, float]:
        return -math.inf if self.above is None else self.above, self.below or math.inf

    def bounds(self, measure: Limit) -> tuple[float, float] | None:
        least, most = getattr(self, f"min_{measure}"), getattr(self, f"max_{measure}")
        return (least or 0, most or math.inf) if least or most else None

    @model_validator(mode="after")
    def _has_one_colour_with_a_limit(self) -> "Rule":
        keys, has_limit = self._colour_keys, self.min_spot_mm2 or self.min_share_percent
        if len(keys) > 1:
            raise ValueError(f"a rule has one colour. Write one rule for {keys[0]} and another for {keys[1]}")
        if keys and not has_limit:
            raise ValueError(f"{keys[0]} needs a limit. Add min_spot_mm2 or min_share_percent")
        if not keys and (has_limit or self.tolerance is not None):
            raise ValueError("a tolerance, a spot or a share needs a colour. Add colour, darker_than or greener_than")
        return self

    @model_validator(mode="after")
    def _can_match(self) -> "Rule":
        bounds = {measure: self.bounds(measure) for measure in ("size_mm", *OF_FINDINGS)}
        for measure, each in bounds.items():
            if each and each[0] > each[1]:
                raise ValueError(
                    f"min_{measure} is above max_{measure}, so nothing matches. For both ends, write two rules"
                )
        if self.measure and self.below is None and self.above is None:
            raise ValueError(f"measure needs a limit. Add below or above, in the unit of {self.measure}")
        if not self.measure and (self.below is not None or self.above is not None):
            raise ValueError('below and above need a measure. Add one, such as measure = "long_mm"')
        if self.band[0] >= self.band[1]:
            raise ValueError("above is not less than below, so nothing lies between. For both ends, write two rules")
        if self.minor and self.outlet == ACCEPT:
            raise ValueError("a minor defect needs an outlet for when the allowance is spent. Name one")
        if not self.classes:
            if self.outlet == ACCEPT or self.minor or self.min_confidence:
                raise ValueError('a rule that accepts, is minor or has a confidence needs classes. Add classes = "..."')
            if not (self.measure or self._colour_keys or any(bounds.values())):
                raise ValueError("this rule would match every item. Add classes, or a limit such as max_size_mm")
        return self


class AllowanceConfig(Section):
    """Each accepted item earns its share, and a minor defect is let through only once a whole one has been earned. So a
    lot is within its allowance whenever it ends. A new lot, a change of recipe and a restart of vision each begin with
    nothing earned. Unless the line was drained, a lot that ends within its first few hundred items can be over, by the
    items that were on the belt as it began."""

    percent: float = Field(ge=0, lt=100)
    """The share of accepted items that may be minor defects, such as 2. It holds for each lot, by count."""
    classes: Classes = ()
    """A class, or a list such as `["cracked"]`. These are the minor defects. Each needs an outlet in `[classes]`, for
    when the allowance is spent."""
    margin_percent: float = Field(default=20, ge=0, lt=100)
    """The part of the allowance that is not spent. It covers defects that the model or the air misses, so keep it above
    their share. Unless it is 0, room for four more items is kept too."""
