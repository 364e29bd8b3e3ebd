"""The real daemon as the demo sees it: a command, its socket, its processes and its logs."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from sorter.core.errors import Fault
from sorter.core.line_status import LineStatus
from sorter.ipc.client import ask

Document = dict[str, Any]

_WRITTEN_S = 0.02
_NEXT_LOOK_WITHIN_S = 2.0


class Daemon:
    def __init__(self, line: Path, environment: dict[str, str] | None, patience_s: float) -> None:
        self._line, self._environment, self._patience_s = line, environment, patience_s
        self._log, self._items = line.with_name("log"), line.with_name("items")
        self._items.touch()
        self._frozen: dict[str, int] = {}
        self._process: subprocess.Popen[str] | None = None
        self.pids: dict[str, int] = {}

    def launch(self, *options: str) -> None:
        command = [sys.executable, "-m", "sorter", "run", self._line.name, "--json", "--item-log", self._items.name]
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                [*command, *options],
                cwd=self._line.parent,
                env=self._environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    @property
    def lives(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def ask(self, command: str = "status") -> LineStatus | None:
        """None if it cannot answer, or refuses."""
        if "supervisor" not in self._frozen:
            with suppress(Fault):
                status = ask(self._line, command)
                self.pids = {name: pid for name, pid in status["pids"].items() if pid}
                return status
        return None

    def freeze(self, process: str, on: bool) -> None:
        if on:
            self._frozen[process] = self.pids[process]
            os.kill(self.pids[process], signal.SIGSTOP)
        elif (pid := self._frozen.pop(process)) == self.pids.get(process):  # Or it has been replaced.
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)

    def end(self) -> LineStatus | None:
        """Returns its last status, if it ended well. Its output closes only when all of its processes have gone."""
        process, self._process = self._process, None
        if not process:
            return None
        for name in list(self._frozen):
            self.freeze(name, False)
        process.terminate()
        try:
            output = process.communicate(timeout=self._patience_s)[0]
        except subprocess.TimeoutExpired:
            for pid in {process.pid, *self.pids.values()}:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            raise self.failure("Some of the daemon's processes did not end") from None
        status: LineStatus | None = None if process.returncode else json.loads(output)
        return status

    def log(self) -> list[str]:
        return self._log.read_text().splitlines()

    def failure(self, what: str) -> Fault:
        return Fault("\n".join([f"{what}:", *self.log()]))

    def wait_for_verdicts(self) -> None:
        """Until an inspection's have just been logged. The log lags, and loses some if vision is killed first."""
        sizes, ends_s = [self._items.stat().st_size], time.monotonic() + _NEXT_LOOK_WITHIN_S
        while (sizes[-1] == sizes[0] or sizes[-1] != sizes[-2]) and time.monotonic() < ends_s:
            time.sleep(_WRITTEN_S)
            sizes.append(self._items.stat().st_size)

    def verdicts(self) -> list[Document]:
        records = []
        for line in self._items.read_text().splitlines():
            with suppress(ValueError):  # Vision was killed as it wrote.
                records.append(json.loads(line))
        return records
