"""The store's process. It alone waits for the disk, and it also reads heat and free space."""

import os
import select
import sqlite3
import time
import traceback
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from multiprocessing import resource_tracker
from pathlib import Path

from sorter.core.alarms import CANNOT_STORE, DISK_FULL, INTERRUPTED, UNSAVED_RUN, Alarm
from sorter.core.errors import Fault
from sorter.core.host import Disk, Heat, wake_when_orphaned
from sorter.core.line_status import LotJson
from sorter.ipc.link import Link
from sorter.store.database import Unusable, database_path
from sorter.store.events import Entry
from sorter.store.history import open_lot, run_before
from sorter.store.reserve import Reserve, Unsaved
from sorter.store.totals import AT_RISK_MM, LEAKED_MM, MISSED, of_product, unsorted_mm
from sorter.store.writer import RunProgress, Writer

_SAVE_EVERY_S = 0.5
_IDLE_SAVE_EVERY_S = 60.0
_READ_HEAT_EVERY_S = 1.0


@dataclass(frozen=True, slots=True)
class StoreSettings:
    folder: Path
    token: str
    """Names this run of the daemon, whichever store process serves it."""
    quota_bytes: float
    keep_s: float
    min_free_bytes: float


@dataclass(frozen=True, slots=True)
class StoreBatch:
    progress: RunProgress
    entries: list[Entry]
    hurry: bool


@dataclass(frozen=True, slots=True)
class StoreStatus:
    """The answer to each batch."""

    saved: RunProgress | None
    lot: LotJson | None
    alarms: list[Alarm]
    in_reserve: RunProgress | None
    """What the database refused, and the next run will give it if this one cannot."""
    of_last_run: list[Alarm] | None
    """How that ended. None until it is known."""


