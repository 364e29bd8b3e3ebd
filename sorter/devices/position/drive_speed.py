"""The position from the speed that the drive reports."""

from collections.abc import Callable

from sorter.config.line import LineFile
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.registers import SpeedRegister
from sorter.devices.position.polled import PolledDevice
from sorter.schedule.position import Reckoner, Track


class DriveSpeedPosition(PolledDevice):
    def __init__(self, config: LineFile, speed: SpeedRegister, track: Track, on_jump: Callable[[], None]) -> None:
        super().__init__(config, "the drive", config.drive, speed.request(config.drive.unit), on_jump)
        self._speed, self._mm_s_per_unit = speed, config.drive.mm_s_per_unit
        self.motion = Reckoner(track)

    def moves(self, before: bytes, after: bytes) -> bool:
        return self._speed.speed(after) != 0

    def _take(self, outcome: Transaction) -> None:
        if outcome.problem:
            return
        if self.motion.read(self._speed.speed(outcome.data) * self._mm_s_per_unit, outcome.acted_s):
            self._on_jump()
