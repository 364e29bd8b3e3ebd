import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sorter.virtual.belt import Belt
from sorter.virtual.product.piece import Piece
from tests.control.simulation import Simulation, losses, misses
from tests.lines import make_line


@pytest.mark.parametrize("speed_mm_s", [60, 300, 1000, 1500])
def test_every_reject_is_removed_and_counted(tmp_path, speed_mm_s):
    line = Simulation(make_line(tmp_path, line={"speed_mm_s": speed_mm_s}))
    pieces = line.strew(0, 1500, 500)
    line.run_to(2000)
    assert not misses(pieces)
    assert len(losses(pieces)) <= (5 if speed_mm_s <= 300 else 15)
    counts = line.machine.counts
    assert (counts.seen, counts.accepted, counts.ejected, counts.missed) == (500, 450, {"reject": 50}, 0)


@pytest.mark.parametrize("response_ms", [0, 25])
def test_pulses_are_centred_on_their_items(tmp_path, response_ms):
    line = Simulation(make_line(tmp_path, outlet={"response_ms": response_ms}))
    pieces = line.strew(0, 3000, 1000)
    line.run_to(3500)
    assert not misses(pieces)
    errors_mm = sorted(abs(piece.pulse_error_mm) for piece in pieces if piece.belongs_in)
    assert errors_mm[89] < 0.5


EVENTS = st.lists(
    st.tuples(st.sampled_from(["ramp", "stop", "roll back"]), st.floats(5, 400), st.floats(0.2, 1.4)),
    min_size=2,
    max_size=5,
)


@settings(max_examples=40)
@given(
    speed_mm_s=st.sampled_from([150, 300, 800, 1500]),
    ramp_mm_s2=st.floats(300, 4000),
    wraps_after_mm=st.floats(1, 1500),
    wraps_unsigned=st.booleans(),
    events=EVENTS,
    seed=st.integers(0, 1000),
)
def test_no_reject_is_missed_through_ramps_stops_roll_back_and_counter_wrap(
    tmp_path_factory, speed_mm_s, ramp_mm_s2, wraps_after_mm, wraps_unsigned, events, seed
):
    config = make_line(tmp_path_factory.mktemp("line"), line={"speed_mm_s": speed_mm_s})
    line = Simulation(config, Belt(ramp_mm_s2), wraps_after_mm + wraps_unsigned * 2**31 / 20)
    pieces = line.strew(0, 1500, 300, seed, outlets=("reject", None))
    line.run_to(350)
    for event, after_mm, amount in events:
        line.run_to(line.belt_mm + after_mm)
        if event == "ramp":
            line.rig.belt.drive(line.now_s, amount * speed_mm_s)
            continue
        line.halt()
        assert line.speed_mm_s == 0 and not line.air_is_on
        if event == "roll back":
            line.rig.belt.drive(line.now_s, -60 * amount)
            line.run(0.4)
            line.rig.belt.drive(line.now_s, 0)
            line.run(0.6)
    line.run_to(2000)
    assert not line.machine.fault
    assert not misses(pieces)
    assert (line.machine.counts.ejected, line.machine.counts.missed) == ({"reject": 150}, 0)


@pytest.mark.parametrize(("across_mm", "lanes"), [(4.5, {0}), (9.0, {0, 1}), (143.5, {15, 16}), (287, {31})])
def test_an_item_on_a_lane_boundary_fires_both_lanes(tmp_path, across_mm, lanes):
    line = Simulation(make_line(tmp_path))
    line.put(Piece(300, across_mm, 5, "reject"))
    line.run_to(700)
    assert set(line.rig.nozzles["reject"].air) == lanes


def test_the_encoder_holds_the_set_speed_against_slip(tmp_path):
    line = Simulation(make_line(tmp_path), Belt(slip=0.2))
    line.run_to(1000)
    assert line.speed_mm_s == pytest.approx(300, rel=0.005)


def test_a_slow_ramp_does_not_make_the_speed_overshoot(tmp_path):
    line, speeds = Simulation(make_line(tmp_path, outlet={"max_open_s": 20}), Belt(ramp_mm_s2=60)), []
    line.machine.start()
    line.run(10, until=lambda: speeds.append(line.speed_mm_s))
    assert 298 < speeds[-1] <= max(speeds) < 303


