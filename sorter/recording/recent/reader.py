"""Reads the ring, in any process and from any thread. It loads no numpy."""

import marshal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sorter.control.traffic import Traffic
from sorter.core.items import Verdict
from sorter.ipc.client import ask
from sorter.recording.recent.entries import Box, GradedItem, RawPatch, unpack_graded, unpack_traffic
from sorter.recording.recent.ring import ITEMS, ITEMS_KEPT, LIVE, PICTURES, REJECTS, TRAFFIC, TRIED, Ring
from sorter.recording.ring import RingSection


class RecentItem(NamedTuple):
    number: int
    graded: GradedItem
    tried: GradedItem | None
    """By the recipe that was on trial."""

    def as_record(self) -> dict[str, object]:
        def record(verdict: Verdict) -> dict[str, object]:
            return {**verdict.as_record(), "label": verdict.label}

        return {
            "number": self.number,
            **record(self.graded.verdict),
            "tried": self.tried and record(self.tried.verdict),
        }


class Live(NamedTuple):
    number: int
    age_s: float
    belt_mm: float
    jpeg: bytes
    items: list[tuple[Box, RecentItem]]
    """Each box is left, top, right and bottom, as shares of the picture."""


class Recent:
    """Whatever has been overwritten since is None, or is left out."""

    def __init__(self, ring: Ring) -> None:
        self._ring = ring

    @staticmethod
    def of(line: Path, camera: int = 0) -> "Recent":
        """It lasts for as long as that daemon does."""
        return Recent(Ring(ask(line, "recent", camera=camera)["descriptor"]))

    @property
    def newest(self) -> int:
        return self._ring.newest(ITEMS)

    def item(self, number: int) -> RecentItem | None:
        entry = self._ring.get(ITEMS, number)
        if not entry:
            return None
        tried = self._ring.get(TRIED, number)
        return RecentItem(number, unpack_graded(entry), unpack_graded(tried) if tried else None)

    def items(self, after: int = 0, newest_first: bool = False) -> Iterator[RecentItem]:
        newest = self.newest
        numbers = range(max(after, newest - ITEMS_KEPT) + 1, newest + 1)
        return filter(None, map(self.item, numbers[:: -1 if newest_first else 1]))

    def picture(self, number: int) -> RawPatch | None:
        entry = self._ring.get(PICTURES, number) or self._ring.get(REJECTS, number)
        return RawPatch(*marshal.loads(entry)) if entry else None

    def png(self, number: int) -> bytes | None:
        picture = self.picture(number)
        return picture.png() if picture else None

    @property
    def newest_traffic(self) -> int:
        return self._ring.newest(TRAFFIC)

    def traffic(self, after: int = 0, section: RingSection = TRAFFIC) -> Iterator[tuple[int, Traffic]]:
        """The requests on all buses, numbered as they ended. A gap in the numbers is what was overwritten."""
        newest = self._ring.newest(section)
        for number in range(max(after, newest - section.slots) + 1, newest + 1):
            if entry := self._ring.get(section, number):
                yield number, unpack_traffic(entry)

    def live(self) -> Live | None:
        """The latest picture. Each call has vision make them for a few seconds more."""
        now_s, number = time.monotonic(), self._ring.newest(LIVE)
        self._ring.watch(now_s)
        entry = self._ring.get(LIVE, number)
        if not entry:
            return None
        made_s, belt_mm, jpeg, numbers, boxes = marshal.loads(entry)
        items = [(tuple(box), item) for box, item in zip(boxes, map(self.item, numbers), strict=True) if item]
        return Live(number, max(now_s - made_s, 0), belt_mm, jpeg, items)
