"""Virtual modules with digital outputs and inputs."""

import math
from collections.abc import Callable

from sorter.config.devices import FeederLevel
from sorter.virtual.devices.device import BAD_ADDRESS, BAD_FUNCTION, BAD_VALUE, ModbusException, ModbusSlave


class Analog(ModbusSlave):
    """One holding register that sets a level."""

    def __init__(self, wired: FeederLevel) -> None:
        self._wired, self.value = wired, wired.zero

    @property
    def share(self) -> float:
        return min(max((self.value - self._wired.zero) / (self._wired.full - self._wired.zero or 1), 0), 1)

    def takes(self, request: bytes) -> bool:
        return request[0] in (3, 6, 16) and request[1:3] == self._wired.address.to_bytes(2, "big")

    def read(self, function: int, address: int, now_s: float) -> int:
        return self.value if address == self._wired.address else super().read(function, address, now_s)

    def write_register(self, address: int, value: int, now_s: float) -> None:
        if address != self._wired.address:
            raise ModbusException(BAD_ADDRESS)
        self.value = value


class Coils(ModbusSlave):
    """`count` is how many outputs the line uses, and `address` is the line file's, for kinds that have no fixed map."""

    CHANNELS = FIRST_COIL = 0
    scan_s = 0.0
    """How often its outputs take up its coils. A pulse that lies between two scans is lost."""

    def __init__(self, count: int, address: int | None = None) -> None:
        self._first = self.FIRST_COIL if address is None else address
        self.coils = [False] * (self.CHANNELS or count)
        self._outputs, self._scans_s = list(self.coils), math.inf
        self.inputs: dict[int, bool] = {}
        self.wired_to: dict[int, Callable[[float, bool], None]] = {}
        self.analog: Analog | None = None

    def answer(self, request: bytes, now_s: float) -> bytes:
        if self.analog and self.analog.takes(request):
            return self.analog.answer(request, now_s)
        return super().answer(request, now_s)

    def _switch(self, first: int, values: list[bool], now_s: float) -> None:
        if first < 0 or first + len(values) > len(self.coils):
            raise ModbusException(BAD_ADDRESS)
        self._scan(now_s)
        self.coils[first : first + len(values)] = values
        self._scans_s = now_s + -now_s % self.scan_s if self.scan_s else now_s
        self._scan(now_s)

    def advance(self, now_s: float) -> None:
        super().advance(now_s)
        self._scan(now_s)

    def _scan(self, now_s: float) -> None:
        if now_s < self._scans_s:
            return
        for coil, on in enumerate(self.coils):
            if on != self._outputs[coil] and coil in self.wired_to:
                self.wired_to[coil](self._scans_s, on)
        self._outputs, self._scans_s = list(self.coils), math.inf

    def read(self, function: int, address: int, now_s: float) -> int:
        if function == 2:
            return self.inputs.get(address, False)
        if function != 1 or not 0 <= address - self._first < len(self.coils):
            raise ModbusException(BAD_ADDRESS)
        return self.coils[address - self._first]

    def write_coils(self, address: int, values: list[bool], now_s: float) -> None:
        self._switch(address - self._first, values, now_s)


