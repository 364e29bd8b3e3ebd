"""A technician's tools at a line whose daemon runs."""

import json
import socket
import subprocess
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from sorter.cli import control
from sorter.core.counts import Counts
from sorter.core.errors import Fault
from sorter.core.status import State, Status
from sorter.daemon.supervisor.hardware_lease import HardwareLease
from sorter.ipc.command_socket import CommandRequest


def test_a_stop_that_comes_before_the_handover_refuses_the_tool():
    daemon, tool = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with tool:
        lease = HardwareLease()
        lease.accept(CommandRequest("lend", {}, "ann", daemon), Status(State.STOPPED, None, [], Counts(), 0), True)
        lease.recall()
        assert lease.has_ended() and not lease.is_open
        assert "told to stop" in json.loads(tool.recv(999))["refusal"]


def test_an_idle_daemon_lends_its_ports_and_a_sorting_one_only_shows_its_traffic(line):
    path = line.config.source.path
    with line.daemon():
        line.status(lambda now: now["state"] == "stopped")
        line.rig.drive.trip(21, 0)
        line.status(lambda now: now["fault"])
        command = [sys.executable, "-m", "sorter", "jog", "--seconds", "50", "--speed-mm-s", "5", "--reset", "--yes"]
        with subprocess.Popen([*command, "--config", path], stderr=subprocess.PIPE, text=True) as jog:
            line.serve(lambda: line.belt_mm > 1 or jog.poll() is not None)
            assert "lent" in [alarm["code"] for alarm in line.status()["alarms"]]
            assert "sorter stop" in line.command("start", status=1).stderr
            path.write_text(path.read_text().replace("speed_mm_s = 150", "speed_mm_s = 100"))
            line.command("stop")
            assert line.safe and line.belt_mm < 100
            assert "Interrupted" in jog.communicate(timeout=30)[1]

        assert line.status(lambda now: now["engine"] and not now["starting_stages"])["fault"]["code"] == "drive-trip"
        line.command("reset")
        assert json.loads(line.command("start", "--json").stdout)["set_speed_mm_s"] == 100
        assert "is running. Stop it first" in line.command("bus", "read", "drive", 0, status=1).stderr
        heard = json.loads(line.command("bus", "monitor", "--seconds", 0.5, "--json").stdout)
        assert {"encoder", "reject"} <= {each["name"] for each in heard["traffic"]}
        assert heard["requests"] > len(heard["traffic"]) and line.status()["state"] == "running"


def test_the_valves_of_a_line_that_was_being_cleaned_stay_closed_after_a_lease(line):
    with line.daemon():
        line.status(lambda now: now["state"] == "stopped")
        for words in ("clean", "stop", "bus read drive 0x2100"):
            line.command(*words.split())
        assert not line.status(lambda now: now["state"] == "stopped")["valves_act"]


def test_a_stop_does_not_vouch_for_a_line_that_a_suspended_tool_still_has(monkeypatch):
    monkeypatch.setattr(control, "_ask", lambda line, command: {"lent": True, "moving": False})
    monkeypatch.setattr(control, "time", SimpleNamespace(monotonic=count(step=30).__next__, sleep=lambda seconds: None))
    with pytest.raises(Fault, match="suspended"):
        control.halt(Path("line.toml"))
