"""`sorter doctor`."""

from collections import Counter
from collections.abc import Iterator
from textwrap import wrap
from typing import TYPE_CHECKING

import typer

from sorter.cli.control import AnyLine, usual_line
from sorter.cli.output import Json, printable, show

if TYPE_CHECKING:
    from sorter.commission.doctor.check import Check

_COLUMNS, _INDENT = 80, " " * 6


def doctor(line: AnyLine = None, as_json: Json = False) -> None:
    """Check the computer, the camera, the buses, the devices, the engine and the timing. Nothing moves.

    If the line's daemon is running, it is asked, and sorting goes on.

    Example: sorter doctor line.toml
    \f
    `--json` gives `ok`, and `checks` as a list of `{name, status, detail, fix}`. A check's status is `ok`, `warn` or
    `fail`. Any `fail` ends the command with status 1.
    """
    from sorter.commission.doctor.examine import examine, report

    checks = examine(line or usual_line())
    document = report(checks)
    show(as_json, document, _for_people(checks))
    if not document["ok"]:
        raise typer.Exit(1)


def _for_people(checks: list["Check"]) -> Iterator[str]:
    """The worst come last, where a terminal leaves them in view."""
    for check in sorted(checks, key=lambda each: ("ok", "warn", "fail").index(each.status)):
        yield from _wrapped(f"{check.status:<6}", f"{check.name}: {check.detail}")
        if check.fix:
            yield from _wrapped(_INDENT, f"Fix: {check.fix}")
    counts = Counter(each.status for each in checks)
    yield f"\n{len(checks)} checks: {counts['fail']} failed, and {counts['warn']} gave a warning."


def _wrapped(start: str, text: str) -> list[str]:
    return wrap(printable(text), _COLUMNS, initial_indent=start, subsequent_indent=_INDENT, break_on_hyphens=False)
