"""Passes the commands about recipes on to vision, and records what comes of them. It touches no disk."""

import logging
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import cast

from sorter.config.line import LineFile
from sorter.core.errors import Fault, InputError
from sorter.core.host import wall_s
from sorter.core.line_status import LineStatus, RecipeChangeJson, RecipeFields, RecipeJson
from sorter.core.names import checked_name
from sorter.grade.library import RecipeChoice, RecipeSummary, check_size
from sorter.ipc.command_socket import CommandRequest
from sorter.recipes.messages import (
    BUSY,
    Handover,
    RecipeReply,
    RecipeRequest,
    RecipeState,
    TeachTarget,
    can_eject_everything,
)
from sorter.recording.recent.ring import NUMBERS_A_CAMERA, Ring
from sorter.store.events import Changed

_ITEMS_A_SECOND = 100_000  # Far more than any line sees, so that no two runs give an item the same number.
_OUTCOMES_KEPT = 8
_NOTED = ("picture-marked", "picture-moved", "pictures-removed", "training")
_LONGEST_NOTE = 200

log = logging.getLogger("sorter")


class RecipeCommands:
    """`state` is None until vision has read a recipe, and outlasts vision."""

    def __init__(self, record: Callable[[Changed], None], status: Callable[[], LineStatus]) -> None:
        self._record, self._status = record, status
        self._rings: dict[int, Ring] = {}
        self.ring = self._ring_of(0)
        """The first camera's, which holds the traffic too."""
        self.state: RecipeState | None = None
        self._teach_target: TeachTarget | None = None
        self._waiting: tuple[str, RecipeRequest] | None = None
        self._number = 0
        self._outcomes: deque[RecipeChangeJson] = deque(maxlen=_OUTCOMES_KEPT)
        self._speed_of: tuple[str, float] | None = None
        self._undone_to_mm_s: float | None = None

    def _ring_of(self, camera: int) -> Ring:
        if camera not in self._rings:
            self._rings[camera] = Ring.create(camera * NUMBERS_A_CAMERA + int(wall_s()) * _ITEMS_A_SECOND)
        return self._rings[camera]

    def handover(self, camera: int) -> Handover:
        return Handover(self._ring_of(camera), self.state.in_force.choice if self.state else None, self._teach_target)

    def share_ring(self, request: CommandRequest) -> None:
        camera = request.arguments.get("camera", 0)
        if not isinstance(camera, int) or camera not in self._rings:
            raise InputError("The daemon has no such camera. If the line file has changed, restart it.")
        request.answer(self._status(), self._rings[camera].descriptor)

    def show(self, request: CommandRequest) -> None:
        choice = self._choice(on_trial=bool(request.arguments.get("trial")))
        request.answer({**self._status(), "path": str(choice.path.absolute()), "text": choice.text})

    def change(self, request: CommandRequest, vision: tuple[LineFile, Callable[[RecipeRequest], None]] | None) -> None:
        """`vision` is its line file and the way to send to it, once it is ready."""
        wanted = _recipe_request(request)
        if not vision:
            raise Fault("The line is still being checked, or vision is down. See the alarms.")
        config, send = vision
        if self._waiting:
            raise Fault(BUSY)
        version = request.arguments.get("in_force")
        if version is not None and version != self._choice().version:  # Guard: a stale draft is applied.
            raise Fault("The recipe in force has just been changed from elsewhere. Look at it, and try again.")
        status = self._status()
        if wanted.teach_target and not can_eject_everything(config) and status["state"] not in ("stopped", "cleaning"):
            raise Fault("This line's air cannot eject every item, so it teaches as it cleans. Drain it first.")
        self._number += 1
        self._waiting = request.who, wanted
        send(replace(wanted, speed_mm_s=status["set_speed_mm_s"]))
        request.answer({**status, "changing": True, "change": self._number})

    def note(self, request: CommandRequest) -> None:
        """Records what a person did with the pictures or the trainer, which the console does without the daemon."""
        what, value = request.arguments.get("what"), request.arguments.get("value")
        if what not in _NOTED or not isinstance(value, str):
            raise InputError(f'Give "what" as one of {", ".join(_NOTED)}, and "value" as text.')
        self._record(Changed(request.who, what, None, value[:_LONGEST_NOTE]))
        request.answer(self._status())

    def _choice(self, on_trial: bool = False) -> RecipeChoice:
        if not self.state:
            raise Fault("The daemon has not read a recipe. See the alarms.")
        recipe = self.state.on_trial if on_trial else self.state.in_force
        if not recipe:
            raise Fault("No recipe is on trial.")
        return recipe.choice

    def check_may_sort(self, config: LineFile) -> None:
        teaches = self._teach_target or (self._waiting and self._waiting[1].teach_target)
        if teaches and not can_eject_everything(config):
            raise Fault(
                "This line teaches as it cleans. Take the good bin away and clean the belt, or end teaching first."
            )

    def handle(self, message: RecipeState | RecipeReply) -> None:
        who = self._waiting[0] if self._waiting else "the daemon"
        if isinstance(message, RecipeState):
            for change in _changes(who, self.state, message) if self.state else ():
                log.info("%s changed %s to %.200r.", who, change.what, change.new)
                self._record(change)
            self.state, self._teach_target = message, message.teach_target
        elif self._waiting:
            for text in filter(None, (message.refusal, *message.warnings)):
                log.warning("%s, by %s: %s", self._waiting[1].verb, who, text)
            self._outcomes.append(cast(RecipeChangeJson, {"number": self._number, **asdict(message)}))
            self._waiting, self._undone_to_mm_s = None, message.speed_mm_s

    def vision_ended(self, read_again: bool) -> None:
        self.handle(RecipeReply("Vision ended during the change. Check which recipe is in force."))
        if read_again:
            self.state = None

    def new_speed_mm_s(self, config: LineFile) -> float | None:
        """Once for each recipe that brings a speed, and the line file's for the first after it that has none.

        Undoing such a change goes back to the speed that was set before it.
        """
        if not self.state or self._waiting:
            return None
        recipe = self.state.in_force
        before, undone_to_mm_s = self._speed_of, self._undone_to_mm_s
        self._speed_of = (recipe.choice.name, recipe.speed_mm_s) if recipe.speed_mm_s else None
        self._undone_to_mm_s = None
        return None if before == self._speed_of else undone_to_mm_s or recipe.speed_mm_s or config.line.speed_mm_s

    def status_fields(self) -> RecipeFields:
        state, target = self.state, self._teach_target
        return {
            "recipe": {**_described(state.in_force), "from_mm": state.from_mm} if state else None,
            "trial": _described(state.on_trial) if state and state.on_trial else None,
            "teaching": {"set": target.set_name, "class": target.class_name} if target else None,
            "changing": bool(self._waiting),
            "changes": list(self._outcomes),
        }


