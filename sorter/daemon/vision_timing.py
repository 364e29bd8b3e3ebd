"""How fast vision and its camera are found to be, which control sets the belt's speed by."""

import time
from dataclasses import replace

from sorter.core.status import View
from sorter.ipc.link import Link

_RATE_OVER_S = 2.0
_OVERLOADED_FOR_S, _CATCHES_UP_S = 5.0, 0.5


class VisionTiming:
    def __init__(self, control: Link, view: View) -> None:
        self._control, self.view = control, view
        self._counted_from = time.monotonic(), 0
        self._turned_s = time.monotonic()
        self.inspection_began_s = self.overloaded_until_s = 0.0

    def update(self, **changes: float) -> None:
        self.view = replace(self.view, **changes)
        self._control.send(self.view, wait=True)

    def count_frames(self, now_s: float, taken: int) -> None:
        """Keeps the best that a free-running camera has done, since it gives fewer frames while vision is busy."""
        since_s, before = self._counted_from
        if now_s - since_s >= _RATE_OVER_S:
            self._counted_from = now_s, taken
            rate_hz = (taken - before) / (now_s - since_s)
            if rate_hz > self.view.frame_rate_hz:
                self.update(frame_rate_hz=rate_hz)

    def turned(self, now_s: float, speed_mm_s: float) -> None:
        """At each turn of the loop. After one in which a whole view went by, vision is behind, and not its camera."""
        if now_s - self._turned_s > self.view.length_mm / speed_mm_s:
            self.overloaded_until_s = max(self.overloaded_until_s, now_s + _CATCHES_UP_S)
        self._turned_s = now_s

    def is_overloaded(self, speed_mm_s: float) -> bool:
        """Whether the engine has lately been so slow that a whole frame would cost belt, or pass for a hang."""
        now_s = time.monotonic()
        longest_s = max(1.5 * self.view.whole_frame_s, self.view.length_mm / speed_mm_s / 4)
        if now_s - self.inspection_began_s > longest_s:
            self.overloaded_until_s = now_s + _OVERLOADED_FOR_S
        return now_s < self.overloaded_until_s
