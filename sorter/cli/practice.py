"""`sorter practice`: a person's hands and eyes at the practice rig."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.model_options import number
from sorter.cli.output import Json, printable, share, show
from sorter.core.errors import Fault
from sorter.virtual.practice.handle import handle, once_over

app = typer.Typer(
    help="Your hands and eyes at the rig of `sorter demo --practice DIR`.\n\nExample: sorter practice drop line",
    no_args_is_help=True,
)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The practice rig's folder.")]


class Printout(str, Enum):
    BOARD = "board"
    SHEET = "sheet"


@app.command()
def lay(
    folder: Folder,
    what: Annotated[Printout, typer.Argument(case_sensitive=False, help="The printed board, or a white sheet.")],
    as_json: Json = False,
) -> None:
    """Lay paper under the camera, for a calibration.

    Example: sorter practice lay line board
    """
    show(as_json, handle(folder, "lay", what=what.value), [f"The {what.value} lies under the camera."])


@app.command()
def drop(
    folder: Folder,
    pieces: Annotated[int, typer.Option(min=1, max=50, help="How many.")] = 12,
    as_json: Json = False,
) -> None:
    """Drop test pieces once the belt runs, and see where they land. It waits 30 s for the belt.

    Example: sorter practice drop line --pieces 1
    """
    handle(folder, "drop", pieces=pieces)
    try:
        seen = once_over(folder, "dropped")
    except Fault:
        handle(folder, "drop", pieces=0)  # Or they would fall at the next start.
        raise
    taken = [printable(f'Outlet "{name}" took {count} of {seen["pieces"]}.') for name, count in seen["taken"].items()]
    show(as_json, seen, taken or [f"No outlet took any of the {seen['pieces']}."])


@app.command()
def pour(
    folder: Folder,
    seconds: Annotated[float, number(0, 3600, "How long it lasts.")] = 10,
    as_json: Json = False,
) -> None:
    """Empty the bins, and pour product into the feeder.

    Example: sorter practice pour line --seconds 20
    """
    show(as_json, handle(folder, "pour", seconds=seconds), [f"The feeder holds product for {seconds:g} s of running."])


@app.command()
def score(
    folder: Folder,
    wait: Annotated[bool, typer.Option("--wait", help="First let all the product run through.")] = False,
    as_json: Json = False,
) -> None:
    """Count what has landed in the bins since the last pour.

    Example: sorter practice score line --wait
    """
    bins = once_over(folder, "score") if wait else handle(folder, "score")
    lines = [
        f"Rejects removed       {share(bins['defects_ejected'], bins['defects'])}",
        f"Good product lost     {share(bins['good_ejected'], bins['items'] - bins['defects'])}",
    ]
    show(as_json, bins, lines if bins["over"] else [*lines, "More is still to come."])


@app.command()
def reveal(folder: Folder, as_json: Json = False) -> None:
    """Show the rig's hidden values beside those of the line file.

    Example: sorter practice reveal line
    """

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:12.6g}"
        return f"{'not set' if value is None else value!s:>12}".lower()

    document = handle(folder, "reveal")
    rows = [f"{each['key']:<36}{cell(each['true'])}{cell(each['stated'])}" for each in document["values"]]
    show(as_json, document, map(printable, [f"{'True':>48}{'Line file':>12}", *rows]))


@app.command()
def plant(
    folder: Folder,
    fault: Annotated[str | None, typer.Argument(metavar="[FAULT]", help="Leave it out for a surprise.")] = None,
    as_json: Json = False,
) -> None:
    """Give the rig a fault, to find with `sorter doctor`.

    Example: sorter practice plant line wrong-baud
    """
    planted = handle(folder, "plant", fault=fault and fault.strip().lower())
    show(as_json, planted, [f"The rig has {planted['planted'] or 'a fault'}, until `sorter practice mend`."])


@app.command()
def mend(folder: Folder, as_json: Json = False) -> None:
    """Take the planted fault away, and say what it was.

    Example: sorter practice mend line
    """
    mended = handle(folder, "mend")
    show(as_json, mended, [f"It was {mended['mended']}." if mended["mended"] else "No fault was planted."])
