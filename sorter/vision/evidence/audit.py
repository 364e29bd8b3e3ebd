"""Checks the packed path against a whole frame now and then, and gives it up if the two disagree."""

import math
from dataclasses import dataclass

import numpy as np

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.images import Ints
from sorter.engine.findings import Detections, overlaps

_SURE = 0.8
_MOST_RENAMED = 0.05


@dataclass
class Audit:
    """Audits come close together at first, when a wrong set-up is likeliest, and thin out to `every_mm`."""

    first_gap_mm: float
    every_mm: float
    whole_frames: bool
    gap_mm: float = 0
    due_mm: float = 0
    warning: Alarm | None = None

    def hasten(self) -> None:
        """For a new engine. Whole frames stay, as neither that nor a new recipe makes items any easier to outline."""
        self.gap_mm, self.due_mm = min(self.first_gap_mm, self.every_mm), -math.inf

    def due(self, belt_mm: float) -> bool:
        if self.whole_frames or belt_mm < self.due_mm:
            return False
        self.due_mm, self.gap_mm = belt_mm + self.gap_mm, min(2 * self.gap_mm, self.every_mm)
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
