"""Small pictures of some of the rejects and doubtful items, for people to look at."""

import math
from collections.abc import Iterator
from typing import Literal

from sorter.core.images import Image
from sorter.core.items import Item, Verdict
from sorter.store.events import Sample
from sorter.vision.grid import Grid
from sorter.vision.pictures import Jpegs, patches_around

_EVERY_S = 1.0
_SIDE_PX = 192

_Kind = Literal["reject", "doubtful"]


class Sampler:
    """It takes one of each kind at most every second.

    An item is doubtful if its score is below the recipe's `confidence`, or nearer to that than to 1.
    """

    def __init__(self, grid: Grid, confidence: float) -> None:
        self._grid, self._sure = grid, (1 + confidence) / 2
        self._jpegs = Jpegs(grid.format, _SIDE_PX)
        self._due_s: dict[_Kind, float] = {"reject": -math.inf, "doubtful": -math.inf}

    def take(
        self, frame_mm: float, raw: Image, items: list[Item], verdicts: list[Verdict], now_s: float
    ) -> Iterator[Sample]:
        for kind, due_s in self._due_s.items():
            if now_s < due_s:
                continue
            chosen = [
                verdict for item, verdict in zip(items, verdicts, strict=True) if self._kind(item, verdict) == kind
            ]
            if chosen:
                # Items come surest first. Where one lies says nothing of what it is.
                verdict = min(chosen, key=lambda each: abs(each.place.belt_mm - frame_mm))
                self._due_s[kind] = now_s + _EVERY_S
                (patch,) = patches_around(self._grid, frame_mm, raw, [verdict.place])
                if min(patch.shape[:2]) >= 4:
                    yield Sample(self._jpegs.of(patch), kind, *verdict.place[:2], verdict.outlet, verdict.reason)

    def _kind(self, item: Item, verdict: Verdict) -> _Kind | None:
        if item.seen_whole and item.scores and max(item.scores) < self._sure:
            return "doubtful"
        return "reject" if verdict.outlet else None
