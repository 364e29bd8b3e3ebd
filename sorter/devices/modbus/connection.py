"""A bus's port, which opens again by itself after it was lost."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from sorter.config.wiring import Wiring
from sorter.core.errors import Fault
from sorter.devices.modbus.serial_port import SerialPort
from sorter.devices.modbus.tcp_port import TcpPort

_RETRY_S = 0.1

ResultT = TypeVar("ResultT")


class Connection:
    """Opening and closing can block, so after the first time a thread does both, and no other bus waits."""

    def __init__(self, config: Wiring, bus_name: str) -> None:
        self._config, self._bus_name = config, bus_name
        port = self._open()
        self.warnings = port.warnings()
        self.port: SerialPort | TcpPort | None = port
        """What to wait on. None while it is lost."""
        self._why_lost = ""
        self._closed = threading.Event()
        self._reopener: threading.Thread | None = None

    def _open(self) -> SerialPort | TcpPort:
        if address := self._config.buses[self._bus_name].tcp_address:
            return TcpPort(self._config, self._bus_name, address)
        return SerialPort(self._config, self._bus_name)

    def write(self, data: bytes) -> None:
        self._use(lambda port: port.write(data))

    def read(self) -> bytes:
        return self._use(lambda port: port.read())

    def _use(self, action: Callable[[SerialPort | TcpPort], ResultT]) -> ResultT:
        if (port := self.port) is None:
            raise OSError(self._why_lost)
        try:
            return action(port)
        except OSError as error:
            self.port, self._why_lost = None, str(error)
            self._reopener = threading.Thread(target=self._reopen, args=(port,), daemon=True)
            self._reopener.start()
            raise

    def _reopen(self, lost: SerialPort | TcpPort) -> None:
        lost.close()  # While it is open, an adapter that returns is given another name.
        while not self._closed.wait(_RETRY_S):
            with suppress(Fault):
                self.port = self._open()
                return

    def close(self) -> None:
        self._closed.set()
        if self._reopener:
            self._reopener.join()
        if self.port:
            self.port.close()