class StoreWriter:
    """Saves what it was given when that is due, and holds on to it while the disk refuses."""

    def __init__(self, settings: StoreSettings) -> None:
        self._settings, self._disk = settings, Disk(settings.folder, settings.min_free_bytes)
        self._writer: Writer | None = None
        self._entries: list[Entry] = []
        self._progress: RunProgress | None = None
        self._saved: RunProgress | None = None
        self._lot: LotJson | None = None
        self._trouble: Alarm | None = None
        self._space: list[Alarm] = []
        self._unusable: object = None
        self._tried_at_s = self._saved_at_s = float("-inf")
        self._reserve = Reserve(settings.folder)
        self._earlier = [run for run in self._reserve.read() if run.token != settings.token]
        self._in_reserve: RunProgress | None = None
        self._of_last_run: list[Alarm] | None = None

    def take(self, batch: StoreBatch, now_s: float) -> StoreStatus:
        was_at_risk = self._progress and self._progress.totals.get(AT_RISK_MM)
        urgent = batch.progress.closed or (batch.progress.totals.get(AT_RISK_MM) and not was_at_risk)
        self._progress = batch.progress
        self._entries += batch.entries
        if now_s >= self._tried_at_s + _SAVE_EVERY_S or urgent or (batch.hurry and not self._trouble):
            self._tried_at_s, self._space = now_s, self._disk.alarms()
            counted = not self._saved or of_product(self._saved.totals) != of_product(batch.progress.totals)
            if counted or self._entries or self._trouble or batch.hurry or self._maintenance_is_due(now_s):
                self._saved_at_s = now_s
                self._save()
        alarms = {alarm.code: alarm for alarm in (*self._space, self._trouble) if alarm}
        return StoreStatus(self._saved, self._lot, list(alarms.values()), self._in_reserve, self._of_last_run)

    def close(self) -> None:
        if self._progress is not self._saved:
            self._save()
        self._close_writer()

    def _maintenance_is_due(self, now_s: float) -> bool:
        crowded = self._writer and self._writer.has_too_many_samples(*self._room())
        return bool(crowded) or now_s >= self._saved_at_s + _IDLE_SAVE_EVERY_S

    def _room(self) -> tuple[float, float]:
        return self._settings.quota_bytes, self._disk.spare_bytes()

    def _save(self) -> None:
        assert self._progress
        settings = self._settings
        try:
            if self._unusable and self._unusable == self._fingerprint():
                return
            if self._of_last_run is None:
                with suppress(Fault, OSError):  # Opening it to write says what is wrong.
                    self._of_last_run = self._how_the_last_run_ended(self._progress.stamp.began_wall_s)
            if self._writer and not self._writer.is_in_place():
                self._close_writer()
            opens = not self._writer
            self._writer = self._writer or self._open_writer()
            self._writer.save(self._progress, self._entries, *self._room())
            self._saved, self._entries, self._trouble, self._unusable = self._progress, [], None, None
            if self._in_reserve or (opens and self._reserve.read()):
                self._reserve.write([])
            self._earlier, self._in_reserve = [], None
            self._lot = open_lot(self._writer.database)
        except Unusable as error:
            self._close_writer()
            self._trouble, self._unusable = error.alarm, self._fingerprint()
        except (OSError, sqlite3.OperationalError) as error:
            if self._disk.refuses_more() or any(alarm.code == DISK_FULL.code for alarm in self._space):
                self._trouble = DISK_FULL(folder=settings.folder)
            else:
                self._trouble = CANNOT_STORE(folder=settings.folder, problem=getattr(error, "strerror", error))
            if self._reserve.write([*self._earlier, Unsaved(settings.token, self._progress, self._entries)]):
                self._in_reserve = self._progress

    def _open_writer(self) -> Writer:
        """Earlier runs that the reserve holds go in first."""
        settings = self._settings
        with suppress(OSError):
            self._reserve.take_room()
        for run in self._earlier:
            with closing(Writer(settings.folder, run.token, settings.keep_s)) as writer:
                writer.save(run.progress, run.entries, *self._room())
        return Writer(settings.folder, settings.token, settings.keep_s)

    def _how_the_last_run_ended(self, began_wall_s: float) -> list[Alarm]:
        found = []
        if self._earlier:
            last = self._earlier[-1].progress
            totals, wall_s = last.totals, last.stamp.wall_s
            found.append(UNSAVED_RUN(belt_mm=totals.get(LEAKED_MM, 0), count=totals.get(MISSED, 0)))
        else:
            totals, wall_s = run_before(self._settings.folder, self._settings.token)
        if belt_mm := unsorted_mm(totals, began_wall_s - wall_s):
            found.insert(0, INTERRUPTED(belt_mm=belt_mm))
        return found

    def _fingerprint(self) -> object:
        """A database that was refused is not read through again until it changes."""
        try:
            file = database_path(self._settings.folder).stat()
        except OSError:
            return None
        return file.st_ino, file.st_size, file.st_mtime_ns

    def _close_writer(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None


def main(supervisor: Link, settings: StoreSettings) -> None:
    wake_when_orphaned()
    _let_go_of_the_daemon()
    try:
        _serve(supervisor, StoreWriter(settings))
    except Exception:
        supervisor.send(traceback.format_exc())


def _let_go_of_the_daemon() -> None:
    """No signal ends a process that waits on a frozen disk, so it holds no pipe whose end another waits for."""
    os.close(resource_tracker.getfd() or 0)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)


def _serve(supervisor: Link, writer: StoreWriter) -> None:
    heat, read_at_s = Heat(), float("-inf")
    entries: list[Entry] = []
    while supervisor.open:
        select.select([supervisor], [], [])
        for message in supervisor.receive():
            if isinstance(message, list):  # A batch's entries come ahead of it, as they can fill a message.
                entries = message
                continue
            batch, entries = replace(message, entries=entries), []
            if (now_s := time.monotonic()) >= read_at_s + _READ_HEAT_EVERY_S:
                hot, read_at_s = heat.alarms(), now_s
            report = writer.take(batch, now_s)
            supervisor.send(replace(report, alarms=report.alarms + hot))
    writer.close()
