"""What control is told of the camera, and what it tells of itself."""

from dataclasses import dataclass, field
from enum import Enum

from sorter.core.alarms import Alarm
from sorter.core.counts import Counts

CONTROL_SILENT_S = 0.5
"""After how long control is taken to have hung."""
VISION_SPEAKS_S = 0.05
"""How often vision tells control that it is between two looks."""


class State(str, Enum):
    CHECKING = "checking"
    STOPPED = "stopped"
    STARTING = "starting"
    RUNNING = "running"
    DRAINING = "draining"
    CLEANING = "cleaning"
    STOPPING = "stopping"
    FAULTED = "faulted"


@dataclass(frozen=True, slots=True)
class View:
    """The camera's field on the belt, and its timing. A time or a rate that is not known is zero."""

    width_mm: float
    length_mm: float
    exposure_s: float = 0.0
    frame_rate_hz: float = 0.0
    whole_frame_s: float = 0.0
    """How long the engine takes over a whole frame."""
    block_mm: float = 0.0
    """The belt in one block of a line-scan camera, whose view ends on the centre line. Zero for an area camera."""

    @property
    def ahead_mm(self) -> float:
        """How far before the centre line belt is sure to be in a frame. A block is sent only once it has passed."""
        return -self.block_mm if self.block_mm else self.length_mm / 2


@dataclass(frozen=True, slots=True)
class Timing:
    """From a frame's exposure until control has its verdicts, and from then until the first write could be due."""

    looks: int
    verdict_p99_ms: float
    verdict_max_ms: float
    margin_p1_ms: float
    margin_min_ms: float


@dataclass(frozen=True, slots=True)
class Status:
    """Control's whole state, with running totals, so that a dropped one loses nothing."""

    state: State
    fault: Alarm | None
    alarms: list[Alarm]
    counts: Counts
    set_speed_mm_s: float
    moving: bool = False
    """Whether the belt is driven, or has not yet come to rest."""
    belt_mm: float = 0.0
    speed_mm_s: float = 0.0
    limit: str | None = None
    """The name of the limit that holds the line below its set speed or its full feed."""
    allowed_speed_mm_s: float | None = None
    feed_percent: float | None = None
    load: float = 0.0
    covered_percent: float = 0.0
    valves_act: bool = True
    """False from the start of cleaning until the next start."""
    left_unsafe: list[str] = field(default_factory=list)
    """What could not be done as the line stopped, such as "stop the belt"."""
    timing: Timing | None = None
    stop_s: float = 0.0
    """The longest that the belt takes to stop."""
    at_risk_mm: float = 0.0
    """The belt that would pass unsorted if this computer failed now."""
    at_risk_mm_s: float = 0.0
    """And each second from then on, if nothing would stop it."""
