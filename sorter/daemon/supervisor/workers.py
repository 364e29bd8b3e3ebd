"""Control and vision for one line file: starts them, watches them, and makes up for whichever fails."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

from sorter.config.line import LineFile
from sorter.control.safe import Beforehand, make_safe
from sorter.control.vitals import Vitals
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.errors import Fault, InputError
from sorter.core.host import sandbox
from sorter.core.status import CONTROL_SILENT_S, State, Status
from sorter.daemon.messages import ControlStart, Halt, VisionProgress
from sorter.daemon.supervisor.recipe_commands import RecipeCommands
from sorter.daemon.supervisor.vision_worker import Child, VisionWorker
from sorter.devices.profiles import Profiles
from sorter.ipc.link import Link
from sorter.ipc.messages import CommandReply, Notice, ProcessEvent
from sorter.ipc.process import end
from sorter.pipeline.budget.cameras import check_cameras
from sorter.pipeline.budget.devices import Notes
from sorter.recipes.messages import RecipeReply, RecipeRequest, RecipeState
from sorter.recording.flight.frame_ring import FrameRing
from sorter.store.events import Measured, Sample

_CONTROL_STARTS_WITHIN_S = 15.0
_ALIVE_S = 0.2
_MAKING_SAFE_S = 10.0
_TAKING_OVER_S = 0.15
_LONGEST_STEP_S = 0.2
_MOST_NOTICES = 100

log = logging.getLogger("sorter")


class Workers:
    """Each camera's vision is started again for as long as control lives. The end of control ends them all, since
    positions count from its start."""

    def __init__(
        self,
        config: LineFile,
        profiles: Profiles,
        begin: ControlStart,
        item_log: Path | None,
        record: Callable[[Sample | Measured], None],
        recipes: RecipeCommands,
        frame_rings: Sequence[FrameRing],
    ) -> None:
        self._record, self._recipes, self._frame_rings = record, recipes, frame_rings
        self._stepped_s = self._heard_s = time.monotonic()
        self._config, self._profiles, self._begin, self._item_log = config, profiles, begin, item_log
        self.visions = [VisionWorker(each) for each in config.each_camera]
        to_visions = [each.controls_end for each in self.visions]
        self._control = Child(
            "sorter.daemon.control_process:main", to_visions, config, profiles, recipes.ring, bool(item_log)
        )
        for vision in self.visions:
            self._start(vision)
        self._held_reply: RecipeReply | None = None
        """The first camera's, until the others have followed."""
        self._alive_due_s = 0.0
        self._thread = ThreadPoolExecutor(1)
        self._making_safe: Future[list[str]] | None = None
        self._making_safe_since_s = 0.0
        self._begun = self._leaving = self._at_rest = self._ending = False
        self.status: Status | None = None
        self._vitals: Vitals | None = None
        self._sandbox = sandbox(config.source.path.parent)
        self.notices: list[str] = []
        self.replies: list[CommandReply] = []
        self.error: InputError | Fault | None = None
        """Why they have ended, unless they were told to."""
        self.lost_control = False

    def _start(self, vision: VisionWorker) -> None:
        index = vision.config.camera_index
        frame_ring = self._frame_rings[index] if self._frame_rings else None
        handover = replace(self._recipes.handover(index), frame_ring=frame_ring)
        vision.start(self._profiles, None if index else self._item_log, handover)

    @property
    def _children(self) -> list[Child]:
        return [self._control, *(each.child for each in self.visions if each.child)]

    @property
    def links(self) -> list[Link]:
        return [] if self._ending else [each.link for each in self._children if each.link.open]

    @property
    def pids(self) -> dict[str, int | None]:
        first, *others = self.visions
        of_others = {f"vision.{each.config.camera.name}": each.pid for each in others}
        return {"control": self._control.process.pid, "vision": first.pid, **of_others}

    @property
    def progress(self) -> VisionProgress | None:
        """The first camera's. None while any is not ready."""
        return self.visions[0].progress if all(each.progress for each in self.visions) else None

    @property
    def ended(self) -> bool:
        """Their processes are gone, and the outputs are as safe as they can be made."""
        return self._ending and not self._making_safe

    @property
    def take_commands(self) -> bool:
        return self.status is not None and not self._leaving and not self._ending

    def send_to_control(self, message: object) -> None:
        self._control.link.send(message)

    def send_to_vision(self, message: object) -> None:
        for vision in self.visions[:1] if isinstance(message, RecipeRequest) else self.visions:
            if vision.child:
                vision.child.link.send(message)

    @property
    def vision_fault(self) -> Alarm | None:
        """Why a camera's vision is not ready, if it once was."""
        return next((each.fault for each in self.visions if each.fault), None)

    @property
    def vision_alarms(self) -> list[Alarm]:
        return [alarm for vision in self.visions for alarm in vision.alarms]

    def vitals(self) -> dict[str, object]:
        """What `sorter doctor` needs beside the status."""
        warning = self.progress.engine_warning if self.progress else ""
        control = self._vitals and asdict(self._vitals)
        return {"sandbox": self._sandbox, "control": control, "engine_warning": warning}

    def are_stuck(self, now_s: float) -> bool:
        """In a way that only systemd can mend."""
        return self._making_safe is not None and now_s - self._making_safe_since_s >= self._stop_s + _MAKING_SAFE_S

    @property
    def _stop_s(self) -> float:
        return self.status.stop_s if self.status else self._config.drive.stop_s

    @property
    def _was_sorting(self) -> bool:
        return bool(self.status and self.status.moving and self.status.valves_act)

    def shut_down(self) -> bool:
        """Returns whether this is the first call."""
        is_first = not self._leaving
        self._leaving = True
        if is_first and self._begun and not self._ending:
            self.send_to_control(ProcessEvent.SHUT_DOWN)
        return is_first

    def abandon(self) -> None:
        """Control then stops the line by itself, and vision ends with it."""
        self._control.link.close()
        for vision in self.visions:
            vision.to_control.close()

    def step(self, now_s: float) -> None:
        # If the whole computer stood still, the others have not had their turn yet.
        overslept_s = max(now_s - self._stepped_s - _LONGEST_STEP_S, 0)
        self._stepped_s = now_s
        for child in self._children:
            child.due_s += overslept_s
        if self._making_safe and self._making_safe.done():
            problems, self._making_safe = self._making_safe.result(), None
            if problems and self.lost_control:  # At a start, control itself names any device that does not answer.
                log.error("%s", alarms.LEFT_UNSAFE(what=", nor ".join(problems)))
        if self._ending:
            return
        self._read_control(now_s)
        for vision in self.visions:
            if vision.child:
                self._read_vision(vision, vision.child, now_s)
            elif now_s >= vision.retry_at_s and not self._leaving:
                self._start(vision)
        self._follow_first_camera()
        if self._begun and now_s >= self._alive_due_s:
            self._alive_due_s = now_s + _ALIVE_S
            self.send_to_control(ProcessEvent.ALIVE)
        elif not self._begun and self.progress and not self._making_safe and not self._leaving:
            self._start_control(now_s)
        what = self._control.lost(now_s)
        if what or (self._leaving and not self._begun):
            self._end(what, now_s)

    def _read_control(self, now_s: float) -> None:
        for message in self._control.link.receive():
            if isinstance(message, Status):
                self.status, self._heard_s, self._control.due_s = message, now_s, now_s + CONTROL_SILENT_S
            elif isinstance(message, Vitals):
                self._vitals = message
            elif isinstance(message, CommandReply):
                self.replies.append(message)
            elif message is ProcessEvent.AT_REST:
                self._at_rest, self._control.due_s = True, now_s + 2
            else:
                self._handle(self._control, message)

    def _start_control(self, now_s: float) -> None:
        notes = Notes()
        if len(self.visions) > 1:
            views = [each.progress.view if each.progress else None for each in self.visions]
            check_cameras(notes, self._config, self._profiles, views)
        for warning in notes.warnings:
            self._handle(self._control, Notice(warning))
        if notes.failures:
            self.error = Fault("\n".join(notes.failures))
            self.shut_down()
        else:
            self._begun, self._control.due_s = True, now_s + _CONTROL_STARTS_WITHIN_S
            self.send_to_control(self._begin)

    def _read_vision(self, vision: VisionWorker, child: Child, now_s: float) -> None:
        is_first = vision is self.visions[0]
        for message in child.link.receive():
            if isinstance(message, VisionProgress):
                if not vision.progress:
                    log.info("%s", vision.config.about_camera(f"Vision is ready. Engine: {message.engine}."))
                vision.heard(message, now_s)
            elif isinstance(message, Sample | Measured):
                self._record(message)
            elif isinstance(message, RecipeState):
                vision.recipe_state = message
                if is_first:
                    self._recipes.handle(message)
            elif isinstance(message, RecipeReply) and is_first:
                self._held_reply = message
            elif isinstance(message, RecipeReply):
                vision.is_following = False
                child.error = Fault(message.refusal) if message.refusal else child.error
            elif message is not ProcessEvent.FILES_ARE_SOUND:
                self._handle(child, message)
            elif is_first and not self._begun:  # Whatever the last run left on goes off before the engine's long start.
                # Guard: a start that fails has made the outputs safe.
                self._making_safe = self._thread.submit(make_safe, self._config, self._profiles, Beforehand.NOT_SORTING)
                self._making_safe_since_s = now_s
        what = child.lost(now_s)
        if what or child.error:
            self._lose_vision(vision, child.error, what, now_s)

    def _follow_first_camera(self) -> None:
        for vision in self.visions[1:]:
            if self._recipes.state:
                vision.follow(self._recipes.state)
        if self._held_reply and not any(each.is_following for each in self.visions):
            self._recipes.handle(self._held_reply)
            self._held_reply = None

    def _handle(self, child: Child, message: object) -> None:
        if isinstance(message, InputError | Fault):
            child.error = message
        elif isinstance(message, Notice) and message.text not in self.notices and len(self.notices) < _MOST_NOTICES:
            self.notices.append(message.text)
            log.warning("%s", message.text)

    def _lose_vision(self, vision: VisionWorker, error: InputError | Fault | None, what: str, now_s: float) -> None:
        is_first = vision is self.visions[0]
        if is_first or vision.is_following or self._held_reply:
            self._held_reply = None
            self._recipes.vision_ended(read_again=is_first and isinstance(error, InputError))
        vision.kill(now_s)
        if not self._begun:
            if not self._leaving:  # A signal to the whole group can end a child that is still starting.
                self.error = error or Fault(vision.config.about_camera(f"The vision process {what} as it started."))
            self.shut_down()
            return
        vision.fault = vision.named(alarm_of(error, alarms.VISION_FAILED) if error else alarms.VISION_LOST(what=what))
        if not self._leaving:
            self.send_to_control(Halt(vision.fault))

    def _end(self, what: str, now_s: float) -> None:
        self._ending, self.error = True, self.error or self._control.error
        self.lost_control = self._begun and not self._at_rest and not self._control.error
        belt = Beforehand.MOVING if self._was_sorting else Beforehand.NOT_SORTING
        if self.lost_control:
            self._control.process.kill()
            self.error = Fault(self._control_lost(what, now_s))
        elif not self._leaving:
            self.error = self.error or Fault(f"The control process {what} as it started.")
        self.abandon()
        self._recipes.vision_ended(read_again=False)
        self._making_safe, self._making_safe_since_s = self._thread.submit(self._clean_up, belt), now_s
        self._thread.shutdown(wait=False)

    def _control_lost(self, what: str, now_s: float) -> Alarm:
        """Charges the status with the belt that may pass before the purge begins."""
        belt_mm, count = 0.0, 0
        if self.status and self._was_sorting:
            belt_mm = abs(self.status.speed_mm_s) * (now_s - self._heard_s + _TAKING_OVER_S)
            nearest_mm = min(outlet.distance_mm for outlet in self._config.outlets)
            count = math.ceil(self.status.counts.on_the_way * belt_mm / nearest_mm)
            self.status.counts.leaked_mm += belt_mm
        fault = alarms.CONTROL_LOST(what=what, belt_mm=belt_mm, count=count)
        self.status = self.status and replace(self.status, state=State.FAULTED, fault=fault)
        return fault

    def _clean_up(self, belt: Beforehand) -> list[str]:
        """In the thread, as it waits for processes and for the belt."""
        end(self._control.process, 0.5 if self._at_rest else 0)
        problems = []
        if self.lost_control:
            problems = make_safe(self._config, self._profiles, belt, self._stop_s)
        for vision in self.visions:
            if vision.child:
                end(vision.child.process, 0.5 if vision.progress else 0)
                vision.child.link.close()
        return problems


def alarm_of(error: InputError | Fault, otherwise: Alarm) -> Alarm:
    return error.args[0] if isinstance(error.args[0], Alarm) else otherwise(problem=error)
