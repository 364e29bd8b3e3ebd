"""Finds test pieces in frames, with no model, and reports each once as it reaches the image's centre line."""

import math
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from sorter.camera.frames import DamagedFrame, Frame, LiveSource
from sorter.config.line import LineFile
from sorter.core.images import Floats, Image
from sorter.core.items import NotInspected, Place
from sorter.core.status import View
from sorter.schedule.position import Track
from sorter.vision.background.carriers import Backdrop
from sorter.vision.grid import Grid
from sorter.vision.inspector import usual_step_mm
from sorter.vision.outlines.segmenter import Segmenter
from sorter.vision.view.calibration import Calibration

_CELL_PX = 6  # Its sample lies at its very middle.
_FAINT = 0.6
_INSPECTIONS_A_VIEW = 16
_LEAST_OF_A_PITCH = 0.2


class PieceFinder:
    def __init__(self, config: LineFile, camera: LiveSource) -> None:
        self._config, self._camera = config, camera
        fine = config.vision.model_copy(update={"smallest_item_mm": (2 * _CELL_PX + 1) * config.camera.mm_per_px})
        self._grid = grid = Grid(replace(config, vision=fine), camera.format)
        self.view = View(grid.width_mm, grid.length_mm, camera.exposure_s)
        self._least_mm = max(config.vision.smallest_item_mm, _LEAST_OF_A_PITCH * (config.carriers.pitch_mm or 0))
        self._light, self._has_background = Calibration(config, grid), False
        self._finder: Segmenter | Backdrop = Backdrop(grid, config.carriers.any_colour)
        if not config.has_carriers:
            self._finder = Segmenter(config, grid, self._light)
        self._runs_mm: list[list[float]] = []
        """The positions of each pass's frames."""
        self.begin()

    def begin(self) -> None:
        self.inspected_mm = -math.inf
        self.problem = "no frame came"
        self._coming: list[list[Place]] = []
        self._reported: list[Place] = []
        self._runs_mm.append([])

    def poll(self, track: Track, now_s: float) -> list[Place]:
        """Inspects the frames that have arrived, and returns the pieces that are due. It does not wait."""
        while (frame := self._camera.take(track, now_s)) is not None:
            if isinstance(frame, NotInspected):
                self.problem = frame.why
                break
            try:
                self._inspect(frame)
            except DamagedFrame as damage:
                self.problem = str(damage)
            finally:
                self._camera.release(frame)
        belt_mm = track.at(now_s).belt_mm
        due = [Place(*np.mean(each, axis=0).tolist()) for each in self._coming if each[0].belt_mm <= belt_mm]
        self._coming = [each for each in self._coming if each[0].belt_mm > belt_mm]
        self._reported += due
        return sorted(due)

    @property
    def expects_more(self) -> bool:
        return bool(self._coming)

    def _inspect(self, frame: Frame) -> None:
        self._runs_mm[-1].append(frame.belt_mm)
        grid = self._grid
        if frame.belt_mm < self.inspected_mm + grid.length_mm / _INSPECTIONS_A_VIEW:
            return
        boxes = self._find(frame, self._camera.pixels(frame))
        if isinstance(boxes, NotInspected):
            self.problem = boxes.why
            return
        self.inspected_mm, self._has_background = frame.belt_mm, True
        whole = boxes[(boxes[:, 1] > 0) & (boxes[:, 3] < grid.rows)]
        for place in (Place(*row) for row in grid.to_places(frame.belt_mm, whole).tolist()):
            if min(place[2:]) < self._least_mm or any(_overlap(place, each) for each in self._reported):
                continue
            if same_piece := next((each for each in self._coming if _overlap(place, each[0])), None):
                same_piece.append(place)
            else:
                self._coming.append([place])

    def _find(self, frame: Frame, raw: Image) -> Floats | NotInspected:
        if not self._has_background:
            self._light.try_on(raw)
        finder, raw = self._finder, self._light.correct(raw)
        if isinstance(finder, Backdrop):
            if not self._has_background and (problem := finder.learn(raw, empty=True)):
                return problem
            outlines = finder.find(raw)
            if isinstance(outlines, NotInspected):
                return outlines
            boxes = np.array([cv2.boundingRect(each) for each in outlines], float).reshape(-1, 4)
            boxes[:, 2:] += boxes[:, :2]
            return boxes
        if problem := finder.segment(frame, raw):
            return problem
        finder.believe(frame, lit=True)
        blobs = finder.foreground.blobs
        things = np.flatnonzero(blobs.areas).tolist()
        return blobs.boxes[[label for label in things if not _may_be_a_mark(finder, label)]].astype(float)

    @property
    def pitch_mm(self) -> float | None:
        """Of the carriers, where each frame is one of them."""
        steps_mm = [later - earlier for run in self._runs_mm for earlier, later in pairwise(run)]
        if not self._config.frames_are_pulses or not (usual_mm := usual_step_mm(np.cumsum(steps_mm).tolist())):
            return None
        return float(np.mean([step_mm for step_mm in steps_mm if abs(step_mm / usual_mm - 1) < 0.05]))


def _overlap(a: Place, b: Place) -> bool:
    return all(abs(a[axis] - b[axis]) < max(a[2 + axis], b[2 + axis]) / 2 for axis in (0, 1))


def _may_be_a_mark(segmenter: Segmenter, label: int) -> bool:
    """A test piece has a colour of its own, or is far darker or brighter than the belt."""
    cells = segmenter.foreground.blobs.labels == label
    light, vivid = (
        segmenter.background.seen.light[cells],
        segmenter.foreground.coloured[cells] & segmenter.background.seen.vivid[cells],
    )
    return bool(np.mean((np.abs(light - 1) < _FAINT) & (vivid == 0)) > 0.5)
