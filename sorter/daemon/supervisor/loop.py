"""The supervisor's loop: answers its socket, and tells the log, the store and systemd."""

import logging
import os
import select
import signal
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import cast

from sorter.config.line import LineFile, load_line
from sorter.core.alarms import Alarm
from sorter.core.errors import Fault, choose_from
from sorter.core.line_status import ControlFields, LineStatus
from sorter.core.status import State
from sorter.daemon.messages import Begin, NewLot, Order
from sorter.daemon.supervisor.console_process import ConsoleProcess
from sorter.daemon.supervisor.flight_recorder import FLIGHT_VERBS, FlightRecorder
from sorter.daemon.supervisor.logbook import Logbook
from sorter.daemon.supervisor.lots import LOT_VERBS, Lots, in_use
from sorter.daemon.supervisor.orders import VERBS, ControlCommands
from sorter.daemon.supervisor.recipe_commands import RECIPE_VERBS, RecipeCommands
from sorter.daemon.supervisor.restart_policy import RestartPolicy
from sorter.daemon.supervisor.service import Service
from sorter.daemon.supervisor.set_speed import KeptSpeed
from sorter.daemon.supervisor.storage import Storage
from sorter.daemon.supervisor.workers import Workers
from sorter.devices.profiles import Profiles, load_profiles
from sorter.ipc.command_socket import CommandRequest, CommandSocket
from sorter.ipc.process import ENDING_SIGNALS
from sorter.pipeline.budget.readiness import played_back, unready
from sorter.store.events import Changed, Event
from sorter.store.last_line import remember

_TICK_S = 0.05
_EXTEND_START_S = 60.0

log = logging.getLogger("sorter")


