"""The vision process: it owns the camera, the buffers and the engine."""

import gc
import select
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from pathlib import Path

import cv2

from sorter.camera.frames import DamagedFrame, Frame, LiveSource
from sorter.camera.sources import open_camera
from sorter.config.line import LineFile
from sorter.core import alarms
from sorter.core.compiled import load_kernels
from sorter.core.errors import Fault
from sorter.core.items import Result
from sorter.core.status import VISION_SPEAKS_S, View
from sorter.daemon.messages import MergedVerdicts, NewLot, Pulsed, VisionProgress
from sorter.daemon.recipe_loader import RecipeLoader
from sorter.daemon.vision_reporter import Reporter
from sorter.daemon.vision_timing import VisionTiming
from sorter.devices.profiles import Profiles
from sorter.ipc.link import Link
from sorter.ipc.messages import Notice, ProcessEvent
from sorter.pipeline.budget.timing import work_out
from sorter.pipeline.pipeline import Pipeline
from sorter.pipeline.product import Product, Routed, load_product
from sorter.recipes.messages import Handover, RecipeRequest
from sorter.recording.item_log import ItemLog
from sorter.schedule.position import Track
from sorter.vision.grid import Grid
from sorter.vision.samples import Sampler

_IDLE_S, _ALERT_S = 0.004, 0.0005
_PROGRESS_S = 0.2
_STANDING_MM_S = 2.0


def main(
    supervisor: Link, control: Link, config: LineFile, profiles: Profiles, log_path: Path | None, handover: Handover
) -> None:
    cv2.setNumThreads(0)
    product = load_product(
        config, lambda text: None, lambda: supervisor.send(ProcessEvent.FILES_ARE_SOUND, wait=True), handover.choice
    )
    load_kernels()
    with ExitStack() as stack:
        camera = stack.enter_context(closing(open_camera(product.routed.config.camera, product.routed.config.line)))
        budget = work_out(
            product.routed.config, profiles, Grid(config, camera.format), product.engine, camera.exposure_s
        )
        if budget.failures:  # Guard: a line that cannot keep up is refused.
            raise Fault("\n".join(budget.failures))
        log = stack.enter_context(closing(ItemLog(log_path))) if log_path else None
        for warning in filter(None, (product.engine.warning, *budget.too_fast, *budget.warnings)):
            supervisor.send(Notice(warning), wait=True)
        assert budget.view
        loop = VisionLoop(supervisor, control, config, profiles, handover, camera, product, budget.view, log)
        del product  # Or its engine would outlast a change of model.
        gc.freeze()
        control.send(ProcessEvent.NEW_VISION, wait=True)
        control.send(budget.view, wait=True)
        loop.run()


