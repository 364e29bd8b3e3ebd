import fcntl
import hashlib
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import onnx
import pytest

from sorter.camera.notes import STORED_VIEW
from sorter.commission.support import backup
from sorter.config.line import load_line
from sorter.core.errors import Fault, InputError
from sorter.grade.library import Library
from sorter.pipeline.product import route_choice
from sorter.store.history import read_history
from tests.commission.support.sites import PROFILE, command, put, record_change
from tests.lines import write_line


@pytest.fixture
def saved(site, tmp_path):
    record_change(site[1], "speed_mm_s", 250)
    return Path(command("backup", site[0], "--out", tmp_path)["backup"])


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def repacked(saved, changes, **manifest):
    """With its manifest made to match."""
    with ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | changes
    listed = json.loads(members.pop("manifest.json"))
    listed["files"] = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    with ZipFile(saved, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(listed | manifest)}).items():
            archive.writestr(name, content)


def test_a_line_works_on_a_spare_that_has_nothing_of_the_old_computer(saved, tmp_path):
    assert saved.stat().st_mode & 0o777 == 0o600
    shutil.rmtree(tmp_path / "old")
    done = command("restore", saved, spare := tmp_path / "spare")
    config = load_line(spare / "line.toml")
    library = Library(config)
    assert library.chosen().name == "corn" and "SECRET-comment" in config.source.path.read_text()
    for choice in (library.find("run 7"), library.previous()):
        model = route_choice(config, choice)[0].path
        assert model.is_relative_to(spare) and (model.parent / "check_frames/0.png").exists()
    assert config.resolve(config.mqtt.password_file).read_text() == "SECRET-mqtt\n"
    assert "SECRETkey" in config.resolve(config.console.key).read_text() and (spare / "users.json").exists()
    assert (spare / "profiles/outputs/ours.toml").read_text() == PROFILE and (spare / "recording/frames.csv").exists()
    assert (spare / "data" / STORED_VIEW).exists() and (spare / "data/crops/peas/good/1.png").exists()
    key = spare / "data/opcua/key.pem"
    assert key.read_text() == "SECRET-opcua" and not key.stat().st_mode & 0o007 and (spare / "locale/fr.po").exists()
    assert read_history(spare / "data/store", 9)["changes"][0]["new"] == 250  # It was only in the database's log.
    assert not list(spare.rglob("huge.jpg")) and not (tmp_path / "old").exists()
    assert all(path.stat().st_mode & 0o077 == 0 for path in spare.rglob("*"))
    assert any("valves.tty does not exist" in step for step in done["to_check"])
    assert command("restore", saved, spare)["set_aside"] == []


def test_a_line_file_named_from_its_own_folder_brings_weights_that_are_kept_apart(site, tmp_path, monkeypatch):
    path = tmp_path / "old/run 7/model.onnx"
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.bin")
    monkeypatch.chdir(site[0].parent)
    monkeypatch.delenv("SORTER_LINE", raising=False)
    command("backup", "--out", tmp_path / "a.zip")
    shutil.rmtree(path.parent)
    command("restore", tmp_path / "a.zip", tmp_path / "spare")
    config = load_line(tmp_path / "spare/line.toml")
    assert route_choice(config, Library(config).previous())[0].names


def test_a_transaction_under_way_is_not_half_saved(site, tmp_path):
    record_change(site[1], "kept", 1)
    site[1].execute("BEGIN")
    record_change(site[1], "unfinished", 2)
    command("restore", command("backup", site[0], "--out", tmp_path)["backup"], tmp_path / "spare")
    assert [each["what"] for each in read_history(tmp_path / "spare/data/store", 9)["changes"]] == ["kept"]


def test_a_damaged_database_fails_the_backup_but_the_rest_is_saved(site, tmp_path):
    site[1].close()
    (tmp_path / "old/state/store/store.db").write_bytes(b"rubbish" * 999)
    with pytest.raises(Fault, match="all but the lots"):
        command("backup", site[0], "--out", tmp_path / "a.zip")
    assert "could not be copied" in command("restore", tmp_path / "a.zip", tmp_path / "spare")["to_check"][0]


def test_no_archive_is_replaced(site, saved):
    with pytest.raises(InputError, match="exists already"):
        command("backup", site[0], "--out", saved)


