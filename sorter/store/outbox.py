"""What has been recorded and is not yet known to be on the disk. It is bounded, and owns up to what it drops."""

import pickle
from collections import deque

from sorter.store.events import Cut, Described, Dropped, Entry, Sample, Stamp

MOST_ENTRIES = 5000
MOST_BYTES = 8 << 20
_BATCH_BYTES = 120_000
_MOST_UNCONFIRMED = 200
_MOST_UNCONFIRMED_BYTES = 1 << 20
NEVER_DROPPED = (Cut, Described)

_Sized = tuple[Entry, int]


class Outbox:
    def __init__(self) -> None:
        self._events: deque[_Sized] = deque()
        self._samples: deque[_Sized] = deque()
        self._waiting_bytes = 0
        self._dropped = Dropped(0, 0)
        self._unconfirmed: deque[_Sized] = deque()
        """These have their place in the run's order, which tells a repeat from news, so they are never dropped."""
        self._confirmed = 0
        self.sent = 0
        self.vital = 0
        """How many it holds of those that are never dropped. Whoever puts them keeps this small."""

    @property
    def waiting(self) -> bool:
        """Whether there is more to send."""
        resend = self.sent < self._confirmed + len(self._unconfirmed)
        return bool(resend or self._events or self._samples or self._dropped != Dropped(0, 0))

    def put(self, entry: Entry) -> None:
        entry, size = _sized(entry)
        if size > _BATCH_BYTES:
            self._count_dropped(entry)
            return
        (self._samples if entry.kind is Sample else self._events).append((entry, size))
        self._waiting_bytes += size
        self.vital += entry.kind in NEVER_DROPPED
        while len(self._events) + len(self._samples) > MOST_ENTRIES or self._waiting_bytes > MOST_BYTES:
            queue = self._samples or self._events
            oldest = next((at for at, (each, _) in enumerate(queue) if each.kind not in NEVER_DROPPED), None)
            if oldest is None:
                return
            self._count_dropped(self._pop(queue, oldest)[0])

    def take(self, now: Stamp) -> list[Entry]:
        """The next entries to send, as many as one message holds."""
        self._admit(now)
        entries, room_bytes = [], _BATCH_BYTES
        for entry, size in list(self._unconfirmed)[self.sent - self._confirmed :]:
            if (room_bytes := room_bytes - size) < 0:
                break
            entries.append(entry)
        self.sent += len(entries)
        return entries

    def confirm(self, saved: int) -> None:
        """The run's first `saved` entries are on the disk."""
        while self._confirmed < saved:
            self.vital -= self._unconfirmed.popleft()[0].kind in NEVER_DROPPED
            self._confirmed += 1

    def rewind(self) -> None:
        """Whoever had the unconfirmed entries is gone."""
        self.sent = self._confirmed

    def drop_samples(self) -> None:
        """Those that still wait."""
        while self._samples:
            self._count_dropped(self._pop(self._samples)[0])

    def _admit(self, now: Stamp) -> None:
        held_bytes = sum(size for _, size in self._unconfirmed)
        while len(self._unconfirmed) < _MOST_UNCONFIRMED and held_bytes < _MOST_UNCONFIRMED_BYTES:
            if self._dropped != Dropped(0, 0):
                admitted, self._dropped = _sized(Entry.of(self._dropped, now)), Dropped(0, 0)
            elif self._events:
                admitted = self._pop(self._events)
            elif self._samples and self._has_room_for_samples(held_bytes):
                admitted = self._pop(self._samples)
            else:
                return
            self._unconfirmed.append(admitted)
            held_bytes += admitted[1]

    def _has_room_for_samples(self, held_bytes: int) -> bool:
        """While nothing is confirmed, they must leave room for the events that are still to come."""
        return len(self._unconfirmed) < _MOST_UNCONFIRMED / 4 and held_bytes < _MOST_UNCONFIRMED_BYTES / 2

    def _pop(self, queue: deque[_Sized], index: int = 0) -> _Sized:
        sized = queue[index]
        del queue[index]
        self._waiting_bytes -= sized[1]
        return sized

    def _count_dropped(self, entry: Entry) -> None:
        is_sample = entry.kind is Sample
        self._dropped = Dropped(self._dropped.events + (not is_sample), self._dropped.samples + is_sample)


def _sized(entry: Entry) -> _Sized:
    return entry, len(pickle.dumps(entry))
