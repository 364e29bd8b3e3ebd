"""The outlets' step at hidden machines. benchmarks/outlet_search.py tries many more."""

from dataclasses import replace

import pytest

from sorter.commission.manual.manual_process import ManualStatus
from sorter.commission.session import Options
from sorter.config.line import load_line
from sorter.core.alarms import DRIVE
from sorter.core.errors import Fault, InputError
from tests.commission.calibrate.simulated_machine import FLIGHT, Habits, SimulatedMachine, WiredLine, errors, hidden
from tests.control.simulation import NO_DRIVE
from tests.lines import make_line

FOUR_MODULES = {"unit": None, "modules": [{"unit": unit} for unit in (1, 2, 3, 4)]}


def recovered(stated, true, *how, **options):
    found = (machine := SimulatedMachine(stated, true, *how, **options)).calibrate()
    assert load_line(stated.source.path).outlets == found.outlets
    for number, outlet in enumerate(found.outlets):
        off = errors(found, true, number)
        assert not outlet.scan_ms
        assert off.distance_mm < 1 and off.delay_ms < 2 and off.lanes_mm < 2 and machine.passes(outlet.name) <= 20
    return machine


@pytest.mark.parametrize("seed", range(3))
def test_distance_delay_and_lanes_are_found_from_far_off_values_despite_a_mistaken_answer(tmp_path, seed):
    stated = make_line(tmp_path)
    machine = recovered(stated, hidden(stated, seed), seed, Habits(wrong_at=(1 + 5 * seed,)))
    assert max(map(len, machine.said.splitlines())) < 80


def test_a_fault_in_one_pass_repeats_that_pass_alone_and_the_guess_gives_way_to_what_was_measured(tmp_path):
    stated = make_line(tmp_path, outlet={"distance_mm": None, "rough_distance_mm": 400})
    machine = SimulatedMachine(stated, true := hidden(stated, 0))
    poll = machine.poll

    def trip_once(track, now_s):
        if machine.said.count("Pass 5.") == 1 and machine.said.count("Drop 12") == 5 and machine.line._edges:
            machine.line.report = ManualStatus(fault=DRIVE(code=21))
            raise Fault(machine.line.report.fault)
        return poll(track, now_s)

    machine.poll = trip_once
    found = machine.calibrate()
    assert "fault 21" in machine.said and [machine.said.count(f"Pass {number}.") for number in (1, 4, 5)] == [1, 1, 2]
    assert errors(found, true).distance_mm < 1 and found.outlets[0].is_measured and not stated.outlets[0].is_measured
    assert "rough" not in stated.source.path.read_text()


def test_air_that_reaches_beyond_its_pulse_does_not_pass_for_distance(tmp_path):
    stated = make_line(tmp_path)
    recovered(stated, hidden(stated, 3), 3, Habits(reach_mm=4, wander_mm=0.4))


def test_modules_that_follow_a_scan_have_it_measured(tmp_path):
    stated = make_line(tmp_path)
    true = hidden(stated, 0, scan_ms=19.7)
    found = SimulatedMachine(stated, true, 0, Habits(goes_on=True)).calibrate()
    off = errors(found, true)
    assert 19.7 <= found.outlets[0].scan_ms < 35 and off.distance_mm < 2 and off.delay_ms < 4


def test_a_valve_that_is_slow_to_close_gets_a_release_time(tmp_path):
    stated = make_line(tmp_path)
    outlet = recovered(stated, hidden(stated, 4, response_ms=10, release_ms=22)).session.config.outlets[0]
    assert (outlet.response_ms, outlet.release_ms) == pytest.approx((10, 22), abs=2)


def test_an_outlet_with_a_flight_is_tried_within_its_speeds_and_keeps_its_response(tmp_path):
    stated = make_line(tmp_path, **FLIGHT)
    machine = recovered(stated, hidden(stated, 5))
    assert machine.session.config.outlets[0].response_ms == stated.outlets[0].response_ms


