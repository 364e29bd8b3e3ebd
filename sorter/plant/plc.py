"""Modbus TCP server: functions 3 and 4 read the same registers, 6 and 16 write those for commands, and 23 both."""

import struct

from sorter.config.line import LineFile
from sorter.config.plant import PlcOptions
from sorter.plant.line_access import Command, Latest
from sorter.plant.listener import TcpClient
from sorter.plant.plc_commands import ExceptionCode, PlcCommands, PlcRefusal
from sorter.plant.points import line_points
from sorter.plant.registers import COMMAND, RECIPE, REGISTERS, status_registers

_HEAD = struct.Struct(">HHHB")
"""Transaction, protocol, the length of all that follows it, and unit."""
_PAIR = struct.Struct(">HH")
_LONGEST_REQUEST, _MOST_READ = 253, 125
_READ_HOLDING, _READ_INPUT, _WRITE_ONE, _WRITE_MANY, _WRITE_AND_READ = 3, 4, 6, 16, 23


class Plc:
    def __init__(self, config: LineFile, options: PlcOptions, latest: Latest, command: Command) -> None:
        self._points = line_points([outlet.name for outlet in config.outlets], options.recipes)
        self._latest, self._commands = latest, PlcCommands(config, options, latest, command)

    def serve(self, client: TcpClient) -> None:
        """It hangs up at the first thing that is not Modbus, such as a web page's request."""
        with client.connection.makefile("rb") as stream:
            while len(head := stream.read(_HEAD.size)) == _HEAD.size:
                transaction, protocol, length, unit = _HEAD.unpack(head)
                if protocol or not 0 < length - 1 <= _LONGEST_REQUEST:
                    return
                if len(request := stream.read(length - 1)) < length - 1:
                    return
                try:
                    reply = request[:1] + self._answer(client.host, request[0], request[1:])
                except PlcRefusal as refusal:
                    reply = bytes([request[0] | 0x80, refusal.code])
                client.connection.sendall(_HEAD.pack(transaction, 0, len(reply) + 1, unit) + reply)
                client.note_served()

    def _answer(self, host: str, function: int, data: bytes) -> bytes:
        head, rest = data[: _PAIR.size], data[_PAIR.size :]
        if function in (_READ_HOLDING, _READ_INPUT):
            return self._read(host, *_span_to_read(data))
        if function == _WRITE_ONE:
            address, value = _pair(data)
            self._write(host, {address: value})
            return head
        if function == _WRITE_MANY:
            self._write(host, _values_to_write(data))
            return head
        if function == _WRITE_AND_READ:
            span = _span_to_read(head)
            self._write(host, _values_to_write(rest))
            return self._read(host, *span)
        raise PlcRefusal(ExceptionCode.ILLEGAL_FUNCTION)

    def _read(self, host: str, first: int, number: int) -> bytes:
        if not (status := self._latest()):  # Zeros would pass for a line that stands still.
            raise PlcRefusal(ExceptionCode.FAILURE)
        image = status_registers(status, self._points)
        image += struct.pack(">4H", *self._commands.registers(host))
        return bytes([2 * number]) + image[2 * first : 2 * (first + number)]

    def _write(self, host: str, values: dict[int, int]) -> None:
        if values.keys() - {COMMAND, RECIPE}:
            raise PlcRefusal(ExceptionCode.ILLEGAL_ADDRESS)
        self._commands.write(host, values.get(COMMAND), values.get(RECIPE))


def _pair(data: bytes) -> tuple[int, int]:
    if len(data) != _PAIR.size:
        raise PlcRefusal(ExceptionCode.ILLEGAL_VALUE)
    first, second = _PAIR.unpack(data)
    return first, second


def _span_to_read(data: bytes) -> tuple[int, int]:
    first, number = _pair(data)
    if not 1 <= number <= _MOST_READ:
        raise PlcRefusal(ExceptionCode.ILLEGAL_VALUE)
    if first + number > REGISTERS:
        raise PlcRefusal(ExceptionCode.ILLEGAL_ADDRESS)
    return first, number


def _values_to_write(data: bytes) -> dict[int, int]:
    """By address."""
    (first, number), values = _pair(data[: _PAIR.size]), data[_PAIR.size :]
    if not number or len(values) != 1 + 2 * number or values[0] != 2 * number:
        raise PlcRefusal(ExceptionCode.ILLEGAL_VALUE)
    return dict(enumerate(struct.unpack(f">{number}H", values[1:]), first))
