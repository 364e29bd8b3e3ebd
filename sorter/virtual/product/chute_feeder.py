"""Feeds the channels of a chute, in each of which items slide in single file and lie lengthwise."""

import math
from collections.abc import Iterator, Sequence

from sorter.virtual.effects import Effects
from sorter.virtual.product.feeder import Feeder, FeedItem
from sorter.virtual.product.piece import Piece

ANGLES = (0.1, math.pi - 0.1, math.pi + 0.15, math.tau - 0.15)
SPEED_SPREAD = 0.01
"""The most by which an item is slower or faster than the rest. Most are within a third of that."""

_ONE_SIDED = 0.5  # Of the defects.
_PLAY_MM = 0.8
_TRIES = 30


class ChuteFeeder(Feeder):
    def __init__(
        self,
        kinds: Sequence[FeedItem],
        defect_share: float,
        width_mm: float,
        seed: int,
        effects: Effects,
        channels: int,
    ) -> None:
        super().__init__(kinds, defect_share, width_mm, seed, effects)
        self._free_from_mm = [-math.inf] * channels

    def drop(self, chute_mm: float) -> Piece | None:
        piece = super().drop(chute_mm)
        if not piece:
            return None
        piece.angle = self._random.choice(ANGLES)
        piece.slower_by = min(max(self._random.gauss(0, SPEED_SPREAD / 3), -SPEED_SPREAD), SPEED_SPREAD)
        piece.back = piece.cutout
        if piece.cutout is not None and (not piece.belongs_in or self._happens(_ONE_SIDED)):
            piece.back, piece.one_sided = self._kinds[piece.cutout].sound_twin, bool(piece.belongs_in)
            if self._happens(0.5):
                piece.cutout, piece.back = piece.back, piece.cutout
        return piece

    def _places(self, chute_mm: float, radius_mm: float) -> Iterator[tuple[float, float]]:
        channel_mm = self._width_mm / len(self._free_from_mm)
        for _ in range(_TRIES):
            channel = self._random.randrange(len(self._free_from_mm))
            if chute_mm - radius_mm >= self._free_from_mm[channel]:
                self._free_from_mm[channel] = chute_mm + radius_mm
                yield chute_mm, (channel + 0.5) * channel_mm + self._random.uniform(-_PLAY_MM, _PLAY_MM)
