import os
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sorter.control.machine import State
from sorter.core import alarms
from sorter.core.errors import Fault
from sorter.store import schema, writer
from sorter.store.database import Unusable, reading
from sorter.store.events import Changed, Cleared, Entered, Entry, Raised, Stamp
from sorter.store.samples import sample_path
from sorter.store.totals import flatten
from sorter.store.writer import RunProgress, Writer
from tests.store.bench import adds_up, counts_after, history, sample

DAY_S = 86_400


def save(folder, steps=0, events=(), run="first", at_s=None, entries=None, wall_s=1.7e9, quota=1e9, spare=1e9):
    """By a store process that has just started."""
    stamp = Stamp(steps if at_s is None else at_s, wall_s, False)
    progress = RunProgress(stamp, flatten(counts_after(steps)), len(events) if entries is None else entries)
    with closing(Writer(folder, run, keep_s=10 * DAY_S)) as store:
        store.save(progress, [Entry.of(event, stamp) for event in events], quota, spare)
    return history(folder)


def sql(folder, script):
    with closing(sqlite3.connect(folder / "store.db")) as database:
        database.executescript(script)


def files(folder):
    return sorted(int(path.stem) for path in folder.glob("samples/*/*"))


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4), st.integers(0, 3)), min_size=1, max_size=8))
def test_every_item_and_event_is_stored_once_however_runs_overlap_and_repeat(tmp_path_factory, saves):
    folder, steps = tmp_path_factory.mktemp("store"), {}
    for run, more, repeated in saves:
        first = max(0, steps.setdefault(run, 0) - repeated)
        steps[run] += more
        events = [Changed(str(run), "step", None, step) for step in range(first, steps[run])]
        found = save(folder, steps[run], events, str(run), entries=steps[run])
    counts = found["lot"]["counts"]
    assert counts["seen"] == sum(counts_after(each).seen for each in steps.values()) and adds_up(counts)
    assert (counts["on_the_way"], counts["lost"]) == (3, 3 * (len(steps) - 1))
    stored = sorted((int(change["who"]), change["new"]) for change in found["changes"])
    assert stored == [(run, step) for run in sorted(steps) for step in range(steps[run])]


def test_after_a_lot_has_ended_counts_go_to_a_new_one(tmp_path):
    save(tmp_path, 5)
    sql(tmp_path, "UPDATE lots SET ended_at_s = 5")
    lot = save(tmp_path, 7)["lot"]
    assert (lot["id"], lot["name"], lot["counts"]["seen"]) == (2, "Lot 2", 20)
    with pytest.raises(sqlite3.IntegrityError):
        sql(tmp_path, "UPDATE lots SET ended_at_s = NULL")


def test_durations_and_order_hold_across_runs_whatever_the_wall_clock_says(tmp_path):
    save(tmp_path, 10, [Raised(alarms.JUMP), Entered(State.RUNNING)])
    save(tmp_path, 14, [Cleared(alarms.JUMP.code)], entries=3, wall_s=0)
    found = save(tmp_path, 1, [Raised(alarms.LOW_AIR(device="air"))], run="second", wall_s=5)
    assert [(each["code"], each["at_s"], each["cleared_at_s"], each["stops"]) for each in found["alarms"]] == [
        ("low-air", 15, None, True),
        ("encoder-jump", 10, 14, False),
    ]
    assert found["alarms"][0]["synchronised"] is False and found["states"][0]["state"] == "running"


def test_any_text_or_number_is_stored_as_data(tmp_path):
    events = [Changed("'); DROP TABLE changes; --", "bad \udcff name", 10**30, float("nan")), Changed("a", "b", 1, "1")]
    plain, odd = save(tmp_path, 1, events)["changes"]
    assert (odd["who"], odd["what"], odd["old"], odd["new"]) == (events[0].who, "bad \\udcff name", str(10**30), "nan")
    assert (plain["old"], plain["new"]) == (1, "1")


def test_rows_expire_by_running_time_and_not_by_a_clock_that_jumps(tmp_path):
    save(tmp_path, 1, [Entered("old")])
    assert len(save(tmp_path, 2, [Entered("newer")], entries=2, at_s=5 * DAY_S, wall_s=4e9)["states"]) == 2
    found = save(tmp_path, 3, [Entered("newest")], entries=3, at_s=11 * DAY_S)
    assert [each["state"] for each in found["states"]] == ["newest", "newer"]
    assert found["lot"]["counts"]["seen"] == counts_after(3).seen


