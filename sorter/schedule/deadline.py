"""How near an outlet may be to the camera: a verdict takes time, and the belt moves meanwhile."""

from sorter.config.devices import Outlet

MOST_OF_A_VIEW = 0.8
"""How far apart two frames may be, since they must overlap by an item's length."""

_HALF_A_PULSE_MM = 10.0
_ITEM_ROOM_MM = 30.0  # An item must be wholly in view, with a frame's step to spare, before it is judged.


def lead_mm(outlet: Outlet, speed_mm_s: float, verdict_ms: float) -> float:
    """How far past the image's centre line an item may get before work on its verdict must start."""
    delay_ms = verdict_ms + outlet.scan_ms + outlet.response_ms
    return outlet.distance_mm - _HALF_A_PULSE_MM - speed_mm_s * delay_ms / 1000


def spare_mm(outlet: Outlet, ahead_mm: float, speed_mm_s: float, verdict_ms: float) -> float:
    """How much nearer the outlet could be. Below zero, verdicts come too late."""
    return lead_mm(outlet, speed_mm_s, verdict_ms) + ahead_mm - _ITEM_ROOM_MM
