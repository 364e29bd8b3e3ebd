"""The commands that talk to the real daemon."""

import json
import socket
import stat
from contextlib import ExitStack, closing
from unittest.mock import Mock

import pytest
from pydantic import TypeAdapter

from sorter.core.counts import Counts
from sorter.core.line_status import LineStatus
from sorter.core.status import State, Status
from sorter.daemon.supervisor.loop import Supervisor
from sorter.daemon.supervisor.set_speed import KeptSpeed
from sorter.ipc.address import SOCKET, data_folder, socket_in
from sorter.ipc.command_socket import CommandRequest, CommandSocket
from tests.lines import sorter


def call(stack, line, data=None):
    connection = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
    with socket_in(data_folder(line.config.source.path)) as name:
        connection.connect(name)
    if data is not None:
        connection.send(data)
    return connection


def test_an_operator_starts_slows_and_stops_the_line(line):
    path = line.config.source.path
    with line.daemon() as daemon:
        line.status(lambda status: status["state"] == "stopped")
        assert stat.S_IMODE((data_folder(path) / SOCKET).stat().st_mode) == 0o660
        assert "already running" in line.command("run", path, status=1).stderr
        assert json.loads(line.command("start", "--json").stdout)["state"] == "running"
        assert "set to 100" in line.command("speed", "100").stdout
        assert "allow 1 to 17970 mm/s" in line.command("speed", "20000", status=2).stderr
        status = line.status(lambda status: abs(status["speed_mm_s"] - 100) < 2 and status["lot"])
        assert TypeAdapter(LineStatus).validate_python(status, extra="forbid") == status
        path.write_text(path.read_text() + "\n[broken")
        assert "The line is running." in line.command("status", "--config", path).stdout
        line.command("safe", path)
        assert line.safe and line.status()["state"] == "stopped"
        daemon.terminate()
        errors = line.finish()[1]
    assert daemon.returncode == 0 and "set the speed to 100 mm/s" in errors
    assert "No daemon is running" in sorter("status", "--config", path, status=1).stderr


def test_a_guessed_distance_starts_nothing_and_a_set_speed_outlasts_the_daemon(line):
    path = line.config.source.path
    text = path.read_text()
    path.write_text(text.replace("distance_mm", "rough_distance_mm"))
    with line.daemon("--stay", "--start") as daemon:
        status = line.status(lambda status: status["state"] == "stopped")
        assert [alarm["code"] for alarm in status["alarms"]] == ["unmeasured", "recording"]
        assert "only been guessed" in line.command("start", status=1).stderr and line.belt_mm == 0
        line.command("speed", "100")
        daemon.terminate()
        line.finish()
    path.write_text(text)
    with line.daemon("--start"):
        status = line.status(lambda status: status["state"] == "running" and status["set_speed_mm_s"] == 100)
    assert [alarm["code"] for alarm in status["alarms"]] == ["recording"]


def test_a_set_speed_gives_way_to_a_new_one_in_the_line_file_or_the_recipe(tmp_path):
    with closing(KeptSpeed(tmp_path)) as speed:
        speed.keep(100, 300)
    with closing(KeptSpeed(tmp_path)) as speed:
        assert (speed.instead_of(300), speed.instead_of(400)) == (100, None)


def test_a_stop_holds_though_its_caller_has_gone_and_a_start_does_not(line):
    with closing(CommandSocket(line.config.source.path)) as command_socket:
        for command in ("start", "stop"):
            with ExitStack() as stack:
                call(stack, line, json.dumps({"command": command}).encode())
        (request,) = command_socket.requests(0)
        request.reply({})
    assert request.command == "stop"


def test_a_stop_that_crosses_the_end_of_the_checks_cancels_the_start(tmp_path):
    """Control's word that it is ready arrives before its answer to the stop."""
    supervisor = Supervisor(tmp_path / "line.toml", Mock(), Mock(), start=True, stay=False, item_log=None)
    workers = Mock(ended=False, status=Status(State.STOPPED, None, [], Counts(), 300))
    policy = supervisor._policy
    policy.workers, policy.config, policy.status = workers, Mock(), workers.status
    supervisor._serve(CommandRequest("stop", {}, "someone", Mock()))
    supervisor._finish_starting(workers)
    assert [told.args[0].verb for told in workers.send_to_control.call_args_list] == ["stop"]


def test_bad_and_idle_callers_keep_nobody_out(line):
    with line.daemon(), ExitStack() as stack:
        line.status(lambda status: status["state"] == "stopped")
        for data in (b"start", b"[]", b"[" * 8000, b'{"command": "fly"}', b'{"command": "speed", "speed_mm_s": NaN}'):
            caller = call(stack, line, data)
            line.wait(0.1)
            assert json.loads(caller.recv(4096))["bad_input"]
        for _ in range(30):
            call(stack, line)
        assert line.status()["state"] == "stopped" and line.belt_mm == 0


@pytest.mark.parametrize(
    ("name", "right", "wrong"), [("line.toml", "lanes", "lames"), ("corn.toml", "mouldy", "moldy")]
)
def test_a_service_with_a_bad_file_stays_up_explains_itself_and_tries_again(line, name, right, wrong):
    path = line.config.resolve(name)
    text = path.read_text()
    path.write_text(text.replace(right, wrong))
    with line.daemon("--stay", "--start") as daemon:
        line.status(lambda status: status["state"] == "faulted")
        assert f'Did you mean "{right}"?' in line.command("status").stdout
        line.command("start", status=1)
        path.write_text(text)
        assert "stopped" in line.command("reset").stdout and line.belt_mm == 0
        daemon.terminate()
        line.finish()
    assert daemon.returncode == 0


def test_a_reset_takes_up_a_corrected_unit_number(line):
    path = line.config.source.path
    text = path.read_text()
    path.write_text(text.replace("unit = 1\n", "unit = 9\n"))
    with line.daemon("--stay", "--start"):
        assert "unit 9" in line.status(lambda status: status["fault"])["fault"]["fact"]
        path.write_text(text)
        assert "stopped" in line.command("reset").stdout and line.belt_mm == 0


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        ('[line]\r\n  Data_Dir = "a b" # why\r\n[oops', "a b"),
        ("\ufeffline = { kind = 'belt', \"data_dir\" = 'c\\d' }", "c\\d"),
        ('# data_dir = "old"\n[line]\ndata_dir\xa0=\xa0"new"', "new"),
        ("[line]", "data"),
    ],
)
def test_the_data_folder_is_found_however_the_file_is_typed(tmp_path, text, folder):
    (tmp_path / "line.toml").write_text(text, encoding="utf-8")
    assert data_folder(tmp_path / "line.toml") == tmp_path / folder


def test_a_line_that_is_not_there_leaves_nothing_behind(tmp_path):
    sorter("run", tmp_path / "nowhere/line.toml", status=2)
    assert "does not exist" in sorter("stop", cwd=tmp_path, status=2).stderr and not list(tmp_path.iterdir())


def test_a_service_is_found_whatever_becomes_of_its_line_file(tmp_path, monkeypatch):
    path = tmp_path / "etc/line.toml"
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path / "run"))
    with closing(CommandSocket(path)) as command_socket:
        assert (tmp_path / "run" / SOCKET).is_socket() and not path.parent.exists()
        path.parent.mkdir()
        path.write_text('data_dir = "kept"')
        for _ in range(2):
            command_socket.listen_in_data_folder(path)
        assert (path.parent / "kept" / SOCKET).is_socket() and len(command_socket.sockets) == 2
