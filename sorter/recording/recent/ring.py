"""The sections of the ring that vision and control fill, and others read."""

import os
import struct

from sorter.ipc.memory import new_memory
from sorter.recording.ring import RingSection, SharedRing

ITEMS_KEPT = 4096
NUMBERS_A_CAMERA = 10**15
"""Each camera has a ring, and an item's number says which. Eight fit in what JavaScript holds exactly."""

_MOMENT = struct.Struct("d")
_WATCHED_FOR_S = 3.0

ITEMS = RingSection(_MOMENT.size, ITEMS_KEPT, 2 << 20)
"""An entry holds all the items of one stretch, and says where their pictures are."""
TRIED = RingSection(ITEMS.end, ITEMS_KEPT, 1 << 20)
PICTURES = RingSection(TRIED.end, 0, 16 << 20)
REJECTS = RingSection(PICTURES.end, 0, 8 << 20)
"""The pictures of ejected items once more, where those of good product cannot push them out."""
LIVE = RingSection(REJECTS.end, 2, 1 << 20)
TRAFFIC = RingSection(LIVE.end, 8192, 768 << 10)
SWITCHES = RingSection(TRAFFIC.end, 4096, 512 << 10)


class Ring(SharedRing):
    @staticmethod
    def create(after_number: int) -> "Ring":
        ring = Ring(new_memory("sorter-recent", SWITCHES.end))
        os.posix_fallocate(ring.descriptor, 0, SWITCHES.end)
        os.pwrite(ring.descriptor, struct.pack("q", after_number), ITEMS.start)
        return ring

    def watch(self, now_s: float) -> None:
        os.pwrite(self.descriptor, _MOMENT.pack(now_s + _WATCHED_FOR_S), 0)

    def is_watched(self, now_s: float) -> bool:
        return bool(now_s < _MOMENT.unpack(os.pread(self.descriptor, _MOMENT.size, 0))[0])
