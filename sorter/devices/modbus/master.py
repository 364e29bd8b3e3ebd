"""A Modbus master that never waits and never retries. Its caller owns the clock and the timetable."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar

from sorter.config.devices import Bus
from sorter.devices.modbus import rtu
from sorter.devices.modbus.rtu import REFUSAL_LENGTH, REFUSED, Request, WireTime, crc

_REFUSALS = {
    1: "it refused the function",
    2: "it refused the address",
    3: "it refused the value",
    4: "it failed to carry out the request",
    6: "it is busy",
    10: "the gateway has no path to it",
    11: "it did not answer the gateway",
}
_DOUBTFUL = "its reply may be a late one to an earlier request"
GARBLED = "its reply was garbled"
SILENT = "it did not answer"
_STRAY_BYTES = 3  # A transceiver that turns round can add these. More might be a damaged echo.

_M = TypeVar("_M", bound="Master")


class Port(Protocol):
    """Both calls return at once, and raise OSError when the port is gone."""

    def write(self, data: bytes) -> None: ...

    def read(self) -> bytes: ...


@dataclass(frozen=True, slots=True)
class Transaction:
    """`data` is what a read returned. If `problem` is set, a write may or may not have happened."""

    request: Request
    acted_s: float
    ended_s: float
    data: bytes = b""
    problem: str = ""
    late_s: float = 0.0
    """How much later than usual its reply came. The device may have acted as much later."""

    @property
    def doubtful(self) -> bool:
        return self.problem is _DOUBTFUL

    @property
    def no_such_address(self) -> bool:
        return self.problem == refusal_in_words(2)

    @property
    def no_such_function(self) -> bool:
        return self.problem == refusal_in_words(1)

    @property
    def refused(self) -> bool:
        """The device is there, but does not take this request."""
        return self.problem in map(refusal_in_words, (1, 2, 3))

    @property
    def unanswered(self) -> bool:
        """Its reply may yet come."""
        return self.problem == SILENT or self.doubtful


class Master:
    """A reply counts as late from one timeout on, and as lost after a second.

    On a `numbered` port, each reply names its request, so none is late or an echo.
    """

    def __init__(self, port: Port, wire: WireTime, timeout_s: float, numbered: bool = False) -> None:
        self.wire = wire
        self._port, self._timeout_s, self._numbered = port, timeout_s, numbered
        self._echoes = False if numbered else None
        self._request: Request | None = None
        self._probe: Request | None = None
        self._received = b""
        self._port_error = ""
        self._doubtful = False
        self._acted_s = self._sent_until_s = self._reply_due_s = self._ended_s = 0.0
        self._probe_due_s = math.inf
        self._read_lost_after_s: dict[int, float] = {}
        self._lost_after_s: dict[int, float] = {}
        self.wake_s = 0.0
        """With a request in flight, its deadline. Otherwise, when the wire is free."""
        self.lag_s = 0.0
        """What the adapter and the devices usually add to the wire's own time."""
        self.tap: Callable[[float, float, bytes, bytes, Transaction | None], None] | None = None
        """Is told when each frame was sent and done with, its bytes, all that came back, and any outcome."""
        self._on_wire: tuple[float, bytes] | None = None
        self._silences_s: Mapping[int, float] = {}
        self._silent_since_s = -math.inf
        self._held_until_s: float | None = None

    @classmethod
    def on(cls: type[_M], port: Port, bus: Bus, silences_s: Mapping[int, float] | None = None) -> _M:
        """`silences_s` is by unit, for devices that want more before a request than the rest."""
        master = cls(port, WireTime.of(bus), bus.timeout_ms / 1000, numbered=bus.tcp_address is not None)
        master._silences_s = silences_s if silences_s and bus.baud else {}
        return master

    def extra_s(self, unit: int) -> float:
        """What a unit's own silence adds to the slot of each of its requests."""
        return max(self._silences_s.get(unit, 0) - self.wire.gap_s, 0)

    def silent_s(self, unit: int) -> float:
        """When the wire has been silent for as long as this unit wants. `send` holds a request back until then."""
        return self._silent_since_s + self._silences_s.get(unit, -math.inf)

    def free_s(self, unit: int) -> float:
        """From when a reply of this unit can be believed. A request that cannot wait may be sent before."""
        return max(self.wake_s, self._lost_after_s.get(unit, 0.0))

    def send(self, request: Request, now_s: float) -> None:
        self._request, self._probe, self._port_error = request, None, ""
        if now_s < self.silent_s(request.unit):
            self.wake_s = self._held_until_s = self.silent_s(request.unit)
        else:
            self._begin(request, now_s)

    def _begin(self, request: Request, now_s: float) -> None:
        self._held_until_s = None
        # Guard: a late reply answers the next request.
        self._doubtful = now_s < self._lost_after_s.get(request.unit, -math.inf)
        self._doubtful &= not request.numbered
        self._transmit(request, now_s)
        self._acted_s = self._sent_until_s

    def _transmit(self, request: Request, now_s: float) -> None:
        self._tell_tap(now_s, None)  # Of a request that a probe follows.
        self._received, self._probe_due_s, self._on_wire = b"", math.inf, (now_s, request.frame)
        self._sent_until_s = now_s + self.wire.until_acted_s(len(request.frame))
        self._silent_since_s = self._sent_until_s
        self._reply_due_s = self._sent_until_s + request.reply_length * self.wire.character_s
        self.wake_s = self._reply_due_s + (self._timeout_s if request.reply_length else 0)
        try:
            self._port.write(request.frame)
        except OSError as error:
            self._port_failed(error)

    def _port_failed(self, error: OSError) -> None:
        self._port_error = f"the port failed ({error})"
        self._echoes = False if self._numbered else None  # Another adapter may take its place.

    def poll(self, now_s: float) -> Transaction | None:
        """Takes what has arrived. Gives each request's outcome once."""
        try:
            arrived = self._port.read()
        except OSError as error:
            arrived = b""
            self._port_failed(error)
        if arrived:
            self._silent_since_s = max(self._silent_since_s, now_s)
        request = self._request
        if request is None:
            if arrived:  # A late reply or noise: drop it, and let the wire fall silent, if it will.
                self.wake_s = max(self.wake_s, min(now_s + self.wire.gap_s, self._ended_s + self._timeout_s))
                if self.tap:
                    self.tap(now_s, now_s, b"", arrived, None)
            return None
        if self._held_until_s is not None:
            if now_s >= self._held_until_s:
                self._begin(request, now_s)
            return None
        if not request.reply_length:
            return self._end(request, now_s, b"", self._port_error) if now_s >= self.wake_s else None
        if self._probe and self._probe_due_s < math.inf:
            if now_s >= self._probe_due_s:
                self._transmit(self._probe, now_s)
            return None
        self._received = (self._received + arrived)[-512:]
        reply = self._find_reply(self._probe or request)
        if not reply and not self._probe and self._came_damaged(request):
            quiet_s = self._reply_due_s + self.lag_s + self.wire.silence_s
            if now_s >= quiet_s:
                return self._end(request, now_s, b"", GARBLED)  # It has answered, so no late reply will follow.
            self.wake_s = quiet_s
        if not reply and now_s < self.wake_s:
            return None
        if not reply or (self._doubtful and not self._probe):
            self._expect_late_reply(self._probe or request)
        if self._probe:
            return self._end_probe(request, now_s, reply)
        if not reply:
            return self._time_out(request, now_s)
        if self._doubtful:
            if now_s < self._read_lost_after_s.get(request.unit, -math.inf):
                return self._end(request, now_s, b"", _DOUBTFUL)
            # A device answers in order, so once it has answered a read, no write's reply is still to come.
            self._probe = _probe_for(request)
            self._probe_due_s = max(now_s, self._acted_s) + self.wire.gap_s + self.extra_s(request.unit)
            self.wake_s = self._probe_due_s
            return None
        late_s = now_s - self._reply_due_s - self.lag_s
        self.lag_s += (min(max(now_s - self._reply_due_s, 0), 2 * self.lag_s + 0.001) - self.lag_s) / 8
        if reply[1] & REFUSED:
            return self._end(request, now_s, b"", refusal_in_words(reply[2]))
        return self._end(request, now_s, reply[len(request.reply_start) : -2], "", late_s)

    def _find_reply(self, request: Request) -> bytes | None:
        """The reply or the refusal, after the adapter's echo if it gives one."""
        _, copy, after = self._received.partition(request.frame)
        if copy and not request.is_mirrored and not self._numbered:
            self._echoes = True
        echoed = bool(copy) and self._echoes is not False
        data = after if echoed else self._received  # Guard: an echo passes for an acknowledgement.
        # Guard: a reply has another request's fields.
        reply = find_frame(data, request.reply_start, request.reply_length)
        if reply and not echoed and self._echoes is not False and request.frame.startswith(reply):
            return None  # It may be the start of the echo.
        reply = reply or find_frame(data, bytes((request.unit, request.frame[1] | REFUSED)), REFUSAL_LENGTH)
        clean = reply and not self._doubtful and len(data) - len(reply) <= _STRAY_BYTES
        if clean and (self._echoes is None or not (copy or request.is_mirrored)):
            self._echoes = echoed
        return reply

    def _came_damaged(self, request: Request) -> bool:
        """Whether all that came, after any echo, is as long as the reply and starts as it would but for a byte."""
        data = self._received.partition(request.frame)[2] if self._echoes else self._received
        if self._echoes is None or self._doubtful or request.frame.startswith(data):
            return False
        wrong = sum(a != b for a, b in zip(data, request.reply_start, strict=False))
        return len(data) == request.reply_length and wrong <= 1 and crc(data) != 0

    def _expect_late_reply(self, request: Request) -> None:
        if not self._numbered and not request.numbered:
            self._lost_after_s[request.unit] = self.wake_s + self._timeout_s
            if request.is_read:
                self._read_lost_after_s[request.unit] = self.wake_s + self._timeout_s

    def _time_out(self, request: Request, now_s: float) -> Transaction | None:
        copy = request.frame[: request.reply_length]
        could_be_reply = copy.startswith(request.reply_start) and crc(copy) == 0 and copy in self._received
        # Guard: echo is found with a read.
        if could_be_reply and self._echoes is None and not self._doubtful and not request.is_read:
            self._probe = _probe_for(request)  # That copy is either the reply or the adapter's echo.
            self._transmit(self._probe, now_s)
            return None
        garbled = self._received.replace(request.frame, b"", 1)
        silence = GARBLED if garbled else SILENT
        return self._end(request, now_s, b"", self._port_error or silence)

    def _end_probe(self, request: Request, now_s: float, reply: bytes | None) -> Transaction:
        if reply and (self._doubtful or self._echoes is False):
            self._lost_after_s.pop(request.unit, None)
        if self._doubtful:
            return self._end(request, now_s, b"", _DOUBTFUL)
        if self._echoes is None and not self._received and not self._port_error:
            self._echoes = False
        problem = "" if self._echoes is False else self._port_error or "only the adapter's echo came back"
        return self._end(request, now_s, b"", problem)

    def _end(self, request: Request, now_s: float, data: bytes, problem: str, late_s: float = 0) -> Transaction:
        self._request, self._ended_s = None, now_s
        self.wake_s = max(now_s, self._sent_until_s) + self.wire.gap_s
        outcome = Transaction(request, self._acted_s, now_s, data, problem, late_s)
        self._tell_tap(now_s, outcome)
        return outcome

    def _tell_tap(self, now_s: float, outcome: Transaction | None) -> None:
        if self.tap and self._on_wire:
            self.tap(self._on_wire[0], now_s, self._on_wire[1], self._received, outcome)
        self._on_wire = None


def refusal_in_words(code: int) -> str:
    return f"{_REFUSALS.get(code, 'it refused the request')} (exception {code})"


def _probe_for(write: Request) -> Request:
    """A read of what was written. Its reply, even a refusal, looks like neither an echo nor a write's."""
    function = rtu.READ_COILS if write.frame[1] in (rtu.WRITE_COIL, rtu.WRITE_COILS) else rtu.READ_HOLDING
    return rtu.read(write.unit, function, int.from_bytes(write.frame[2:4], "big"), 1)


def find_frame(data: bytes, start: bytes, length: int) -> bytes | None:
    """Frames by content, since USB adapters hide the silences that should part frames."""
    at = data.find(start)
    while at >= 0 and len(frame := data[at : at + length]) == length:
        if crc(frame) == 0:  # Guard: a reply is corrupt.
            return frame
        at = data.find(start, at + 1)
    return None
