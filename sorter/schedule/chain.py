"""Counts trays or cups from their sensor's pulses. Position decides, so a pulse too many or too few shifts nothing."""

from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise

_IN_STEP = 0.15  # Of a pitch.
_MOST_STRETCH = 0.1
_REMEMBERED = 512
_SETTLED_PITCHES = 8


@dataclass
class Chain:
    nominal_mm: float
    pitch_mm: float = 0
    """As the encoder measures it lately."""
    pulses: deque[tuple[int, float]] = field(default_factory=deque)
    """The count and the position of each that was in step."""
    stray_mm: float | None = None

    def __post_init__(self) -> None:
        self.pitch_mm = self.pitch_mm or self.nominal_mm
        self.pulses = deque(self.pulses, _REMEMBERED)

    def pulse(self, belt_mm: float) -> int | None:
        """How many carriers have come since the last pulse in step: 0 for a bounce, and 2 after a missed one.

        None if it fits no carrier. Two such pulses in step with each other start the count again.
        """
        if not self.pulses:
            self.pulses.append((0, belt_mm))
            return 0
        steps = self._steps(self.pulses[-1][1], belt_mm)
        if steps is None:
            stray_mm, self.stray_mm = self.stray_mm, belt_mm
            steps = None if stray_mm is None else self._steps(stray_mm, belt_mm)
            if stray_mm is None or steps is None or steps < 1:
                return None
            self.pulses.clear()
            self.pulses.append((0, stray_mm))
        if steps < 1:  # A bounce, or a carrier that has rolled back and comes again.
            return 0
        self.stray_mm = None
        count = self.pulses[-1][0] + steps
        self.pulses.append((count, belt_mm))
        first, first_mm = self.pulses[0]
        if count - first >= _SETTLED_PITCHES:
            stretch = (belt_mm - first_mm) / (count - first) / self.nominal_mm - 1
            self.pitch_mm = self.nominal_mm * (1 + min(max(stretch, -_MOST_STRETCH), _MOST_STRETCH))
        return steps

    def _steps(self, from_mm: float, to_mm: float) -> int | None:
        steps = (to_mm - from_mm) / self.pitch_mm
        return round(steps) if abs(steps - round(steps)) <= _IN_STEP else None

    def span_mm(self, pitches: float) -> float:
        """How far the encoder has counted while the last `pitches` carriers came."""
        if not self.pulses:
            return pitches * self.pitch_mm
        last, last_mm = self.pulses[-1]
        wanted = last - pitches
        for (later, later_mm), (count, belt_mm) in pairwise(reversed(self.pulses)):
            if count <= wanted:
                return last_mm - belt_mm - (later_mm - belt_mm) * (wanted - count) / (later - count)
        first, first_mm = self.pulses[0]
        return last_mm - first_mm + (first - wanted) * self.pitch_mm
