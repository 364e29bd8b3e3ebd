import pytest

from sorter.control.machine import Phase
from sorter.core.items import GradedStretch, Place, Verdict
from sorter.core.status import State
from tests.control.panel import FEEDER, with_panel
from tests.control.simulation import Simulation, losses, misses


@pytest.fixture
def line(tmp_path):
    return Simulation(with_panel(tmp_path, feeder=FEEDER))


def test_a_stop_halts_the_feeder_and_keeps_the_verdicts_of_what_lies_on_the_belt(line):
    pieces = line.strew(0, 1000, 200)
    line.run_to(700)
    assert line.rig.feed_share == 1
    purged_mm = line.machine.counts.purged_mm
    line.machine.stop(line.now_s)
    line.run(0.05)
    assert line.rig.feed_share == 0 and line.speed_mm_s > 0
    line.halt()
    assert line.rig.feed_share == 0 and line.machine.counts.on_the_way > 50
    line.run_to(1500)
    assert not misses(pieces) and len(losses(pieces)) < 5 and line.machine.counts.purged_mm == purged_mm


def test_the_feeder_pauses_while_vision_is_stuck_in_one_look(line):
    line.run_to(500)
    shares = []
    for speaks, seconds in ((True, 0.6), (False, 0.4), (True, 0.4)):
        if speaks:
            line.machine.conveyor.vision_spoke_s = line.now_s
        line.run(seconds)
        shares.append(line.rig.feed_share)
    assert shares == [1, 0, 1] and line.machine.state is State.RUNNING


def test_draining_stops_the_feeder_sorts_the_belt_empty_and_then_stops(line):
    line.run_to(500)
    pieces = line.strew(620, 700, 30)
    assert not line.machine.start(State.DRAINING) and line.machine.state is State.DRAINING
    line.run(0.1)
    assert line.rig.feed_share == 0 and line.speed_mm_s > 250
    line.run(10, until=lambda: line.machine.state is State.STOPPED)
    assert line.speed_mm_s == 0 and line.belt_mm == pytest.approx(700 + 400 + 300 + 30, abs=10)
    assert all(piece.passed for piece in pieces) and not misses(pieces) and not line.machine.counts.on_the_way


def test_draining_goes_on_for_as_long_as_items_come(line):
    pieces = line.strew(0, 2000, 100)
    line.machine.start()
    line.machine.start(State.DRAINING)
    line.run(20, until=lambda: line.machine.state is State.STOPPED)
    assert all(piece.passed for piece in pieces) and not line.machine.counts.on_the_way


def test_draining_a_stopped_line_moves_nothing(line):
    assert "nothing was moved" in line.machine.start(State.DRAINING)
    line.run(1)
    assert line.belt_mm == 0 and line.machine.state is State.STOPPED


def test_cleaning_runs_the_belt_with_no_air_and_no_feed_and_its_belt_is_purged_afterwards(line):
    pieces = line.strew(0, 2000, 100, outlets=("reject",))
    line.machine.start(State.CLEANING)
    line.run(5, until=lambda: line.air_is_on or line.rig.feed_share)
    assert line.machine.state is State.CLEANING and line.belt_mm > 1400 and not line.machine.counts.seen
    assert "Stop it first" in line.machine.start()
    line.halt()
    left = [piece for piece in pieces if not piece.passed]
    assert not any(piece.landed_in for piece in pieces)
    line.run_to(2500)
    assert left and not misses(left)


def test_cleaning_is_refused_while_rejects_lie_on_the_belt(line):
    line.strew(0, 500, 50)
    line.run_to(300)
    line.halt()
    assert "then drain it" in line.machine.start(State.CLEANING) and line.machine.state is State.STOPPED


def test_a_fault_latches_and_a_reset_does_not_start_the_belt(line):
    line.run_to(500)
    line.rig.drive.trip(21, line.now_s)
    line.run(0.25, until=lambda: line.machine.fault)
    assert line.machine.state is State.FAULTED and "still stopping" in line.machine.reset()
    line.run(2)
    assert "needs a reset" in line.machine.start() and line.rig.feed_share == 0
    line.machine.reset()
    line.run(2)
    assert line.machine.state is State.STOPPED and line.speed_mm_s == 0


def test_a_reset_of_a_running_line_only_clears_what_is_past(line):
    line.run_to(600)
    line.machine.inspected(GradedStretch(0, 0, [Verdict(Place(100, 50, 10, 10), "reject", "")]), line.now_s)
    line.run(0.3)
    assert line.codes == ["missed"] and not line.machine.reset()
    assert line.codes == [] and line.machine.phase is Phase.RUNNING and line.machine.counts.missed == 1


def test_what_a_restarted_vision_sees_again_is_counted_once(line):
    def report(from_mm, to_mm, *places_mm):
        verdicts = [Verdict(Place(belt_mm, 50, 10, 10), None, "") for belt_mm in places_mm]
        line.machine.inspected(GradedStretch(from_mm, to_mm, verdicts), line.now_s)

    report(0, 100, 60, 130)
    line.machine.ledger.vision_restarted()
    report(40, 200, 61, 115, 131, 180)
    assert line.machine.counts.seen == 4
