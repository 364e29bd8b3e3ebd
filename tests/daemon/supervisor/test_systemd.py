import os
import socket
import subprocess
import sys
import uuid
from contextlib import suppress

import pytest

from sorter.daemon.supervisor.systemd import Service

START = """import logging, sys
from sorter.daemon.supervisor.systemd import *
start_logging(); log = logging.getLogger('sorter')
"""


@pytest.fixture(params=["path", "abstract"])
def systemd(request, tmp_path, monkeypatch):
    address = str(tmp_path / "notify") if request.param == "path" else f"@{uuid.uuid4()}"
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as listener:
        listener.bind(address.replace("@", "\0"))
        yield listener


def heard(systemd):
    lines = []
    with suppress(BlockingIOError):
        while True:
            lines += systemd.recv(4096).decode().split("\n")
    return lines


def test_each_call_is_told_in_systemds_words(systemd):
    service = Service()
    service.extend_start(2.5)
    service.ready()
    service.status("Faulted:\nREADY=1")
    service.alive()
    service.stopping()
    told = ["EXTEND_TIMEOUT_USEC=2500000", "READY=1", "STATUS=Faulted: READY=1", "WATCHDOG=1", "STOPPING=1"]
    assert heard(systemd) == told


def test_a_child_does_not_learn_the_address(systemd):
    Service()
    subprocess.run([sys.executable, "-c", START + "Service().ready()"], check=True)
    assert heard(systemd) == []


def test_readiness_that_a_busy_systemd_had_no_room_for_goes_with_the_next_message(systemd):
    service = Service()
    for number in range(5000):
        service.status(str(number))
    service.ready()
    assert "READY=1" not in heard(systemd)
    service.alive()
    assert heard(systemd) == ["STATUS=4999", "READY=1", "WATCHDOG=1"]


def test_a_socket_that_is_not_there_yet_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    service = Service()
    service.ready()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as listener:
        listener.bind(str(tmp_path / "notify"))
        service.alive()
        assert heard(listener) == ["READY=1", "WATCHDOG=1"]


@pytest.mark.parametrize(
    ("journal", "expected"),
    [(True, "<6>Ready.\n<3>Low air. | Check the valve.\n"), (False, "INFO Ready.\nERROR Low air.\nCheck the valve.\n")],
)
def test_the_journal_gets_one_entry_a_message_with_its_priority(tmp_path, journal, expected):
    code = START + r"start_logging(); log.info('Ready.'); log.error('Low air.\nCheck the valve.')"
    with (tmp_path / "log").open("w") as stderr:
        stream = os.fstat(stderr.fileno()) if journal else tmp_path.stat()
        variables = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        subprocess.run([sys.executable, "-c", code], stderr=stderr, env=variables, check=True)
    assert (tmp_path / "log").read_text() == expected


def test_a_log_that_nobody_reads_holds_up_neither_the_caller_nor_the_exit():
    code = START + "for number in range(5000): log.info('x' * 500)"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as process:
        assert process.wait(60) == 0
        assert 0 < len(process.stderr.readlines()) < 5000


def test_every_message_is_written_or_counted_as_dropped():
    code = START + "for number in range(5000): log.info('x' * 500)\nprint(flush=True); input(); log.handlers[0].flush()"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code + "; input()"], text=True, **pipes) as process:
        process.stdout.readline()
        print(file=process.stdin, flush=True)
        written = dropped = 0
        while written + dropped < 5000:
            level, first, *_ = process.stderr.readline().split()
            written, dropped = written + (level == "INFO"), dropped + (int(first) if level == "WARNING" else 0)
        print(file=process.stdin, flush=True)
    assert written + dropped == 5000 and dropped > 0
