"""The computer's heat, free space and wall clock, and what this process may do there."""

import ctypes
import os
import shutil
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from sorter.core.alarms import DISK_FILLING, DISK_FULL, HOT, Alarm
from sorter.core.errors import NO_ROOM

_WARN_WITHIN_C, _CLEAR_WITHIN_C = 5, 8
_LIMIT_WITHOUT_TRIPS_C = 100.0
_BELIEVABLE_C = (1, 200)  # A zone that is switched off reads -256, and an unused trip point 0 or a huge number.
_FULL_BYTES = 1 << 18
_TIME_ERROR = 5
_TIMEX_BYTES = 256
_libc = ctypes.CDLL(None)


class Heat:
    def __init__(self, zones: Path = Path("/sys/class/thermal")) -> None:
        self._limits_c = {zone: _limit_c(zone) for zone in zones.glob("thermal_zone*")}
        self._hot = False

    def readings(self) -> list[tuple[float, float, Path]]:
        """For each zone, how far it is below its limit, and its temperature."""
        return [
            (limit_c - now_c, now_c, zone)
            for zone, limit_c in self._limits_c.items()
            if (now_c := _celsius(zone / "temp"))
        ]

    def alarms(self) -> list[Alarm]:
        """For the zone that is nearest to its own limit."""
        readings = self.readings()
        self._hot = bool(readings) and min(readings)[0] <= (_CLEAR_WITHIN_C if self._hot else _WARN_WITHIN_C)
        if not self._hot:
            return []
        _, now_c, zone = min(readings)
        return [HOT(zone=_read(zone / "type") or zone.name, now_c=now_c, limit_c=self._limits_c[zone])]


def _limit_c(zone: Path) -> float:
    """Where it first slows or shuts down. An Orin's "passive" trip at 70 °C only says that it is hot to touch."""
    coolers: dict[str, set[str]] = {}
    for binding in zone.glob("cdev*_trip_point"):
        cooler = zone / binding.name.removesuffix("_trip_point") / "type"
        coolers.setdefault(f"trip_point_{_read(binding)}", set()).add(_read(cooler))
    limits_c = (
        _celsius(zone / f"{trip}_temp")
        for trip in (path.name.removesuffix("_type") for path in zone.glob("trip_point_*_type"))
        if _read(zone / f"{trip}_type") != "active" and coolers.get(trip) != {"hot-surface-alert"}
    )
    return min(filter(None, limits_c), default=_LIMIT_WITHOUT_TRIPS_C)


def _celsius(path: Path) -> float | None:
    with suppress(ValueError):
        if _BELIEVABLE_C[0] <= (value := int(_read(path)) / 1000) <= _BELIEVABLE_C[1]:
            return value
    return None


def _read(path: Path) -> str:
    try:
        with path.open("rb", buffering=0) as file:
            return (file.read(100) or b"").decode(errors="replace").strip()  # None where a zone answers EAGAIN.
    except OSError:
        return ""


class Disk:
    def __init__(self, folder: Path, min_free_bytes: float) -> None:
        self._folder, self._min_free_bytes = folder, min_free_bytes
        self._filling = False

    def spare_bytes(self) -> float:
        """What samples may still take. They give way well before the alarm, so they are never its cause."""
        free_bytes, low_bytes = self._space()
        return free_bytes - 2 * low_bytes

    def room_bytes(self) -> float:
        """What a recording may still take, short of the alarm."""
        free_bytes, low_bytes = self._space()
        return free_bytes - low_bytes

    def alarms(self) -> list[Alarm]:
        free_bytes, low_bytes = self._space()
        self._filling = free_bytes < low_bytes * (1.1 if self._filling else 1)
        if free_bytes < _FULL_BYTES:
            return [DISK_FULL(folder=self._folder)]
        return [DISK_FILLING(folder=self._folder, free_mb=free_bytes / 1e6)] if self._filling else []

    def refuses_more(self) -> bool:
        """Whether the files there cannot grow. SQLite calls a quota or a size limit an I/O error, like any other."""
        try:
            largest = max((path.stat().st_size for path in self._folder.iterdir() if path.is_file()), default=0)
            with tempfile.TemporaryFile(dir=self._folder) as probe:
                probe.seek(largest)
                probe.write(bytes(_FULL_BYTES))
        except OSError as error:
            return error.errno in NO_ROOM
        return False

    def _space(self) -> tuple[float, float]:
        """What is free, and what counts as low. A folder that cannot be reached has an alarm of its own."""
        for folder in (self._folder, *self._folder.parents):
            with suppress(OSError):
                usage = shutil.disk_usage(folder)
                return usage.free, min(self._min_free_bytes, usage.total / 10)
        raise AssertionError(f"{self._folder} is not an absolute path")


def sandbox(folder: Path) -> dict[str, object]:
    """This process's user, and whether it may save recipes and calibrations in the line's folder."""
    return {"uid": os.geteuid(), "saves": os.access(folder, os.W_OK)}


def wall_s() -> float:
    """For people to read. Nothing is ordered or timed by it."""
    return time.clock_gettime(time.CLOCK_REALTIME)


def clock_is_synchronised() -> bool | None:
    """As `timedatectl` tells it, whichever program keeps the time. None where a sandbox forbids asking."""
    state = _libc.adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES))
    return None if state < 0 else bool(state != _TIME_ERROR)


def wake_when_orphaned() -> None:
    """A process that was suspended goes on when its parent ends, and so can see that it has."""
    set_parent_death_signal = 1
    _libc.prctl(set_parent_death_signal, ctypes.c_ulong(signal.SIGCONT))