def _recipe_request(request: CommandRequest) -> RecipeRequest:
    verb, given = request.command, request.arguments
    if verb == "teach":
        if given.get("set") is None and given.get("class") is None:
            return RecipeRequest(verb, teach_target=TeachTarget(None, None))
        return RecipeRequest(
            verb, teach_target=TeachTarget(*(checked_name(given.get(key), key) for key in ("set", "class")))
        )
    if verb not in ("recipe-use", "recipe-try"):
        return RecipeRequest(verb)
    name, text = checked_name(given.get("name"), "recipe"), given.get("text")
    if not isinstance(text, str | None):
        raise InputError('Give the recipe as text, such as "text": "model = ...".')
    return RecipeRequest(verb, name, text and check_size(text, name))


def _described(recipe: RecipeSummary) -> RecipeJson:
    return RecipeJson(
        name=recipe.choice.name,
        version=recipe.choice.version,
        model=recipe.model,
        model_key=recipe.model_key,
        classes=list(recipe.classes),
        usual_confidence=recipe.usual_confidence,
        taught=recipe.taught,
        whole_items=recipe.whole_items,
    )


def _changes(who: str, old: RecipeState, new: RecipeState) -> list[Changed]:
    def values(state: RecipeState) -> dict[str, str | None]:
        recipe, trial, target = state.in_force, state.on_trial, state.teach_target
        return {
            "model": f"{recipe.model} ({recipe.model_key})",
            "trial": trial.choice.name if trial else None,
            "teaching": ("/".join(filter(None, target)) or "not recording") if target else None,
        }

    before, after = values(old), values(new)
    changes = [Changed(who, what, before[what], after[what]) for what in before if before[what] != after[what]]
    was, now = old.in_force.choice, new.in_force.choice
    if was != now or before["model"] != after["model"]:
        changes.append(Changed(who, "recipe", was.name, now.name))
        if new.from_mm is not None:
            changes.append(Changed(who, "recipe_from_mm", None, round(new.from_mm, 1)))
    if was.name == now.name and was.text != now.text:
        had, has = (Counter(filter(None, map(str.strip, each.text.splitlines()))) for each in (was, now))
        changes.append(Changed(who, "recipe_lines", "; ".join(had - has), "; ".join(has - had)))
    return changes
