"""What release 0.1.0 wrote, sorting drawn seeds on the virtual line.

The archive holds a line's folder, its backup, what that release's commands printed of it, and a second line with a
small view, for its stored view and its flight.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from sorter.config.line import load_line
from sorter.console.users import load_users
from sorter.grade.library import Library
from sorter.recipes.crops import Crops
from sorter.recording.flight.journal import Journal
from sorter.recording.replay import live_verdicts
from sorter.store.database import store_folder
from sorter.vision.view.stored_view import load_view
from tests.lines import sorter, sorter_json
from tests.store.reports.shift import Shift


@pytest.fixture
def released(tmp_path):
    subprocess.run(["tar", "xf", Path(__file__).with_name("0.1.0.tar.xz"), "-C", tmp_path], check=True)
    return tmp_path


def known_part(now, then):
    """All of `now` for which `then` has a key, since later releases add fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known_part(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [known_part(*pair) for pair in zip(now, then, strict=True)]
    return now


def assert_is_whole(folder):
    config = load_line(folder / "line.toml")
    library = Library(config)
    assert library.chosen().name == "strict-corn" and library.previous().name == "own-corn"
    assert Crops(config).sets() == {"corn": {"mouldy": 3}}
    users = load_users(folder / "users.json")
    assert all(users[name].has_password(f"{name}'s password") for name in ("operator", "technician"))


def test_a_lines_folder_opens_whole_and_its_commands_print_what_they_did(released):
    assert_is_whole(released / "line")
    for command, then in json.loads((released / "printed.json").read_text()).items():
        now = sorter_json(*command.split(), cwd=released / "line", env=os.environ | {"TZ": "UTC"})
        assert known_part(now, then) == then, command


def test_its_backup_is_restored_whole(released):
    sorter("restore", released / "backup.zip", spare := released / "spare")
    assert_is_whole(spare)
    then = json.loads((released / "printed.json").read_text())["lot list"]
    assert known_part(sorter_json("lot", "list", cwd=spare, env=os.environ | {"TZ": "UTC"}), then) == then


def test_its_model_still_sorts(released):
    said = sorter(
        "replay",
        released / "small-line/line.toml",
        released / "small-line/flight",
        "--model",
        released / "line/models/own-corn/model.onnx",
    ).stdout
    assert "8 items keep their outlet" in said


def test_a_stored_view_and_a_flight_open_whole(released):
    line, flight = released / "small-line/line.toml", released / "small-line/flight"
    assert load_view(load_line(line)).raw.shape == (320, 320)
    live = live_verdicts(Journal.of(flight)).verdicts
    assert len(live) == 8 and [round(each.place.belt_mm) for each in live if each.outlet] == [75, 154]
    said = sorter("replay", line, flight).stdout
    assert "6 of 6 frames" in said and "8 items keep their outlet" in said


def test_its_database_has_no_sizes_and_takes_them_from_now_on(released):
    config = load_line(released / "line/line.toml")
    shift = Shift(store_folder(config.resolve(config.line.data_dir)), "later")
    before = shift.report(last=99)["total"]
    shift.sort("clean", 3)
    shift.add(("measured", "long_mm 10 11"), 3)
    after = shift.report(last=99)["total"]
    assert before["items"] > 0 and before["distribution"] == {} and after["items"] == before["items"] + 3
    assert after["distribution"] == {"long_mm": [{"from": 10, "to": 11, "items": 3, "accepted": 0}]}
