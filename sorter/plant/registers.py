"""The line's points as the registers that a PLC reads."""

from collections.abc import Iterable

from sorter.core.line_status import LineStatus
from sorter.plant.points import DataPoint, Value

COMMAND = 100
"""Write a command here."""
RECIPE = 101
"""Write a recipe's number here, before the command `recipe` or with it."""
REGISTERS = 104
MAP_VERSION = 1

_FULL_WORD = 0xFFFF


def status_registers(status: LineStatus, points: Iterable[DataPoint]) -> bytes:
    """All before `COMMAND`, from one status, so that they agree with each other."""
    image = bytearray(MAP_VERSION.to_bytes(2, "big").ljust(2 * COMMAND, b"\0"))
    for point in points:
        if point.register is not None:
            for index, byte in enumerate(_encoded(point.read(status), point), 2 * point.register):
                image[index] |= byte
    return bytes(image)


def _encoded(value: Value, point: DataPoint) -> bytes:
    """One word stays at its largest value, which also stands for none. Two words wrap."""
    if isinstance(value, str):
        return value.encode()[: 2 * point.words].decode(errors="ignore").encode()
    number = _FULL_WORD if value is None else round(value * point.scale) << point.bit
    number = min(number, _FULL_WORD) if point.words == 1 else number % 2**32
    return number.to_bytes(2 * point.words, "big")
