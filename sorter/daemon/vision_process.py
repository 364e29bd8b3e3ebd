"""The vision process: it owns the camera, the buffers and the engine."""

import gc
import select
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, replace
from pathlib import Path

import cv2

from sorter.camera.frames import DamagedFrame, Frame, LiveSource
from sorter.camera.live import LiveCamera
from sorter.camera.sources import open_camera
from sorter.config.line import LineFile
from sorter.core import alarms
from sorter.core.errors import Fault
from sorter.core.items import GradedStretch, NotInspected, Result
from sorter.core.status import VISION_SPEAKS_S, View
from sorter.daemon.messages import NewLot, Notice, Pulsed, VisionProgress, Word
from sorter.daemon.recipe_loader import RecipeLoader
from sorter.devices.profiles import Profiles
from sorter.ipc.link import Link
from sorter.pipeline.active_recipe import ActiveRecipe
from sorter.pipeline.budget.timing import work_out
from sorter.pipeline.product import Product, Routed, load_product
from sorter.recipes.messages import Handover, RecipeRequest
from sorter.recording.flight.recorder import Recorder
from sorter.recording.item_log import ItemLog
from sorter.recording.recent.writer import RecentWriter
from sorter.schedule.position import Track
from sorter.vision.belt.inspector import BeltInspector
from sorter.vision.grid import Grid
from sorter.vision.samples import Sampler
from sorter.vision.troubles import Troubles

_IDLE_S, _ALERT_S = 0.004, 0.0005
_PROGRESS_S = 0.2
_RATE_OVER_S = 2.0
_STANDING_MM_S = 2.0
_PRESSED_FOR_S = 5.0
_VERDICTS_PER_MESSAGE = 200


def main(
    supervisor: Link, control: Link, config: LineFile, profiles: Profiles, log_path: Path | None, handover: Handover
) -> None:
    cv2.setNumThreads(0)
    product = load_product(
        config, lambda text: None, lambda: supervisor.send(Word.FILES_ARE_SOUND, wait=True), handover.choice
    )
    with ExitStack() as stack:
        camera = stack.enter_context(closing(open_camera(product.routed.config)))
        budget = work_out(
            product.routed.config, profiles, Grid(config, camera.format), product.engine, camera.exposure_s
        )
        if budget.failures:  # Guard: a line that cannot keep up is refused.
            raise Fault("\n".join(budget.failures))
        log = stack.enter_context(closing(ItemLog(log_path))) if log_path else None
        for warning in filter(None, (product.engine.warning, *budget.too_fast, *budget.warnings)):
            supervisor.send(Notice(warning), wait=True)
        assert budget.view
        loop = _Loop(supervisor, control, config, profiles, handover, camera, product, budget.view, log)
        del product  # Or its engine would outlast a change of model.
        gc.freeze()
        control.send(Word.NEW_VISION, wait=True)
        control.send(budget.view, wait=True)
        loop.run()


