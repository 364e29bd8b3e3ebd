"""Everything that a person can do with a line's recipes, for the command and the console. It loads no numpy."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, cast

from sorter.config.line import LineFile
from sorter.config.recipe import load_recipe
from sorter.core.errors import Fault, InputError
from sorter.engine.shipped import model_path
from sorter.grade.library import Library, RecipeChoice, check_size, names_a_file, read_choice, with_model
from sorter.ipc.client import NoDaemon, StatusReply, ask
from sorter.recipes.messages import BUSY
from sorter.recipes.preview import Preview, preview
from sorter.recipes.upload import install_model
from sorter.recording.recent.reader import Recent

_POLL_S = 0.1
_TURN_WITHIN_S = 10.0


class Recipes:
    """A change returns the daemon's status once it is done, with its `change_warnings`. A refusal is raised."""

    def __init__(self, config: LineFile, ask: Callable[..., StatusReply] = ask) -> None:
        self._config, self._line, self._ask, self.library = config, config.source.path, ask, Library(config)

    def in_force(self) -> RecipeChoice:
        """With no daemon, the one that the next start would read."""
        if not self._has_daemon():
            return self.library.chosen()
        return _choice_in(self._ask(self._line, "recipe-show"))

    def _has_daemon(self) -> bool:
        """One that could not read its files reads them again at a reset."""
        try:
            status = self._ask(self._line, "status")
        except NoDaemon:
            return False
        return bool(status["recipe"]) or status["state"] != "faulted"

    def text(self, name: str | None = None) -> str:
        """To edit, and to give to `use`, `try_out` or `preview`."""
        return self.library.portable(self.in_force() if name is None else self.library.find(name))

    def on_trial(self) -> RecipeChoice:
        status = self._ask(self._line, "recipe-show", trial=True)
        return _choice_in(status, "trial")

    def use(self, name: str, text: str | None = None, in_force: str | None = None) -> StatusReply:
        """`text` is saved under the name, if it is accepted. With `in_force`, only while that version is in force."""
        if not self._has_daemon():
            return self._choose_for_next_start(self.library.requested(name, text), undoing=False)
        return self._change("recipe-use", name=name, text=text and check_size(text, name), in_force=in_force)

    def undo(self, in_force: str | None = None) -> StatusReply:
        if not self._has_daemon():
            return self._choose_for_next_start(self.library.previous(), undoing=True)
        return self._change("recipe-undo", in_force=in_force)

    def remove(self, name: str) -> RecipeChoice:
        choice = self.library.find(name)
        if choice.name == self.in_force().name:
            raise Fault(f'"{choice.name}" is in force. Change over to another recipe first.')
        self.library.remove(choice)
        return choice

    def try_out(self, name: str, text: str | None = None) -> StatusReply:
        return self._change("recipe-try", name=name, text=text and check_size(text, name))

    def end_trial(self) -> StatusReply:
        return self._change("end-trial")

    def teach(self, set_name: str | None = None, class_name: str | None = None) -> StatusReply:
        """With no names, nothing is recorded."""
        return self._change("teach", **{"set": set_name, "class": class_name})

    def end_teaching(self) -> StatusReply:
        return self._change("end-teaching")

    def preview(self, choice: RecipeChoice) -> Preview:
        status = self._ask(self._line, "recipe-show")
        return preview(self._config, Recent.of(self._line), status, _choice_in(status), choice)

    def bring_in(self, path: Path) -> tuple[str, str | None]:
        """The name and text of a recipe file. One from elsewhere has its model copied to where the daemon can read."""
        for known in self.library.recipes().values():
            if known.path.resolve() == path.resolve():
                return known.name, None
        name, _, text = read_choice(path)
        recipe, source = load_recipe(path, text)
        if not names_a_file(recipe):
            return name, text
        try:
            with (model := model_path(recipe.model, path.parent)).open("rb") as content:
                called = name if model.stem == "model" else model.stem
                return name, with_model(
                    text, install_model(self._config, called, content, recipe.layout, recipe.names).model
                )
        except InputError as error:
            raise source.error(("model",), str(error)) from None

    def _ask_in_turn(self, verb: str, **arguments: object) -> StatusReply:
        """Most changes take a moment, so one that follows at once waits for the other."""
        for _ in range(round(_TURN_WITHIN_S / _POLL_S)):
            try:
                return self._ask(self._line, verb, **arguments)
            except Fault as refusal:
                if str(refusal) != BUSY:
                    raise
            time.sleep(_POLL_S)
        raise Fault(BUSY)

    def _change(self, verb: str, **arguments: object) -> StatusReply:
        status = self._ask_in_turn(verb, **arguments)
        number = status["change"]
        while not (outcome := next((each for each in status["changes"] if each["number"] == number), None)):
            if not status["changing"]:
                raise Fault("The daemon was started again during the change. Check which recipe is in force.")
            time.sleep(_POLL_S)
            status = self._ask(self._line, "status")
        if outcome["refusal"]:
            raise (InputError if outcome["bad_input"] else Fault)(outcome["refusal"])
        return {**status, "change_warnings": outcome["warnings"]}

    def _choose_for_next_start(self, choice: RecipeChoice, undoing: bool) -> StatusReply:
        from sorter.pipeline.product import route_choice

        summary, old = route_choice(self._config, choice)[1].summary, None
        with suppress(InputError):
            old = self.library.chosen()
        self.library.keep(choice, old, undoing)
        warning = "No daemon is sorting, so it takes effect at the next start or reset."
        recipe = {"name": choice.name, "model": summary.model, "from_mm": None}
        return cast(StatusReply, {"recipe": recipe, "change_warnings": [warning]})  # With no daemon, there is no more.


def _choice_in(status: StatusReply, which: Literal["recipe", "trial"] = "recipe") -> RecipeChoice:
    recipe = status[which]
    assert recipe, "The daemon refuses to show a recipe that it lacks."
    return RecipeChoice(recipe["name"], Path(status["path"]), status["text"])
