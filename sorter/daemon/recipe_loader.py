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
from sorter.engine.model import Model
from sorter.engine.thread_bound import bind_to_thread
from sorter.grade.library import Library, RecipeChoice
from sorter.ipc.link import Link
from sorter.pipeline.budget.timing import work_out
from sorter.pipeline.pipeline import Pipeline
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
from sorter.vision.outlines.colour import table_of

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
        pipeline: Pipeline,
        adopt: Callable[[Routed, View | None, str | None], None],
    ) -> None:
        self._supervisor, self._config, self._profiles, self._ring = supervisor, config, profiles, handover.ring
        self._active, self._inspector, self._adopt = pipeline.recipe, pipeline.inspector, adopt
        self._measure_for = pipeline.measure_for
        self._library, self._recent = Library(config), Recent(handover.ring)
        self._swaps: SimpleQueue[tuple[Callable[[], None], Future[None]]] = SimpleQueue()
        self._trial: tuple[Routed, Follower] | None = None
        self._trial_needs_outlines = False
        self._target: TeachTarget | None = None
        self._crop_saver: Follower | None = None
        self._set_target(handover.teach_target)
        self._tell_state()

    @property
    def warnings(self) -> list[Alarm]:
        found = []
        if self._active.teaching:
            ejected = f'goes to outlet "{self._config.reject_outlet}"'
            found.append(
                alarms.TEACHING(where=ejected if can_eject_everything(self._config) else "reaches the good bin")
            )
        if self._crop_saver and self._crop_saver.problem:
            found.append(alarms.NOT_RECORDING(why=self._crop_saver.problem))
        if self._trial and self._trial[1].problem:
            found.append(alarms.TRIAL_FAILED(why=self._trial[1].problem))
        return found

    def begin(self, request: RecipeRequest) -> None:
        """The supervisor sends no other until it has this one's outcome."""
        sys.setswitchinterval(_SWITCH_S)
        _libc.mallopt(_M_ARENA_MAX, 1)  # Or each thread would keep a heap as large as the engine that it opened.
        threading.Thread(target=self._serve, args=(request,), name="recipe loader", daemon=True).start()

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
        self._tell_state()

    def _tell_state(self) -> None:
        trial = self._trial[0].summary if self._trial else None
        state = RecipeState(self._active.routed.summary, self._active.from_mm, trial, self._target)
        self._supervisor.send(state, wait=True)

    def _serve(self, request: RecipeRequest) -> None:
        warnings: list[str] = []
        try:
            speed_mm_s = self._library.last_step().speed_mm_s if request.verb == "recipe-undo" else None
            if request.verb in ("teach", "end-teaching"):
                self._teach(request.teach_target)
            elif request.verb == "end-trial":
                self._in_loop(self._end_trial)
            elif request.verb == "recipe-try":
                self._try(request.choice or self._library.requested(request.name, request.text))
            else:
                warnings = self._use(request.choice or self._library.requested(request.name, request.text), request)
            outcome = RecipeReply(
                warnings=tuple(each[:_LONGEST_REFUSAL] for each in warnings[:3]), speed_mm_s=speed_mm_s
            )
        except Exception as error:  # Whatever a new model does to its libraries, the old one sorts on.
            outcome = RecipeReply(str(error)[:_LONGEST_REFUSAL] or repr(error), isinstance(error, InputError))
        _libc.malloc_trim(0)
        self._supervisor.send(outcome, wait=True)

    def _route(self, choice: RecipeChoice) -> tuple[Model, Routed]:
        model, routed = route_choice(self._config, choice)
        for colour in routed.routes.colours:
            table_of(colour)  # So that the loop finds it made.
        return model, routed

    def _open(self, model: Model, routed: Routed) -> Engine:
        return bind_to_thread(partial(open_routed, model, routed, lambda text: None))

    def _use(self, choice: RecipeChoice, request: RecipeRequest) -> list[str]:
        (model, new), old = self._route(choice), self._active.routed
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
            self._active.adopt(new)
            self._end_trial()
            self._set_target(None)

        self._in_loop(swap)
        if request.choice:
            return warnings
        try:
            self._library.keep(choice, old.summary.choice, request.verb == "recipe-undo", request.speed_mm_s)
        except OSError as error:
            unsaved = (
                f"It is in force, but {error.filename} cannot be saved: {error.strerror}. A restart would lose it."
            )
            warnings.insert(0, unsaved)
        return warnings

    def _try(self, choice: RecipeChoice) -> None:
        model, new = self._route(choice)
        can_score = bool(model.teaching or (model.names and not self._config.has_carriers))
        if model.names and not can_score and new.summary.model_key != self._active.routed.summary.model_key:
            raise InputError("On trays and rollers, only a taught model can be tried in this way. Use a recording.")
        # Teaching may begin later, and then nothing else has scores for it.
        engine = self._open(model, new) if can_score else None
        trial = RecipeTrial(self._ring, new.routes, new.summary.model_key, engine, self._inspector.grid)

        def swap() -> None:
            self._end_trial()
            earlier = 0 if self._target else MOST_AT_ONCE  # A batch that was taught is no sample of the product.
            self._trial = new, Follower(self._recent, trial.grade, MOST_AT_ONCE, earlier)
            self._trial_needs_outlines = bool(model.crops)
            self._measure_what_is_needed()

        self._in_loop(swap)

    def _end_trial(self) -> None:
        if self._trial:
            self._trial[1].close()
        self._trial, self._trial_needs_outlines = None, False
        self._measure_what_is_needed()

    def _measure_what_is_needed(self) -> None:
        self._measure_for(self._active.routed.routes, *([self._trial[0].routes] if self._trial else []))
        if self._target or self._trial_needs_outlines:
            self._inspector.measure_items(True)

    def _teach(self, target: TeachTarget | None) -> None:
        if target and target.set_name and target.class_name and not self._config.camera_index:
            Crops(self._config).batch(target.set_name, target.class_name).folder.mkdir(parents=True, exist_ok=True)
        self._in_loop(partial(self._set_target, target))

    def _set_target(self, target: TeachTarget | None) -> None:
        if self._crop_saver:
            self._crop_saver.close()
        if bool(target) != self._active.teaching:
            self._inspector.rest_model(bool(target))
        self._active.teaching, self._target, self._crop_saver = bool(target), target, None
        self._measure_what_is_needed()
        if target and target.set_name and target.class_name:
            batch = cache(partial(Crops(self._config).batch, target.set_name, target.class_name))  # It reads the disk.

            def record(items: list[RecentItem]) -> None:
                for item in items:
                    batch().add(self._recent, item)

            self._crop_saver = Follower(self._recent, record)
