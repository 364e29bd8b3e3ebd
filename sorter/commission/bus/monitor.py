"""Follows the traffic on a line's buses, and sends nothing."""

import select
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from sorter.commission.bus.target import BusTarget
from sorter.commission.interruption import nobody_reads
from sorter.core.errors import Fault
from sorter.devices.decode import Decoded
from sorter.devices.modbus.connection import Connection
from sorter.devices.modbus.frames import Exchange, Splitter
from sorter.ipc.client import NoDaemon, ask
from sorter.recording.recent.reader import Recent

_POLL_S = 0.02
_QUIET_S = 1.0
_MOST_TOPICS = 10_000

Heard = tuple[str, Exchange, str]
"""The bus, what passed on it, and what its master made of that, if that is known."""


def exchange_record(bus: str, exchange: Exchange, decoded: Decoded, began_s: float) -> dict[str, object]:
    answered = exchange.request and exchange.received and not decoded.problem
    return {
        "time_s": round(max(exchange.sent_s - began_s, 0), 4),
        "bus": bus,
        "unit": decoded.unit,
        "name": decoded.device or None,
        "text": decoded.text,
        "problem": decoded.problem or None,
        "request": exchange.request.hex(" "),
        "received": exchange.received.hex(" "),
        "reply_ms": round(1000 * (exchange.ended_s - exchange.sent_s), 2) if answered else None,
    }


class TrafficMonitor:
    def __init__(self, target: BusTarget, seconds: float) -> None:
        self._target, self._seconds = target, seconds
        self._began_s = time.monotonic()
        self._daemon = self.missed = 0
        """Requests that the daemon had overwritten before they were read."""

    def _goes_on(self) -> bool:
        return time.monotonic() - self._began_s < self._seconds and not nobody_reads()

    def record(self, bus: str, exchange: Exchange, decoded: Decoded) -> dict[str, object]:
        return exchange_record(bus, exchange, decoded, self._began_s)

    @contextmanager
    def by_daemon(self) -> Iterator[Iterator[Heard]]:
        try:
            recent, self._daemon = Recent.of(self._target.path), self._pid()
        except NoDaemon as error:
            raise Fault(f"{error}\nTo listen to another master through a second adapter, add --port.") from None
        yield self._follow(recent, recent.newest_traffic)

    def _pid(self) -> int:
        return ask(self._target.path, "status")["pids"]["supervisor"] or 0

    def _follow(self, recent: Recent, last: int) -> Iterator[Heard]:
        heard_s = self._began_s = time.monotonic()
        while self._goes_on():
            time.sleep(_POLL_S)
            for number, each in recent.traffic(last):
                self.missed, last, heard_s = self.missed + number - last - 1, number, time.monotonic()
                if each.bus in self._target.buses:
                    yield each.bus, Exchange(each.sent_s, each.ended_s, each.request, each.received), each.problem
            if time.monotonic() - heard_s > _QUIET_S:
                heard_s = time.monotonic()
                if self._pid() != self._daemon:
                    raise Fault("The daemon was started again. Run this again too.")

    @contextmanager
    def on_port(self) -> Iterator[Iterator[Heard]]:
        (name,) = self._target.buses
        with closing(Connection(self._target.wiring, name)) as connection:
            yield self._listen(name, connection)

    def _listen(self, name: str, connection: Connection) -> Iterator[Heard]:
        bus = self._target.wiring.buses[name]
        splitter, self._began_s = Splitter(bus.timeout_ms / 1000), time.monotonic()
        while self._goes_on():
            select.select([connection.port] if connection.port else [], [], [], _POLL_S)
            try:
                arrived = connection.read()
            except OSError as error:
                raise Fault(f"{bus.port}: the port failed ({error}). Check the adapter and its cable.") from None
            yield from ((name, each, "") for each in splitter.hear(arrived, time.monotonic()))


class Changes:
    """Control repeats itself hundreds of times a second. This passes what is new, and the rest once a second
    if it is a measurement or a failure."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, bytes], tuple[Decoded, float]] = {}

    def is_news(self, bus: str, exchange: Exchange, decoded: Decoded) -> bool:
        if not exchange.request:
            return True
        topic = bus, exchange.request[:4]  # Unit, function and address.
        before, shown_s = self._last.get(topic, (None, 0.0))
        lately = exchange.sent_s - shown_s < _QUIET_S
        if decoded == before and not decoded.timed and (lately or not decoded.problem):
            return False
        if before and decoded.varies and lately and decoded.problem == before.problem:
            return False
        if len(self._last) >= _MOST_TOPICS:
            self._last.clear()
        self._last[topic] = decoded, exchange.sent_s
        return True
