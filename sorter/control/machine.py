"""The machine's deciding loop. It is given its ports and its clock, so tests run it in simulated time."""

import math
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto

from sorter.config.line import LineFile
from sorter.control.cameras import Cameras
from sorter.control.conveyor import Conveyor
from sorter.control.interlocks import Interlocks
from sorter.control.ledger import Ledger
from sorter.control.line_devices import LineDevices
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.counts import Counts
from sorter.core.items import CLUMP, GradedStretch, Verdict
from sorter.core.status import State, Status, View
from sorter.devices.actuators.interface import ValveMode
from sorter.devices.modbus.master import Port
from sorter.devices.profiles import Profiles
from sorter.schedule.coverage import Coverage
from sorter.schedule.position import Track
from sorter.schedule.spans import Span
from sorter.schedule.timetable import lanes_across

_HEARTBEAT_S = 0.25
_TO_EMPTY = "To empty the belt, start the line and then drain it."


class Phase(Enum):
    """What the belt is doing. A person is shown the `State`, which adds why."""

    CHECKING = auto()
    STOPPED = auto()
    STARTING = auto()
    RUNNING = auto()
    STOPPING = auto()


class Machine:
    """Each command returns why it was refused, or nothing."""

    _purges = True  # Guard: a cold start is purged.

    def __init__(
        self,
        config: LineFile,
        profiles: Profiles,
        view: View,
        ports: Mapping[str, Port],
        counts: Counts | None = None,
        job: State = State.RUNNING,
        spans: Sequence[Span] = (),
    ) -> None:
        """`spans` are the strips of the `view` that the cameras see. By default, one sees all of it."""
        self._config, self._view = config, view
        self.phase = Phase.CHECKING
        self.fault: Alarm | None = None
        """Latches: a faulted machine does not start again until it is reset."""
        self.notices: list[str] = []
        """What the check of the devices found. The caller takes them away."""
        self.counts = counts or Counts()
        for outlet in config.outlets:
            self.counts.ejected.setdefault(outlet.name, 0)
        self.track = Track(config.encoder.max_age_ms / 1000)
        purging = next(outlet for outlet in config.outlets if outlet.name == config.reject_outlet)
        self.cameras = Cameras(config, spans or [Span(0, view.width_mm)])
        lanes_by_camera = [lanes_across(*span[:2], purging, view.width_mm) for span in self.cameras.spans]
        coverage = Coverage(lanes_by_camera, config.position_error_mm(purging, view.length_mm))
        purged = coverage if self._purges else None
        self.devices = LineDevices(config, profiles, ports, self.track, purged, self.counts, self._jumped)
        self.ledger = Ledger(config, view, self.cameras.spans, self.track, coverage, self.counts, self.devices)
        self.conveyor = Conveyor(config, profiles, view, self.track, self.devices)
        self._interlocks = Interlocks(config, self.devices, self.counts)
        self._job = job
        """Running, draining or cleaning: what the belt runs for, or last ran for."""
        self._drained_at_mm = 0.0
        self._awaited_cameras: set[int] = set()
        """A chute is not fed until each has inspected it, since a first inspection may be too slow for the fall."""
        self._jump: Alarm | None = None
        self._was_reset: Alarm | None = None
        """The fault that the devices are being checked after."""
        self._leaving = False

    def start(self, job: State = State.RUNNING) -> str:
        """Only a running line can be drained, and a draining one can be set running again."""
        cleaning = job is State.CLEANING
        if self.fault:
            return f"The line is faulted, and needs a reset. {self.fault}"  # Guard: a fault latches.
        if self._why_busy():
            return self._why_busy()
        if self.phase is not Phase.STOPPED and cleaning != (self._job is State.CLEANING):
            return f"The line is {self._job.value}. Stop it first."
        if self.phase is Phase.STOPPED and job is State.DRAINING:
            return f"The line is stopped already, so nothing was moved. {_TO_EMPTY}"
        off = self._interlocks.first_off(cleaning)
        if off:
            return str(off)
        if cleaning and self.counts.on_the_way:
            return f"{self.counts.on_the_way} items lie on the belt, and would all reach the good bin. {_TO_EMPTY}"
        self._job = job
        self._drained_at_mm = self.track.latest_mm + self.conveyor.feeder_mm
        if self.phase is Phase.STOPPED:
            self.phase = Phase.STARTING
        return ""

    def _why_busy(self) -> str:
        busy = self._leaving or self.phase in (Phase.CHECKING, Phase.STOPPING)
        return f"The line is still {self.phase.name.lower()}. Wait until it has stopped." if busy else ""

    def stop(self, now_s: float, fault: Alarm | None = None) -> None:
        """The drive is told even if it was not this program that started it."""
        self.fault = self.fault or fault
        strays = self.phase is Phase.STOPPED and self.devices.drive and self.conveyor.moving(now_s)
        if strays or self.phase in (Phase.STARTING, Phase.RUNNING):
            self.conveyor.stop(now_s)
            self.phase = Phase.STOPPING

    def shut_down(self, now_s: float) -> None:
        """Stops for good. The caller steps on until `at_rest`."""
        if not self._leaving:
            self._leaving = True
            self.stop(now_s)  # Guard: SIGTERM halts the belt.

    def reset(self) -> str:
        """Clears the fault, the drive's too, and checks every device again. The belt stays stopped.

        The alarms that tell of something past are cleared too, but not while the fault's cause remains.
        """
        if not self.fault:
            self._acknowledge()
        elif self.phase is Phase.STOPPING:
            return "The belt is still stopping. Wait until it stands."
        else:
            self.phase, self._was_reset, self.fault = Phase.CHECKING, self.fault, None
            self.devices.check_again()
        return ""

    def _acknowledge(self) -> None:
        self._jump = None
        self.ledger.acknowledge()

    def inspected(self, stretch: GradedStretch, now_s: float) -> None:
        if self._job is State.CLEANING and self._driven:
            return
        self.ledger.inspected(self.cameras.merged(stretch), self._aimed_mm_s(now_s))
        if self.phase is Phase.RUNNING:
            self.ledger.delays.note(stretch, now_s, self.conveyor.started_s)
        if self._awaited_cameras:
            self._awaited_cameras.discard(stretch.camera)
        elif self.phase is Phase.RUNNING and self.cameras.is_busiest(stretch):
            span = self.cameras.spans[stretch.camera]
            covered_mm = _covered_mm(stretch.verdicts, span)
            clumps_mm = _covered_mm((each for each in stretch.verdicts if each.label == CLUMP), span)
            self.conveyor.governor.looked(
                stretch.from_mm, stretch.to_mm, stretch.work_s, covered_mm, len(stretch.verdicts), clumps_mm
            )

    def vision_restarted(self) -> None:
        if held := self.cameras.overdue():
            self.ledger.inspected(held, self.conveyor.allowed_mm_s)
        self.ledger.vision_restarted()

    def _aim_overdue(self, now_s: float) -> None:
        speed_mm_s = self._aimed_mm_s(now_s)
        if overdue := self.cameras.overdue(self.track.at(now_s).belt_mm, speed_mm_s):
            self.ledger.inspected(overdue, speed_mm_s)

    def _aimed_mm_s(self, now_s: float) -> float:
        return max(self.track.at(now_s).speed_mm_s, self.conveyor.allowed_mm_s)

    def step(self, now_s: float) -> float:
        """Returns when it must run again, unless bytes or a message arrive first."""
        self.devices.position.advance(now_s, self.phase in (Phase.STARTING, Phase.RUNNING) or self._may_feed_on(now_s))
        if len(self.cameras.spans) > 1:
            self._aim_overdue(now_s)
        unconfirmed = self._interlocks.unconfirmed(now_s)
        fault = None if self.fault else self._find_fault(now_s) or unconfirmed
        if fault:
            self.stop(now_s, fault)  # Guard: a fault halts the belt.
        self._advance(now_s)
        self._set_valves(now_s)
        self._set_signals(now_s)
        wake_s = self.devices.step(now_s)
        self.ledger.count(now_s)
        return wake_s

    def _may_feed_on(self, now_s: float) -> bool:
        """A feeder that does not answer may not have heard that it is to stop."""
        return bool(self.devices.feeder and self.devices.feeder.failures and self.conveyor.moving(now_s))

    @property
    def _driven(self) -> bool:
        return self.phase in (Phase.STARTING, Phase.RUNNING, Phase.STOPPING)

    @property
    def state(self) -> State:
        if self.fault:
            return State.FAULTED
        return self._job if self.phase is Phase.RUNNING else State[self.phase.name]

    @property
    def alarms(self) -> list[Alarm]:
        """All but the fault."""
        found = [*self._interlocks.inputs_off(), *filter(None, [self._jump]), *self.ledger.warnings()]
        # The fault that latched first must not hide a belt that has not stopped.
        runs_on = self.conveyor.may_run_on or (self.conveyor.runs_on and (self.devices.drive or self._config.is_chute))
        if (self._leaving or (runs_on and self.fault != alarms.RUNS_ON)) and self.left_unsafe:
            found.insert(0, alarms.LEFT_UNSAFE(what=", nor ".join(self.left_unsafe)))
        return found + self.devices.warnings() + (self.conveyor.warnings() if self.state is State.RUNNING else [])

    def status(self, now_s: float) -> Status:
        _, belt_mm, speed_mm_s = self.track.latest or (0.0, 0.0, 0.0)
        conveyor, governor = self.conveyor, self.conveyor.governor
        feed = conveyor.feed if self.state is State.RUNNING else 0.0
        product_may_move = self._driven or conveyor.runs_on or conveyor.may_run_on
        return Status(
            self.state,
            self.fault,
            self.alarms,
            self.counts,
            conveyor.set_mm_s,
            self._driven or conveyor.moving(now_s),
            belt_mm,
            speed_mm_s,
            conveyor.limit,
            conveyor.allowed_mm_s,
            100 * feed if self._config.feeder else None,
            governor.load,
            100 * governor.covered,
            self._job is not State.CLEANING,
            self.left_unsafe,
            self.ledger.delays.timing,
            conveyor.stop_s,
            *(conveyor.at_risk() if product_may_move and self._job is not State.CLEANING else (0.0, 0.0)),
        )

    @property
    def at_rest(self) -> bool:
        """The belt is stopped, the valves are closed and the signals say so, as far as the devices can be reached."""
        return self.phase is Phase.STOPPED and self.devices.at_rest

    @property
    def left_unsafe(self) -> list[str]:
        """What could not be done, once the line has stopped."""
        belt_runs_on = self.conveyor.runs_on and not self._config.is_chute
        return self.devices.left_unsafe(belt_runs_on) if self.phase is Phase.STOPPED else []

    def _find_fault(self, now_s: float) -> Alarm | None:
        # Inputs come first, as an emergency stop also trips the drive.
        off = self._interlocks.first_off(self._job is State.CLEANING)
        if off and self.phase in (Phase.STARTING, Phase.RUNNING):
            return off
        fault = self._interlocks.device_fault(now_s)
        if fault or self.phase is not Phase.RUNNING:
            return fault
        return self._interlocks.open_too_long(now_s, self.conveyor.allowed_mm_s) or self.conveyor.run(now_s)

    def _advance(self, now_s: float) -> None:
        devices, conveyor = self.devices, self.conveyor
        if self.phase is Phase.CHECKING:
            if self.fault:
                self.phase = Phase.STOPPED
            elif devices.checked:
                self._end_check()
        elif self.phase is Phase.STARTING:
            # The valves act first, for an item that stopped right at the nozzles.
            waits = (devices.drive or self._config.is_chute) and self._job is not State.CLEANING
            if not waits or all(each.confirmed_mode is ValveMode.TIMETABLE for each in devices.actuators):
                conveyor.start(now_s)
                self._awaited_cameras = set(range(len(self.cameras.spans))) if self._config.is_chute else set()
                self.phase = Phase.RUNNING
        elif self.phase is Phase.RUNNING and self._job is State.DRAINING:
            last_mm = max(self._drained_at_mm, self.ledger.last_item_mm)
            if self.track.at(now_s).belt_mm > last_mm + self.ledger.last_outlet_mm + self._config.line.runout_mm:
                self.stop(now_s)
        elif self.phase is Phase.STOPPING:
            if conveyor.has_stopped(now_s, self._coasts):
                self._come_to_rest(now_s)
        elif self.phase is Phase.STOPPED:
            conveyor.rest(now_s)

    def _end_check(self) -> None:
        self.phase = Phase.STOPPED
        self.notices += [each.warning for each in self.devices.watchdogs if each.warning]
        if self._was_reset in self._interlocks.inputs_off():
            self.fault = self._was_reset
        else:
            self._acknowledge()

    @property
    def _coasts(self) -> bool:
        """Whether the drive may have let go of its motor. Any fault drops a permit, and so the drive's enable."""
        if self.devices.drive and self.devices.drive.fault_code:
            return True
        permitted = any(shows in ("permit", "heartbeat") for shows, _ in self.devices.signals)
        return self.fault is not None and (permitted or self.fault.code == alarms.EMERGENCY_STOP.code)

    def _come_to_rest(self, now_s: float) -> None:
        conveyor, self.phase = self.conveyor, Phase.STOPPED
        if conveyor.runs_on:
            self.fault = self.fault or (alarms.RUNS_ON if self.devices.drive else alarms.NOBODY_STOPPED_IT)
        if conveyor.position_lost or not self.track.knows(now_s) or self._job is State.CLEANING:
            self.ledger.void()
        conveyor.position_lost = False

    def _set_valves(self, now_s: float) -> None:
        driven, has_air = self._driven, self._interlocks.has_air
        sorts = (driven and self.devices.drive) or self.conveyor.moving(now_s)
        blind = driven and (self.conveyor.position_lost or not self.track.knows(now_s))
        blind |= self.conveyor.may_run_unseen(now_s, self.ledger.clear_mm)
        # After cleaning, hands may still be at the nozzles, so only a start lets the valves act again.
        if self._job is State.CLEANING or (self._leaving and not driven):
            sorts = blind = False
        for actuator in self.devices.actuators:
            actuator.supply(has_air)
            if blind:  # Guard: with no position every lane opens.
                takes_all = actuator.outlet.name == self._config.reject_outlet
                actuator.mode = ValveMode.ALL_OPEN if takes_all else ValveMode.CLOSED
            else:
                # Guard: rejects are ejected until the belt stands.
                actuator.mode = ValveMode.TIMETABLE if sorts else ValveMode.CLOSED  # Guard: valves close at standstill.

    def _set_signals(self, now_s: float) -> None:
        devices, state = self.devices, self.state
        for shows, signal in devices.signals:
            signal.show(self._is_lit(shows, state, now_s))
        if devices.feeder:
            may_feed = self.conveyor.moving(now_s) and not self._awaited_cameras
            # Guard: a stop halts the feeder.
            devices.feed(self.conveyor.feed if state is State.RUNNING and may_feed else 0, now_s)

    def _is_lit(self, shows: str, state: State, now_s: float) -> bool:
        if shows == "running":
            return self.phase is Phase.RUNNING
        if shows == "fault":
            return state is State.FAULTED
        if state in (State.FAULTED, State.CHECKING) or (self._leaving and not self._driven):
            return False
        if shows == "ready":
            return state is State.STOPPED and not self._interlocks.first_off()
        return shows == "permit" or now_s % (2 * _HEARTBEAT_S) < _HEARTBEAT_S

    def _jumped(self) -> None:
        self.ledger.void()
        self._jump = alarms.SPEED_UNREAD if self.conveyor.reckoned else alarms.JUMP


def _covered_mm(verdicts: Iterable[Verdict], span: Span) -> float:
    area_mm2 = math.pi / 4 * sum(each.place.length_mm * each.place.width_mm for each in verdicts)
    return area_mm2 / (span.to_mm - span.from_mm)
