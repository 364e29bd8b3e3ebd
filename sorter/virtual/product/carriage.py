"""A virtual chain of trays or cups: what is put in them, and when their sensor fires."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

from sorter.virtual.product.flaws import CARRIED, SMALLEST_PX, CarriedItem, CarriedProduct, choose_flaws
from sorter.virtual.product.piece import Piece

_PHASE = 0.37  # Of a pitch: the chain does not start with a carrier under the camera.
_FLAWS = (1, 1, 2, 3)
_BOUNCE_MM = (1.0, 8.0)


@dataclass(frozen=True, slots=True)
class Carriage:
    kind: str
    nominal_pitch_mm: float
    lanes: int
    outlets: tuple[tuple[str, str | None], ...]
    """Each class and its outlet, in the recipe's order."""
    stretch: float = 0.02
    bad_triggers: float = 0.0
    """The share of pulses that are missed, that bounce, or that are followed by a stray one: 2, 2 and 1 in 5."""
    doubles: float = 0.0
    hardest: float = 0.25
    """The share of defective items with one defect only: of the smallest size on a cob, and in one view on a fruit."""

    @property
    def product(self) -> CarriedProduct:
        return CARRIED[self.kind]

    @property
    def pitch_mm(self) -> float:
        return self.nominal_pitch_mm * (1 + self.stretch)

    def centre_mm(self, carrier: int) -> float:
        return (carrier + _PHASE) * self.pitch_mm

    def next_carrier(self, belt_mm: float) -> int:
        return math.ceil(belt_mm / self.pitch_mm - _PHASE)


class Loader:
    """Fills each carrier as it passes the chute, or leaves it empty."""

    def __init__(self, carriage: Carriage, width_mm: float, defect_share: float, seed: int) -> None:
        self._carriage, self._lane_mm, self._defect_share = carriage, width_mm / carriage.lanes, defect_share
        self._random = random.Random(seed)
        self._next: int | None = None
        self.only_defects: bool | None = None
        """True or False for a batch that was sorted by hand. None is the usual mixture."""
        self.pauses = False

    def load(self, chute_mm: float, items_per_mm: float) -> Iterator[Piece]:
        carriage = self._carriage
        if self._next is None:
            self._next = carriage.next_carrier(chute_mm)
        while carriage.centre_mm(self._next) <= chute_mm:
            for lane in range(carriage.lanes):
                if self._random.random() < items_per_mm * carriage.pitch_mm / carriage.lanes and not self.pauses:
                    yield from self.fill(self._next, lane)
            self._next += 1

    def fill(self, carrier: int, lane: int) -> Iterator[Piece]:
        belt_mm, across_mm = self._carriage.centre_mm(carrier), (lane + 0.5) * self._lane_mm
        product, chance = self._carriage.product, self._random
        if chance.random() < self._carriage.doubles:
            along_mm, aside_mm = product.doubled_mm
            for side in (-1, 1):
                load = CarriedItem(chance.getrandbits(62), ())
                yield Piece(
                    belt_mm + side * along_mm, across_mm + side * aside_mm, product.radius_mm, "reject", load=load
                )
            return
        load = CarriedItem(chance.getrandbits(62), ())
        if chance.random() < (self._defect_share if self.only_defects is None else self.only_defects):
            hardest = chance.random() < self._carriage.hardest
            flaws = choose_flaws(product, 1 if hardest else chance.choice(_FLAWS), chance)
            if hardest and not product.rolls:
                flaws = (flaws[0]._replace(size_px=SMALLEST_PX),)
            load = load._replace(flaws=flaws, one_view=hardest and product.rolls)
        names = {flaw.name for flaw in load.flaws}
        belongs_in = next((outlet for name, outlet in self._carriage.outlets if outlet and name in names), None)
        along_mm, aside_mm = (chance.uniform(-play_mm, play_mm) for play_mm in product.play_mm)
        yield Piece(belt_mm + along_mm, across_mm + aside_mm, product.radius_mm, belongs_in, load=load)


class CarrierSensor:
    """It fires as a carrier is centred in the view."""

    def __init__(self, carriage: Carriage, seed: int) -> None:
        self._pulses_mm = self._pulses(carriage, random.Random(seed + 1))
        self.next_mm = next(self._pulses_mm)

    def passed(self, belt_mm: float) -> Iterator[float]:
        while self.next_mm <= belt_mm:
            yield self.next_mm
            self.next_mm = next(self._pulses_mm)

    @staticmethod
    def _pulses(carriage: Carriage, chance: random.Random) -> Iterator[float]:
        for carrier in range(2**62):
            belt_mm, error = carriage.centre_mm(carrier), ""
            if chance.random() < carriage.bad_triggers:
                error = chance.choice(["missed", "missed", "bounced", "bounced", "stray"])
            if error != "missed":
                yield belt_mm
            if error == "bounced":
                yield belt_mm + chance.uniform(*_BOUNCE_MM)
            elif error == "stray":
                yield belt_mm + chance.uniform(0.1, 0.95) * carriage.pitch_mm
