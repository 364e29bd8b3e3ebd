"""Vision's side of the ring. It copies raw pixels, and leaves all further work to whoever wants the picture."""

import marshal
import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from sorter.daemon.recent.entries import pack_graded
from sorter.daemon.recent.ring import ITEMS, LIVE, PICTURES, REJECTS, Ring
from sorter.images import Image
from sorter.items import Item, Place, Verdict
from sorter.vision.grid import Grid
from sorter.vision.pictures import Jpegs, patches_around

FULL_DETAIL_PX = 280
"""The largest box that a data set may have, with its margins."""

_REDUCED_PX = 160
_LIVE_PX = 720
_LIVE_EVERY_S = 0.25
_UNLOOKED_S = 1.5
_MOST_IN_VIEW = 1000
_NO_FRAME = np.zeros((0, 0), np.uint8)


class RecentWriter:
    def __init__(self, ring: Ring, grid: Grid) -> None:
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
        packed = [pack_graded(item, verdict, model) for item, verdict in zip(items, verdicts, strict=True)]
        pictures = list(_pictures(patches, self._grid.format.pixels))
        rejects = (picture if verdict.outlet else b"" for picture, verdict in zip(pictures, verdicts, strict=True))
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


def _pictures(patches: list[Image], pixels: str) -> Iterator[bytes]:
    """Each is a packed `Picture`, or empty for an item that is out of view."""
    for patch in patches:
        step, (height_px, width_px) = 1, patch.shape[:2]
        if height_px < 4 or width_px < 4:
            yield b""
            continue
        if height_px > FULL_DETAIL_PX or width_px > FULL_DETAIL_PX:
            patch, step = _reduced(patch)
            height_px, width_px = patch.shape[:2]
        yield marshal.dumps((pixels, width_px, height_px, step, patch.tobytes()))


def _reduced(patch: Image) -> tuple[Image, int]:
    """Whole squares of four pixels are kept, and so is a Bayer pattern."""
    step, (height, width, *channels) = math.ceil(max(patch.shape[:2]) / _REDUCED_PX), patch.shape
    squares = patch.reshape(height // 2, 2, width // 2, 2, *channels)[::step, :, ::step]
    return squares.reshape(2 * len(squares), -1, *channels), step
