"""The defects that drawn cobs and apples can have: the published classes, and their sizes."""

import random
from typing import NamedTuple

SMALLEST_PX = 22
_SMALLEST_SHARE = 0.25

LARGEST_PX = {
    "trays": {"mechanical-damage": 375, "mould": 300, "damaged-kernel": 70},
    "rollers": {"blotch": 110, "rot": 130, "scab": 60},
}
"""For each kind of line, the longest side of each class."""


class Flaw(NamedTuple):
    name: str
    size_px: int


class CarriedItem(NamedTuple):
    """What an item is drawn from. With `one_view`, a fruit shows its flaw only in the view that faces it best."""

    seed: int
    flaws: tuple[Flaw, ...]
    one_view: bool = False


def choose_flaws(kind: str, count: int, chance: random.Random) -> tuple[Flaw, ...]:
    """A quarter have the smallest size, and large ones are rare."""
    flaws = []
    for name in chance.choices(list(LARGEST_PX[kind]), k=count):
        grown = 0 if chance.random() < _SMALLEST_SHARE else chance.random() ** 1.6
        flaws.append(Flaw(name, round(SMALLEST_PX * (LARGEST_PX[kind][name] / SMALLEST_PX) ** grown)))
    return tuple(flaws)
