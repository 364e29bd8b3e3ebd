"""Checks the daemon's counts: each status by itself, against the one before, and at the end against the store."""

from collections.abc import Sequence
from typing import Final

from sorter.config.line import LineFile
from sorter.core.line_status import CountsJson, LineStatus
from sorter.store.database import store_folder
from sorter.store.history import read_history
from sorter.virtual.daemon import Document

_TOTALS: Final = ("seen", "accepted", "missed", "lost", "purged_mm", "leaked_mm")
_COUNTED_WITHIN_MM = 20.0


class CountAudit:
    def __init__(self, config: LineFile) -> None:
        self._config = config
        self._latest: CountsJson | None = None
        self._daemons = 1
        self.problems: dict[str, None] = {}

    def new_daemon(self) -> None:
        """Its status counts from zero, and the lot goes on."""
        self._latest = None
        self._daemons += 1

    def check(self, counts: CountsJson) -> None:
        self._need(_add_up(counts), "seen is not the sum of the others")
        for name in _TOTALS:
            self._need(not self._latest or counts[name] >= self._latest[name], f"{name} went down")
        self._latest = counts

    def close(self, last: LineStatus, verdicts: Sequence[Document]) -> CountsJson:
        """Takes the last status, and the verdicts at its positions. Returns the lot's counts as the disk has them."""
        counts = last["counts"]
        self.check(counts)
        gone_mm = last["belt_mm"] - max(each.distance_mm for each in self._config.outlets) - _COUNTED_WITHIN_MM
        coming = sum(each["belt_mm"] > gone_mm for each in verdicts)
        self._need(counts["on_the_way"] <= coming, "items that have left the belt are still on the way")
        lot = read_history(store_folder(self._config.resolve(self._config.line.data_dir)), 0)["lot"]
        if not lot:
            self._need(False, "nothing was stored")
            return counts
        stored: CountsJson = lot["counts"]
        self._need(_add_up(stored), "the stored counts do not add up")
        for name in ("seen", "accepted", "missed"):
            agrees = stored[name] == counts[name] if self._daemons == 1 else stored[name] >= counts[name]
            self._need(agrees, f"the store disagrees on {name}")
        return stored

    def _need(self, holds: bool, problem: str) -> None:
        if not holds:
            self.problems[problem] = None


def _add_up(counts: CountsJson) -> bool:
    gone = counts["accepted"] + sum(counts["ejected"].values()) + counts["missed"] + counts["lost"]
    return bool(counts["seen"] == gone + counts["on_the_way"] and counts["on_the_way"] >= 0)
