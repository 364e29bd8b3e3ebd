"""Reads a TOML file into a typed model. Every error names the file, the line, the key and the remedy."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import tomlkit
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from tomlkit.exceptions import TOMLKitError

from sorter.config.descriptions import hint
from sorter.core.errors import InputError, choose_from
from sorter.core.files import read_text

Key = tuple[str | int, ...]
Text = Annotated[str, Field(min_length=1, max_length=1024, pattern=r"^[^\x00-\x1f]*$")]
Name = Annotated[Text, AfterValidator(str.lower)]
ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
"""For a list of texts, of which one alone needs no brackets."""

_VERSION = 1
_HEADER = re.compile(r"\s*(\[\[?)([^\]]+)\]")
_ASSIGNMENT = re.compile(r"\s*([^#=]+?)\s*=")
_KEY_PART = re.compile(r"""\"([^"]*)"|'([^']*)'|([^.\s]+)""")


class Section(BaseModel):
    """A table. An unknown key is an error, and letter case is ignored in keys and in fixed choices."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_case(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        folded: dict[str, Any] = {}
        for key, value in table.items():
            if (earlier := folded.get(key.lower())) is not None:
                if not (isinstance(earlier, dict) and isinstance(value, dict) and earlier.keys().isdisjoint(value)):
                    raise ValueError(f'"{key}" is given twice. Remove one')
                value = earlier | value
            kind = field.annotation if (field := cls.model_fields.get(key.lower())) else None
            if isinstance(value, str):
                value = {str(choice).lower(): choice for choice in _choices(kind)}.get(value.strip().lower(), value)
            if isinstance(value, bool) and bool not in (kind, *get_args(kind)):
                value = str(value).lower()  # Or `true` would pass for the number 1.
            folded[key.lower()] = value
        return folded


def _choices(kind: object) -> tuple[object, ...]:
    if get_origin(kind) is Literal:
        return get_args(kind)
    return tuple(choice for inner in get_args(kind) for choice in _choices(inner))


SectionT = TypeVar("SectionT", bound=Section)


@dataclass(frozen=True)
class KeyLocations:
    """Where a file's keys stand, for errors that are found after it was read."""

    path: Path
    lines: dict[Key, int]
    camera: int = 0
    """Which of several [[camera]] tables a key means, if it does not say."""

    def located(self, key: Key) -> Key:
        """As the file has it, be that [camera] or [[camera]]."""
        if key[:1] != ("camera",):
            return key
        index, rest = (key[1], key[2:]) if key[1:] and isinstance(key[1], int) else (self.camera, key[1:])
        return ("camera", index, *rest) if ("camera", 0) in self.lines else ("camera", *rest)

    def say(self, key: Key, message: str) -> str:
        """`message`, under the line of `key` or of the nearest table around it."""
        wanted = tuple(part.lower() if isinstance(part, str) else part for part in self.located(key))
        line = next((self.lines[wanted[:n]] for n in range(len(wanted), 0, -1) if wanted[:n] in self.lines), 1)
        name = ".".join(part for part in key if isinstance(part, str))
        return f"{self.path}:{line}: {name}: {message}" if name else f"{self.path}:{line}: {message}"

    def error(self, key: Key, message: str) -> InputError:
        return InputError(self.say(key, message))


def load_toml(path: Path, kind: type[SectionT], text: str | None = None) -> tuple[SectionT, KeyLocations]:
    """`text` stands in for what the file holds."""
    text = (read_text(path) if text is None else text).replace("\N{NO-BREAK SPACE}", " ")  # As pasted from a web page.
    try:
        table = tomlkit.parse(text).unwrap()
    except (TOMLKitError, RecursionError) as error:
        lines = text.splitlines() or [""]
        number = min(getattr(error, "line", 0) or _repeated_line(lines), len(lines))
        raise InputError(
            f"{path}:{number}: `{lines[number - 1].strip()[:80]}` is not valid TOML: {str(error)[:200]}\n"
            'Write each key once, as key = 1.5 or key = "text" with straight quotes, and start comments with #.'
        ) from None
    source = KeyLocations(path, dict(reversed(_keys(text.splitlines()))))
    for key in [key for key in table if key.lower() == "version"]:
        if table.pop(key) not in (_VERSION, str(_VERSION)):
            message = f"this release reads files of version {_VERSION}. Upgrade it, if the file is from a newer one."
            raise source.error((key,), message)
    try:
        return kind.model_validate(table), source
    except ValidationError as error:
        # A misspelt key is both unknown and missing, and the first says more.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError("\n".join(source.say(p["loc"], _explain(p, kind)) for p in problems[:10])) from None


def _keys(lines: list[str]) -> list[tuple[Key, int]]:
    keys: list[tuple[Key, int]] = []
    table: Key = ()
    repeats: dict[Key, int] = {}
    for number, line in enumerate(lines, 1):
        if header := _HEADER.match(line):
            table = _split(header[2])
            if header[1] == "[[":
                repeats[table] = repeats.get(table, -1) + 1
                table = (*table, repeats[table])
            keys.append((table, number))
        elif assignment := _ASSIGNMENT.match(line):
            keys.append(((*table, *_split(assignment[1])), number))
    return keys


def _repeated_line(lines: list[str]) -> int:
    first: dict[Key, int] = {}
    return next((number for key, number in _keys(lines) if first.setdefault(key, number) != number), 1)


def _split(dotted: str) -> Key:
    return tuple("".join(part).lower() for part in _KEY_PART.findall(dotted))


def _explain(problem: Mapping[str, Any], kind: type[Section]) -> str:
    *around, name = problem["loc"] or ("",)
    section = _section_at(kind, around)
    if problem["type"] == "extra_forbidden":
        return f"is not a known key. {choose_from(str(name), section.model_fields)}"
    meaning = hint(section, str(name))
    if problem["type"] == "missing":
        return f"is missing. Add it.{meaning}"
    if problem["type"] == "value_error":
        return f"{problem['ctx']['error']}."
    if problem["type"] == "string_pattern_mismatch":
        return f"{problem['input'][:60]!r} holds a control character. Write paths with / and not with a backslash."
    if problem["type"] in ("model_type", "dict_type"):
        return f"must be a table. Put its keys under a heading in square brackets.{meaning}"
    wanted = re.sub(r"^\w+ should ", "should ", problem["msg"]).split(", unable")[0].split(" after valid")[0]
    return f"{str(problem['input'])[:60]!r} is not allowed: it {wanted}.{meaning}"


def _section_at(section: type[Section], key: list[str | int]) -> type[Section]:
    for part in key:
        if field := section.model_fields.get(str(part)):
            inside = (field.annotation, *get_args(field.annotation))
            tables = (each for each in inside if not get_args(each) and isinstance(each, type))
            section = next((each for each in tables if issubclass(each, Section)), section)
    return section
