"""A technician's hand, which drops test pieces once the belt is up to speed, and their eyes on the bins."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sorter.virtual.belt import Belt
from sorter.virtual.plan import Drop, DroppedPieces, RunPlan
from sorter.virtual.product.carriage import Loader
from sorter.virtual.product.feeder import FeedItem
from sorter.virtual.product.piece import Piece

_STEADY_OVER_S = 0.3
_APART_MM, _APART_S = 50.0, 0.15
_EDGE = 0.05  # Of the width.


class HandFeeder:
    def __init__(self, plan: RunPlan, kinds: Sequence[FeedItem], belt: Belt, chute_mm: float) -> None:
        self._plan, self._kinds, self._belt, self._chute_mm = plan, kinds, belt, chute_mm
        self._random = random.Random(plan.seed + 2)
        carriage = plan.carriage
        self._loader = Loader(replace(carriage, doubles=0), plan.optics.width_mm, 0, plan.seed) if carriage else None
        self._drop = Drop(0, 0)
        self._pieces: list[Piece] = []
        self._next_mm = -math.inf
        self._strips: list[int] = []

    def take(self, drop: Drop) -> None:
        self._drop, self._pieces = drop, []
        self._strips = self._random.sample(range(drop.pieces), drop.pieces)

    def drops(self, now_s: float) -> Iterator[Piece]:
        if not self._strips:
            return
        belt_mm, speed_mm_s = self._belt.at(now_s)
        chute_mm, before_mm_s = belt_mm + self._chute_mm, self._belt.at(now_s - _STEADY_OVER_S)[1]
        if chute_mm >= self._next_mm and abs(speed_mm_s - before_mm_s) < 0.05 * speed_mm_s:
            across = (self._strips.pop() + self._random.random()) / self._drop.pieces
            self._pieces.append(self._lay(chute_mm, across, speed_mm_s))
            yield self._pieces[-1]

    def _lay(self, chute_mm: float, across: float, speed_mm_s: float) -> Piece:
        """On a chain, one or two carriers are left empty."""
        carriage = self._plan.carriage
        if carriage and self._loader:
            carrier = carriage.next_carrier(chute_mm)
            self._next_mm = carriage.centre_mm(carrier + self._random.choice((1, 2))) + 1
            return next(self._loader.fill(carrier, math.floor(across * carriage.lanes)))
        self._next_mm = chute_mm + max(_APART_MM, speed_mm_s * _APART_S) * self._random.uniform(1, 1.6)
        across_mm = (_EDGE + (1 - 2 * _EDGE) * across) * self._plan.optics.width_mm
        cutout = self._drop.cutout
        angle = self._random.uniform(0, math.tau)
        return Piece(chute_mm, across_mm, self._kinds[cutout].radius_mm, None, cutout, angle)

    def seen(self, now_s: float) -> DroppedPieces:
        """It is over once every piece is in a bin, or the belt has stopped with some of them on it."""
        stands = bool(self._pieces) and not self._belt.at(now_s)[1]
        if stands:
            self._strips = []
        over = not self._strips and (stands or all(piece.passed for piece in self._pieces))
        return DroppedPieces(self._drop, over, [piece.landed_in for piece in self._pieces])
