from contextlib import closing

from sorter.core import alarms
from sorter.store.events import Changed, Cleared, Dropped, Entry, Raised, Stamp
from sorter.store.totals import flatten
from sorter.store.writer import RunProgress, Writer
from tests.lines import sorter, sorter_json, write_line
from tests.store.bench import counts_after

EVENTS = [
    Raised(alarms.LOW_AIR(device="the switch")),
    Changed("ann\n\x1b[2J", "speed_mm_s", 300, 250),
    Cleared("low-air"),
    Changed("bob", "reset"),
    Dropped(1, 2),
]


def written(folder):
    entries = [Entry.of(event, Stamp(at_s, 1.7e9 + at_s, at_s > 0)) for at_s, event in enumerate(EVENTS)]
    store = Writer(folder / "data/store", "run", 1e9)
    store.save(RunProgress(Stamp(9, 1.7e9 + 9, True), flatten(counts_after(2)), len(entries)), entries, 0, 0)
    return store


def test_history_is_the_same_with_and_without_a_daemon_and_changes_nothing(tmp_path):
    line = write_line(tmp_path / "odd ?#% name")
    with closing(written(line.parent)):
        live = sorter_json("history", "--config", line, "--last", 1)
    before = {path: path.read_bytes() for path in line.parent.glob("data/store/*")}
    assert sorter_json("history", "--config", line, "--last", 1) == live
    assert {path: path.read_bytes() for path in line.parent.glob("data/store/*")} == before
    assert live["lot"]["counts"]["ejected"] == {"reject": 4} and [row["who"] for row in live["changes"]] == ["bob"]


def test_history_reads_well_and_marks_times_that_may_be_wrong(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "UTC-1")
    line = write_line(tmp_path)
    written(tmp_path).close()
    text = sorter("history", "--config", line).stdout
    assert "Seen 23: 14 accepted, 4 to reject, 2 missed" in text
    assert "2023-11-14 23:13:20?  FAULT [low-air] Air pressure is too low to eject, says the switch. (2.0 s)" in text
    assert "23:13:21  ann  [2J: speed_mm_s from 300 to 250\n" in text and "bob: reset\n" in text
    assert "1 events and 2 samples" in text


def test_no_store_is_told_from_one_that_cannot_be_read(tmp_path):
    assert "cannot be read" in sorter("history", "--config", tmp_path / "line.toml", status=2).stderr
    line = write_line(tmp_path)
    assert sorter_json("history", "--config", line)["lot"] is None and not (tmp_path / "data").exists()
    (tmp_path / "data/store/store.db").mkdir(parents=True)
    assert "cannot be read" in sorter("history", "--config", line, status=1).stderr
    (tmp_path / "data/store/store.db").rmdir()
    (tmp_path / "data/store/store.db").write_bytes(b"rubbish" * 1000)
    assert "Rename the folder" in sorter("history", "--config", line, status=1).stderr
