"""Where on the belt a live line-scan camera's block lies."""

from sorter.camera.frames import Frame
from sorter.schedule.position import Track

_SLACK_MM = 3.0


class BlockPlacer:
    """With an encoder, every block is `length_mm` long. At a fixed line rate, every block lasts `duration_s`."""

    def __init__(self, length_mm: float, duration_s: float | None) -> None:
        self.length_mm, self.duration_s = length_mm, duration_s
        self.has_begun = False
        self._reached_mm: float | None = None

    def place(self, number: int, track: Track, host_s: float, is_last_line: bool) -> Frame:
        """`host_s` is when its first line was exposed, or its last."""
        at_mm, onward = track.at(host_s).belt_mm, -1 if is_last_line else 1
        length_mm = self.length_mm
        if self.duration_s:
            length_mm = onward * (track.at(host_s + onward * self.duration_s).belt_mm - at_mm)
        middle_mm = at_mm + onward * length_mm / 2
        self._reached_mm, self.has_begun = middle_mm + length_mm / 2, True
        return Frame(number, middle_mm, length_mm=length_mm)

    def follow_on(self, number: int, track: Track, now_s: float) -> Frame | None:
        """For a block that cannot be dated, as when the belt stood in the middle of it. It goes on from the last, if
        the belt is where that would put it."""
        reached_mm, self._reached_mm = self._reached_mm, None
        if self.duration_s or reached_mm is None or not track.knows(now_s):
            return None
        end_mm = reached_mm + self.length_mm
        if not -_SLACK_MM < track.at(now_s).belt_mm - end_mm < self.length_mm - _SLACK_MM:  # Or one may be missing.
            return None
        self._reached_mm = end_mm
        return Frame(number, end_mm - self.length_mm / 2, length_mm=self.length_mm)

    def interrupt(self) -> None:
        self._reached_mm = None
