"""The belt's true motion."""

import math
from bisect import bisect_right

from sorter.virtual.effects import CLEAN, Effects

_MEMORY_S = 10.0


class Belt:
    """It ramps to each speed that it is driven at, less its slip, and wanders as its `effects` say."""

    def __init__(self, ramp_mm_s2: float = 1500, slip: float = 0.03, effects: Effects = CLEAN) -> None:
        self.speeds_up_mm_s2 = self.slows_mm_s2 = ramp_mm_s2
        self.slip, self.effects = slip, effects
        self._ramps = [(-1e9, 0.0, 0.0, 0.0, ramp_mm_s2)]  # Start time, position, speed, target speed, and rate.
        self._driven_mm_s = 0.0
        self._jammed = False

    def jam(self, now_s: float, on: bool) -> None:
        self._jammed = on
        self.drive(now_s, self._driven_mm_s)

    def motor_mm_s(self, now_s: float) -> float:
        """The speed that the motor would give with no slip. Under a jammed belt, it turns on."""
        return self._driven_mm_s if self._jammed else self.at(now_s)[1] / (1 - self.slip)

    def drive(self, now_s: float, speed_mm_s: float) -> None:
        now_s, self._driven_mm_s = max(now_s, self._ramps[-1][0]), speed_mm_s
        belt_mm, now_mm_s = self.at(now_s)
        target_mm_s = 0 if self._jammed else speed_mm_s * (1 - self.slip)
        rate_mm_s2 = self.speeds_up_mm_s2 if abs(target_mm_s) > abs(now_mm_s) else self.slows_mm_s2
        self._ramps.append((now_s, belt_mm, now_mm_s, target_mm_s, rate_mm_s2))
        while self._ramps[1][0] < now_s - _MEMORY_S:
            del self._ramps[0]

    def at(self, time_s: float) -> tuple[float, float]:
        """Position and speed."""
        start_s, belt_mm, speed, target, rate = self._ramps[max(bisect_right(self._ramps, (time_s, math.inf)) - 1, 0)]
        ramping_s, reached = abs(target - speed) / rate, target
        if time_s - start_s < ramping_s:
            ramping_s = time_s - start_s
            reached = speed + math.copysign(rate * ramping_s, target - speed)
        return belt_mm + (speed + reached) / 2 * ramping_s + target * (time_s - start_s - ramping_s), reached
