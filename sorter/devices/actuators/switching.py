"""What the flight recorder keeps of a request to an actuator. It loads nothing heavy."""

from typing import NamedTuple


class Switching(NamedTuple):
    """What one request asked of one module of an outlet."""

    outlet: str
    first_lane: int
    lanes: int
    open: int
    """Bit n is lane `first_lane` + n."""
    item_mm: float
    """The `belt_mm` of whatever the air from this request meets, if the device acts at once."""
    speed_mm_s: float
    late_s: float
    purging: bool
    has_air: bool
