"""The supervisor's side of the console's process. No failure of it is more than a warning."""

import logging
import math
import os
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

from sorter.config.line import LineFile
from sorter.core.alarms import NO_CONSOLE, Alarm
from sorter.core.backoff import Backoff
from sorter.daemon.messages import ConsoleHeartbeat
from sorter.ipc.link import Link
from sorter.ipc.messages import Notice
from sorter.ipc.process import end, spawn

_NICENESS = 5
_STARTS_ANYWAY_AFTER_S = 4.0
_HUNG_AFTER_S = 60.0
_LAST_REPLY_S = 1.0
_ENDS_WITHIN_S = 0.3

log = logging.getLogger("sorter")


def is_wanted(config: LineFile | None) -> bool:
    """With a line file that cannot be read, the process finds out for itself."""
    return not config or any(
        each and each.enabled for each in (config.console, config.metrics, config.mqtt, config.plc, config.opcua)
    )


class ConsoleProcess:
    def __init__(self, line: Path) -> None:
        self._line = line
        self._config: LineFile | None = None
        self._child: tuple[BaseProcess, Link] | None = None
        self._heartbeat = ConsoleHeartbeat(None, 0, [])
        self._start_at_s, self._backoff = time.monotonic() + _STARTS_ANYWAY_AFTER_S, Backoff()
        self._started_s: float | None = None
        self._heard_s, self._replace_at_s = 0.0, math.inf

    @property
    def pid(self) -> int | None:
        return self._child[0].pid if self._child else None

    @property
    def url(self) -> str | None:
        return self._heartbeat.url

    @property
    def alarms(self) -> list[Alarm]:
        return self._heartbeat.alarms

    def follow(self, config: LineFile) -> None:
        """The line file has been read, perhaps at a `reset` from the console, which must first have its reply."""
        if self._child and config != self._config:
            self._replace_at_s = time.monotonic() + _LAST_REPLY_S
        self._config = config

    def step(self, now_s: float, ready: bool) -> None:
        """It starts once the line is `ready`, so as not to delay that, or when the checks take long."""
        if self._child:
            self._read(*self._child, now_s)
        elif is_wanted(self._config) and (now_s >= self._start_at_s or (ready and self._started_s is None)):
            self._start(now_s)

    def close(self) -> None:
        if self._child:
            process, link = self._child
            link.close()
            end(process, _ENDS_WITHIN_S if self._heard_s != self._started_s else 0)

    def _start(self, now_s: float) -> None:
        self._started_s = self._heard_s = now_s
        try:
            self._child = spawn("sorter.daemon.console_process:main", self._line, self._config, self._heartbeat.port)
        except OSError as error:
            return self._lose(f"its process could not be started: {error.strerror}", now_s)
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self.pid or -1, os.nice(0) + _NICENESS)
        return None

    def _read(self, process: BaseProcess, link: Link, now_s: float) -> None:
        for message in link.receive():
            if isinstance(message, ConsoleHeartbeat):
                if message.url and message.url != self.url:
                    log.info("The console is at %s", message.url)
                self._heartbeat, self._heard_s = message, now_s
            else:
                log.warning("%s", message.text if isinstance(message, Notice) else message)
        if now_s >= self._replace_at_s:
            self._lose("", now_s)
        elif not link.open or now_s - self._heard_s > _HUNG_AFTER_S:
            self._lose(f"its process {'hung' if link.open else 'died'}, and is being started again", now_s)

    def _lose(self, problem: str, now_s: float) -> None:
        if self._child:
            self._child[0].kill()
            self._child[1].close()
        self._child, self._replace_at_s = None, math.inf
        self._heartbeat = ConsoleHeartbeat(None, self._heartbeat.port, [NO_CONSOLE(problem=problem)] if problem else [])
        lasted_s = now_s - (self._started_s or 0) if problem else math.inf
        self._start_at_s = now_s + self._backoff.wait_s(lasted_s)
