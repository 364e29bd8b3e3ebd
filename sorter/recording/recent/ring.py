"""Memory that vision and control fill, and others read. Nobody waits: a checksum shows what has been overwritten."""

import mmap
import os
import struct
import zlib
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from sorter.ipc.memory import Memory, new_memory

ITEMS_KEPT = 4096

_NUMBER, _MOMENT = struct.Struct("q"), struct.Struct("d")
_SLOT = struct.Struct("qIIQ")
"""An entry's number, offset, length and checksum."""
_WATCHED_FOR_S = 3.0


class RingSection(NamedTuple):
    """The newest number, a slot for each of the last entries, and their bytes. One thread writes to it."""

    start: int
    slots: int
    room: int

    def slot(self, number: int) -> int:
        return self.start + _NUMBER.size + number % self.slots * _SLOT.size

    @property
    def data(self) -> int:
        return self.start + _NUMBER.size + self.slots * _SLOT.size

    @property
    def end(self) -> int:
        return self.data + self.room


ITEMS = RingSection(_MOMENT.size, ITEMS_KEPT, 2 << 20)
TRIED = RingSection(ITEMS.end, ITEMS_KEPT, 1 << 20)
PICTURES = RingSection(TRIED.end, ITEMS_KEPT, 16 << 20)
REJECTS = RingSection(PICTURES.end, ITEMS_KEPT, 8 << 20)
"""The pictures of ejected items once more, where those of good product cannot push them out."""
LIVE = RingSection(REJECTS.end, 2, 1 << 20)
TRAFFIC = RingSection(LIVE.end, 8192, 768 << 10)
SWITCHES = RingSection(TRAFFIC.end, 4096, 512 << 10)
_END = SWITCHES.end


class Ring(Memory):
    """A reader maps none of it."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor)
        self._offsets: dict[RingSection, int] = {}

    @staticmethod
    def create(after_number: int) -> "Ring":
        ring = Ring(new_memory("sorter-recent", _END))
        os.posix_fallocate(ring.descriptor, 0, _END)
        os.pwrite(ring.descriptor, _NUMBER.pack(after_number), ITEMS.start)
        return ring

    @cached_property
    def _memory(self) -> mmap.mmap:
        return mmap.mmap(self.descriptor, _END)

    def put(self, shelf: RingSection, number: int, entry: bytes) -> None:
        self.put_all(shelf, number, (entry,))

    def put_all(self, shelf: RingSection, first: int, entries: Iterable[bytes]) -> None:
        """Numbered from `first` on. One that is empty, or would fill half the shelf, is left out."""
        memory, offset, newest = self._memory, self._offsets.get(shelf) or self._resume(shelf), None
        (start, slots, room), first_slot, data = shelf, shelf.slot(0), shelf.data
        for number, entry in enumerate(entries, first):
            if 0 < (length := len(entry)) <= room // 2:
                at = data if offset + length > data + room else offset
                memory[at : (offset := at + length)] = entry
                slot, newest = first_slot + number % slots * _SLOT.size, number
                _SLOT.pack_into(memory, slot, number, at, length, zlib.crc32(entry, number & 0xFFFFFFFF))
        if newest is not None:
            memory[start : start + _NUMBER.size] = _NUMBER.pack(newest)
        self._offsets[shelf] = offset

    def _resume(self, shelf: RingSection) -> int:
        """After the last entry of an earlier writer."""
        _, offset, length, _ = self._slot(shelf, self.newest(shelf))
        return max(offset + length, shelf.data)

    def _slot(self, shelf: RingSection, number: int) -> tuple[int, ...]:
        return _SLOT.unpack(os.pread(self.descriptor, _SLOT.size, shelf.slot(number)))

    def newest(self, shelf: RingSection) -> int:
        return int(_NUMBER.unpack(os.pread(self.descriptor, _NUMBER.size, shelf.start))[0])

    def get(self, shelf: RingSection, number: int) -> bytes | None:
        found, offset, length, checksum = self._slot(shelf, number)
        if found != number or not 0 < length <= shelf.room:
            return None
        entry = os.pread(self.descriptor, length, offset)
        return entry if zlib.crc32(entry, number & 0xFFFFFFFF) == checksum else None

    def watch(self, now_s: float) -> None:
        os.pwrite(self.descriptor, _MOMENT.pack(now_s + _WATCHED_FOR_S), 0)

    def is_watched(self, now_s: float) -> bool:
        return bool(now_s < _MOMENT.unpack_from(self._memory)[0])
