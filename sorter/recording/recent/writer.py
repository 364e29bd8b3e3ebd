"""Vision's side of the ring. It copies raw pixels, and leaves all further work to whoever wants the picture."""

import marshal
import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sorter.core.images import Floats, Image
from sorter.core.items import Item, Place, Verdict
from sorter.recording.recent.entries import pack_graded
from sorter.recording.recent.ring import ITEMS, LIVE, PICTURES, REJECTS, Ring
from sorter.schedule.spans import Span
from sorter.vision.carriers.defect_views import DefectViews
from sorter.vision.grid import Grid
from sorter.vision.outlines.colour import FRINGE_PX, Viewing
from sorter.vision.pictures import Jpegs, ReducedView, boxes_around, even_corners, reduced_view, reduction_of, thinned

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
        traced: tuple[Mapping[Place, Floats], Viewing] | None = None,
    ) -> list[bytes]:
        """`view` is the position and the pixels of any frame that was looked at, and `traced` has the outlines in it.
        Returns the items as packed."""
        frame_mm, raw = view or (0, _NO_FRAME)
        places = [item.place for item in items]
        boxes = even_corners(boxes_around(self._grid, frame_mm, places), raw).tolist()
        outlines, viewing = traced or ({}, None)
        pictures = [
            self._picture(raw, box, verdict, outlines.get(place), viewing)
            for box, verdict, place in zip(boxes, verdicts, places, strict=True)
        ]
        if self._span:
            items = [Item._make((self._span.on_line(item.place), *item[1:])) for item in items]
        packed = [pack_graded(item, verdict, model) for item, verdict in zip(items, verdicts, strict=True)]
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

    def _picture(
        self, raw: Image, box: list[int], verdict: Verdict, outline_px: Floats | None, viewing: Viewing | None
    ) -> bytes:
        """A packed `RawPatch`, or nothing for an item that is out of view."""
        left, top, right, low = box
        patch, mark = raw[top:low, left:right], None
        traced: tuple[Any, ...] = b"", ()
        views = self._defects.every_view(verdict.place) if self._defects else []
        if self._defects and (view := self._defects.deciding(verdict)):
            patch, step, mark = view.patch, view.step, view.mark
        elif len(patch) >= 4 and patch.shape[1] >= 4:
            patch, step = thinned(patch)
            if outline_px is not None and viewing:
                traced = _in_picture(outline_px, viewing, left, top, step)
            if outline_px is not None and not views and (step > 1 or reduction_of(outline_px) > 1):
                views = [reduced_view(self._grid.format, raw, outline_px)]
        elif views:
            return marshal.dumps((*_fields_of(views[-1])[:5], None, *traced, tuple(map(_fields_of, views))))
        else:
            return b""
        pixels = self._grid.format.pixels, patch.shape[1], len(patch), step, patch.tobytes()
        return marshal.dumps((*pixels, mark, *traced, tuple(map(_fields_of, views))))


def _in_picture(outline_px: Floats, viewing: Viewing, left: int, top: int, step: int) -> tuple[bytes, tuple[Any, ...]]:
    """A `RawPatch`'s outline and viewing."""
    points = np.subtract(outline_px, (left, top), dtype=np.float32)
    if step > 1:
        points /= step
        viewing = Viewing(viewing.mm_per_px * step, viewing.rim_px // step + FRINGE_PX, viewing.gains)
    return points.tobytes(), tuple(viewing)


def _fields_of(view: ReducedView) -> tuple[Any, ...]:
    """As a `RawPatch`."""
    height, width = view.rgb.shape[:2]
    return "RGB8", width, height, view.step, view.rgb.tobytes(), None, view.outline_px.astype(np.float32).tobytes()
