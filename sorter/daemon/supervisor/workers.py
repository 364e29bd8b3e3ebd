"""Control and vision for one line file: starts both, watches both, and makes up for whichever fails."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

from sorter.config.line import LineFile
from sorter.control.safe import Beforehand, make_safe
from sorter.control.vitals import Vitals
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.backoff import Backoff
from sorter.core.errors import Fault, InputError
from sorter.core.host import sandbox
from sorter.core.status import CONTROL_SILENT_S, State, Status
from sorter.daemon.messages import ControlStart, Halt, VisionProgress
from sorter.daemon.supervisor.recipe_commands import RecipeCommands
from sorter.devices.profiles import Profiles
from sorter.ipc.link import Link
from sorter.ipc.messages import CommandReply, Notice, ProcessEvent
from sorter.ipc.process import end, spawn
from sorter.recipes.messages import RecipeReply, RecipeState
from sorter.recording.flight.frame_ring import FrameRing
from sorter.store.events import Sample

_CONTROL_STARTS_WITHIN_S = 15.0
_FIRST_VISION_WITHIN_S, _NEXT_VISION_WITHIN_S = 3600.0, 30.0  # The first may have an engine to build.
_VISION_SILENT_S, _VISION_SILENT_FRAMES = 3.0, 6
_ALIVE_S = 0.2
_MAKING_SAFE_S = 10.0
_TAKING_OVER_S = 0.15
_LONGEST_STEP_S = 0.2
_MOST_NOTICES = 100

log = logging.getLogger("sorter")


class _Child:
    def __init__(self, entry: str, *arguments: object) -> None:
        self.process, self.link = spawn(entry, *arguments)
        self.started_s = time.monotonic()
        self.due_s = math.inf
        """When it must have spoken again."""
        self.error: InputError | Fault | None = None

    def lost(self, now_s: float) -> str:
        return "died" if not self.link.open else "hung" if now_s > self.due_s else ""  # Guard: an engine hangs.


class Workers:
    """Vision is started again for as long as control lives. The end of control ends both, since positions
    count from its start."""

    def __init__(
        self,
        config: LineFile,
        profiles: Profiles,
        begin: ControlStart,
        item_log: Path | None,
        save_sample: Callable[[Sample], None],
        recipes: RecipeCommands,
        frame_ring: FrameRing | None,
    ) -> None:
        self._save_sample, self._recipes, self._frame_ring = save_sample, recipes, frame_ring
        self._stepped_s = self._heard_s = time.monotonic()
        self._config, self._profiles, self._begin, self._item_log = config, profiles, begin, item_log
        to_vision, self._to_control = Link.pair()
        self._control = _Child("sorter.daemon.control_process:main", to_vision, config, profiles, recipes.ring)
        self._vision_within_s = _FIRST_VISION_WITHIN_S
        self._vision: _Child | None = self._new_vision()
        self._backoff, self._retry_at_s, self._alive_due_s = Backoff(), math.inf, 0.0
        self._thread = ThreadPoolExecutor(1)
        self._making_safe: Future[list[str]] | None = None
        self._making_safe_since_s = 0.0
        self._begun = self._leaving = self._at_rest = self._ending = False
        self.status: Status | None = None
        self._vitals: Vitals | None = None
        self._sandbox = sandbox(config.source.path.parent)
        self.progress: VisionProgress | None = None
        """None while vision is not ready."""
        self.vision_fault: Alarm | None = None
        """Why it is not, if it once was."""
        self.notices: list[str] = []
        self.replies: list[CommandReply] = []
        self.error: InputError | Fault | None = None
        """Why they have ended, unless they were told to."""
        self.lost_control = False

    def _new_vision(self) -> _Child:
        handover = replace(self._recipes.handover(), frame_ring=self._frame_ring)
        arguments = self._to_control.copy(), self._config, self._profiles, self._item_log, handover
        vision = _Child("sorter.daemon.vision_process:main", *arguments)
        vision.due_s = vision.started_s + self._vision_within_s
        return vision

    @property
    def links(self) -> list[Link]:
        return [] if self._ending else [each.link for each in (self._control, self._vision) if each and each.link.open]

    @property
    def pids(self) -> dict[str, int | None]:
        return {"control": self._control.process.pid, "vision": self._vision.process.pid if self._vision else None}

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
        if self._vision:
            self._vision.link.send(message)

    @property
    def vision_alarms(self) -> list[Alarm]:
        if self.progress:
            return self.progress.alarms
        return [self.vision_fault] if self.vision_fault else []

    def vitals(self) -> dict[str, object]:
        """What `sorter doctor` needs beside the status."""
        warning = self.progress.engine_warning if self.progress else ""
        return {"sandbox": self._sandbox, "control": self._vitals and asdict(self._vitals), "engine_warning": warning}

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
        self._to_control.close()

    def step(self, now_s: float) -> None:
        # If the whole computer stood still, the others have not had their turn yet.
        overslept_s = max(now_s - self._stepped_s - _LONGEST_STEP_S, 0)
        self._stepped_s = now_s
        for child in filter(None, (self._control, self._vision)):
            child.due_s += overslept_s
        if self._making_safe and self._making_safe.done():
            problems, self._making_safe = self._making_safe.result(), None
            if problems and self.lost_control:  # At a start, control itself names any device that does not answer.
                log.error("%s", alarms.LEFT_UNSAFE(what=", nor ".join(problems)))
        if self._ending:
            return
        self._read_control(now_s)
        if self._vision:
            self._read_vision(self._vision, now_s)
        elif now_s >= self._retry_at_s and not self._leaving:
            self._vision = self._new_vision()
        if self._begun and now_s >= self._alive_due_s:
            self._alive_due_s = now_s + _ALIVE_S
            self.send_to_control(ProcessEvent.ALIVE)
        elif not self._begun and self.progress and not self._making_safe and not self._leaving:
            self._begun, self._control.due_s = True, now_s + _CONTROL_STARTS_WITHIN_S
            self.send_to_control(self._begin)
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

    def _read_vision(self, vision: _Child, now_s: float) -> None:
        for message in vision.link.receive():
            if isinstance(message, VisionProgress):
                if not self.progress:
                    self._vision_within_s = max(_NEXT_VISION_WITHIN_S, 3 * (now_s - vision.started_s))
                    log.info("Vision is ready. Engine: %s.", message.engine)
                self.progress, self.vision_fault = message, None
                vision.due_s = now_s + max(_VISION_SILENT_S, _VISION_SILENT_FRAMES * message.whole_frame_s)
            elif isinstance(message, Sample):
                self._save_sample(message)
            elif isinstance(message, RecipeState | RecipeReply):
                self._recipes.handle(message)
            elif message is not ProcessEvent.FILES_ARE_SOUND:
                self._handle(vision, message)
            elif not self._begun:  # Whatever the last run left on goes off now, before the engine's long start.
                # Guard: a start that fails has made the outputs safe.
                self._making_safe = self._thread.submit(make_safe, self._config, self._profiles, Beforehand.NOT_SORTING)
                self._making_safe_since_s = now_s
        what = vision.lost(now_s)
        if what or vision.error:
            self._lose_vision(vision, what, now_s)

    def _handle(self, child: _Child, message: object) -> None:
        if isinstance(message, InputError | Fault):
            child.error = message
        elif isinstance(message, Notice) and message.text not in self.notices and len(self.notices) < _MOST_NOTICES:
            self.notices.append(message.text)
            log.warning("%s", message.text)

    def _lose_vision(self, vision: _Child, what: str, now_s: float) -> None:
        vision.process.kill()
        vision.link.close()
        self._vision, self.progress = None, None
        self._recipes.vision_ended(read_again=isinstance(vision.error, InputError))
        if not self._begun:
            if not self._leaving:  # A signal to the whole group can end a child that is still starting.
                self.error = vision.error or Fault(f"The vision process {what} as it started.")
            self.shut_down()
            return
        error = vision.error
        self.vision_fault = alarm_of(error, alarms.VISION_FAILED) if error else alarms.VISION_LOST(what=what)
        if not self._leaving:
            self.send_to_control(Halt(self.vision_fault))
        self._retry_at_s = now_s + self._backoff.wait_s(now_s - vision.started_s)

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
        if self._vision:
            end(self._vision.process, 0.5 if self.progress else 0)
            self._vision.link.close()
        return problems


def alarm_of(error: InputError | Fault, otherwise: Alarm) -> Alarm:
    return error.args[0] if isinstance(error.args[0], Alarm) else otherwise(problem=error)
