"""Where vision's results go: to control first, and then to the item log, the samples and the rings."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.items import GradedStretch, Inspected, NotInspected, Place, Result, Verdict
from sorter.daemon.messages import VERDICTS_PER_MESSAGE
from sorter.daemon.vision_timing import VisionTiming
from sorter.ipc.link import Link
from sorter.ipc.messages import Notice
from sorter.pipeline.pipeline import Pipeline
from sorter.recipes.messages import Handover
from sorter.recording.distribution import Distribution
from sorter.recording.flight.recorder import Recorder, too_small
from sorter.recording.item_log import ItemLog
from sorter.recording.recent.writer import RecentWriter
from sorter.schedule.position import Track
from sorter.vision.samples import Sampler
from sorter.vision.troubles import Troubles


class Reporter:
    def __init__(
        self,
        supervisor: Link,
        control: Link,
        handover: Handover,
        pipeline: Pipeline,
        track: Track,
        timing: VisionTiming,
        log: ItemLog | None,
    ) -> None:
        self._supervisor, self._control, self._log = supervisor, control, log
        self._inspector, self._recipe = pipeline.inspector, pipeline.recipe
        self._span, self._camera = pipeline.span, pipeline.recipe.routed.config.camera_index
        self._track, self._timing = track, timing
        self._untold_work_s = 0.0
        self.troubles = Troubles()
        self.sampler = Sampler(self._inspector.grid, self._recipe.routed.routes.confidence)
        self.recent = RecentWriter(handover.ring, self._inspector.grid, self._inspector.defect_views, self._span)
        self.distribution = Distribution(self._inspector)
        self.recorder: Recorder | None = None
        if handover.frame_ring and (warning := too_small(handover.frame_ring, pipeline)):
            supervisor.send(Notice(warning), wait=True)
        elif handover.frame_ring:
            self.recorder = Recorder(handover.frame_ring, pipeline)

    def alarms(self, now_s: float) -> list[Alarm]:
        of_the_log = self._log.warning(now_s) if self._log else None
        return [*self.troubles.at(now_s), *self._inspector.warnings, *filter(None, [of_the_log])]

    def log(self, verdicts: list[Verdict]) -> None:
        if self._log:
            self._log.add(verdicts)

    def report(self, results: Iterable[Result], before_grading: Callable[[], None]) -> None:
        """The looks are made as `results` is read. Most looks at a turning fruit give none, and are work too."""
        began_s = self._timing.inspection_began_s = time.monotonic()
        looks = self._inspector.inspections
        for result in results:
            looks = self._inspector.inspections
            if isinstance(result, NotInspected):
                self._note_trouble(result.alarm, began_s)
                continue
            before_grading()
            stretch = self._recipe.grade(result)
            on_line = self._span.placed((), stretch)[1]._replace(camera=self._camera)
            self._send(on_line, self._untold_work_s + time.monotonic() - began_s)
            self._untold_work_s = 0.0
            self.troubles.inspected()
            self._keep(result, stretch, on_line, began_s)
            began_s = time.monotonic()
        if self._inspector.inspections > looks:
            self._untold_work_s += time.monotonic() - began_s

    def _note_trouble(self, alarm: Alarm, now_s: float) -> None:
        if alarm.stops:
            self._control.send(replace(alarm, fact=self._recipe.routed.config.about_camera(alarm.fact)), wait=True)
        # A camera whose buffers all wait for a slow look is not to blame for its silence.
        elif alarm is not alarms.CAMERA_SILENT or now_s >= self._timing.overloaded_until_s:
            self.troubles.met(alarm, now_s)  # Guard: an alarm names the lamp.

    def _send(self, stretch: GradedStretch, work_s: float) -> None:
        verdicts, in_view = stretch.verdicts, self._inspector.in_view
        # The stretch itself goes with the last of its verdicts.
        while len(verdicts) > VERDICTS_PER_MESSAGE:
            part, verdicts = verdicts[:VERDICTS_PER_MESSAGE], verdicts[VERDICTS_PER_MESSAGE:]
            self._control.send(stretch._replace(to_mm=stretch.from_mm, verdicts=part), wait=True)
        frame_mm = float(in_view[0] + self._inspector.grid.lag_mm) if in_view else None
        # Guard: vision says which frame it used.
        self._control.send(stretch._replace(verdicts=verdicts, work_s=work_s, frame_mm=frame_mm), wait=True)

    def _keep(self, inspected: Inspected, stretch: GradedStretch, on_line: GradedStretch, now_s: float) -> None:
        in_view = self._inspector.in_view
        if len(self._recipe.routed.config.cameras) == 1:  # Or control merges them first.
            self.log(on_line.verdicts)
        if in_view:
            for sample in self.sampler.take(*in_view, inspected.items, stretch.verdicts, now_s):
                belt_mm, across_mm, *_ = self._span.on_line(Place(sample.belt_mm, sample.across_mm, 0, 0))
                self._supervisor.send(replace(sample, belt_mm=belt_mm, across_mm=across_mm))
        items = self.distribution.count(inspected.items, stretch.verdicts, now_s)
        traced = self._inspector.traced, self._inspector.colour_meter.viewing
        packed = self.recent.keep(in_view, items, stretch.verdicts, self._recipe.model_key, now_s, traced)
        if self.recorder:
            self.recorder.graded(on_line, packed, self._track.at(time.monotonic()).belt_mm)
