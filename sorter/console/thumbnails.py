"""Recent items as the console shows them. Those on someone's screen are held, so that there is time to mark them."""

import base64
import json
import math
import threading
import time
from collections.abc import Iterable
from itertools import islice

from sorter.core.items import Verdict
from sorter.recording.recent.entries import RawPatch
from sorter.recording.recent.reader import Recent, RecentItem
from sorter.recording.recent.ring import Ring

_HELD_BYTES, _BYTES_AN_ITEM = 12_000_000, 2000
_LIVE_EVERY_S = 0.12


def is_wanted(verdict: Verdict, kind: str, label: str | None) -> bool:
    """`kind` is "ejected", "accepted" or "all"."""
    return kind in ("all", "accepted" if verdict.outlet is None else "ejected") and label in (None, verdict.label)


class ThumbnailCache(Recent):
    def __init__(self, ring: Ring) -> None:
        super().__init__(ring)
        self._held: dict[int, tuple[RecentItem, RawPatch]] = {}
        self._held_bytes, self._lock = 0, threading.Lock()
        self._live: tuple[float, int, bytes] = -math.inf, 0, b""

    def item(self, number: int) -> RecentItem | None:
        return super().item(number) or (held[0] if (held := self._held.get(number)) else None)

    def picture(self, number: int) -> RawPatch | None:
        return held[1] if (held := self._held.get(number)) else super().picture(number)

    def hold(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            if (seen := self.item(number)) and (picture := self.picture(number)):
                with self._lock:
                    if not self._held.pop(number, None):
                        self._held_bytes += picture.size + _BYTES_AN_ITEM
                    self._held[number] = seen, picture
                    while self._held_bytes > _HELD_BYTES:
                        self._held_bytes -= self._held.pop(next(iter(self._held)))[1].size + _BYTES_AN_ITEM

    def latest(self, kind: str, label: str | None, most: int) -> list[RecentItem]:
        wanted = (item for item in self.items(newest_first=True) if is_wanted(item.graded.verdict, kind, label))
        found = list(islice(wanted, most))
        self.hold(seen.number for seen in found)
        return found

    def live_json(self, after: int) -> bytes | None:
        """None if there is no picture but number `after`. It is made once for all who watch."""
        made_s, number, document = self._live
        if (now_s := time.monotonic()) >= made_s + _LIVE_EVERY_S:
            if (live := self.live()) and live.number != number:
                items = [seen.as_record() | {"box": box} for box, seen in live.items]
                picture = f"data:image/jpeg;base64,{base64.b64encode(live.jpeg).decode()}"
                fields = {"number": live.number, "age_s": live.age_s, "picture": picture, "items": items}
                number, document = live.number, json.dumps(fields, separators=(",", ":")).encode()
            self._live = now_s, number, document
        return document if document and number != after else None
