"""Which classes are the product, and which are defects."""

from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from unicodedata import normalize

from sorter.config.line import ACCEPT, LineFile
from sorter.config.recipe import Recipe, Routes, load_recipe, route
from sorter.config.starter import is_good_name
from sorter.engine.model import Model
from sorter.grade.library import Library
from sorter.training.dataset.photos import Photo
from sorter.training.starter_recipe import recipe_beside

_REJECT = "reject"


def choose_routes(
    model: Model, photos: Sequence[Photo], path: Path | None, line: LineFile | None
) -> tuple[Routes, Path | None]:
    """By the recipe at `path`, or else the line's for this product, or else the model's own. None means a guess."""
    beside = recipe_beside(model.path)
    if not (path or line or beside.is_file()):
        return _guess(model, photos), None
    if line and not path:
        path = Library(line).chosen().path
        if beside.is_file() and _is_for_another_product(load_recipe(path)[0], model):
            path = beside
    path = path or beside
    recipe, source = load_recipe(path)
    outlets = [outlet.name for outlet in line.outlets] if line else _outlets_named(recipe)
    reject = line.reject_outlet if line else outlets[0] if len(outlets) == 1 else _REJECT
    return route(recipe, source, model.names, model.usual_confidence, outlets, reject, bool(model.teaching)), path


def _is_for_another_product(recipe: Recipe, model: Model) -> bool:
    return not set(map(str.casefold, (*recipe.classes, *recipe.keep_only))) <= set(map(str.casefold, model.names))


def _outlets_named(recipe: Recipe) -> list[str]:
    """A misspelt "accept" is no outlet, and so is refused."""
    names = {*recipe.classes.values(), *(rule.outlet for rule in recipe.rule), recipe.unknown or ACCEPT}
    names = {name for name in names if not get_close_matches(normalize("NFKC", name), [ACCEPT], cutoff=0.8)}
    return sorted(names if len(names) == 1 else {*names, _REJECT})


def _guess(model: Model, photos: Sequence[Photo]) -> Routes:
    good = [n for n, name in enumerate(model.names) if is_good_name(name)]
    good = good or [Counter(n for photo in photos for n in photo.classes.tolist()).most_common(1)[0][0]]
    outlets = tuple(None if n in good else _REJECT for n in range(len(model.names)))
    return Routes(model.names, outlets, _REJECT, _REJECT, model.usual_confidence)
