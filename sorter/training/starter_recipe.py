"""A first recipe for a new model: that of the model it was made from, or one that the classes' names imply."""

from collections.abc import Sequence
from pathlib import Path

from sorter.config.recipe import load_recipe
from sorter.config.starter import is_good_name, starter_text
from sorter.core.errors import InputError
from sorter.core.files import read_text, write_whole
from sorter.engine.shipped import model_path
from sorter.grade.library import with_model


def recipe_beside(model: Path) -> Path:
    return model.with_name("recipe.toml")


def leave_recipe(model: Path, names: Sequence[str], inherited: str | None = None) -> Path | None:
    """The recipe beside `model`. One that is there is kept, and none is guessed: a wrong one passes bad product."""
    path = recipe_beside(model)
    if not path.exists() and (inherited or any(map(is_good_name, names))):
        write_whole(path, (inherited or starter_text(model.name, names, "reject")).encode())
    return path if path.exists() else None


def recipe_to_inherit(folder: Path) -> str | None:
    """The recipe in a model's folder, as it should read in another's."""
    path = folder / "recipe.toml"
    if not path.is_file():
        return None
    load_recipe(path)
    return with_model(read_text(path), "model.onnx")


def sorts_with(recipe: Path, model: Path) -> bool:
    try:
        return model_path(load_recipe(recipe)[0].model, recipe.parent).samefile(model)
    except InputError:
        return False
