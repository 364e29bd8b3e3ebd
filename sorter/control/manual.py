"""The machine under a person's hand: it sorts nothing, keeps every interlock, and ends each movement by itself.

It believes neither the encoder's scale nor its sign. `sorter.commission.manual.by_hand` runs it on real ports.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from sorter.config.line import LineFile
from sorter.control.conveyor import STALLED_S, STARTED_BY_HAND_S
from sorter.control.limits import drive_range_mm_s
from sorter.control.machine import Machine, Phase
from sorter.control.shots import AtPosition, AtTime, Shot, Shots
from sorter.core.alarms import Alarm
from sorter.core.errors import choose_from
from sorter.core.status import State, View
from sorter.devices.modbus.master import Port
from sorter.devices.profiles import Profiles
from sorter.schedule.speed import SpeedHold

LONGEST_RUN_S = 600.0
_SPARE_SHARE, _SPARE_S = 1.25, 1.0  # Over the time that a distance should take, for slip and the drive's ramp.
_LONGEST_WAIT_S = 60.0


@dataclass(frozen=True, slots=True)
class BeltRun:
    """The drive is told to stop after `seconds`, or once the encoder has counted `distance_mm` either way.

    The speed is the drive's nominal one, unless the encoder is trusted to `hold` it.
    """

    speed_mm_s: float
    seconds: float
    distance_mm: float = math.inf
    hold: bool = False

    @staticmethod
    def over(distance_mm: float, speed_mm_s: float, hold: bool = False) -> "BeltRun":
        """If the encoder counts too little, the belt goes only somewhat further."""
        return BeltRun(speed_mm_s, _SPARE_SHARE * distance_mm / speed_mm_s + _SPARE_S, distance_mm, hold)


class Ending(str, Enum):
    """Why a run ended."""

    TOLD = "told"
    TIME = "time"
    DISTANCE = "distance"
    STALLED = "stalled"
    """The count stood still: the belt is jammed, the drive does not obey, or the encoder is not turning."""
    FAULT = "fault"


def run_refusal(config: LineFile, profiles: Profiles, run: BeltRun) -> str:
    if not 0 < run.seconds <= LONGEST_RUN_S or not run.distance_mm > 0:
        return f"A movement must take more than 0 and at most {LONGEST_RUN_S:.0f} s. Choose another length or speed."
    least_mm_s, top_mm_s = drive_range_mm_s(config, profiles)
    if profiles.drive and not least_mm_s <= run.speed_mm_s <= top_mm_s:
        return f"The drive allows {least_mm_s:.0f} to {top_mm_s:.0f} mm/s. Choose from those."
    return ""


def shot_refusal(config: LineFile, shot: Shot) -> str:
    outlets = {outlet.name: outlet for outlet in config.outlets}
    outlet = outlets.get(shot.outlet)
    if not outlet:
        return f'There is no outlet "{shot.outlet}". {choose_from(shot.outlet, outlets)}'
    if not shot.lanes or not all(0 <= lane < outlet.lanes for lane in shot.lanes):
        return f'Outlet "{outlet.name}" has the lanes 0 to {outlet.lanes - 1}. Choose from those.'
    if len(set(shot.lanes)) > (config.line.most_open_valves or math.inf):
        return f"The air supply allows {config.line.most_open_valves} open valves. Choose fewer lanes."
    longest_s = config.max_open_s(outlet, config.line.speed_mm_s)
    if isinstance(shot, AtTime) and not 0 < shot.seconds < longest_s:
        return f'Outlet "{outlet.name}" must be open for less than {longest_s:.3g} s. Choose a shorter pulse.'
    return ""


class ManualMachine(Machine):
    """Each command returns why it was refused, or nothing. Any stop also drops the shots that are still to come."""

    _purges = False

    def __init__(self, config: LineFile, profiles: Profiles, ports: Mapping[str, Port], reset: bool = False) -> None:
        """With `reset`, the drive's own fault is cleared first."""
        super().__init__(config, profiles, View(1, 1), ports, job=State.CLEANING)
        self._profiles = profiles
        self.devices.signals = [each for each in self.devices.signals if each[0] != "ready"]
        self.motion = self.devices.position.motion
        self.shots = Shots(self.devices, self.track)
        self.ending = Ending.TOLD
        self.jumps = 0
        """How often the position has carried on past counts that it could not believe."""
        self._run, self._hold = BeltRun(1, 0), SpeedHold(1, 1)
        self._began = self.track.at(0)
        self._patient_until_s = self._hold_due_s = 0.0
        if reset:
            self.devices.check_again()

    def run(self, run: BeltRun, now_s: float) -> str:
        """A belt that runs already takes the new speed, and its time and distance count from now."""
        if refusal := run_refusal(self._config, self._profiles, run) or self._objection(firing=False):
            return refusal
        drive, starts = self.devices.drive, self.phase is Phase.STOPPED
        self._run, self._began, self.phase = run, self.track.at(now_s), Phase.RUNNING
        self._hold = SpeedHold(run.speed_mm_s, self._config.drive.mm_s_per_unit or 1)
        self.motion.aimed_mm_s = self.conveyor.set_mm_s = run.speed_mm_s
        if starts:
            self._patient_until_s = now_s + (STALLED_S if drive else STARTED_BY_HAND_S)
        if drive:
            (drive.start if starts else drive.set_speed)(self._hold.setpoint)
        return ""

    def fire(self, number: int, shot: Shot, now_s: float) -> str:
        """Its outcome comes in `shots.fired`, under `number`."""
        if refusal := shot_refusal(self._config, shot) or self._objection(firing=True):
            return refusal
        if any(type(other) is not type(shot) for other in self.shots.pending):
            return "Pulses at positions and at times cannot be mixed. Wait for the earlier ones."
        if isinstance(shot, AtPosition) and self.phase is not Phase.RUNNING:
            return "The belt has stopped, so it will not reach that position."
        if isinstance(shot, AtTime) and shot.host_s is not None and not shot.host_s < now_s + _LONGEST_WAIT_S:
            return f"A pulse must be due within {_LONGEST_WAIT_S:.0f} s."
        self.shots.add(number, shot)
        return ""

    def stop(self, now_s: float, fault: Alarm | None = None) -> None:
        self._end(Ending.FAULT if fault else Ending.TOLD, now_s, fault)

    def _end(self, ending: Ending, now_s: float, fault: Alarm | None = None) -> None:
        if self.phase is Phase.RUNNING:
            self.ending = ending
            # An encoder that has shown nothing of this run cannot say that the belt stands.
            self.conveyor.position_lost |= not self.motion.moved_since(now_s)
        self.shots.drop()
        super().stop(now_s, fault)

    def _objection(self, firing: bool) -> str:
        if fault := self.fault or self._input_off(firing):
            return str(fault)
        return self._why_busy()

    def _input_off(self, firing: bool) -> Alarm | None:
        """As in cleaning, the air and the bins may be away while only the belt moves."""
        return self._interlocks.first_off(cleaning=not firing)

    def _find_fault(self, now_s: float) -> Alarm | None:
        firing = bool(self.shots.pending)
        off = self._input_off(firing)
        if off and (firing or self.phase is Phase.RUNNING):
            return off
        speed_mm_s = min(self._config.line.speed_mm_s, self.conveyor.set_mm_s)
        return self._interlocks.device_fault(now_s) or self._interlocks.open_too_long(now_s, speed_mm_s)

    def _advance(self, now_s: float) -> None:
        if self.phase is not Phase.RUNNING:
            super()._advance(now_s)
        elif self.track.latest and abs(self.track.latest.belt_mm - self._began.belt_mm) >= self._run.distance_mm:
            self._end(Ending.DISTANCE, now_s)
        elif now_s > max(self._patient_until_s, self.motion.moved_s + STALLED_S):
            self._end(Ending.STALLED, now_s)
        elif now_s - self._began.host_s >= self._run.seconds:
            self._end(Ending.TIME, now_s)
        elif self._run.hold and now_s >= self._hold_due_s and self.devices.drive:
            self._hold_due_s = now_s + SpeedHold.PERIOD_S
            speed_mm_s = abs(self.track.mean_speed_mm_s(now_s, SpeedHold.PERIOD_S))
            if self._hold.settled(speed_mm_s):
                self._hold.correct(speed_mm_s)
                self.devices.drive.set_speed(self._hold.setpoint)

    def _set_valves(self, now_s: float) -> None:
        if not self.track.knows(now_s) and any(isinstance(shot, AtPosition) for shot in self.shots.pending):
            self.shots.drop()
        self.shots.step(now_s)

    def _jumped(self) -> None:
        self.jumps += 1
