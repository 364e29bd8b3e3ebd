"""Whatever moves or writes asks first."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.output import folded, warn
from sorter.core.errors import Fault, InputError

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")]
UNSORTED = "Keep hands clear. Nothing is sorted, so take the good bin away."


def confirm(line: Path, what: str, yes: bool) -> None:
    """`what` says, in whole sentences, what is about to happen. Only a person at a terminal can agree to it.

    Nobody is asked if the line's daemon would refuse.
    """
    from sorter.commission.lease import items_on_the_belt

    count = items_on_the_belt(line) if line.exists() else 0
    losses = [f"{count} items on the belt lose their verdicts."] if count else []
    if yes:
        warn(losses)
        return
    what = folded(" ".join([what, *losses]))
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError(f"{what}\nThere is no terminal to ask at, so nothing was done. Add --yes to go ahead.")
    print(f"{what}\nGo ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Fault("Nothing was done.")
