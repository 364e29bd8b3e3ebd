"""Starting and ending the real daemon."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sorter.cli.control import count_line
from tests.lines import make_line, sorter, sorter_json


def test_the_daemon_sorts_a_recording_as_replay_does(line, recorded, tmp_path):
    pieces = recorded[1].pieces
    for piece in pieces:
        line.rig.put(piece)
    with line.daemon("--start", "--item-log", tmp_path / "items") as daemon:
        line.run_to(650)
        os.killpg(daemon.pid, signal.SIGTERM)
        status = json.loads(line.finish()[0])
    assert daemon.returncode == 0 and line.safe and not status["fault"]
    assert [piece.landed_in for piece in pieces] == [piece.belongs_in for piece in pieces]
    rejects = sum(piece.belongs_in is not None for piece in pieces)
    assert (status["counts"]["accepted"], status["counts"]["ejected"]) == (40 - rejects, {"reject": rejects})
    assert 0 < status["timing"]["verdict_p99_ms"] <= status["timing"]["verdict_max_ms"] < 3000
    live = sorted(map(json.loads, (tmp_path / "items").read_text().splitlines()), key=lambda item: item["belt_mm"])
    replayed = sorter_json("replay", line.config.source.path, recorded[0])["items"]
    assert [item["outlet"] for item in live] == [item["outlet"] for item in replayed]


def test_without_start_the_belt_stays_still(line):
    line.rig.wires["valves"].devices[1].write_coils(0, [True] * 16, 0)
    line.rig.advance(time.monotonic())
    with line.daemon() as daemon:
        line.serve(lambda: line.safe)
        line.status(lambda status: status["state"] == "stopped")
        line.wait(0.5)
        daemon.send_signal(signal.SIGINT)
        line.finish()
    assert daemon.returncode == 0 and line.rig.belt.at(time.monotonic())[0] == 0


@pytest.mark.parametrize("name", ["control", "vision"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_hung_process_stops_the_line_and_is_replaced(line, name, number):
    with line.daemon("--start") as daemon:
        line.run_to(30)
        old = line.status()["pids"][name]
        os.kill(old, number)
        status = line.status(lambda status: status["fault"] and status["pids"].get(name) not in (old, None))
        assert status["fault"]["code"] in (f"{name}-lost", "long-purge") and not Path(f"/proc/{old}/fd/0").exists()
        line.status(lambda status: not status["starting_stages"] and not status["moving"])
        line.serve(lambda: line.safe)
        assert "needs a reset" in line.command("start", status=1).stderr and line.safe
        assert "stopped" in line.command("reset").stdout and line.safe
        line.command("start")
        line.run_to(line.belt_mm + 20)
        daemon.terminate()
        output, errors = line.finish()
    assert daemon.returncode == 0 and f"The {name} process" in errors and line.safe
    assert name == "vision" or "passed unsorted." in count_line(json.loads(output)["counts"])


def test_control_stops_the_line_when_the_supervisor_freezes(line):
    with line.daemon("--start") as daemon:
        line.run_to(30)
        daemon.send_signal(signal.SIGSTOP)
        line.serve(lambda: line.safe)
        daemon.send_signal(signal.SIGCONT)
        assert line.status(lambda status: status["fault"])["fault"]["code"] == "supervisor-lost"


def test_control_stops_the_line_when_the_supervisor_dies(line):
    with line.daemon("--start") as daemon:
        line.run_to(30)
        daemon.kill()
        line.serve(lambda: line.safe)


def test_valves_that_cannot_be_closed_fail_safe_and_are_an_alarm_at_sigterm(line):
    with line.daemon() as daemon:
        line.status(lambda status: status["state"] == "stopped")
        del line.rig.wires["valves"].devices[1]
        line.status(lambda status: status["left_unsafe"])
        assert "Could not close the valves" in line.command("safe", line.config.source.path, status=1).stderr
        daemon.terminate()
        output, errors = line.finish()
    assert daemon.returncode == 0 and "Could not close the valves" in errors
    assert [alarm["code"] for alarm in json.loads(output)["alarms"]][:2] == ["no-contact", "left-unsafe"]


def test_sigterm_as_the_line_file_is_first_read_ends_the_daemon_well(line):
    path = line.config.source.path
    hook = f"if event == 'open' and str(arguments[0]) == {str(path)!r}: os.kill(os.getpid(), 15)"
    script = f"import os, sys\nfrom sorter.cli.main import main\ndef hook(event, arguments):\n {hook}\n"
    command = [sys.executable, "-c", f"{script}sys.addaudithook(hook)\nmain()", "run", path, "--start"]
    assert subprocess.run(command, timeout=60).returncode == 0


def test_a_silent_device_is_named_and_nothing_moves(line):
    del line.rig.wires["valves"].devices[1]
    with line.daemon("--start") as daemon:
        errors = line.finish()[1]
    assert daemon.returncode == 1 and 'outlet "reject"' in errors and line.rig.belt.at(time.monotonic())[0] == 0


def test_a_bad_recipe_is_refused_before_any_port_is_used(line):
    recipe = line.config.resolve(line.config.line.recipe)
    recipe.write_text(recipe.read_text().replace("mouldy", "moldy"))
    heard = []
    for wire in line.rig.wires.values():
        wire.hear = lambda data, now_s: heard.append(data)
    with line.daemon("--start") as daemon:
        errors = line.finish()[1]
    assert daemon.returncode == 2 and 'Did you mean "mouldy"?' in errors and not heard


def test_a_start_that_fails_still_stops_the_belt(line):
    line.rig.drive.running = True
    line.config.resolve(line.config.buses["valves"].port).unlink()
    with line.daemon("--start") as daemon:
        line.finish()
    assert daemon.returncode == 1 and not line.rig.drive.running


def test_a_missing_port_is_named(tmp_path, recorded):
    config = make_line(tmp_path, camera={"path": str(recorded[0])})
    assert ".tty" in sorter("run", config.source.path, "--start", status=1).stderr


def test_safe_stops_a_line_that_was_left_running(line):
    line.rig.drive.running = True
    line.rig.wires["valves"].devices[1].write_coils(0, [True] * 16, 0)
    with subprocess.Popen([sys.executable, "-m", "sorter", "safe", line.config.source.path]) as line.process:
        line.serve(lambda: line.process.poll() is not None)
    assert line.process.returncode == 0 and line.safe


def test_safe_ejects_what_passes_while_the_belt_stops(line):
    line.rig.belt.drive(time.monotonic() - 1, 150)
    blew = []
    with subprocess.Popen([sys.executable, "-m", "sorter", "safe", line.config.source.path]) as line.process:
        line.rig.belt._ramp_mm_s2 = 300
        line.serve(lambda: blew.append(len(line.rig.nozzles["reject"].air)) or line.process.poll() is not None)
    assert line.process.returncode == 0 and line.safe and max(blew) == 16


def test_safe_goes_by_the_last_line_file_when_an_edit_has_broken_it(line):
    path = line.config.source.path
    with line.daemon("--start") as daemon:
        line.run_to(30)
        path.write_text(path.read_text() + "\n[half an edit")
        os.killpg(daemon.pid, signal.SIGKILL)
        daemon.wait()
    assert "as the daemon last read it" in line.command("safe", path).stderr and line.safe
