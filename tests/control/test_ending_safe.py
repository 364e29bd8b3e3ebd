import math

import pytest

from sorter.control.machine import Phase
from sorter.virtual.belt import Belt
from tests.control.simulation import Simulation, misses
from tests.lines import make_line


@pytest.fixture
def running(tmp_path):
    line = Simulation(make_line(tmp_path))
    line.strew(0, 4000, 800)
    line.run_to(800)
    return line


def passed(line):
    return [piece for piece in line.pieces if piece.passed]


def test_the_belt_waits_to_be_started(tmp_path):
    line = Simulation(make_line(tmp_path))
    line.run(2)
    assert line.machine.phase is Phase.STOPPED and line.belt_mm == 0 and not line.air_is_on


def test_a_start_first_stops_the_drive_and_closes_the_valves(tmp_path):
    line = Simulation(make_line(tmp_path))
    line.rig.drive.running = True
    line.rig.wires["valves"].devices[1].write_coils(0, [True] * 32, line.now_s)
    line.restart_control()
    line.run(0.1)
    assert not line.rig.drive.running and not line.air_is_on


def test_a_stop_keeps_ejecting_until_the_belt_stands(tmp_path):
    line = Simulation(make_line(tmp_path, line={"speed_mm_s": 1500}), Belt(ramp_mm_s2=1500))
    line.strew(0, 3000, 600)
    line.run_to(1500)
    line.halt()
    assert line.belt_mm > 2150 and line.speed_mm_s == 0 and not line.air_is_on
    assert not misses(passed(line))


def test_a_blind_camera_purges_and_then_stops_the_belt_for_good(running):
    running.unseen_mm = (1000, math.inf)
    running.run(12)
    assert "No verdicts" in str(running.machine.fault)
    assert all(piece.landed_in for piece in passed(running) if piece.belt_mm > 1000)
    running.machine.start()
    running.run(1)
    assert running.speed_mm_s == 0 and not running.air_is_on


def test_a_silent_encoder_opens_every_lane_for_the_stopping_time(running):
    del running.rig.wires["motion"].devices[2]
    running.run(0.3)
    assert len(running.rig.nozzles["reject"].air) == 32
    running.run(1.5)
    assert "the encoder" in str(running.machine.fault) and running.speed_mm_s == 0 and running.air_is_on
    running.run(1.5)
    assert not running.air_is_on and not misses(passed(running))


def on_a_slow_ramp(folder, set_s, starts_slowly=False):
    """Its belt takes 5 s to stop, where the line file says 2, and its drive says `set_s`."""

    def prepare(line):
        line.rig.drive.ramp_s, line.rig.belt.slows_mm_s2 = set_s, 60
        line.rig.belt.speeds_up_mm_s2 = 60 if starts_slowly else 1500

    line = Simulation(make_line(folder), prepare=prepare)
    line.strew(0, 2500, 250, outlets=("reject",))
    line.run_to(1000)
    return line


def assert_nothing_passed_until_it_stood(line):
    line.run(20, until=lambda: line.machine.at_rest)
    assert line.machine.at_rest and line.speed_mm_s == 0 and not line.air_is_on and line.belt_mm > 1650
    assert not unsorted(line)


def test_with_a_silent_encoder_it_ejects_until_the_drive_says_that_it_stands(tmp_path):
    line = on_a_slow_ramp(tmp_path, set_s=0)
    del line.rig.wires["motion"].devices[2]
    assert_nothing_passed_until_it_stood(line)


@pytest.mark.parametrize("how", [{"set_s": 5}, {"set_s": 0, "starts_slowly": True}], ids=["read", "timed"])
def test_with_a_cut_motion_bus_it_ejects_for_the_drives_real_ramp(tmp_path, how):
    line = on_a_slow_ramp(tmp_path, **how)
    line.ports["motion"].cut = True
    assert_nothing_passed_until_it_stood(line)


def test_an_encoder_that_dies_on_the_ramp_is_not_taken_for_a_belt_that_stands(tmp_path):
    line = on_a_slow_ramp(tmp_path, set_s=0)
    line.machine.stop(line.now_s)
    line.run(1)
    line.rig.encoder.uncouple(line.now_s, True)
    died_at_mm = line.belt_mm
    line.run(20, until=lambda: line.machine.at_rest)
    assert line.speed_mm_s == 0 and line.belt_mm > died_at_mm + 400 and line.machine.counts.lost
    assert all(piece.belt_mm + 400 < died_at_mm + 70 for piece in unsorted(line))


def test_a_slow_stop_that_the_encoder_sees_purges_nothing_and_keeps_its_verdicts(tmp_path):
    line = on_a_slow_ramp(tmp_path, set_s=5)
    purged_mm = line.machine.counts.purged_mm
    line.halt()
    assert not unsorted(line) and not line.machine.counts.lost and line.machine.counts.purged_mm == purged_mm


