"""Docstrings and JSON schemas as Markdown."""

import inspect
import json
import re

_KINDS = {"integer": "whole number", "string": "text", "boolean": "true or false", "object": "table"}


class Undescribed(Exception):
    pass


def prose(docstring, what):
    """Each paragraph and each item of a list on one line. `what` names the thing that must have a description."""
    if not docstring:
        raise Undescribed(f"{what} has no description. Give it a docstring, or a help text if it is an option.")
    return re.sub(r"(?<!\n)\n(?!\n|- ) *", " ", inspect.cleandoc(docstring)).strip()


def table(head, rows):
    return "\n".join([_row(head), "|---" * len(head) + "|", *map(_row, rows)])


def _row(cells):
    cells = (re.sub(r"\n+", "<br>", str(each).replace("\n- ", "\n• ")).replace("|", r"\|") for each in cells)
    return f"| {' | '.join(cells)} |"


def blocks(*parts):
    return "\n\n".join(filter(None, parts))


def names(each):
    return ", ".join(f"`{name}`" for name in each)


def literal(value):
    """As TOML and JSON write it. 2.0 is 2, since libraries differ in which they keep."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, ensure_ascii=False)


def without_null(schema):
    return [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]


def takes(schema, unit=""):
    """What a JSON schema permits, in words."""
    if "anyOf" in schema:
        return " or ".join(takes(each, unit) for each in without_null(schema))
    if "enum" in schema:
        return names(map(literal, schema["enum"]))
    kind = schema.get("type", "object")
    if kind == "array":
        return "list of " + re.sub(r"^[a-z ]+", r"\g<0>s", takes(schema["items"], unit))
    return ", ".join(filter(None, [_KINDS.get(kind, kind), f"{span(schema)} {unit}".strip()]))


def span(schema):
    words = {"minimum": "from", "exclusiveMinimum": "over", "maximum": "up to", "exclusiveMaximum": "under"}
    if schema.get("minimum") is not None and schema.get("maximum") is not None:
        return f"{literal(schema['minimum'])} to {literal(schema['maximum'])}"
    return " and ".join(f"{word} {literal(schema[key])}" for key, word in words.items() if schema.get(key) is not None)
