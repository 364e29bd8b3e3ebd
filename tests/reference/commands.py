"""Every command, with its arguments and options. What follows a form feed in a docstring is not in --help."""

import inspect
import re
from datetime import datetime
from enum import Enum
from pathlib import Path
from typing import get_args

from sorter.cli.main import COMMANDS
from sorter.engine.shipped import shipped_models
from tests.commands import TREE, subcommands
from tests.reference.markdown import blocks, literal, names, prose, span, table

_KINDS = {int: "whole number", float: "number", str: "text", Path: "path", datetime: "date"}


def parts():
    index = []
    for users, rows in COMMANDS.items():
        listed = [(f"[`{name}`](#sorter-{name})", about) for name, _, about in rows]
        index += [table([users, "Does"], listed)]
    commands = [_command(words) for words in TREE if words]
    return {"index": blocks(*index), "models": names(sorted(shipped_models())), "commands": blocks(*commands)}


def _command(words):
    command, title = TREE[words], " ".join(["sorter", *words])
    heading = f"{'#' * (len(words) + 1)} `{title}`"
    if subcommands(command):
        return blocks(heading, prose(command.help.partition("Example")[0].strip(), title))
    in_help, _, details = (inspect.getdoc(command.callback) or "").replace("\b", "").partition("\f")
    about, examples = re.split(r"Examples?:", in_help)
    declared = inspect.signature(command.callback).parameters
    shown = [each for each in command.params if not each.hidden and "--json" not in each.opts]
    rows = [_parameter(each, declared[each.name].annotation, title) for each in shown]
    return blocks(
        heading,
        prose(about.strip(), title),
        "\n".join(["```sh", *map(str.strip, examples.strip().splitlines()), "```"]),
        rows and table(["Argument", "Takes", "Default", "Meaning"], rows),
        details and prose(details, title),
    )


def _parameter(parameter, hint, title):
    """Types, ranges and help come from the annotation, as typer's objects for them differ from release to release."""
    if parameter.param_type_name == "option":
        name = names(" ".join(filter(None, [each, parameter.metavar])) for each in parameter.opts)
        name = ", ".join(filter(None, [name, names(parameter.secondary_opts)]))
    else:
        name = f"`{parameter.metavar or parameter.name.upper()}`"
    kind, declared = get_args(hint)[0], get_args(hint)[-1]
    while get_args(kind):  # It is optional, or repeated.
        kind = get_args(kind)[0]
    if isinstance(kind, type) and issubclass(kind, Enum):
        values = names(each.value for each in kind)
    else:
        values = span({"minimum": declared.min, "maximum": declared.max}) or _KINDS.get(kind, "")
    value = parameter.default.value if isinstance(parameter.default, Enum) else parameter.default
    default = "required" if parameter.required else ""
    if declared.show_default and isinstance(value, str | int | float) and value is not False and value != "":
        default = f"`{value if isinstance(value, str) else literal(value)}`"
    meaning, _, choices = (declared.help or "").partition("\n\n\b\n")
    return name, names(choices.split()) or values, default, prose(meaning, f"{name} of `{title}`")
