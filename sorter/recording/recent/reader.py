"""Reads the ring, in any process and from any thread. It loads no numpy."""

import marshal
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sorter.control.traffic import Traffic
from sorter.core.items import Verdict
from sorter.ipc.client import ask
from sorter.recording.recent.entries import (
    PICTURE_ROW,
    Box,
    GradedItem,
    PictureRow,
    RawPatch,
    graded_from,
    graded_rows,
    unpack_traffic,
)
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
        return next(self._items(range(number, number + 1)), None)

    def items(self, after: int = 0, newest_first: bool = False) -> Iterator[RecentItem]:
        newest = self.newest
        numbers = range(max(after, newest - ITEMS_KEPT) + 1, newest + 1)
        return self._items(numbers[:: -1 if newest_first else 1])

    def _items(self, numbers: Iterable[int]) -> Iterator[RecentItem]:
        first = 0
        rows: Sequence[object] = ()
        for number in numbers:
            if not 0 <= number - first < len(rows):
                entry = self._ring.entry(ITEMS, number)
                if not entry:
                    continue
                first, rows = entry.first, graded_rows(marshal.loads(entry.content)[0])
            tried = self._ring.get(TRIED, number)
            on_trial = graded_from(graded_rows(tried)[0]) if tried else None
            yield RecentItem(number, graded_from(rows[number - first]), on_trial)

    def picture(self, number: int) -> RawPatch | None:
        entry = self._ring.entry(ITEMS, number)
        if not entry:
            return None
        _, pixels, table = marshal.loads(entry.content)
        row = PictureRow(*PICTURE_ROW.unpack_from(table, (number - entry.first) * PICTURE_ROW.size))
        kept = (PICTURES, row.place), (REJECTS, row.rejects_place)
        copies = (self._ring.read(section, place, row.length) for section, place in kept if place >= 0)
        content = next(filter(None, copies), None)
        if not content:
            return None
        patch = RawPatch(pixels, row.width_px, row.height_px, 1, content[: row.pixel_bytes])
        return patch._replace(**marshal.loads(content[row.pixel_bytes :])) if row.length > row.pixel_bytes else patch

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
        box_of = dict(zip(numbers, boxes, strict=True))
        items = [(tuple(box_of[item.number]), item) for item in self._items(numbers)]
        return Live(number, max(now_s - made_s, 0), belt_mm, jpeg, items)
