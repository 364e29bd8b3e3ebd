"""Modbus RTU frames, and the time that they take on a wire."""

import struct
from dataclasses import dataclass

from sorter.config.devices import Bus

READ_COILS, READ_INPUTS, READ_HOLDING, READ_INPUT_REGISTERS = 1, 2, 3, 4
WRITE_COIL, WRITE_REGISTER, WRITE_COILS, WRITE_REGISTERS = 5, 6, 15, 16
WRITE_AND_READ = 23
REFUSED = 0x80
REFUSAL_LENGTH = 5
EVERY_UNIT = 0
COIL_ON = 0xFF00

_NETWORK_S = 0.0005


def _crc_of_byte(value: int) -> int:
    for _ in range(8):
        value = value >> 1 ^ (0xA001 if value & 1 else 0)
    return value


_CRC_TABLE = [_crc_of_byte(value) for value in range(256)]


def crc(data: bytes) -> int:
    """Zero over a whole, undamaged frame."""
    value = 0xFFFF
    for byte in data:
        value = value >> 8 ^ _CRC_TABLE[(value ^ byte) & 0xFF]
    return value


def seal(body: bytes) -> bytes:
    return body + crc(body).to_bytes(2, "little")


@dataclass(frozen=True, slots=True)
class Request:
    """A frame, with all that is known of its reply beforehand: how it starts and how long it is."""

    frame: bytes
    reply_start: bytes
    reply_length: int
    numbered: bool = False
    """Whether its reply starts as no other request's would, so that a late one cannot pass for it."""

    @property
    def unit(self) -> int:
        return self.frame[0]

    def to(self, unit: int) -> "Request":
        """The same, for another unit."""
        first = bytes((unit,))
        return Request(seal(first + self.frame[1:-2]), first + self.reply_start[1:], self.reply_length, self.numbered)

    @property
    def is_read(self) -> bool:
        return self.frame[1] <= READ_INPUT_REGISTERS

    @property
    def is_mirrored(self) -> bool:
        """Whether its reply is a copy of it, and so just like an adapter's echo."""
        return self.frame[1] in (WRITE_COIL, WRITE_REGISTER)


def read(unit: int, function: int, address: int, count: int) -> Request:
    size = (count + 7) // 8 if function <= READ_INPUTS else 2 * count
    frame = seal(struct.pack(">BBHH", unit, function, address, count))
    return Request(frame, bytes((unit, function, size)), 0 if unit == EVERY_UNIT else 5 + size)


def write_one(unit: int, function: int, address: int, value: int) -> Request:
    body = struct.pack(">BBHH", unit, function, address, value)
    return Request(seal(body), body, 8)


def write_coils(unit: int, address: int, count: int, mask: int) -> Request:
    """Bit n of `mask` is the coil at `address + n`."""
    return _write_many(unit, WRITE_COILS, address, count, mask.to_bytes((count + 7) // 8, "little"))


def write_registers(unit: int, address: int, words: list[int]) -> Request:
    return _write_many(unit, WRITE_REGISTERS, address, len(words), struct.pack(f">{len(words)}H", *words))


def write_and_read(
    unit: int, address: int, data: bytes, read_address: int, count: int, first_read: bytes = b""
) -> Request:
    """`first_read` is a number in the `data` that the device is known to give back first."""
    head = struct.pack(">BBHHHHB", unit, WRITE_AND_READ, read_address, count, address, len(data) // 2, len(data))
    reply_start = bytes((unit, WRITE_AND_READ, 2 * count)) + first_read
    return Request(seal(head + data), reply_start, 5 + 2 * count, numbered=bool(first_read))


def _write_many(unit: int, function: int, address: int, count: int, data: bytes) -> Request:
    head = struct.pack(">BBHH", unit, function, address, count)
    return Request(seal(head + bytes((len(data),)) + data), head, 8)


@dataclass(frozen=True, slots=True)
class WireTime:
    character_s: float
    silence_s: float
    """What ends a frame."""
    least_gap_s: float = 0.0

    @staticmethod
    def of(bus: Bus) -> "WireTime":
        """A Modbus TCP bus has a baud rate only if it is a gateway to a serial one."""
        if not bus.baud:
            return WireTime(0, _NETWORK_S, bus.silence_ms / 1000)
        character_s = (9 + (0 if bus.parity == "none" else 1) + bus.stop_bits) / bus.baud
        return WireTime(character_s, 0.00175 if bus.baud > 19_200 else 3.5 * 11 / bus.baud, bus.silence_ms / 1000)

    @property
    def gap_s(self) -> float:
        """From the end of a reply to the next request."""
        return max(self.silence_s, self.least_gap_s)

    def until_acted_s(self, request_length: int) -> float:
        """From a request's first byte until the device switches, or samples its counter."""
        return request_length * self.character_s + self.silence_s

    def slot_s(self, request: Request) -> float:
        """From a request's first byte until the next request may start."""
        return (len(request.frame) + request.reply_length) * self.character_s + self.silence_s + self.gap_s
