"""A position source that is read over a bus."""

import random
from abc import abstractmethod
from collections.abc import Callable

from sorter.config.devices import DeviceConfig
from sorter.config.line import LineFile
from sorter.devices.bus_device import BusDevice
from sorter.devices.modbus.rtu import Request

_POLL_S, _UNEVEN_S = 0.01, 0.0045


class PolledDevice(BusDevice):
    def __init__(
        self, config: LineFile, title: str, device: DeviceConfig, poll: Request, on_jump: Callable[[], None]
    ) -> None:
        super().__init__(config, title, device)
        self.device, self.poll = self, poll
        self._on_jump, self._chance = on_jump, random.Random(0)
        self.slot_s = self._wire.slot_s(poll)
        self.patience_s = config.encoder.max_age_ms / 1000 / 6

    def advance(self, now_s: float, driven: bool) -> None:
        """Its replies move it."""

    def request(self, now_s: float, stands_until_s: float) -> Request:
        """The polls come unevenly, or they could keep step with the counter's refresh and hide how stale it is."""
        self.due_s = now_s + max(_POLL_S, 1.5 * self.slot_s) + self._chance.uniform(-_UNEVEN_S, _UNEVEN_S)
        return self.poll

    @abstractmethod
    def moves(self, before: bytes, after: bytes) -> bool:
        """From two replies, a moment apart."""
