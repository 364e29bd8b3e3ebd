"""Checks the packed path against a whole frame now and then, and gives it up if the two disagree."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sorter.config.line import Vision
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.images import Ints
from sorter.engine.findings import Detections, overlaps

_SURE = 0.8
_MOST_RECLASSIFIED = 0.05


@dataclass
class AuditState:
    whole_frames: bool
    gap_mm: float
    due_mm: float = -math.inf
    warning: Alarm | None = None


class Audit:
    """Audits come close together at first, when a wrong set-up is likeliest, and then thin out."""

    def __init__(self, options: Vision, view_mm: float) -> None:
        self._first_gap_mm, self._every_mm = min(view_mm, options.audit_every_mm), options.audit_every_mm
        self.state = AuditState(options.mode == "whole", self._first_gap_mm)
        self.must_wait: Callable[[], bool] = lambda: False
        self.may_fall_back = True
        """Only `sorter bench` clears it, on drawn product, which is not what the model was trained on."""

    def hasten(self) -> None:
        """For a new engine. Whole frames stay, as neither that nor a new recipe makes items any easier to outline."""
        self.state.gap_mm, self.state.due_mm = self._first_gap_mm, -math.inf

    def due(self, belt_mm: float) -> bool:
        state = self.state
        if self.must_wait() or belt_mm < state.due_mm:
            return False
        state.due_mm, state.gap_mm = belt_mm + state.gap_mm, min(2 * state.gap_mm, self._every_mm)
        return True

    def compare(self, packed: Detections, whole: Detections, noticed: Ints) -> None:
        """`noticed` says which of `whole` lie where the background model saw something."""
        sure = whole.best >= _SURE
        escaped = int((whole.scores.sum(axis=1) >= _SURE)[~noticed].sum())
        same_place = overlaps(whole.boxes, packed.boxes) > 0.5
        agrees = (same_place & (packed.scores[:, whole.scores.argmax(axis=1)].T > 1 - _SURE)).any(axis=1)
        reclassified = int(np.count_nonzero(sure & noticed & ~agrees))
        if escaped:
            cause = f"{escaped} of {len(whole)} items had no outline"
        elif reclassified > max(2, _MOST_RECLASSIFIED * len(whole)):
            cause = f"the model named {reclassified} of {len(whole)} items otherwise when packed"
        else:
            return
        if self.may_fall_back:
            self.state.whole_frames = True
            self.state.warning = alarms.WHOLE_FRAMES(why=cause)
