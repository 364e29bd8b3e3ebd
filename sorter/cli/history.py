"""The command that reads the store."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.control import Config, Document, count_line
from sorter.cli.output import Json, printable, show
from sorter.core.files import read_text


def history(
    config: Config,
    last: Annotated[int, typer.Option(min=1, max=100_000, help="How many of each list to show.")] = 10,
    as_json: Json = False,
) -> None:
    """Print the open lot's counts, and the latest alarms and changes. It needs no daemon, and changes nothing.

    Example: sorter history --config line.toml --last 50
    \f
    `--json` gives `lot`, or null if nothing is stored, and the lists `alarms`, `changes`, `states`, `gaps` and
    `samples`, newest first. `time` is in UTC, and a sample has its `file`.
    """
    from sorter.store.history import read_history

    folder = store_of(config)
    found = read_history(folder, last)
    show(as_json, found, map(printable, _describe(found)) if found["lot"] else [f"Nothing is stored in {folder} yet."])


def store_of(line: Path) -> Path:
    from sorter.ipc.address import data_folder
    from sorter.store.database import store_folder

    read_text(line)  # It need not be valid, but one that cannot be read says nothing of where the store is.
    return store_folder(data_folder(line))


def _describe(found: Document) -> Iterator[str]:
    lot = found["lot"]
    yield f"{lot['name']}, open since {_when(lot)}"
    yield count_line(lot["counts"])
    rows = [lot]
    for table, title, describe in (
        ("alarms", "Alarms", _alarm),
        ("changes", "Changes", _change),
        ("gaps", "Gaps", _gap),
    ):
        if found[table]:
            rows += found[table]
            yield from ("", f"{title}, newest first:", *(f"  {_when(row)}  {describe(row)}" for row in found[table]))
    if not all(row["synchronised"] for row in rows):
        yield from ("", "? The clock was not known to be synchronised. The order is right, but the time may not be.")


def _when(row: Document) -> str:
    return f"{datetime.fromisoformat(row['time']).astimezone():%Y-%m-%d %H:%M:%S}{'' if row['synchronised'] else '?'}"


def _alarm(row: Document) -> str:
    lasted = "not cleared" if row["cleared_at_s"] is None else f"{row['cleared_at_s'] - row['at_s']:.1f} s"
    return f"{'FAULT' if row['stops'] else 'Alarm'} [{row['code']}] {row['fact']} ({lasted})"


def _change(row: Document) -> str:
    values = "".join(f" {word} {row[key]}" for word, key in (("from", "old"), ("to", "new")) if row[key] is not None)
    return f"{row['who']}: {row['what']}{values}"


def _gap(row: Document) -> str:
    return f"{row['events']} events and {row['samples']} samples could not be kept."