class VisionLoop:
    """Takes position fixes and frames, and gives them to the pipeline."""

    def __init__(
        self,
        supervisor: Link,
        control: Link,
        config: LineFile,
        profiles: Profiles,
        handover: Handover,
        camera: LiveSource,
        product: Product,
        view: View,
        log: ItemLog | None,
    ) -> None:
        self._supervisor, self._control, self._camera = supervisor, control, camera
        self._config = product.routed.config
        self._engine_warning = product.engine.warning
        self._counts_carriers = config.camera_index == 0 and any(outlet.pitches for outlet in config.outlets)
        self._has_news = False
        """Whether a fix or a frame has come since the pipeline was told where the belt is."""
        self._track = Track(config.encoder.max_age_ms / 1000)
        self._timing = VisionTiming(control, view)
        self._pipeline = Pipeline(self._config, product, camera)
        self._inspector = self._pipeline.inspector
        self._inspector.postpone_audits(self._audit_must_wait)
        self._reporter = Reporter(supervisor, control, handover, self._pipeline, self._track, self._timing, log)
        self._loader = RecipeLoader(supervisor, config, profiles, handover, self._pipeline, self._adopt)

    def run(self) -> None:
        progress_due_s = alive_due_s = 0.0
        while self._control.open:
            self._heed_control()
            now_s = time.monotonic()
            self._timing.turned(now_s, self._inspector.speed_mm_s)
            if now_s >= progress_due_s:
                progress_due_s = now_s + _PROGRESS_S
                self._heed_supervisor()
                self._tell_progress(now_s)
            self._loader.swap()
            if now_s >= alive_due_s:
                alive_due_s = now_s + VISION_SPEAKS_S
                self._control.send(ProcessEvent.ALIVE)
            frame = self._camera.take(self._track, now_s)
            if isinstance(frame, Frame):
                self._offer(frame, now_s)
            elif frame is None:
                self._wait_for_frame()
            elif frame.alarm.code == alarms.CAMERA_GONE.code:
                self._report(self._pipeline.finish())  # The frame that is held back may not outlast the reconnection.
                self._report([frame])
            elif self._track.latest:
                self._report([frame])

    def _heed_control(self) -> None:
        for message in self._control.receive():
            if isinstance(message, MergedVerdicts):
                self._reporter.log(message.verdicts)
            else:
                self._has_news = True
                self._track.add(message)
                self._inspector.speed_mm_s = max(message.speed_mm_s, self._config.line.speed_mm_s)
                self._inspector.belt_mm = message.belt_mm

    def _offer(self, frame: Frame, now_s: float) -> None:
        self._has_news = True
        self._reporter.troubles.frame_came()
        if self._counts_carriers and not frame.known_empty:
            self._control.send(Pulsed(frame.belt_mm), wait=True)
        if self._reporter.recent.wants_frame(now_s):
            with suppress(DamagedFrame):
                self._reporter.recent.show(frame.belt_mm, self._camera.pixels(frame), now_s)
        self._report(self._pipeline.offer(frame))

    def _wait_for_frame(self) -> None:
        if self._camera.exhausted:
            self._report(self._pipeline.finish())
        if self._has_news and self._track.latest:
            self._has_news = False
            self._report(self._pipeline.belt_at(self._track.latest.belt_mm))
        select.select([self._control], [], [], _ALERT_S if self._inspector.awaits_frame else _IDLE_S)

    def _report(self, results: Iterable[Result]) -> None:
        self._reporter.report(results, self._heed_supervisor)  # A new lot must not spend the last one's allowance.

    def _audit_must_wait(self) -> bool:
        waits = self._timing.is_overloaded(self._inspector.speed_mm_s)
        if self._reporter.recorder:
            self._reporter.recorder.audit_waited(waits)
        return waits

    def _heed_supervisor(self) -> None:
        recorder = self._reporter.recorder
        for message in self._supervisor.receive():
            if isinstance(message, RecipeRequest):
                self._loader.begin(message)
            elif isinstance(message, NewLot):
                belt_mm = self._track.latest.belt_mm if self._track.latest else 0
                self._pipeline.recipe.new_lot(belt_mm)
                if recorder:
                    recorder.new_lot(belt_mm)
            elif message is ProcessEvent.OPEN_ANEW and recorder:
                recorder.checkpoint_soon()

    def _tell_progress(self, now_s: float) -> None:
        frames = {}
        if self._camera.tally:
            frames = asdict(self._camera.tally)
            if self._config.camera.trigger == "free":
                self._timing.count_frames(now_s, self._camera.tally.taken)
        progress = VisionProgress(
            self._pipeline.engine_description,
            self._timing.view,
            self._reporter.alarms(now_s) + self._loader.warnings,
            frames,
            self._engine_warning,
            self._inspector.set_aside,
        )
        self._supervisor.send(progress)
        measured = self._reporter.distribution.take()
        if measured:
            self._supervisor.send(measured)

    def _adopt(self, routed: Routed, view: View | None, engine: str | None) -> None:
        exposure_s = self._expose(routed.config.camera.exposure_us)
        self._config = routed.config
        self._reporter.sampler = Sampler(self._inspector.grid, routed.routes.confidence)
        if engine:
            self._pipeline.engine_description, self._engine_warning = engine, ""
        if view:
            self._timing.update(exposure_s=exposure_s, whole_frame_s=view.whole_frame_s)

    def _expose(self, exposure_us: float | None) -> float:
        """Returns the exposure that the camera then has, in seconds."""
        expose = self._camera.expose
        if not (expose and exposure_us) or exposure_us == self._config.camera.exposure_us:
            return self._timing.view.exposure_s
        if self._track.latest and abs(self._track.latest.speed_mm_s) > _STANDING_MM_S:
            raise Fault("This recipe has another exposure, in which the belt must be learned anew. Stop it first.")
        self._report(self._pipeline.finish())
        exposure_s = expose(exposure_us)
        self._inspector.relearn()
        return exposure_s
