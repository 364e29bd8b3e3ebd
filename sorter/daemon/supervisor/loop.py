"""The supervisor's loop: answers its socket, and tells the log, the store and systemd."""

import logging
import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import cast

from sorter.config.line import LineFile, load_line
from sorter.core.alarms import Alarm
from sorter.core.errors import Fault, InputError, choose_from
from sorter.core.line_status import ControlFields, LineStatus
from sorter.core.status import State
from sorter.daemon.messages import ControlCommand, ControlStart, NewLot
from sorter.daemon.supervisor.alarm_log import AlarmLog
from sorter.daemon.supervisor.console import ConsoleProcess
from sorter.daemon.supervisor.flight_recorder import FLIGHT_VERBS, FlightRecorder
from sorter.daemon.supervisor.line_commands import LineCommands
from sorter.daemon.supervisor.lot_commands import LotCommands, in_use
from sorter.daemon.supervisor.recipe_commands import RecipeCommands
from sorter.daemon.supervisor.restart_policy import RestartPolicy
from sorter.daemon.supervisor.set_speed import KeptSpeed
from sorter.daemon.supervisor.storage import Storage
from sorter.daemon.supervisor.systemd import Service
from sorter.daemon.supervisor.workers import Workers
from sorter.devices.profiles import Profiles, load_profiles
from sorter.ipc.command_socket import CommandRequest, CommandSocket
from sorter.ipc.link import readable
from sorter.ipc.process import ENDING_SIGNALS
from sorter.pipeline.budget.readiness import played_back, unready
from sorter.store.events import Changed, Event, Measured
from sorter.store.last_line import remember

CommandHandler = Callable[[CommandRequest], None]
"""It answers the request, now or later, or raises the refusal."""

_TICK_S = 0.05
_EXTEND_START_S = 60.0

log = logging.getLogger("sorter")


