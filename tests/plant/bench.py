"""The plant's services on loopback, with a status that the test sets."""

import os
import socket
import subprocess
from contextlib import ExitStack
from dataclasses import asdict

import pytest

from sorter.core.counts import Counts
from sorter.core.errors import Fault
from sorter.core.status import State, Status
from sorter.plant.services import serve_plant
from tests.lines import make_line
from tests.store.bench import wait_until

ODD = 'a/b+#"\\ é玉'


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def status_of(state="running", seen=100_000, alarms=(), recipe="corn"):
    counts = Counts(seen, seen - 1000, {"reject": 900}, 40, 50, 10, {"reject": 890}, 1234.0, 5.0)
    counts.labels, counts.lanes = {ODD: 940, "good": seen - 1000}, {"reject": [900, 40]}
    fault = next((alarm for alarm in alarms if alarm.stops), None)
    return asdict(Status(State(state), fault, list(alarms), counts, 300, state == "running", 0, 299.6)) | {
        "state": state,
        "recipe": {"name": recipe, "model": "drawn-corn", "model_key": "beef"},
        "lot": {"id": 7, "name": ODD, "operator": "Ana", "counts": asdict(counts)},
    }


def peer(peers, path):
    """The command that runs an unpacked program."""
    if not (root := peers / "plant").is_dir():
        pytest.skip("Run .ci/peers/plant.sh for Mosquitto and promtool.")
    libraries = os.pathsep.join(map(str, [*root.glob("usr/lib/*-gnu"), *root.glob("lib/*-gnu")]))
    return ["env", f"LD_LIBRARY_PATH={libraries}", root / path]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60, **options)


def connect(port):
    """Waits until something listens."""
    connection = socket.socket()
    wait_until(lambda: connection.connect_ex(("127.0.0.1", port)) == 0)
    connection.settimeout(30)
    return connection


def hung_up(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


class Bench(ExitStack):
    def __init__(self, folder, **tables):
        super().__init__()
        self.status, self.commands, self.obey = status_of(), [], lambda command: None
        self.givers = []
        self._troubles = serve_plant(make_line(folder, **tables), lambda: self.status, self._command, self)

    def _command(self, who, command, **arguments):
        self.commands.append(command)
        self.givers.append(who)
        if refusal := self.obey(command):
            raise Fault(refusal)
        return self.status

    @property
    def facts(self):
        return " ".join(alarm.fact for each in self._troubles for alarm in each())
