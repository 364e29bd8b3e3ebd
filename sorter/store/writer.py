"""Writes one run of the daemon into the database. Being told the same thing twice changes nothing."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sorter.store.database import database_path, noticing_damage, open_to_write
from sorter.store.events import Changed, Cleared, Cut, Described, Dropped, Entered, Entry, Raised, Stamp, Used, Value
from sorter.store.lots import Moment, begin_next, describe, is_latest_recipe, open_lot_id
from sorter.store.samples import Samples
from sorter.store.totals import (
    AT_RISK,
    CRASHES,
    LEAKED_MM,
    RESTARTS,
    Totals,
    add,
    lose,
    on_the_way,
    pack,
    totals_of,
    unpack,
    unsorted_mm,
)

MOST_ROWS = 100_000
_MOST_PRUNED_AT_ONCE = 1000
_TABLES = {Raised: "alarms", Changed: "changes", Entered: "states", Dropped: "gaps", Used: "recipes"}


@dataclass(frozen=True, slots=True)
class RunProgress:
    """Where a run stands."""

    stamp: Stamp
    totals: Totals
    entries: int
    """How many it has made so far."""
    closed: bool = False


class Writer:
    def __init__(self, folder: Path, token: str, keep_s: float) -> None:
        self._folder, self._token, self._keep_s = folder, token, keep_s
        self._path = database_path(folder)
        with noticing_damage(self._path):
            self.database = open_to_write(folder)
        self._opened = self._path.stat()
        self._samples: Samples | None = None

    def is_in_place(self) -> bool:
        """False once somebody has moved or removed the file."""
        return self._path.exists() and self._path.stat().st_ino == self._opened.st_ino

    def has_too_many_samples(self, quota_bytes: float, spare_bytes: float) -> bool:
        return bool(self._samples and self._samples.used_bytes > self._samples.allowance(quota_bytes, spare_bytes))

    def save(self, progress: RunProgress, entries: Sequence[Entry], quota_bytes: float, spare_bytes: float) -> None:
        """All or nothing, and on the disk when it returns. `entries` are the run's latest."""
        samples, self._samples = self._samples, None
        with noticing_damage(self._path), self.database:
            self.database.execute("BEGIN IMMEDIATE")
            samples = samples or Samples(self.database, self._folder)
            quota_bytes = samples.allowance(quota_bytes, spare_bytes)
            samples.trim(quota_bytes)
            samples.sweep()
            run = self._run(progress.stamp)
            lot = self._lot(run, progress.stamp)
            unsaved = entries[max(0, len(entries) - (progress.entries - run["entries"])) :]
            refused = 0
            for entry in unsaved:
                if entry.kind is Cut:
                    lot, run = self._cut(run, lot, entry), self._run(progress.stamp)
                else:
                    refused += not self._enter(run, lot, entry, samples, quota_bytes)
            if refused:
                self._note_refused(run, lot, progress.stamp, refused)
            self._count(run, lot, progress)
            if unsaved:
                self._prune(run["at_s"] + progress.stamp.run_s - self._keep_s)
        self._samples = samples

    def close(self) -> None:
        self.database.close()

    def _run(self, now: Stamp) -> sqlite3.Row:
        run: sqlite3.Row | None = self.database.execute("SELECT * FROM runs WHERE token = ?", (self._token,)).fetchone()
        if run:
            return run
        last = self.database.execute("SELECT at_s + lasted_s, * FROM runs ORDER BY id DESC LIMIT 1").fetchone()
        self.database.execute(
            "INSERT INTO runs (token, at_s, wall_s, synchronised) VALUES (?, ?, ?, ?)",
            (self._token, last[0] if last else 0, now.began_wall_s, now.synchronised),
        )
        run = self._run(now)
        lot = self._lot(run, now)
        # Guard: a restart loses what was on the way.
        lose(self.database, lot, on_the_way(totals_of(self.database, lot)))
        if last:
            leaked_mm = unsorted_mm(unpack(last["totals"]), now.began_wall_s - last["last_wall_s"])
            # Guard: the power is cut.
            add(self.database, lot, {(RESTARTS, ""): 1, (CRASHES, ""): not last["closed"], LEAKED_MM: leaked_mm})
        return run

    def _lot(self, run: sqlite3.Row, now: Stamp) -> int:
        saved_s = run["lasted_s"]
        since = Moment(run["at_s"] + saved_s, now.began_wall_s + saved_s, now.synchronised)
        return open_lot_id(self.database, since)

    def _cut(self, run: sqlite3.Row, lot: int, entry: Entry) -> int:
        """Totals from after the cut may have been saved before it. They are taken back from the lot that ends."""
        packed = entry.values["totals"]
        assert isinstance(packed, bytes)
        totals, stamp = unpack(packed), entry.stamp
        self._credit(run, lot, dict.fromkeys(unpack(run["totals"]), 0) | totals)
        now = Moment(run["at_s"] + stamp.run_s, stamp.wall_s, stamp.synchronised)
        return begin_next(self.database, lot, now, totals)

    def _enter(self, run: sqlite3.Row, lot: int, entry: Entry, samples: Samples, quota_bytes: float) -> bool:
        """False for a sample that there is no room for."""
        values = dict(entry.values)
        if entry.kind is Cleared:
            self.database.execute(
                "UPDATE alarms SET cleared_at_s = ? WHERE run = ? AND code = ? AND cleared_at_s IS NULL",
                (run["at_s"] + entry.stamp.run_s, run["id"], values["code"]),
            )
        elif entry.kind is Described:
            describe(self.database, lot, values)
        elif isinstance(jpeg := values.pop("jpeg", None), bytes):
            id = self._insert("samples", run, lot, entry.stamp, values | {"size_bytes": len(jpeg)})
            return samples.add(id, jpeg, quota_bytes)
        elif entry.kind is not Used or not is_latest_recipe(self.database, lot, values):
            self._insert(_TABLES[entry.kind], run, lot, entry.stamp, values)
        return True

    def _note_refused(self, run: sqlite3.Row, lot: int, now: Stamp, samples: int) -> None:
        """A disk that stays nearly full gives a row an hour, and not one a commit."""
        recent = self.database.execute(
            "UPDATE gaps SET samples = samples + ? WHERE id = (SELECT max(id) FROM gaps) AND run = ? AND at_s > ?",
            (samples, run["id"], run["at_s"] + now.run_s - 3600),
        )
        if not recent.rowcount:
            self._insert("gaps", run, lot, now, {"events": 0, "samples": samples})

    def _insert(self, table: str, run: sqlite3.Row, lot: int, stamp: Stamp, values: dict[str, Value]) -> int:
        when = {"at_s": run["at_s"] + stamp.run_s, "wall_s": stamp.wall_s, "synchronised": stamp.synchronised}
        row = {"run": run["id"], "lot": lot} | when | values
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        id = self.database.execute(statement, list(row.values())).lastrowid
        assert id
        return id

    def _count(self, run: sqlite3.Row, lot: int, progress: RunProgress) -> None:
        now = progress.stamp
        if now.run_s < run["lasted_s"]:
            return
        self._credit(run, lot, progress.totals)
        self.database.execute(
            "UPDATE runs SET lasted_s = ?, last_wall_s = ?, last_synchronised = ?, closed = ?, entries = ? "
            "WHERE id = ?",
            (
                now.run_s,
                now.wall_s,
                now.synchronised,
                progress.closed,
                max(progress.entries, run["entries"]),
                run["id"],
            ),
        )

    def _credit(self, run: sqlite3.Row, lot: int, totals: Totals) -> None:
        """Gives the lot what the run has counted since it was last saved."""
        before = unpack(run["totals"])
        changed = [key for key, total in totals.items() if total != before.get(key) and key not in AT_RISK]
        gains = {key: totals[key] - before.get(key, 0) for key in changed}
        add(self.database, lot, gains)
        if self.database.execute("SELECT 1 FROM runs WHERE id > ?", (run["id"],)).fetchone():
            lose(self.database, lot, on_the_way(gains))  # A frozen disk held these up until after the next start.
        self.database.execute("UPDATE runs SET totals = ? WHERE id = ?", (pack(before | totals), run["id"]))

    def _prune(self, before_s: float) -> None:
        for table in ("alarms", "changes", "states", "gaps", "runs"):
            age = "at_s + lasted_s" if table == "runs" else "at_s"
            self.database.execute(
                f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} ORDER BY id LIMIT {_MOST_PRUNED_AT_ONCE}) "
                f"AND ({age} < ? OR id <= (SELECT max(id) FROM {table}) - ?)",
                (before_s, MOST_ROWS),
            )
