"""The requests that switch a module's outputs."""

from collections.abc import Sequence

from sorter.config.devices import OutputsConfig
from sorter.config.line import LineFile
from sorter.devices.modbus import rtu
from sorter.devices.profiles import OutputsProfile, Profiles


class OutputImage:
    """What was last asked of each output of one module. A write can reach past its own coils, and repeats the rest."""

    def __init__(self, device: OutputsConfig, profile: OutputsProfile) -> None:
        self.device, self.profile = device, profile
        self.address = profile.address if device.address is None else device.address
        self.bits = 0

    def note(self, coils: Sequence[int], on: int) -> None:
        """Bit n of `on` is the state of `coils[n]`."""
        for n, coil in enumerate(coils):
            self.bits = self.bits & ~(1 << coil) | (on >> n & 1) << coil

    def write(self, coils: Sequence[int], on: int) -> rtu.Request:
        self.note(coils, on)
        unit, low, high = self.device.unit, min(coils), max(coils)
        if self.profile.method == "register":
            words = [self.bits >> 16 * n & 0xFFFF for n in range(low // 16, high // 16 + 1)]
            if len(words) == 1:
                return rtu.write_one(unit, rtu.WRITE_REGISTER, self.address + low // 16, words[0])
            return rtu.write_registers(unit, self.address + low // 16, words)
        if self.profile.all_at_once:
            if low == high:
                return rtu.write_one(unit, rtu.WRITE_COIL, self.address + low, rtu.COIL_ON if on else 0)
            low, high = 0, self.profile.channels - 1
        count = high - low + 1
        return rtu.write_coils(unit, self.address + low, count, self.bits >> low & (1 << count) - 1)

    def start_timer(self, coil: int, steps: int) -> rtu.Request:
        """On now, and off by the module's own clock."""
        assert self.profile.timer
        self.note([coil], 1)
        return rtu.write_one(self.device.unit, rtu.WRITE_COIL, self.profile.timer.address + coil, steps)

    def read_back(self) -> rtu.Request:
        return rtu.read(self.device.unit, rtu.READ_COILS, self.address, self.profile.channels)


def output_images(config: LineFile, profiles: Profiles) -> dict[tuple[str, int], OutputImage]:
    """By bus and unit."""
    return {(each.bus, each.unit): OutputImage(each, profiles.modules[each.profile]) for _, each in config.outputs}
