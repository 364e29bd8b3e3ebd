"""What came back for one request, whether the doctor sent it or the daemon did."""

import time
from dataclasses import dataclass
from enum import Enum, auto

from sorter.config.devices import Bus
from sorter.devices.modbus import rtu
from sorter.devices.modbus.master import find_frame
from sorter.devices.probe import GATEWAY_REFUSALS, Probe

BAD_FUNCTION, BAD_ADDRESS = 1, 2


class ReplyKind(Enum):
    REPLY = auto()
    REFUSAL = auto()
    GARBLE = auto()
    NOTHING = auto()


@dataclass(frozen=True, slots=True)
class BusReply:
    kind: ReplyKind
    heard: bytes
    """Without the adapter's echo."""
    echoed: bool
    trip_s: float
    lag_s: float
    """What the adapter and the device added to the wire's own time."""
    exception: int = 0
    data: bytes = b""
    doubled: bool = False
    """As much as another reply came beside this one."""

    @property
    def whole(self) -> bool:
        return self.kind in (ReplyKind.REPLY, ReplyKind.REFUSAL)


def reply_of(bus: Bus, frame: bytes, received: bytes, replied: bool, trip_s: float, data: bytes = b"") -> BusReply:
    """`replied` is the master's word that the reply was all that it should be."""
    is_copy = frame[1] in (rtu.WRITE_COIL, rtu.WRITE_REGISTER) and replied
    echoed = received.count(frame) > is_copy
    heard, wire = received.replace(frame, b"", echoed), rtu.WireTime.of(bus)
    lag_s = trip_s - wire.until_acted_s(len(frame)) - len(heard) * wire.character_s
    refusal = None if replied else find_frame(heard, bytes((frame[0], frame[1] | rtu.REFUSED)), rtu.REFUSAL_LENGTH)
    if not (replied or refusal) or (refusal and refusal[2] in GATEWAY_REFUSALS):
        garbled = not refusal and len(heard) >= rtu.REFUSAL_LENGTH
        return BusReply(ReplyKind.GARBLE if garbled else ReplyKind.NOTHING, heard, echoed, trip_s, lag_s)
    length = len(refusal) if refusal else 5 + len(data) if data else len(heard)
    kind, doubled = ReplyKind.REFUSAL if refusal else ReplyKind.REPLY, len(heard) - length >= rtu.REFUSAL_LENGTH
    return BusReply(kind, heard, echoed, trip_s, lag_s, refusal[2] if refusal else 0, data, doubled)


def ask(probe: Probe, request: rtu.Request, tries: int = 3, linger_s: float = 0) -> BusReply:
    """Until a reply or a refusal comes whole. Lingering hears a second device that answers later than the first."""
    assert request.is_read
    while True:
        outcome, tries = probe.ask(request), tries - 1
        trip_s, in_time = outcome.ended_s - probe.sent_s, len(probe.heard)
        if linger_s:
            listen(probe, linger_s)
            trip_s += (len(probe.heard) - in_time) * rtu.WireTime.of(probe.bus).character_s
        reply = reply_of(probe.bus, request.frame, probe.heard, not outcome.problem, trip_s, outcome.data)
        if reply.whole or tries <= 0:
            return reply


def listen(probe: Probe, seconds: float) -> bytes:
    """What comes unasked."""
    time.sleep(seconds)
    try:
        return probe.read()
    except OSError:
        return b""
