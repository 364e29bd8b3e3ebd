"""Reaches a running practice rig from another process."""

import json
import socket
import time
from pathlib import Path
from typing import Any

from sorter.core.errors import Fault, InputError

RIG, HANDS = "rig", "hands"
LONGEST_MESSAGE = 1 << 16
STARTED_WITHIN_S = 30.0

_ANSWERS_WITHIN_S = 10.0
_LOOK_EVERY_S = 0.1


def handle(folder: Path, action: str, /, **arguments: object) -> dict[str, Any]:
    """Has the rig do one of `PracticeRig.actions`."""
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
            connection.settimeout(_ANSWERS_WITHIN_S)
            connection.connect(str(folder / RIG / HANDS))
            connection.send(json.dumps({"action": action, **arguments}).encode())
            reply = json.loads(connection.recv(LONGEST_MESSAGE))
    except (OSError, ValueError):
        raise Fault(f"No practice rig answers in {folder}. Start one: sorter demo --practice {folder}") from None
    if "refusal" in reply:
        raise InputError(reply["refusal"]["why"])
    result: dict[str, Any] = reply["result"]
    return result


def once_over(folder: Path, action: str) -> dict[str, Any]:
    """It gives up on a belt that nobody starts."""
    moved_s = time.monotonic()
    while not (result := handle(folder, action))["over"]:
        if handle(folder, "belt")["moving"]:
            moved_s = time.monotonic()
        elif time.monotonic() - moved_s > STARTED_WITHIN_S:
            raise Fault(f"The belt has stood for {STARTED_WITHIN_S:g} s. Start it, and give this command again.")
        time.sleep(_LOOK_EVERY_S)
    return result
