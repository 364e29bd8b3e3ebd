"""The supervisor's side of the store. Nothing here touches the disk, and only `close` waits."""

import logging
import os
import select
import time

from sorter.config.line import LineFile
from sorter.core.alarms import CLOCK_STEPPED, DISK_FROZEN, STORE_LOST, Alarm
from sorter.core.counts import Counts
from sorter.core.host import clock_is_synchronised, wall_s
from sorter.core.line_status import LotJson
from sorter.daemon.store_process import StoreBatch, StoreSettings, StoreStatus
from sorter.ipc.process import disown, spawn
from sorter.store.database import store_folder
from sorter.store.events import Cut, Entry, Event, Measured, Raised, Sample, Stamp
from sorter.store.outbox import NEVER_DROPPED, Outbox
from sorter.store.totals import ALARMS, AT_RISK_MM, AT_RISK_MM_S, FAULTED_S, SPENT_S, Totals, flatten, pack
from sorter.store.writer import RunProgress

_ALARM_AFTER_S = 2.0
_FIRST_ANSWER_WITHIN_S = 10.0
_HUNG_AFTER_S = 10.0
_LONGEST_PATIENCE_S = 320.0
_RESTART_EVERY_S = 1.0
_LONGEST_STEP_S = 0.25
_CLOSE_WITHIN_S = 0.6
_CLOCK_STEP_S = 1.0
_MOMENT_SHOWN_S = 5.0  # How long the alarm for something that is already over stays up.

log = logging.getLogger("sorter")


