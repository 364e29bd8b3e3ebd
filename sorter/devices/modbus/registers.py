"""The pieces that profiles are made of, and the request that each stands for."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field, model_validator

from sorter.config.devices import Word
from sorter.config.toml_file import Section, Text
from sorter.devices.modbus import rtu


class Write(Section):
    address: Word
    """The register's or the coil's address."""
    value: Word
    """The value to write."""
    coil: bool = False
    """Whether it is a coil, and not a holding register."""
    pause_ms: float = Field(default=0, ge=0, le=500)
    """The pause before the next write."""

    def request(self, unit: int) -> rtu.Request:
        if self.coil:
            return rtu.write_one(unit, rtu.WRITE_COIL, self.address, rtu.COIL_ON if self.value else 0)
        return rtu.write_one(unit, rtu.WRITE_REGISTER, self.address, self.value)


class RegisterValue(Section):
    address: Word
    """The address to read."""
    function: Literal[1, 2, 3, 4] = 3
    """The Modbus function: 1 for coils, 2 for discrete inputs, 3 for holding registers, or 4 for input registers."""
    registers: Literal[1, 2] = 1
    """The number of registers that the value takes."""
    low_word_first: bool = False
    """Whether the first of two registers holds the low word."""
    low_byte_first: bool = False
    """Whether each register's bytes are swapped."""
    mask: int = Field(default=0xFFFF_FFFF, ge=1)
    """The bits that count, such as `0x00FF`."""

    def request(self, unit: int, offset: int = 0) -> rtu.Request:
        return rtu.read(unit, self.function, self.address + offset, self.registers)

    def value(self, data: bytes) -> int:
        if self.function <= rtu.READ_INPUTS:
            return data[0] & (1 << self.registers) - 1 & self.mask
        words = [data[at : at + 2][:: -1 if self.low_byte_first else 1] for at in range(0, len(data), 2)]
        return int.from_bytes(b"".join(words[:: -1 if self.low_word_first else 1]), "big") & self.mask


class SpeedRegister(RegisterValue):
    scale: float = Field(gt=0)
    """The register's counts in one hertz or rpm."""
    signed: bool = False
    """Whether the value can be negative."""

    def speed(self, data: bytes) -> float:
        count, wraps_at = self.value(data), 1 << 16 * self.registers
        return (count - wraps_at if self.signed and 2 * count >= wraps_at else count) / self.scale


class Ramp(RegisterValue):
    """The time in which a drive slows from its top speed to rest."""

    scale: float = Field(gt=0)
    """The register's counts in one second."""


class Setpoint(Section):
    """Give either `scale` and `max`, or `full_scale`."""

    address: Word
    """The register's address."""
    scale: float = Field(default=0, gt=0)
    """The register's counts in one hertz or rpm."""
    full_scale: int = Field(default=0, ge=1, le=0xFFFF)
    """The register's value at 100 %, for a drive that is set in per cent."""
    min: float = Field(default=0, ge=0)
    """The lowest speed to set, in hertz or rpm."""
    max: float = Field(default=0, gt=0)
    """The highest speed to set, in hertz or rpm."""
    low_byte_first: bool = False
    """Whether the register's bytes are swapped."""

    @model_validator(mode="after")
    def _has_one_scale(self) -> "Setpoint":
        if bool(self.scale) == bool(self.full_scale) or bool(self.scale) != bool(self.max):
            raise ValueError("give either `scale` and `max`, or `full_scale` for a drive that is set in per cent")
        if self.scale * self.max > 0xFFFF:
            raise ValueError("`max` times `scale` does not fit in a register. Lower one of them")
        return self

    def request(self, unit: int, speed: float, top_speed: float) -> rtu.Request:
        value = round(min(max(speed, self.min), top_speed) * (self.scale or self.full_scale / top_speed))
        if self.low_byte_first:
            value = int.from_bytes(value.to_bytes(2, "little"), "big")
        return rtu.write_one(unit, rtu.WRITE_REGISTER, self.address, value)

    def speed(self, value: int, top_speed: float) -> float:
        """What a request with this value asks for."""
        if self.low_byte_first:
            value = int.from_bytes(value.to_bytes(2, "little"), "big")
        return value / (self.scale or self.full_scale / top_speed)


class Setting(Write):
    """A stored parameter. It is read at each start and written only if it differs, which spares the device's EEPROM."""

    per_coil: bool = False
    """Whether there is one for each output, from `address` on."""
    read_only: bool = False
    """Whether it is only checked, and never written."""
    name: Text | None = None
    """The parameter's name on the keypad or in the manual, for messages."""
    scale: float = Field(default=1, gt=0)
    """The register's counts in one of the keypad's units, for messages."""

    def title(self, address: int) -> str:
        return f"parameter {self.name}" if self.name else f"address {address}"

    def mismatch(self, address: int, value: int) -> str:
        return f"{self.title(address)} holds {value / self.scale:g}, not {self.value / self.scale:g}"

    def each(self, coils: Sequence[int]) -> list[tuple[RegisterValue, Write]]:
        function: Literal[1, 3] = 1 if self.coil else 3
        return [
            (
                RegisterValue(address=address, function=function),
                Write(address=address, value=self.value, coil=self.coil),
            )
            for offset in (coils if self.per_coil else [0])
            if (address := self.address + offset) <= 0xFFFF
        ]


class Watchdog(Section):
    """A device that refuses its settings gives a warning, and the line still runs."""

    settings: list[Setting] = Field(min_length=1)
    """The parameters that switch the watchdog on, in order."""
    by_hand: Text
    """What a person must set if the device refuses."""
    timeout_s: float = Field(default=1, gt=0, le=60)
    """How long the device waits, with those settings, before it acts."""
    feed: RegisterValue | None = None
    """A read that keeps the watchdog from tripping. It is sent to every unit four times a second."""
    tripped: RegisterValue | None = None
    """A value that is 0 unless the watchdog has tripped."""
    clear: Write | None = None
    """The write that clears a trip."""
