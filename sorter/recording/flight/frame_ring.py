"""Memory that holds vision's last entries, and outlasts vision. One process writes, and nobody locks or waits.

A checksum would cost more than copying a frame does. So the writer first says how far it is about to write, and a
reader that finds its entry within a whole turn of that afterwards has read it undamaged.
"""

import marshal
import os
import struct
from typing import Any

from sorter.ipc.memory import Memory, new_memory

_SLOTS = 2048
_NUMBER, _SLOT = struct.Struct("q"), struct.Struct("4q")
"""An entry's number, its place, and the lengths of its head and its body. A place counts on over all turns."""
_NEWEST, _REACHED, _FIRST_SLOT = 0, 8, 16
_DATA = _FIRST_SLOT + _SLOTS * _SLOT.size


class FrameRing(Memory):
    """An entry has a head of plain values, and a body of bytes. What has been overwritten is None."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor)
        self.room = os.fstat(descriptor).st_size - _DATA

    @staticmethod
    def create(room: int) -> "FrameRing":
        return FrameRing(new_memory("sorter-flight", _DATA + room))

    @property
    def newest(self) -> int:
        return self._number_at(_NEWEST)

    def numbers(self, newest: int) -> range:
        """Of all that may still be there, up to this one."""
        return range(max(self.newest - _SLOTS, 0) + 1, newest + 1)

    def put(self, head: tuple[Any, ...], body: bytes | memoryview = b"") -> None:
        packed, number, place = marshal.dumps(head), self.newest + 1, self._number_at(_REACHED)
        os.pwrite(self.descriptor, _NUMBER.pack(place + len(packed) + len(body)), _REACHED)
        if len(packed) + len(body) <= self.room:
            self._write(place, memoryview(packed))
            self._write(place + len(packed), memoryview(body))
        os.pwrite(self.descriptor, _SLOT.pack(number, place, len(packed), len(body)), _slot(number))
        os.pwrite(self.descriptor, _NUMBER.pack(number), _NEWEST)

    def head(self, number: int) -> tuple[Any, ...] | None:
        return marshal.loads(packed) if (packed := self._read(number, body=False)) else None

    def body(self, number: int) -> bytes | None:
        return self._read(number, body=True)

    def _write(self, place: int, data: memoryview) -> None:
        while data:
            written = os.pwrite(self.descriptor, data[: self.room - place % self.room], _DATA + place % self.room)
            place, data = place + written, data[written:]

    def _read(self, number: int, body: bool) -> bytes | None:
        slot = os.pread(self.descriptor, _SLOT.size, _slot(number))
        found, place, head_length, body_length = _SLOT.unpack(slot)
        if found != number:
            return None
        start, length = ((place + head_length) % self.room, body_length) if body else (place % self.room, head_length)
        data = os.pread(self.descriptor, length, _DATA + start)
        data += os.pread(self.descriptor, length - len(data), _DATA)
        whole = self._number_at(_REACHED) - place <= self.room
        return data if whole and slot == os.pread(self.descriptor, _SLOT.size, _slot(number)) else None

    def _number_at(self, offset: int) -> int:
        return int(_NUMBER.unpack(os.pread(self.descriptor, _NUMBER.size, offset))[0])


def _slot(number: int) -> int:
    return _FIRST_SLOT + number % _SLOTS * _SLOT.size
