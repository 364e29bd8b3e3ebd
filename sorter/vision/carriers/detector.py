"""One frame of trays or cups: what lies in them, and what the model finds on each item."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from sorter.config.line import LineFile
from sorter.core.colours import ColourArea
from sorter.core.images import Floats, Image, Ints
from sorter.core.items import Finding, Measures, NotInspected, Place
from sorter.core.stopwatch import timed
from sorter.engine.findings import Detections, overlaps
from sorter.vision.background.carriers import Backdrop
from sorter.vision.carriers.pattern import Pattern
from sorter.vision.evidence.interface import Classification, Evidence, InspectedFrame, ItemOutline
from sorter.vision.grid import Grid
from sorter.vision.outlines.measures import measure

_CRUMB = 0.12  # Of the area of the item beside it.
_SPECK = 0.02  # Likewise. A crumb that is larger, lies apart and is not warm is a thing of its own.
_LEAST_WARM = 0.15
_NOTCH = 0.06  # Of the shorter side.
_LEAST_NOTCH_CELLS = 2
_LONG = 1.3
_DENT_CELLS = 1.5
_SMOOTH_POINTS, _SMOOTHED_OVER = 32, 8


class Spot(NamedTuple):
    """A finding in one view. `aside_mm` is from the item's centre, across the travel, and `facing` is 0 at its rim."""

    finding: Finding
    aside_mm: float
    facing: float
    box_px: tuple[float, ...] = ()


@dataclass(slots=True)
class ItemView:
    """An item in one frame. Its `box` and `outline` are in cells. It has no `spots` until it has been searched."""

    place: Place
    box: Floats
    outline: Ints
    whole: bool
    several: bool
    foreign: bool
    measures: Measures
    spots: list[Spot] | None = None
    taught: Classification | None = None
    """A taught model's answer, which takes the place of spots."""
    colours: tuple[ColourArea, ...] = ()

    def outline_px(self, grid: Grid) -> Floats:
        """As a classifier gets it."""
        return _smoothed(grid.centres_px(_without_dents(self.outline)))


