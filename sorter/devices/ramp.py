"""How long the belt takes to stop: as its drive is set, as its drive says while it slows, and as it was timed."""

import math
from typing import NamedTuple

from sorter.config.line import LineFile
from sorter.devices.bus_device import BusDevice
from sorter.devices.drive import DriveDevice
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.registers import RegisterValue
from sorter.devices.modbus.rtu import Request
from sorter.devices.profiles import DriveProfile
from sorter.schedule.position import Track

_POLL_S, _FRESH_S = 0.1, 0.5
_TRIES = 2
_PERIOD_S, _SHORTEST_RAMP_S = 0.25, 1.0
_LEAST_STEP, _LEAST_CHANGE = 0.005, 0.25  # Of the speed: in one period, and in all.


class Turning(NamedTuple):
    """The speed that a drive reports, in the belt's millimetres."""

    host_s: float
    speed_mm_s: float
    slows_mm_s2: float


class RampReader(BusDevice):
    """Reads a drive's deceleration time as it is checked, and its speed while it stops.

    The line can sort without either, so a register that the drive lacks is not asked for again.
    """

    patience_s = _POLL_S

    def __init__(self, config: LineFile, profile: DriveProfile, drive: DriveDevice) -> None:
        super().__init__(config, "the drive", config.drive)
        self._profile, self._drive, self._mm_s_per_unit = profile, drive, config.drive.mm_s_per_unit
        self.slot_s = self._wire.slot_s(profile.fault.request(self.unit))
        self.set_s = 0.0
        """From its top speed to rest. Zero if it does not tell."""
        self._turning: Turning | None = None
        self._tells_speed = self._watching = False
        self._asked: RegisterValue | None = None
        self.restart()

    def restart(self) -> None:
        self._unread: list[RegisterValue] = [each for each in (self._profile.ramp, self._profile.speed) if each]
        self._tries = 0
        self.due_s = -math.inf if self._unread else math.inf

    def watch(self, on: bool) -> None:
        on &= self._tells_speed
        if on != self._watching:
            self._watching, self._turning = on, None
            self.due_s = -math.inf if on or self._unread else math.inf

    def turning(self, now_s: float) -> Turning | None:
        """None if the motor stands, or nothing is known of it."""
        latest = self._turning
        return latest if latest and latest.speed_mm_s and now_s - latest.host_s < _FRESH_S else None

    def request(self, now_s: float, stands_until_s: float) -> Request:
        self._asked = self._unread[0] if self._unread else self._profile.speed
        assert self._asked
        return self._asked.request(self.unit)

    def _take(self, outcome: Transaction) -> None:
        if not outcome.problem:
            self._note(outcome)
        elif self._drive.heard and not self._drive.failures:
            self._tries += 1
        if self._asked in self._unread and (not outcome.problem or self._tries >= _TRIES):
            self._unread.remove(self._asked)
            self._tries = 0
        wait_s = _POLL_S if outcome.problem or not self._unread else 0
        self.due_s = outcome.ended_s + wait_s if self._unread or self._watching else math.inf

    def _note(self, outcome: Transaction) -> None:
        ramp, speed = self._profile.ramp, self._profile.speed
        if ramp and self._asked is ramp:
            self.set_s = ramp.value(outcome.data) / ramp.scale
        elif speed:
            speed_mm_s, before = abs(speed.speed(outcome.data)) * self._mm_s_per_unit, self._turning
            slows_mm_s2 = (before.speed_mm_s - speed_mm_s) / (outcome.acted_s - before.host_s) if before else 0.0
            self._turning, self._tells_speed = Turning(outcome.acted_s, speed_mm_s, slows_mm_s2), True


class RampTimer:
    """Times each long change of the belt's speed. A start stands in for a stop, as most drives ramp both alike."""

    def __init__(self, track: Track) -> None:
        self._track = track
        self._began = self._latest = (-math.inf, 0.0)
        self._rising = False
        self._rates_mm_s2 = {True: math.inf, False: math.inf}
        """Of the last ramp up, and of the last ramp down."""

    def stop_s(self, speed_mm_s: float) -> float:
        return speed_mm_s / min(self._rates_mm_s2.values())

    def step(self, now_s: float) -> None:
        before_s, before_mm_s = self._latest
        if now_s < before_s + _PERIOD_S or not self._track.knows(now_s):
            return
        speed_mm_s = abs(self._track.mean_speed_mm_s(now_s, _PERIOD_S))
        self._latest, rising = (now_s, speed_mm_s), speed_mm_s > before_mm_s
        steady = abs(speed_mm_s - before_mm_s) <= _LEAST_STEP * max(speed_mm_s, self._began[1])
        if steady or rising != self._rising or now_s > before_s + 2 * _PERIOD_S:
            self._began, self._rising = self._latest, rising
        began_s, began_mm_s = self._began
        change_mm_s = abs(speed_mm_s - began_mm_s)
        if now_s - began_s >= _SHORTEST_RAMP_S and change_mm_s > _LEAST_CHANGE * max(speed_mm_s, began_mm_s):
            self._rates_mm_s2[rising] = change_mm_s / (now_s - began_s)
