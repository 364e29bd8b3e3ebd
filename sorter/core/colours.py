"""The colours that a rule looks for, and how much of them an item shows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

ColourKey = Literal["colour", "darker_than", "greener_than"]


@dataclass(frozen=True)
class ColourRange:
    """`rgb` is as "#3a2a1c". A pixel counts if it is no further than `tolerance` from that colour, in CIELAB, or from
    any that is darker or greener, as `key` says."""

    key: ColourKey
    rgb: str
    tolerance: float

    @cached_property
    def title(self) -> str:
        """Items carry it, so no two ranges may share one."""
        return f"{self.key.replace('_', ' ')} {self.rgb} within {self.tolerance:g}"


class ColourArea(NamedTuple):
    """What an item shows of one colour rule's `colour`: its largest spot, and all of it as a share of the item."""

    colour: str
    spot_mm2: float
    share_percent: float


class ColourLimit(NamedTuple):
    """The least of a colour that a rule takes. A limit of 0 is not set."""

    colour: ColourRange
    spot_mm2: float
    share_percent: float

    def area_in(self, areas: Iterable[ColourArea]) -> ColourArea | None:
        title = self.colour.title
        for area in areas:
            if area.colour == title:
                return area
        return None

    def reached(self, area: ColourArea) -> float:
        """As a share of the limit that it is furthest from. The rule takes an item from 1."""
        of_spot = area.spot_mm2 / self.spot_mm2 if self.spot_mm2 else math.inf
        of_share = area.share_percent / self.share_percent if self.share_percent else math.inf
        return min(of_spot, of_share)
