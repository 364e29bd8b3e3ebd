"""Keeps the speed that a person has set, for the daemon's next start."""

import json
import logging
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from sorter.core.files import write_whole

_SAVED_WITHIN_S = 0.5

log = logging.getLogger("sorter")


class KeptSpeed:
    """It holds only beside the usual speed that it replaced, which is the recipe's or else the line file's.

    A thread writes it, as the supervisor must not wait for a disk.
    """

    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / "speed.json"
        self._kept: dict[str, object] = {}
        with suppress(OSError, ValueError, TypeError):
            self._kept = dict(json.loads(self._path.read_bytes()))
        self._unwritten: SimpleQueue[bytes | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write_all, name="speed", daemon=True)
        self._writer.start()

    def instead_of(self, usual_mm_s: float) -> float | None:
        set_mm_s = self._kept.get("set_mm_s")
        return set_mm_s if self._kept.get("usual_mm_s") == usual_mm_s and isinstance(set_mm_s, float) else None

    def keep(self, set_mm_s: float, usual_mm_s: float) -> None:
        kept: dict[str, object] = {"set_mm_s": float(set_mm_s), "usual_mm_s": usual_mm_s}
        if set_mm_s == usual_mm_s:
            kept = {}
        if kept != self._kept:
            self._kept = kept
            self._unwritten.put(json.dumps(kept).encode())

    def close(self) -> None:
        self._unwritten.put(None)
        self._writer.join(_SAVED_WITHIN_S)

    def _write_all(self) -> None:
        while (text := self._unwritten.get()) is not None:
            try:
                write_whole(self._path, text)
            except OSError as error:
                log.warning("%s cannot be saved: %s. A restart would lose the set speed.", self._path, error.strerror)
