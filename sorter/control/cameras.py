"""What control makes of several cameras' stretches: one verdict for each item, and the load of the busiest."""

import math
from collections.abc import Callable, Sequence

from sorter.config.line import LineFile
from sorter.core.items import GradedStretch, Verdict
from sorter.schedule.deadline import lead_mm
from sorter.schedule.merge import MergedItem, Merger
from sorter.schedule.spans import Span

_LEFT_FOR_THE_WIRE = 0.3  # Of `vision.verdict_ms`, when a verdict has waited for another camera's.
_FADING = 0.9


class Cameras:
    def __init__(self, config: LineFile, spans: Sequence[Span]) -> None:
        self._config, self.spans = config, spans
        self._merger = Merger(spans, config.outlets_by_precedence) if len(spans) > 1 else None
        self._pulse_share: float | None = None
        self._work = [(0.0, 0.0)] * len(spans)
        """Each camera's recent seconds of work, and the millimetres that they were for."""
        self.on_merged: Callable[[list[Verdict]], None] | None = None

    def merged(self, stretch: GradedStretch) -> GradedStretch:
        """With the verdicts that are final now, which may be another camera's."""
        if not self._merger:
            return stretch
        self._pulse_share = stretch.pulse_share
        return stretch._replace(verdicts=self._verdicts(self._merger.add(stretch)))

    def overdue(self, belt_mm: float = math.inf, speed_mm_s: float = 0) -> GradedStretch | None:
        """The verdicts that can wait for no other camera. It vouches for no belt."""
        if not self._merger:
            return None
        left_ms = _LEFT_FOR_THE_WIRE * self._config.vision.verdict_ms
        due = self._merger.due(belt_mm - min(lead_mm(each, speed_mm_s, left_ms) for each in self._config.outlets))
        return GradedStretch(-math.inf, -math.inf, self._verdicts(due), pulse_share=self._pulse_share) if due else None

    def is_busiest(self, stretch: GradedStretch) -> bool:
        """The feed is fitted to the camera that has the most work for a millimetre of belt."""
        work_s, length_mm = self._work[stretch.camera]
        added_mm = max(stretch.to_mm - stretch.from_mm, 0)
        self._work[stretch.camera] = _FADING * work_s + stretch.work_s, _FADING * length_mm + added_mm
        loads = [work_s / max(length_mm, 1) for work_s, length_mm in self._work]
        return loads[stretch.camera] == max(loads)

    def _verdicts(self, items: list[MergedItem]) -> list[Verdict]:
        verdicts = [item.verdict for item in items]
        if verdicts and self.on_merged:
            self.on_merged(verdicts)
        return verdicts
