"""What the virtual trays and rollers carry, and the defects that it can have: the published classes and sizes."""

import random
from typing import NamedTuple

SMALLEST_PX = 22
_SMALLEST_SHARE = 0.25


class CarriedProduct(NamedTuple):
    plural: str
    names: tuple[str, ...]
    largest_px: dict[str, int]
    """The longest side of each class that is a defect."""
    rolls: bool
    radius_mm: float
    play_mm: tuple[float, float]
    """How far from its carrier's centre an item may lie, along the chain and across it."""
    doubled_mm: tuple[float, float]
    """The same, for each of two in one carrier."""


COBS = CarriedProduct(
    plural="cobs",
    names=("mechanical-damage", "mould", "damaged-kernel"),
    largest_px={"mechanical-damage": 375, "mould": 300, "damaged-kernel": 70},
    rolls=False,
    radius_mm=26.0,
    play_mm=(8.0, 20.0),
    doubled_mm=(21.0, 6.0),
)
APPLES = CarriedProduct(
    plural="apples",
    names=("blotch", "healthy", "rot", "scab"),  # A stalk or a calyx is `healthy`, as it looks much like a defect.
    largest_px={"blotch": 110, "rot": 130, "scab": 60},
    rolls=True,
    radius_mm=36.0,
    play_mm=(1.5, 5.0),
    doubled_mm=(21.0, 8.0),
)
CARRIED = {"trays": COBS, "rollers": APPLES}


class Flaw(NamedTuple):
    name: str
    size_px: int


class CarriedItem(NamedTuple):
    """What an item is drawn from. With `one_view`, a fruit shows its flaw only in the view that faces it best."""

    seed: int
    flaws: tuple[Flaw, ...]
    one_view: bool = False


def choose_flaws(product: CarriedProduct, count: int, chance: random.Random) -> tuple[Flaw, ...]:
    """A quarter have the smallest size, and large ones are rare."""
    flaws = []
    for name in chance.choices(list(product.largest_px), k=count):
        grown = 0 if chance.random() < _SMALLEST_SHARE else chance.random() ** 1.6
        flaws.append(Flaw(name, round(SMALLEST_PX * (product.largest_px[name] / SMALLEST_PX) ** grown)))
    return tuple(flaws)