def test_an_installed_spare_keeps_its_layout_and_owner_and_loses_nothing(saved, tmp_path):
    etc, state = tmp_path / "etc", tmp_path / "var"
    write_line(etc, line={"data_dir": str(state)})
    stale = [put(state / "store/store.db-wal", "of another"), put(etc / "profiles/drives/delta-ms300.toml", "other")]
    owner = (4242, 4243) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(etc, *owner)
    etc.chmod(0o2770)
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        command("restore", saved, etc)
    assert snapshot(tmp_path) == before
    done = command("restore", saved, etc, "--overwrite")
    assert load_line(etc / "line.toml").line.data_dir == str(state) and not any(path.exists() for path in stale)
    kept = [content for folder in done["set_aside"] for content in snapshot(Path(folder)).values()]
    assert all(before[path] in kept for path in (*stale, etc / "line.toml"))
    for path, mode in ((etc / "users.json", 0o660), (etc / "tls", 0o2770), (state / "store/store.db", 0o660)):
        assert (path.stat().st_uid, path.stat().st_gid, path.stat().st_mode & 0o7777) == (*owner, mode)


def test_a_restore_that_fails_half_way_is_undone(saved, tmp_path, monkeypatch):
    line = write_line(spare := tmp_path / "spare")
    before, rename = line.read_bytes(), Path.rename

    def fail_at_users(source, target):
        if target.name == "users.json":
            raise OSError(5, "Input/output error")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", fail_at_users)
    with pytest.raises(OSError, match="Input/output"):
        command("restore", saved, spare, "--overwrite")
    assert line.read_bytes() == before and not (spare / "tls/key.pem").exists()


def test_nothing_is_restored_under_a_daemon(saved, tmp_path):
    line = write_line(tmp_path / "spare")
    with put(tmp_path / "spare/data/daemon.lock", "").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before = snapshot(tmp_path)
        with pytest.raises(Fault, match="already running"):
            command("restore", saved, line.parent, "--overwrite")
    assert snapshot(tmp_path) == before


def newer_database(saved):
    with ZipFile(saved) as archive:
        path = Path(archive.extract(backup.DATABASE, saved.parent))
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 999")
    repacked(saved, {backup.DATABASE: path.read_bytes()})


def flip_a_bit(saved):
    content = bytearray(saved.read_bytes())
    content[len(content) // 2] ^= 1
    saved.write_bytes(content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: repacked(path, {"line/../escaped": b""}), "would leave"),
        (lambda path: repacked(path, {str(path.parent / "escaped"): b""}), "would leave"),
        (lambda path: repacked(path, {"line/tls": b""}), "damaged"),
        (lambda path: repacked(path, {}, line="../escaped"), "damaged"),
        (lambda path: repacked(path, {}, format=2), "Upgrade"),
        (lambda path: repacked(path, {}, kind="bundle"), "bundle for support"),
        (lambda path: repacked(path, {}, files={}), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-999]), "damaged"),
        (lambda path: path.write_text(""), "not a sorter backup"),
        (flip_a_bit, "damaged"),
        (newer_database, "999"),
    ],
)
def test_a_bad_archive_changes_nothing(saved, tmp_path, spoil, message):
    spoil(saved)
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=message):
        command("restore", saved, tmp_path / "spare", "--overwrite")
    assert snapshot(tmp_path) == before


def test_an_archive_that_unpacks_past_the_limit_is_refused(saved, tmp_path, monkeypatch):
    with ZipFile(saved, "a", ZIP_DEFLATED) as archive:
        archive.writestr("line/zeros", bytes(20_000_000))
    monkeypatch.setattr(backup, "LIMIT_MB", 10)
    with pytest.raises(InputError, match="limit of 10 MB"):
        command("restore", saved, tmp_path / "spare")


def test_a_link_does_not_lead_a_restore_out_of_its_folder(saved, tmp_path):
    (tmp_path / "spare").mkdir()
    (tmp_path / "outside").mkdir()
    (tmp_path / "spare/tls").symlink_to(tmp_path / "outside")
    with pytest.raises(InputError, match="is a link"):
        command("restore", saved, tmp_path / "spare", "--overwrite")
    assert not list((tmp_path / "outside").iterdir())