class Supervisor:
    """A signal ends it well: what goes wrong on the way out is an alarm in the log and in the last status."""

    def __init__(
        self, line: Path, socket: CommandSocket, service: Service, start: bool, stay: bool, item_log: Path | None
    ) -> None:
        self._line, self._socket, self._service, self._item_log = line, socket, service, item_log
        self._policy = RestartPolicy(self._read_files, self._new_workers, start, stay)
        self._storage: Storage | None = None
        self._speed: KeptSpeed | None = None
        self._played_back: list[Alarm] = []
        self._announced = self._resetting = False
        self._console = ConsoleProcess(line)
        self._alarm_log = AlarmLog(self._record)
        self._recipes = RecipeCommands(self._record, self._status)
        self._flights = FlightRecorder(self._recipes.ring)
        self._lots = LotCommands(self._status, self._begin_allowance)
        self._line_commands = LineCommands(line, self._policy, self._recipes, self._command_done)
        self._commands: dict[str, CommandHandler] = {
            "status": self._show_status,
            "lend": self._lend,
            "start": self._line_commands.move,
            "stop": self._line_commands.stop,
            "drain": self._line_commands.move,
            "clean": self._line_commands.move,
            "reset": self._line_commands.reset,
            "speed": self._line_commands.set_speed,
            "recent": self._recipes.share_ring,
            "recipe-show": self._recipes.show,
            "recipe-use": self._change_recipe,
            "recipe-undo": self._change_recipe,
            "recipe-try": self._change_recipe,
            "end-trial": self._change_recipe,
            "teach": self._change_recipe,
            "end-teaching": self._change_recipe,
            "note": self._recipes.note,
            "lot-start": self._change_lot,
            "lot-end": self._change_lot,
            "lot-set": self._change_lot,
            **dict.fromkeys(FLIGHT_VERBS, self._serve_flight),
        }

    def run(self) -> LineStatus:
        """Until a signal. Returns the last status, or raises what ended the daemon."""
        policy = self._policy
        for number in ENDING_SIGNALS:
            signal.signal(number, self._on_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)
        try:
            policy.start_workers(None)
            while policy.workers or not policy.leaving:
                readable([*self._socket.sockets, *policy.links], _TICK_S)
                self._step(time.monotonic())
            last = self._status()
        finally:
            if policy.workers:
                policy.workers.abandon()
            if self._storage:
                self._storage.close(policy.status.counts)
            if self._speed:
                self._speed.close()
            self._console.close()
            self._flights.close()
        if policy.error:
            raise policy.error
        return last

    def _on_signal(self, number: int, frame: object) -> None:
        self._policy.leaving = True

    def _read_files(self) -> tuple[LineFile, Profiles]:
        self._recipes.vision_ended(read_again=True)
        config = load_line(self._line)
        self._console.follow(config)
        profiles = load_profiles(config)
        self._socket.listen_in_data_folder(self._line)
        remember(self._line)
        self._speed = self._speed or KeptSpeed(config.resolve(config.line.data_dir))
        self._played_back = played_back(config)
        self._line_commands.unready = lacking = unready(config)
        if lacking and self._policy.start and not self._policy.stay:
            raise Fault("\n".join(map(str, lacking)))
        if lacking:
            self._policy.start = False
        return config, profiles

    def _new_workers(self, config: LineFile, profiles: Profiles, begin: ControlStart) -> Workers:
        self._storage = self._storage or Storage(config)
        frame_rings = self._flights.frame_rings_for(config)
        return Workers(config, profiles, begin, self._item_log, self._record, self._recipes, frame_rings)

    def _step(self, now_s: float) -> None:
        policy, workers = self._policy, self._policy.workers
        if workers and policy.leaving and workers.shut_down():
            self._service.stopping()
        policy.step(now_s)
        if workers:
            self._line_commands.collect_replies(workers)
        if workers and workers.take_commands:
            self._follow_speed(workers)
            self._finish_starting(workers)
        self._finish_reset()
        if not policy.leaving:
            self._console.step(now_s, ready=self._announced)
        for request in self._socket.requests(now_s, self._console.pid):
            self._serve(request)
        status = policy.status
        if self._storage:
            self._storage.set_at_risk(status.at_risk_mm, status.at_risk_mm_s)
            self._storage.step(now_s, status.counts)
            self._lots.step(self._storage, now_s, status, in_use(self._recipes.state))
        if not policy.error:  # That is printed as the daemon ends.
            self._alarm_log.note(status.state, self._alarms())
        self._flights.step(now_s, status.fault, policy.leaving)
        self._tell_systemd(now_s)

    def _finish_starting(self, workers: Workers) -> None:
        policy = self._policy
        if self._announced or policy.leaving:
            return
        if policy.status.fault and not policy.stay:
            policy.error, policy.leaving = Fault(policy.status.fault), True
        elif policy.status.state is State.STOPPED:
            log.info("Ready. Every device answers, and the valves are closed.")
            policy.stay = True
            if policy.start:  # Guard: a restart leaves the belt still.
                workers.send_to_control(ControlCommand(0, "start"))
                self._record(Changed("--start", "start"))

    def _finish_reset(self) -> None:
        """As in control, one that leaves a fault standing clears nothing."""
        status = self._policy.status
        if self._resetting and status.state is not State.CHECKING:
            self._resetting = False
            if self._storage and not status.fault:
                self._storage.acknowledge()

    def _follow_speed(self, workers: Workers) -> None:
        policy, recipes = self._policy, self._recipes.state
        if not recipes or not self._speed:
            return
        usual_mm_s = recipes.in_force.speed_mm_s or policy.config.line.speed_mm_s
        speed_mm_s = self._recipes.new_speed_mm_s(policy.config)
        if policy.set_mm_s is None:
            speed_mm_s = self._speed.instead_of(usual_mm_s) or speed_mm_s
        if speed_mm_s:
            policy.set_mm_s = speed_mm_s
            if speed_mm_s != policy.status.set_speed_mm_s:
                workers.send_to_control(ControlCommand(0, "speed", speed_mm_s))
        self._speed.keep(policy.set_mm_s or usual_mm_s, usual_mm_s)

    def _tell_systemd(self, now_s: float) -> None:
        policy = self._policy
        state, fault = policy.status.state, policy.status.fault
        if not self._announced and state is State.CHECKING:
            self._service.extend_start(_EXTEND_START_S)
        elif not self._announced and not policy.leaving:
            self._announced = True
            self._service.ready()
        self._service.status(f"{state.value}: {fault.fact}" if fault else state.value)
        if not policy.workers or not policy.workers.are_stuck(now_s):
            self._service.alive()

    def _serve(self, request: CommandRequest) -> None:
        try:
            if request.command not in self._commands:
                raise InputError(f"There is no such command. {choose_from(request.command, self._commands)}")
            self._commands[request.command](request)
        except (InputError, Fault) as error:
            request.refuse(str(error), bad_input=isinstance(error, InputError))

    def _show_status(self, request: CommandRequest) -> None:
        workers = self._policy.workers
        vitals = workers.vitals() if workers and request.arguments.get("vitals") else {}
        request.answer({**self._status(), **vitals})

    def _lend(self, request: CommandRequest) -> None:
        self._policy.lend(request)
        self._record(Changed(request.who, request.command))

    def _change_recipe(self, request: CommandRequest) -> None:
        workers = self._policy.ready_workers
        vision = (self._policy.config, workers.send_to_vision) if workers and workers.progress else None
        self._recipes.change(request, vision)

    def _change_lot(self, request: CommandRequest) -> None:
        self._lots.change(self._storage, request, self._policy.status.counts)

    def _serve_flight(self, request: CommandRequest) -> None:
        workers = self._policy.workers
        self._flights.serve(request, workers.send_to_vision if workers and workers.progress else None, self._status())

    def _command_done(self, request: CommandRequest) -> None:
        policy = self._policy
        if request.command == "speed":
            old_mm_s = policy.set_mm_s or policy.config.line.speed_mm_s
            policy.set_mm_s = request.arguments["speed_mm_s"]
            log.info("%s set the speed to %g mm/s.", request.who, policy.set_mm_s)
            self._record(Changed(request.who, "speed_mm_s", old_mm_s, policy.set_mm_s))
        else:
            log.info("%s said %s.", request.who, request.command)
            self._record(Changed(request.who, request.command))
        self._resetting |= request.command == "reset"
        self._finish_reset()
        request.answer(self._status())

    def _begin_allowance(self) -> None:
        if self._policy.workers:
            self._policy.workers.send_to_vision(NewLot())

    def _record(self, event: Event | Measured) -> None:
        if self._storage:
            self._storage.record(event)

    def _alarms(self) -> list[Alarm]:
        """The fault first."""
        policy = self._policy
        found = [
            policy.status.fault,
            *(policy.workers.vision_alarms if policy.workers else ()),
            *policy.status.alarms,
            *policy.lease.alarms,
            *self._line_commands.unready,
            *self._played_back,
            *(self._storage.alarms if self._storage else ()),
            *self._console.alarms,
        ]
        return list(dict.fromkeys(filter(None, found)))

    def _status(self) -> LineStatus:
        workers, storage = self._policy.workers, self._storage
        progress = workers.progress if workers else None
        cameras = [each.as_json() for each in workers.visions] if workers else []
        return {
            **cast(ControlFields, asdict(replace(self._policy.status, alarms=self._alarms()))),
            "starting_stages": bool(workers and not (workers.take_commands and progress)),
            "warnings": workers.notices if workers else [],
            "engine": progress.engine if progress else None,
            "frames": _summed(each["frames"] for each in cameras),
            "set_aside": _summed(each["set_aside"] for each in cameras),
            "cameras": cameras,
            "lot": storage.lot if storage else None,
            "console": self._console.url,
            "lent": self._policy.lease.is_open,
            **self._recipes.status_fields(),
            "last_flight": self._flights.last,
            "lot_saved": not (storage and storage.unsaved_lot_changes),
            "pids": {
                "supervisor": os.getpid(),
                **(workers.pids if workers else {}),
                "store": storage.pid if storage else None,
                "console": self._console.pid,
            },
        }


def _summed(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(total)
