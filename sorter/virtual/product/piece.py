"""An item on the virtual line, and what became of it."""

import math
from dataclasses import dataclass

from sorter.virtual.product.flaws import CarriedItem


@dataclass(slots=True)
class Piece:
    """An item as the virtual line knows it. `belongs_in` and `landed_in` are None for the belt's end."""

    belt_mm: float
    across_mm: float
    radius_mm: float
    belongs_in: str | None
    cutout: int | None = 0
    """None for a stone."""
    angle: float = 0.0
    landed_in: str | None = None
    passed: bool = False
    pulse_error_mm: float | None = None
    passed_s: float = math.inf
    back: int | None = None
    """On a chute, the cut-out of its other side."""
    one_sided: bool = False
    """It is a reject, and one of its sides looks sound."""
    load: CarriedItem | None = None
    """In place of a cut-out, on trays and rollers."""
    purged: bool = False
    """It was removed while every lane blew."""
    slower_by: float = 0.0
    """On a chute, how much longer than most it takes from the image's centre line to an outlet, as a share."""
