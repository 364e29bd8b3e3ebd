"""Ring buffers in shared memory. Each section has one writer, and nobody locks or waits.

The writer first says how far it is about to write. A reader that afterwards finds its entry within one turn of that
has read it undamaged. A checksum of the entry's start shows that its slot was not being written meanwhile.
"""

import mmap
import os
import struct
import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

from sorter.ipc.memory import Memory

_NUMBER = struct.Struct("q")
_SLOT = struct.Struct("4q")
"""An entry's number, place, length and checksum. A place counts on over all turns."""
_CHECKED_BYTES = 1024  # A checksum of a whole frame would cost more than copying it does.


class RingSection(NamedTuple):
    """The newest number, the place written to, a slot for each of the last entries, and their bytes."""

    start: int
    slots: int
    room: int

    @property
    def reached(self) -> int:
        return self.start + _NUMBER.size

    def slot(self, number: int) -> int:
        return self.start + 2 * _NUMBER.size + number % self.slots * _SLOT.size

    @property
    def data(self) -> int:
        return self.slot(0) + self.slots * _SLOT.size

    @property
    def end(self) -> int:
        return self.data + self.room


class Writable(Protocol):
    def __setitem__(self, where: slice, data: bytes | memoryview, /) -> None: ...


class SharedRing(Memory):
    """A reader maps none of it. An entry that has been overwritten is None."""

    @cached_property
    def _memory(self) -> Writable:
        return mmap.mmap(self.descriptor, 0)

    @cached_property
    def _places(self) -> dict[RingSection, int]:
        return {}

    def put(self, section: RingSection, number: int, entry: bytes) -> None:
        self.put_all(section, number, (entry,))

    def put_all(self, section: RingSection, first: int, entries: Sequence[bytes | memoryview]) -> None:
        """Numbered from `first` on. One that is larger than the section is left out, with all before it."""
        if not entries:
            return
        memory, room, data, first_slot = self._memory, section.room, section.data, section.slot(0)
        place = self._places.get(section) or self._number_at(section.reached)  # An earlier process may have written.
        self._places[section] = place + sum(map(len, entries))
        self._set_number(section.reached, self._places[section])
        for number, entry in enumerate(entries, first):
            length, offset = len(entry), place % room
            if offset + length <= room:
                memory[data + offset : data + offset + length] = entry
            elif length <= room:
                memory[data + offset : data + room] = entry[: room - offset]
                memory[data : data + offset + length - room] = entry[room - offset :]
            slot = first_slot + number % section.slots * _SLOT.size
            checksum = zlib.crc32(entry[:_CHECKED_BYTES], number + length)
            memory[slot : slot + _SLOT.size] = _SLOT.pack(number, place, length, checksum)
            place += length
        self._set_number(section.start, first + len(entries) - 1)

    def newest(self, section: RingSection) -> int:
        return self._number_at(section.start)

    def get(self, section: RingSection, number: int) -> bytes | None:
        found, place, length, checksum = _SLOT.unpack(os.pread(self.descriptor, _SLOT.size, section.slot(number)))
        if found != number or not 0 <= length <= section.room:
            return None
        offset = place % section.room
        entry = os.pread(self.descriptor, min(length, section.room - offset), section.data + offset)
        if len(entry) < length:
            entry += os.pread(self.descriptor, length - len(entry), section.data)
        overwritten = self._number_at(section.reached) - place > section.room
        if overwritten or zlib.crc32(entry[:_CHECKED_BYTES], number + length) != checksum:
            return None
        return entry

    def _number_at(self, offset: int) -> int:
        return int(_NUMBER.unpack(os.pread(self.descriptor, _NUMBER.size, offset))[0])

    def _set_number(self, offset: int, number: int) -> None:
        self._memory[offset : offset + _NUMBER.size] = _NUMBER.pack(number)
