"""Sample images: a file for each row of `samples`, under a quota.

The files are not synced, which would delay the counts and wear the disk. `sweep` puts right what a power cut leaves.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path

_BLOCK_BYTES = 4096
_FILES_PER_FOLDER = 1000
_MOST_REMOVED_AT_ONCE = 200


def sample_path(folder: Path, id: int) -> Path:
    return folder / "samples" / str(id // _FILES_PER_FOLDER) / f"{id}.jpg"


def _on_disk(size_bytes: int) -> int:
    return -(-size_bytes // _BLOCK_BYTES) * _BLOCK_BYTES


class Samples:
    """Its methods run inside the caller's transaction. If that fails, make a new one."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database, self._folder = database, folder
        self.used_bytes = 0
        folders = {int(path.name) for path in folder.glob("samples/*") if path.name.isdecimal()}
        for id, size_bytes in database.execute("SELECT id, size_bytes FROM samples"):
            self.used_bytes += _on_disk(size_bytes)
            folders.add(id // _FILES_PER_FOLDER)
        self._unswept = sorted(folders)

    def allowance(self, quota_bytes: float, spare_bytes: float) -> float:
        """The quota, or less where the disk has only `spare_bytes` more to give. That may be negative."""
        return max(0, min(quota_bytes, self.used_bytes + spare_bytes))

    def add(self, id: int, jpeg: bytes, quota_bytes: float) -> bool:
        """Writes the file of a new row, or removes that row."""
        path, needed_bytes = sample_path(self._folder, id), _on_disk(len(jpeg))
        if needed_bytes <= quota_bytes:
            self.trim(quota_bytes - needed_bytes, before=id)
        self.used_bytes += needed_bytes
        with suppress(OSError):
            if self.used_bytes <= quota_bytes:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(jpeg)
                return True
        self._remove(id, len(jpeg))
        return False

    def trim(self, quota_bytes: float, before: int = 2**62) -> None:
        """Removes the oldest, a few at a call."""
        for _ in range(_MOST_REMOVED_AT_ONCE):
            query = "SELECT id, size_bytes FROM samples WHERE id < ? ORDER BY id LIMIT 1"
            if self.used_bytes <= quota_bytes or not (oldest := self._database.execute(query, (before,)).fetchone()):
                return
            self._remove(*oldest)

    def sweep(self) -> None:
        """In one folder a call, newest first: removes each row with no whole file, and each file with no row."""
        if not self._unswept:
            return
        first = self._unswept.pop() * _FILES_PER_FOLDER
        sizes = {}
        with suppress(OSError):
            for path in sample_path(self._folder, first).parent.glob("*.jpg"):
                sizes[path] = path.stat().st_size
        query = "SELECT id, size_bytes FROM samples WHERE id >= ? AND id < ?"
        for id, size_bytes in self._database.execute(query, (first, first + _FILES_PER_FOLDER)).fetchall():
            if sizes.pop(sample_path(self._folder, id), None) != size_bytes:
                self._remove(id, size_bytes)
        for path in sizes:
            _unlink(path)

    def _remove(self, id: int, size_bytes: int) -> None:
        _unlink(sample_path(self._folder, id))
        self._database.execute("DELETE FROM samples WHERE id = ?", (id,))
        self.used_bytes -= _on_disk(size_bytes)


def _unlink(path: Path) -> None:
    """Trouble with a sample must not hold up the counts."""
    with suppress(OSError):
        path.unlink()
    with suppress(OSError):
        path.parent.rmdir()
