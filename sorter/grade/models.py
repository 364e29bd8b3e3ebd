"""The models that were trained on this line or brought to it. Each has a folder in models/, with a card."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from sorter.config.line import LineFile
from sorter.config.recipe import load_recipe
from sorter.config.starter import starter_text
from sorter.core.errors import Fault, InputError
from sorter.core.files import write_whole
from sorter.core.taught import USUAL_LOSS_PERCENT, Teaching
from sorter.engine.shipped import model_path
from sorter.grade.library import RecipeChoice

MODEL_FILE = "model.onnx"

_CARD = "card.json"


class ModelCard(NamedTuple):
    name: str
    """The product's. Several models may share it."""
    added_s: float
    classes: tuple[str, ...] = ()
    """None are known of a model that was put there with no card."""
    score: dict[str, Any] | None = None
    """From its training, if that was done here."""
    taught: dict[str, Any] | None = None
    """Of a taught model: its `Teaching` as text under "teaching", and what else its fit found if that was done here."""

    def save_in(self, folder: Path) -> None:
        write_whole(folder / _CARD, json.dumps(self._asdict(), indent=1).encode())


class Installed(NamedTuple):
    model: str
    """What a recipe's `model` must say."""
    classes: tuple[str, ...]
    recipe: str | None
    """A text to start from. It accepts only the classes that were taught as good, or have a name such as "good"."""
    name: str
    added_s: float
    score: dict[str, Any] | None
    taught: dict[str, Any] | None

    @property
    def teaching(self) -> Teaching | None:
        return Teaching.from_text(self.taught["teaching"], len(self.classes)) if self.taught else None

    def as_json(self) -> dict[str, Any]:
        teaching, found = self.teaching, {key: each for key, each in (self.taught or {}).items() if key != "teaching"}
        return self._asdict() | {"taught": teaching and teaching.summary(self.classes, USUAL_LOSS_PERCENT) | found}


class Models:
    def __init__(self, config: LineFile) -> None:
        self._config, self.folder = config, config.source.path.parent / "models"

    def all(self) -> list[Installed]:
        """The newest first."""
        found = [self.read(path.parent) for path in self.folder.glob(f"[!.]*/{MODEL_FILE}")]
        return sorted(found, key=lambda each: -each.added_s)

    def read(self, home: Path) -> Installed:
        name, added_s, classes, score, taught = _card_in(home)
        model = f"{self.folder.name}/{home.name}/{MODEL_FILE}"
        found = Installed(model, classes, None, name, added_s, score, taught)
        teaching = found.teaching
        good = [classes[index] for index in teaching.good] if teaching else None
        return found._replace(
            recipe=starter_text(model, classes, self._config.reject_outlet, good) if classes else None
        )

    def in_use(self, recipe: RecipeChoice) -> Installed | None:
        return next((each for each in self.all() if _uses(recipe, self.folder.parent / each.model)), None)

    def home_of(self, model: str) -> Path:
        if model not in (each.model for each in self.all()):
            raise InputError(f'The line has no model "{model}".')
        return (self.folder.parent / model).parent

    def remove(self, model: str, recipes: list[RecipeChoice]) -> None:
        """Unless one of the `recipes` needs it."""
        home = self.home_of(model)
        if user := next((each for each in recipes if _uses(each, home / MODEL_FILE)), None):
            raise Fault(f'The recipe "{user.name}" uses this model, so it stays.')
        shutil.rmtree(home)


def _card_in(home: Path) -> ModelCard:
    with suppress(OSError, ValueError, LookupError, TypeError):
        card = json.loads((home / _CARD).read_bytes())
        classes, score = tuple(map(str, card["classes"])), card["score"]
        taught = card.get("taught")
        if taught:
            Teaching.from_text(taught["teaching"], len(classes))
        return ModelCard(str(card["name"]), float(card["added_s"]), classes, score, taught)
    first = re.sub(r"-\d+$", "", home.name)  # The second model of a name is NAME-2.
    name = first if first and home.with_name(first).is_dir() else home.name
    return ModelCard(name, (home / MODEL_FILE).stat().st_mtime)


def _uses(recipe: RecipeChoice, model: Path) -> bool:
    try:
        return model_path(load_recipe(recipe.path, recipe.text)[0].model, recipe.path.parent).samefile(model)
    except InputError:
        return f"{model.parent.name}/{model.name}" in recipe.text
