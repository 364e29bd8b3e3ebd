"""One archive for support. It holds what `Bundle.fill` lists, and nothing else."""

import errno
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from sorter.camera.notes import NOTES, STORED_VIEWS
from sorter.commission.support import facts
from sorter.commission.support.archive import MANIFEST, new_archive
from sorter.commission.support.line_folder import LineFolder
from sorter.commission.support.redaction import REMOVED, Redactor
from sorter.commission.support.statements import text_of
from sorter.core.errors import Fault, InputError
from sorter.grade.choice_file import CHOICE_FILE
from sorter.ipc.client import ask
from sorter.recording.flight.archive import flights_folder, saved_flights
from sorter.store.database import store_folder
from sorter.store.history import read_history
from sorter.store.last_line import LAST_LINE

_FORMAT = 1
_VARIABLES = Path("/etc/default/sorter")
_LOG = ["journalctl", "--unit=sorter", "--unit=sorter-host", "--lines=5000", "--output=short-iso-precise", "--quiet"]
_NO_LOG = "The journal shows nothing of the service. If that is installed, use sudo."
_LOG_WITHIN_S, _DOCTOR_WITHIN_S = 20.0, 120.0
_HISTORY_ROWS = 500
_FRAMES, _JOURNALS = (".pgm", ".ppm"), (".csv", ".jsonl", ".gz", ".npz")


@dataclass
class Contents:
    files: list[str] = field(default_factory=list)
    """A flight is listed as its folder."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each part could not be had."""


def write_bundle(line: Path, path: Path, flights_mb: float, with_doctor: bool) -> Contents:
    with new_archive(path, 0o666) as archive:
        return Bundle(line, archive).fill(flights_mb, with_doctor)


class Bundle:
    def __init__(self, line: Path, archive: ZipFile) -> None:
        text = ""
        with suppress(OSError, InputError):  # It is tried again as a part, which then says why.
            text = text_of(line)
        self._files, self._archive = LineFolder(line, text), archive
        self._contents, self._redactor = Contents(), Redactor()

    def fill(self, flights_mb: float, with_doctor: bool) -> Contents:
        own, data_dir = self._files, self._files.data_dir
        for path in (own.line, *own.folder.glob("*.bak"), _VARIABLES):
            self._redactor.learn(path)
        self._toml("line.toml", own.line)
        self._try("recipes", self._recipes)
        self._try("profiles", self._profiles)
        self._try("data", self._data)
        self._json("status.json", partial(ask, own.line, "status"))
        self._json("history.json", self._history)
        self._json("versions.json", facts.versions)
        self._json("host.json", partial(facts.host, [own.folder, data_dir]))
        self._add("log.txt", lambda: self._redactor.text(facts.output_of(_LOG, _LOG_WITHIN_S, _NO_LOG)))
        if with_doctor:
            doctor = [sys.executable, "-m", "sorter", "doctor", "--json", str(own.line.absolute())]
            self._json("doctor.json", lambda: json.loads(facts.output_of(doctor, _DOCTOR_WITHIN_S)))
        self._try("flights", partial(self._flights, flights_mb * 1e6))
        made = datetime.now().astimezone().isoformat(timespec="seconds")
        manifest = {"kind": "bundle", "format": _FORMAT, "made": made, "line": str(own.line.absolute())}
        self._archive.writestr(MANIFEST, json.dumps(manifest | vars(self._contents), indent=1))
        return self._contents

    def _try(self, name: str, get: Callable[[], Any]) -> Any:
        try:
            return get()
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # It is the archive that fails.
                raise
            why = f"{error.filename or name}: {error.strerror}."
        except (Fault, InputError) as error:
            why = str(error)
        except Exception as error:  # A bundle is wanted most when something is broken in a way that nobody foresaw.
            why = f"{type(error).__name__}: {error}"
        self._contents.left_out[name] = self._redactor.text(why)
        return None

    def _add(self, name: str, content: Callable[[], str | bytes]) -> None:
        data = self._try(name, content)
        if data is not None:
            self._archive.writestr(name, data.encode(errors="replace") if isinstance(data, str) else data)
            self._contents.files.append(name)

    def _toml(self, name: str, path: Path) -> None:
        self._add(name, lambda: self._redactor.toml(text_of(path)))

    def _json(self, name: str, document: Callable[[], Any]) -> None:
        self._add(name, lambda: json.dumps(self._redactor.document(document()), indent=1))

    def _recipes(self) -> None:
        for path in self._files.recipes():
            elsewhere = "" if path.parent == self._files.folder else "elsewhere/"
            self._toml(f"recipes/{elsewhere}{path.name}", path)

    def _profiles(self) -> None:
        for path in sorted(self._files.profiles.glob("*/*.toml")):
            self._toml(f"profiles/{path.parent.name}/{path.name}", path)

    def _data(self) -> None:
        choice, last_line = (self._files.data_dir / name for name in (CHOICE_FILE, LAST_LINE))
        if choice.exists():
            self._json("chosen-recipe.json", lambda: {"name": json.loads(choice.read_bytes())["name"]})
        if last_line.exists():
            self._toml(LAST_LINE, last_line)
        for view in sorted(self._files.data_dir.glob(STORED_VIEWS)):
            if view.is_file() and not view.is_symlink():
                self._add(view.name, view.read_bytes)

    def _history(self) -> dict[str, Any]:
        history = read_history(store_folder(self._files.data_dir), _HISTORY_ROWS)
        for change in history["changes"]:  # Some are lines of a recipe, with their comments.
            for key in ("old", "new"):
                if isinstance(change[key], str) and "#" in change[key]:
                    change[key] = change[key].partition("#")[0] + REMOVED
        return history

    def _flights(self, room_bytes: float) -> None:
        """The newest first. The first that does not fit goes without its frames, and is the last."""
        for flight in reversed(saved_flights(flights_folder(self._files.data_dir))):
            name, whole = f"flights/{flight.folder.name}", flight.size_bytes <= room_bytes
            suffixes = _JOURNALS + _FRAMES if whole else _JOURNALS
            paths = [path for path in sorted(flight.folder.rglob("*")) if path.suffix in suffixes]
            paths = [path for path in paths if path.is_file() and not path.is_symlink()]
            room_bytes -= sum(path.stat().st_size for path in paths)
            if room_bytes >= 0:
                for path in sorted(flight.folder.rglob(NOTES)):
                    place = f"{name}/{path.relative_to(flight.folder)}"
                    if notes := self._try(place, partial(self._notes, path)):
                        self._archive.writestr(place, json.dumps(notes, indent=1))
                for path in paths:
                    self._archive.write(path, f"{name}/{path.relative_to(flight.folder)}")
                self._contents.files.append(name)
            if not whole:
                what = "Its frames, and all older flights" if room_bytes >= 0 else "It, and all older flights"
                self._contents.left_out[name] = f"{what}: it has {flight.size_bytes / 1e6:.0f} MB. Raise --flights-mb."
                return

    def _notes(self, path: Path) -> Any:
        notes = json.loads(path.read_bytes())
        recipe = self._redactor.toml(notes["recipe"].pop("text")) if "recipe" in notes else None
        notes = self._redactor.document(notes)
        return notes | {"recipe": notes["recipe"] | {"text": recipe}} if recipe else notes