class _Loop:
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
        self._config, self._view, self._log = product.routed.config, view, log
        self._judge = ActiveRecipe(product.routed)
        self._recorder = Recorder(handover.frame_ring, camera, product.engine, self._judge)
        if self._recorder.warning:
            supervisor.send(Notice(self._recorder.warning), wait=True)
        self._inspector, self._engine_warning = self._recorder.inspector, product.engine.warning
        self._troubles, self._sampler = Troubles(), Sampler(self._inspector.grid, product.routes.confidence)
        self._counted_from = (time.monotonic(), 0)
        self._look_began_s = self._pressed_until_s = self._untold_work_s = 0.0
        if isinstance(self._inspector, BeltInspector):
            self._inspector.postpone_audits(lambda: self._recorder.audit_waits(self._is_pressed()))
        self._track = Track(config.encoder.max_age_ms / 1000)
        defects = None if isinstance(self._inspector, BeltInspector) else self._inspector.defect_views
        self._recent = RecentWriter(handover.ring, self._inspector.grid, defects)
        self._changer = RecipeLoader(supervisor, config, profiles, handover, self._judge, self._inspector, self._adopt)

    def run(self) -> None:
        camera, inspector, control = self._camera, self._inspector, self._control
        counts_carriers = any(outlet.pitches for outlet in self._config.outlets)
        track, progress_due_s, alive_due_s = self._track, 0.0, 0.0
        while control.open:
            for fix in control.receive():
                track.add(fix)
                inspector.speed_mm_s = max(fix.speed_mm_s, self._config.line.speed_mm_s)
                if isinstance(inspector, BeltInspector):
                    inspector.belt_mm = fix.belt_mm
            if (now_s := time.monotonic()) >= progress_due_s:
                progress_due_s = now_s + _PROGRESS_S
                self._heed_supervisor()
                self._tell_progress(now_s)
            self._changer.swap()
            if now_s >= alive_due_s:
                alive_due_s = now_s + VISION_SPEAKS_S
                control.send(Word.ALIVE)
            frame = camera.take(track, now_s)
            if isinstance(frame, Frame):
                self._troubles.frame_came()
                if counts_carriers and not frame.known_empty:
                    control.send(Pulsed(frame.belt_mm), wait=True)
                if self._recent.wants_frame(now_s):
                    with suppress(DamagedFrame):
                        self._recent.show(frame.belt_mm, camera.pixels(frame), now_s)
                self._report(self._recorder.offer(frame))
            elif frame is None:
                if camera.exhausted:
                    self._report(self._recorder.finish())
                if track.latest:
                    self._report(self._recorder.belt_at(track.latest.belt_mm))
                awaited = isinstance(inspector, BeltInspector) and inspector.awaits_frame
                select.select([control], [], [], _ALERT_S if awaited else _IDLE_S)
            elif frame.alarm.code == alarms.CAMERA_GONE.code:
                self._report(self._recorder.finish())  # The frame that is held back may not outlast the reconnection.
                self._report([frame])
            elif track.latest:
                self._report([frame])

    def _heed_supervisor(self) -> None:
        for message in self._supervisor.receive():
            if isinstance(message, RecipeRequest):
                self._changer.begin(message)
            elif isinstance(message, NewLot):
                self._judge.new_lot(belt_mm := self._track.latest.belt_mm if self._track.latest else 0)
                self._recorder.new_lot(belt_mm)
            elif message is Word.OPEN_ANEW:
                self._recorder.open_anew()

    def _adopt(self, routed: Routed, view: View | None, engine: str | None) -> None:
        camera, exposure_us, exposure_s = self._camera, routed.config.camera.exposure_us, self._view.exposure_s
        if (
            exposure_us
            and exposure_us != self._config.camera.exposure_us
            and isinstance(camera, LiveCamera)
            and camera.expose
        ):
            if self._track.latest and abs(self._track.latest.speed_mm_s) > _STANDING_MM_S:
                raise Fault("This recipe has another exposure, in which the belt must be learned anew. Stop it first.")
            self._report(self._recorder.finish())
            exposure_s = camera.expose(exposure_us)
            self._inspector.relearn()
        self._config, self._recorder.engine = routed.config, engine or self._recorder.engine
        self._engine_warning = "" if engine else self._engine_warning
        self._sampler = Sampler(self._inspector.grid, routed.routes.confidence)
        if view:
            self._view = replace(self._view, exposure_s=exposure_s, whole_frame_s=view.whole_frame_s)
            self._control.send(self._view, wait=True)

    def _tell_progress(self, now_s: float) -> None:
        active = self._troubles.at(now_s) + self._inspector.warnings + self._changer.warnings
        if self._log and (warning := self._log.warning(now_s)):
            active.append(warning)
        frames = {}
        if isinstance(self._camera, LiveCamera):
            frames = asdict(self._camera.tally)
            self._measure_rate(now_s, self._camera.tally.taken)
        engine, aside = self._recorder.engine, self._inspector.set_aside
        self._supervisor.send(
            VisionProgress(engine, self._view.whole_frame_s, active, frames, self._engine_warning, aside)
        )

    def _measure_rate(self, now_s: float, taken: int) -> None:
        """The best that a free-running camera has done, since it gives fewer frames while vision is busy."""
        since_s, before = self._counted_from
        if self._config.camera.trigger == "free" and now_s - since_s >= _RATE_OVER_S:
            self._counted_from = now_s, taken
            if (rate_hz := (taken - before) / (now_s - since_s)) > self._view.frame_rate_hz:
                self._view = replace(self._view, frame_rate_hz=rate_hz)
                self._control.send(self._view, wait=True)

    def _is_pressed(self) -> bool:
        """Whether the engine has lately been so slow that a whole frame would cost belt, or pass for a hang."""
        now_s, in_view_s = time.monotonic(), self._view.length_mm / self._inspector.speed_mm_s
        if now_s - self._look_began_s > max(1.5 * self._view.whole_frame_s, in_view_s / 4):
            self._pressed_until_s = now_s + _PRESSED_FOR_S
        return now_s < self._pressed_until_s

    def _report(self, results: Iterable[Result]) -> None:
        """The looks are made as `results` is read. Most looks at a turning fruit give none, and are work too."""
        began_s = self._look_began_s = time.monotonic()
        looks = self._inspector.looks
        for result in results:
            looks = self._inspector.looks
            if isinstance(result, NotInspected):
                if result.alarm.stops:
                    self._control.send(result.alarm, wait=True)
                # A camera whose buffers all wait for a slow look is not to blame for its silence.
                elif result.alarm is not alarms.CAMERA_SILENT or began_s >= self._pressed_until_s:
                    self._troubles.met(result.alarm, began_s)  # Guard: an alarm names the lamp.
                continue
            self._heed_supervisor()  # A new lot must not spend the last one's allowance.
            stretch = self._judge.grade(result)
            self._send(stretch, self._untold_work_s + time.monotonic() - began_s)
            self._untold_work_s = 0.0
            self._troubles.looked()
            if self._log:
                self._log.add(stretch.verdicts)
            if in_view := self._inspector.in_view:
                for sample in self._sampler.take(*in_view, result.items, stretch.verdicts, began_s):
                    self._supervisor.send(sample)
            packed = self._recent.keep(in_view, result.items, stretch.verdicts, self._judge.model_key, began_s)
            self._recorder.graded(stretch, packed, self._track.at(time.monotonic()).belt_mm)
            began_s = time.monotonic()
        if self._inspector.looks > looks:
            self._untold_work_s += time.monotonic() - began_s

    def _send(self, stretch: GradedStretch, work_s: float) -> None:
        verdicts = stretch.verdicts
        # The stretch itself goes with the last of its verdicts.
        while len(verdicts) > _VERDICTS_PER_MESSAGE:
            part, verdicts = verdicts[:_VERDICTS_PER_MESSAGE], verdicts[_VERDICTS_PER_MESSAGE:]
            self._control.send(stretch._replace(to_mm=stretch.from_mm, verdicts=part), wait=True)
        frame_mm = float(in_view[0]) if (in_view := self._inspector.in_view) else None
        # Guard: vision says which frame it used.
        self._control.send(stretch._replace(verdicts=verdicts, work_s=work_s, frame_mm=frame_mm), wait=True)
