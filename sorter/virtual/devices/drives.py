"""Virtual drives. Each reports its motor's speed, and knows nothing of the belt's slip."""

import math
from typing import ClassVar

from sorter.config.devices import Drive
from sorter.virtual.belt import Belt
from sorter.virtual.devices.device import BAD_ADDRESS, BAD_VALUE, ModbusException, ModbusSlave


class Motor(ModbusSlave):
    """A drive with stored parameters, and a watchdog that any request feeds."""

    FACTORY: ClassVar[dict[int, int]] = {}
    LOST_CONTACT = 0
    RAMP: ClassVar[dict[int, int]] = {}
    """The register of its deceleration time, with that one's counts in a second."""
    locked = False
    """By a password, so that its parameters cannot be written."""
    enabled = True
    """Its enable input. A run command outlasts a spell without it, so the belt then starts by itself."""

    def __init__(self, belt: Belt, wired: Drive) -> None:
        self._belt, self._wired = belt, wired
        self.running = False
        self.fault = self._last_fault = self._setpoint = self._control = 0
        self.parameters = dict(self.FACTORY)
        self.parameter_writes = 0
        self.ramp_s = 1.0
        """What it says when it is asked. The belt has the ramp itself."""

    def _registers(self, speed: float) -> dict[int, int]:
        """What can be read, at this speed in hertz or rpm."""
        raise NotImplementedError

    def _obey(self, address: int, value: int) -> None:
        raise NotImplementedError

    def _set_speed(self) -> float:
        raise NotImplementedError

    def _timeout_s(self) -> float:
        """Zero while its watchdog is off."""
        return 0

    def trip(self, code: int, now_s: float) -> None:
        self.fault, self._last_fault, self.running = code, code, False
        self._belt.drive(now_s, 0)

    def lose_contact(self, now_s: float) -> None:
        self.trip(self.fault or self.LOST_CONTACT, now_s)

    def answer(self, request: bytes, now_s: float) -> bytes:
        reply = super().answer(request, now_s)
        self.trips_s = now_s + (self._timeout_s() or math.inf)
        return reply

    def read(self, function: int, address: int, now_s: float) -> int:
        speed = self._belt.motor_mm_s(now_s) / self._wired.mm_s_per_unit
        ramp = {register: round(self.ramp_s * counts) for register, counts in self.RAMP.items()}
        registers = self.parameters | ramp | self._registers(speed)
        if function != 3 or address not in registers:
            raise ModbusException(BAD_ADDRESS)
        return registers[address] & 0xFFFF

    def write_register(self, address: int, value: int, now_s: float) -> None:
        if address in self.parameters:
            if self.locked:
                raise ModbusException(BAD_VALUE)
            self.parameters[address] = value
            self.parameter_writes += 1
            return
        self._obey(address, value)
        self.running &= not self.fault
        self.enable(now_s, self.enabled)

    def enable(self, now_s: float, on: bool) -> None:
        self.enabled = on
        self._belt.drive(now_s, on * self.running * self._set_speed() * self._wired.mm_s_per_unit)


class DeltaMs300(Motor):
    FACTORY: ClassVar = {0x0902: 3, 0x0903: 0}
    LOST_CONTACT = 58
    RAMP: ClassVar = {0x010D: 100}

    def _registers(self, speed: float) -> dict[int, int]:
        centihertz = round(abs(speed) * 100)
        status = (3 if self.running else 1 if centihertz else 0) | 1 << 8 | 1 << 10
        return {0x2001: self._setpoint, 0x2100: self.fault, 0x2101: status, 0x2102: self._setpoint, 0x2103: centihertz}

    def _obey(self, address: int, value: int) -> None:
        if address == 0x2000:
            self.running = {1: False, 2: True}.get(value & 3, self.running)
        elif address == 0x2001:
            self._setpoint = value
        elif address == 0x2002:
            self.fault = 0 if value & 2 else self.fault
        else:
            raise ModbusException(BAD_ADDRESS)

    def _set_speed(self) -> float:
        return self._setpoint / 100

    def _timeout_s(self) -> float:
        return self.parameters[0x0903] / 10 if self.parameters[0x0902] in (1, 2) else 0


class InovanceMd(Motor):
    FACTORY: ClassVar = {0xFD04: 0}
    LOST_CONTACT = 16
    RAMP: ClassVar = {0xF012: 10}

    def _registers(self, speed: float) -> dict[int, int]:
        return {0x3000: 1 if self.running else 3, 0x7000: round(abs(speed) * 100), 0x8000: self.fault}

    def _obey(self, address: int, value: int) -> None:
        if address == 0x1000 and value <= 10_000:
            self._setpoint = value
        elif address == 0x2000 and value in (1, 5, 6, 7):
            self.running = value == 1 or (value == 7 and self.running)
            self.fault = 0 if value == 7 else self.fault
        else:
            raise ModbusException(BAD_VALUE if address in (0x1000, 0x2000) else BAD_ADDRESS)

    def _set_speed(self) -> float:
        return self._setpoint / 10_000 * self._wired.full_scale

    def _timeout_s(self) -> float:
        return self.parameters[0xFD04] / 10


