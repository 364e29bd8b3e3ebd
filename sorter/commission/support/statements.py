"""Reads TOML a statement at a time, so that one broken line does not hide the others."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from sorter.core.errors import InputError

Keys = tuple[str, ...]

_LIMIT_MB = 1
_MOST_LINES = 200
_GOES_ON = re.compile(r"""[^#=]*=\s*(\[|\{|"{3}|'{3})""")
_MAY_END = re.compile(r"""[\]}]|"{3}|'{3}""")


class Statement(NamedTuple):
    """A heading has no `keys`. A comment, a blank and a line that is not `valid` have no `table` either."""

    text: str
    table: Keys = ()
    keys: Keys = ()
    value: Any = None
    valid: bool = True


def text_of(path: Path) -> str:
    """Even if its encoding is what is wrong with it, since its secrets must be found."""
    if path.stat().st_size > _LIMIT_MB * 2**20:
        raise InputError(f"{path}: is over the limit of {_LIMIT_MB} MB. Check that it is the right file.")
    with path.open("rb") as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return path.read_text("utf-16" if wide else "utf-8-sig", "replace").replace("\N{NO-BREAK SPACE}", " ")


def statements(text: str) -> Iterator[Statement]:
    lines, first = text.removesuffix("\n").split("\n"), 0
    table: Keys = ()
    while first < len(lines):
        count, parsed = _parse(lines[first : first + _MOST_LINES])
        text, first = "\n".join(lines[first : first + count]), first + count
        heading = text.lstrip().startswith("[")
        keys: Keys = ()
        value: Any = parsed
        while isinstance(value, dict) and len(value) == 1:
            ((key, value),) = value.items()
            keys += (key,)
        table = keys if heading else table
        if not keys:
            yield Statement(text, valid=parsed is not None)
        else:
            yield Statement(text, table) if heading else Statement(text, table, keys, value)


def _parse(lines: list[str]) -> tuple[int, dict[str, Any] | None]:
    """The first statement, and how many lines it takes."""
    for count in range(1, len(lines) + 1 if _GOES_ON.match(lines[0]) else 2):
        if count == 1 or _MAY_END.search(lines[count - 1]):
            with suppress(TOMLKitError, RecursionError):
                return count, tomlkit.parse("\n".join(lines[:count])).unwrap()
    return 1, None


def texts_in(text: str) -> dict[Keys, str]:
    """Every value that is a text, by the lower-case path of its key. Each [[camera]] has its number in that."""

    def leaves(keys: Keys, value: object) -> Iterator[tuple[Keys, str]]:
        if isinstance(value, str):
            yield tuple(map(str.lower, keys)), value.strip()
        for key, inner in value.items() if isinstance(value, dict) else ():
            yield from leaves((*keys, key), inner)

    found, cameras = dict[Keys, str](), 0
    for each in statements(text):
        table = each.table
        if table and table[0].lower() == "camera":
            if not each.keys and each.text.lstrip().startswith("[["):
                cameras += 1
            table = (table[0], str(cameras - 1), *table[1:]) if cameras else table
        found.update(leaves(table + each.keys, each.value))
    return found
