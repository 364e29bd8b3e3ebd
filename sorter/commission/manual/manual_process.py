"""Runs the manual machine in a process of its own, which stops the line whatever becomes of the tool that asked."""

import gc
import os
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import NamedTuple

from sorter.config.line import LineFile
from sorter.control.machine import Phase
from sorter.control.manual import BeltRun, Ending, ManualMachine
from sorter.control.shots import Shot
from sorter.core.alarms import Alarm
from sorter.devices.modbus.connection import Connection
from sorter.devices.profiles import Profiles
from sorter.ipc.link import Link, readable, sleep_until
from sorter.ipc.messages import SUPERVISOR_SILENT_S, CommandReply, Notice, ProcessEvent
from sorter.ipc.process import take_real_time_priority
from sorter.schedule.position import Fix

_REPORT_S, _UNREAD_S = 0.1, 1.0


class PositionReading(NamedTuple):
    """`counts` are the encoder's own since its first reading, unwrapped, whatever the line file says of it."""

    fix: Fix
    counts: int


@dataclass(frozen=True, slots=True)
class Command:
    """None stops the belt."""

    number: int
    what: BeltRun | Shot | None


@dataclass(frozen=True, slots=True)
class ManualStatus:
    phase: Phase = Phase.CHECKING
    fault: Alarm | None = None
    ending: Ending = Ending.TOLD
    jumps: int = 0
    left_unsafe: tuple[str, ...] = ()


def main(tool: Link, config: LineFile, profiles: Profiles, reset: bool, lease: Link | None) -> None:
    """Holding the `lease` keeps a daemon from the ports until this process has ended, and lets it end this one."""
    os.setsid()  # Out of reach of Ctrl-Z, and of a kill that is meant for the whole job.
    signals: list[int] = []  # `sorter safe` names this process as the one to stop.
    signal.signal(signal.SIGTERM, lambda number, frame: signals.append(number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
    with ExitStack() as stack:
        names = {device.bus for _, device in config.devices}
        ports = {name: stack.enter_context(closing(Connection(config, name))) for name in sorted(names)}
        machine = ManualMachine(config, profiles, ports, reset)
        machine.notices += [warning for port in ports.values() for warning in port.warnings]
        take_real_time_priority(40)
        gc.freeze()
        _serve(machine, tool, list(ports.values()), lambda: bool(signals or (lease and readable([lease]))))
    tool.send(ProcessEvent.AT_REST)


def _serve(machine: ManualMachine, tool: Link, ports: list[Connection], recalled: Callable[[], bool]) -> None:
    heard_s, report_due_s = time.monotonic(), 0.0
    leaving, sent_report, sent_fix = False, ManualStatus(), None
    while True:
        messages, now_s = tool.receive(), time.monotonic()
        heard_s = now_s if messages else heard_s
        replies = [_execute(machine, each, now_s) for each in messages if isinstance(each, Command)]
        leaving = leaving or recalled() or ProcessEvent.SHUT_DOWN in messages or not tool.open
        if leaving:
            machine.shut_down(now_s)
        elif now_s - heard_s > SUPERVISOR_SILENT_S and (machine.phase is Phase.RUNNING or machine.shots.pending):
            machine.stop(now_s)
        wake_s = machine.step(now_s)
        is_read = now_s - heard_s < _UNREAD_S  # Or readings would fill the link, and leave no room for news.
        fix = machine.track.latest
        if is_read and fix and fix is not sent_fix:
            sent_fix = fix
            tool.send(PositionReading(fix, machine.motion.counts))
        report = ManualStatus(machine.phase, machine.fault, machine.ending, machine.jumps, tuple(machine.left_unsafe))
        for message in (*map(Notice, machine.notices), *machine.shots.fired):
            tool.send(message)
        machine.notices, machine.shots.fired = [], []
        if report != sent_report or (is_read and now_s >= report_due_s):
            tool.send(report)
            sent_report, report_due_s = report, now_s + _REPORT_S
        for reply in replies:
            tool.send(reply)
        if leaving and machine.at_rest:
            return
        sleep_until(wake_s, [tool], (each.port for each in ports))


def _execute(machine: ManualMachine, command: Command, now_s: float) -> CommandReply:
    if isinstance(command.what, BeltRun):
        return CommandReply(command.number, machine.run(command.what, now_s))
    if command.what:
        return CommandReply(command.number, machine.fire(command.number, command.what, now_s))
    machine.stop(now_s)
    return CommandReply(command.number, "")
