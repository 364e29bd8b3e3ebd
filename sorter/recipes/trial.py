"""A recipe on trial. It grades the ring's items after the recipe in force has, and fires nothing."""

import numpy as np

from sorter.camera.frames import Format
from sorter.camera.raw import shape_of
from sorter.config.recipe import Routes
from sorter.core.items import REASONS, UNFAMILIAR, Item
from sorter.engine.findings import Detections
from sorter.engine.interface import Engine
from sorter.grade.allowance import Allowance
from sorter.grade.grader import grade_all
from sorter.recipes.item_views import scores_of, views_in
from sorter.recording.recent.entries import pack_graded
from sorter.recording.recent.reader import Recent, RecentItem
from sorter.recording.recent.ring import TRIED, Ring
from sorter.vision.evidence.classifier import CropScorer
from sorter.vision.evidence.matching import Matching
from sorter.vision.evidence.packer import Packer
from sorter.vision.evidence.scoring import confirm_in_mirrors
from sorter.vision.evidence.sifting import sift
from sorter.vision.grid import Grid
from sorter.vision.pictures import FULL_DETAIL_PX

MOST_AT_ONCE = 256

_ON_A_SHEET = 16
_OFF_CENTRE = 0.2  # Of its picture. A finding that lies further out is a neighbour's.


class RecipeTrial:
    """With no `engine`, it can grade only what its own model has scored."""

    def __init__(self, ring: Ring, routes: Routes, model_key: str, engine: Engine | None, grid: Grid) -> None:
        self._ring, self._recent, self._routes, self._model_key = ring, Recent(ring), routes, model_key
        self._allowance = Allowance()
        sheet = Format(grid.format.pixels, FULL_DETAIL_PX, _ON_A_SHEET * FULL_DETAIL_PX)
        self._sheet, self._packer, self._scorer = np.zeros(shape_of(sheet), "u1"), None, None
        if engine and engine.model.crops:
            self._scorer, self._zoom = CropScorer(engine, Matching()), engine.model.exact_zoom(grid.mm_per_px)
        elif engine:
            self._packer = Packer(engine, sheet, grid.zoom_for(engine.model), whole_frames=False)

    def grade(self, batch: list[RecentItem]) -> None:
        needs_no_scores = not self._routes.names
        items = {n: graded.item for n, graded, _ in batch if needs_no_scores or graded.model == self._model_key}
        others = [each for each in batch if each.number not in items]
        for first in range(0, len(others), _ON_A_SHEET) if self._packer or self._scorer else ():
            part = others[first : first + _ON_A_SHEET]
            numbers = [each.number for each in part]
            scores = self._classify(self._scorer, numbers) if self._scorer else self._score(numbers)
            items |= {n: _rescored(graded.item, scores[n]) for n, graded, _ in part if n in scores}
        verdicts = grade_all(list(items.values()), self._routes, self._allowance)
        for (number, item), verdict in zip(items.items(), verdicts, strict=True):
            self._ring.put(TRIED, number, pack_graded([item], [verdict], self._model_key))

    def _classify(self, scorer: CropScorer, numbers: list[int]) -> dict[int, tuple[float, ...]]:
        """For each item that has a picture with an outline."""
        pictures = {number: self._recent.picture(number) for number in numbers}
        views = [(number, view) for number, picture in pictures.items() if picture for view in views_in(picture)]
        return scores_of(scorer, [(number, view._replace(zoom=self._zoom * view.zoom)) for number, view in views])

    def _score(self, numbers: list[int]) -> dict[int, tuple[float, ...]]:
        """For each item that has a picture at full detail. The scores are empty if the model gives it no name."""
        assert self._packer
        pictures = {n: picture for n in numbers if (picture := self._recent.picture(n)) and picture.step == 1}
        boxes = np.zeros((len(pictures), 4))
        for index, (_, width, height, _, raw, *_) in enumerate(pictures.values()):
            top = index * FULL_DETAIL_PX
            patch = self._sheet[top : top + height, :width]
            patch[:], boxes[index] = np.frombuffer(raw, np.uint8).reshape(patch.shape), (0, top, width, top + height)
        found, owners = self._packer.read(self._sheet, boxes)
        named: dict[int, Detections] = {}
        for index, (number, box) in enumerate(zip(pictures, boxes, strict=True)):
            own = sift(found[owners == index])
            central = (np.abs(own.centres - (box[:2] + box[2:]) / 2) < _OFF_CENTRE * (box[2:] - box[:2])).all(axis=1)
            if central.any():
                named[number] = own[np.flatnonzero(central)[:1]]
        scores: dict[int, tuple[float, ...]] = dict.fromkeys(pictures, ())
        if named:
            confirm_in_mirrors(best := Detections.join(list(named.values())), self._packer, self._sheet, np.asarray)
            scores |= zip(named, map(tuple, best.scores.tolist()), strict=True)
        return scores


def _rescored(item: Item, scores: tuple[float, ...]) -> Item:
    """Without what the model in force made of it."""
    return item._replace(scores=scores, findings=None, doubt="" if item.doubt == REASONS[UNFAMILIAR] else item.doubt)
