"""Vision's side of a change. A thread reads, opens and checks all that is new. The loop only swaps, between looks."""

import ctypes
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, partial
from queue import SimpleQueue

from sorter.config.line import LineFile
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.errors import Fault, InputError
from sorter.core.status import View
from sorter.devices.profiles import Profiles
from sorter.engine.interface import Engine
from sorter.engine.lodged import lodge
from sorter.engine.model import Model
from sorter.grade.library import Library, RecipeChoice, RecipeSummary
from sorter.ipc.link import Link
from sorter.pipeline.active_recipe import ActiveRecipe
from sorter.pipeline.budget.timing import work_out
from sorter.pipeline.product import Routed, open_routed, route_choice
from sorter.recipes.crops import Crops
from sorter.recipes.messages import (
    Handover,
    RecipeReply,
    RecipeRequest,
    RecipeState,
    TeachTarget,
    can_eject_everything,
)
from sorter.recipes.trial import MOST_AT_ONCE, RecipeTrial
from sorter.recording.recent.follower import Follower
from sorter.recording.recent.reader import Recent, RecentItem
from sorter.vision.inspector import Inspector

_SWITCH_S = 0.0002  # The loop gives the interpreter up at each call of numpy or OpenCV, and must get it back quickly.
_LONGEST_REFUSAL = 2000
_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)


