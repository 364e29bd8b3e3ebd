"""Keeps control and vision running: starts them, and again after a reset, a hardware lease or the loss of control."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sorter.config.line import LineFile, load_line
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.counts import Counts
from sorter.core.errors import Absent, Fault, InputError
from sorter.core.status import State, Status
from sorter.daemon.messages import ControlStart
from sorter.daemon.supervisor.hardware_lease import HardwareLease
from sorter.daemon.supervisor.workers import Workers, alarm_of
from sorter.devices.profiles import Profiles, load_profiles
from sorter.ipc.command_socket import CommandRequest
from sorter.ipc.link import Link

_QUICKEST_RESTARTS_S = 10.0
_RETRY_S = 5.0


class RestartPolicy:
    """Until the line has been ready once, a failure ends the daemon, unless it is to `stay`. After that none does."""

    def __init__(
        self,
        read: Callable[[], tuple[LineFile, Profiles]],
        new_workers: Callable[[LineFile, Profiles, ControlStart], Workers],
        start: bool,
        stay: bool,
    ) -> None:
        self._read, self._new_workers, self.start, self.stay = read, new_workers, start, stay
        self.workers: Workers | None = None
        self.lease = HardwareLease()
        self.status = Status(State.CHECKING, None, [], Counts(), 0)
        self.set_mm_s: float | None = None
        """The speed that a person or a recipe has set, in place of the line file's."""
        self.error: InputError | Fault | None = None
        self.leaving = self._was_ready = self._reloading = False
        self._restarted_s = -_QUICKEST_RESTARTS_S
        self._retry_at_s = math.inf

    @property
    def ready_workers(self) -> Workers | None:
        return self.workers if self.workers and self.workers.take_commands else None

    @property
    def links(self) -> list[Link]:
        return self.workers.links if self.workers else []

    def start_workers(self, fault: Alarm | None, read_again: bool = False) -> None:
        """They begin with `fault` latched."""
        self._latched, self._retry_at_s = fault, math.inf
        try:
            if read_again or not fault:
                self.config, self._profiles = self._read()
            begin = ControlStart(self.status.counts, self.set_mm_s, fault, self.status.valves_act)
            self.workers = self._new_workers(self.config, self._profiles, begin)
        except (InputError, Fault) as error:
            self._fail(error)
        except OSError as error:
            self._fail(Fault(f"A process could not be started: {error.strerror}."))
        else:
            self._assume_status(fault, self.set_mm_s or self.config.line.speed_mm_s)

    def _assume_status(self, fault: Alarm | None, set_mm_s: float) -> None:
        """The status until control has told its own."""
        state, before = State.FAULTED if fault else State.CHECKING, self.status
        self.status = Status(state, fault, [], before.counts, set_mm_s, valves_act=before.valves_act)

    def _fail(self, error: InputError | Fault) -> Alarm:
        fault = alarm_of(error, alarms.BAD_FILE if isinstance(error, InputError) else alarms.CANNOT_START)
        self._assume_status(fault, self.status.set_speed_mm_s)
        self.start = False
        if not self.leaving and not self.stay:
            self.error, self.leaving = error, True
        return fault

    def step(self, now_s: float) -> None:
        workers = self.workers
        if workers:
            workers.step(now_s)
            if workers.status and not self._reloading:
                self.status = workers.status
                self._was_ready |= workers.status.state is State.STOPPED
            if workers.ended:
                self.workers = None
                self._after_end(workers, now_s)
        if self.workers or self.leaving:
            return
        if self.lease.has_ended():
            self.start_workers(self.lease.fault, read_again=True)
        elif not self.lease.is_open and now_s >= self._retry_at_s:
            self._retry()

    def _retry(self) -> None:
        """For a device that was absent. Its fault stands until control tells its own status."""
        faulted = self.status
        self.start_workers(self._latched)
        if self.workers:
            self.status = faulted

    def _after_end(self, workers: Workers, now_s: float) -> None:
        """What was on the way has lost its place, and the next start purges its belt."""
        if self.leaving and not workers.error:
            return
        counts = self.status.counts
        counts = replace(counts, lost=counts.lost + counts.on_the_way, on_the_way=0)
        self.status = replace(self.status, counts=counts)
        reloading, self._reloading = self._reloading, False
        if reloading and not self.leaving:
            if not self.lease.is_open:
                self.start_workers(None)
            return
        fault = self._fail(workers.error or Fault("Control has ended."))
        if isinstance(workers.error, Absent):
            self._retry_at_s = now_s + _RETRY_S
        if workers.lost_control and not self.leaving and now_s - self._restarted_s >= _QUICKEST_RESTARTS_S:
            self._restarted_s = now_s
            self.start_workers(fault)

    def lend(self, request: CommandRequest) -> None:
        if self.leaving:
            raise Fault("The daemon is ending. Try again later.")
        self.lease.accept(request, self.status, self._was_ready)
        self.start = False
        self.replace_workers(self.lease.fault)

    def replace_workers(self, fault: Alarm | None = None) -> None:
        """Ends them. Others will take their place."""
        self.status = replace(self.status, state=State.FAULTED if fault else State.CHECKING, fault=fault, alarms=[])
        if self.workers:
            self._reloading = True
            self.workers.shut_down()

    def was_corrected(self, line: Path) -> bool:
        """Whether a line that has never been ready now has other files, as when a unit's number was wrong."""
        if self._was_ready or not self.status.fault:
            return False
        try:
            config = load_line(line)
            return (config, load_profiles(config)) != (self.config, self._profiles)
        except InputError:
            return True
