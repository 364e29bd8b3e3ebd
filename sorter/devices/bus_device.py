"""A device as its bus sees it."""

import math
from abc import ABC, abstractmethod

from sorter.config.devices import DeviceConfig
from sorter.config.line import LineFile
from sorter.core.alarms import Alarm
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.rtu import Request, WireTime

_FAILURES_IN_A_ROW = 3


class BusDevice(ABC):
    slot_s: float
    """How long one of its requests holds the bus."""
    patience_s: float
    """How long a request that is due may give way to pulses."""

    def __init__(self, config: LineFile, title: str, device: DeviceConfig) -> None:
        self._wire = WireTime.of(config.buses[device.bus])
        self.title = f'{title} (unit {device.unit} on bus "{device.bus}")'
        self.bus, self.unit = device.bus, device.unit
        self.due_s = -math.inf
        self.forget()

    def forget(self) -> None:
        """Until it answers again, nothing is known of the device."""
        self.heard = False
        self.problem = ""
        self.refused = False
        self.fault: Alarm | None = None
        """What it has reported of itself."""
        self.failures = 0
        self.failing_since_s = math.inf

    @property
    def failing(self) -> bool:
        return self.failures >= _FAILURES_IN_A_ROW

    @abstractmethod
    def request(self, now_s: float, stands_until_s: float) -> Request:
        """What to send now. It may not get the bus again before `stands_until_s`."""

    @abstractmethod
    def _take(self, outcome: Transaction) -> None: ...

    def done(self, outcome: Transaction) -> None:
        self.problem, self.refused = outcome.problem, outcome.refused
        if outcome.problem:
            self.failures += 1
            self.failing_since_s = min(math.inf if outcome.doubtful else self.failing_since_s, outcome.acted_s)
        else:
            self.heard, self.failures, self.failing_since_s = True, 0, math.inf
        self._take(outcome)