def test_an_outlet_past_the_belts_end_waits_for_the_flight(tmp_path):
    outlet = {"flight_ms": 120, "response_ms": 5, "min_speed_mm_s": 700, "max_speed_mm_s": 900}
    line = Simulation(make_line(tmp_path, line={"speed_mm_s": 800}, outlet=outlet))
    pieces = line.strew(100, 2000, 400)
    line.run_to(2700)
    assert not misses(pieces) and not line.machine.counts.missed
    assert sorted(abs(piece.pulse_error_mm) for piece in pieces if piece.belongs_in)[34] < 1


def test_a_flight_off_its_speed_range_is_reported_as_a_miss(tmp_path):
    outlet = {"flight_ms": 120, "min_speed_mm_s": 700, "max_speed_mm_s": 900}
    line = Simulation(make_line(tmp_path, line={"speed_mm_s": 800}, outlet=outlet))
    piece = line.put(Piece(800, 100, 5, "reject"))
    line.run_to(1050)
    line.halt()
    assert piece.passed and not piece.landed_in
    assert line.machine.counts.missed == 1 and "missed" in line.codes


@pytest.mark.parametrize("second", [{"unit": 4}, {"first_coil": 32}])
def test_each_grade_reaches_its_own_outlet_on_one_bus(tmp_path, second):
    line = Simulation(make_line(tmp_path, outlet=[{}, {"name": "small", "distance_mm": 500, **second}]))
    pieces = line.strew(0, 2000, 300, outlets=("reject", "small", None))
    line.run_to(2600)
    assert not [piece for piece in misses(pieces) if not piece.landed_in]
    assert len(misses(pieces)) <= 2  # One that touches a reject goes with it.


def test_pulses_go_first_on_a_bus_shared_with_polls(tmp_path):
    line = Simulation(make_line(tmp_path, outlet={"bus": "motion"}))
    pieces = line.strew(0, 2000, 600, outlets=("reject", None))
    line.run_to(2500)
    assert not misses(pieces) and not line.machine.fault


def test_a_cold_start_purges_the_belt_between_camera_and_outlet(tmp_path):
    line = Simulation(make_line(tmp_path))
    unseen = [Piece(belt_mm, 7 * n + 4, 5, None) for n, belt_mm in enumerate(range(-399, -108, 8))]
    for piece in unseen:
        line.rig.put(piece)
    seen = line.strew(-100, 200, 40, outlets=(None,))
    line.run_to(700)
    assert all(piece.landed_in for piece in unseen) and not losses(seen)
    assert line.machine.counts.purged_mm == pytest.approx(295, abs=3)


def test_a_lost_frame_ejects_its_stretch_of_belt(tmp_path):
    line = Simulation(make_line(tmp_path))
    pieces = line.strew(0, 1000, 300, outlets=(None,))
    line.unseen_mm = (500, 600)
    line.run_to(1500)
    assert all(piece.landed_in for piece in pieces if 500 <= piece.belt_mm <= 600)
    assert all(470 < piece.belt_mm < 630 for piece in losses(pieces))
    assert not line.machine.fault


def test_a_late_verdict_is_a_miss_and_is_not_fired(tmp_path):
    line = Simulation(make_line(tmp_path))
    line.run_to(800)
    line.put(Piece(380, 100, 5, "reject"))
    line.run(1, until=lambda: line.air_is_on)
    assert not line.air_is_on
    assert line.machine.counts.missed == 1 and "missed" in line.codes


def test_an_encoder_jump_voids_the_verdicts_on_the_way(tmp_path):
    line = Simulation(make_line(tmp_path))
    pieces = line.strew(0, 1500, 300)
    line.run_to(700)
    line.rig.encoder.first_count += 20 * 5000
    line.run_to(2000)
    assert not misses(pieces)
    assert all(piece.landed_in for piece in pieces if 310 < piece.belt_mm < 790)
    assert not losses([piece for piece in pieces if piece.belt_mm > 950])
    assert line.machine.counts.lost > 50 and "encoder-jump" in line.codes
