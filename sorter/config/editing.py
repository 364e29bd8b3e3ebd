"""Changes values in a line file, and leaves the rest as the operator wrote it."""

import codecs
import re
from collections.abc import Mapping, MutableMapping
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from sorter.config.line import load_line
from sorter.config.toml_file import Key
from sorter.core.errors import Fault, InputError
from sorter.core.files import read_text, write_whole

Values = Mapping[Key, object]
"""By the path of each key, such as ("outlet", 0, "distance_mm"). None removes the key."""


class Change(NamedTuple):
    """None stands for a key that the file does not have."""

    key: str
    old: object
    new: object

    def __str__(self) -> str:
        old, new = ("not set" if each is None else tomlkit.item(each).as_string() for each in self[1:])
        return f"{self.key:<30} {old:>12}  {'(unchanged)' if self.old == self.new else f'->  {new}'}"


class LineFileEdit:
    """Of the file as it is now. It is refused unless the result loads."""

    def __init__(self, path: Path, values: Values) -> None:
        self._path = path
        self._text, changes = _edited(path, read_text(path), values)
        self._was = path.read_bytes()
        self.changes = [each for each in changes if (each.old, each.new) != (None, None)]
        self.differing = {key: values[key] for key, each in zip(values, changes, strict=True) if each.old != each.new}
        try:
            self.config = load_line(path, self._text)
        except InputError as error:
            found = "\n".join(map(str, self.changes))
            raise Fault(f"{path} was left as it is, since it would not load with:\n{found}\n{error}") from None

    def back_up(self) -> Path:
        stem = f"{self._path.name}.{datetime.now().astimezone():%Y%m%d-%H%M%S}"
        names = (self._path.with_name(f"{stem}{f'-{number}' * (number > 1)}.bak") for number in count(1))
        backup = next(name for name in names if not name.exists())
        write_whole(backup, self._was, like=self._path)
        return backup

    def write(self) -> None:
        text = self._text.replace("\n", "\r\n") if b"\r\n" in self._was else self._text
        mark = codecs.BOM_UTF8 * self._was.startswith(codecs.BOM_UTF8)
        write_whole(self._path.resolve(), mark + text.encode(), like=self._path)


def with_values(path: Path, text: str, values: Values) -> str:
    """For a text that need not load here, as when it is moved to another computer."""
    return _edited(path, text, values)[0]


def _edited(path: Path, text: str, values: Values) -> tuple[str, list[Change]]:
    try:
        document = tomlkit.parse(text.replace("\N{NO-BREAK SPACE}", " "))
    except TOMLKitError as error:
        raise InputError(f"{path}: is not valid TOML, so it cannot be changed. Correct it. ({error})") from None
    changes = [_put(document, key, value) for key, value in values.items()]
    return realigned(tomlkit.dumps(document), text), changes


def _put(document: tomlkit.TOMLDocument, key: Key, value: object) -> Change:
    table: Any = document
    names = []
    for part in key[:-1]:
        table = table[part] if isinstance(part, int) else table.setdefault(_spelt(table, part), tomlkit.table())
        names.append(str(table.get(_spelt(table, "name"), part)) if isinstance(part, int) else part)
    name = _spelt(table, str(key[-1]))
    old = table.unwrap().get(name)
    if value is None:
        table.pop(name, None)
    elif value != old:
        table[name] = value
    return Change(".".join([*names, str(key[-1])]), old, value)


def _spelt(table: MutableMapping[str, Any], name: str) -> str:
    return next((each for each in table if each.lower() == name), name)


def realigned(text: str, before: str) -> str:
    """A comment stays in its column when the value before it changes length."""
    commented = re.compile(r"^([^#\n=]+=)([^#\n]*?) +(#.*)$", re.M)
    columns = {(each[1], each[3]): each.start(3) - each.start() for each in commented.finditer(before)}
    unchanged = set(before.splitlines())

    def realign(line: re.Match[str]) -> str:
        column = columns.get((line[1], line[3]))
        return line[0] if column is None or line[0] in unchanged else f"{line[1]}{line[2]} ".ljust(column) + line[3]

    return commented.sub(realign, text)
