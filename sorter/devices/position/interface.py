"""What control asks of whatever tells where the belt is."""

from typing import Protocol

from sorter.devices.position.polled import PolledDevice
from sorter.schedule.position import Motion


class PositionSource(Protocol):
    """It adds fixes to the track that it was given, and calls `on_jump` when those before cannot be placed."""

    @property
    def motion(self) -> Motion: ...

    @property
    def device(self) -> PolledDevice | None:
        """None if it is on no bus."""

    def advance(self, now_s: float, driven: bool) -> None:
        """At each step of control. The line is `driven` from a start until its product's supply has been stopped."""
