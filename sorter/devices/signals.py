"""Digital inputs, and the outputs that are not valves."""

import math
from collections.abc import Callable

from sorter.config.devices import DeviceConfig, FeederConfig, Input, Signal
from sorter.config.line import LineFile
from sorter.devices.bus_device import BusDevice
from sorter.devices.modbus import rtu
from sorter.devices.modbus.master import Transaction
from sorter.devices.outputs import OutputImage
from sorter.devices.profiles import OutputsProfile

_POLL_S, _SENSOR_POLL_S = 0.1, 0.025
READ_WITHIN_S = 1.5 * _POLL_S
HEARTBEAT_RELAY_S = 1.0
"""How long the timer relay that a heartbeat holds is taken to wait."""
_REFRESH_S = 0.25
_STUCK_S = 30.0


class InputDevice(BusDevice):
    def __init__(self, config: LineFile, wired: Input, profile: OutputsProfile) -> None:
        super().__init__(config, f'input "{wired.name}"', wired)
        self.wired = wired
        self._poll = profile.read(wired)
        self._poll_s = _SENSOR_POLL_S if wired.means == "confirm" else _POLL_S
        self.slot_s, self.patience_s = self._wire.slot_s(self._poll), self._poll_s / 2
        self.on = False
        self.seen_s = self._off_s = -math.inf
        """When it was last on, unless it has been on for so long that it must be stuck."""

    @property
    def is_off(self) -> bool:
        return self.heard and not self.on

    def request(self, now_s: float, stands_until_s: float) -> rtu.Request:
        self.due_s = now_s + self._poll_s
        return self._poll

    def _take(self, outcome: Transaction) -> None:
        if not outcome.problem:
            self.on = bool(outcome.data[0] & 1) != self.wired.inverted
            if not self.on:
                self._off_s = outcome.acted_s
            elif outcome.acted_s - self._off_s < _STUCK_S:
                self.seen_s = outcome.acted_s


class OutputDevice(BusDevice):
    """Holds a coil or a register at a value, and writes it again now and then."""

    patience_s = _POLL_S

    def __init__(
        self, config: LineFile, title: str, device: DeviceConfig, write: Callable[[float], rtu.Request]
    ) -> None:
        super().__init__(config, title, device)
        self._write = write
        self.slot_s = self._wire.slot_s(write(0))
        self._wanted = self._writing = 0.0
        self._written: float | None = None

    @staticmethod
    def for_coil(config: LineFile, wired: Signal | FeederConfig, image: OutputImage) -> "OutputDevice":
        return OutputDevice(config, wired.title, wired, lambda on: image.write(wired.coils, bool(on)))

    @staticmethod
    def for_level(config: LineFile, feeder: FeederConfig) -> "OutputDevice":
        """Its value is the share of the full feed rate."""
        level = feeder.level
        assert level

        def write(share: float) -> rtu.Request:
            value = round(level.zero + share * (level.full - level.zero))
            return rtu.write_one(level.unit, rtu.WRITE_REGISTER, level.address, value)

        return OutputDevice(config, "the feeder's level", feeder.model_copy(update={"unit": level.unit}), write)

    @property
    def obeyed(self) -> bool:
        return self._written == self._wanted

    def show(self, value: float) -> None:
        if value != self._wanted:
            self._wanted, self.due_s = value, -math.inf

    def request(self, now_s: float, stands_until_s: float) -> rtu.Request:
        self._writing, self._written, self.due_s = self._wanted, None, now_s + _REFRESH_S
        return self._write(self._wanted)

    def _take(self, outcome: Transaction) -> None:
        self._written = None if outcome.problem else self._writing
        if outcome.problem:
            self.due_s = outcome.ended_s
