"""The control process: the machine's loop on real ports and the real clock. It touches no disk."""

import gc
import math
import select
import time
from collections.abc import Mapping, Sequence
from functools import partial

from sorter.config.line import LineFile
from sorter.control.machine import Machine
from sorter.control.vitals import TOLD_EVERY_S, vitals
from sorter.core import alarms
from sorter.core.items import GradedStretch, Verdict
from sorter.core.status import State, View
from sorter.daemon.messages import VERDICTS_PER_MESSAGE, ControlCommand, ControlStart, Halt, MergedVerdicts, Pulsed
from sorter.devices.modbus.connection import Connection
from sorter.devices.profiles import Profiles
from sorter.ipc.link import Link, readable, sleep_until
from sorter.ipc.messages import SUPERVISOR_SILENT_S, CommandReply, Notice, ProcessEvent
from sorter.ipc.process import take_real_time_priority
from sorter.recording.recent.ring import Ring
from sorter.recording.recent.tap import Tap
from sorter.schedule.spans import line_view, spans_of

_STATUS_S = 0.05
_STATES = {"start": State.RUNNING, "drain": State.DRAINING, "clean": State.CLEANING}


def main(
    supervisor: Link, visions: list[Link], config: LineFile, profiles: Profiles, ring: Ring, logs_items: bool
) -> None:
    select.select([supervisor], [], [])
    first = supervisor.receive()
    start = first[0] if first else None
    if not isinstance(start, ControlStart):
        return  # The line did not pass its checks, so no port is opened.
    ports = {name: Connection(config, name) for name in {device.bus for _, device in config.devices}}
    views = [next(message for message in vision.receive() if isinstance(message, View)) for vision in visions]
    job = State.RUNNING if start.valves_act else State.CLEANING
    machine = Machine(
        config, profiles, line_view(config.cameras, views), ports, start.counts, job, spans_of(config.cameras, views)
    )
    for camera, view in enumerate(views):
        machine.conveyor.see(view, camera)
    if logs_items:
        machine.cameras.on_merged = partial(_log_items, visions[0])
    machine.fault = start.fault
    machine.devices.tap(Tap(ring).keep)
    if start.set_speed_mm_s:
        machine.conveyor.set_speed(start.set_speed_mm_s)
    machine.notices += [warning for port in ports.values() for warning in port.warnings]
    if not take_real_time_priority(40):
        machine.notices.append("Control has no real-time priority, so a busy computer can delay pulses.")
    gc.collect()
    gc.disable()
    loop = _Loop(machine, supervisor, visions, views)
    loop.handle_supervisor(first[1:])
    loop.run(ports)
    supervisor.send(machine.status(time.monotonic()))
    supervisor.send(ProcessEvent.AT_REST)


def _log_items(vision: Link, verdicts: list[Verdict]) -> None:
    for first in range(0, len(verdicts), VERDICTS_PER_MESSAGE):
        vision.send(MergedVerdicts(verdicts[first : first + VERDICTS_PER_MESSAGE]))


class _Loop:
    def __init__(self, machine: Machine, supervisor: Link, visions: list[Link], views: list[View]) -> None:
        self._machine, self._supervisor, self._visions, self._views = machine, supervisor, visions, views
        self._spoke_s = [math.inf] * len(visions)
        self._leaving = False
        self._heard_s = time.monotonic()

    def run(self, ports: Mapping[str, Connection]) -> None:
        machine, supervisor, visions = self._machine, self._supervisor, self._visions
        status_due_s, vitals_due_s, sent_fix = 0.0, 0.0, None
        ready: Sequence[object] = []
        while True:
            if supervisor in ready:
                self.handle_supervisor(supervisor.receive())
            for camera, vision in enumerate(visions):
                if vision in ready:
                    self._handle_vision(camera, vision.receive())
            now_s = time.monotonic()
            if self._leaving:
                machine.shut_down(now_s)
            elif now_s - self._heard_s > SUPERVISOR_SILENT_S and not readable([supervisor]):
                machine.stop(now_s, alarms.SUPERVISOR_LOST)
            wake_s = machine.step(now_s)
            while machine.notices:
                supervisor.send(Notice(machine.notices.pop(0)))
            if machine.track.latest is not sent_fix:
                sent_fix = machine.track.latest
                for vision in visions:
                    vision.send(sent_fix)
            if now_s >= status_due_s:
                status_due_s = now_s + _STATUS_S
                supervisor.send(machine.status(now_s))
            elif now_s >= vitals_due_s:
                vitals_due_s = now_s + TOLD_EVERY_S
                supervisor.send(vitals(machine.devices, ports, self._views))
            if self._leaving and machine.at_rest:
                return
            ready = sleep_until(wake_s, (supervisor, *visions), (each.port for each in ports.values()))

    def handle_supervisor(self, messages: Sequence[object]) -> None:
        self._heard_s = now_s = time.monotonic()
        self._leaving |= ProcessEvent.SHUT_DOWN in messages or not self._supervisor.open
        for message in messages:
            if isinstance(message, Halt):
                self._machine.stop(now_s, message.fault)
            elif isinstance(message, ControlCommand):
                reply = CommandReply(message.number, self._execute(message, now_s))
                self._supervisor.send(self._machine.status(now_s))
                self._supervisor.send(reply)

    def _execute(self, command: ControlCommand, now_s: float) -> str:
        if command.verb in _STATES:
            return self._machine.start(_STATES[command.verb])
        if command.verb == "speed":
            return self._machine.conveyor.set_speed(command.speed_mm_s)
        if command.verb == "reset":
            return self._machine.reset()
        self._machine.stop(now_s)
        return ""

    def _handle_vision(self, camera: int, messages: Sequence[object]) -> None:
        for message in messages:
            if isinstance(message, GradedStretch):
                self._machine.inspected(message, time.monotonic())
            elif isinstance(message, Pulsed):
                self._machine.ledger.pulsed(message.belt_mm)
            elif isinstance(message, View):
                self._views[camera] = message
                self._machine.conveyor.see(message, camera)
            elif isinstance(message, alarms.Alarm):  # Vision has found that it put its verdicts in the wrong places.
                self._machine.ledger.void()
                self._machine.stop(time.monotonic(), message)
            elif message is ProcessEvent.ALIVE:
                self._spoke_s[camera] = time.monotonic()
                self._machine.conveyor.vision_spoke_s = min(self._spoke_s)
            elif message is ProcessEvent.NEW_VISION:
                self._machine.vision_restarted()
