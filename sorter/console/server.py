"""The HTTP server: where it listens, and how many it listens to. It is the one file that imports uvicorn."""

import asyncio
import errno
import logging
import socket
import ssl
import sys
import threading
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any, ClassVar

import anyio.to_thread
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from sorter.config.console import LOOPBACK, ConsoleOptions
from sorter.core.alarms import CONSOLE_LOCAL, NO_CONSOLE, Alarm
from sorter.core.files import write_whole

USUAL_PORT = 8470
PORT_FILE = "console-port"
MOST_CONNECTIONS = 200

_LARGEST_HEAD = 16_000
_THREADS, _TURN_S = 6, 0.001

log = logging.getLogger("sorter")


class Server:
    """With no port given, it takes the usual one, or any other if a second daemon has that.

    A port that it chose is noted in `port_file` and is chosen again, so that open pages find it after a restart.
    """

    def __init__(self, app: ASGIApp, options: ConsoleOptions, folder: Path, last_port: int, port_file: Path) -> None:
        self._app, self._options, self._port_file = app, options, port_file
        self._certificate, self._key = (name and folder / name for name in (options.certificate, options.key))
        self._running: tuple[str, uvicorn.Server, threading.Thread] | None = None
        self.url: str | None = None
        self.port = last_port
        self.alarms: list[Alarm] = []

    def ensure_listening(self, has_users: bool) -> None:
        """Listens where it may. After a failure, each call tries again."""
        wanted = self._options.address
        address = wanted if has_users or ip_address(wanted).is_loopback else LOOPBACK
        if self._running and (self._running[0] != address or not self._running[2].is_alive()):
            self.close()
        if self._running:
            return
        try:
            self._check_certificate()
            self._serve(address, self._bind(address))
        except OSError as error:
            self.alarms = [NO_CONSOLE(problem=error.strerror)]
        else:
            if not (self._certificate or ip_address(address).is_loopback):
                log.warning("Passwords cross the network in clear. Set console.certificate and console.key.")
            if self.port not in (self._options.port, USUAL_PORT, self._noted_port()):
                with suppress(OSError):
                    write_whole(self._port_file, f"{self.port}\n".encode())
            self.alarms = [] if address == wanted else [CONSOLE_LOCAL(address=wanted)]

    def leave(self) -> None:
        """Has it stop listening, and does not wait for that."""
        if self._running:
            self._running[1].should_exit = self._running[1].force_exit = True

    def close(self) -> None:
        self.leave()
        if self._running:
            self._running[2].join()
        self._running = self.url = None

    def _check_certificate(self) -> None:
        if self._certificate:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self._certificate, self._key or None, "")
            except OSError as error:
                why = (
                    "they are not a pair in PEM with no password" if isinstance(error, ssl.SSLError) else error.strerror
                )
                raise OSError(0, f"the certificate {self._certificate} or its key cannot be used: {why}") from None

    def _noted_port(self) -> int:
        try:
            port = int(self._port_file.read_bytes())
        except (OSError, ValueError):
            return 0
        return port if 0 < port < 2**16 else 0

    def _bind(self, address: str) -> socket.socket:
        given, family = self._options.port, socket.AF_INET6 if ":" in address else socket.AF_INET
        usual = USUAL_PORT if given is None else 0
        *preferred, last = [given] if given else [*filter(None, (self.port, usual, self._noted_port())), 0]
        for port in preferred:
            with suppress(OSError):
                return socket.create_server((address, port), family=family, dualstack_ipv6=address == "::")
        try:
            return socket.create_server((address, last), family=family, dualstack_ipv6=address == "::")
        except (OSError, ValueError) as error:
            reasons = {
                errno.EADDRINUSE: f"another program has port {last}",
                errno.EADDRNOTAVAIL: f"this computer has no address {address}",
                errno.EACCES: f"only root may use port {last}",
            }
            raise OSError(0, reasons.get(getattr(error, "errno", 0), str(error))) from None

    def _serve(self, address: str, listener: socket.socket) -> None:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Each connection inherits it.
        config = uvicorn.Config(
            self._app,
            http=_Connection,
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.ERROR,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=MOST_CONNECTIONS,
            timeout_graceful_shutdown=1,
            h11_max_incomplete_event_size=_LARGEST_HEAD,
            ssl_certfile=self._certificate and str(self._certificate),
            ssl_keyfile=self._key and str(self._key),
            ssl_ciphers="ECDHE+AESGCM:ECDHE+CHACHA20",
        )
        server, self.port = uvicorn.Server(config), listener.getsockname()[1]
        self._running = (
            address,
            server,
            threading.Thread(target=asyncio.run, args=(_run(server, listener),), daemon=True),
        )
        self._running[2].start()
        host = LOOPBACK if ip_address(address).is_unspecified else f"[{address}]" if ":" in address else address
        self.url = f"{'https' if self._certificate else 'http'}://{host}:{self.port}/"


async def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    """Every busy thread takes turns from the loop that must answer Stop, so they are few and the turns are short."""
    anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
    sys.setswitchinterval(_TURN_S)
    await server.serve([listener])


class _Connection(H11Protocol):
    """Past the limit, the one that has been silent for longest gives way, so that Stop always gets through."""

    _open: ClassVar[dict[asyncio.Transport, None]] = {}

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._open[transport] = None
        if len(self._open) > MOST_CONNECTIONS:
            del self._open[oldest := next(iter(self._open))]
            oldest.abort()

    def data_received(self, data: bytes) -> None:
        self._open[self.transport] = self._open.pop(self.transport, None)
        super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._open.pop(self.transport, None)
        super().connection_lost(exc)
