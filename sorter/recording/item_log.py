"""The file of `sorter run --item-log`. Only a thread of its own touches the disk, so sorting never waits for it."""

import errno
import json
import os
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.errors import InputError
from sorter.core.items import Item, Place, Verdict

_MOST_WAITING = 20_000  # Verdicts.
_PATIENCE_S = 0.5
_STALLED_S = 3.0
_WRITE_EVERY_S = 0.05
_LINES_PER_WRITE = 32
_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EIO)


def item_id(place: Place) -> str:
    """Its place is what the live run and a replay agree on, so that is its name."""
    return f"{place.belt_mm:.1f}x{place.across_mm:.1f}"


def record_of(verdict: Verdict, first_piece: Place | None = None) -> dict[str, float | str | None]:
    return {"id": item_id(first_piece or verdict.place), **verdict.as_record(), "label": verdict.label}


def measures_of(item: Item | None) -> dict[str, Any]:
    """The fields of a record that say what was measured."""
    if not (item and item.measures):
        return {"measures": None, "colours": []}
    return {
        "measures": {name: round(value, 3) for name, value in item.measures._asdict().items()},
        "colours": [
            {"colour": colour, "spot_mm2": round(spot_mm2, 3), "share_percent": round(share_percent, 3)}
            for colour, spot_mm2, share_percent in item.colours
        ],
    }


class ItemLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._waiting: deque[tuple[Verdict, float]] = deque(maxlen=_MOST_WAITING)
        self._error = ""
        self._refused = False
        """The path is at fault, and not the disk."""
        self._turned_s = time.monotonic()
        self._opened, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._write_all, name="item log", daemon=True)
        self._thread.start()
        self._opened.wait(_PATIENCE_S)
        if self._refused:
            self.close()
            raise InputError(f"{path}: cannot be written: {self._error}. Choose another path.")

    def add(self, verdicts: list[Verdict]) -> None:
        """While the disk takes nothing, the oldest that wait are given up."""
        now_s = time.monotonic()
        self._waiting.extend((each, now_s) for each in verdicts if not each.continues)

    def warning(self, now_s: float) -> Alarm | None:
        why = self._error or ("the disk does not answer" if now_s - self._turned_s > _STALLED_S else "")
        return alarms.ITEM_LOG(path=self._path, why=why) if why else None

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_PATIENCE_S)

    def _write_all(self) -> None:
        descriptor, unwritten, last = None, b"", False
        while not last:
            last = self._closing.is_set()
            try:
                if descriptor is None:
                    descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
                # What a full disk cut short is finished first, so that every line is whole.
                while unwritten := unwritten or self._next_lines():
                    unwritten = unwritten[os.write(descriptor, unwritten) :]
                    self._turned_s = time.monotonic()
                self._error = ""
            except OSError as error:
                self._error = str(error.strerror)
                self._refused = descriptor is None and error.errno not in _OF_THE_DISK
            self._turned_s = time.monotonic()
            self._opened.set()
            self._closing.wait(_WRITE_EVERY_S)
        if descriptor is not None:
            os.close(descriptor)

    def _next_lines(self) -> bytes:
        """A few at a time, since vision waits for the interpreter meanwhile."""
        due = (self._waiting.popleft() for _ in range(min(len(self._waiting), _LINES_PER_WRITE)))
        lines = (json.dumps(record_of(verdict) | {"decided_s": round(at_s, 5)}) + "\n" for verdict, at_s in due)
        return "".join(lines).encode()
