"""The real daemon, recorded as it sorts, and its flights."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from sorter.camera.recording import Recording
from sorter.cli.flight import traffic
from sorter.cli.replay import replay
from tests.lines import sorter_json


def check_replay(line, folder, logged, capsys):
    """Returns its items, which are a run of the item log's, field for field."""
    replay(line.config.source.path, Path(folder), recipe="recorded", as_json=True)
    replayed = json.loads(capsys.readouterr().out)
    assert replayed["live"]["identical"] and replayed["items"] and not replayed["uninspected_mm"]
    for item in replayed["items"]:
        del item["measures"], item["colours"]
    first = min(map(logged.index, replayed["items"]))
    run = logged[first : first + len(replayed["items"])]
    assert sorted(run, key=lambda item: item["id"]) == sorted(replayed["items"], key=lambda item: item["id"])
    return replayed["items"]


def test_a_recording_and_a_flight_replay_just_as_the_line_sorted(line, recorded, tmp_path, capsys):
    path, taken = line.config.source.path, tmp_path / "taken"
    with line.daemon("--item-log", tmp_path / "items") as daemon:
        line.status(lambda status: status["state"] == "stopped")
        with ThreadPoolExecutor(1) as pool:
            recording = pool.submit(sorter_json, "record", path, taken, "--frames", 5)
            line.serve(lambda: taken.exists() or recording.done())
            line.command("start")
            line.serve(recording.done)
        asked = json.loads(line.command("flight", "save", "--json").stdout)
        line.run_to(640)
        os.kill(line.status()["pids"]["vision"], signal.SIGKILL)
        killed_s = time.monotonic()
        status = line.status(lambda status: status["last_flight"]["number"] == 2)
        os.kill(status["pids"]["control"], signal.SIGKILL)
        line.status(lambda status: status["last_flight"]["number"] == 3)
        os.killpg(daemon.pid, signal.SIGTERM)
        line.finish()
    (tmp_path / "corn.toml").write_text("The recipe has been lost since.")
    logged = [json.loads(row) for row in (tmp_path / "items").read_text().splitlines()]
    decided_s = [item.pop("decided_s") for item in logged]
    assert decided_s == sorted(decided_s) and decided_s[0] < decided_s[-1] < time.monotonic()
    assert recording.result()["by_daemon"] and recording.result()["frames"] == 5
    for row in (taken / "frames.csv").read_text().splitlines()[1:]:
        name, _, belt_mm = row.split(",")
        source = recorded[0] / f"{round(float(belt_mm) / 20):06}.pgm"
        assert np.array_equal(*(cv2.imread(str(each), cv2.IMREAD_UNCHANGED) for each in (taken / name, source)))
    check_replay(line, taken, logged, capsys)

    first, flight, last = sorter_json("flight", "list", "--config", path)
    assert [each["cause"] for each in (first, flight, last)] == ["asked", "vision-lost", "control-lost"]
    assert (first["folder"], first["frames"]) == (asked["folder"], asked["frames"]) and asked["frames"] >= 5
    items = check_replay(line, flight["folder"], logged, capsys)
    assert len(items) == sum(each < killed_s for each in decided_s)  # The next vision reports its view again.
    reject = next(item for item in items if item["outlet"])
    why = sorter_json("why", path, flight["folder"], reject["id"], "--picture", tmp_path / "item.png")
    assert why.items() >= reject.items() and why["live"] and why["rule"] == f'[classes] {why["label"]} = "reject"'
    assert max(why["scores"], key=why["scores"].get) == why["label"]
    assert [each["lanes"] for each in why["passages"]] == [why["lanes"]]
    assert why["passages"][0]["met"] == "pulse" or status["counts"]["missed"]
    traffic(path, Path(flight["folder"]), as_json=True)
    told = {each["request"]: each["text"] for each in json.loads(capsys.readouterr().out)["traffic"]}
    assert status["counts"]["missed"] or "open reject" in told[why["passages"][0]["opening"]["request"]]
    assert 40 < max(cv2.imread(str(tmp_path / "item.png")).shape) < 120


def test_with_no_daemon_the_belt_moves_only_when_asked_and_agreed_to(line, recorded, tmp_path):
    path, taken = line.config.source.path, tmp_path / "taken"
    assert "Add --jog" in line.command("record", path, taken, "--seconds", 0.3, status=1).stderr
    assert "--yes" in line.command("record", path, taken, "--jog", 150, status=2).stderr
    assert line.belt_mm == 0 and not taken.exists()
    line.command("record", path, taken, "--jog", 300, "--yes", "--frames", 8, "--every-mm", 30)
    assert line.safe
    rows = [row.split(",") for row in (taken / "frames.csv").read_text().splitlines()]
    assert rows[0] == ["file", "time_s", "belt_mm"]
    assert [float(row[2]) for row in rows[1:]] == [0, 20, 60, 100, 140, 180, 220, 260]
    assert (taken / rows[3][0]).read_bytes() == (recorded[0] / "000003.pgm").read_bytes()
    assert json.loads((taken / "sorter.json").read_text())["empty_frames"] == 2
    assert "exists already" in line.command("record", path, taken, status=2).stderr


def test_ctrl_c_stops_a_jogged_belt_and_leaves_a_recording(line, tmp_path):
    taken = tmp_path / "taken"
    command = [sys.executable, "-m", "sorter", "record", line.config.source.path, taken, "--jog", "100", "-y", "--json"]
    with subprocess.Popen(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as line.process:
        line.serve(lambda: len(list(taken.glob("*.pgm"))) > 2 or line.process.poll() is not None)
        line.process.send_signal(signal.SIGINT)
        made = json.loads(line.finish()[0])
    assert line.process.returncode == 0 and line.safe and line.belt_mm < 1000
    assert len(Recording(taken, line.config.camera).names) == made["frames"] > 2
