"""The flights on the disk. They are numbered, since the wall clock cannot put them in order."""

import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sorter.core.alarms import TABLE

ASKED = "asked"
"""The cause of a flight that no fault called for."""

_NAME = re.compile(rf"(\d{{4,}})-({'|'.join([ASKED, *(alarm.code for alarm in TABLE)])})")


class Flight(NamedTuple):
    number: int
    folder: Path
    size_bytes: int


def flights_folder(data_dir: Path) -> Path:
    return data_dir / "flights"


def saved_flights(folder: Path) -> list[Flight]:
    """The oldest first. One that a person has renamed is not among them, and so is never removed."""
    flights = []
    for path in folder.iterdir() if folder.is_dir() else ():
        with suppress(OSError):  # It is being removed.
            if name := _NAME.fullmatch(path.name):
                size_bytes = sum(each.stat().st_size for each in path.rglob("*") if not each.is_dir())
                flights.append(Flight(int(name[1]), path, size_bytes))
    return sorted(flights)


def make_room(
    folder: Path, cause: str, needed_bytes: float, quota_bytes: float, free_bytes: float
) -> tuple[Path, float]:
    """Removes the oldest until another fits. Returns its folder, and how large it may grow."""
    flights = saved_flights(folder)
    number, used_bytes = flights[-1].number + 1 if flights else 1, sum(each.size_bytes for each in flights)
    if free_bytes + used_bytes >= needed_bytes:  # Or the old ones would be given up for nothing.
        quota_bytes = min(quota_bytes, free_bytes + used_bytes)
    while flights and used_bytes + needed_bytes > quota_bytes:
        oldest = flights.pop(0)
        shutil.rmtree(oldest.folder)
        used_bytes -= oldest.size_bytes
    return folder / f"{number:04}-{cause}", quota_bytes - used_bytes
