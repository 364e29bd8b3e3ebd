"""What passes on the buses, as control tells it to whoever listens."""

from typing import NamedTuple

from sorter.devices.actuators.switching import Switching


class Traffic(NamedTuple):
    """One request, and all the bytes that came after it, with any echo. Stray bytes have no `request`.

    Times are the host's monotonic ones, and `belt_mm` is the belt's position as the request was sent.
    """

    bus: str
    sent_s: float
    ended_s: float
    request: bytes
    received: bytes
    problem: str
    belt_mm: float
    switching: Switching | None
