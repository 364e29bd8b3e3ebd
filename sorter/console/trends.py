"""The recent past of the line's counts. It is saved now and then, so that it outlasts the console and the daemon."""

import json
import math
import threading
import time
from collections import Counter, deque
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from typing_extensions import TypedDict

from sorter.core.files import write_whole
from sorter.core.host import wall_s
from sorter.core.items import TEACHING
from sorter.core.line_status import LineStatus

POINTS = 60
SPANS_S = (300, 3600, 28_800)
TRENDS_FILE = "trends.json"

_RATE_OVER_S = 10.0
_SAVE_EVERY_S = 10.0
_LAST_SAVE_WITHIN_S = 0.2


class TrendPoint(TypedDict):
    ago_s: float
    items_per_s: float
    yield_percent: float | None
    defect_percent: dict[str, float]


class _Snapshot(NamedTuple):
    """Running totals, over all the daemon's runs."""

    at_s: float
    seen: int
    labels: Counter[str]
    accepted: Counter[str]

    def plus(self, other: "_Snapshot") -> "_Snapshot":
        return _Snapshot(other.at_s, self.seen + other.seen, self.labels + other.labels, self.accepted + other.accepted)


class Trends:
    """It keeps a few snapshots for each span, and subtracts."""

    def __init__(self) -> None:
        self._snapshots = {span_s: deque[_Snapshot](maxlen=POINTS + 1) for span_s in SPANS_S}
        self._lately = deque[_Snapshot]()
        self._latest = self._earlier_runs = _Snapshot(-math.inf, 0, Counter(), Counter())
        self._supervisor: int | None = None
        """Its process id tells one run of the daemon from the next."""
        self._lock = threading.Lock()

    def note(self, now_s: float, status: LineStatus) -> None:
        counts, supervisor = status["counts"], status["pids"]["supervisor"]
        run = _Snapshot(now_s, counts["seen"], Counter(counts["labels"]), Counter(counts["accepted_labels"]))
        with self._lock:
            # After a reboot, the new supervisor may have the old one's id.
            counts_fell = not self._lately and self._earlier_runs.seen + run.seen < self._latest.seen
            if supervisor != self._supervisor or counts_fell:
                self._supervisor, self._earlier_runs = supervisor, self._latest
                self._stand_still_until(now_s)
            elif self._earlier_runs.seen + run.seen == self._latest.seen:
                self._stand_still_until(now_s)
            self._latest = snapshot = self._earlier_runs.plus(run)
            for span_s, snapshots in self._snapshots.items():
                if not snapshots or now_s >= snapshots[-1].at_s + span_s / POINTS:
                    snapshots.append(snapshot)
            self._lately.append(snapshot)
            while now_s - self._lately[0].at_s > _RATE_OVER_S:
                self._lately.popleft()

    def _stand_still_until(self, now_s: float) -> None:
        """Fills in the snapshots of a time in which nobody took notes, and nothing was sorted."""
        for span_s, snapshots in self._snapshots.items():
            step_s = span_s / POINTS
            while snapshots and (at_s := max(snapshots[-1].at_s + step_s, now_s - span_s - step_s)) < now_s - step_s:
                snapshots.append(self._latest._replace(at_s=at_s))

    def now(self) -> TrendPoint | None:
        """Over the last ten seconds."""
        snapshots = self._lately.copy()
        return _between(snapshots[0], snapshots[-1], snapshots[-1].at_s) if len(snapshots) > 1 else None

    def over(self, span_s: int) -> list[TrendPoint]:
        """The oldest first. The last may cover less time than the others."""
        with self._lock:
            snapshots = [*self._snapshots[span_s], self._latest]
        return [_between(a, b, snapshots[-1].at_s) for a, b in pairwise(snapshots) if b.at_s - a.at_s >= 1]

    @property
    def seen(self) -> int:
        return self._latest.seen

    def document(self, now_s: float) -> dict[str, Any]:
        """Each snapshot has its age in place of its time."""

        def aged(snapshot: _Snapshot) -> tuple[object, ...]:
            return round(now_s - snapshot.at_s, 2), *snapshot[1:]

        with self._lock:
            return {
                "supervisor": self._supervisor,
                "earlier_runs": aged(self._earlier_runs._replace(at_s=now_s)),
                "latest": aged(self._latest),
                "marks": [list(map(aged, snapshots)) for snapshots in self._snapshots.values()],
            }

    def restore(self, document: dict[str, Any], made_s: float) -> None:
        def dated(values: list[Any]) -> _Snapshot:
            age_s, seen, labels, accepted = values
            return _Snapshot(made_s - age_s, int(seen), +Counter(labels), +Counter(accepted))

        spans = [deque(map(dated, snapshots), POINTS + 1) for snapshots in document["marks"]]
        self._snapshots, self._latest, self._earlier_runs, self._supervisor = (
            dict(zip(SPANS_S, spans, strict=True)),
            dated(document["latest"]),
            dated(document["earlier_runs"]),
            document["supervisor"],
        )


def _between(first: _Snapshot, last: _Snapshot, now_s: float) -> TrendPoint:
    labels, accepted = last.labels - first.labels, last.accepted - first.accepted
    del labels[TEACHING]
    passed = labels.total()
    return {
        "ago_s": round(now_s - last.at_s, 1),
        "items_per_s": round((last.seen - first.seen) / (last.at_s - first.at_s), 2),
        "yield_percent": round(100 * accepted.total() / passed, 2) if passed else None,
        "defect_percent": {label: round(100 * n / passed, 2) for label, n in (labels - accepted).items()},
    }


class TrendsSaver:
    """Only its own thread waits for the disk. Trends that cannot be read or saved are merely lost."""

    def __init__(self, trends: Trends, path: Path) -> None:
        self._trends, self._path, self._ending = trends, path, threading.Event()
        with suppress(OSError, ValueError, LookupError, TypeError):
            document = json.loads(path.read_bytes())
            trends.restore(document, time.monotonic() - max(wall_s() - document["wall_s"], 0))
        self._thread = threading.Thread(target=self._run, args=(trends.seen,), name="trends", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._ending.set()
        self._thread.join(_LAST_SAVE_WITHIN_S)

    def _run(self, saved: int) -> None:
        ending = False
        while not ending:
            ending = self._ending.wait(_SAVE_EVERY_S)
            if (seen := self._trends.seen) != saved:
                document = self._trends.document(time.monotonic()) | {"wall_s": wall_s()}
                with suppress(OSError):
                    write_whole(self._path, json.dumps(document, separators=(",", ":")).encode())
                    saved = seen
