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
    recipes = line.recipes(person.who)
    choice = recipes.in_force() if name is None else recipes.library.find(name)
    return reply(_described(choice, recipes.library.portable(choice)) | {"version": choice.version})


@router.delete("/recipe")
def remove(name: str, line: TheLine, person: Technician) -> Response:
    line.recipes(person.who).remove(name)
    return reply({})


@router.post("/recipe/edit")
def edit(body: RecipeEdit, line: TheLine, person: Viewer) -> Response:
    draft = Library(line.config).draft(body.name, body.text)
    text = check_size(body.text, draft.name)
    text = check_size(edited(draft.path, text, body.changes), draft.name)
    load_recipe(draft.path, text)
    return reply(_described(draft, text))


@router.post("/recipe/merge")
def merge(body: Merge, line: TheLine, person: Viewer) -> Response:
    draft = Library(line.config).draft(body.name, body.onto)
    texts = (check_size(each, draft.name) for each in (body.base, body.text, body.onto))
    text = check_size(carried_over(draft.path, *texts), draft.name)
    load_recipe(draft.path, text)
    return reply(_described(draft, text))


@router.post("/recipe/preview")
def preview(body: RecipeText, line: TheLine, person: Operator) -> Response:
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
    return reply(line.recipes(person.who).undo(body.in_force if body else None))


@router.get("/trial")
def trial(line: TheLine, person: Viewer) -> Response:
    recipes = line.recipes(person.who)
    choice = recipes.on_trial()
    return reply(_described(choice, recipes.library.portable(choice)))


@router.post("/trial")
def try_out(body: RecipeText, line: TheLine, person: Operator) -> Response:
    return reply(line.recipes(person.who).try_out(body.name, body.text))


@router.delete("/trial")
def end_trial(line: TheLine, person: Operator) -> Response:
    return reply(line.recipes(person.who).end_trial())
