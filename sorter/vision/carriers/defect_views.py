"""Keeps the view that shows each defect best, as an item has turned or left by the time that it has its verdict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sorter.config.starter import is_good_name
from sorter.core.images import Floats, Image
from sorter.core.items import Place, Verdict
from sorter.vision.carriers.detector import ItemView, Spot
from sorter.vision.grid import Grid
from sorter.vision.pictures import FULL_DETAIL_PX, boxes_around, even_corners, thinned

_KEPT_FOR_VIEWS = 2


class DefectView(NamedTuple):
    """Of one class on one item. `mark` is the defect's box in shares of the patch, unless it is the whole item."""

    place: Place
    label: str
    rank: tuple[float, float]
    patch: Image
    step: int
    mark: tuple[float, ...] | None


class DefectViews:
    """They are for people to look at, and decide nothing."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._views: list[DefectView] = []

    def note(self, frame_mm: float, raw: Image, items: Sequence[ItemView], names: Sequence[str]) -> None:
        gone_mm = frame_mm - _KEPT_FOR_VIEWS * self._grid.length_mm
        self._views = [view for view in self._views if view.place.belt_mm > gone_mm]
        for item in items:
            for spot in item.spots or ():
                finding, label = spot.finding, names[spot.finding.class_index]
                rank = round(finding.score, 1), finding.length_mm * finding.width_mm  # A slant only shortens it.
                best = self._find(item.place, label)
                if not is_good_name(label) and (not best or rank > best.rank):
                    new = DefectView(item.place, label, rank, *self._cut_out(frame_mm, raw, item.place, spot))
                    self._views = [*(view for view in self._views if view is not best), new]

    def deciding(self, verdict: Verdict) -> DefectView | None:
        return self._find(verdict.place, verdict.label)

    def _find(self, place: Place, label: str) -> DefectView | None:
        for view in self._views:
            along_mm, across_mm = abs(view.place.belt_mm - place.belt_mm), abs(view.place.across_mm - place.across_mm)
            if view.label == label and along_mm < place.length_mm / 2 and across_mm < place.width_mm / 2:
                return view
        return None

    def _cut_out(
        self, frame_mm: float, raw: Image, place: Place, spot: Spot
    ) -> tuple[Image, int, tuple[float, ...] | None]:
        defect = np.array(spot.box_px)
        item = boxes_around(self._grid, frame_mm, [place])[0]
        left, top, right, low = even_corners(_close_up(item, defect), raw).tolist()
        patch, step = thinned(raw[top:low, left:right])
        shares = (defect - (left, top) * 2) / ((right - left, low - top) * 2)
        return patch.copy(), step, None if spot.finding.spans(place) else tuple(shares.tolist())


def _close_up(item: Floats, defect: Floats) -> Floats:
    """The part of the item's box around the defect, at full detail unless the defect is too large for that."""
    size = np.minimum(item[2:] - item[:2], np.maximum(FULL_DETAIL_PX, 1.25 * (defect[2:] - defect[:2])))
    corner = np.clip((defect[:2] + defect[2:] - size) / 2, item[:2], item[2:] - size).round()
    return np.concatenate([corner, corner + size])
