"""Keeps a crew on the line: the first, and another after a reset, a loan or the loss of control."""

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
from sorter.daemon.messages import Begin
from sorter.daemon.supervisor.hardware_lease import HardwareLease
from sorter.daemon.supervisor.workers import Workers, alarm_of
from sorter.devices.profiles import Profiles, load_profiles
from sorter.ipc.command_socket import CommandRequest

_QUICKEST_RESTARTS_S = 10.0
_LOOK_AGAIN_S = 5.0


class RestartPolicy:
    """Until the line has been ready once, a failure ends the daemon, unless it is to `stay`. After that none does."""

    def __init__(
        self,
        read: Callable[[], tuple[LineFile, Profiles]],
        hire: Callable[[LineFile, Profiles, Begin], Workers],
        start: bool,
        stay: bool,
    ) -> None:
        self._read, self._hire, self.start, self.stay = read, hire, start, stay
        self.crew: Workers | None = None
        self.loan = HardwareLease()
        self.status = Status(State.CHECKING, None, [], Counts(), 0)
        self.set_mm_s: float | None = None
        """The speed that a person or a recipe has set, in place of the line file's."""
        self.error: InputError | Fault | None = None
        self.leaving = self._was_ready = self._reloading = False
        self._restarted_s = -_QUICKEST_RESTARTS_S
        self._look_again_s = math.inf

    def load(self, fault: Alarm | None, read_again: bool = False) -> None:
        """Starts a crew, which begins with `fault` latched."""
        self._latched, self._look_again_s = fault, math.inf
        try:
            if read_again or not fault:
                self.config, self._profiles = self._read()
            begin = Begin(self.status.counts, self.set_mm_s, fault, self.status.valves_act)
            self.crew = self._hire(self.config, self._profiles, begin)
        except (InputError, Fault) as error:
            self._fail(error)
        except OSError as error:
            self._fail(Fault(f"A process could not be started: {error.strerror}."))
        else:
            self._stand(fault, self.set_mm_s or self.config.line.speed_mm_s)

    def _stand(self, fault: Alarm | None, set_mm_s: float) -> None:
        """The status until control has told its own."""
        state, before = State.FAULTED if fault else State.CHECKING, self.status
        self.status = Status(state, fault, [], before.counts, set_mm_s, valves_act=before.valves_act)

    def _fail(self, error: InputError | Fault) -> Alarm:
        fault = alarm_of(error, alarms.BAD_FILE if isinstance(error, InputError) else alarms.CANNOT_START)
        self._stand(fault, self.status.set_speed_mm_s)
        self.start = False
        if not self.leaving and not self.stay:
            self.error, self.leaving = error, True
        return fault

    def step(self, now_s: float) -> None:
        if crew := self.crew:
            crew.step(now_s)
            if crew.status and not self._reloading:
                self.status = crew.status
                self._was_ready |= crew.status.state is State.STOPPED
            if crew.ended:
                self.crew = None
                self._succeed(crew, now_s)
        if not self.crew and not self.leaving and self.loan.has_ended():
            self.load(self.loan.fault, read_again=True)
        if not self.crew and not self.leaving and not self.loan.is_open and now_s >= self._look_again_s:
            self._look_again()

    def _look_again(self) -> None:
        """For a device that was absent. Its fault stands until control tells its own status."""
        faulted = self.status
        self.load(self._latched)
        if self.crew:
            self.status = faulted

    def _succeed(self, crew: Workers, now_s: float) -> None:
        """What was on the way has lost its place, and the next start purges its belt."""
        if self.leaving and not crew.error:
            return
        counts = self.status.counts
        counts = replace(counts, lost=counts.lost + counts.on_the_way, on_the_way=0)
        self.status = replace(self.status, counts=counts)
        reloading, self._reloading = self._reloading, False
        if reloading and not self.leaving:
            if not self.loan.is_open:
                self.load(None)
            return
        fault = self._fail(crew.error or Fault("Control has ended."))
        if isinstance(crew.error, Absent):
            self._look_again_s = now_s + _LOOK_AGAIN_S
        if crew.lost_control and not self.leaving and now_s - self._restarted_s >= _QUICKEST_RESTARTS_S:
            self._restarted_s = now_s
            self.load(fault)

    def lend(self, request: CommandRequest) -> bool:
        if accepted := self.loan.accept(request, self.status, self._was_ready):
            self.start = False
            self.end_crew(self.loan.fault)
        return accepted

    def end_crew(self, fault: Alarm | None = None) -> None:
        """Another will take its place."""
        self.status = replace(self.status, state=State.FAULTED if fault else State.CHECKING, fault=fault, alarms=[])
        if self.crew:
            self._reloading = True
            self.crew.shut_down()

    def was_corrected(self, line: Path) -> bool:
        """Whether a line that has never been ready now has other files, as when a unit's number was wrong."""
        if self._was_ready or not self.status.fault:
            return False
        try:
            return (config := load_line(line), load_profiles(config)) != (self.config, self._profiles)
        except InputError:
            return True
