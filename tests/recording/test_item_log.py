import json
import os
import time
from contextlib import closing
from pathlib import Path

import pytest

from sorter.core.errors import InputError
from sorter.core.items import Place, Verdict
from sorter.recording.item_log import ItemLog


def verdicts(numbers):
    return [Verdict(Place(number, 1, 2, 3), None, "good") for number in numbers]


def until(condition):
    deadline_s = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def test_a_wrong_path_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        ItemLog(tmp_path / "absent" / "items")


def test_a_full_disk_is_a_warning_and_cuts_no_line_short(tmp_path, monkeypatch):
    write, room = os.write, [150]

    def write_while_there_is_room(descriptor, data):
        if not room[0]:
            with Path("/dev/full").open("wb", buffering=0) as full:
                full.write(data)
        written = write(descriptor, data[: room[0]])
        room[0] -= written
        return written

    monkeypatch.setattr("sorter.recording.item_log.os.write", write_while_there_is_room)
    with closing(ItemLog(tmp_path / "items")) as log:
        log.add(verdicts(range(100)))
        until(lambda: log.warning(0))
        assert "No space left" in log.warning(0).fact
        room[0] = 10**6
        until(lambda: not log.warning(0))
    assert [json.loads(line)["belt_mm"] for line in (tmp_path / "items").read_text().splitlines()] == [*range(100)]


def test_a_frozen_disk_holds_nobody_up_and_only_so_much_waits_for_it(tmp_path):
    os.mkfifo(path := tmp_path / "items")  # Opening it blocks until it has a reader.
    log = ItemLog(path)
    log.add(verdicts(range(25_000)))
    assert "does not answer" in log.warning(time.monotonic() + 10).fact
    log.close()
    with path.open() as lines:
        assert [json.loads(line)["belt_mm"] for line in lines] == [*range(5_000, 25_000)]
