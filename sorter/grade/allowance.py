"""Sort to grade: a lot's accepted items earn room for minor defects. Nothing is borrowed from items still to come."""

import math
from collections import deque

_REMEMBERED = 10_000  # More minor defects than can lie between a camera and its bin.
_ROUNDING = 1e-9


class Allowance:
    def __init__(self) -> None:
        self._room = 0.0
        """In items."""
        self._passed_mm: deque[float] = deque(maxlen=_REMEMBERED)

    def state(self) -> dict[str, object]:
        return {"room": self._room, "passed_mm": list(self._passed_mm)}

    def restore(self, room: float, passed_mm: list[float]) -> None:
        self._room = float(room)
        self._passed_mm = deque(map(float, passed_mm), _REMEMBERED)

    def earn(self, share: float) -> None:
        self._room += share

    def admit(self, share: float, reserve: int, belt_mm: float) -> bool:
        """Whether a minor defect may ride on. If so, it is one of the accepted items too."""
        if self._room + share < 1 + reserve - _ROUNDING:
            return False
        self._room += share - 1
        self._passed_mm.append(belt_mm)
        return True

    def forfeit(self) -> None:
        """What was earned by one recipe says nothing of another's minor defects."""
        self._room = min(self._room, 0)

    def new_lot(self, in_bin_mm: float = math.inf) -> None:
        """Minor defects beyond `in_bin_mm` are still on the belt and may land in the new lot, so it pays too."""
        self._room = -sum(belt_mm > in_bin_mm for belt_mm in self._passed_mm)
