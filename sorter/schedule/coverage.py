"""Which belt has been inspected. The rest is a gap, and is ejected on every lane."""

import math

_ROUNDING_MM = 1e-6
_PURGE_MARGIN_MM = 3.0


class Coverage:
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

    def covers(self, belt_mm: float) -> bool:
        return any(low <= belt_mm <= high for low, high in self._stretches)

    def next_gap(self, belt_mm: float) -> tuple[float, float]:
        """The first gap that ends after `belt_mm`, with a margin. There always is one: the belt to come."""
        start_mm, margin_mm = -math.inf, self._margin_mm + self.scatter_mm
        for low, high in self._stretches:
            if low + margin_mm > belt_mm:
                return start_mm, low + margin_mm
            start_mm = high - margin_mm
        return start_mm, math.inf
