"""The pieces that profiles are made of, and the request that each stands for."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field, model_validator

from sorter.config.devices import Word
from sorter.config.toml_file import Section, Text
from sorter.devices.modbus import rtu


class Write(Section):
    address: Word
    value: Word
    coil: bool = False
    pause_ms: float = Field(default=0, ge=0, le=500)

    def request(self, unit: int) -> rtu.Request:
        if self.coil:
            return rtu.write_one(unit, rtu.WRITE_COIL, self.address, rtu.COIL_ON if self.value else 0)
        return rtu.write_one(unit, rtu.WRITE_REGISTER, self.address, self.value)


class RegisterValue(Section):
    address: Word
    function: Literal[1, 2, 3, 4] = 3
    registers: Literal[1, 2] = 1
    low_word_first: bool = False
    low_byte_first: bool = False
    mask: int = Field(default=0xFFFF_FFFF, ge=1)

    def request(self, unit: int, offset: int = 0) -> rtu.Request:
        return rtu.read(unit, self.function, self.address + offset, self.registers)

    def value(self, data: bytes) -> int:
        if self.function <= rtu.READ_INPUTS:
            return data[0] & (1 << self.registers) - 1 & self.mask
        words = [data[at : at + 2][:: -1 if self.low_byte_first else 1] for at in range(0, len(data), 2)]
        return int.from_bytes(b"".join(words[:: -1 if self.low_word_first else 1]), "big") & self.mask


class SpeedRegister(RegisterValue):
    scale: float = Field(gt=0, description="the register's counts in one hertz or rpm")
    signed: bool = False

    def speed(self, data: bytes) -> float:
        count, wraps_at = self.value(data), 1 << 16 * self.registers
        return (count - wraps_at if self.signed and 2 * count >= wraps_at else count) / self.scale


class Ramp(RegisterValue):
    """The time in which a drive slows from its top speed to rest."""

    scale: float = Field(gt=0, description="the register's counts in one second")


class Setpoint(Section):
    address: Word
    scale: float = Field(default=0, gt=0)
    full_scale: int = Field(default=0, ge=1, le=0xFFFF)
    min: float = Field(default=0, ge=0)
    max: float = Field(default=0, gt=0)
    low_byte_first: bool = False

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
    """A stored parameter. With `per_coil`, there is one for each output, from `address` on."""

    per_coil: bool = False
    read_only: bool = False
    name: Text | None = None
    """As the keypad or the manual has it."""
    scale: float = Field(default=1, gt=0)
    """The register's counts in one of the keypad's units."""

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
    """How a device is made to act by itself when its master falls silent."""

    settings: list[Setting] = Field(min_length=1)
    by_hand: Text = Field(description="what a person must set if the device refuses")
    timeout_s: float = Field(default=1, gt=0, le=60)
    feed: RegisterValue | None = None
    tripped: RegisterValue | None = None
    clear: Write | None = None
