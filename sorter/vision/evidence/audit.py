"""Checks the packed path against a whole frame now and then, and gives it up if the two disagree."""

import math

import numpy as np

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.images import Ints
from sorter.engine.findings import Detections, overlaps

_SURE = 0.8
_MOST_RENAMED = 0.05


class Audit:
    """Audits come close together at first, when a wrong set-up is likeliest, and thin out to `every_mm`."""

    def __init__(self, first_gap_mm: float, every_mm: float, whole_frames: bool) -> None:
        self._first_gap_mm, self._every_mm = min(first_gap_mm, every_mm), every_mm
        self.hasten()
        self.whole_frames = whole_frames
        self.warning: Alarm | None = None

    def hasten(self) -> None:
        """For a new engine. Whole frames stay, as neither that nor a new recipe makes items any easier to outline."""
        self._gap_mm, self._due_mm = self._first_gap_mm, -math.inf

    def due(self, belt_mm: float) -> bool:
        if self.whole_frames or belt_mm < self._due_mm:
            return False
        self._due_mm, self._gap_mm = belt_mm + self._gap_mm, min(2 * self._gap_mm, self._every_mm)
        return True

    def compare(self, packed: Detections, whole: Detections, noticed: Ints) -> None:
        """`noticed` says which of `whole` lie where the background model saw something."""
        sure = whole.best >= _SURE
        escaped = int((whole.scores.sum(axis=1) >= _SURE)[~noticed].sum())
        same_place = overlaps(whole.boxes, packed.boxes) > 0.5
        agrees = (same_place & (packed.scores[:, whole.scores.argmax(axis=1)].T > 1 - _SURE)).any(axis=1)
        renamed = int(np.count_nonzero(sure & noticed & ~agrees))
        if escaped:
            cause = f"{escaped} of {len(whole)} items had no outline"
        elif renamed > max(2, _MOST_RENAMED * len(whole)):
            cause = f"the model named {renamed} of {len(whole)} items otherwise when packed"
        else:
            return
        self.whole_frames = True
        self.warning = alarms.WHOLE_FRAMES(why=cause)