class Supervisor:
    """A signal ends it well: what goes wrong on the way out is an alarm in the log and in the last status."""

    def __init__(
        self, line: Path, desk: CommandSocket, service: Service, start: bool, stay: bool, item_log: Path | None
    ) -> None:
        self._line, self._desk, self._service, self._item_log = line, desk, service, item_log
        self._roster = RestartPolicy(self._read, self._hire, start, stay)
        self._storage: Storage | None = None
        self._speed: KeptSpeed | None = None
        self._unready: list[Alarm] = []
        self._played_back: list[Alarm] = []
        self._console = ConsoleProcess(line)
        self._logbook, self._orders = Logbook(self._record), ControlCommands(self._obeyed)
        self._clerk = RecipeCommands(self._record)
        self._flights = FlightRecorder(self._clerk.handover().ring)
        self._lots = Lots(self._document, self._begin_allowance)
        self._announced = self._resetting = False

    def run(self) -> LineStatus:
        """Until a signal. Returns the last status, or raises what ended the daemon."""
        roster = self._roster
        for number in ENDING_SIGNALS:
            signal.signal(number, self._on_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)
        try:
            roster.load(None)
            while roster.crew or not roster.leaving:
                select.select([*self._desk.sockets, *(roster.crew.links if roster.crew else ())], [], [], _TICK_S)
                self._step(time.monotonic())
            document = self._document()
        finally:
            if roster.crew:
                roster.crew.abandon()
            if self._storage:
                self._storage.close(roster.status.counts)
            if self._speed:
                self._speed.close()
            self._console.close()
            self._flights.close()
        if roster.error:
            raise roster.error
        return document

    def _on_signal(self, number: int, frame: object) -> None:
        self._roster.leaving = True

    def _read(self) -> tuple[LineFile, Profiles]:
        self._clerk.vision_ended(read_again=True)
        self._console.follow(config := load_line(self._line))
        profiles = load_profiles(config)
        self._desk.listen_in_data_folder(self._line)
        remember(self._line)
        self._speed = self._speed or KeptSpeed(config.resolve(config.line.data_dir))
        self._unready, self._played_back = unready(config), played_back(config)
        if self._unready and self._roster.start and not self._roster.stay:
            raise Fault("\n".join(map(str, self._unready)))
        self._roster.start &= not self._unready
        return config, profiles

    def _hire(self, config: LineFile, profiles: Profiles, begin: Begin) -> Workers:
        self._storage = self._storage or Storage(config)
        return Workers(
            config, profiles, begin, self._item_log, self._record, self._clerk, self._flights.frame_ring_for(config)
        )

    def _step(self, now_s: float) -> None:
        roster = self._roster
        if (crew := roster.crew) and roster.leaving and crew.shut_down():
            self._service.stopping()
        roster.step(now_s)
        if crew:
            self._orders.collect(crew)
            if crew.takes_orders:
                self._follow(crew)
        self._follow_reset()
        if not roster.leaving:
            self._console.step(now_s, ready=self._announced)
        for request in self._desk.requests(now_s, self._console.pid):
            self._serve(request)
        if self._storage:
            self._storage.risk(roster.status.at_risk_mm, roster.status.at_risk_mm_s)
            self._storage.step(now_s, roster.status.counts)
            self._lots.step(self._storage, now_s, roster.status, in_use(self._clerk.standing))
        if not roster.error:  # That is printed as the daemon ends.
            self._logbook.note(roster.status.state, self._alarms())
        self._flights.step(now_s, roster.status.fault, roster.leaving)
        self._tell_systemd(now_s)

    def _follow(self, crew: Workers) -> None:
        roster = self._roster
        self._follow_speed(crew)
        if not self._announced and not roster.leaving:
            if roster.status.fault and not roster.stay:
                roster.error, roster.leaving = Fault(roster.status.fault), True
            elif roster.status.state is State.STOPPED:
                log.info("Ready. Every device answers, and the valves are closed.")
                roster.stay = True
                if roster.start:  # Guard: a restart leaves the belt still.
                    crew.tell(Order(0, "start"))
                    self._record(Changed("--start", "start"))

    def _follow_speed(self, crew: Workers) -> None:
        roster, standing = self._roster, self._clerk.standing
        if not standing or not self._speed:
            return
        usual_mm_s = standing.in_force.speed_mm_s or roster.config.line.speed_mm_s
        speed_mm_s = self._clerk.new_speed_mm_s(roster.config)
        if roster.set_mm_s is None:
            speed_mm_s = self._speed.instead_of(usual_mm_s) or speed_mm_s
        if speed_mm_s:
            roster.set_mm_s = speed_mm_s
            if speed_mm_s != roster.status.set_speed_mm_s:
                crew.tell(Order(0, "speed", speed_mm_s))
        self._speed.keep(roster.set_mm_s or usual_mm_s, usual_mm_s)

    def _tell_systemd(self, now_s: float) -> None:
        roster = self._roster
        state, fault = roster.status.state, roster.status.fault
        if not self._announced and state is State.CHECKING:
            self._service.extend_start(_EXTEND_START_S)
        elif not self._announced and not roster.leaving:
            self._announced = True
            self._service.ready()
        self._service.status(f"{state.value}: {fault.fact}" if fault else state.value)
        if not roster.crew or roster.crew.progresses(now_s):
            self._service.alive()

    def _serve(self, request: CommandRequest) -> None:
        roster, crew = self._roster, self._roster.crew
        roster.start &= request.command != "stop"
        if request.command == "status":
            more = crew.vitals() if crew and request.arguments.get("vitals") else {}
            request.reply({"status": {**self._document(), **more}})
        elif request.command in RECIPE_VERBS:
            ready = crew if crew and crew.takes_orders and crew.progress else None
            self._clerk.serve(request, (roster.config, ready.tell_vision) if ready else None, self._document)
        elif request.command in FLIGHT_VERBS:
            tell_vision = crew.tell_vision if crew and crew.progress else None
            self._flights.serve(request, tell_vision, self._document())
        elif request.command in LOT_VERBS:
            self._lots.serve(self._storage, request, roster.status.counts)
        elif request.command == "lend":
            if roster.leaving:
                request.refuse("The daemon is ending. Try again later.")
            elif roster.lend(request):
                self._record(Changed(request.who, request.command))
        elif request.command not in VERBS:
            known = ("status", "lend", *VERBS, *RECIPE_VERBS, *LOT_VERBS, *FLIGHT_VERBS)
            request.refuse(f"There is no such command. {choose_from(request.command, known)}", True)
        elif roster.loan.is_open and request.command != "stop":
            request.refuse(str(roster.loan.alarms[0]))
        elif request.command == "start" and self._unready:
            request.refuse(str(self._unready[0]))
        elif crew and (objection := self._clerk.objection(request.command, roster.config)):
            request.refuse(objection)
        elif crew and crew.takes_orders and request.command == "reset" and roster.was_corrected(self._line):
            roster.end_crew()
            self._obeyed(request)
        elif crew and crew.takes_orders:
            self._orders.give(request, crew)
        elif request.command == "stop":  # Nothing moves, or it is being stopped already.
            roster.loan.recall()
            self._obeyed(request)
        elif roster.leaving or crew:
            request.refuse(f"The daemon is {'ending' if roster.leaving else 'still starting'}. Try again later.")
        elif request.command == "reset":
            roster.load(None)
            self._obeyed(request)
        else:
            request.refuse(f"The line is faulted, and needs a reset. {roster.status.fault}")

    def _obeyed(self, request: CommandRequest) -> None:
        roster = self._roster
        if request.command == "speed":
            old, roster.set_mm_s = roster.set_mm_s or roster.config.line.speed_mm_s, request.arguments["speed_mm_s"]
            log.info("%s set the speed to %g mm/s.", request.who, roster.set_mm_s)
            self._record(Changed(request.who, "speed_mm_s", old, roster.set_mm_s))
        else:
            log.info("%s said %s.", request.who, request.command)
            self._record(Changed(request.who, request.command))
        self._resetting |= request.command == "reset"
        self._follow_reset()
        request.reply({"status": self._document()})

    def _follow_reset(self) -> None:
        """As in control, one that leaves a fault standing clears nothing."""
        status = self._roster.status
        if self._resetting and status.state is not State.CHECKING:
            self._resetting = False
            if self._storage and not status.fault:
                self._storage.acknowledge()

    def _begin_allowance(self) -> None:
        if crew := self._roster.crew:
            crew.tell_vision(NewLot())

    def _record(self, event: Event) -> None:
        if self._storage:
            self._storage.record(event)

    def _alarms(self) -> list[Alarm]:
        """The fault first."""
        status, crew = self._roster.status, self._roster.crew
        found = [*filter(None, [status.fault]), *(crew.alarms if crew else ()), *status.alarms]
        found += [*self._roster.loan.alarms, *self._unready, *self._played_back]
        return list(dict.fromkeys(found + (self._storage.alarms if self._storage else []) + self._console.alarms))

    def _document(self) -> LineStatus:
        crew, storage = self._roster.crew, self._storage
        progress = crew.progress if crew else None
        return {
            **cast(ControlFields, asdict(replace(self._roster.status, alarms=self._alarms()))),
            "starting_stages": bool(crew and not (crew.takes_orders and progress)),
            "warnings": crew.notices if crew else [],
            "engine": progress.engine if progress else None,
            "frames": progress.frames if progress else {},
            "set_aside": progress.set_aside if progress else {},
            "lot": storage.lot if storage else None,
            "console": self._console.url,
            "lent": self._roster.loan.is_open,
            **self._clerk.document(),
            "last_flight": self._flights.last,
            "lot_saved": not (storage and storage.unsaved_lot_changes),
            "pids": {
                "supervisor": os.getpid(),
                **(crew.pids if crew else {}),
                "store": storage.pid if storage else None,
                "console": self._console.pid,
            },
        }
