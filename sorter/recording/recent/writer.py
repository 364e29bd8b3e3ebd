"""Vision's side of the ring. It copies raw pixels, and leaves all further work to whoever wants the picture."""

import marshal
import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.core.items import Item, Place, Verdict
from sorter.recording.recent.entries import pack_graded
from sorter.recording.recent.picture_table import (
    LEAST_PX,
    LENGTH,
    PIXEL_BYTES,
    PLACE,
    REJECTS_PLACE,
    WIDTH_PX,
    copy_pixels,
    give_places,
    plain_table,
)
from sorter.recording.recent.ring import ITEMS, LIVE, PICTURES, REJECTS, Ring
from sorter.schedule.spans import Span
from sorter.vision.carriers.defect_views import DefectViews
from sorter.vision.grid import Grid
from sorter.vision.outlines.colour import FRINGE_PX, Viewing
from sorter.vision.pictures import (
    FULL_DETAIL_PX,
    Jpegs,
    ReducedView,
    boxes_around,
    even_corners,
    reduced_view,
    reduction_of,
    thinned,
)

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
    ) -> bytes:
        """`view` is the position and the pixels of any frame that was looked at, and `traced` has the outlines in it.
        Returns the items as packed."""
        frame_mm, raw = view or (0, _NO_FRAME)
        places = [item.place for item in items]
        on_line = verdicts
        if self._span:
            on_line = [Verdict._make((self._span.on_line(each.place), *each[1:])) for each in verdicts]
        packed = pack_graded(items, on_line, model)
        if items:
            corners = even_corners(boxes_around(self._grid, frame_mm, places), raw)
            table = self._keep_pictures(raw, corners, verdicts, *traced or ({}, None))
            entry = marshal.dumps((packed, self._grid.format.pixels, table.tobytes()))
            self._ring.put(ITEMS, self._number + 1, entry, len(items))
        self._number += len(items)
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

    def _keep_pictures(
        self,
        raw: Image,
        corners: Ints,
        verdicts: Sequence[Verdict],
        outlines: Mapping[Place, Floats],
        viewing: Viewing | None,
    ) -> Ints:
        """Returns a `PictureRow` for each. Most pictures are a box of the frame and no more, and are copied at once."""
        channels = math.prod(raw.shape[2:])
        table, is_large = plain_table(corners, channels, FULL_DETAIL_PX)
        indices: Iterable[int] = range(len(verdicts))
        if not self._defects:
            indices = set(is_large.nonzero()[0].tolist())
            if outlines:
                indices.update(index for index, verdict in enumerate(verdicts) if verdict.place in outlines)
        others = {}
        for index in indices:
            verdict = verdicts[index]
            fields = self._other_fields(raw, corners[index].tolist(), verdict, outlines.get(verdict.place), viewing)
            if "raw" in fields:
                table[index, WIDTH_PX:] = 0
            if fields:
                others[index] = marshal.dumps(fields)
                table[index, LENGTH] += len(others[index])
        rows = np.ascontiguousarray(raw).reshape(len(raw), raw.shape[1] * channels)
        is_reject = np.array([verdict.outlet is not None for verdict in verdicts])
        ring, every = self._ring, np.ones(len(verdicts), bool)
        for section, column, wanted in ((PICTURES, PLACE, every), (REJECTS, REJECTS_PLACE, is_reject)):
            ring.reserve(section, give_places(table, column, wanted, ring.next_place(section), section.room))
            copy_pixels(rows, corners, table, column, np.frombuffer(ring.memory, np.uint8, section.room, section.data))
            for index, packed in others.items():
                row = table[index].tolist()
                if row[column] >= 0:
                    ring.write(section, row[column] + row[PIXEL_BYTES], packed)
        return table

    def _other_fields(
        self, raw: Image, box: list[int], verdict: Verdict, outline_px: Floats | None, viewing: Viewing | None
    ) -> dict[str, Any]:
        """Those in which its `RawPatch` differs from a plain box of the frame."""
        left, top, right, low = box
        patch, fields = raw[top:low, left:right], {}
        views = self._defects.every_view(verdict.place) if self._defects else []
        if self._defects and (view := self._defects.deciding(verdict)):
            fields = _pixel_fields(view.patch, view.step) | {"mark": view.mark}
        elif min(patch.shape[:2]) >= LEAST_PX:
            patch, step = thinned(patch)
            if step > 1:
                fields = _pixel_fields(patch, step)
            if outline_px is not None and viewing:
                fields["outline"], fields["viewing"] = _in_picture(outline_px, viewing, left, top, step)
            if outline_px is not None and not views and (step > 1 or reduction_of(outline_px) > 1):
                views = [reduced_view(self._grid.format, raw, outline_px)]
        elif views:
            fields = _pixel_fields(views[-1].rgb, views[-1].step) | {"pixels": "RGB8"}
        if views:
            fields["views"] = tuple(map(_fields_of, views))
        return fields


def _pixel_fields(patch: Image, step: int) -> dict[str, Any]:
    return {"width_px": patch.shape[1], "height_px": len(patch), "step": step, "raw": patch.tobytes()}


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
