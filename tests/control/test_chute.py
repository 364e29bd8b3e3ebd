"""A chute: no drive and no encoder, and a feeder that throttles it and stops it."""

import pytest
import tomlkit

from sorter.config.line import load_line
from sorter.control.machine import Phase
from sorter.core.errors import InputError
from sorter.core.items import GradedStretch
from tests.control.simulation import losses, misses
from tests.lines import make_line, write_line
from tests.valve_board.lines import BoardLine, chute


@pytest.fixture
def line(tmp_path):
    line = BoardLine(chute(tmp_path))
    assert not line.edges and not line.rig.feed_share and not line.machine.track.latest_mm
    line.machine.start()
    line.run(0.3)
    return line


def test_64_lanes_sort_2000_items_a_second_that_differ_in_speed(line):
    purged_mm, pieces = line.machine.counts.purged_mm, line.feed(line.belt_mm + 200, 2, 2000, spread=0.02)
    line.run_past(pieces)
    assert not misses(pieces) and len(losses(pieces)) < 0.05 * len(pieces) and not line.codes
    assert line.machine.counts.ejected["reject"] == sum(bool(piece.belongs_in) for piece in pieces)
    assert line.machine.counts.purged_mm == purged_mm and line.rig.feed_share == 1


def test_a_stop_halts_the_feeder_and_sorts_until_the_chute_is_empty(line):
    pieces = line.feed(line.belt_mm + 200, 1.2, 500)
    line.machine.stop(line.now_s)
    line.run(0.05)
    assert not line.rig.feed_share and line.machine.phase is Phase.STOPPING
    line.run(5, until=lambda: line.machine.at_rest)
    assert not misses(pieces) and len(losses(pieces)) < 20 and not line.machine.counts.on_the_way
    assert line.machine.at_rest and not line.air_is_on and not line.codes
    line.machine.start()
    line.run(0.3)
    line.run_past(pieces := line.feed(line.belt_mm + 200, 0.3, 500))
    assert not misses(pieces) and not line.codes


def test_a_blind_camera_purges_until_the_chute_is_empty(line):
    line.unseen_mm = (line.belt_mm, 1e9)
    line.run(10, until=lambda: not line.rig.feed_share)
    pieces = line.feed(line.belt_mm, 1.25, 100, reject_share=0)
    line.run(5, until=lambda: line.machine.at_rest)
    assert all(piece.landed_in for piece in pieces) and line.codes == ["long-purge"] and not line.air_is_on


def test_while_the_feeder_cannot_be_stopped_the_chute_goes_on_sorting(line):
    line.rig.wires["motion"].cut = True
    line.run_past(pieces := line.feed(line.belt_mm + 200, 4, 100))
    assert not misses(pieces) and line.codes[:2] == ["no-contact", "left-unsafe"]
    line.rig.wires["motion"].cut = False
    line.run(3)
    assert not line.rig.feed_share and not line.machine.status(line.now_s).moving


def test_too_much_work_turns_the_feeder_down_and_never_the_speed(line):
    inspected = line.machine.inspected

    def slowly(stretch: GradedStretch, now_s):
        inspected(stretch._replace(work_s=2 * line.rig.feed_share * (stretch.to_mm - stretch.from_mm) / 3500), now_s)

    line.machine.inspected = slowly
    line.run(4)
    status = line.machine.status(line.now_s)
    assert (
        status.feed_percent < 50 and status.speed_mm_s == 3500 and "no drive" in line.machine.conveyor.set_speed(3000)
    )


@pytest.mark.parametrize(
    ("example", "tables", "message"),
    [
        ("chute", {"encoder": {"profile": "none"}}, "encoder: means nothing on a chute"),
        ("chute", {"drive": {"profile": "delta-ms300"}}, "drive: means nothing on a chute"),
        ("chute", {"carriers": {"pitch_mm": 100}}, 'means nothing with kind = "chute"'),
        ("belt", {"line": {"speed_spread_percent": 3}}, "means nothing except on a chute"),
    ],
)
def test_a_key_of_the_other_kind_is_refused(tmp_path, example, tables, message):
    with pytest.raises(InputError, match=message):
        make_line(tmp_path, example=example, **tables)


@pytest.mark.parametrize(("example", "table"), [("chute", "feeder"), ("belt", "encoder"), ("belt", "drive")])
def test_a_table_that_the_kind_needs_is_asked_for(tmp_path, example, table):
    path = write_line(tmp_path, example=example)
    tables = tomlkit.parse(path.read_text())
    del tables[table]
    with pytest.raises(InputError, match=f"{table}: is missing"):
        load_line(path, tomlkit.dumps(tables))