def test_a_timeout_on_the_motion_bus_delays_no_pulse(running):
    del running.rig.wires["motion"].devices[3]
    running.run(0.5)
    assert not misses(passed(running)) and not running.machine.counts.missed


def test_silent_valves_stop_the_belt_and_their_rejects_count_as_missed(running):
    running.ports["valves"].cut = True
    running.run(3)
    assert 'outlet "reject"' in str(running.machine.fault) and running.speed_mm_s == 0
    assert running.machine.counts.missed >= len(misses(passed(running))) > 0


def test_a_closing_is_retried_until_it_is_acknowledged(tmp_path):
    line = Simulation(make_line(tmp_path))
    line.run_to(280)
    assert line.air_is_on
    line.ports["valves"].cut = True
    line.run(0.15)
    line.ports["valves"].cut = False
    line.run(0.15)
    assert not line.air_is_on and not line.machine.fault


def test_an_encoder_that_stops_counting_stops_the_belt(running):
    running.rig.encoder.first_count += math.floor(running.belt_mm * 20)
    running.rig.encoder.counts_per_mm = 0
    running.run(6)
    assert "no forward movement" in str(running.machine.fault)
    assert running.speed_mm_s == 0 and not running.air_is_on


def unsorted(line):
    return [piece for piece in passed(line) if piece.belongs_in and not piece.landed_in]


@pytest.mark.parametrize("phase_s", [0.001, 0.004, 0.007])
@pytest.mark.parametrize("dead_s", [0.1, 1])
def test_no_reject_passes_whenever_between_two_polls_the_encoder_dies(tmp_path, phase_s, dead_s):
    line = Simulation(make_line(tmp_path, line={"speed_mm_s": 200}))
    line.strew(0, 600, 300, outlets=("reject", None))
    line.run_to(450)
    line.rig.encoder.uncouple(line.now_s + phase_s, True)
    line.run(dead_s)
    line.rig.encoder.uncouple(line.now_s, False)
    line.run(2)
    assert not unsorted(line) and line.machine.counts.lost and len(passed(line)) > 100


def test_an_encoder_that_is_dead_at_a_start_lets_no_uninspected_belt_pass(tmp_path):
    line = Simulation(make_line(tmp_path))
    line.unseen_mm = (200, 300)
    unseen = line.strew(200, 300, 50, outlets=(None,))
    line.run_to(490)
    line.halt()
    line.rig.encoder.uncouple(line.now_s, True)
    line.run_to(5000)
    assert line.machine.fault.code == "jam" and all(piece.landed_in for piece in unseen)


def test_a_reversed_encoder_is_named_and_lets_nothing_pass(tmp_path):
    def swap_wires(line):
        line.rig.encoder.counts_per_mm *= -1

    line = Simulation(make_line(tmp_path), prepare=swap_wires)
    line.unseen_mm = (-math.inf, math.inf)
    pieces = line.strew(-380, 100, 30)
    line.run_to(5000)
    assert line.machine.fault.code == "reversed-encoder" and line.speed_mm_s == 0
    assert {piece.landed_in for piece in pieces} == {"reject"}


def test_a_change_of_speed_while_the_encoder_went_unread_voids_the_verdicts(running):
    running.machine.stop(running.now_s)
    running.run(0.02)
    running.rig.wires["motion"].cut = True
    running.run(0.1)
    running.rig.wires["motion"].cut = False
    running.run(1)
    assert running.machine.counts.lost and "encoder-jump" in running.codes


def test_a_drive_trip_is_named(running):
    running.rig.drive.trip(21, running.now_s)
    running.run(2)
    assert "fault 21" in str(running.machine.fault) and running.machine.at_rest


@pytest.mark.parametrize(
    ("bus", "unit", "name"), [("valves", 1, "outlet"), ("motion", 2, "encoder"), ("motion", 3, "drive")]
)
def test_a_missing_device_is_named_and_nothing_moves(tmp_path, bus, unit, name):
    line = Simulation(make_line(tmp_path))
    del line.rig.wires[bus].devices[unit]
    line.restart_control()
    for _ in range(20):
        line.machine.start()
        line.run(0.1)
    assert name in str(line.machine.fault) and f"unit {unit}" in str(line.machine.fault)
    assert line.belt_mm == 0


@pytest.mark.parametrize(("watchdog", "at_risk"), [(True, (1050, 0)), (False, (750, 300))])
def test_status_says_what_would_pass_if_the_computer_failed_while_the_belt_is_driven(tmp_path, watchdog, at_risk):
    config = make_line(tmp_path, drive={"watchdog": watchdog})
    line = Simulation(config, prepare=lambda line: setattr(line.rig.drive, "ramp_s", 5))
    line.run_to(300)
    status = line.machine.status(line.now_s)
    assert (status.at_risk_mm, status.at_risk_mm_s) == at_risk
    line.halt()
    assert line.machine.status(line.now_s).at_risk_mm == 0
