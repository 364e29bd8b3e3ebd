"""Asks a line's running daemon."""

import json
import os
import socket
from pathlib import Path
from typing import Any

from sorter.core.errors import Fault, InputError
from sorter.core.line_status import LineStatus
from sorter.ipc.address import INSTALLED_LINE, LARGEST_MESSAGE, SERVICE_FOLDER, data_folder, socket_in

_ANSWERS_WITHIN_S = 5.0


class NoDaemon(Fault):
    pass


class StatusReply(LineStatus, total=False):
    """The status after a command, and what some commands add to it."""

    descriptor: int
    """`recent`, `flight-frames` and `lend`: the memory or the link. The caller must close it."""
    path: str
    text: str
    """`recipe-show`: the recipe's file."""
    change: int
    """A change of recipe: the number that it will have in `changes`."""
    change_warnings: list[str]
    flight: int
    """`flight-save`: the number that it will have in `last_flight`."""
    newest: int
    """`flight-frames`: the frame ring's last entry."""
    sandbox: dict[str, Any]
    control: dict[str, Any] | None
    engine_warning: str
    """`status` with `vitals`: what `sorter doctor` needs."""


def ask(line: Path, command: str, **arguments: object) -> StatusReply:
    """Returns the daemon's status after the command. A refusal is raised."""
    return ask_at(data_folder(line), line, command, **arguments)


def ask_at(data_dir: Path, line: Path, command: str, /, **arguments: object) -> StatusReply:
    """For a caller that must go on reaching its daemon while the line file is edited."""
    request = {"line": str(line.resolve()), "command": command, "for": os.environ.get("SUDO_USER"), **arguments}
    for folder in (data_dir, SERVICE_FOLDER):
        try:
            reply = _exchange(folder, request)
        except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
            continue
        except PermissionError:
            if folder is SERVICE_FOLDER:
                continue
            raise Fault(
                f"{folder}: you may not use this line's daemon. Join the group that owns that folder."
            ) from None
        except (OSError, ValueError):
            raise Fault(f"The daemon of {line} does not answer. If the belt runs, use the emergency stop.") from None
        if "status" in reply:
            status: StatusReply = reply["status"]
            return status
        if "serves" not in reply:
            raise (InputError if reply["bad_input"] else Fault)(reply["refusal"])
    if not line.exists():
        raise InputError(f"{line}: does not exist. Name the line file with --config.")
    start = "sudo systemctl start sorter" if line.resolve() == INSTALLED_LINE else f"sorter run {line}"
    raise NoDaemon(f"No daemon is running for {line}. Start one with: {start}")


def _exchange(folder: Path, request: dict[str, object]) -> dict[str, Any]:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection, socket_in(folder) as name:
        connection.settimeout(_ANSWERS_WITHIN_S)
        connection.connect(name)
        connection.send(json.dumps(request).encode())
        data, descriptors, *_ = socket.recv_fds(connection, LARGEST_MESSAGE, 1)
    reply: dict[str, Any] = json.loads(data)
    if descriptors:
        reply["status"]["descriptor"] = descriptors[0]
    return reply
