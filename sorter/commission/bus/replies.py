"""What came back for one request, whether a tool sent it or the daemon did."""

import time
from dataclasses import dataclass

from sorter.config.devices import Bus
from sorter.devices.modbus import rtu
from sorter.devices.modbus.master import find_frame
from sorter.devices.probe import GATEWAY_REFUSALS, Probe

BAD_FUNCTION, BAD_ADDRESS = 1, 2


@dataclass(frozen=True, slots=True)
class BusReply:
    ok: bool
    exception: int | None
    """The code of the device's own refusal."""
    heard: bytes
    """Without the adapter's echo."""
    echoed: bool
    trip_s: float
    lag_s: float
    """What the adapter and the device added to the wire's own time."""
    data: bytes
    garbled: bool
    doubled: bool
    """As much as another reply came beside this one."""

    @property
    def whole(self) -> bool:
        return self.ok or self.exception is not None


def reply_of(bus: Bus, frame: bytes, received: bytes, ok: bool, trip_s: float, data: bytes = b"") -> BusReply:
    """`ok` is the master's word that the reply was all that it should be."""
    own_copies = 1 if ok and frame[1] in (rtu.WRITE_COIL, rtu.WRITE_REGISTER) else 0
    echoed = received.count(frame) > own_copies
    heard = received.replace(frame, b"", 1) if echoed else received
    wire = rtu.WireTime.of(bus)
    lag_s = trip_s - wire.until_acted_s(len(frame)) - len(heard) * wire.character_s
    refusal = None if ok else find_frame(heard, bytes((frame[0], frame[1] | rtu.REFUSED)), rtu.REFUSAL_LENGTH)
    exception = refusal[2] if refusal and refusal[2] not in GATEWAY_REFUSALS else None
    garbled = not (ok or refusal) and len(heard) >= rtu.REFUSAL_LENGTH
    has_length = exception is not None or (ok and bool(data))
    doubled = has_length and len(heard) - len(data) >= 2 * rtu.REFUSAL_LENGTH
    return BusReply(ok, exception, heard, echoed, trip_s, lag_s, data, garbled, doubled)


def ask(probe: Probe, request: rtu.Request, tries: int = 3, linger_s: float = 0) -> BusReply:
    """Until a reply or a refusal comes whole. Lingering hears a second device that answers later than the first."""
    assert request.is_read
    for _ in range(tries):
        outcome = probe.ask(request)
        trip_s, in_time = outcome.ended_s - probe.sent_s, len(probe.heard)
        if linger_s:
            listen(probe, linger_s)
            trip_s += (len(probe.heard) - in_time) * rtu.WireTime.of(probe.bus).character_s
        reply = reply_of(probe.bus, request.frame, probe.heard, not outcome.problem, trip_s, outcome.data)
        if reply.whole:
            break
    return reply


def listen(probe: Probe, seconds: float) -> bytes:
    """What comes unasked."""
    time.sleep(seconds)
    try:
        return probe.read()
    except OSError:
        return b""
