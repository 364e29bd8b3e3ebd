"""Keeps the view that shows each defect best, and a small copy of every view for teaching.

An item has turned or left by the time that it has its verdict.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sorter.config.starter import is_good_name
from sorter.core.images import Floats, Image
from sorter.core.items import Place, Verdict
from sorter.vision.carriers.detector import ItemView, Spot
from sorter.vision.grid import Grid
from sorter.vision.pictures import FULL_DETAIL_PX, ReducedView, boxes_around, even_corners, reduced_view, thinned

_KEPT_FOR_VIEWS = 2
_ANY = ""  # In place of a class, for the view that a taught model finds least like good product.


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
        self._reduced: list[tuple[Place, ReducedView]] = []

    def note(self, frame_mm: float, raw: Image, items: Sequence[ItemView], names: Sequence[str]) -> None:
        gone_mm = frame_mm - _KEPT_FOR_VIEWS * self._grid.length_mm
        self._views = [view for view in self._views if view.place.belt_mm > gone_mm]
        self._reduced = [(place, view) for place, view in self._reduced if place.belt_mm > gone_mm]
        for item in items:
            self._reduced.append((item.place, reduced_view(self._grid.format, raw, item.outline_px(self._grid))))
            if item.taught:
                goodness = sum(item.taught.scores[index] for index in item.taught.good)
                self._keep_best(frame_mm, raw, item.place, _ANY, (-goodness, 0), None)
            for spot in item.spots or ():
                finding, label = spot.finding, names[spot.finding.class_index]
                rank = round(finding.score, 1), finding.length_mm * finding.width_mm  # A slant only shortens it.
                if not is_good_name(label):
                    self._keep_best(frame_mm, raw, item.place, label, rank, spot)

    def _keep_best(
        self, frame_mm: float, raw: Image, place: Place, label: str, rank: tuple[float, float], spot: Spot | None
    ) -> None:
        best = self._find(place, label)
        if not best or rank > best.rank:
            new = DefectView(place, label, rank, *self._cut_out(frame_mm, raw, place, spot))
            self._views = [*(view for view in self._views if view is not best), new]

    def deciding(self, verdict: Verdict) -> DefectView | None:
        view = self._find(verdict.place, verdict.label)
        return view or (self._find(verdict.place, _ANY) if verdict.outlet else None)

    def every_view(self, place: Place) -> list[ReducedView]:
        return [view for seen_at, view in self._reduced if _is_on(seen_at, place)]

    def _find(self, place: Place, label: str) -> DefectView | None:
        return next((view for view in self._views if view.label == label and _is_on(view.place, place)), None)

    def _cut_out(
        self, frame_mm: float, raw: Image, place: Place, spot: Spot | None
    ) -> tuple[Image, int, tuple[float, ...] | None]:
        item = boxes_around(self._grid, frame_mm, [place])[0]
        defect = np.array(spot.box_px) if spot else item
        left, top, right, low = even_corners(_close_up(item, defect), raw).tolist()
        patch, step = thinned(raw[top:low, left:right])
        shares = (defect - (left, top) * 2) / ((right - left, low - top) * 2)
        return patch.copy(), step, tuple(shares.tolist()) if spot and not spot.finding.spans(place) else None


def _is_on(seen_at: Place, place: Place) -> bool:
    along_mm, across_mm = abs(seen_at.belt_mm - place.belt_mm), abs(seen_at.across_mm - place.across_mm)
    return along_mm < place.length_mm / 2 and across_mm < place.width_mm / 2


def _close_up(item: Floats, defect: Floats) -> Floats:
    """The part of the item's box around the defect, at full detail unless the defect is too large for that."""
    size = np.minimum(item[2:] - item[:2], np.maximum(FULL_DETAIL_PX, 1.25 * (defect[2:] - defect[:2])))
    corner = np.clip((defect[:2] + defect[2:] - size) / 2, item[:2], item[2:] - size).round()
    return np.concatenate([corner, corner + size])