class RecipeLoader:
    """`adopt` runs in the loop, before anything is swapped, and may still refuse. Its view is None if unchanged."""

    def __init__(
        self,
        supervisor: Link,
        config: LineFile,
        profiles: Profiles,
        handover: Handover,
        judge: ActiveRecipe,
        inspector: Inspector,
        adopt: Callable[[Routed, View | None, str | None], None],
    ) -> None:
        self._supervisor, self._config, self._profiles, self._ring = supervisor, config, profiles, handover.ring
        self._judge, self._inspector, self._adopt = judge, inspector, adopt
        self._library, self._recent = Library(config), Recent(handover.ring)
        self._swaps: SimpleQueue[tuple[Callable[[], None], Future[None]]] = SimpleQueue()
        self._trial: tuple[RecipeSummary, Follower] | None = None
        self._recorder: Follower | None = None
        inspector.measure_items(judge.routed.routes.needs_measures)
        self._set_lesson(handover.teach_target)
        self._tell_standing()

    @property
    def warnings(self) -> list[Alarm]:
        found, config, trial, recorder = [], self._config, self._trial, self._recorder
        if self._judge.teaching:
            where = (
                f'goes to outlet "{config.reject_outlet}"' if can_eject_everything(config) else "reaches the good bin"
            )
            found.append(alarms.TEACHING(where=where))
        if recorder and recorder.problem:
            found.append(alarms.NOT_RECORDING(why=recorder.problem))
        if trial and trial[1].problem:
            found.append(alarms.TRIAL_FAILED(why=trial[1].problem))
        return found

    def begin(self, wish: RecipeRequest) -> None:
        """The supervisor sends no other until it has this one's outcome."""
        sys.setswitchinterval(_SWITCH_S)
        _libc.mallopt(_M_ARENA_MAX, 1)  # Or each thread would keep a heap as large as the engine that it opened.
        threading.Thread(target=self._grant, args=(wish,), name="changer", daemon=True).start()

    def swap(self) -> None:
        """The loop calls it between looks."""
        if not self._swaps.empty():
            swap, done = self._swaps.get()
            try:
                done.set_result(swap())
            except (InputError, Fault) as error:
                done.set_exception(error)

    def _in_loop(self, swap: Callable[[], None]) -> None:
        done: Future[None] = Future()
        self._swaps.put((swap, done))
        done.result()
        self._tell_standing()

    def _tell_standing(self) -> None:
        judge, trial = self._judge, self._trial[0] if self._trial else None
        self._supervisor.send(RecipeState(judge.routed.summary, judge.from_mm, trial, self._target), wait=True)

    def _grant(self, wish: RecipeRequest) -> None:
        warnings: list[str] = []
        try:
            speed_mm_s = self._library.last_step().speed_mm_s if wish.verb == "recipe-undo" else None
            if wish.verb in ("teach", "end-teaching"):
                self._teach(wish.teach_target)
            elif wish.verb == "end-trial":
                self._in_loop(self._end_trial)
            elif wish.verb == "recipe-try":
                self._try(self._library.requested(wish.name, wish.text))
            else:
                warnings = self._use(self._library.requested(wish.name, wish.text), wish)
            outcome = RecipeReply(
                warnings=tuple(each[:_LONGEST_REFUSAL] for each in warnings[:3]), speed_mm_s=speed_mm_s
            )
        except Exception as error:  # Whatever a new model does to its libraries, the old one sorts on.
            outcome = RecipeReply(str(error)[:_LONGEST_REFUSAL] or repr(error), isinstance(error, InputError))
        _libc.malloc_trim(0)
        self._supervisor.send(outcome, wait=True)

    def _open(self, model: Model, routed: Routed) -> Engine:
        return lodge(partial(open_routed, model, routed, lambda text: None))

    def _use(self, choice: RecipeChoice, wish: RecipeRequest) -> list[str]:
        (model, new), old = route_choice(self._config, choice), self._judge.routed
        view, description, put_to_use, warnings = None, None, None, []
        if new.proven_for != old.proven_for:
            engine = self._open(model, new)
            budget = work_out(new.config, self._profiles, self._inspector.grid, engine)
            if budget.failures:
                raise InputError("\n".join([f"{choice.path}: this line cannot run it.", *budget.failures]))
            view, description, put_to_use = budget.view, engine.description, self._inspector.prepare(engine)
            warnings = [*filter(None, [engine.warning]), *budget.too_fast]

        def swap() -> None:
            self._adopt(new, view, description)
            if put_to_use:
                put_to_use()
            self._judge.adopt(new)
            self._end_trial()
            self._set_lesson(None)

        self._in_loop(swap)
        try:
            self._library.keep(choice, old.summary.choice, wish.verb == "recipe-undo", wish.speed_mm_s)
        except OSError as error:
            unsaved = (
                f"It is in force, but {error.filename} cannot be saved: {error.strerror}. A restart would lose it."
            )
            warnings.insert(0, unsaved)
        return warnings

    def _try(self, choice: RecipeChoice) -> None:
        model, new = route_choice(self._config, choice)
        if new.summary.model_key != self._judge.routed.summary.model_key:
            self._only_on_belts("try another model")
        # Teaching may begin later, and then nothing else has scores for it.
        engine = self._open(model, new) if self._config.line.kind == "belt" and model.names else None
        trial = RecipeTrial(self._ring, new.routes, new.summary.model_key, engine, self._inspector.grid)

        def swap() -> None:
            self._end_trial()
            self._trial = new.summary, Follower(self._recent, trial.grade, MOST_AT_ONCE)
            self._inspector.measure_items(new.routes.needs_measures or self._judge.routed.routes.needs_measures)

        self._in_loop(swap)

    def _end_trial(self) -> None:
        if self._trial:
            self._trial[1].close()
        self._trial = None
        self._inspector.measure_items(self._judge.routed.routes.needs_measures)

    def _teach(self, lesson: TeachTarget | None) -> None:
        if lesson:
            self._only_on_belts("be taught")
        if lesson and lesson.set_name and lesson.class_name:
            Crops(self._config).batch(lesson.set_name, lesson.class_name).folder.mkdir(parents=True, exist_ok=True)
        self._in_loop(partial(self._set_lesson, lesson))

    def _only_on_belts(self, what: str) -> None:
        if self._config.line.kind != "belt":
            raise InputError(f"Only a belt line can {what} in this way, as its items are named whole. Use a recording.")

    def _set_lesson(self, lesson: TeachTarget | None) -> None:
        if self._recorder:
            self._recorder.close()
        if bool(lesson) != self._judge.teaching:
            self._inspector.rest_model(bool(lesson))
        self._judge.teaching, self._target, self._recorder = bool(lesson), lesson, None
        if lesson and lesson.set_name and lesson.class_name:
            batch = cache(partial(Crops(self._config).batch, lesson.set_name, lesson.class_name))  # It reads the disk.

            def record(items: list[RecentItem]) -> None:
                for seen in items:
                    batch().add(self._recent, seen)

            self._recorder = Follower(self._recent, record)
