"""A TCP port with a thread for each connection, and limits on who may connect, how many, and for how long."""

import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from sorter.config.plant import Listening
from sorter.plant.port_service import PortService

_TICK_S = 0.25
_RETRY_S = 1.0


@dataclass(eq=False)
class TcpClient:
    connection: socket.socket
    host: str
    served: bool = False
    since_s: float = field(default_factory=time.monotonic)

    def note_served(self) -> None:
        """Only a whole request counts, so a trickle of bytes keeps no place."""
        self.served, self.since_s = True, time.monotonic()


class Listener(PortService):
    """A newcomer takes the place of whoever is idlest, since a PLC that restarts leaves its old connections open."""

    def __init__(self, table: str, options: Listening, serve: Callable[[TcpClient], None]) -> None:
        super().__init__(table, options.address, options.port, _RETRY_S)
        self._options, self._serve = options, serve
        self._clients: dict[TcpClient, threading.Thread] = {}
        self._start()

    def _run(self) -> None:
        super()._run()
        for client in list(self._clients):
            self._drop(client)

    def _serve_until_closed(self) -> None:
        family = socket.AF_INET6 if ":" in self._address else socket.AF_INET
        with socket.create_server((self._address, self._port), family=family) as server:
            self._alarms = []
            self._listen(server)

    def _listen(self, server: socket.socket) -> None:
        server.setblocking(False)
        while not self._closed.is_set():
            waiting = select.select([server], [], [], _TICK_S)[0]
            for client, thread in list(self._clients.items()):
                if not thread.is_alive() or time.monotonic() - client.since_s > self._options.idle_s:
                    self._drop(client)
            if waiting:
                with suppress(BlockingIOError, ConnectionError):
                    connection, (host, *_) = server.accept()
                    self._admit(TcpClient(connection, host))

    def _admit(self, client: TcpClient) -> None:
        if not self._options.admits(client.host):
            client.connection.close()
            return
        if len(self._clients) >= self._options.most_connections:
            self._drop(min(self._clients, key=lambda each: (each.served, each.since_s)))
        thread = threading.Thread(target=self._serve_client, args=(client,), name=self._table, daemon=True)
        self._clients[client] = thread
        thread.start()

    def _serve_client(self, client: TcpClient) -> None:
        try:
            with suppress(OSError):
                client.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._serve(client)
        finally:
            _hang_up(client)

    def _drop(self, client: TcpClient) -> None:
        _hang_up(client)
        self._clients.pop(client).join()
        client.connection.close()


def _hang_up(client: TcpClient) -> None:
    """It also wakes a thread that waits on the connection."""
    with suppress(OSError):
        client.connection.shutdown(socket.SHUT_RDWR)
