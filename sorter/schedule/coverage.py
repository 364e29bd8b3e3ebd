"""Which belt each camera has inspected. The rest is a gap, and is ejected on that camera's lanes."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_ROUNDING_MM = 1e-6
_PURGE_MARGIN_MM = 3.0


class CameraCoverage:
    def __init__(self, position_error_mm: float = 0) -> None:
        self._margin_mm = _PURGE_MARGIN_MM + position_error_mm
        self.scatter_mm = 0.0
        """What the devices' timing adds to the margin, at the present speed."""
        self._stretches: list[tuple[float, float]] = []
        self._void_until_mm = -math.inf

    def add(self, from_mm: float, to_mm: float) -> None:
        from_mm = max(from_mm, self._void_until_mm)
        if to_mm <= from_mm:
            return
        apart = []
        for low, high in self._stretches:
            if high < from_mm - _ROUNDING_MM or low > to_mm + _ROUNDING_MM:
                apart.append((low, high))
            else:
                from_mm, to_mm = min(from_mm, low), max(to_mm, high)
        self._stretches = sorted([*apart, (from_mm, to_mm)])

    def void(self, until_mm: float) -> None:
        """Withdraws all that was said, or will be said, of the belt before `until_mm`."""
        self._void_until_mm = until_mm
        self._stretches = [(max(low, until_mm), high) for low, high in self._stretches if high > until_mm]

    def forget(self, before_mm: float) -> None:
        while len(self._stretches) > 1 and self._stretches[0][1] < before_mm:
            del self._stretches[0]

    def next_gap(self, belt_mm: float) -> tuple[float, float]:
        """The first gap that ends after `belt_mm`, with a margin. There always is one: the belt to come."""
        start_mm, margin_mm = -math.inf, self._margin_mm + self.scatter_mm
        for low, high in self._stretches:
            if low + margin_mm > belt_mm:
                return start_mm, low + margin_mm
            start_mm = high - margin_mm
        return start_mm, math.inf

    def gaps(self, from_mm: float, to_mm: float) -> Iterator[tuple[float, float]]:
        """Those that have a part between, in order and apart."""
        while from_mm < to_mm:
            low_mm, high_mm = self.next_gap(from_mm)
            if low_mm < to_mm:
                yield max(low_mm, from_mm), high_mm
            from_mm = high_mm


class LaneCoverage(NamedTuple):
    """A camera, and a bit for each of an actuator's lanes that is purged where it has a gap."""

    lanes: int
    camera: CameraCoverage


class Coverage:
    """A lane is clear only where every camera that sees it has looked. One that no camera sees needs them all."""

    def __init__(self, lanes_by_camera: Sequence[range], position_error_mm: float) -> None:
        self._lanes_by_camera = lanes_by_camera
        self.cameras = [CameraCoverage(position_error_mm) for _ in lanes_by_camera]

    def of_lanes(self, lanes: range) -> list[LaneCoverage]:
        unseen = set(lanes).difference(*self._lanes_by_camera)
        found = []
        for seen, camera in zip(self._lanes_by_camera, self.cameras, strict=True):
            mask = sum(1 << bit for bit, lane in enumerate(lanes) if lane in seen or lane in unseen)
            if mask:
                found.append(LaneCoverage(mask, camera))
        return found
