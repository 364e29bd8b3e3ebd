"""Drops items at a rate in time, whatever the belt does. They may touch, but stack only as `Effects` say."""

import math
import random
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sorter.virtual.effects import CLEAN, Effects
from sorter.virtual.product.piece import Piece

SCATTER_MM = 30.0
_TRIES = 30
_STONE_RADIUS_MM = (3.0, 4.5)
_OVERLAPPING = (0.5, 0.85)  # Of the distance at which two items touch.
_CUT = (0.1, 0.8)  # Radii from the side of the view to the centre of an item that it cuts.


class FeedItem(NamedTuple):
    """What the feeder knows of a cut-out."""

    radius_mm: float
    belongs_in: str | None
    sound_twin: int | None = None
    """Another cut-out that is good, and of nearly the same size."""


class Feeder:
    def __init__(
        self, kinds: Sequence[FeedItem], defect_share: float, width_mm: float, seed: int, effects: Effects = CLEAN
    ) -> None:
        self._kinds, self._width_mm, self._effects = kinds, width_mm, effects
        self._random = random.Random(seed)
        self._good = [index for index, kind in enumerate(kinds) if kind.belongs_in is None]
        self._bad = [index for index, kind in enumerate(kinds) if kind.belongs_in is not None]
        self._defect_share = defect_share if self._good and self._bad else float(bool(self._bad))
        self._decks: tuple[list[int], list[int]] = [], []
        self.only: list[int] | None = None
        """The cut-outs of a batch, in place of the usual mixture."""
        self._recent: deque[Piece] = deque()
        self._reach_mm = SCATTER_MM + 2 * max(_STONE_RADIUS_MM[1], *(kind.radius_mm for kind in kinds))

    def wait_s(self, rate_hz: float) -> float:
        return self._random.expovariate(rate_hz)

    def drop(self, chute_mm: float) -> Piece | None:
        """Lands an item within `SCATTER_MM` upstream of `chute_mm`. With no room there, it spills."""
        while self._recent and self._recent[0].belt_mm < chute_mm - self._reach_mm:
            self._recent.popleft()
        if self.only == []:
            return None
        cutout, (radius_mm, belongs_in, _) = self._next_item()
        place = next(self._places(chute_mm, radius_mm), None)
        if place is None:
            return None
        self._recent.append(Piece(*place, radius_mm, belongs_in, cutout, self._random.uniform(0, math.tau)))
        return self._recent[-1]

    def _happens(self, share: float) -> bool:
        return share > 0 and self._random.random() < share

    def _next_item(self) -> tuple[int | None, FeedItem]:
        if self.only:
            cutout = self._random.choice(self.only)
            return cutout, self._kinds[cutout]
        is_defect = self._random.random() < self._defect_share
        if is_defect and self._happens(self._effects.stones):
            return None, FeedItem(self._random.uniform(*_STONE_RADIUS_MM), "reject")
        cutout = self._deal(is_defect)
        return cutout, self._kinds[cutout]

    def _places(self, chute_mm: float, radius_mm: float) -> Iterator[tuple[float, float]]:
        """Where an item of this size can land, along the belt and across it."""
        edge_mm = min(1.5 * radius_mm + self._effects.wander_mm, self._width_mm / 2)
        if self._happens(self._effects.overlap):
            yield from self._on_another(chute_mm, radius_mm, edge_mm)
        is_cut = self._happens(self._effects.edges)
        for _ in range(_TRIES):
            belt_mm = chute_mm + self._random.uniform(0, SCATTER_MM)
            across_mm = (
                self._at_a_side(radius_mm) if is_cut else self._random.uniform(edge_mm, self._width_mm - edge_mm)
            )
            if all(
                math.hypot(belt_mm - other.belt_mm, across_mm - other.across_mm) >= radius_mm + other.radius_mm
                for other in self._recent
            ):
                yield belt_mm, across_mm

    def _on_another(self, chute_mm: float, radius_mm: float, edge_mm: float) -> Iterator[tuple[float, float]]:
        """No item is ever wholly hidden, since no camera could find it."""
        for _ in range(_TRIES if self._recent else 0):
            under, angle = self._random.choice(self._recent), self._random.uniform(0, math.tau)
            apart_mm = self._random.uniform(*_OVERLAPPING) * (radius_mm + under.radius_mm)
            belt_mm = under.belt_mm + apart_mm * math.cos(angle)
            across_mm = under.across_mm + apart_mm * math.sin(angle)
            in_reach = 0 <= belt_mm - chute_mm <= SCATTER_MM and edge_mm <= across_mm <= self._width_mm - edge_mm
            if in_reach and all(
                math.hypot(belt_mm - other.belt_mm, across_mm - other.across_mm)
                >= max(_OVERLAPPING[0] * (radius_mm + other.radius_mm), abs(radius_mm - other.radius_mm) + 1)
                for other in self._recent
            ):
                yield belt_mm, across_mm

    def _at_a_side(self, radius_mm: float) -> float:
        """Its centre stays in view, and so over a lane, however the belt wanders."""
        inside_mm = self._effects.wander_mm + self._random.uniform(*_CUT) * radius_mm
        return self._random.choice((inside_mm, self._width_mm - inside_mm))

    def _deal(self, defect: bool) -> int:
        """From a shuffled deck, so that a short run still shows each of a few rare cut-outs equally often."""
        deck = self._decks[defect]
        if not deck:
            deck += self._bad if defect else self._good
            self._random.shuffle(deck)
        return deck.pop()
