"""The console's process. It gives every command through the daemon's socket, as any other caller does."""

import logging
import os
import select
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import ConfigDict

from sorter.config.console import ConsoleOptions
from sorter.config.line import LineFile
from sorter.config.toml_file import Section, load_toml
from sorter.console.app import make_app
from sorter.console.line import ConsoleLine
from sorter.console.logins import Logins
from sorter.console.server import PORT_FILE, Server
from sorter.console.trends import TRENDS_FILE, TrendsSaver
from sorter.console.users import users_path
from sorter.core.alarms import Alarm
from sorter.core.catalogues import Languages
from sorter.core.errors import InputError
from sorter.daemon.messages import ConsoleHeartbeat
from sorter.ipc.link import Link
from sorter.ipc.messages import Notice
from sorter.plant.services import serve_plant

_REPORT_EVERY_S = 1.0
_LONGEST_ENTRY = 4000


def main(supervisor: Link, path: Path, config: LineFile | None, last_port: int) -> None:
    """Until the supervisor closes the link. `config` is None if the line file cannot be read."""
    logging.basicConfig(handlers=[_ToSupervisor(supervisor)], format="Console: %(message)s", level=logging.WARNING)
    line, options = ConsoleLine(path, config), config.console if config else _options_from_broken_file(path)
    logins, languages = Logins(users_path(path), options), Languages(path)
    app = make_app(line, options, logins, languages)
    server = Server(app, options, path.parent, last_port, line.data_dir / PORT_FILE)
    with ExitStack() as services:
        # Whatever else serves the line starts here, ends with `services`, and adds its warnings to `alarm_sources`.
        alarm_sources: list[Callable[[], list[Alarm]]] = [
            lambda: server.alarms,
            lambda: logins.alarms,
            languages.alarms,
        ]
        services.callback(TrendsSaver(line.trends, line.data_dir / TRENDS_FILE).close)
        services.callback(server.leave)
        alarm_sources += serve_plant(config, lambda: line.poller.status, line.command, services) if config else []
        threading.Thread(target=line.poller.run, name="status", daemon=True).start()
        while supervisor.open:
            if options.enabled:
                logins.read_users()
                server.ensure_listening(logins.has_users)
            alarms = [alarm for source in alarm_sources for alarm in source()]
            supervisor.send(ConsoleHeartbeat(server.url, server.port, alarms))
            select.select([supervisor], [], [], _REPORT_EVERY_S)
            supervisor.receive()
    os._exit(0)  # Python would wait for each thread that serves a request.


class _OneTable(Section):
    model_config = ConfigDict(extra="ignore")
    console: ConsoleOptions = ConsoleOptions()


def _options_from_broken_file(path: Path) -> ConsoleOptions:
    """The mistake is usually in another table, and the console must be there to show it."""
    with suppress(InputError):
        return load_toml(path, _OneTable)[0].console
    return ConsoleOptions(panel_role="viewer" if users_path(path).exists() else "operator")


class _ToSupervisor(logging.Handler):
    def __init__(self, supervisor: Link) -> None:
        super().__init__()
        self._supervisor = supervisor

    def emit(self, record: logging.LogRecord) -> None:
        self._supervisor.send(Notice(self.format(record)[-_LONGEST_ENTRY:]))
