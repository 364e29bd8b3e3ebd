"""Loads a line's recipe and model, and checks them against each other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from sorter.config.engine import EngineOptions
from sorter.config.line import ACCEPT, LineFile
from sorter.config.recipe import Recipe, Routes, load_recipe
from sorter.core.errors import InputError
from sorter.core.images import files_under
from sorter.engine.absent import ABSENT
from sorter.engine.backends import open_engine, to_stderr
from sorter.engine.interface import Engine, Say
from sorter.engine.model import Model, load_model
from sorter.grade.library import Library, RecipeChoice, RecipeSummary, model_key
from sorter.pipeline.fit import fit_to_line


@dataclass(frozen=True)
class Routed:
    summary: RecipeSummary
    routes: Routes
    config: LineFile
    """With the recipe's speed and exposure in place of its own."""

    @property
    def proven_for(self) -> tuple[object, ...]:
        """All that the engine's trial and the line's timing rest on."""
        model = self.summary.model_key, self.summary.whole_items, self.routes.confidence
        return *model, self.config.line.speed_mm_s, self.config.camera.exposure_us


@dataclass(frozen=True)
class Product:
    engine: Engine
    routed: Routed

    @property
    def routes(self) -> Routes:
        return self.routed.routes


def load_product(
    config: LineFile,
    say: Say = to_stderr,
    on_valid: Callable[[], None] = lambda: None,
    choice: RecipeChoice | None = None,
) -> Product:
    """Calls `on_valid` once the files are known to be sound, before the engine, which can take minutes."""
    model, routed = route_choice(config, choice or Library(config).chosen())
    engine_options(config)
    on_valid()
    try:
        return Product(open_routed(model, routed, say), routed)
    except InputError as error:
        raise config.source.error(("line", "recipe"), str(error)) from None


def open_routed(model: Model, routed: Routed, say: Say) -> Engine:
    # Guard: scores shift past the recipe's threshold.
    return open_engine(model, engine_options(routed.config), routed.routes.confidence, say)


def load_routed_model(config: LineFile) -> tuple[Model, Routes]:
    model, routed = route_choice(config, Library(config).chosen())
    return model, routed.routes


def route_choice(config: LineFile, choice: RecipeChoice) -> tuple[Model, Routed]:
    recipe, source = load_recipe(choice.path, choice.text)
    try:
        model = _load_model(recipe, choice.path.parent)
    except InputError as error:
        raise source.error(("model",), str(error)) from None
    routes = fit_to_line(recipe, source, model.names, model.usual_confidence, config, bool(model.teaching))
    key = model_key(recipe, choice.path.parent)
    summary = RecipeSummary(
        choice,
        recipe.model,
        key,
        model.names,
        model.usual_confidence,
        recipe.speed_mm_s,
        recipe.item_g,
        bool(model.teaching),
        model.names_whole_items,
    )
    line = config.line.model_copy(update={"speed_mm_s": recipe.speed_mm_s or config.line.speed_mm_s})
    exposure = {"exposure_us": recipe.exposure_us} if recipe.exposure_us else {}
    cameras = [each.model_copy(update=exposure) for each in config.cameras]
    config = replace(config, line=line, cameras=cameras, camera=config.camera.model_copy(update=exposure))
    # Each camera admits minor defects by itself, and they may all be of different items.
    routes = replace(routes, allowance=routes.allowance / len(cameras))
    return model, Routed(summary, routes, config)


def _load_model(recipe: Recipe, folder: Path) -> Model:
    if not recipe.has_model:
        return ABSENT
    model = load_model(recipe.model, folder, recipe.layout, recipe.names)
    # A model that has a class for sound items is taken to class every item, which is the safe way to be wrong.
    accepts = bool(recipe.keep_only) or ACCEPT in recipe.classes.values()
    boxes = recipe.boxes or model.stated("kind") or model.stated("boxes") or ("items" if accepts else "parts")
    return replace(model, given={"boxes": boxes, "mm_per_px": str(recipe.model_mm_per_px or "")})


def engine_options(config: LineFile) -> EngineOptions:
    """The [engine] table, with its paths starting at the line file's folder."""
    paths = {
        key: config.resolve(path) for key in ("check_frames", "cache_dir") if (path := getattr(config.engine, key))
    }
    if (frames := paths.get("check_frames")) and not files_under(frames):
        message = f"{frames} holds no image. Give a folder of colour pictures of your product."
        raise config.source.error(("engine", "check_frames"), message)
    return config.engine.model_copy(update={key: str(path) for key, path in paths.items()})
