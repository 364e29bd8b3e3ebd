"""The daemon's local socket: one request and one reply, each a JSON object. It never waits for a caller.

The commands are listed in `daemon/supervisor/loop.py`, and each answers with the status. `recipe-use` and `recipe-try`
take `name`, and optionally `text`. `teach` takes `set` and `class`, or neither, and `note` takes `what` and `value`.
A change of recipe answers at once with its number in `change`, and its outcome comes in the status's `changes`.
`lot-start`, `lot-end` and `lot-set` take `name`, `operator` and `item_g`. Given `in_force` or `lot`, a command is
refused unless that recipe's version, or that lot, is still the present one.
"""

import fcntl
import json
import os
import pwd
import select
import socket
import struct
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sorter.core.errors import Fault, InputError
from sorter.ipc.address import LARGEST_MESSAGE, LOCK, SOCKET, data_folder, socket_in

_MOST_CALLERS = 32
_PATIENCE_S = 2.0


@dataclass(frozen=True)
class CommandRequest:
    command: str
    arguments: dict[str, Any]
    who: str
    _connection: socket.socket

    def reply(self, document: dict[str, object], descriptor: int | None = None) -> None:
        given = [] if descriptor is None else [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", descriptor))]
        with self._connection, suppress(OSError):
            self._connection.sendmsg([json.dumps(document).encode()], given, socket.MSG_DONTWAIT)

    def answer(self, status: Mapping[str, object], descriptor: int | None = None) -> None:
        self.reply({"status": status}, descriptor)

    def refuse(self, why: str, bad_input: bool = False) -> None:
        self.reply({"refusal": why, "bad_input": bad_input})

    @property
    def abandoned(self) -> bool:
        poller = select.poll()
        poller.register(self._connection, select.POLLHUP)
        return bool(poller.poll(0))


class CommandSocket:
    """It holds the data folder's lock, so there is only ever one. Only its own user and group may connect.

    A service also listens in its runtime folder, where it is found whatever becomes of the line file.
    """

    def __init__(self, line: Path) -> None:
        self._line = str(line.resolve())
        self._locks: list[int] = []
        self._listeners: list[socket.socket] = []
        self._silent: dict[socket.socket, float] = {}
        """Callers who have not spoken yet, and since when."""
        if runtime := os.environ.get("RUNTIME_DIRECTORY"):
            self._listen(Path(runtime), line)
        self.listen_in_data_folder(line)

    def listen_in_data_folder(self, line: Path) -> None:
        """Again whenever the line file is read, since it may name another folder."""
        folder = data_folder(line)
        try:
            if line.exists() or not self._listeners:
                self._listen(folder, line)
        except OSError as error:
            if not self._listeners:
                raise InputError(f"{folder}: cannot be used: {error.strerror}. Choose another line.data_dir.") from None

    def _listen(self, folder: Path, line: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(folder / LOCK, os.O_RDWR | os.O_CREAT, 0o660)
        with ExitStack() as unless_kept:
            unless_kept.callback(os.close, lock)
            if any(os.path.sameopenfile(lock, held) for held in self._locks):
                return
            take_lock(lock, folder, line)
            (folder / SOCKET).unlink(missing_ok=True)
            listener = unless_kept.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            with socket_in(folder) as name:
                listener.bind(name)
            (folder / SOCKET).chmod(0o660)
            listener.listen(_MOST_CALLERS)
            listener.setblocking(False)
            unless_kept.pop_all()
        self._locks.append(lock)
        self._listeners.append(listener)

    @property
    def sockets(self) -> list[socket.socket]:
        return [*self._listeners, *self._silent]

    def requests(self, now_s: float, console_pid: int | None = None) -> list[CommandRequest]:
        for listener in self._listeners:
            with suppress(OSError):
                for _ in range(_MOST_CALLERS):
                    self._silent[listener.accept()[0]] = now_s
        spoken = select.select(self._silent, [], [], 0)[0]
        requests = [self._read(connection, console_pid) for connection in spoken]
        for connection, since_s in list(self._silent.items()):  # The oldest give way, so that `stop` gets through.
            if now_s - since_s > _PATIENCE_S or len(self._silent) > _MOST_CALLERS:
                del self._silent[connection]
                connection.close()
        return [request for request in requests if request]

    def _read(self, connection: socket.socket, console_pid: int | None) -> CommandRequest | None:
        del self._silent[connection]
        try:
            arguments = json.loads(connection.recv(LARGEST_MESSAGE, socket.MSG_DONTWAIT))
            command, who = str(arguments["command"]), _who(connection, arguments.get("for"), console_pid)
            request = CommandRequest(command, arguments, who, connection)
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            why = f'Send one JSON object of at most {LARGEST_MESSAGE} bytes, such as {{"command": "status"}}.'
            CommandRequest("", {}, "", connection).refuse(why, bad_input=True)
            return None
        if arguments.get("line", self._line) != self._line:
            request.reply({"serves": self._line})
        elif request.abandoned and command != "stop":
            connection.close()  # Its caller gave up, and must not have the belt start long afterwards.
        else:
            return request
        return None

    def close(self) -> None:
        for each in self.sockets:
            each.close()
        for lock in self._locks:
            os.close(lock)


def take_lock(lock: int, folder: Path, line: Path) -> None:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Fault(
            f"A daemon is already running with the folder {folder}. See `sorter status --config {line}`. "
            "If that is another line's, give this one its own line.data_dir."
        ) from None


def _who(connection: socket.socket, on_behalf_of: object, console_pid: int | None) -> str:
    """The kernel names the user. Only root and the daemon's own console are believed about whom they act for."""
    pid, uid, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if pid == console_pid and isinstance(on_behalf_of, str):
        return on_behalf_of
    try:
        name = pwd.getpwuid(uid).pw_name
    except KeyError:
        name = f"user {uid}"
    return f"{ascii(on_behalf_of)[1:-1][:64]} as {name}" if isinstance(on_behalf_of, str) and uid == 0 else name
