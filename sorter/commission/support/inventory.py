"""All that a spare computer needs of a line, each file under its name in a backup.

What lies outside the line's folder goes under `carried/` with its whole path, and what names it is changed to match.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import onnx

from sorter.camera.notes import STORED_VIEWS
from sorter.commission.support.line_folder import PROFILES, RECIPE, LineFolder
from sorter.commission.support.statements import text_of, texts_in
from sorter.config.editing import with_values
from sorter.config.plant import OPCUA_FOLDER
from sorter.config.recipe import NO_MODEL
from sorter.config.toml_file import Key
from sorter.console.users import users_path
from sorter.core.catalogues import own_catalogues
from sorter.core.files import resolved
from sorter.engine.shipped import shipped_models
from sorter.grade.choice_file import CHOICE_FILE
from sorter.ipc.address import LOCK
from sorter.store.database import store_folder

LINE, DATA = "line", "data"
"""The two folders of a backup."""

_NAMED_FILES = (
    RECIPE,
    PROFILES,
    ("carriers", "empty"),
    ("engine", "check_frames"),
    *((table, key) for table in ("console", "opcua") for key in ("certificate", "key")),
    *(("mqtt", key) for key in ("ca_file", "certificate", "key", "password_file")),
)
_LARGEST_RECORDING_MB = 500


class Inventory:
    def __init__(self, line: Path) -> None:
        text = text_of(line)
        self.own = own = LineFolder(line, text)
        self.files: dict[str, Path | bytes] = {}
        self.left_out: list[str] = []
        self._changes = self._named_files()
        for path in (
            own.profiles,
            own.folder / "models",
            own_catalogues(line),
            users_path(line),
            *own.folder.glob("*.toml*.bak"),
        ):
            self._add(path)
        for recipe in own.recipes():
            before = text_of(recipe)
            after = self._with_its_model(before, recipe.parent, str(recipe))
            self.files[f"{LINE}/{self._place(recipe)}"] = recipe if after == before else after.encode()
        for kept in (*own.data_dir.glob(STORED_VIEWS), own.data_dir / "crops", own.data_dir / OPCUA_FOLDER):
            for path in files_in(kept):
                self.files[f"{DATA}/{path.relative_to(own.data_dir)}"] = path
        self._choice()
        self.files[f"{LINE}/{line.name}"] = with_values(line, text, self._changes).encode() if self._changes else line

    def _named_files(self) -> dict[Key, object]:
        """Returns what must change in the line file."""
        own, changes = self.own, dict[Key, object]()
        recordings = [keys for keys in own.texts if keys[0] == "camera" and keys[-1] == "path"]
        for keys in (*_NAMED_FILES, *recordings):
            path = own.path(keys)
            if not path:
                continue
            if keys in recordings:
                if own.texts.get((*keys[:-1], "source"), "").lower() not in ("recording", "video"):
                    continue
                whole = path.parent if path.suffix.lower() == ".csv" else path
                if sum(each.stat().st_size for each in files_in(whole)) > _LARGEST_RECORDING_MB * 1e6:
                    self.left_out.append(f"{whole}: a recording over {_LARGEST_RECORDING_MB} MB. Copy it yourself.")
                    continue
                self._add(whole)
            if not path.exists():
                self.left_out.append(f"{path}: is named by {'.'.join(keys)}, but does not exist.")
                continue
            place = self._add(path)
            if Path(place) != Path(own.texts[keys]):
                changes[tuple(int(key) if key.isdecimal() else key for key in keys)] = place
        return changes

    def _place(self, path: Path) -> str:
        """Where it goes, from the line's folder. A link within that folder becomes what it leads to."""
        folder = self.own.folder
        if path.is_relative_to(folder) and ".." not in (inside := path.relative_to(folder)).parts:
            return str(inside)
        real, folder = path.resolve() if path.is_dir() else path.parent.resolve() / path.name, folder.resolve()
        return str(real.relative_to(folder)) if real.is_relative_to(folder) else f"carried{real}"

    def _add(self, path: Path) -> str:
        place, store = self._place(path), store_folder(self.own.data_dir)
        for each in files_in(path):
            if not each.is_relative_to(store) and each != self.own.data_dir / LOCK:
                self.files.setdefault(str(Path(LINE, place, each.relative_to(path))), each)
        return place

    def _with_its_model(self, text: str, folder: Path, recipe: str) -> str:
        """Adds a recipe's model, and returns the recipe as it must read in the backup."""
        name = texts_in(text).get(("model",))
        if not name or name in shipped_models() or name.lower() == NO_MODEL:
            return text
        model = resolved(name, folder)
        if not model.is_file():
            self.left_out.append(f"{model}: is the model of {recipe}, but does not exist.")
            return text
        for neighbour in ("check_frames", *_external_weights(model)):
            self._add(model.parent / neighbour)
        new = os.path.relpath(self._add(model), self._place(folder))
        return text if Path(new) == Path(name) else with_values(Path(recipe), text, {("model",): new})

    def _choice(self) -> None:
        """Which recipe is in force, and the texts that `recipe undo` goes back to."""
        path = self.own.data_dir / CHOICE_FILE
        if not path.exists():
            return
        try:
            record = json.loads(path.read_bytes())
            if record["line_recipe"] == self.own.texts.get(RECIPE):
                record["line_recipe"] = self._changes.get(RECIPE, record["line_recipe"])
            replaced = filter(None, (each["replaced"] for each in record.get("details", ())))
            for recipe in (*record["earlier"], *replaced):
                name, text = recipe
                recipe[1] = self._with_its_model(text, self.own.folder, f'an earlier "{name}"')
            self.files[f"{DATA}/{CHOICE_FILE}"] = json.dumps(record, indent=1).encode()
        except (ValueError, LookupError, TypeError, AttributeError):
            self.files[f"{DATA}/{CHOICE_FILE}"] = path  # The spare must not sort by another recipe with no word said.


def files_in(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Itself if it is a file. Links are followed, but not in a circle, and what is half-written is hidden."""
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in above:
        for each in sorted(path.iterdir()):
            if not each.name.startswith("."):
                yield from files_in(each, above | {real, *real.parents})


def _external_weights(model: Path) -> set[str]:
    with suppress(Exception):  # Protobuf's errors. A damaged model is copied as it is.
        tensors = onnx.load_model_from_string(model.read_bytes()).graph.initializer
        names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
        return {name for name in names if not Path(name).is_absolute() and ".." not in Path(name).parts}
    return set()
