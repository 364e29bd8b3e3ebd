"""Recent items of a line with several cameras, each once and with all its sides."""

import math
from collections.abc import Sequence

from sorter.console.thumbnails import ThumbnailCache, is_wanted
from sorter.core.items import GradedStretch
from sorter.recording.recent.reader import RecentItem
from sorter.recording.recent.ring import ITEMS_KEPT
from sorter.schedule.merge import Merger

_IN_ORDER_WITHIN_MM = 500.0
"""Items are reported nearly in the order of their positions. A larger step back is a new start of control."""


def latest_items(
    caches: Sequence[ThumbnailCache],
    names: Sequence[str | None],
    merger: Merger,
    kind: str,
    label: str | None,
    most: int,
) -> list[dict[str, object]]:
    """The newest first. Each is the record of the side that decided, with the item's verdict and all its `sides`."""
    from_mm = max(_reach_mm(cache, kind, label, most) for cache in caches)
    kept = [_back_to(cache, from_mm) for cache in caches]
    of_verdict = {id(item.graded.verdict): item for items in kept for item in items}
    merged, newest_mm = [], -math.inf
    for camera, items in enumerate(kept):
        to_mm = max(map(_belt_mm, items), default=-math.inf)
        merged += merger.add(GradedStretch(from_mm, to_mm, [item.graded.verdict for item in items], camera=camera))
        newest_mm = max(newest_mm, to_mm)
    merged += merger.due(newest_mm - _IN_ORDER_WITHIN_MM)
    wanted = [each for each in merged if is_wanted(each.verdict, kind, label) and each.verdict.place.belt_mm >= from_mm]
    records = []
    for verdict, sides in sorted(wanted, key=lambda each: each.verdict.place, reverse=True)[:most]:
        seen = {camera: of_verdict[id(side)] for camera, side in sorted(sides.items())}
        for camera, item in seen.items():
            caches[camera].hold([item.number])
        shown = [item.as_record() | {"camera": names[camera]} for camera, item in seen.items()]
        deciding = max(shown, key=lambda side: side["reason"] == verdict.reason)
        records.append(deciding | verdict.as_record() | {"label": verdict.label, "sides": shown})
    return records


def _belt_mm(item: RecentItem) -> float:
    return item.graded.verdict.place.belt_mm


def _reach_mm(cache: ThumbnailCache, kind: str, label: str | None, most: int) -> float:
    """How far back one camera has enough items to show, or any at all."""
    found = 0
    for count, item in enumerate(cache.items(newest_first=True), 1):
        found += is_wanted(item.graded.verdict, kind, label)
        if found >= 2 * most + 8 or count >= 0.9 * ITEMS_KEPT:
            return _belt_mm(item)
    return -math.inf


def _back_to(cache: ThumbnailCache, from_mm: float) -> list[RecentItem]:
    items: list[RecentItem] = []
    for item in cache.items(newest_first=True):
        last_mm = _belt_mm(items[-1]) if items else math.inf
        if not from_mm - _IN_ORDER_WITHIN_MM < _belt_mm(item) < last_mm + _IN_ORDER_WITHIN_MM:
            break
        items.append(item)
    return items