class _StateChart(Motor):
    """It runs only after a control word of 6 has made it ready, and resets on a rising bit 7."""

    _ready = False

    def _take_control(self, word: int, run_bits: int) -> None:
        if word & 0x80 and not self._control & 0x80:
            self.fault = 0
        self._ready = not self.fault and word & 6 == 6 and (self._ready or not word & 1)
        self._control, self.running = word, self._ready and word & run_bits == run_bits

    def trip(self, code: int, now_s: float) -> None:
        self._ready = False
        super().trip(code, now_s)

    def _status(self) -> int:
        return 0x08 if self.fault else 0x37 if self.running else 0x31 if self._ready else 0x40


class AbbAcs355(_StateChart):
    FACTORY: ClassVar = {3017: 0, 3018: 30}
    LOST_CONTACT = 28
    RAMP: ClassVar = {2202: 10}

    def _registers(self, speed: float) -> dict[int, int]:
        return {0: self._control, 1: self._setpoint, 3: self._status(), 102: round(speed * 10), 400: self._last_fault}

    def _obey(self, address: int, value: int) -> None:
        if address == 0:
            self._take_control(value, run_bits=0x6F)
        elif address == 1:
            self._setpoint = value
        else:
            raise ModbusException(BAD_ADDRESS)

    def _set_speed(self) -> float:
        return self._setpoint / 20_000 * self._wired.full_scale

    def _timeout_s(self) -> float:
        return self.parameters[3018] / 10 if self.parameters[3017] == 1 else 0


class SchneiderAtv(_StateChart):
    FACTORY: ClassVar = {6005: 100, 7010: 1}
    LOST_CONTACT = 5
    RAMP: ClassVar = {9002: 10}

    def _registers(self, speed: float) -> dict[int, int]:
        return {3201: self._status(), 7121: self._last_fault, 8602: self._setpoint, 8604: round(speed)}

    def _obey(self, address: int, value: int) -> None:
        if address == 8501:
            self._take_control(value, run_bits=0x0F)
        elif address == 8602:
            self._setpoint = value
        else:
            raise ModbusException(BAD_ADDRESS)

    def _set_speed(self) -> float:
        return self._setpoint

    def _timeout_s(self) -> float:
        return self.parameters[6005] / 10 if self.parameters[7010] else 0


class Bld510b(Motor):
    """On a motor with four poles."""

    def _registers(self, speed: float) -> dict[int, int]:
        return {0x8000: self._control, 0x8018: _swap(round(abs(speed) * 4 / 20)), 0x801B: self.fault << 8}

    def _obey(self, address: int, value: int) -> None:
        if address == 0x8000:
            self._control, self.running = value, value >> 8 == 0x09
            self.fault = self.fault if value & 0x100 else 0
        elif address == 0x8005:
            self._setpoint = _swap(value)
        else:
            raise ModbusException(BAD_ADDRESS)

    def _set_speed(self) -> float:
        return self._setpoint


def _swap(word: int) -> int:
    return word >> 8 | (word & 0xFF) << 8


class Starter:
    """A motor that no bus reaches."""

    def __init__(self, belt: Belt, speed_mm_s: float) -> None:
        self._belt, self._speed_mm_s = belt, speed_mm_s
        self.running, self.enabled = False, True

    def trip(self, code: int, now_s: float) -> None:
        self.switch(now_s, False)

    def switch(self, now_s: float, on: bool) -> None:
        self.running = on
        self.enable(now_s, self.enabled)

    def enable(self, now_s: float, on: bool) -> None:
        self.enabled = on
        self._belt.drive(now_s, on * self.running * self._speed_mm_s)


class Gravity(Starter):
    """Nothing stops what falls, so a chute is a belt that always runs. The permits only power its feeder."""

    def enable(self, now_s: float, on: bool) -> None:
        self.enabled = on

    def pull(self, now_s: float) -> None:
        if not self.running:
            self.running = True
            self._belt.drive(now_s, self._speed_mm_s)


DRIVES: dict[str, type[Motor]] = {
    "delta-ms300": DeltaMs300,
    "inovance-md": InovanceMd,
    "abb-acs355": AbbAcs355,
    "schneider-atv": SchneiderAtv,
    "bld-510b": Bld510b,
}
