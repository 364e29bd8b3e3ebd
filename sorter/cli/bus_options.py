"""What the bus commands' command lines share."""

import re
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.core.errors import InputError

if TYPE_CHECKING:
    from sorter.commission.bus.target import BusTarget


class Parity(str, Enum):
    none = "none"
    even = "even"
    odd = "odd"


BusName = Annotated[str | None, typer.Option("--bus", metavar="NAME", help="One of the line file's buses.")]
Port = Annotated[str | None, typer.Option(metavar="PATH", help="A serial port or tcp://HOST. It needs no line file.")]
Baud = Annotated[int | None, typer.Option(metavar="N", help="Default: the line file's, or 9600.")]
Parities = Annotated[Parity | None, typer.Option(help="Default: the line file's, or none.")]
Units = Annotated[str, typer.Option(metavar="LIST", help="Only these units, such as 1-8,32.", show_default=False)]


def number(text: str, what: str, least: int = 0, most: int = 0xFFFF) -> int:
    with suppress(ValueError):
        value = int(text, 16 if text.lower().startswith("0x") else 10)
        if least <= value <= most:
            return value
    raise InputError(f'"{text}" is no {what}. Give a whole number from {least} to {most}, in decimal or after 0x.')


def numbers(text: str, what: str, least: int, most: int) -> list[int]:
    """From a list such as "1-8,32"."""
    chosen: list[int] = []
    for part in re.split(r"[,\s]+", text.strip(", ")) if text else ():
        first, last = (number(each, what, least, most) for each in (part.split("-", 1) * 2)[:2])
        chosen += range(first, last + 1) if first <= last else range(first, last - 1, -1)
    return list(dict.fromkeys(chosen))


def pointed_at(config: Path, bus: str | None, port: str | None, baud: int | None, parity: Parity | None) -> "BusTarget":
    from sorter.commission.bus.target import find_target

    return find_target(config, bus, port, baud, parity.value if parity else None)
