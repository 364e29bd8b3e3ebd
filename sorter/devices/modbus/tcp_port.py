"""Modbus TCP. It takes and gives RTU frames, so that one master serves both transports."""

import fcntl
import socket
import struct
import termios

from sorter.config.wiring import Wiring
from sorter.core.errors import Fault
from sorter.devices.modbus.rtu import seal

_HEADER = struct.Struct(">HHH")  # Transaction, protocol, and the length of the rest.
_CONNECTS_WITHIN_S = 1.0


def to_tcp(number: int, frame: bytes) -> bytes:
    return _HEADER.pack(number, 0, len(frame) - 2) + frame[:-2]


def from_tcp(stream: bytearray) -> tuple[int, bytes] | None:
    """Removes the first message, if it is whole, and returns its number and its RTU frame."""
    if len(stream) < _HEADER.size:
        return None
    number, protocol, length = _HEADER.unpack_from(stream)
    if protocol or not 2 <= length <= 254:
        raise ConnectionError("what came is not Modbus TCP")
    if len(stream) < (end := _HEADER.size + length):
        return None
    frame = seal(bytes(stream[_HEADER.size : end]))
    del stream[:end]
    return number, frame


class TcpPort:
    def __init__(self, config: Wiring, bus_name: str, address: tuple[str, int]) -> None:
        try:
            self._socket = socket.create_connection(address, _CONNECTS_WITHIN_S)
        except OSError as error:
            message = (
                f"cannot connect to {config.buses[bus_name].port}: {error.strerror or error}. "
                "Check the address, the cable, and that no other program has the device's only connection."
            )
            raise Fault(config.source.say(("bus", bus_name, "port"), message)) from None
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )  # Closing drops the unsent.
        self._stream = bytearray()
        self._number = 0
        self._awaited = False

    def warnings(self) -> list[str]:
        return []

    def fileno(self) -> int:
        return self._socket.fileno()

    def write(self, data: bytes) -> None:
        if self._awaited and any(fcntl.ioctl(self._socket, termios.TIOCOUTQ, bytes(4))):
            # TCP would keep trying to deliver it, and a valve would open long after its item had passed.
            raise ConnectionError("the last request never arrived")
        self._number, self._awaited = (self._number + 1) & 0xFFFF, bool(data[0])
        self._socket.sendall(to_tcp(self._number, data))

    def read(self) -> bytes:
        """Only the reply to the last request."""
        try:
            arrived = self._socket.recv(4096)
        except BlockingIOError:
            return b""
        if not arrived:
            raise ConnectionError("the device closed the connection")
        self._stream += arrived
        reply = b""
        while message := from_tcp(self._stream):
            if self._awaited and message[0] == self._number:
                reply, self._awaited = message[1], False
        return reply

    def close(self) -> None:
        self._socket.close()
