"""What control asks of whatever ejects."""

from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, Protocol

from sorter.config.devices import Outlet
from sorter.devices.actuators.switching import Switching
from sorter.devices.bus_device import BusDevice
from sorter.devices.modbus.master import Transaction
from sorter.schedule.position import Fix, Track
from sorter.schedule.timetable import Pulse, Timetable

LATE_S = 0.003
"""A reply that is later than usual by more than this may come from a device that acted late."""


class ValveMode(Enum):
    CLOSED = auto()
    TIMETABLE = auto()
    ALL_OPEN = auto()


class Switched(NamedTuple):
    """These lanes are known to have been open from `host_s`, or from up to `late_s` after it."""

    host_s: float
    late_s: float
    lanes: int


class Actuator(Protocol):
    """Neighbouring `lanes` of an outlet. It follows its `mode` and its `timetable`, and counts each item that passes.

    In a mask of lanes, bit 0 is the first of its own.
    """

    outlet: Outlet
    lanes: range
    mode: ValveMode
    confirmed_mode: ValveMode | None
    """The mode that the device is known to be in."""
    track: Track
    distance_mm: float
    """As the encoder counts it. That changes as a chain stretches."""
    aimed_mm_s: float
    room: Callable[[], float]
    """How many of its valves the air supply lets it open now."""
    step_s: float
    """The shortest time for which it can switch on."""
    open_lanes: int
    switched: deque[Switched]
    """The latest few. Whoever wants them takes them away."""
    purging_since_s: float
    purged_mm: float
    leaked_mm: float
    """Belt that passed while its purge had no air, or was not known to be open."""

    @property
    def device(self) -> BusDevice: ...

    @property
    def timetable(self) -> Timetable: ...

    @property
    def open_since_s(self) -> float:
        """Of the valve that has been open for longest."""

    def supply(self, has_air: bool) -> None: ...

    def at_nozzles(self, sent_s: float) -> Fix:
        """The belt that the air meets, if a request to open is sent at `sent_s`."""

    def has_begun(self, pulse: Pulse, host_s: float) -> bool:
        """Whether it had opened for this pulse by then, and not just for another on the same lanes."""

    def known_to_mm(self, now_s: float) -> float:
        """Whatever it has opened for the belt up to here has been in `switched`."""

    def switchings(self, outcome: Transaction) -> list[tuple[float, Switching]]:
        """What its device's last request made known, each with its time. The last is how that request left it."""
