"""The real server and socket, in front of a stand-in for the supervisor that only notes what it is told."""

import os
import select
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path

from sorter.console.app import make_app
from sorter.console.line import ConsoleLine
from sorter.console.logins import Logins
from sorter.console.server import PORT_FILE, Server
from sorter.console.users import Role, new_user, save_users, users_path
from sorter.core.catalogues import Languages
from sorter.core.counts import Counts
from sorter.ipc.command_socket import CommandSocket
from tests.console.web import Web
from tests.lines import make_line

PASSWORD = "correct horse"
AFAR = {"X-Forwarded-For": "192.0.2.7"}
"""What makes a caller on this computer count as one from elsewhere."""


@cache
def user(role):
    return new_user(role, Role[role], PASSWORD)


@cache
def languages():
    return Languages(Path("/nowhere/line.toml"))


class Bench:
    def __init__(self, folder, console):
        self.config = make_line(folder, console={"enabled": True, "port": 0} | console)
        self.path, self.now_s, self.told = self.config.source.path, 0.0, []
        self.status = {"state": "stopped", "moving": False, "counts": asdict(Counts()), "recipe": None, "alarms": []}
        self.status |= {"lent": False, "fault": None, "pids": {"supervisor": 1}}
        self.line = ConsoleLine(self.path, self.config)
        self.logins = Logins(users_path(self.path), self.config.console, lambda: self.now_s)
        self.server = Server(
            make_app(self.line, self.config.console, self.logins, languages()),
            self.config.console,
            folder,
            0,
            folder / "data" / PORT_FILE,
        )

    def set_users(self, *users):
        save_users(users_path(self.path), {each.name: each for each in users})
        self.tick()

    def tick(self):
        self.logins.read_users()
        self.server.ensure_listening(self.logins.has_users)
        self.line.poller.poll()

    def web(self, role=None, **options):
        web = Web(self.server.url, **options)
        if role:
            assert web.post("/api/login", {"name": role, "password": PASSWORD}).status == 200
        return web

    def answer(self, command_socket, ended):
        while not ended.is_set():
            select.select(command_socket.sockets, [], [], 0.05)
            for request in command_socket.requests(time.monotonic(), os.getpid()):
                if request.command != "status":
                    self.told.append((request.who, request.command))
                if request.command.startswith("recipe-"):
                    request.refuse("This stand-in has no recipes.")
                else:
                    request.reply({"status": self.status})


@contextmanager
def open_bench(folder, roles=(), **console):
    bench, ended = Bench(folder, console), threading.Event()
    with closing(CommandSocket(bench.path)) as command_socket, closing(bench.server):
        (thread := threading.Thread(target=bench.answer, args=(command_socket, ended))).start()
        try:
            bench.set_users(*map(user, roles))
            yield bench
        finally:
            ended.set()
            thread.join()
