import json
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from sorter.camera.notes import STORED_VIEW
from sorter.commission.support import bundle, facts
from sorter.core.errors import Fault
from tests.commission.support.sites import command, put, record_change
from tests.commission.support.test_redaction import MISTAKES

LOG = """ERROR [bad-file] line.toml:3: `wifi = SECRET-quoted` is not valid TOML: Unexpected character SECRET-why
ERROR bus.valves.port: 'tcp://admin:SECRET-url@10.0.0.9:502' is not allowed
ERROR host: 'mqtts://admin:SECRET-cut-short' is not allowed
WARNING The broker refused SECRET-user-as-token with SECRET-mqtt
WARNING It then tried SECRET-backup and SECRET-variable and SECRET-service
WARNING Authorization: Basic SECRET-header
WARNING GET https://plant.invalid/hook?sig=SECRET-query
INFO Ready at tcp://10.0.0.9:502 and tcp://[::1]:502. mqtt.password_file: cannot be read.
"""


@pytest.fixture(autouse=True)
def service(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "_LOG", ["cat", str(put(tmp_path / "journal", LOG))])
    monkeypatch.setattr(bundle, "_VARIABLES", put(tmp_path / "default", 'export VPN_PASSWORD="SECRET-service"\n'))
    monkeypatch.setenv("PLANT_TOKEN", "SECRET-variable")
    monkeypatch.setenv("PLANT", "SECRET-unlisted")


def bundled(line, *options):
    made = command("bundle", line, "--out", line.parent, *options)
    with ZipFile(made["bundle"]) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    Path(made["bundle"]).unlink()
    assert not [row for name, content in members.items() for row in (name + content).splitlines() if "SECRET" in row]
    return members, made["left_out"]


def add_flight(data_dir, number):
    folder = data_dir / f"flights/{number:04}-low-air"
    put(folder / "sorter.json", json.dumps({"version": 1, "recipe": {"text": 'model = "a"  # SECRET-flight\n'}}))
    put(folder / "00000001.pgm", "x" * 1_000_000)
    put(folder / "traffic.jsonl", "{}\n")
    put(folder / "notes.txt", "SECRET-note")


def test_a_bundle_has_what_support_needs_and_no_secret(site, tmp_path):
    line, database = site
    record_change(database, "recipe_lines", "confidence = 0.9  # SECRET-change")
    members, left_out = bundled(line)
    assert list(left_out) == ["status.json"] and "No daemon" in left_out["status.json"]
    assert set(members) == {
        *("manifest.json", "line.toml", "last-line.toml", "chosen-recipe.json", STORED_VIEW, "history.json", "log.txt"),
        *("recipes/corn.toml", "recipes/elsewhere/recipe.toml", "profiles/outputs/ours.toml"),
        *("versions.json", "host.json", "doctor.json"),
    }
    assert json.loads(members["doctor.json"])["checks"] and "numpy" in json.loads(members["versions.json"])["packages"]
    assert "confidence = 0.9" in members["history.json"] and LOG.splitlines()[-1] in members["log.txt"]
    assert members["line.toml"].splitlines().index("[drive]") == line.read_text().splitlines().index("[drive]")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_broken_line_is_bundled_all_the_same(site, tmp_path, encoding):
    line, database = site
    database.close()
    (tmp_path / "old/state/store/store.db").write_text("rubbish" * 999)
    (tmp_path / "old/state/recipe.json").write_text("[")
    line.write_bytes("\r\n".join([line.read_text(), "# é", *MISTAKES]).encode(encoding))
    members, left_out = bundled(line, "--no-doctor")
    assert {"line.toml", "log.txt", "host.json", "recipes/corn.toml"} <= set(members)
    assert {"history.json", "chosen-recipe.json"} <= set(left_out) and "speed_mm_s = 3,5" in members["line.toml"]


def test_the_newest_flights_go_in_as_far_as_they_fit(site, tmp_path):
    for number in range(1, 5):
        add_flight(tmp_path / "old/state", number)
    members, left_out = bundled(site[0], "--no-doctor", "--flights-mb=2.5")
    assert [name[8:12] for name in members if name.endswith(".pgm")] == ["0004", "0003"]
    assert [name[8:12] for name in members if name.endswith(".jsonl")] == ["0004", "0003", "0002"]
    assert "frames" in left_out["flights/0002-low-air"]
    assert json.loads(members["flights/0004-low-air/sorter.json"])["recipe"]["text"] == 'model = "a"\n'


def test_a_flight_that_a_power_cut_damaged_keeps_no_other_out(site, tmp_path):
    for number in (1, 2):
        add_flight(tmp_path / "old/state", number)
    put(tmp_path / "old/state/flights/0002-low-air/sorter.json", "")
    members, left_out = bundled(site[0], "--no-doctor")
    assert [name[8:12] for name in members if name.endswith(".pgm")] == ["0002", "0001"]
    assert "flights/0002-low-air/sorter.json" in left_out


def test_a_program_that_hangs_does_not_hold_the_bundle_up():
    with pytest.raises(Fault, match="did not end"):
        facts.output_of([sys.executable, "-c", "import time; time.sleep(600)"], 0.2)
