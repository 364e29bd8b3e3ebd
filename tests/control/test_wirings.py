"""The belt line's figures on the example wirings, and outlets that are not one plain row of coils."""

import random
from pathlib import Path

import pytest

from sorter.config.line import load_line
from sorter.virtual.belt import Belt
from sorter.virtual.product.feeder import Feeder, FeedItem
from sorter.virtual.product.piece import Piece
from tests.control.simulation import NO_ENCODER, VIEW, Simulation, losses, misses
from tests.lines import make_line

DEPLOY = Path(__file__).parents[2] / "deploy"
FOUR = {"profile": "waveshare", "unit": None, "modules": [{"unit": unit} for unit in range(1, 5)]}


def sort_corn(config, seconds, seed=0, belt=None):
    """100 items a second at 300 mm/s, one in ten a reject, as the demo's feeder drops them."""
    line = Simulation(config, belt)
    feeder = Feeder([FeedItem(5, None), FeedItem(5, "reject")], 0.1, VIEW.width_mm, seed)
    chute_mm = 100
    while (chute_mm := chute_mm + 300 * feeder.wait_s(100)) < 300 * seconds:
        if piece := feeder.drop(chute_mm):
            line.put(piece)
    line.run_to(300 * seconds + 500)
    return line


@pytest.mark.parametrize("name", ["four-modules", "no-encoder"])
def test_the_belt_lines_figures_hold(name):
    line = sort_corn(load_line(DEPLOY / f"{name}.toml"), seconds=20)
    rejects = [piece for piece in line.pieces if piece.belongs_in]
    good = len(line.pieces) - len(rejects)
    assert len(rejects) > 150 and not misses(rejects)
    assert len(losses(line.pieces)) <= 0.02 * good
    assert sum(abs(piece.pulse_error_mm) <= 1 for piece in rejects) >= 0.9 * len(rejects)
    counts = line.machine.counts
    assert (counts.seen, counts.accepted, counts.ejected) == (len(line.pieces), good, {"reject": len(rejects)})
    assert not line.machine.fault and not line.machine.alarms and not line.machine.notices


@pytest.mark.parametrize("name", ["four-modules", "no-encoder"])
def test_no_reject_is_missed_through_stops_and_restarts(name):
    line = Simulation(load_line(DEPLOY / f"{name}.toml"))
    pieces = line.strew(0, 1500, 300, outlets=("reject", None))
    for belt_mm in range(450, 1500, 130):
        line.run_to(belt_mm)
        line.halt()
        line.run(0.01)
        assert line.speed_mm_s == 0 and not line.air_is_on
    line.run_to(2000)
    assert not misses(pieces) and not line.machine.counts.missed


@pytest.mark.parametrize(("response_ms", "release_ms"), [(3, 15), (15, 3)])
@pytest.mark.parametrize("speed_mm_s", [1000, 1500])
def test_four_modules_miss_no_reject_through_hard_stops_and_roll_back(tmp_path, speed_mm_s, response_ms, release_ms):
    outlet = FOUR | {"response_ms": response_ms, "release_ms": release_ms}
    line = Simulation(make_line(tmp_path, line={"speed_mm_s": speed_mm_s}, outlet=outlet), Belt(3000))
    pieces = line.strew(0, 3000, 500, outlets=("reject", None))
    line.unseen_mm = (1500, 1560)
    for belt_mm in (700, 1300, 1900, 2500):
        line.run_to(belt_mm)
        line.halt()
        for speed in (-40, 0):
            line.rig.belt.drive(line.now_s, speed)
            line.run(0.5)
    line.run_to(3600)
    assert not misses(pieces) and not line.machine.counts.missed


def test_pulses_cover_the_stated_error_of_a_line_with_no_encoder(tmp_path):
    for error_percent, slip, removed in ((2, 0.02, True), (2, -0.02, True), (0.1, 0.02, False)):
        config = make_line(tmp_path, encoder=NO_ENCODER | {"error_percent": error_percent})
        line = sort_corn(config, seconds=3, belt=Belt(slip=slip))
        assert (not misses(line.pieces)) == removed


