"""What every server on a plant's port does: it runs in a thread of its own, tries again, and says why it is down."""

import os
import threading
from abc import ABC, abstractmethod

from sorter.core.alarms import NO_PLANT_PORT, Alarm


class PortService(ABC):
    def __init__(self, table: str, address: str, port: int, retry_s: float) -> None:
        self._table, self._address, self._port, self._retry_s = table, address, port, retry_s
        self._alarms: list[Alarm] = []
        self._closed = threading.Event()

    def alarms(self) -> list[Alarm]:
        return self._alarms

    def close(self) -> None:
        self._closed.set()

    def _start(self) -> None:
        threading.Thread(target=self._run, name=self._table, daemon=True).start()

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                self._serve_until_closed()
            except OSError as error:
                problem = os.strerror(error.errno or 0)
                alarm = NO_PLANT_PORT(table=self._table, address=self._address, port=self._port, problem=problem)
                self._alarms = [alarm]
            self._closed.wait(self._retry_s)

    @abstractmethod
    def _serve_until_closed(self) -> None:
        """Clears the alarms once the port is open."""
