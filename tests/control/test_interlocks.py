import math

import pytest

from sorter.core.items import TEACHING, GradedStretch, Place, Verdict
from sorter.core.status import State
from sorter.virtual import rig_faults
from sorter.virtual.product.piece import Piece
from tests.control.panel import PANEL, with_panel
from tests.control.simulation import NO_ENCODER, Simulation, misses
from tests.lines import make_line

SENSOR = PANEL | {"name": "chute", "channel": 1, "means": "confirm", "outlet": "reject"}


def wired(means):
    return PANEL | {"name": "switch", "channel": 0, "means": means}


def passed(pieces):
    return [piece for piece in pieces if piece.passed]


@pytest.mark.parametrize(
    ("means", "code", "may_clean"),
    [("emergency-stop", "emergency-stop", False), ("air", "low-air", True), ("bin", "bin-full", True)],
)
def test_each_input_has_its_own_fault(tmp_path, means, code, may_clean):
    line = Simulation(config := with_panel(tmp_path, [wired(means)]))
    line.run_to(500)
    line.rig.set_input(config.inputs[0], False)
    line.run(2)
    assert line.machine.fault.code == code and line.speed_mm_s == 0
    line.rig.set_input(config.inputs[0], True)
    line.machine.reset()
    line.run(1)
    line.rig.set_input(config.inputs[0], False)
    line.run(1)
    assert line.codes == [code] and line.machine.start() and bool(line.machine.start(State.CLEANING)) != may_clean


@pytest.mark.parametrize(
    ("mishap", "code"), [(rig_faults.lose_air, "low-air"), (rig_faults.cut_valve_bus, "no-contact")]
)
def test_a_reset_while_the_cause_remains_leaves_the_fault_and_what_must_be_sorted_again(tmp_path, mishap, code):
    line = Simulation(with_panel(tmp_path, [wired("air")]))
    line.strew(0, 600, 100, outlets=("reject",))
    line.run_to(700)
    for broken in (True, False):
        mishap(line.rig, broken, line.now_s)
        line.run(1.5)
        line.machine.reset()
        line.run(1)
        if broken:
            assert line.machine.fault.code == code and "missed" in line.codes
    assert line.machine.state is State.STOPPED and not {code, "missed", "leak"} & set(line.codes)


@pytest.mark.parametrize("at_mm", [700, 710, 720])
def test_rejects_that_pass_without_air_are_counted_as_missed_once_that_is_seen(tmp_path, at_mm):
    line = Simulation(with_panel(tmp_path, [wired("air")]))
    pieces = line.strew(0, 600, 300, outlets=("reject",))
    line.run_to(at_mm)
    line.rig.set_air(False, line.now_s)
    line.run(1, until=lambda: line.machine.fault)
    unseen = len(misses(passed(pieces)))  # These are in the leak, as the next test shows.
    line.run(2)
    assert "missed" in line.codes and line.machine.counts.missed >= len(misses(passed(pieces))) - unseen > 0


@pytest.mark.parametrize("at_mm", [700, 710, 720])
def test_the_belt_that_passed_before_the_air_was_seen_to_be_gone_is_reported(tmp_path, at_mm):
    line = Simulation(with_panel(tmp_path, [wired("air")]))
    line.run_to(at_mm)
    line.rig.set_air(False, line.now_s)
    lost_at_mm = line.belt_mm
    line.run(1, until=lambda: line.machine.fault)
    assert line.machine.counts.leaked_mm >= line.belt_mm - lost_at_mm > 0


def test_with_no_encoder_an_emergency_stop_loses_the_position(tmp_path):
    line = Simulation(config := with_panel(tmp_path, [wired("emergency-stop")], encoder=NO_ENCODER))
    line.strew(0, 600, 50)
    line.run_to(500)
    line.rig.set_input(config.inputs[0], False)
    line.run(3)
    assert line.machine.counts.lost and not line.machine.counts.on_the_way


def test_rejects_are_confirmed_and_a_run_of_unconfirmed_ones_stops_the_line(tmp_path):
    line = Simulation(with_panel(tmp_path, [SENSOR]))
    line.strew(0, 3000, 60, outlets=("reject",))
    line.run_to(1500)
    counts = line.machine.counts
    assert not line.codes and counts.ejected["reject"] - 1 <= counts.confirmed["reject"] > 10
    line.rig.set_air(False, line.now_s)
    line.run(3)
    assert line.machine.fault.code == "unconfirmed" and counts.confirmed["reject"] < counts.ejected["reject"]