@pytest.mark.parametrize(
    "outlet",
    [
        FOUR,
        {"profile": "register", "address": 40},
        {"profile": "register", "lanes": 12, "first_coil": 2},
        {"profile": "icpdas-m7000"},
        {"profile": "adam-4000", "lanes": 12},
        {"coils": random.Random(0).sample(range(40), 32), "first_coil": None},
        {"unit": None, "modules": [{"unit": 1, "lanes": 24}, {"unit": 9, "lanes": 8, "bus": "motion"}]},
    ],
)
def test_each_kind_of_output_purges_and_removes_every_reject(tmp_path, outlet):
    line = Simulation(make_line(tmp_path, outlet=outlet))
    unseen = [Piece(belt_mm, 7 * n + 4, 5, None) for n, belt_mm in enumerate(range(-399, -108, 8))]
    for piece in unseen:
        line.rig.put(piece)
    pieces = line.strew(0, 1000, 200, outlets=("reject", None, None))
    line.run_to(1500)
    line.halt()
    assert not misses(pieces) and all(piece.landed_in for piece in unseen) and not line.air_is_on
    assert len(losses(pieces)) < 15 and line.machine.counts.ejected == {"reject": 67} and not line.machine.fault


def test_an_item_between_two_modules_fires_both_and_counts_once(tmp_path):
    line = Simulation(make_line(tmp_path, outlet=FOUR))
    line.put(Piece(300, 72, 5, "reject"))
    line.run_to(699)
    assert set(line.rig.nozzles["reject"].air) == {7, 8}
    line.run_to(800)
    assert (line.machine.counts.ejected, line.machine.counts.on_the_way) == ({"reject": 1}, 0)


def test_lanes_follow_their_pitch_offset_and_map(tmp_path):
    outlet = {"lanes": 4, "pitch_mm": 20, "offset_mm": 100, "coils": [5, 0, 9, 2], "first_coil": None}
    line = Simulation(make_line(tmp_path, outlet=outlet))
    line.put(Piece(300, 150, 5, "reject"))
    line.run_to(699)
    assert [n for n, on in enumerate(line.rig.modules["valves", 1].coils) if on] == [9]


def test_a_reject_beside_the_nozzles_is_a_miss(tmp_path):
    line = Simulation(make_line(tmp_path, outlet={"lanes": 4, "pitch_mm": 20, "offset_mm": 100}))
    pieces = [line.put(Piece(300, across_mm, 5, "reject")) for across_mm in (50, 99, 181)]
    line.run_to(800)
    assert len(misses(pieces)) == line.machine.counts.missed == 3 and "missed" in line.codes


@pytest.mark.parametrize(("response_ms", "release_ms"), [(20, 2), (2, 30)])
def test_unequal_opening_and_closing_delays_leave_pulses_centred(tmp_path, response_ms, release_ms):
    line = Simulation(make_line(tmp_path, outlet={"response_ms": response_ms, "release_ms": release_ms}))
    pieces = line.strew(0, 2000, 500)
    line.unseen_mm = (1000, 1050)
    line.run_to(2500)
    assert not misses(pieces) and not line.machine.counts.missed
    assert all(piece.landed_in for piece in pieces if 1000 <= piece.belt_mm <= 1050)
    assert sorted(abs(piece.pulse_error_mm) for piece in pieces if piece.belongs_in)[39] < 0.6


def test_two_outlets_in_one_register_leave_each_other_alone(tmp_path):
    first = {"profile": "register", "lanes": 8}
    line = Simulation(
        make_line(tmp_path, outlet=[first, first | {"name": "small", "first_coil": 8, "distance_mm": 500}])
    )
    pieces = line.strew(0, 3000, 200, outlets=("reject", "small"))
    line.run_to(3600)
    assert all(piece.landed_in for piece in pieces) and not line.machine.counts.missed


TIMED = {"profile": "waveshare-timed", "lanes": 8}


def test_a_module_that_times_its_pulses_removes_every_reject(tmp_path):
    line = Simulation(make_line(tmp_path, outlet=TIMED))
    pieces = line.strew(0, 4000, 150, outlets=("reject",))
    for belt_mm in (1000, 1500, 2000):
        line.run_to(belt_mm)
        line.halt()
    line.run_to(4600)
    assert not misses(pieces) and line.machine.counts.ejected == {"reject": 150} and not line.air_is_on


def test_a_timed_pulse_is_centred_and_ends_though_the_master_has_gone(tmp_path):
    line = Simulation(make_line(tmp_path, outlet=TIMED))
    piece = line.put(Piece(600, 100, 5, "reject"))
    line.run_to(990)
    assert set(line.rig.nozzles["reject"].air) == {2}
    line.ports["valves"].cut = True
    line.run(0.1)
    assert not line.air_is_on and abs(piece.pulse_error_mm) < 2
