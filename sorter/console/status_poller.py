"""Asks the daemon for its status on behalf of every client, so that twenty cost it no more than one."""

import logging
import math
import threading
import time
from collections.abc import Callable

from sorter.core.errors import Fault, InputError
from sorter.core.line_status import LineStatus

_EVERY_S = 0.25
_SOONEST_S = 0.05
_STALE_AFTER_S = 3.0

log = logging.getLogger("sorter")


class StatusPoller:
    def __init__(self, ask: Callable[[], LineStatus]) -> None:
        self._ask, self._wanted = ask, threading.Event()
        self._latest: tuple[float, LineStatus | None] = -math.inf, None
        self.listeners: list[Callable[[float, LineStatus], None]] = []
        """Each gets the monotonic time and every new status, in the poller's thread, and must not wait."""

    @property
    def status(self) -> LineStatus | None:
        """None while the daemon does not answer. It is shared, so leave it unchanged."""
        at_s, status = self._latest
        return status if time.monotonic() - at_s < _STALE_AFTER_S else None

    def poll_soon(self) -> None:
        self._wanted.set()

    def run(self) -> None:
        while True:
            self._wanted.clear()
            self.poll()
            time.sleep(_SOONEST_S)
            self._wanted.wait(_EVERY_S - _SOONEST_S)

    def poll(self) -> None:
        try:
            status = self._ask()
        except (Fault, InputError):
            return
        self._latest = (now_s := time.monotonic()), status
        for listener in list(self.listeners):
            try:
                listener(now_s, status)
            except Exception:
                log.exception("A listener to the status failed, and gets no more.")
                self.listeners.remove(listener)
