"""What an outlet's valves, or its pushers, can do of the bursts that a pass asks for."""

import math
from itertools import accumulate, pairwise

from sorter.commission.calibrate.outlets.particle_filter import Burst
from sorter.config.devices import Outlet
from sorter.config.line import LineFile
from sorter.schedule.timetable import pulse_mm

_SPARE_S = 0.004
_MOST_OF_MAX_OPEN = 0.8
_MOST_STROKES = 40


class ValveTiming:
    """For one pass. `round_s` is how long the bus takes to write to each module once."""

    def __init__(self, config: LineFile, outlet: Outlet, round_s: float) -> None:
        self._config, self._outlet, self._round_s = config, outlet, round_s
        ends = list(accumulate((module.lanes for module in outlet.spread()), initial=0))
        self._modules = [range(*pair) for pair in pairwise(ends)]
        self._longest_s = _MOST_OF_MAX_OPEN * config.max_open_s(outlet, config.line.speed_mm_s)
        self._given: list[Burst] = []

    def for_new_pass(self) -> "ValveTiming":
        return ValveTiming(self._config, self._outlet, self._round_s)

    def fit(self, wanted: Burst, kept: float) -> list[Burst]:
        """One for each module, as they are not switched together. `kept` is 0 to hold the start, and 1 the end."""
        fitted = self._strokes(wanted, kept) if self._outlet.stroke_ms else self._pulse(wanted, kept)
        fitted = [each._replace(lanes=lanes) for each in fitted if (lanes := self._within_air_supply(each))]
        self._given += fitted
        return [
            each._replace(lanes=lanes)
            for each in fitted
            for module in self._modules
            if (lanes := range(max(each.lanes.start, module.start), min(each.lanes.stop, module.stop)))
        ]

    def _within_air_supply(self, burst: Burst) -> range:
        """The middle ones, if the supply cannot feed them all."""
        others = (each for each in self._given if each.on_mm < burst.off_mm and burst.on_mm < each.off_mm)
        in_use = {lane for each in others for lane in each.lanes}
        lanes = burst.lanes
        while lanes and len(in_use.union(lanes)) > (self._config.line.most_open_valves or math.inf):
            lanes = lanes[1:] if len(lanes) % 2 else lanes[:-1]
        return lanes

    def _pulse(self, wanted: Burst, kept: float) -> list[Burst]:
        _, on_mm, off_mm, speed_mm_s = wanted
        shortest_mm = pulse_mm(0, self._outlet, speed_mm_s, 0, self._round_s)
        lacks_mm = max(shortest_mm - (off_mm - on_mm), 0)
        on_mm, off_mm = on_mm - kept * lacks_mm, off_mm + (1 - kept) * lacks_mm
        since_mm, rest_mm = on_mm, self._rest_mm(speed_mm_s)
        for other in sorted(self._given, key=lambda each: -each.on_mm):
            if other.off_mm + rest_mm > since_mm:
                since_mm = min(since_mm, other.on_mm)
        off_mm = min(off_mm, since_mm + speed_mm_s * self._longest_s)
        return [wanted._replace(on_mm=on_mm, off_mm=off_mm)] if off_mm - on_mm > 0.99 * shortest_mm else []

    def _strokes(self, wanted: Burst, kept: float) -> list[Burst]:
        """A pusher cannot be held out, so it strikes as often as it can."""
        _, on_mm, off_mm, speed_mm_s = wanted
        stroke_mm = speed_mm_s * self._outlet.stroke_ms / 1000
        cycle_mm = stroke_mm + self._rest_mm(speed_mm_s)
        more = min(max(math.ceil((off_mm - on_mm - stroke_mm) / cycle_mm), 0), _MOST_STROKES)
        first_mm = on_mm + kept * (off_mm - on_mm - stroke_mm - more * cycle_mm)
        starts_mm = (first_mm + number * cycle_mm for number in range(more + 1))
        return [
            wanted._replace(on_mm=start_mm, off_mm=start_mm + stroke_mm)
            for start_mm in starts_mm
            if all(abs(start_mm - other.on_mm) >= cycle_mm for other in self._given)
        ]

    def _rest_mm(self, speed_mm_s: float) -> float:
        """The speed that a burst was planned for may be a little off."""
        outlet = self._outlet
        return 1.05 * speed_mm_s * (outlet.recovery_ms / 1000 + max(outlet.tail_s, 0) + self._round_s + _SPARE_S)
