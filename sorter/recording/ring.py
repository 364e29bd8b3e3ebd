"""Ring buffers in shared memory. Each section has one writer, and nobody locks or waits.

The writer first says how far it is about to write. A reader that afterwards finds its entry within one turn of that
has read it undamaged. A checksum of the entry's start shows that its slot was not being written meanwhile.
"""

import mmap
import os
import struct
import zlib
from functools import cached_property
from typing import NamedTuple

from sorter.ipc.memory import Memory

_NUMBER = struct.Struct("q")
_SLOT = struct.Struct("5q")
"""An entry's first number, how many it has, and its place, length and checksum. A place counts on over all turns."""
_CHECKED_BYTES = 1024  # A checksum of a whole frame would cost more than copying it does.


class RingSection(NamedTuple):
    """The newest number, the place written to, a slot for each of the last entries, and their bytes."""

    start: int
    slots: int
    room: int

    @property
    def reached(self) -> int:
        return self.start + _NUMBER.size

    @property
    def first_slot(self) -> int:
        return self.start + 2 * _NUMBER.size

    @property
    def data(self) -> int:
        return self.first_slot + self.slots * _SLOT.size

    @property
    def end(self) -> int:
        return self.data + self.room


class RingEntry(NamedTuple):
    first: int
    """The lowest of its numbers."""
    content: bytes


class SharedRing(Memory):
    """A reader maps none of it. Whatever has been overwritten is None."""

    @cached_property
    def memory(self) -> memoryview:
        return memoryview(mmap.mmap(self.descriptor, 0))

    def put(self, section: RingSection, first: int, content: bytes | memoryview, count: int = 1) -> None:
        """One entry under `count` numbers, from `first` on."""
        place = self.reserve(section, len(content))
        self.write(section, place, content)
        slot = _SLOT.pack(first, count, place, len(content), _checksum(content, first + count))
        slots = slot * min(count, section.slots)
        self._write_round(section.first_slot, section.slots * _SLOT.size, first * _SLOT.size, slots)
        self._set_number(section.start, first + count - 1)

    def reserve(self, section: RingSection, length: int) -> int:
        """The place of the next bytes. Readers give up what was there."""
        place = self.next_place(section)
        self._set_number(section.reached, place + length)
        return place

    def next_place(self, section: RingSection) -> int:
        place: int = _NUMBER.unpack_from(self.memory, section.reached)[0]
        return place

    def write(self, section: RingSection, place: int, content: bytes | memoryview) -> None:
        """What is larger than the section is left out."""
        if len(content) <= section.room:
            self._write_round(section.data, section.room, place, content)

    def newest(self, section: RingSection) -> int:
        return self._number_at(section.start)

    def get(self, section: RingSection, number: int) -> bytes | None:
        entry = self.entry(section, number)
        return entry.content if entry else None

    def entry(self, section: RingSection, number: int) -> RingEntry | None:
        slot = os.pread(self.descriptor, _SLOT.size, section.first_slot + number % section.slots * _SLOT.size)
        first, count, place, length, checksum = _SLOT.unpack(slot)
        content = self.read(section, place, length) if first <= number < first + count else None
        if content is None or _checksum(content, first + count) != checksum:
            return None
        return RingEntry(first, content)

    def read(self, section: RingSection, place: int, length: int) -> bytes | None:
        if not 0 <= length <= section.room:
            return None
        offset = place % section.room
        content = os.pread(self.descriptor, min(length, section.room - offset), section.data + offset)
        if len(content) < length:
            content += os.pread(self.descriptor, length - len(content), section.data)
        is_overwritten = self._number_at(section.reached) - place > section.room
        return None if is_overwritten else content

    def _write_round(self, start: int, room: int, place: int, content: bytes | memoryview) -> None:
        offset = place % room
        fitting = min(len(content), room - offset)
        self.memory[start + offset : start + offset + fitting] = content[:fitting]
        if fitting < len(content):
            self.memory[start : start + len(content) - fitting] = content[fitting:]

    def _set_number(self, offset: int, number: int) -> None:
        self.memory[offset : offset + _NUMBER.size] = _NUMBER.pack(number)  # `pack_into` would write zeros first.

    def _number_at(self, offset: int) -> int:
        return int(_NUMBER.unpack(os.pread(self.descriptor, _NUMBER.size, offset))[0])


def _checksum(content: bytes | memoryview, seed: int) -> int:
    return zlib.crc32(content[:_CHECKED_BYTES], seed + len(content))
