"""Keeps a triggered camera in step with the belt."""

from collections.abc import Callable

from sorter.camera.tally import FrameCounts
from sorter.core.items import NotInspected

_OVERDUE = 1.5


class Pace:
    """A frame is due every `pitch_mm` of new belt, if that is known.

    `demand` tells the device that one is due, and returns false while the device cannot take it.
    With `fires`, that call is the trigger. Without, something else should have triggered it already.
    """

    def __init__(self, pitch_mm: float | None, fires: bool, demand: Callable[[], bool], tally: FrameCounts) -> None:
        self._pitch_mm, self._fires, self._demand, self._tally = pitch_mm, fires, demand, tally
        self._due_mm: float | None = None
        self._farthest: tuple[float, int] | None = None

    def belt_at(self, belt_mm: float) -> None:
        if self._pitch_mm is None:
            return
        if self._due_mm is None:
            self._due_mm = belt_mm if self._fires else belt_mm + _OVERDUE * self._pitch_mm
        if belt_mm >= self._due_mm and self._demand():
            self._due_mm = belt_mm + self._pitch_mm

    def frame_at(self, belt_mm: float) -> NotInspected | None:
        """Tells of triggers since the last frame that the camera must have ignored."""
        if self._pitch_mm is None or self._fires:
            return None
        last_mm, taken = self._farthest or (belt_mm, self._tally.taken)
        self._farthest = max(belt_mm, last_mm), self._tally.taken
        self._due_mm = self._farthest[0] + _OVERDUE * self._pitch_mm
        ignored = round((belt_mm - last_mm) / self._pitch_mm) - (self._tally.taken - taken)
        # Guard: an ignored trigger shows in the belt's travel.
        return self._tally.ignore(ignored) if ignored > 0 else None