class Register(Coils):
    def __init__(self, count: int, address: int | None = None) -> None:
        super().__init__(-(-count // 16) * 16, address)

    def read(self, function: int, address: int, now_s: float) -> int:
        if function != 3 or not 0 <= (first := 16 * (address - self._first)) < len(self.coils):
            raise ModbusException(BAD_ADDRESS)
        return sum(on << bit for bit, on in enumerate(self.coils[first : first + 16]))

    def write_coils(self, address: int, values: list[bool], now_s: float) -> None:
        raise ModbusException(BAD_FUNCTION)

    def write_register(self, address: int, value: int, now_s: float) -> None:
        self._switch(16 * (address - self._first), [bool(value >> bit & 1) for bit in range(16)], now_s)


class Waveshare(Coils):
    """It ignores a flash during another, and a plain write leaves a timer running. Neither is documented."""

    CHANNELS = 8

    def __init__(self, count: int, address: int | None = None) -> None:
        super().__init__(count, address)
        self._off_s: dict[int, float] = {}

    def write_coil(self, address: int, value: int, now_s: float) -> None:
        if not 0x200 <= address < 0x208:
            super().write_coil(address, value, now_s)
        elif not 1 <= value <= 0x7FFF:
            raise ModbusException(BAD_VALUE)
        elif (coil := address - 0x200) not in self._off_s:
            self._off_s[coil] = now_s + value / 10
            self._switch(coil, [True], now_s)

    def advance(self, now_s: float) -> None:
        for coil, off_s in list(self._off_s.items()):
            if off_s <= now_s:
                del self._off_s[coil]
                self._switch(coil, [False], off_s)
        super().advance(now_s)


class IcpDas(Coils):
    """Only the "host OK" feeds its watchdog. Once tripped, it acknowledges outputs and ignores them."""

    CHANNELS = 32
    INPUTS, SAFE_VALUES, ENABLED, TRIPPED, TENTHS = 32, 128, 260, 269, 488

    def __init__(self, count: int, address: int | None = None) -> None:
        super().__init__(count, address)
        self.parameters = {self.SAFE_VALUES + n: 0 for n in range(32)} | {self.ENABLED: 0, self.TENTHS: 0}
        self.parameter_writes = 0
        self.tripped = False

    def overhear(self, request: bytes, now_s: float) -> None:
        if request[0] in (3, 4) and request[1:3] == b"\x30\x38":
            self._feed(now_s)

    def _feed(self, now_s: float) -> None:
        self.trips_s = now_s + (self.parameters[self.ENABLED] * self.parameters[self.TENTHS] / 10 or math.inf)

    def lose_contact(self, now_s: float) -> None:
        self.tripped = True
        self._switch(0, [bool(self.parameters[self.SAFE_VALUES + n]) for n in range(32)], now_s)

    def read(self, function: int, address: int, now_s: float) -> int:
        if function <= 2 and 0 <= address - self.INPUTS < 32:
            return self.inputs.get(address - self.INPUTS, False)
        if function == 2:
            raise ModbusException(BAD_ADDRESS)
        if address in self.parameters and function == (3 if address == self.TENTHS else 1):
            return self.parameters[address]
        return self.tripped if (function, address) == (1, self.TRIPPED) else super().read(function, address, now_s)

    def write_coils(self, address: int, values: list[bool], now_s: float) -> None:
        if address == self.TRIPPED:
            self.tripped &= not values[0]
            self._feed(now_s)
        elif address in self.parameters and address != self.TENTHS:
            self._store(address, values[0], now_s)
        elif not self.tripped:
            super().write_coils(address, values, now_s)

    def write_register(self, address: int, value: int, now_s: float) -> None:
        if address != self.TENTHS:
            raise ModbusException(BAD_ADDRESS)
        self._store(address, value, now_s)

    def _store(self, address: int, value: int, now_s: float) -> None:
        self.parameters[address] = value
        self.parameter_writes += 1
        self._feed(now_s)


class Adam(Coils):
    """Its watchdog was set by hand, to `timeout_s`. Modbus can only read it."""

    CHANNELS, FIRST_COIL = 12, 16
    timeout_s = 1.0
    tripped = False

    def answer(self, request: bytes, now_s: float) -> bytes:
        self.trips_s = now_s + (self.timeout_s or math.inf)
        return super().answer(request, now_s)

    def lose_contact(self, now_s: float) -> None:
        self.tripped = True
        self._switch(0, [False] * self.CHANNELS, now_s)

    def read(self, function: int, address: int, now_s: float) -> int:
        if function == 3 and address in (214, 215):
            return bool(self.timeout_s) if address == 214 else self.tripped
        return super().read(2 if function == 1 and address < 8 else function, address, now_s)


class EightOutputAdam(Adam):
    CHANNELS = 8
