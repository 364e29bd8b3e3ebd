"""Plays stored frames as an encoder-triggered camera would deliver them."""

from sorter.camera.frames import Frame, Stored
from sorter.schedule.position import Track

_MOVED_MM = 0.01


class Playback:
    exposure_s, tally, expose = 0.0, None, None

    def __init__(self, stored: Stored, lag_mm: float = 0) -> None:
        """A frame is delivered when the belt is `lag_mm` past its position."""
        self._lag_mm = lag_mm
        self.stored, self.format, self.pixels = stored, stored.format, stored.pixels
        self.release, self.close = stored.release, stored.close
        self._frames = stored.frames()
        self._next = next(self._frames, None)

    @property
    def exhausted(self) -> bool:
        return self._next is None

    def take(self, track: Track, now_s: float) -> Frame | None:
        frame, fix = self._next, track.latest
        if frame is None or fix is None or fix.belt_mm < max(frame.belt_mm + self._lag_mm, _MOVED_MM):
            return None
        self._next = next(self._frames, None)
        return frame
