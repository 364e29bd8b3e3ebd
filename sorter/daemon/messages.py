"""What the supervisor, control and vision tell each other."""

from dataclasses import dataclass, field

from sorter.core.alarms import Alarm
from sorter.core.counts import Counts
from sorter.core.items import Verdict
from sorter.core.status import View

VERDICTS_PER_MESSAGE = 200


@dataclass(frozen=True, slots=True)
class ControlStart:
    """Control may open the ports. It takes over from an earlier control process, if there was one."""

    counts: Counts
    set_speed_mm_s: float | None = None
    fault: Alarm | None = None
    valves_act: bool = True


@dataclass(frozen=True, slots=True)
class Halt:
    """Stop the line for a fault that another process found."""

    fault: Alarm


@dataclass(frozen=True, slots=True)
class ControlCommand:
    """A person's command: start, stop, drain, clean, reset or speed."""

    number: int
    verb: str
    speed_mm_s: float = 0.0


@dataclass(frozen=True, slots=True)
class VisionProgress:
    """Vision's loop is turning. The first one says that it is ready."""

    engine: str
    view: View
    alarms: list[Alarm] = field(default_factory=list)
    frames: dict[str, int] = field(default_factory=dict)
    engine_warning: str = ""
    set_aside: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ConsoleHeartbeat:
    """From the console, every second. `url` is None while it does not listen."""

    url: str | None
    port: int
    alarms: list[Alarm]


@dataclass(frozen=True, slots=True)
class NewLot:
    """To vision: a lot has begun, and so has its allowance of minor defects."""


@dataclass(frozen=True, slots=True)
class MergedVerdicts:
    """From control to the first camera's vision, for the item log."""

    verdicts: list[Verdict]


@dataclass(frozen=True, slots=True)
class Pulsed:
    """From vision to control: the tray or cup sensor took a frame here."""

    belt_mm: float
