"""`sorter outlet test` and `sorter jog`, and the ways in which they can be ended."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

from sorter.cli.main import app
from sorter.core.errors import InputError
from tests.devices.modbus.serving import plugged_in
from tests.lines import PATIENT, make_line, sorter, sorter_json


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_line(
        tmp_path, bus=PATIENT, drive={"stop_s": 0.3, "mm_s_per_hz": 10}, outlet={"lanes": 3, "first_coil": 4}
    )


def test_a_walk_fires_each_lane_alone_and_in_order(config):
    with plugged_in(config) as rig:
        switched = []
        for coil in (4, 5, 6):
            rig.modules["valves", 1].wired_to[coil] = lambda now_s, on, coil=coil: on and switched.append(coil)
        pulses = sorter_json("outlet", "test", "--yes", "--pause-ms", 0, "--pulse-ms", 200)["pulses"]
    assert list(dict.fromkeys(switched)) == [each["coil"] for each in pulses] == [4, 5, 6]
    assert not any(rig.modules["valves", 1].coils) and rig.belt.at(time.monotonic())[0] == 0


def test_each_gate_of_a_grader_makes_one_stroke(tmp_path):
    config = make_line(tmp_path, "drawn-apples", bus=PATIENT)
    with plugged_in(config):
        walk = sorter_json("outlet", "test", "--config", config.source.path, "--lane", 0, "--pause-ms", 0, "--yes")
    assert [each["outlet"] for each in walk["pulses"]] == [each.name for each in config.outlets]
    assert all(
        pulse["on_ms"] > 0.9 * each.stroke_ms > 0 for pulse, each in zip(walk["pulses"], config.outlets, strict=True)
    )


def test_a_jog_tells_of_a_reversed_encoder_and_clears_a_trip_only_when_asked(config):
    with plugged_in(config) as rig:
        rig.encoder.counts_per_mm *= -1
        rig.drive.trip(21, 0)
        assert "--reset" in sorter("jog", "--yes", status=1).stderr
        jogged = sorter_json("jog", "--mm", 20, "--reset", "--yes")
    assert jogged["moved_mm"] == pytest.approx(-rig.belt.at(time.monotonic())[0], abs=0.5)
    assert jogged["moved_mm"] <= -20 and "backwards" in jogged["warnings"][0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("jog", "no terminal"),
        ("outlet test", "no terminal"),
        ("jog --mm 1e6 --yes", "at most 60 s"),
        ("jog --speed-mm-s 1e6 --yes", "drive allows"),
        ("record line.toml taken --jog 9000 --yes", "drive allows"),
        ("outlet test --lane 3 --yes", "lanes 0 to 2"),
        ("outlet test rejcet --yes", 'Did you mean "reject"'),
        ("outlet test --pulse-ms 60000 --yes", "shorter pulse"),
        ("outlet test --repeat 1000 --yes", "600 s is the most"),
    ],
)
def test_what_is_unasked_or_unbounded_is_refused_before_a_port_is_opened(config, words, message):
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, words.split(), catch_exceptions=False)


def wait_until(happened):
    deadline_s = time.monotonic() + 30
    while not happened():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


@contextmanager
def started(words):
    command, pipes = [sys.executable, "-m", "sorter", *words.split(), "--yes"], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipes, stderr=pipes, text=True, start_new_session=True) as tool:
        try:
            yield tool
        finally:
            tool.kill()


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "SIGSTOP", "closed pipe"])
def test_the_belt_stops_however_a_jog_is_ended(config, ending):
    with plugged_in(config) as rig, started("jog --seconds 60") as tool:
        wait_until(lambda: rig.drive.running)
        assert rig.drive.parameters[0x0903] == 10
        if ending == "closed pipe":
            tool.stdout.close()
        else:
            os.killpg(tool.pid, signal.Signals[ending])
        wait_until(lambda: not rig.drive.running)
        assert not rig.drive.fault  # It was told to, and not stopped by its watchdog.
        if ending in ("SIGINT", "SIGTERM", "SIGHUP"):
            tool.send_signal(signal.Signals[ending])
        elif ending == "SIGSTOP":
            os.killpg(tool.pid, signal.SIGCONT)
        assert "Traceback" not in tool.stderr.read() and tool.wait() != 0


@pytest.mark.parametrize("key", [signal.SIGTSTP, signal.SIGQUIT])
def test_no_key_leaves_the_valve_of_a_raw_write_open(config, key):
    command = [sys.executable, "-m", "sorter", "bus", "write", "reject", "5", "1", "--table", "coils", "--yes"]
    # In a session of its own, the kernel would not suspend it.
    with plugged_in(config) as rig, subprocess.Popen(command, preexec_fn=os.setpgrp) as tool:
        try:
            wait_until(lambda: rig.air_is_on)
            tool.send_signal(key)
            tool.wait(10)
        finally:
            tool.kill()
        assert not any(rig.modules["valves", 1].coils)


def test_an_open_valve_closes_when_the_connection_drops(config):
    with plugged_in(config) as rig, started("outlet test --lane 1 --pulse-ms 5000") as tool:
        wait_until(lambda: rig.air_is_on)
        os.killpg(tool.pid, signal.SIGHUP)
        assert "Interrupted" in tool.stderr.read() and not rig.air_is_on
