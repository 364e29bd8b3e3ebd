"""Choosing, editing, previewing and trying recipes."""

import threading
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Response

from sorter.config.recipe import load_recipe
from sorter.console.access import Operator, Person, Technician, TheLine, Viewer, require
from sorter.console.editing import carried_over, edited
from sorter.console.routes.bodies import Body, reply
from sorter.console.routes.rules import lit_picture
from sorter.console.users import Role
from sorter.core.errors import InputError
from sorter.engine.shipped import model_path, shipped_models
from sorter.grade.library import Library, RecipeChoice, check_size

_CHANGES_SHOWN = 48

router = APIRouter(prefix="/api")
_previewing = threading.Lock()


class RecipeText(Body):
    name: str
    text: str | None = None


class Undo(Body):
    in_force: str | None = None


class Use(RecipeText):
    in_force: str | None = None


class Merge(Body):
    name: str
    base: str
    text: str
    onto: str


class RecipeEdit(Body):
    name: str
    text: str
    changes: dict[str, Any]


def _described(choice: RecipeChoice, text: str) -> dict[str, Any]:
    """One that cannot be read is still given, so that its text can be mended."""
    try:
        return {"name": choice.name, "text": text, "recipe": load_recipe(choice.path, text)[0].model_dump()}
    except InputError as error:
        return {"name": choice.name, "text": text, "recipe": None, "problem": str(error)}


@router.get("/recipes")
def list_recipes(line: TheLine, person: Viewer) -> Response:
    """All `recipes`, each as below and with `shipped` and `removable`, and the name that `undo` would go back to."""
    library, previous = Library(line.config), None
    with suppress(InputError):
        previous = library.previous().name
    shipped = shipped_models().values()
    found = [
        _described(each, each.text) | {"shipped": each.path.parent in shipped, "removable": library.is_removable(each)}
        for each in library.recipes().values()
    ]
    return reply({"recipes": found, "undo": previous})


@router.get("/recipe")
def recipe(line: TheLine, person: Viewer, name: str | None = None) -> Response:
    """A recipe's `name`, `version`, its TOML as `text`, and `recipe` as JSON, or else the `problem`. By default, the
    one in force."""
    recipes = line.recipes(person.who)
    choice = recipes.in_force() if name is None else recipes.library.find(name)
    return reply(_described(choice, recipes.library.portable(choice)) | {"version": choice.version})


@router.delete("/recipe")
def remove(name: str, line: TheLine, person: Technician) -> Response:
    """Removes a recipe that is not in force."""
    line.recipes(person.who).remove(name)
    return reply({})


@router.post("/recipe/edit")
def edit(body: RecipeEdit, line: TheLine, person: Viewer) -> Response:
    """Gives the text with the keys in `changes` changed and its comments kept. It saves nothing. Tables are merged, and
    null removes a key. In the list `rule`, a number stands for the rule at that place, from 0."""
    draft = Library(line.config).draft(body.name, body.text)
    text = check_size(body.text, draft.name)
    text = check_size(edited(draft.path, text, body.changes), draft.name)
    load_recipe(draft.path, text)
    return reply(_described(draft, text))


@router.post("/recipe/merge")
def merge(body: Merge, line: TheLine, person: Viewer) -> Response:
    """Gives the text `onto`, with the changes that led from `base` to `text`. It saves nothing. It is refused if `onto`
    has another model, or has changed the same key or the rules too."""
    draft = Library(line.config).draft(body.name, body.onto)
    texts = (check_size(each, draft.name) for each in (body.base, body.text, body.onto))
    text = check_size(carried_over(draft.path, *texts), draft.name)
    load_recipe(draft.path, text)
    return reply(_described(draft, text))


@router.post("/recipe/preview")
def preview(body: RecipeText, line: TheLine, person: Operator) -> Response:
    """What a recipe would have done to the recent items: `items`, `before`, `after`, `more_ejected_percent`,
    `newly_ejected_percent` (of those accepted now), `changed_items`, and the newest 48 as `changed`. Under colour
    rules, each of those has a `picture` with the colours lit."""
    recipes = line.recipes(person.who)
    choice = recipes.library.requested(body.name, body.text)
    with _previewing:
        found = asdict(recipes.preview(choice))
    shown = found["changed"][:_CHANGES_SHOWN]
    line.thumbnails().hold(each["number"] for each in shown)
    colours = [rule.colour_limit.colour for rule in load_recipe(choice.path, choice.text)[0].rule if rule.colour_limit]
    for each in shown if colours else ():
        each["picture"] = lit_picture(line.thumbnails(), each["number"], colours)
    return reply(found | {"changed": shown, "changed_items": len(found["changed"])})


@router.post("/recipe/use")
def use(body: Use, line: TheLine, person: Operator) -> Response:
    """Puts a recipe in force, and answers once it is. With `text`, that is saved under the name first. A model or an
    exposure that no saved recipe has needs a technician. Give the `version` of the recipe in force as `in_force`, and
    the change is refused with 409 if someone else has made one since."""
    recipes = line.recipes(person.who)
    if body.text is not None:
        _check_authority(person, recipes.library, recipes.library.draft(body.name, body.text))
    return reply(recipes.use(body.name, body.text, body.in_force))


def _check_authority(person: Person, library: Library, draft: RecipeChoice) -> None:
    """An operator decides where items go. How the line looks at them must be as in a recipe that is saved, or
    need no model and no exposure of its own."""
    if person.role < Role.technician:
        wanted = _vision_settings(draft)
        if not any(wanted):
            return
        for saved in library.recipes().values():
            with suppress(InputError):
                if _vision_settings(saved) == wanted:
                    return
        require(person, Role.technician, "Log in as a technician to put a new model or a new exposure in force.")


def _vision_settings(choice: RecipeChoice) -> tuple[object, ...]:
    recipe = load_recipe(choice.path, choice.text)[0]
    model = model_path(recipe.model, choice.path.parent).resolve() if recipe.has_model else None
    return model, recipe.layout, recipe.names, recipe.model_mm_per_px, recipe.boxes, recipe.exposure_us


@router.post("/recipe/undo")
def undo(line: TheLine, person: Operator, body: Undo | None = None) -> Response:
    """Goes back one change. `in_force` is as above."""
    return reply(line.recipes(person.who).undo(body.in_force if body else None))


@router.get("/trial")
def trial(line: TheLine, person: Viewer) -> Response:
    """The recipe on trial: `name`, `text` and `recipe`."""
    recipes = line.recipes(person.who)
    choice = recipes.on_trial()
    return reply(_described(choice, recipes.library.portable(choice)))


@router.post("/trial")
def try_out(body: RecipeText, line: TheLine, person: Operator) -> Response:
    """Tries a recipe beside the one in force. It fires nothing."""
    return reply(line.recipes(person.who).try_out(body.name, body.text))


@router.delete("/trial")
def end_trial(line: TheLine, person: Operator) -> Response:
    """Ends the trial."""
    return reply(line.recipes(person.who).end_trial())
