"""A run of the daemon as the store sees it, on a supplied clock."""

from contextlib import closing

from sorter.core.counts import Counts
from sorter.store.events import Cut, Described, Entry, Stamp, Used
from sorter.store.reports.report import LotSelection, read_report
from sorter.store.totals import flatten, pack
from sorter.store.writer import RunProgress, Writer

NOON_S = 1_700_049_600  # 15 November 2023, in UTC.


def used(name="corn", item_g=None, version="a1"):
    return Used(name, f"{version}f00d", "corn-kernels", "beef12", item_g)


class Shift:
    def __init__(self, folder, token="first", wall_s=NOON_S, synchronised=True):
        self.folder, self._token, self.wall_s, self.synchronised = folder, token, wall_s, synchronised
        self.counts, self.times = Counts(ejected={"reject": 0}, lanes={"reject": [0, 0]}), {}
        self._run_s, self._entries = 0, []

    def sort(self, label, items, outlet=None, volume_mm3=100, missed=0):
        counts, everything = self.counts, items + missed
        counts.seen += everything
        _add(counts.labels, label, everything)
        if outlet:
            counts.missed += missed
            counts.lanes.setdefault(outlet, [0, 0])[1] += everything
            _add(counts.ejected, outlet, items)
            _add(counts.missed_at, outlet, missed)
            _add(counts.ejected_mm3, outlet, everything * volume_mm3)
        else:
            counts.accepted += items
            counts.accepted_mm3 += items * volume_mm3
            _add(counts.accepted_labels, label, items)

    def add_time(self, state, seconds):
        self._run_s += seconds
        self.wall_s += seconds
        self.add(("spent_s", state), seconds)

    def add(self, key, amount):
        _add(self.times, key, amount)

    def record(self, *events):
        self._entries += [Entry.of(event, Stamp(self._run_s, self.wall_s, self.synchronised)) for event in events]

    def begin(self, *details):
        self.record(Cut(pack(flatten(self.counts) | self.times).encode()), Described(*details))

    def save(self, closed=False, entries=None):
        """Every entry is sent again each time, up to the first `entries`."""
        stamp, sent = Stamp(self._run_s, self.wall_s, self.synchronised), self._entries[:entries]
        with closing(Writer(self.folder, self._token, 1e9)) as writer:
            writer.save(RunProgress(stamp, flatten(self.counts) | self.times, len(sent), closed), sent, 0, 0)

    def report(self, **choice):
        self.save()
        return read_report(self.folder, LotSelection(**choice), "Line 1")


def _add(totals, key, amount):
    totals[key] = totals.get(key, 0) + amount
