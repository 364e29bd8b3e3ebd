from dataclasses import replace

import pytest

from tests.control.simulation import NO_DRIVE, NO_ENCODER, VIEW, Simulation, misses
from tests.lines import make_line


@pytest.mark.parametrize(
    ("tables", "view", "limit", "speed_mm_s"),
    [
        ({}, {}, None, 300),
        ({}, {"exposure_s": 0.008}, "blur", 200),
        ({}, {"frame_rate_hz": 1}, "camera", 172.8),
        ({}, {"whole_frame_s": 1}, "outlet", 234),
        ({"outlet": {"recovery_ms": 90}}, {}, "recovery", 150),
        (
            {"line": {"speed_mm_s": 1500}, "bus": {"valves": {"port": "v", "baud": 9600, "parity": "none"}}},
            {},
            "bus",
            0,
        ),
    ],
)
def test_the_belt_keeps_to_the_lowest_limit_and_says_which(tmp_path, tables, view, limit, speed_mm_s):
    line = Simulation(make_line(tmp_path, **tables))
    line.machine.conveyor.see(replace(VIEW, **view))
    line.machine.start()
    line.run(4)
    status = line.machine.status(line.now_s)
    assert status.limit == limit and line.codes == ["slowed"] * bool(limit)
    assert line.speed_mm_s == pytest.approx(speed_mm_s or 30 / (21 * 10 / 9600 + 7 * 11 / 9600), rel=0.03)


@pytest.mark.parametrize("tables", [{}, {"encoder": NO_ENCODER}])
def test_changes_of_speed_lose_no_reject(tmp_path, tables):
    line = Simulation(make_line(tmp_path, **tables))
    pieces = line.strew(0, 5000, 600)
    line.run_to(600)
    for speed_mm_s in (1200, 40, 500):
        assert not line.machine.conveyor.set_speed(speed_mm_s)
        line.run(3)
        assert line.speed_mm_s == pytest.approx(speed_mm_s, rel=0.01)
    line.run_to(5500)
    assert not misses(pieces) and not line.codes


def test_a_speed_that_the_machine_cannot_have_is_refused(tmp_path):
    flight = {"flight_ms": 20, "min_speed_mm_s": 250, "max_speed_mm_s": 350}
    line = Simulation(make_line(tmp_path, outlet=flight))
    assert all("250 to 350 mm/s" in line.machine.conveyor.set_speed(each) for each in (0, 200, 400))
    assert line.machine.conveyor.allowed_mm_s == 300
    assert "no drive" in Simulation(make_line(tmp_path, drive=NO_DRIVE)).machine.conveyor.set_speed(100)


@pytest.mark.parametrize("speed_mm_s", [1, 2])
def test_slowing_to_less_than_a_count_a_poll_is_no_jump_of_the_encoder(tmp_path, speed_mm_s):
    line = Simulation(make_line(tmp_path))
    line.run_to(600)
    assert not line.machine.conveyor.set_speed(speed_mm_s)
    line.run(2)
    assert not line.codes and line.speed_mm_s == pytest.approx(speed_mm_s, rel=0.2)
