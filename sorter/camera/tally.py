"""Accounts for the frames that a camera should have delivered and did not."""

from dataclasses import dataclass

from sorter.core import alarms
from sorter.core.items import NotInspected

_TOP_SHORT_ID = 0xFFFF
_MOST_IGNORED_TRIGGERS = 0xFF


@dataclass
class FrameCounts:
    """Running totals."""

    received: int = 0
    lost: int = 0
    """Taken, but they never came."""
    damaged: int = 0
    stale: int = 0
    """Received, but out of order, frozen, or at a moment that is not known."""
    untaken: int = 0
    """Triggers that the camera ignored."""
    reconnects: int = 0

    @property
    def taken(self) -> int:
        return self.received + self.lost + self.damaged

    def lose(self, frames: int) -> NotInspected:
        self.lost += frames
        return lost_frames(f"{_count(frames, 'frame')} never came. Check the link's speed, or raise camera.buffers")

    def ignore(self, triggers: int) -> NotInspected:
        self.untaken += triggers
        return lost_frames(f"the camera ignored {_count(triggers, 'trigger')}. Check its wiring and its top rate")


def lost_frames(why: str) -> NotInspected:
    return NotInspected(alarms.LOST_FRAMES(why=why))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


class FrameIds:
    """GigE Vision's ids have 16 bits and go from 65535 to 1. Others have 64."""

    def __init__(self) -> None:
        self._last: int | None = None
        self._damaged = 0
        self._counting = False

    def damaged(self) -> None:
        """A frame came, and used an id that is not known."""
        self._damaged += 1

    def lost_before(self, frame_id: int | None) -> int | None:
        """How many frames are missing just before this one. None if it is a repeated or an earlier frame."""
        last, damaged = self._last, self._damaged
        self._last, self._damaged = frame_id, 0
        if last is None or frame_id is None or (frame_id == last and not self._counting):
            return 0  # Some producers give every frame the same id.
        self._counting = True
        step = frame_id - last
        if step < -_TOP_SHORT_ID // 2 and last <= _TOP_SHORT_ID:
            step += _TOP_SHORT_ID if frame_id else _TOP_SHORT_ID + 1
        return max(step - 1 - damaged, 0) if step > 0 else None


class Watermark:
    """Hikrobot's count of triggers, in a frame's first four bytes. Its byte order is not documented."""

    def __init__(self) -> None:
        self._last: tuple[bytes, int] | None = None

    def ignored(self, stamp: bytes, taken: int) -> int:
        """The triggers since the last stamp that gave no frame. `taken` is the running total of frames."""
        last, self._last = self._last, (stamp, taken)
        if last is None:
            return 0
        little = int.from_bytes(stamp, "little") - int.from_bytes(last[0], "little")
        big = int.from_bytes(stamp, "big") - int.from_bytes(last[0], "big")
        ignored = min(little % 2**32, big % 2**32) - (taken - last[1])
        return ignored if 0 < ignored <= _MOST_IGNORED_TRIGGERS else 0


class PulseCounter:
    """A counter of the trigger line's pulses, read now and then."""

    def __init__(self) -> None:
        self._last: int | None = None
        self._surplus = 0

    def ignored(self, pulses: int, taken: int) -> int:
        """Judges the reading before this one, since the frames of the latest pulses may still be on their way."""
        last, self._last = self._last, pulses
        if last is None or pulses < last:
            self._surplus = pulses - taken
            return 0
        ignored = max(last - taken - self._surplus, 0)
        self._surplus += ignored
        return ignored