def test_a_flood_of_alarms_is_capped_and_pushes_out_no_change(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MOST_ROWS", 50)
    found = save(tmp_path, 1, [Changed("a", "start"), *[Raised(alarms.JUMP)] * 200])
    assert [each["id"] for each in found["alarms"]] == list(range(200, 150, -1)) and len(found["changes"]) == 1


def test_the_oldest_samples_make_room_for_new_ones(tmp_path):
    found = save(tmp_path, 1, [sample(4000)] * 10, quota=3 * 4096)
    assert files(tmp_path) == [8, 9, 10] == [each["id"] for each in reversed(found["samples"])]
    assert found["samples"][0]["file"] == str(sample_path(tmp_path, 10)) and not found["gaps"]


def test_samples_yield_to_a_disk_that_fills_and_those_refused_are_counted(tmp_path):
    save(tmp_path, 1, [sample(4000)] * 10)
    save(tmp_path, 2, entries=10, spare=-4 * 4096)
    assert files(tmp_path) == [5, 6, 7, 8, 9, 10]
    save(tmp_path, 3, [sample()] * 2, entries=12, spare=-1e9)
    found = save(tmp_path, 4, [sample()], entries=13, spare=-1e9)
    assert not files(tmp_path) and not found["samples"] and [each["samples"] for each in found["gaps"]] == [3]


def test_what_a_power_cut_left_of_samples_is_swept_up(tmp_path):
    save(tmp_path, 1, [sample()] * 3)
    sample_path(tmp_path, 2).write_bytes(b"")
    sample_path(tmp_path, 3).unlink()
    sample_path(tmp_path, 4).write_bytes(b"no row")
    assert [each["id"] for each in save(tmp_path, 2, entries=3)["samples"]] == [1] == files(tmp_path)


def test_an_older_database_is_migrated_wholly_or_not_at_all(tmp_path, monkeypatch):
    save(tmp_path, 5)
    steps = [*schema.MIGRATIONS, "ALTER TABLE lots ADD recipe TEXT"]
    monkeypatch.setattr(schema, "MIGRATIONS", [*steps, "nonsense"])
    with pytest.raises(sqlite3.OperationalError):
        Writer(tmp_path, "first", DAY_S)
    monkeypatch.setattr(schema, "MIGRATIONS", steps)
    with closing(Writer(tmp_path, "first", DAY_S)) as store:
        assert schema.version(store.database) == len(steps)
        assert store.database.execute("SELECT name, recipe FROM lots").fetchone()[:] == ("Lot 1", None)


def overwrite(folder, start, data):
    with (folder / "store.db").open("r+b") as file:
        file.seek(start)
        file.write(data)


def cut_to(folder, size_bytes):
    (folder / "store.db").write_bytes((folder / "store.db").read_bytes()[:size_bytes])


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda folder: sql(folder, "PRAGMA user_version = 999"), "store-newer"),
        (lambda folder: sql(folder, "PRAGMA application_id = 0"), "store-damaged"),
        (lambda folder: overwrite(folder, 0, bytes(100)), "store-damaged"),
        (lambda folder: overwrite(folder, 6 * 4096, b"\xff" * 4096), "store-damaged"),
        (lambda folder: cut_to(folder, 10_000), "store-damaged"),
        (lambda folder: cut_to(folder, 1), "store-damaged"),
    ],
)
def test_a_newer_or_damaged_database_is_left_as_it_is(tmp_path, spoil, code):
    save(tmp_path, 5)
    spoil(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(Unusable) as refusal:
        Writer(tmp_path, "second", DAY_S)
    assert refusal.value.alarm.code == code and not refusal.value.alarm.stops
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_daemon_that_starts_during_a_read_gives_it_no_mix_of_two_states(tmp_path):
    save(tmp_path, 1)
    os.utime(tmp_path / "store.db", (0, 0))
    with pytest.raises(Fault, match="began to write"), reading(tmp_path) as database:
        runs = database.execute("SELECT count(*) FROM runs").fetchone()[0]
        save(tmp_path, 1, [Changed("ann", "start")], run="second")
        assert database.execute("SELECT max(run) FROM changes").fetchone()[0] > runs
