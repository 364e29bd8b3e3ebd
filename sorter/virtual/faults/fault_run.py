"""Injects a fault half-way through a run, removes its cause, and recovers as an operator would."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sorter.core.line_status import LineStatus
from sorter.virtual.faults.count_audit import CountAudit
from sorter.virtual.faults.injections import Injection
from sorter.virtual.faults.settling import Settling, settling
from sorter.virtual.line import VirtualLine
from sorter.virtual.plan import FeedFor, RigOutputs
from sorter.virtual.product.piece import Piece

_PATIENCE_S = 15.0
_READY_WITHIN_S = 60.0
_STAYS_S = 0.5


class PositionOrigin(NamedTuple):
    """From this verdict on, the daemon's positions count from here."""

    first_verdict: int
    daemon_mm: float
    belt_mm: float


@dataclass(frozen=True, slots=True)
class FaultReport:
    """Times count from the injection, and are taken on the rig. They are None if the line ran on."""

    fault: str
    stopped_s: float | None
    safe_s: float | None
    """Also None if a valve or the feeder could not be switched off while the cause lasted."""
    started_by_itself: bool
    alarms: list[str]
    """The codes that status showed, in their order."""
    recovery: list[str]
    """What the operator had to say."""
    recovered: bool
    items_after: int
    """Those that passed the outlets once the line had recovered."""
    reported: dict[str, float]
    """The daemon's own account of what it could not sort."""
    counts_add_up: bool
    miscounts: list[str]
    peak_load: float
    """The most that the daemon measured, where 1 is all that vision can do."""
    settling: Settling | None

    @property
    def outputs(self) -> str:
        if self.started_by_itself:
            return "THE BELT STARTED AGAIN BY ITSELF"
        if self.safe_s is not None:
            return f"safe in {self.safe_s:.1f} s; belt stopped in {self.stopped_s:.1f} s"
        if self.stopped_s is not None:
            return f"belt stopped in {self.stopped_s:.1f} s; an output stayed on while out of reach"
        if settled := self.settling:
            steady = "not steady" if settled.steady_s is None else f"steady in {settled.steady_s:.1f} s"
            level = f"{settled.feed_percent:.0f} % feed and {settled.speed_percent:.0f} % speed"
            purge = "did not settle" if settled.settled_s is None else f"settled in {settled.settled_s:.1f} s"
            return f"load {self.peak_load:.1f}; {steady} at {level}; {purge}"
        return "ran on"

    @property
    def steps(self) -> str:
        return (", ".join(self.recovery) or "by itself") + ("" if self.recovered else ", BUT IT FAULTED AGAIN")

    @property
    def admitted(self) -> str:
        units = {"missed": "missed", "lost": "lost", "leaked_mm": "mm leaked"}
        return ", ".join(f"{value:.0f} {units[name]}" for name, value in self.reported.items() if value) or "none"


class FaultRun:
    def __init__(self, line: VirtualLine, fault: Injection) -> None:
        self._line, self._fault = line, fault
        self.origins: list[PositionOrigin] = []
        self._alarms: dict[str, None] = {}
        self._recovery: list[str] = []
        self._audit = CountAudit(line.config)
        self._peak_load = self._injected_s = self._removed_s = self._restarted_s = 0.0
        self._old_verdicts: int | None = None
        line.watchers.append(self._watch)

    def run(self) -> None:
        line, fault = self._line, self._fault
        line.wait(lambda: line.now.fed or line.halted)
        half_way_s = time.monotonic() + line.plan.seconds / 2
        # Not before the belt is loaded from the feeder to the last outlet.
        line.wait(lambda: (line.now.sorted and time.monotonic() > half_way_s) or line.halted)
        if not line.ask("status") or line.state != "running":
            raise line.daemon.failure("The line stopped before the fault was injected")
        fault.prepare(line)
        self._alarms.clear()
        self._injected_s = time.monotonic()
        fault.switch(line, True)
        longest_purge_s = max(line.config.max_open_s(each, line.plan.speed_mm_s) for each in line.config.outlets)
        line.wait(lambda: line.now.outputs.stands, fault.lasts_s or longest_purge_s + _PATIENCE_S)
        stopped = line.now.outputs.stands
        if stopped:
            self._old_verdicts = len(line.daemon.verdicts())
            line.wait(self._has_come_to_rest, 2 * line.config.drive.stop_s + 2)
        self._removed_s = self._restarted_s = time.monotonic()
        fault.switch(line, False)
        if stopped or line.state == "faulted":
            self._recover()
        line.tell_rig(FeedFor(line.plan.seconds / 2))

    def _has_come_to_rest(self) -> bool:
        status, outputs = self._line.status, self._line.now.outputs
        knows = not status or (status["state"] == "faulted" and not status["moving"])
        return knows and outputs.safe and time.monotonic() > outputs.host_s + _STAYS_S

    def _recover(self) -> None:
        line = self._line
        if not line.daemon.lives:
            line.daemon.end()
            line.daemon.launch()
            self._recovery.append("run")
            self._audit.new_daemon()
        line.wait(seconds=_STAYS_S)  # A belt that is going to start by itself does so now.
        if not line.wait(self._is_reset, _READY_WITHIN_S) or not line.status:
            raise line.daemon.failure("The line could not be reset")
        if self._old_verdicts is not None:
            self.origins.append(PositionOrigin(self._old_verdicts, line.status["belt_mm"], line.now.belt_mm))
        self._restarted_s = time.monotonic()
        if not line.wait(lambda: line.ask("start"), _PATIENCE_S):
            raise line.daemon.failure("The line could not be started again")
        self._recovery.append("start")

    def _is_reset(self) -> bool:
        if self._line.state == "faulted" and self._line.ask("reset") and "reset" not in self._recovery:
            self._recovery.append("reset")
        return self._line.state == "stopped" and self._line.now.outputs.stands

    def _watch(self) -> None:
        if status := self._line.status:
            self._alarms |= dict.fromkeys(each["code"] for each in (*status["alarms"], status["fault"]) if each)
            self._peak_load = max(self._peak_load, status["load"])
            self._audit.check(status["counts"])

    def report(self, last: LineStatus, pieces: Sequence[Piece], trace: Sequence[RigOutputs]) -> FaultReport:
        """`last` is the daemon's status once the belt has run empty."""
        counts = self._audit.close(last, self._line.daemon.verdicts()[self._old_verdicts :])
        during = [each for each in trace if self._injected_s <= each.host_s < self._removed_s]
        idle = [each for each in trace if self._removed_s <= each.host_s < self._restarted_s]
        stood_s, safe_s = (_since(during, quality) for quality in ("stands", "safe"))
        overloaded = self._fault.name == "overload"
        return FaultReport(
            self._fault.name,
            stood_s and round(stood_s - self._injected_s, 2),
            safe_s and round(safe_s - self._injected_s, 2),
            stood_s is not None and any(each.moving for each in idle),
            list(self._alarms),
            self._recovery,
            not last["fault"],
            sum(piece.passed and piece.passed_s > self._restarted_s for piece in pieces),
            {name: round(counts[name]) for name in ("missed", "lost", "leaked_mm")},
            not self._audit.problems,
            list(self._audit.problems),
            round(self._peak_load, 2),
            settling(trace, self._injected_s, self._removed_s) if overloaded else None,
        )


def _since(trace: Sequence[RigOutputs], quality: str) -> float | None:
    """From when it held to the trace's end."""
    since_s = None
    for each in trace:
        since_s = (since_s or each.host_s) if getattr(each, quality) else None
    return since_s
