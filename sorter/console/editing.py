"""Makes a person's changes in a recipe's text, and keeps the rest of it as it was typed."""

from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from sorter.config.recipe import load_recipe
from sorter.core.errors import InputError


def edited(path: Path, text: str, changes: dict[str, Any]) -> str:
    """A table's keys are merged, and None removes one. In `rule`, a number stands for the rule that had that place."""
    load_recipe(path, text)
    document = tomlkit.parse(text.replace("\N{NO-BREAK SPACE}", " ").rstrip() + "\n")
    try:
        if rules := changes.get("rule"):
            before: Any = document.get(_spelled("rule", document), [])
            after = tomlkit.aot()
            for rule in rules:
                kept = before[rule] if isinstance(rule, int) else _merged({}, rule)
                after.append(dict(kept) if isinstance(kept, tomlkit.items.InlineTable) else kept)
            changes = changes | {"rule": after}
        elif "rule" in changes:
            changes = changes | {"rule": None}
        return tomlkit.dumps(_merged(document, changes))
    except (TOMLKitError, LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise InputError("Those changes do not fit the recipe. Give each key a value as a recipe would.") from None


def carried_over(path: Path, base: str, text: str, onto: str) -> str:
    """Makes in `onto` the changes that led from `base` to `text`, unless `onto` has changed the same things."""
    began, ours, theirs = (
        load_recipe(path, each)[0].model_dump(mode="json", exclude_defaults=True) for each in (base, text, onto)
    )
    changes, others = _difference(began, ours), _difference(began, theirs)
    if "model" in others or _clash(changes, others):
        raise InputError("The recipe has since been changed in a way that these changes do not fit.")
    return edited(path, onto, changes)


def _difference(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """As `edited` takes it."""
    changes = {}
    for key in old | new:
        before: Any = old.get(key)
        after: Any = new.get(key)
        if before != after:
            changes[key] = _difference(before, after) if _are_tables(before, after) else after
    return changes


def _clash(ours: Any, theirs: Any) -> bool:
    if _are_tables(ours, theirs):
        return any(_clash(ours[key], theirs[key]) for key in ours.keys() & theirs.keys())
    return bool(ours != theirs)


def _are_tables(*values: object) -> bool:
    return all(isinstance(value, dict) for value in values)


def _spelled(key: str, table: MutableMapping[str, Any]) -> str:
    return next((each for each in table if each.strip().casefold() == key.casefold()), key)


def _merged(table: MutableMapping[str, Any], changes: dict[str, Any]) -> MutableMapping[str, Any]:
    for given, value in changes.items():
        key = _spelled(given, table)
        if value is None:
            table.pop(key, None)
        elif isinstance(value, dict) and key in table:
            _merged(table[key], value)
        else:
            table[key] = _merged({}, value) if isinstance(value, dict) else value
    return table
