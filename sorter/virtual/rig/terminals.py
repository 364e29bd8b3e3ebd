"""Puts a rig's wires where its line file says: on pseudo-terminals, or on this computer's own TCP ports."""

import os
import select
import socket
import termios
import time
import tty
from contextlib import suppress
from pathlib import Path

from sorter.config.line import LineFile
from sorter.devices.modbus.rtu import crc
from sorter.devices.modbus.tcp_port import from_tcp, to_tcp
from sorter.virtual.rig.rig import Rig
from sorter.virtual.rig.wire import SerialSetting

_LOOPBACK = "127.0.0.1"
_BAUDS = {code: int(name[1:]) for name, code in vars(termios).items() if name[0] == "B" and name[1:].isdigit()}
_UNCODED_BAUD = 128_000


def free_address() -> str:
    with socket.create_server((_LOOPBACK, 0)) as server:
        return f"tcp://{_LOOPBACK}:{server.getsockname()[1]}"


class _Terminal:
    def __init__(self, path: Path) -> None:
        self._end, self._far_end = os.openpty()  # The far end is held open, so that a daemon can come and go.
        tty.setraw(self._far_end)
        os.set_blocking(self._end, False)
        self._path = path
        path.symlink_to(os.ttyname(self._far_end))

    def fileno(self) -> int:
        return self._end

    def sent_as(self, usual: SerialSetting) -> SerialSetting:
        """How the master has set the port. A baud rate that has no code of its own passes for any such."""
        _, _, flags, _, _, speed, _ = attributes = termios.tcgetattr(self._far_end)
        if flags & termios.CLOCAL:  # Opening with parity fails unless it changes something, so leave it this to set.
            attributes[2] &= ~termios.CLOCAL
            termios.tcsetattr(self._far_end, termios.TCSANOW, attributes)
        uncoded = usual.baud if usual.baud not in _BAUDS.values() else _UNCODED_BAUD
        return SerialSetting(_BAUDS.get(speed) or uncoded, bool(flags & termios.PARODD))

    def receive(self) -> bytes:
        return os.read(self._end, 512)

    def send(self, reply: bytes) -> None:
        os.write(self._end, reply)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)  # Its number passes to the next program that asks for a terminal.
        os.close(self._end)
        os.close(self._far_end)


class _Server:
    """Modbus TCP, for one master at a time."""

    def __init__(self, port: int) -> None:
        self._listener = self._current = socket.create_server((_LOOPBACK, port))
        self._stream = bytearray()
        self._number = 0

    def fileno(self) -> int:
        return self._current.fileno()

    def sent_as(self, usual: SerialSetting) -> SerialSetting:
        return usual

    def receive(self) -> bytes:
        if self._current is self._listener:
            self._current, self._stream = self._listener.accept()[0], bytearray()
            self._current.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return b""
        with suppress(OSError):
            if arrived := self._current.recv(512):
                self._stream += arrived
                request = b""
                while message := from_tcp(self._stream):
                    self._number, request = message
                return request
        self._current.close()
        self._current = self._listener
        return b""

    def send(self, reply: bytes) -> None:
        with suppress(OSError):
            if crc(reply) == 0:  # A gateway passes no damaged frame on.
                self._current.send(to_tcp(self._number, reply))

    def close(self) -> None:
        self._current.close()
        self._listener.close()


class Terminals:
    def __init__(self, config: LineFile, rig: Rig) -> None:
        self._rig = rig
        self._ends: dict[str, _Terminal | _Server] = {
            name: _Server(bus.tcp_address[1]) if bus.tcp_address else _Terminal(config.resolve(bus.port))
            for name, bus in config.buses.items()
        }

    def serve(self, until_s: float) -> float:
        """Waits for bytes, for the rig's next event, or until `until_s`. Returns the time."""
        sleep_s = max(min(until_s, self._rig.next_event_s) - time.monotonic(), 0)
        ready = select.select(list(self._ends.values()), [], [], sleep_s)[0]
        now_s = time.monotonic()
        for name, reply in self._rig.advance(now_s).items():
            self._ends[name].send(reply)
        for name, end in self._ends.items():
            if end in ready and (data := end.receive()):
                wire = self._rig.wires[name]
                wire.hear(data, now_s, end.sent_as(wire.setting))
        return now_s

    def close(self) -> None:
        for end in self._ends.values():
            end.close()
