"""recipe.json: which recipe was chosen, and what each undo would bring back."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from sorter.core.errors import InputError
from sorter.core.files import write_whole

CHOICE_FILE = "recipe.json"

_VERSION = 1
_UNDO_STEPS = 20


class UndoStep(NamedTuple):
    """How things stood before one change."""

    name: str
    text: str
    """Of the recipe that was in force."""
    speed_mm_s: float | None = None
    """The belt's set speed, if a daemon was running."""
    replaced: tuple[str, str] | None = None
    """The name and text of another recipe, which the change was saved over."""


def read_choices(path: Path, line_recipe: str) -> tuple[str | None, list[UndoStep]]:
    """The chosen name, and the steps with the latest last. They hold only until line.recipe is edited."""
    try:
        record = json.loads(path.read_bytes())
        if record["version"] > _VERSION:
            raise InputError(f"{path}: is from a newer version of sorter. Choose the recipe again.")
        if record["line_recipe"] != line_recipe:
            return None, []
        earlier = record["earlier"]
        details = record.get("details", [{}] * len(earlier))
        steps = [_step(name, text, more) for (name, text), more in zip(earlier, details, strict=True)]
        return str(record["name"]), steps
    except (FileNotFoundError, NotADirectoryError):
        return None, []
    except OSError as error:
        why = f"cannot be read: {error.strerror}. Join the group that owns it"
    except (ValueError, LookupError, TypeError, AttributeError):
        why = "is damaged. Choose a recipe with `sorter recipe use`"
    raise InputError(f"{path}: says which recipe was chosen, but {why}.")


def _step(name: object, text: object, details: dict[str, Any]) -> UndoStep:
    speed_mm_s, replaced = details.get("speed_mm_s"), details.get("replaced")
    return UndoStep(
        str(name),
        str(text),
        float(speed_mm_s) if speed_mm_s else None,
        (str(replaced[0]), str(replaced[1])) if replaced else None,
    )


def write_choices(path: Path, line_recipe: str, name: str, steps: list[UndoStep]) -> None:
    steps = steps[-_UNDO_STEPS:]
    record = {
        "version": _VERSION,
        "line_recipe": line_recipe,
        "name": name,
        "earlier": [(step.name, step.text) for step in steps],
        "details": [{"speed_mm_s": step.speed_mm_s, "replaced": step.replaced} for step in steps],
    }
    write_whole(path, json.dumps(record, indent=1).encode())
