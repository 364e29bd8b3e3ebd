"""A supervisor's side of the store, for tests and benchmarks."""

import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

from sorter.core.counts import Counts
from sorter.daemon.supervisor.storage import Storage
from sorter.store.database import reading
from sorter.store.events import Changed, Sample
from sorter.store.history import read_history


def counts_after(steps):
    return Counts(10 * steps + 3, 7 * steps, {"reject": 2 * steps}, missed=steps, on_the_way=3, purged_mm=steps / 2)


def adds_up(counts):
    gone = counts["accepted"] + sum(counts["ejected"].values()) + counts["missed"] + counts["lost"]
    return counts["seen"] == gone + counts["on_the_way"]


def sample(size_bytes=3000, kind="reject"):
    return Sample(bytes(size_bytes), kind, 1000.0, 20.0, "reject", "whole 0.93")


def history(folder):
    with reading(folder) as database:
        assert database.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
    return read_history(folder, 10**6)


def process_state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def wait_until(condition, pause=lambda: time.sleep(0.01)):
    deadline_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline_s, "It never happened."
        pause()


class StoreBench:
    """Each step counts items and records a numbered change, so that a loss or a repeat shows."""

    def __init__(self, config):
        self.storage, self.folder = Storage(config), config.resolve(config.line.data_dir) / "store"
        self.steps, self.now_s = 0, 0.0

    @property
    def codes(self):
        return {alarm.code for alarm in self.storage.alarms}

    @property
    def saved_seen(self):
        return self.storage.lot["counts"]["seen"] if self.storage.lot else 0

    def step(self, step_s=0.0, pause_s=0.02):
        """The supplied clock stands unless told, so that a busy computer is not taken for a frozen disk."""
        self.steps += 1
        self.now_s += step_s
        self.storage.record(Changed("test", "step", None, self.steps))
        self.storage.step(self.now_s, counts_after(self.steps))
        time.sleep(pause_s)

    def run_until(self, condition, step_s=0.0):
        wait_until(condition, lambda: self.step(step_s))

    def catch_up(self):
        seen = counts_after(self.steps).seen
        self.run_until(lambda: self.saved_seen > seen)

    def finish(self):
        """Closes once all is saved, and checks that all is there once."""
        counts = counts_after(self.steps)

        def idle():
            self.storage.step(self.now_s, counts)
            time.sleep(0.02)

        wait_until(lambda: self.saved_seen == counts.seen and len(self._changes()) >= self.steps, idle)
        self.storage.close(counts)
        assert self._changes() == list(range(1, self.steps + 1))
        assert adds_up(history(self.folder)["lot"]["counts"])

    def _changes(self):
        return [change["new"] for change in reversed(history(self.folder)["changes"])]

    @contextmanager
    def suspended(self):
        os.kill(pid := self.storage.pid, signal.SIGSTOP)
        try:
            wait_until(lambda: process_state(pid) == "T")
            yield
        finally:
            os.kill(pid, signal.SIGCONT)
