"""What any process that runs control, the daemon's or a tool's, and its parent tell each other."""

from dataclasses import dataclass
from enum import Enum, auto

SUPERVISOR_SILENT_S = 2.0
"""After how long the parent is taken to have hung."""


class ProcessEvent(Enum):
    FILES_ARE_SOUND = auto()
    """From vision, before it opens its engine."""
    NEW_VISION = auto()
    """From vision to control, before its first stretch."""
    OPEN_ANEW = auto()
    """To vision: someone wants to record from the next look on."""
    ALIVE = auto()
    SHUT_DOWN = auto()
    AT_REST = auto()
    """Control's last message, when it has stopped the line itself."""


@dataclass(frozen=True, slots=True)
class CommandReply:
    number: int
    refusal: str


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning about how the line is set up."""

    text: str
