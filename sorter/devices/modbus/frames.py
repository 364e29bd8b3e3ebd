"""Takes apart frames that someone else made, and finds them in what a listener hears."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from sorter.devices.modbus import rtu
from sorter.devices.modbus.master import find_frame
from sorter.devices.modbus.rtu import REFUSAL_LENGTH, REFUSED, Request, crc

_WRITES_MANY = (rtu.WRITE_COILS, rtu.WRITE_REGISTERS)
_MOST_STRAY = 64


class Asked(NamedTuple):
    """`values` are what a write carries. That of a single coil is as on the wire: 0xFF00 for on."""

    request: Request
    function: int
    address: int
    quantity: int
    values: list[int]

    @property
    def of_bits(self) -> bool:
        return self.function in (rtu.READ_COILS, rtu.READ_INPUTS, rtu.WRITE_COIL, rtu.WRITE_COILS)

    def unpack(self, data: bytes) -> list[int]:
        if self.of_bits:
            return [data[n // 8] >> n % 8 & 1 for n in range(self.quantity)]
        return list(struct.unpack(f">{self.quantity}H", data))


def find_reply(request: Request, received: bytes) -> bytes | None:
    """Or the refusal. A write of one value is answered by its own copy, and so an echo passes for that."""
    received = received if request.is_mirrored else received.replace(request.frame, b"")
    refusal = find_frame(received, bytes((request.unit, request.frame[1] | REFUSED)), REFUSAL_LENGTH)
    return refusal or find_frame(received, request.reply_start, request.reply_length)


def parse_request(frame: bytes) -> Asked | None:
    if len(frame) < 8 or len(frame) != _request_length(frame) or crc(frame):
        return None
    unit, function, address, number = struct.unpack_from(">BBHH", frame)
    if function == rtu.WRITE_AND_READ:
        written_at, words = struct.unpack_from(">HH", frame, 6)
        if not 0 < 2 * words == frame[10] or not 0 < number <= 125:
            return None
        asked = Asked(
            rtu.write_and_read(unit, written_at, frame[11:-2], address, number), function, written_at, words, []
        )
        return asked._replace(values=asked.unpack(frame[11:-2]))
    if function in (rtu.WRITE_COIL, rtu.WRITE_REGISTER):
        return Asked(rtu.write_one(unit, function, address, number), function, address, 1, [number])
    asked = Asked(Request(frame, frame[:6], 8), function, address, number, [])
    size = (number + 7) // 8 if asked.of_bits else 2 * number
    if function in _WRITES_MANY:
        return asked._replace(values=asked.unpack(frame[7:-2])) if 0 < size == frame[6] else None
    return asked._replace(request=rtu.read(unit, function, address, number)) if 0 < size <= 250 else None


def _request_length(start: bytes) -> int:
    """Zero if no request starts so."""
    if start[1] == rtu.WRITE_AND_READ:
        return 13 + (start[10] if len(start) > 10 else 0)
    if start[1] in _WRITES_MANY:
        return 9 + (start[6] if len(start) > 6 else 0)
    return 8 if rtu.READ_COILS <= start[1] <= rtu.WRITE_REGISTER else 0


class Exchange(NamedTuple):
    """Stray bytes have no `request`."""

    sent_s: float
    ended_s: float
    request: bytes
    received: bytes


class Splitter:
    """Pairs requests with replies by their content, since an adapter hides the silences between frames."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._heard = b""
        self._times_s: list[float] = []
        self._asked: Asked | None = None
        self._stray = b""
        self._sent_s = self._last_s = 0.0

    def hear(self, data: bytes, now_s: float) -> Iterator[Exchange]:
        """Call it with no bytes too, so that it can tell a request that went unanswered."""
        if now_s - self._last_s > self._timeout_s:
            yield from self._split(more_may_come=False)
            yield from self._give_up()
        if data:
            self._heard, self._last_s = self._heard + data, now_s
            self._times_s += [now_s] * len(data)
            yield from self._split(more_may_come=True)

    def _split(self, more_may_come: bool) -> Iterator[Exchange]:
        while self._heard:
            heard, asked, at_s = self._heard, self._asked, self._times_s[0]
            lengths = [REFUSAL_LENGTH, asked.request.reply_length] if asked else []
            length = _request_length(heard) if len(heard) > 1 else 8
            reply = asked and find_reply(asked.request, heard[: max(lengths)])
            if asked and reply and heard.startswith(reply):
                yield Exchange(self._sent_s, self._times_s[len(reply) - 1], asked.request.frame, self._stray + reply)
                self._asked, self._stray, length = None, b"", len(reply)
            elif request := parse_request(heard[:length]):
                yield from self._give_up()
                self._asked, self._sent_s = request, at_s
                if request.request.unit == rtu.EVERY_UNIT:
                    yield from self._give_up()
            elif more_may_come and len(heard) < max([length, *lengths]):
                return
            else:
                self._sent_s = self._sent_s if asked or self._stray else at_s
                self._stray, length = self._stray + heard[:1], 1
                if len(self._stray) >= _MOST_STRAY:
                    yield from self._give_up()
            self._heard = heard[length:]
            del self._times_s[:length]

    def _give_up(self) -> Iterator[Exchange]:
        if self._asked or self._stray:
            yield Exchange(self._sent_s, self._sent_s, self._asked.request.frame if self._asked else b"", self._stray)
        self._asked, self._stray = None, b""
