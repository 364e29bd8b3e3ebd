"""Commands the drive, repeating each command until it is acknowledged, and reads its fault code."""

import math

from sorter.config.line import LineFile
from sorter.devices.bus_device import BusDevice
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.registers import Write
from sorter.devices.modbus.rtu import Request
from sorter.devices.profiles import DriveProfile

_POLL_S = 0.2
_RETRY_S = 0.02

OTHER_MAKE = "it lacks its profile's registers, so it may be another make and gets no command. Correct drive.profile"

_Command = tuple[Request, float]  # And the pause after it, in seconds.


class DriveDevice(BusDevice):
    patience_s = 0.03

    def __init__(self, config: LineFile, profile: DriveProfile) -> None:
        super().__init__(config, "the drive", config.drive)
        self._profile, self._top_speed = profile, profile.top_speed(config.drive)
        self._read_code = profile.fault.request(self.unit)
        self._read_flag = profile.tripped.request(self.unit) if profile.tripped else self._read_code
        self._poll = self._read_flag
        self.slot_s = self._wire.slot_s(profile.stop[0].request(self.unit))
        self.fault_code: int | None = None
        """Zero for no fault, and None until it has been read."""
        self._first_look = True
        self._recognised = False  # Guard: control's stop starts another drive.
        """The word that stops one make starts another, so no command goes out until it has answered a read."""
        self._speed = 0.0
        self._commands: list[_Command] = []
        self.stop()  # Guard: a start first stops the drive.

    @property
    def obeyed(self) -> bool:
        return not self._commands

    def start(self, speed: float) -> None:
        """`speed` is in hertz or rpm, as the drive is set."""
        self._speed = speed
        self._command([self._setpoint(speed), *self._writes(self._profile.start)])

    def set_speed(self, speed: float) -> None:
        if speed != self._speed:
            self._speed = speed
            self._command([*self._commands, self._setpoint(speed)])

    def stop(self) -> None:
        self._command(self._writes(self._profile.stop))

    def reset(self) -> None:
        """Stops first, so that a run command that the drive still holds cannot start it."""
        self._command(self._writes([*self._profile.stop, *self._profile.reset]))
        self.fault_code, self._poll = None, self._read_flag

    def _setpoint(self, speed: float) -> _Command:
        return self._profile.setpoint.request(self.unit, speed, self._top_speed), 0.0

    def _writes(self, writes: list[Write]) -> list[_Command]:
        return [(write.request(self.unit), write.pause_ms / 1000) for write in writes]

    def _command(self, commands: list[_Command]) -> None:
        self._commands, self.due_s = commands, -math.inf

    def request(self, now_s: float, stands_until_s: float) -> Request:
        return self._commands[0][0] if self._commands and self._recognised else self._poll

    def _take(self, outcome: Transaction) -> None:
        wait_s = 0.0
        if outcome.problem:
            wait_s = _RETRY_S
            if outcome.no_such_address and not self._recognised:
                self.problem = OTHER_MAKE
        elif not self._recognised:
            self._recognised = True
        elif self._commands:
            if outcome.request is self._commands[0][0]:
                wait_s = self._commands.pop(0)[1]
        elif outcome.request is self._poll:
            wait_s = _POLL_S if self._polled(outcome.data) else 0
        self.due_s = outcome.ended_s + wait_s

    def _polled(self, data: bytes) -> bool:
        """Returns whether the fault code is now known."""
        flag = self._profile.tripped
        if flag and self._poll is self._read_flag:
            if flag.value(data):
                self._poll = self._read_code
                return False
            code = 0
        else:
            code = self._profile.fault.value(data) or (-1 if flag else 0)
        self.fault_code, self._poll = code, self._read_flag
        first_look, self._first_look = self._first_look, False
        if first_look and code == self._profile.lost_contact_fault:
            self.reset()  # Its watchdog ran out after the last daemon had ended.
        return self.fault_code is not None
