"""What the database holds, ready for JSON."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, cast

from sorter.core.errors import Fault
from sorter.core.line_status import LotJson
from sorter.store.database import database_path, reading
from sorter.store.samples import sample_path
from sorter.store.schema import version
from sorter.store.totals import Totals, counts_of, unpack

_LISTS = ("alarms", "changes", "states", "gaps", "samples")


@contextmanager
def stored(folder: Path) -> Iterator[sqlite3.Connection | None]:
    """None if nothing has been stored."""
    path = database_path(folder)
    try:
        if not path.exists():
            yield None
            return
        with reading(folder) as database:
            yield database if version(database) and database.execute("SELECT 1 FROM lots").fetchone() else None
    except sqlite3.OperationalError as error:
        raise Fault(f"{path}: cannot be read: {error}. Check its permissions, and the disk.") from None


def open_lot(database: sqlite3.Connection) -> LotJson | None:
    row = database.execute(
        "SELECT id, name, named, operator, item_g, wall_s, synchronised, "
        "(SELECT id FROM lots WHERE id = open.id - 1 AND ended_at_s = open.at_s) AS follows "
        "FROM lots AS open ORDER BY id DESC LIMIT 1"
    ).fetchone()
    if not row:
        return None
    return cast(LotJson, _dated(row) | {"named": bool(row["named"]), "counts": counts_of(database, row["id"])})


def run_before(folder: Path, token: str) -> tuple[Totals, float]:
    """The last totals of the latest run but this one, and when they were saved. They are empty if there was none."""
    query = "SELECT totals, last_wall_s FROM runs WHERE token != ? ORDER BY id DESC LIMIT 1"
    with stored(folder) as database:
        run = database.execute(query, (token,)).fetchone() if database else None
    return (unpack(run["totals"]), run["last_wall_s"]) if run else ({}, 0)


def read_history(folder: Path, most: int) -> dict[str, Any]:
    """The open lot, which is None if nothing has been stored, and the latest rows of each list, newest first."""
    with stored(folder) as database:
        if not database:
            return {"lot": None} | {table: [] for table in _LISTS}
        lot = open_lot(database)
        lists = {
            table: [_dated(row) for row in database.execute(f"SELECT * FROM {table} ORDER BY id DESC LIMIT ?", (most,))]
            for table in _LISTS
        }
    for alarm in lists["alarms"]:
        alarm["stops"] = bool(alarm["stops"])
    for sample in lists["samples"]:
        sample["file"] = str(sample_path(folder, sample["id"]))
    return {"lot": lot} | lists


def _dated(row: sqlite3.Row) -> dict[str, Any]:
    fields = dict(row)
    fields["time"] = datetime.fromtimestamp(fields.pop("wall_s"), timezone.utc).isoformat(timespec="seconds")
    if fields["synchronised"] is not None:
        fields["synchronised"] = bool(fields["synchronised"])
    return fields
