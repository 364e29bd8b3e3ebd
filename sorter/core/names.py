"""Names that people type, as the names of files."""

from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from sorter.core.errors import InputError

LONGEST_NAME = 48  # In any script, a file's name then stays under 255 bytes.


def checked_name(typed: object, of: str) -> str:
    name = normalize("NFC", typed).strip() if isinstance(typed, str) else ""
    if not 0 < len(name) <= LONGEST_NAME:
        raise InputError(f"The name of a {of} must be text of 1 to {LONGEST_NAME} characters.")
    if not name.isprintable() or "/" in name or "\\" in name or name.startswith((".", "__")):
        raise InputError(f"{name!r} cannot name a {of}. Leave out / and \\, and do not start it with a dot or __.")
    return name


def spelling(name: str, taken: Iterable[str]) -> str:
    """As it is spelled in `taken`, if it is there in any letter case."""
    alike = [each for each in taken if normalize("NFC", each).casefold() == name.casefold()]
    return name if name in alike or not alike else alike[0]


def is_recipe_file(which: str) -> bool:
    return "/" in which or (which.lower().endswith(".toml") and Path(which).exists())


def recipe_name(which: str) -> str:
    return which[:-5] if which.lower().endswith(".toml") else which
