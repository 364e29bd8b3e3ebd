"""A line's recipes on the disk, which of them was chosen, and which were chosen before."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import tomlkit

from sorter.config.line import LineFile
from sorter.config.recipe import NO_MODEL, Recipe, load_recipe
from sorter.core.errors import InputError, choose_from
from sorter.core.files import read_text, write_whole
from sorter.core.names import checked_name, is_recipe_file, recipe_name, spelling
from sorter.engine.shipped import model_path, shipped_models
from sorter.grade.choice_file import CHOICE_FILE, UndoStep, read_choices, write_choices

LARGEST_RECIPE = 32_000
"""In bytes, so that one fits in a message between processes."""

_NAMES_A_MODEL = re.compile(r"""^\s*["']?model["']?\s*=""", re.I | re.M)


class RecipeChoice(NamedTuple):
    """The model's path in `text` starts at the folder of `path`, which may not hold that text yet."""

    name: str
    path: Path
    text: str

    @property
    def version(self) -> str:
        """It differs after any change of the name or the text."""
        return hashlib.sha256(f"{self.name}/{self.text}".encode(errors="replace")).hexdigest()[:12]


class RecipeSummary(NamedTuple):
    """Of a recipe that has been matched to its model."""

    choice: RecipeChoice
    model: str
    model_key: str
    classes: tuple[str, ...]
    usual_confidence: float
    speed_mm_s: float | None
    item_g: float | None = None
    taught: bool = False
    whole_items: bool = False
    """Whether the model classes whole items. If not, it finds defects on them."""


def check_size(text: str, name: object) -> str:
    if len(text.encode(errors="replace")) > LARGEST_RECIPE:
        raise InputError(f"{name}: is over the limit of {LARGEST_RECIPE // 1000} kB for a recipe. Shorten it.")
    return text


def read_choice(path: Path) -> RecipeChoice:
    """The trainer calls every recipe recipe.toml, so its folder names it."""
    name = path.absolute().parent.name if path.stem == "recipe" else path.stem
    return RecipeChoice(name or path.stem, path, check_size(read_text(path), path))


def with_model(text: str, model: str) -> str:
    document = tomlkit.parse(text.replace("\N{NO-BREAK SPACE}", " "))
    document[next(key for key in document if key.lower() == "model")] = model
    return tomlkit.dumps(document)


def names_a_file(recipe: Recipe) -> bool:
    return recipe.has_model and recipe.model not in shipped_models()


def model_key(recipe: Recipe, folder: Path) -> str:
    """Alike for recipes whose models give the same scores."""
    if not recipe.has_model:
        return NO_MODEL
    stated = filter(None, (recipe.model_mm_per_px, recipe.boxes))
    digest = hashlib.sha256(repr((recipe.layout, recipe.names, *stated)).encode())
    with model_path(recipe.model, folder).open("rb") as file:
        while part := file.read(1 << 20):
            digest.update(part)
    return digest.hexdigest()[:12]


class Library:
    """Recipes are saved beside the line file, and never elsewhere."""

    def __init__(self, config: LineFile) -> None:
        self._config, self.folder = config, config.source.path.parent
        self._own, self._record = config.resolve(config.line.recipe), config.resolve(config.line.data_dir) / CHOICE_FILE

    def recipes(self) -> dict[str, RecipeChoice]:
        """Those beside the line file hide the line's own, if that lies elsewhere, and it hides the shipped ones."""
        beside = sorted(path for path in self.folder.iterdir() if path.suffix.lower() == ".toml")
        beside = [path for path in beside if path != self._config.source.path and not path.name.startswith(".")]
        found: dict[str, RecipeChoice] = {}
        for path in [*beside, self._own, *(folder / "recipe.toml" for folder in shipped_models().values())]:
            with suppress(InputError):
                if _NAMES_A_MODEL.search((choice := self._read(path)).text):
                    found.setdefault(choice.name if path in beside else spelling(choice.name, found), choice)
        return found

    def _read(self, path: Path) -> RecipeChoice:
        choice = read_choice(path)
        return choice._replace(name=path.stem) if self._is_beside(path) else choice

    def _is_beside(self, path: Path) -> bool:
        return path.parent.resolve() == self.folder.resolve()

    def find(self, name: str) -> RecipeChoice:
        recipes = self.recipes()
        if choice := recipes.get(spelling(name.strip(), recipes)):
            return choice
        if (path := self._path_for(checked_name(name, "recipe"))).is_file() and path != self._config.source.path:
            return self._read(path)  # Its reader will say what is wrong with it.
        raise InputError(f'There is no recipe "{name}". {choose_from(name, recipes)}')

    def _path_for(self, name: str) -> Path:
        return self.folder / spelling(f"{name}.toml", (path.name for path in self.folder.iterdir()))

    def portable(self, choice: RecipeChoice) -> str:
        """Its text, as it would be beside the line file."""
        if self._is_beside(choice.path):
            return choice.text
        recipe = load_recipe(choice.path, choice.text)[0]
        if not names_a_file(recipe):
            return choice.text
        return with_model(choice.text, str(model_path(recipe.model, choice.path.parent).absolute()))

    def draft(self, name: str, text: str) -> RecipeChoice:
        """`text` is portable. Nothing is saved yet."""
        name, recipes = checked_name(name, "recipe"), self.recipes()
        text = check_size(text.removeprefix("\N{BYTE ORDER MARK}"), name).encode(errors="replace").decode()
        text = text.replace("\r\n", "\n")
        known = recipes.get(name := spelling(name, recipes))
        with suppress(InputError):
            if known and self.portable(known) == text:
                return known
        path = self._path_for(name)
        if os.path.lexists(path) and not (known and known.path == path) and path != self._own:
            raise InputError(f"{path}: is there already, and is no recipe. Choose another name.")
        return RecipeChoice(name, path, text)

    def chosen(self) -> RecipeChoice:
        """The last choice holds until line.recipe is edited."""
        if (name := self._recall()[0]) is not None:
            try:
                return self.find(name)
            except InputError as error:
                raise InputError(f"{self._record}: {error} Choose one with `sorter recipe use`.") from None
        if not self._own.is_file():
            message = f"{self._own} does not exist. Give the path of a recipe."
            raise self._config.source.error(("line", "recipe"), message)
        return self._read(self._own)

    def named(self, which: str | os.PathLike[str] | None) -> RecipeChoice:
        """By a name or a path. With neither, the chosen one."""
        if which is None:
            return self.chosen()
        if not isinstance(which, str) or is_recipe_file(which):
            return read_choice(Path(which))
        return self.find(recipe_name(which))

    def requested(self, name: str | None, text: str | None) -> RecipeChoice:
        """With no name, the one before the last change."""
        if name is None:
            return self.previous()
        return self.find(name) if text is None else self.draft(name, text)

    def last_step(self) -> UndoStep:
        if not (steps := self._recall()[1]):
            raise InputError("There is no change of recipe to undo.")
        return steps[-1]

    def previous(self) -> RecipeChoice:
        step = self.last_step()
        return self.draft(step.name, step.text)

    def keep(
        self, new: RecipeChoice, old: RecipeChoice | None, undoing: bool = False, speed_mm_s: float | None = None
    ) -> None:
        """`speed_mm_s` is the set speed before the change."""
        steps: list[UndoStep] = []
        with suppress(InputError):
            steps = self._recall()[1]
        if undoing:
            if steps and (replaced := steps.pop().replaced):
                self._save(self._path_for(replaced[0]), replaced[1])
        elif old and old != new:
            with suppress(InputError):
                replaced = None if new.name == old.name else self._replaced_by(new)
                steps.append(UndoStep(old.name, self.portable(old), speed_mm_s, replaced))
        if self._is_beside(new.path):
            self._save(new.path, new.text)
        write_choices(self._record, self._config.line.recipe, new.name, steps)

    def _replaced_by(self, new: RecipeChoice) -> tuple[str, str] | None:
        saved = self.recipes().get(new.name)
        return (saved.name, self.portable(saved)) if saved and saved != new else None

    def _save(self, path: Path, text: str) -> None:
        """A text that it replaces is left as NAME.toml.bak."""
        if path.exists():
            before = path.read_bytes()
            if before.decode("utf-8-sig", "replace").splitlines() == text.splitlines():
                return
            write_whole(_backup_of(path), before)
        write_whole(path, text.encode())

    def is_removable(self, choice: RecipeChoice) -> bool:
        return self._is_beside(choice.path) and choice.path.resolve() != self._own.resolve()

    def remove(self, choice: RecipeChoice) -> None:
        """It is left as NAME.toml.bak."""
        if not self.is_removable(choice):
            raise InputError(f'"{choice.name}" came with the software or is the line file\'s own recipe, so it stays.')
        choice.path.replace(_backup_of(choice.path))

    def _recall(self) -> tuple[str | None, list[UndoStep]]:
        return read_choices(self._record, self._config.line.recipe)


def _backup_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.bak")
