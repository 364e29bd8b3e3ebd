"""Keeps secrets out of a bundle. Of a TOML file, only the values of keys that the program knows go in."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, get_origin

from sorter.commission.support.statements import Keys, Statement, statements, text_of, texts_in
from sorter.config.toml_file import Section
from sorter.core.errors import InputError
from sorter.core.files import resolved

REMOVED = "[removed]"

_SHORTEST_SECRET = 4
_SHORTEST_TOKEN = 16  # Some brokers take a token as the user's name. A short one, such as "sorter", is only a word.
_MODULES_WITH_TABLES = ("sorter.config.line", "sorter.config.recipe", "sorter.devices.profiles")
_SECRET_NAME = re.compile(r"pass(w|ph|$)|pwd|secret|token|key$|credential|auth|login|user(name)?$", re.I)
_SECRET_VARIABLE = re.compile(r"PASS|SECRET|TOKEN|KEY|CREDENTIAL|AUTH", re.I)
_ASSIGNMENT = re.compile(r"""^\s*(?:export\s+|#+\s*)?["']?([\w.-]+)["']?\s*[=:]\s*(.*?)\s*$""", re.M)
_MISTYPED_NUMBER = re.compile(r"\s*([a-z_]+)\s*=\s*([-+\d.,_ ]*)(#.*)?", re.I)
_PATTERNS = [
    re.compile(pattern, re.I)
    for pattern in (
        r"(`).*(?=` is not valid TOML)",
        r"(is not valid TOML: ).*",
        r"(-----BEGIN )[\w ]+-----[\w\s+/=\\]*",
        r"(://)\S*(?=@)",
        r"(://[^\s/:\[]+:)(?!\d+\b)[^\s@]+",
        r"(://[^\s?]*\?)\S+",
        r"(^|\s)(?!\S*://)\S+:\S*(?=@)",
        r"""((?:passw|passph|pwd|secret|token|api[_-]?key|credential|authorization)[\w-]{0,40}(?<!_file)["']?\s*[=:]\s*).*""",
        r"((?:\bbearer|--(?:password|token|secret))\s+)\S+",
    )
]
"""Each finds a secret, after the first group. Messages quote the line file, and logs outlive its mistakes."""


def _sections(kind: type[Section] = Section) -> Iterator[type[Section]]:
    for each in kind.__subclasses__():
        yield from (each, *_sections(each))


class Redactor:
    def __init__(self) -> None:
        for module in _MODULES_WITH_TABLES:
            import_module(module)
        fields = [pair for section in _sections() for pair in section.model_fields.items()]
        self._known = {name for name, _ in fields}
        self._open = {name for name, field in fields if get_origin(field.annotation) is dict}
        """Tables whose keys are names that people choose."""
        self._secrets = {value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
        self._files: set[str] = set()
        """Values that only name the file that holds a secret."""

    def learn(self, path: Path) -> None:
        """From a line file, or one of variables. Its secrets are then removed wherever else they stand."""
        with suppress(OSError, InputError):
            text = text_of(path)
            named = [(keys[-1], value) for keys, value in texts_in(text).items()]
            for name, value in named + [(name, value.strip("\"'")) for name, value in _ASSIGNMENT.findall(text)]:
                self._secrets.update(re.findall(r"://[^/:]*:(.+)@", value))
                shortest = _SHORTEST_TOKEN if "user" in name.lower() and "pass" not in name.lower() else 1
                if len(value) >= shortest and _SECRET_NAME.search(name) and not self._learn_file(value, path.parent):
                    self._secrets.add(value)

    def _learn_file(self, name: str, folder: Path) -> bool:
        with suppress(OSError, InputError):
            path = resolved(name, folder)
            if path.is_file():
                self._files.add(name)
                self._secrets.update(map(str.strip, text_of(path).splitlines()))
        return name in self._files

    def text(self, text: str) -> str:
        for pattern in _PATTERNS:
            text = pattern.sub(rf"\1{REMOVED}", text)
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, REMOVED) if len(secret) >= _SHORTEST_SECRET else text
        return text

    def document(self, document: Any) -> Any:
        if isinstance(document, dict):
            return {key: self.document(value) for key, value in document.items()}
        if isinstance(document, list):
            return [self.document(value) for value in document]
        return self.text(document) if isinstance(document, str) else document

    def toml(self, text: str) -> str:
        """With no comments, and each key on the line where it was, since messages cite those."""
        return "".join(self._statement(each) + "\n" * (1 + each.text.count("\n")) for each in statements(text))

    def _statement(self, statement: Statement) -> str:
        text, table, keys, value, valid = statement
        if keys:
            return f"{self._dotted(keys)} = {self._value(table + keys, value)}"
        if table:
            return f"[[{self._dotted(table)}]]" if text.lstrip().startswith("[[") else f"[{self._dotted(table)}]"
        number = _MISTYPED_NUMBER.fullmatch(text)
        if number and self._may_show((number[1],)):
            return f"{number[1]} = {number[2].strip()}"
        return "" if valid else f"{REMOVED} This line is not valid TOML."

    def _value(self, keys: Keys, value: object) -> str:
        if isinstance(value, dict):
            pairs = (f"{self._dotted((key,))} = {self._value((*keys, key), each)}" for key, each in value.items())
            return f"{{ {', '.join(pairs)} }}"
        if isinstance(value, list):
            return f"[{', '.join(self._value(keys, each) for each in value)}]"
        if not (self._may_show(keys) or value in self._files):
            value = REMOVED
        elif isinstance(value, str):
            value = self.text(re.sub(r"(?s)^(\w+://)?.*:.*@", rf"\1{REMOVED}@", value))
        return json.dumps(value, ensure_ascii=False, default=str)

    def _may_show(self, keys: Keys) -> bool:
        names = [key.lower() for key in keys]
        known = all(
            name in self._known or around in self._open for around, name in zip(["", *names], names, strict=False)
        )
        return known and not any(map(_SECRET_NAME.search, names))

    def _dotted(self, keys: Keys) -> str:
        names = map(self.text, keys)
        return ".".join(name if re.fullmatch(r"[\w-]+", name, re.A) else json.dumps(name) for name in names)
