"""From a raw frame of a belt to its foreground. It learns the background from the first frame that will do."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from sorter.camera.frames import Frame
from sorter.config.line import LineFile
from sorter.core.images import Floats, Image
from sorter.core.items import NotInspected
from sorter.core.stopwatch import timed
from sorter.vision.background.belt import BeltBackground
from sorter.vision.background.lighting import covered
from sorter.vision.grid import Grid
from sorter.vision.outlines.blobs import at
from sorter.vision.outlines.foreground import Foreground
from sorter.vision.outlines.sampler import CellSampler
from sorter.vision.view.calibration import Calibration

_LEAST_HEAP = 4
_SETTLING_ROUNDS = 2
_RETRY_FRAMES = 20
_RETRY_VIEWS = 0.2


@dataclass
class SegmenterState:
    learned_at_mm: float | None = None
    believed: bool = False
    misled: bool = False
    proven: bool = False
    """The background model is proven once it has lasted for a view's length, or if the view was known to be belt."""
    refusal: tuple[float, NotInspected] | None = None
    skipped: int = 0


class Segmenter:
    """`survey` gives the boxes of the items that a model finds in a whole frame."""

    def __init__(
        self,
        config: LineFile,
        grid: Grid,
        calibration: Calibration,
        survey: Callable[[Frame, Image], Floats] | None = None,
    ) -> None:
        self._grid, self._calibration, self._survey = grid, calibration, survey
        self._sampler = CellSampler(grid)
        self.background = BeltBackground(grid, config.vision.contrast)
        self.foreground = Foreground(grid, self.background)
        self.foreground.marks = calibration.marks
        self.picture, self._taken = grid.new_picture(), grid.new_mask()
        self.state = SegmenterState()

    def states(self) -> dict[str, object]:
        marks = self.foreground.marks
        return {
            "segmenter": self.state,
            "sampler": self._sampler.state,
            "background": self.background.state,
            "lighting": self.background.lighting.state,
            "shadows": self.foreground.shadows.state,
        } | ({"marks": marks.state} if marks else {})

    def segment(self, frame: Frame, raw: Image) -> NotInspected | None:
        if self.state.learned_at_mm is None:
            if problem := self._learn(frame, raw):
                return problem
            self.state.learned_at_mm = frame.belt_mm
        if problem := self.outline(frame, raw):
            return self.disbelieve(frame, problem)
        if self.state.misled and not self._has_lasted(frame):
            return covered("it has changed since the start, and must last for a view's length to count as belt")
        self.state.misled = False
        return None

    @timed("find")
    def outline(self, frame: Frame, raw: Image) -> NotInspected | None:
        """Against the background as it is."""
        self._sampler.sample(raw, self.picture)  # Guard: vision allocates no image.
        if problem := self.background.compare(self.picture):
            return problem
        self.foreground.find(frame.belt_mm, raw)
        return None

    @timed("find")
    def believe(self, frame: Frame, lit: bool) -> None:
        """The last frame did show the belt. `lit` says that the lamp was surely on."""
        self.background.follow(cv2.bitwise_or(self.foreground.mask, self.foreground.shadow, self._taken))
        self.state.believed = True
        self.state.proven |= lit and (frame.known_empty or self._has_lasted(frame))

    def disbelieve(self, frame: Frame, problem: NotInspected) -> NotInspected:
        """What filled the first view may have been a sheet, a cover or an unlit belt. So until it is proven, any
        problem has the belt learned again."""
        if not self.state.proven:
            self.state.learned_at_mm, self.state.refusal = None, (frame.belt_mm, problem)
            self.state.misled = self.state.believed
        return problem

    def _has_lasted(self, frame: Frame) -> bool:
        return self.state.learned_at_mm is not None and frame.belt_mm - self.state.learned_at_mm > self._grid.length_mm

    def _learn(self, frame: Frame, raw: Image) -> NotInspected | None:
        """It takes longer than a frame lasts, so it is not tried on each of a run of frames that are alike."""
        if self.state.refusal:
            self.state.skipped += 1
            views = abs(frame.belt_mm - self.state.refusal[0]) / self._grid.length_mm
            if self.state.skipped / _RETRY_FRAMES + views / _RETRY_VIEWS < 1:
                return self.state.refusal[1]
        self.state.skipped = 0
        self._sampler.learn(raw)
        self._sampler.sample(raw, self.picture)
        self.foreground.shadows.forget()
        problem = self.background.learn(self.picture, frame.known_empty) or self._heap(frame, raw)
        problem = self._calibration.amend(self.background, problem)
        for _ in range(_SETTLING_ROUNDS):
            problem = problem or self.outline(frame, raw)
            if not problem:
                self.background.settle(self.foreground.mask)
                self.foreground.shadows.forget()
        self.state.refusal = (frame.belt_mm, problem) if problem else None
        return problem

    def _heap(self, frame: Frame, raw: Image) -> NotInspected | None:
        """A carpet of like items fits as well as a textured belt does. But a model finds items in it."""
        if not (self.background.state.is_rough and self._survey):
            return None
        items = self._survey(frame, raw)
        taken_for_belt = np.count_nonzero(at(self.background.seen.differing, items) == 0)
        if taken_for_belt < max(_LEAST_HEAP, len(items) / 4):
            return None
        return covered("product fills it, so the belt cannot be learned")