class CarrierDetector:
    def __init__(self, config: LineFile, grid: Grid, pitch_mm: float | None) -> None:
        self._grid = grid
        self.backdrop = Backdrop(grid, config.carriers.any_colour)
        self.pattern = Pattern(grid, pitch_mm) if pitch_mm else None
        self.crumbs = 0
        """How many the last frame showed."""
        self._pitch_rows = (pitch_mm or 0) / grid.cell_mm
        outlet = next(each for each in config.outlets if each.name == config.reject_outlet)
        self._lane_mm = outlet.lane_mm(grid.width_mm) if config.has_rollers else math.inf
        self._first_lane_mm = outlet.offset_mm if config.has_rollers else 0.0

    @timed("find")
    def find(self, frame_mm: float, raw: Image) -> list[ItemView] | NotInspected:
        """What shares a carrier is one item view, since no outlet can part it."""
        outlines = self.backdrop.find(raw)
        if isinstance(outlines, NotInspected):
            return outlines
        groups: list[tuple[Floats, list[Ints]]] = []
        for outline in sorted(outlines, key=cv2.contourArea, reverse=True):
            area = cv2.contourArea(outline)
            if area < self._grid.least_cells:
                break
            box = _box(outline)
            for first_box, group in groups:
                if self._is_crumb(box, area / max(cv2.contourArea(group[0]), 1), first_box):
                    if _is_beside(box, first_box) or self._share_a_carrier(box, first_box):
                        break
                elif self._share_a_carrier(box, first_box):
                    group.append(outline)
                    break
            else:
                groups.append((box, [outline]))
        self.crumbs = len(outlines) - sum(len(group) for _, group in groups)
        views = [self._item_view(frame_mm, group) for _, group in groups]
        for outline in self.pattern.hidden(self.backdrop.picture, self.backdrop.mask) if self.pattern else ():
            if not any(self._share_a_carrier(_box(outline), box) for box, _ in groups):
                views.append(replace(self._item_view(frame_mm, [outline]), foreign=True))
        return views

    def _is_crumb(self, box: Floats, share: float, item: Floats) -> bool:
        """`share` is of the item's area. A stone in a cob's tray goes where the cob does, so it is no crumb."""
        if not _SPECK <= share < _CRUMB:
            return share < _CRUMB
        return _is_beside(box, item) or not (self._is_whole(box) and self._is_foreign(box))

    def _is_whole(self, box: Floats) -> bool:
        return bool(box[:2].min() > 0 and box[2] < self._grid.columns and box[3] < self._grid.rows)

    def _is_foreign(self, box: Floats) -> bool:
        left, top, right, low = box.astype(int)
        held = self.backdrop.mask[top:low, left:right]
        warm = np.count_nonzero(held & self.backdrop.warm[top:low, left:right])
        return bool(warm < _LEAST_WARM * np.count_nonzero(held))

    def _share_a_carrier(self, a: Floats, b: Floats) -> bool:
        lanes = {((box[0] + box[2]) / 2 * self._grid.cell_mm - self._first_lane_mm) // self._lane_mm for box in (a, b)}
        return len(lanes) == 1 and bool(abs(a[1] + a[3] - b[1] - b[3]) < self._pitch_rows)

    def _item_view(self, frame_mm: float, outlines: list[Ints]) -> ItemView:
        grid, box = self._grid, _box(np.vstack(outlines))
        return ItemView(
            Place(*grid.to_places(frame_mm, box[None])[0].tolist()),
            box,
            outlines[0],
            whole=self._is_whole(box),
            several=len(outlines) > 1 or _has_a_waist(outlines[0]),
            foreign=self._is_foreign(box),
            measures=self._measure(outlines[0]),
        )

    def _measure(self, outline: Ints) -> Measures:
        """From its cells, as a carried item is many of them wide."""
        grid, cells = self._grid, np.zeros_like(self.backdrop.mask)
        cv2.drawContours(cells, [outline], 0, (1,), cv2.FILLED)
        colour = np.median(self.backdrop.picture[cells.view(bool)], axis=0)
        return measure(outline.reshape(-1, 2), colour.tolist(), grid.cell_mm, inset=0.5)

    def search(self, evidence: Evidence, frame: InspectedFrame, wanted: list[ItemView], others: list[ItemView]) -> None:
        """Fills in the spots of those `wanted`. A classifier's answer is one spot that spans the item."""
        if not wanted:
            return
        boxes = self._grid.to_pixels(np.array([each.box for each in (*wanted, *others)]))
        parts = evidence.locate_parts(frame, boxes[: len(wanted)], boxes[len(wanted) :])
        for view, found in zip(wanted, parts, strict=True):
            view.spots = self._spots(view, found)
        if evidence.locates:
            return
        outlines = [ItemOutline(each.outline_px(self._grid), each.measures) for each in wanted]
        for view, box, answer in zip(wanted, boxes, evidence.classify(frame, outlines), strict=False):
            if not answer.good:
                finding = Finding(int(np.argmax(answer.scores)), max(answer.scores), *view.place[2:])
                view.spots = [Spot(finding, 0, 1, tuple(box.tolist()))]
            else:
                view.spots, view.taught = None, answer

    def _spots(self, view: ItemView, found: Detections) -> list[Spot]:
        """`found` comes best first. What lies mostly within a better finding of its class is a part of that."""
        classes = found.scores.argmax(axis=1)
        parts = np.tril((overlaps(found.boxes, found.boxes) > 0.6) & (classes[:, None] == classes), -1).any(axis=1)
        cell_mm, halves = self._grid.cell_mm, (view.box[2:] - view.box[:2]) / 2
        spots = []
        for index in np.flatnonzero(~parts):
            box = self._grid.from_pixels(found.boxes[index][None])[0]
            width_mm, length_mm = ((box[2:] - box[:2]) * cell_mm).tolist()
            offset = (box[:2] + box[2:]) / 2 - view.box[:2] - halves
            finding = Finding(int(classes[index]), float(found.scores[index].max()), length_mm, width_mm)
            facing = math.sqrt(max(1 - float(np.square(offset / halves).sum()), 0))
            spots.append(Spot(finding, float(offset[0]) * cell_mm, facing, tuple(found.boxes[index].tolist())))
        return spots


def _without_dents(outline: Ints) -> Ints:
    """A dent of a cell or so is the grid's doing."""
    hull = cv2.convexHull(outline)
    points = outline.reshape(-1, 2)
    depths = np.array([cv2.pointPolygonTest(hull, point, True) for point in points.tolist()])
    kept: Ints = points[(depths < 0.01) | (depths > _DENT_CELLS)]
    return kept


def _smoothed(points: Floats) -> Floats:
    """Without the steps of the grid, which a classifier would take for the item's own shape."""
    closed = np.vstack([points, points[:1]])
    along = np.concatenate([[0], np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()])
    places = np.linspace(0, along[-1], _SMOOTH_POINTS * _SMOOTHED_OVER, endpoint=False)
    even = np.column_stack([np.interp(places, along, each) for each in closed.T])
    smooth: Floats = even.reshape(_SMOOTH_POINTS, _SMOOTHED_OVER, 2).mean(axis=1)
    return smooth


def _box(outline: Ints) -> Floats:
    left, top, width, height = cv2.boundingRect(outline)
    return np.array([left, top, left + width, top + height], np.float64)


def _is_beside(crumb: Floats, item: Floats) -> bool:
    """As a stalk or a shred of husk is."""
    slack = (item[2:] - item[:2]).min() / 8
    return bool((crumb[:2] < item[2:] + slack).all() and (crumb[2:] > item[:2] - slack).all())


def _has_a_waist(outline: Ints) -> bool:
    """Two items that touch are longer than round, with a notch on either side. A pear or a bent cob has one at most."""
    short, long = sorted(cv2.minAreaRect(outline)[1])
    hull = np.sort(cv2.convexHull(outline, returnPoints=False), axis=0)
    if long < _LONG * short or len(hull) < 3 or (notches := cv2.convexityDefects(outline, hull)) is None:
        return False
    return int(np.count_nonzero(notches[..., 3] / 256 > max(_NOTCH * short, _LEAST_NOTCH_CELLS))) >= 2
