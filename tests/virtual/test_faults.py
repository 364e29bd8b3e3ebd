"""A few faults against the real daemon. They run in real time, so benchmarks/faults.py has the times, and the rest."""

import pytest

from sorter.virtual.faults.count_audit import CountAudit
from sorter.virtual.faults.injections import FAULTS, find_fault
from sorter.virtual.faults.settling import settling
from sorter.virtual.plan import RigOutputs
from tests.lines import make_line, sorter, sorter_json


def run_with(fault, folder, *options):
    run = sorter_json(
        "demo", "--effects=none", "--fault", fault, "--seconds", 3, "--picture", folder / "frame.jpg", *options
    )
    assert run["counts_add_up"] and run["recovered"] and run["items_after"] > 50, run
    assert not run["started_by_itself"] and run["counted_once"] > 150
    return run


@pytest.mark.parametrize(("fault", "alarm"), [("engine-hung", "vision-lost"), ("control-killed", "control-lost")])
def test_a_lost_stage_stops_the_line_which_then_sorts_again(tmp_path, fault, alarm):
    run = run_with(fault, tmp_path)
    assert run["uninspected_passed"] == 0 and run["safe_s"] is not None
    assert alarm in run["alarms"] and run["recovery"] == ["reset", "start"]


def test_a_power_cut_is_owned_up_to_at_the_next_start_with_more_belt_than_truly_passed(tmp_path):
    run = run_with("power-cut", tmp_path)
    assert "power-cut" in run["alarms"] and run["recovery"] == ["run", "start"]
    assert run["reported"]["leaked_mm"] >= 300 * run["stopped_s"] and run["at_risk"]


def test_the_belt_of_lost_frames_is_ejected_and_the_line_runs_on(tmp_path):
    run = run_with("Lost_Frames", tmp_path)
    assert run["uninspected_passed"] == 0 and run["items"] - run["counted_once"] > 10
    assert run["stopped_s"] is None and run["recovery"] == []


def test_a_wrong_name_is_answered_with_the_right_ones():
    message, help = sorter("demo", "--fault", "gremlins", status=2).stderr, sorter("demo", "--help").stdout
    assert all(name in message and name in help and find_fault(name.upper()).name == name for name in FAULTS)


def test_a_fault_that_the_wiring_cannot_have_is_refused():
    assert "has no encoder" in sorter("demo", "--wiring", "no-encoder", "--fault", "encoder-dead", status=2).stderr


def test_counts_that_do_not_add_up_are_found_out(tmp_path):
    good = {"seen": 9, "accepted": 5, "ejected": {"reject": 1}, "missed": 1, "lost": 1, "on_the_way": 1}
    good |= {"purged_mm": 3, "leaked_mm": 0}
    audit = CountAudit(make_line(tmp_path))
    audit.check(good)
    assert not audit.problems
    audit.close({"counts": good | {"accepted": 4}, "belt_mm": 1000}, [{"belt_mm": 500}])
    assert len(audit.problems) == 4


@pytest.mark.parametrize(
    ("changes", "settled_s"),
    [
        ([(2, 0.3, 1, False)], pytest.approx(1.85, abs=0.05)),
        ([(1, 0.3, 1, True), (4, 0.3, 1, False)], pytest.approx(4, abs=0.05)),
        ([(1, 1, 0.3, False), (6, 1, 0.6, False)], pytest.approx(6, abs=0.05)),
        ([(n / 4, float(n % 2), 1, False) for n in range(1, 48)], pytest.approx(0, abs=0.2)),
        ([(2 * n, 0.2 + 0.4 * (n % 2), 1, False) for n in range(1, 6)], None),
        ([(1, 0.3, 1, False), (10, 0.3, 1, True), (10.2, 0.3, 1, False)], None),
        ([(1, 0, 0, False)], None),
    ],
    ids=["feed", "purge", "speed", "pausing feeder", "hunting", "still purging", "stopped"],
)
def test_a_line_has_settled_once_it_purges_nothing_and_holds_its_feed_and_speed(changes, settled_s):
    steps = [(0, 1, 1, False), *changes]
    trace = [RigOutputs(at_s, True, True, speed, feed, purging, purging) for at_s, feed, speed, purging in steps]
    assert settling(trace, 0, 12).settled_s == settled_s


def test_a_line_can_be_steady_while_it_still_purges():
    trace = [RigOutputs(at_s, True, True, 0.3, 1, purging, purging) for at_s, purging in ((0, True), (7, False))]
    assert (found := settling(trace, 0, 12)).steady_s == 0 and found.settled_s == pytest.approx(7, abs=0.05)
