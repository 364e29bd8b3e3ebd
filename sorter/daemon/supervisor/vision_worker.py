"""One camera's vision process, and whichever take its place."""

import math
import time
from dataclasses import replace

from sorter.config.line import LineFile
from sorter.core.alarms import Alarm
from sorter.core.backoff import Backoff
from sorter.core.errors import Fault, InputError
from sorter.core.line_status import CameraJson
from sorter.daemon.messages import VisionProgress
from sorter.ipc.link import Link
from sorter.ipc.process import spawn
from sorter.recipes.messages import RecipeRequest, RecipeState
from sorter.schedule.spans import Span

_FIRST_WITHIN_S, _NEXT_WITHIN_S = 3600.0, 30.0  # The first may have an engine to build.
_SILENT_S, _SILENT_FRAMES = 3.0, 6


class Child:
    def __init__(self, entry: str, *arguments: object) -> None:
        self.process, self.link = spawn(entry, *arguments)
        self.started_s = time.monotonic()
        self.due_s = math.inf
        """When it must have spoken again."""
        self.error: InputError | Fault | None = None

    def lost(self, now_s: float) -> str:
        return "died" if not self.link.open else "hung" if now_s > self.due_s else ""  # Guard: an engine hangs.


class VisionWorker:
    """`config` is the line as this camera sees it. The first camera's recipe is the line's, and the others follow."""

    def __init__(self, config: LineFile) -> None:
        self.config = config
        self.controls_end, self.to_control = Link.pair()
        self.child: Child | None = None
        self.progress: VisionProgress | None = None
        """None while it is not ready."""
        self.fault: Alarm | None = None
        """Why it is not, if it once was."""
        self.recipe_state: RecipeState | None = None
        self.is_following = False
        """Whether it has been asked to follow a change, and has not replied."""
        self.retry_at_s = math.inf
        self._asked: tuple[RecipeRequest, str] | None = None
        self._within_s, self._backoff = _FIRST_WITHIN_S, Backoff()

    def start(self, *arguments: object) -> None:
        self.child = Child("sorter.daemon.vision_process:main", self.to_control.copy(), self.config, *arguments)
        self.child.due_s = self.child.started_s + self._within_s

    def heard(self, progress: VisionProgress, now_s: float) -> None:
        assert self.child
        if not self.progress:
            self._within_s = max(_NEXT_WITHIN_S, 3 * (now_s - self.child.started_s))
        self.progress, self.fault = progress, None
        self.child.due_s = now_s + max(_SILENT_S, _SILENT_FRAMES * progress.view.whole_frame_s)

    def kill(self, now_s: float) -> None:
        assert self.child
        if not self.progress and now_s > self.child.due_s:  # Its engine or its kernels may have left the cache.
            self._within_s = min(4 * self._within_s, _FIRST_WITHIN_S)
        self.child.process.kill()
        self.child.link.close()
        self.retry_at_s = now_s + self._backoff.wait_s(now_s - self.child.started_s)
        self.child = self.progress = self.recipe_state = self._asked = None
        self.is_following = False

    def follow(self, wanted: RecipeState) -> None:
        """Asks for the next step towards the first camera's recipe, trial and teaching."""
        if self.is_following or not (self.child and self.recipe_state):
            return
        request = self.recipe_state.step_towards(wanted)
        asked = (request, wanted.in_force.model_key) if request else None
        if asked and asked != self._asked:
            self.is_following = True
            self.child.link.send(request)
        elif self.recipe_state.in_force.model_key != wanted.in_force.model_key:
            self.child.error = Fault("The model's file changed after the first camera read it. Apply the recipe again.")
        self._asked = asked

    def named(self, alarm: Alarm) -> Alarm:
        return replace(alarm, fact=self.config.about_camera(alarm.fact))

    @property
    def alarms(self) -> list[Alarm]:
        if self.progress:
            return list(map(self.named, self.progress.alarms))
        return [self.fault] if self.fault else []

    @property
    def pid(self) -> int | None:
        return self.child.process.pid if self.child else None

    def as_json(self) -> CameraJson:
        progress = self.progress
        span = Span.of(self.config.camera, progress.view.width_mm) if progress else None
        return CameraJson(
            name=self.config.camera.name,
            across_mm=[span.from_mm, span.to_mm] if span else None,
            frames=progress.frames if progress else {},
            set_aside=progress.set_aside if progress else {},
        )
