"""What the devices and their inputs have against running."""

import math
from collections import deque
from itertools import repeat

from sorter.config.line import LineFile
from sorter.control.line_devices import LineDevices
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.counts import Counts
from sorter.devices.signals import InputDevice

SILENT_S = 0.3
WHEN_OFF = {
    "emergency-stop": alarms.EMERGENCY_STOP,
    "air": alarms.LOW_AIR,
    "bin": alarms.BIN_FULL,
    "permit": alarms.INPUT_OFF,
}
_COUNTED_LATE_S = 0.15  # An ejection is counted at the write that follows it.


class Interlocks:
    def __init__(self, config: LineFile, devices: LineDevices, counts: Counts) -> None:
        self._config, self._devices = config, devices
        self._inputs = [each for means in WHEN_OFF for each in devices.inputs if each.wired.means == means]
        self._air = [each for each in self._inputs if each.wired.means == "air"]
        self._sensors = [_Confirmation(each, counts) for each in devices.inputs if each.wired.means == "confirm"]
        self._slowest_mm_s = math.inf

    @property
    def has_air(self) -> bool:
        return all(each.on for each in self._air)

    def inputs_off(self) -> list[Alarm]:
        return [_when_off(each) for each in self._inputs if each.is_off]

    def first_off(self, cleaning: bool = False) -> Alarm | None:
        """Air and bins are often taken away for cleaning."""
        for each in self._inputs:
            if each.is_off and not (cleaning and each.wired.means in ("air", "bin")):
                return _when_off(each)
        return None

    def device_fault(self, now_s: float) -> Alarm | None:
        for device in self._devices.needed:
            if device.fault:
                return device.fault
            if device.failing and now_s - device.failing_since_s > SILENT_S:
                alarm = alarms.DEVICE_REFUSES if device.refused else alarms.NO_CONTACT
                return alarm(device=device.title, problem=device.problem)
        for watchdog in self._devices.watchdogs:
            if watchdog.tripped:
                return alarms.WATCHDOG(device=watchdog.title)
        drive = self._devices.drive
        if drive and drive.fault_code:
            return alarms.DRIVE(code=drive.fault_code)
        return None

    def unconfirmed(self, now_s: float) -> Alarm | None:
        first = None
        for sensor in self._sensors:
            alarm = sensor.step(now_s)
            first = first or alarm
        return first

    def open_too_long(self, now_s: float, speed_mm_s: float) -> Alarm | None:
        """A purge that began on a slow belt keeps the time that it was given."""
        opened = any(each.open_since_s < math.inf for each in self._devices.actuators)
        self._slowest_mm_s = min(speed_mm_s, self._slowest_mm_s if opened else math.inf)
        for actuator in self._devices.actuators if opened else ():
            # Guard: a long purge stops the belt.
            if now_s - actuator.open_since_s > self._config.max_open_s(actuator.outlet, self._slowest_mm_s):
                alarm = alarms.LONG_PURGE if actuator.purging_since_s < math.inf else alarms.LONG_OPEN
                return alarm(device=actuator.device.title)
        return None


def _when_off(each: InputDevice) -> Alarm:
    return WHEN_OFF[each.wired.means](device=each.title)


class _Confirmation:
    """A sensor in an outlet's chute. It cannot tell neighbours apart, so any sighting confirms all that are due."""

    def __init__(self, sensor: InputDevice, counts: Counts) -> None:
        assert sensor.wired.outlet
        self._sensor, self._counts, self._outlet = sensor, counts, sensor.wired.outlet
        self._ejected = counts.ejected[self._outlet]
        self._awaited: deque[float] = deque()
        self._unseen = 0
        counts.confirmed.setdefault(self._outlet, 0)

    def step(self, now_s: float) -> Alarm | None:
        wired, ejected = self._sensor.wired, self._counts.ejected[self._outlet]
        self._awaited.extend(repeat(now_s, ejected - self._ejected))
        self._ejected = ejected
        while self._awaited:
            if self._sensor.seen_s >= self._awaited[0] - _COUNTED_LATE_S:
                self._counts.confirmed[self._outlet] += 1
                self._unseen = 0
            elif now_s - self._awaited[0] > wired.within_ms / 1000:
                self._unseen += 1
            else:
                break
            self._awaited.popleft()
        if self._unseen < wired.misses_in_a_row:
            return None
        unseen, self._unseen = self._unseen, 0
        return alarms.UNCONFIRMED(count=unseen, device=self._sensor.title)