@pytest.mark.parametrize("shows", ["permit", "heartbeat"])
def test_a_permit_stops_a_belt_whose_drive_cannot_be_reached(tmp_path, shows):
    line = Simulation(with_panel(tmp_path, [], [PANEL | {"shows": shows, "coil": 0}], drive={"watchdog": False}))
    line.run_to(900)
    assert line.belt_mm >= 900
    del line.rig.wires["motion"].devices[3]
    line.run(2.5)
    assert line.speed_mm_s == 0 and line.machine.fault.code == "no-contact"


def test_a_heartbeat_stops_the_belt_when_the_computer_does(tmp_path):
    line = Simulation(with_panel(tmp_path, [], [PANEL | {"shows": "heartbeat", "coil": 0}], drive={"watchdog": False}))
    line.run_to(900)
    line.machine.step = lambda now_s: math.inf
    line.run(1.5)
    assert line.speed_mm_s == 0


def test_a_cut_motion_bus_purges_until_the_drives_watchdog_has_stopped_the_belt(tmp_path):
    line = Simulation(make_line(tmp_path, drive={"stop_s": 0.3}))
    pieces = line.strew(0, 2000, 400)
    line.run_to(700)
    line.ports["motion"].cut = True
    line.run(3)
    assert line.speed_mm_s == 0 and not line.air_is_on and not misses(passed(pieces))


def test_one_valve_that_stays_open_stops_the_line(tmp_path):
    line = Simulation(make_line(tmp_path, outlet={"max_open_s": 1.5, "pulse_share": 2}))
    pieces = [line.put(Piece(belt_mm, 40, 5, "reject")) for belt_mm in range(100, 2000, 10)]
    line.run_to(2500)
    assert line.machine.fault.code == "valve-on-time" and line.belt_mm < 1050 and not misses(passed(pieces))


def test_no_more_valves_open_than_the_air_allows_and_the_rest_are_counted_as_missed(tmp_path):
    line = Simulation(make_line(tmp_path, line={"most_open_valves": 4}))
    pieces = [line.put(Piece(300, 4.5 + 18 * n, 5, "reject")) for n in range(10)]
    line.run_to(400)
    most = []
    line.run(2, until=lambda: most.append(len(line.rig.nozzles["reject"].air)))
    assert max(most) == 4 and len(misses(pieces)) == line.machine.counts.missed == 6


def test_a_valve_that_could_not_recover_between_two_rejects_stays_open(tmp_path):
    line = Simulation(make_line(tmp_path, outlet={"recovery_ms": 38}))
    first, between, second = (
        line.put(Piece(300 + mm, 40, 5, to)) for mm, to in ((0, "reject"), (8, None), (16, "reject"))
    )
    apart = [line.put(Piece(400 + mm, 40, 5, to)) for mm, to in ((0, "reject"), (15, None), (30, "reject"))]
    line.run_to(900)
    assert first.landed_in == between.landed_in == second.landed_in == "reject"
    assert [piece.landed_in for piece in apart] == ["reject", None, "reject"]
    assert line.machine.counts.ejected == {"reject": 4}


def test_a_run_of_rejects_far_above_normal_raises_an_alarm_until_it_ends(tmp_path):
    line = Simulation(make_line(tmp_path))
    line.strew(0, 3000, 1300)
    line.strew(3000, 4000, 400, outlets=("reject", None, "reject", None, None))
    line.strew(4000, 5000, 400)
    seen = []
    for belt_mm in (2900, 3900, 4900):
        line.run_to(belt_mm)
        seen.append(line.codes)
    assert seen == [[], ["reject-run"], []]


def test_what_teaching_ejects_is_no_run_of_rejects(tmp_path):
    line = Simulation(make_line(tmp_path))
    taught = [Verdict(Place(belt_mm, 50, 10, 10), "reject", "", label=TEACHING) for belt_mm in range(500)]
    line.machine.inspected(GradedStretch(0, 500, taught), line.now_s)
    assert line.machine.counts.seen == 500 and not line.codes