class Storage:
    def __init__(self, config: LineFile) -> None:
        options, folder = config.store, store_folder(config.resolve(config.line.data_dir).absolute())
        self._settings = StoreSettings(
            folder, os.urandom(8).hex(), options.samples_mb * 1e6, options.keep_days * 86400, options.min_free_mb * 1e6
        )
        self._outbox, self._clock = Outbox(), _Clock()
        self._times: Totals = {}
        self._report: StoreStatus | None = None
        self._failure = ""
        self._of_last_run: list[Alarm] | None = None
        self.lot: LotJson | None = None
        """The open lot as last saved: its details, and its `counts` over all runs of the daemon."""
        self._now_s = self._restarted_at_s = float("-inf")
        self._silent_s, self._patience_s = 0.0, _HUNG_AFTER_S
        self._hung_at_s = _FIRST_ANSWER_WITHIN_S + _HUNG_AFTER_S
        self._start()

    @property
    def pid(self) -> int | None:
        return self._process.pid

    @property
    def alarms(self) -> list[Alarm]:
        """Those that hold now. All are warnings."""
        alarms = self._report.alarms if self._report else []
        if self._is_silent():
            alarms = [DISK_FROZEN(folder=self._settings.folder)]
        elif self._now_s < self._restarted_at_s + _MOMENT_SHOWN_S:
            alarms = [*alarms, STORE_LOST]
        return [*(self._of_last_run or ()), *alarms, *self._clock.alarms(self._now_s)]

    def acknowledge(self) -> None:
        """Clears the alarms of how the last run ended, once they have been shown."""
        if self._of_last_run:
            self._of_last_run = []

    def set_at_risk(self, belt_mm: float, speed_mm_s: float) -> None:
        """What the next run must take to have passed unsorted, should this one end now."""
        self._times |= {AT_RISK_MM: belt_mm, AT_RISK_MM_S: speed_mm_s}

    @property
    def unsaved_lot_changes(self) -> int:
        return self._outbox.vital

    def begin_lot(self, counts: Counts) -> None:
        self.record(Cut(pack(flatten(counts) | self._times).encode()))

    def add_time(self, state: str, fault: Alarm | None) -> None:
        """The line has been like this since the last call."""
        passed_s = self._clock.lap_s()
        self._add((SPENT_S, state), passed_s)
        if fault:
            self._add((FAULTED_S, fault.code), passed_s)

    def record(self, event: Event | Measured) -> None:
        if isinstance(event, Measured):
            for key, items in event.counts.items():
                self._add(key, items)
            return
        if isinstance(event, Raised):
            self._add((ALARMS, event.alarm.code), 1)
        if self._settings.quota_bytes or not isinstance(event, Sample):
            self._outbox.put(Entry.of(event, self._clock.stamp()))

    def step(self, now_s: float, counts: Counts) -> None:
        """`counts` are this run's totals."""
        self._silent_s += min(now_s - self._now_s, _LONGEST_STEP_S)  # A stall of our own is not the store's.
        self._now_s = now_s
        self._clock.watch(now_s)
        self._receive()
        if self._process.exitcode is None:
            if self._silent_s > self._hung_at_s:
                self._process.kill()  # On a frozen disk it lingers, and no other is started beside it.
        elif now_s >= self._restarted_at_s + _RESTART_EVERY_S:
            self._restart()
        self._send(counts, closing=False)

    def close(self, counts: Counts) -> None:
        deadline_s = time.monotonic() + _CLOSE_WITHIN_S
        self._receive()
        if self._is_silent():
            self._process.kill()
        saved = restarted = False
        while not saved and (left_s := deadline_s - time.monotonic()) > 0:
            if not restarted and self._process.exitcode is not None:
                restarted = True
                self._restart()
            if self._report and self._report.in_reserve:
                self._outbox.drop_samples()
            self._send(counts, closing=True)
            select.select([self._link] if self._link.open else [], [], [], min(left_s, 0.02))
            self._receive()
            kept = self._report and (self._report.in_reserve or self._report.saved)
            saved = bool(kept and kept.closed)
        self._link.close()
        while self._process.exitcode is None and time.monotonic() < deadline_s:
            time.sleep(0.005)
        self._process.kill()
        if not saved:
            log.warning("The last counts and alarms could not be saved in %s.", self._settings.folder)

    def _add(self, key: tuple[str, str], amount: float) -> None:
        self._times[key] = self._times.get(key, 0) + amount

    def _is_silent(self) -> bool:
        return self._silent_s > (_ALARM_AFTER_S if self._report else _FIRST_ANSWER_WITHIN_S)

    def _start(self) -> None:
        self._process, self._link = spawn("sorter.daemon.store_process:main", self._settings)
        disown(self._process)
        self._asked = False

    def _restart(self) -> None:
        self._link.close()
        self._outbox.rewind()
        self._restarted_at_s = self._now_s
        # Or a disk that is merely slow would never see a start completed.
        self._patience_s = min(2 * self._patience_s, _LONGEST_PATIENCE_S)
        self._hung_at_s = self._silent_s + self._patience_s
        try:
            self._start()
        except OSError as error:
            self._link.open, self._asked = False, True
            self._log_failure(f"Its process could not be started: {error.strerror}.")

    def _receive(self) -> None:
        for message in self._link.receive():
            if not isinstance(message, StoreStatus):
                self._log_failure(message)
                continue
            self._report, self._asked, self.lot = message, False, message.lot or self.lot
            self._silent_s, self._patience_s, self._hung_at_s = 0.0, _HUNG_AFTER_S, _HUNG_AFTER_S
            if self._of_last_run is None:
                self._of_last_run = message.of_last_run
            if message.saved:
                self._outbox.confirm(message.saved.entries)

    def _log_failure(self, text: str) -> None:
        if text != self._failure:
            self._failure = text
            log.error("The store failed. %s", text)

    def _send(self, counts: Counts, closing: bool) -> None:
        """One batch at a time, so the link always has room for it."""
        if self._asked:  # Guard: a disk stall holds up the supervisor.
            return
        self._asked, stamp = True, self._clock.stamp()
        entries = self._outbox.take(stamp)
        waiting, vital = self._outbox.waiting, any(entry.kind in NEVER_DROPPED for entry in entries)
        progress = RunProgress(stamp, flatten(counts) | self._times, self._outbox.sent, closed=closing and not waiting)
        if entries:
            self._link.send(entries)
        self._link.send(StoreBatch(progress, [], hurry=closing or vital or (waiting and not entries)))


class _Clock:
    """Stamps events, and notices a step of the wall clock."""

    def __init__(self) -> None:
        self._began_s = self._lapped_s = time.monotonic()
        self._offset_s: float | None = None
        self._step_s, self._stepped_at_s = 0.0, float("-inf")

    def stamp(self) -> Stamp:
        return Stamp(time.monotonic() - self._began_s, wall_s(), clock_is_synchronised())

    def lap_s(self) -> float:
        before_s, self._lapped_s = self._lapped_s, time.monotonic()
        return self._lapped_s - before_s

    def watch(self, now_s: float) -> None:
        before_s = time.monotonic()
        offset_s = wall_s() - before_s
        if time.monotonic() - before_s > _CLOCK_STEP_S / 10:  # Held up between the readings.
            return
        if self._offset_s is not None and abs(offset_s - self._offset_s) > _CLOCK_STEP_S:
            self._step_s, self._stepped_at_s = offset_s - self._offset_s, now_s
        self._offset_s = offset_s

    def alarms(self, now_s: float) -> list[Alarm]:
        return [CLOCK_STEPPED(step_s=self._step_s)] if now_s < self._stepped_at_s + _MOMENT_SHOWN_S else []
