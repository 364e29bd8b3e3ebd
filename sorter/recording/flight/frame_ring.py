"""The ring that holds vision's last frames, and outlasts vision."""

import marshal
import os
from typing import Any

from sorter.ipc.memory import new_memory
from sorter.recording.ring import RingSection, SharedRing

_ENTRIES_KEPT = 2048
_EMPTY = RingSection(0, 2 * _ENTRIES_KEPT, 0)


class FrameRing(SharedRing):
    """An entry has a head of plain values, and a body of bytes."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor)
        self.room = os.fstat(descriptor).st_size - _EMPTY.end
        self._section = _EMPTY._replace(room=self.room)

    @staticmethod
    def create(room: int) -> "FrameRing":
        return FrameRing(new_memory("sorter-flight", _EMPTY.end + room))

    @property
    def last(self) -> int:
        return self.newest(self._section) // 2

    def numbers(self, last: int) -> range:
        """Of all that may still be there, up to this one."""
        return range(max(self.last - _ENTRIES_KEPT, 0) + 1, last + 1)

    def append(self, head: tuple[Any, ...], body: bytes | memoryview = b"") -> None:
        number = self.last + 1
        self.put(self._section, 2 * number - 1, marshal.dumps(head))
        self.put(self._section, 2 * number, body)

    def head(self, number: int) -> tuple[Any, ...] | None:
        packed = self.get(self._section, 2 * number - 1)
        return marshal.loads(packed) if packed else None

    def body(self, number: int) -> bytes | None:
        return self.get(self._section, 2 * number)
