"""Standard output carries the result, for people or as one JSON document. All else goes to standard error."""

import json
import os
import sys
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, TextIO, TypeVar

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document instead.")]

_Number = TypeVar("_Number", float, float | None)


def show(as_json: bool, document: object, lines: Iterable[str], verbatim: bool = False) -> None:
    """`verbatim` is for a file's text, which people copy."""
    if as_json:
        print(json.dumps(document))
    else:
        print("\n".join(lines) if verbatim else fitted("\n".join(lines), sys.stdout))


def fitted(text: str, stream: TextIO) -> str:
    """A terminal would break a long line within a word. A program that reads a pipe gets each line whole."""
    if not stream.isatty() or not (columns := os.get_terminal_size(stream.fileno()).columns):
        return text
    return "\n".join(row if len(row) <= columns else _wrapped(row, columns) for row in text.split("\n"))


def _wrapped(row: str, columns: int) -> str:
    indent = " " * min(len(row) - len(row.lstrip()) + 2, columns // 2)
    return textwrap.fill(row, columns, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def tell(text: object) -> None:
    print(fitted(str(text), sys.stderr), file=sys.stderr)


def show_rows(key: str, rows: Iterable[object], rest: dict[str, object]) -> None:
    """One JSON document whose first field is a list too long to hold in memory. It is whole even if `rows` raises."""
    print(f'{{"{key}": [', end="")
    try:
        for number, row in enumerate(rows):
            sys.stdout.write(f", {json.dumps(row)}" if number else json.dumps(row))
    finally:
        print(f"], {json.dumps(rest)[1:]}" if rest else "]}")


def printable(line: str) -> str:
    """Stored text cannot pass for another line, or steer the terminal."""
    return line if line.isprintable() else "".join(each if each.isprintable() else " " for each in line)


def folded(text: str, indent: int = 0, hanging: int = 0) -> str:
    """To fit 80 columns. Later lines are indented by `hanging` more, and by 2 at least if the first is."""
    first, rest = " " * indent, " " * (indent + (hanging or (2 if indent else 0)))
    return textwrap.fill(printable(text), 79, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        tell(f"Warning: {message}")


def progress_bar(auto_refresh: bool = True) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    hidden = not console.is_terminal
    return Progress(
        *columns, console=console, transient=True, auto_refresh=auto_refresh, refresh_per_second=4, disable=hidden
    )


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "none of none"


def a_number(value: _Number) -> _Number:
    """Ranges let NaN through, as it is neither above nor below them."""
    if value != value:
        raise typer.BadParameter("is not a number.")
    return value