def test_a_flight_that_the_file_does_not_have_is_added_with_the_speeds_that_were_tried(tmp_path):
    stated = make_line(tmp_path)
    outlet = recovered(stated, hidden(stated, 6, response_ms=5, flight_ms=45)).session.config.outlets[0]
    assert (outlet.min_speed_mm_s, outlet.max_speed_mm_s) == (160, 800)


def test_lanes_on_four_modules_are_found_through_real_control_within_the_air_supply(tmp_path):
    stated = make_line(tmp_path, outlet=FOUR_MODULES, line={"most_open_valves": 24})
    machine = recovered(stated, hidden(stated, 7, reversed=True, distance_mm=290), line=WiredLine)
    assert 8 < machine.line.most_open <= 24


def test_a_pusher_is_placed_in_pitches_of_the_stretched_chain_and_never_fired_before_it_has_recovered(tmp_path):
    stated = make_line(tmp_path, "drawn-cobs", camera={"source": "virtual"})
    machine = recovered(stated, true := hidden(stated, 8))
    config, pushers = machine.session.config, machine.line.rig.nozzles["reject"]
    assert config.carriers.pitch_mm == 102 and config.outlets[0].pitches
    assert 0 <= true.outlets[0].reach_mm - config.outlets[0].reach_mm < 3
    assert pushers.strokes > 100 and not pushers.refused


def test_each_gate_of_a_roller_line_is_found_and_one_that_is_done_outlasts_an_interruption(tmp_path):
    gates = [{}, {"name": "juice", "first_coil": 2, "pitches": 11}]
    stated = make_line(tmp_path, "drawn-apples", camera={"source": "virtual"}, outlet=gates)
    machine = SimulatedMachine(stated, true := hidden(stated, 9, reversed=True))
    answer = machine.readline
    machine.readline = lambda limit: "" if 'Outlet "reject"' in machine.said else answer(limit)
    with pytest.raises(Fault, match="Standard input ended"):
        machine.calibrate()
    saved = load_line(stated.source.path)
    off = errors(saved, true, 1)
    assert off.distance_mm < 1 and off.delay_ms < 2 and off.lanes_mm < 5
    assert (saved.outlets[0].pitches, saved.outlets[0].reversed) == (6, False)


def test_with_no_drive_the_delay_is_kept_and_the_aim_is_right_at_the_one_speed(tmp_path):
    stated = make_line(tmp_path, drive=NO_DRIVE, outlet={"response_ms": 10})
    true = hidden(stated, 10, response_ms=20)
    outlet = SimulatedMachine(stated, true).calibrate().outlets[0]
    assert outlet.response_ms == 10
    assert outlet.distance_mm == pytest.approx(true.outlets[0].distance_mm - 300 * 0.01, abs=1)


@pytest.mark.parametrize(
    ("habits", "has_air", "message"),
    [
        (Habits(), False, "has taken no piece in 7 passes. Check its air"),
        (Habits(pieces=0), True, "has seen no test piece"),
        (Habits(pieces=1), True, "nothing was confirmed"),
    ],
)
def test_what_was_not_measured_is_not_written(tmp_path, habits, has_air, message):
    stated = make_line(tmp_path)
    before, machine = stated.source.path.read_bytes(), SimulatedMachine(stated, hidden(stated, 11), 11, habits)
    machine.line.rig.set_air(has_air, 0)
    with pytest.raises(Fault, match=message):
        machine.calibrate()
    assert stated.source.path.read_bytes() == before and not machine.line.running


def test_nothing_moves_without_consent_or_at_speeds_that_the_drive_lacks(tmp_path):
    stated = make_line(tmp_path)
    machine = SimulatedMachine(stated, stated)
    machine.readline = lambda limit: "no\n"
    with pytest.raises(Fault, match="Nothing was moved"):
        machine.calibrate()
    machine.session.options = replace(Options(), speeds_mm_s=(100, 90_000))
    with pytest.raises(InputError, match="--speeds"):
        machine.calibrate()
    assert machine.line.belt_mm == 0
