"""A valve board, written from deploy/valve-board/README.md. The same tests are run on it and on the real firmware."""

import math
import struct
from collections import deque

from sorter.virtual.devices.device import BAD_ADDRESS, BAD_VALUE, ModbusException
from sorter.virtual.devices.encoders import Counter
from sorter.virtual.devices.modules import Coils

_TICKS_PER_S, _QUEUE_LENGTH, _MOST_TENTHS, _HOLD_S = 250_000, 128, 1200, 1.0
_EVERY_OUTPUT = 0xFF_FFFF


class ValveBoard(Coils):
    """Its clock is a little fast, and wraps a quarter of a second after it is first used."""

    CHANNELS = 24
    clock_error = 100e-6
    counter: Counter | None = None

    def __init__(self, count: int, address: int | None = None) -> None:
        super().__init__(count, address)
        self._now_s = self._started_s = math.nan
        self._first_count = self._open = 0
        self._forget()

    def _forget(self) -> None:
        self._queue: deque[list[int]] = deque()
        """Each span's end, which does not wrap here, and its outputs."""
        self._number = self._first_number = self._base = self._queued_until = 0
        self._eject = self._cut = self._late = self._dropped = 0
        self._open_s, self._closes_s = 0.0, math.inf
        self._opened_s: dict[int, float] = {}

    def reset(self, now_s: float) -> None:
        self.advance(now_s)
        self._forget()
        self._started_s = now_s
        self._first_count += self._count(now_s)
        self._follow(now_s)

    def _clock(self, now_s: float) -> int:
        return math.floor((now_s - self._started_s) * _TICKS_PER_S * (1 + self.clock_error))

    def _count(self, now_s: float) -> int:
        return self.counter.count(now_s) - self._first_count if self.counter else 0

    def _position(self, now_s: float) -> int:
        if self._base == 0:
            return self._clock(now_s)
        return self._count(now_s) if self._base == 1 else -self._count(now_s)

    def _between_counts(self, now_s: float) -> float:
        """How far it has got from its position to the next."""
        if not self._base or not self.counter:
            return 0
        return self.counter.counts(now_s) % 1 if self._base == 1 else 1 - self.counter.counts(now_s) % 1

    def advance(self, now_s: float) -> None:
        if math.isnan(self._now_s):
            self._now_s, self._started_s = now_s, now_s + 0.25 - 2**32 / _TICKS_PER_S
        while self._now_s < now_s:
            cuts_s = min(self._opened_s.values(), default=math.inf) + self._open_s
            until_s = max(min(now_s, cuts_s, self._closes_s), self._now_s)
            self._play(until_s)
            if until_s >= self._closes_s:
                self._first_number, self._closes_s = 0, math.inf
                self._drop_plan(0)
            for output, opened_s in self._opened_s.items():
                if until_s >= opened_s + self._open_s:
                    self._cut |= 1 << output
            self._follow(until_s)

    def _play(self, until_s: float) -> None:
        from_s, self._now_s = self._now_s, until_s
        position = self._position(until_s) if self._queue else 0
        if self._queue and self._queue[0][0] <= position:
            first, last = (self._position(each) + self._between_counts(each) for each in (from_s, until_s))
            while self._queue and self._queue[0][0] <= position:
                share = max(self._queue.popleft()[0] - first, 0) / max(last - first, 1e-9)
                self._follow(from_s + share * (until_s - from_s))

    def _follow(self, now_s: float) -> None:
        outputs = (self._queue[0][1] if self._queue else self._eject) & ~self._cut
        changed, self._open = outputs ^ self._open, outputs
        while changed:
            output = changed.bit_length() - 1
            changed ^= 1 << output
            on = self.coils[output] = bool(outputs >> output & 1)
            if on:
                self._opened_s[output] = now_s
            else:
                self._opened_s.pop(output, None)
            if output in self.wired_to:
                self.wired_to[output](now_s, on)

    def _drop_plan(self, eject: int) -> None:
        self._queue.clear()
        self._eject = eject
        if not eject:
            self._cut = 0

    def read(self, function: int, address: int, now_s: float) -> int:
        if function == 1:
            return super().read(function, address, now_s)
        if function != 3 or address > 15:
            raise ModbusException(BAD_ADDRESS)
        return int.from_bytes(self._registers(now_s)[2 * address : 2 * address + 2], "big")

    def _registers(self, now_s: float) -> bytes:
        longs = (each % 2**32 for each in (self._clock(now_s), self._count(now_s), self._queued_until, self._cut))
        words = self._late % 2**16, self._dropped % 2**16, 0x5642, 1, self.CHANNELS, _QUEUE_LENGTH
        return struct.pack(">2H4I6H", self._number, self._first_number, *longs, *words)

    def write_coils(self, address: int, values: list[bool], now_s: float) -> None:
        if not values or address + len(values) > self.CHANNELS:
            raise ModbusException(BAD_ADDRESS)
        held = 0 if self._first_number else self._open | self._cut
        for output, on in enumerate(values, address):
            held = held & ~(1 << output) | on << output
        self._first_number, self._open_s, self._closes_s = 0, _MOST_TENTHS / 10, now_s + _HOLD_S
        self._drop_plan(held)
        self._follow(now_s)

    def answer(self, request: bytes, now_s: float) -> bytes:
        self.advance(now_s)
        if request[0] != 23:
            return super().answer(request, now_s)
        try:
            first, count, address, words, size = struct.unpack_from(">4HB", request, 1)
            if size != 2 * words or len(request) != 10 + size:
                raise ModbusException(BAD_VALUE)
            if address != 0x100 or not 0 < count <= 16 - first:
                raise ModbusException(BAD_ADDRESS)
            self._take_plan(struct.unpack_from(">4H2I", request, 10), list(struct.iter_unpack(">HI", request[26:])))
        except ModbusException as refusal:
            return bytes((23 | 0x80, refusal.args[0]))
        except struct.error:
            return bytes((23 | 0x80, BAD_VALUE))
        return bytes((23, 2 * count)) + self._registers(now_s)[2 * first : 2 * (first + count)]

    def _take_plan(self, head: tuple[int, ...], spans: list[tuple[int, ...]]) -> None:
        number, base, open_tenths, silence_tenths, eject, start = head
        if not number or base > 2 or not all(1 <= each <= _MOST_TENTHS for each in (open_tenths, silence_tenths)):
            raise ModbusException(BAD_VALUE)
        if number == self._number and self._first_number:
            return
        self._number, self._first_number = number, self._first_number or number
        self._open_s, self._closes_s = open_tenths / 10, self._now_s + silence_tenths / 10
        self._eject = eject & _EVERY_OUTPUT
        if not spans:
            self._drop_plan(self._eject)
        if base != self._base:
            self._queue.clear()
        self._base = base
        position = self._queued_until = self._position(self._now_s)
        if spans:
            self._load(position + (start - position + 2**31) % 2**32 - 2**31, spans, position)
        self._follow(self._now_s)

    def _load(self, start: int, spans: list[tuple[int, ...]], position: int) -> None:
        queue = self._queue
        while len(queue) > 1 and queue[-2][0] >= start:
            queue.pop()
        has_room = True
        if start <= position:
            queue.clear()
        elif queue and queue[-1][0] >= start:
            queue[-1][0] = start
        else:
            has_room = self._append(start, self._eject)
        for length, outputs in spans:
            outputs &= _EVERY_OUTPUT
            opens, until = outputs & ~(self._open | self._cut), start + length
            if has_room and until <= position:
                self._dropped += 1 if opens else 0
            elif has_room and self._append(until, outputs):
                self._late += 1 if opens and start <= position else 0
            else:
                has_room = False
                self._dropped += 1 if outputs else 0
            start = until
        self._queued_until = queue[-1][0] if queue else start

    def _append(self, until: int, outputs: int) -> bool:
        if self._queue and self._queue[-1][1] == outputs:
            self._queue[-1][0] = until
        elif len(self._queue) < _QUEUE_LENGTH:
            self._queue.append([until, outputs])
        else:
            return False
        return True
