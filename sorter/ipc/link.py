"""The link that carries messages between two processes."""

import pickle
import select
import socket
import time
from collections.abc import Iterable
from typing import Any, Protocol

_LARGEST_MESSAGE = 1 << 17
_SLEEP_RANGE_S = (0.00005, 0.01)


class Link:
    """One end of a socket pair. A message arrives whole or not at all, so a frozen peer blocks nobody."""

    def __init__(self, end: socket.socket) -> None:
        self._end = end
        self.open = True

    @staticmethod
    def pair() -> "tuple[Link, Link]":
        a, b = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        return Link(a), Link(b)

    def copy(self) -> "Link":
        """The same end again, to give away."""
        return Link(self._end.dup())

    def fileno(self) -> int:
        return self._end.fileno()

    def send(self, message: object, wait: bool = False) -> None:
        """Without `wait`, a message to a peer that has stopped reading is dropped."""
        try:
            # Guard: a stalled peer holds up control.
            self._end.send(pickle.dumps(message), 0 if wait else socket.MSG_DONTWAIT)
        except (BlockingIOError, BrokenPipeError, ConnectionResetError):
            return

    def receive(self) -> list[Any]:
        """All that has arrived. `open` turns false once the peer has gone."""
        messages = []
        while self.open:
            try:
                data = self._end.recv(_LARGEST_MESSAGE, socket.MSG_DONTWAIT)
            except BlockingIOError:
                break
            except ConnectionResetError:  # It left messages unread. Its own are still to be had.
                continue
            if data:
                messages.append(pickle.loads(data))
            self.open = bool(data)
        return messages

    def close(self) -> None:
        self._end.close()


class Selectable(Protocol):
    def fileno(self) -> int: ...


def readable(watched: Iterable[Selectable], wait_s: float = 0) -> list[Selectable]:
    """Those that have something to read, or have closed. It waits for the first."""
    return select.select(watched, [], [], wait_s)[0]


def sleep_until(wake_s: float, links: Iterable[Link], ports: Iterable[Selectable | None]) -> list[Selectable]:
    """Control's wait: briefly, and only until something can be read. A port that is not open is None."""
    sleep_s = min(max(wake_s - time.monotonic(), _SLEEP_RANGE_S[0]), _SLEEP_RANGE_S[1])
    return readable([*(link for link in links if link.open), *filter(None, ports)], sleep_s)
