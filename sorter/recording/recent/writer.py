"""Vision's side of the ring. It copies raw pixels, and leaves all further work to whoever wants the picture."""

import marshal
import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from sorter.core.images import Image
from sorter.core.items import Item, Place, Verdict
from sorter.recording.recent.entries import pack_graded
from sorter.recording.recent.ring import ITEMS, LIVE, PICTURES, REJECTS, Ring
from sorter.schedule.spans import Span
from sorter.vision.carriers.defect_views import DefectViews
from sorter.vision.grid import Grid
from sorter.vision.pictures import Jpegs, patches_around, thinned

_LIVE_PX = 720
_LIVE_EVERY_S = 0.25
_UNLOOKED_S = 1.5
_MOST_IN_VIEW = 1000
_NO_FRAME = np.zeros((0, 0), np.uint8)


class RecentWriter:
    def __init__(self, ring: Ring, grid: Grid, defects: DefectViews | None = None, span: Span | None = None) -> None:
        self._defects, self._span = defects, None if span and span.is_the_lines else span
        self._ring, self._grid, self._jpegs = ring, grid, Jpegs(grid.format, _LIVE_PX)
        self._number = ring.newest(ITEMS)
        self._places: deque[Place] = deque(maxlen=_MOST_IN_VIEW)
        self._shown_s = self._looked_s = -math.inf

    def keep(
        self,
        view: tuple[float, Image] | None,
        items: Sequence[Item],
        verdicts: Sequence[Verdict],
        model: str,
        now_s: float,
    ) -> list[bytes]:
        """`view` is the position and the pixels of any frame that was looked at. Returns the items as packed."""
        frame_mm, raw = view or (0, _NO_FRAME)
        places = [item.place for item in items]
        patches = patches_around(self._grid, frame_mm, raw, places)
        if self._span:
            items = [Item._make((self._span.on_line(item.place), *item[1:])) for item in items]
        packed = [pack_graded(item, verdict, model) for item, verdict in zip(items, verdicts, strict=True)]
        pictures = list(map(self._picture, patches, verdicts))
        rejects = [picture if verdict.outlet else b"" for picture, verdict in zip(pictures, verdicts, strict=True)]
        self._ring.put_all(PICTURES, self._number + 1, pictures)
        self._ring.put_all(REJECTS, self._number + 1, rejects)
        self._ring.put_all(ITEMS, self._number + 1, packed)
        self._number += len(packed)
        self._places.extend(places)
        if view:
            self._looked_s = now_s
            if self._is_due(now_s):
                self.show(frame_mm, raw, now_s)
        return packed

    def wants_frame(self, now_s: float) -> bool:
        """A frame that was looked at shows its verdicts, so another is shown only while there are none."""
        return now_s - self._looked_s > _UNLOOKED_S and self._is_due(now_s)

    def _is_due(self, now_s: float) -> bool:
        return now_s - self._shown_s >= _LIVE_EVERY_S and self._ring.is_watched(now_s)

    def show(self, frame_mm: float, raw: Image, now_s: float) -> None:
        self._shown_s, format = now_s, self._grid.format
        boxes = self._grid.to_pixels(self._grid.to_boxes(frame_mm, list(self._places)))
        boxes /= (format.width_px, format.height_px) * 2
        shown = np.flatnonzero(((boxes[:, :2] < 1) & (boxes[:, 2:] > 0)).all(axis=1))
        numbers = (shown + self._number + 1 - len(boxes)).tolist()
        entry = now_s, float(frame_mm), self._jpegs.of(raw), numbers, boxes[shown].round(4).tolist()
        self._ring.put(LIVE, self._ring.newest(LIVE) + 1, marshal.dumps(entry))

    def _picture(self, patch: Image, verdict: Verdict) -> bytes:
        """A packed `RawPatch`, or nothing for an item that is out of view."""
        mark = None
        if self._defects and (view := self._defects.deciding(verdict)):
            patch, step, mark = view.patch, view.step, view.mark
        elif len(patch) >= 4 and patch.shape[1] >= 4:
            patch, step = thinned(patch)
        else:
            return b""
        return marshal.dumps((self._grid.format.pixels, patch.shape[1], len(patch), step, patch.tobytes(), mark))
