"""A TCP port with a thread for each connection, and limits on who may connect, how many, and for how long."""

import os
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from sorter.config.plant import Listening
from sorter.core.alarms import NO_PLANT_PORT, Alarm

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


class Listener:
    """A newcomer takes the place of whoever is idlest, since a PLC that restarts leaves its old connections open."""

    def __init__(self, table: str, options: Listening, serve: Callable[[TcpClient], None]) -> None:
        self._table, self._options, self._serve = table, options, serve
        self._clients: dict[TcpClient, threading.Thread] = {}
        self._alarms: list[Alarm] = []
        self._closed = threading.Event()
        threading.Thread(target=self._run, name=table, daemon=True).start()

    def alarms(self) -> list[Alarm]:
        return self._alarms

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        address, port = self._options.address, self._options.port
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        while not self._closed.is_set():
            try:
                with socket.create_server((address, port), family=family) as server:
                    self._alarms = []
                    self._listen(server)
            except OSError as error:
                problem = os.strerror(error.errno or 0)
                self._alarms = [NO_PLANT_PORT(table=self._table, address=address, port=port, problem=problem)]
                self._closed.wait(_RETRY_S)
        for client in list(self._clients):
            self._drop(client)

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
