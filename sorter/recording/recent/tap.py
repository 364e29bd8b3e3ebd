"""Control's side of the ring: every request on every bus. Nothing here waits, and no other process is woken."""

from sorter.control.traffic import Traffic
from sorter.recording.recent.entries import pack_traffic
from sorter.recording.recent.ring import SWITCHES, TRAFFIC, Ring


class Tap:
    """Polls soon push all else out, so the requests that switch a valve, or may have failed to, are also kept apart."""

    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self._requests = ring.newest(TRAFFIC)
        self._switches = ring.newest(SWITCHES) + 1  # Positions count anew, which a gap in the numbers marks.
        self._last: dict[tuple[str, int], tuple[int, bool, str]] = {}

    def keep(self, traffic: Traffic) -> None:
        entry = pack_traffic(traffic)
        if traffic.request or traffic.received:  # Not what a valve board switched by itself.
            self._requests += 1
            self._ring.put(TRAFFIC, self._requests, entry)
        if switching := traffic.switching:
            module, now = (switching.outlet, switching.first_lane), (switching.open, switching.has_air, traffic.problem)
            if self._last.get(module) != now:
                self._last[module], self._switches = now, self._switches + 1
                self._ring.put(SWITCHES, self._switches, entry)
