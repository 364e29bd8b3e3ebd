"""Modules that are not instant, at 1.5 m/s."""

import random

import pytest

from tests.control.simulation import Simulation, losses, misses
from tests.lines import make_line


def sort(folder, refresh_ms=0, **outlet):
    config = make_line(folder, line={"speed_mm_s": 1500}, outlet=outlet)
    line = Simulation(config, prepare=lambda line: setattr(line.rig.encoder, "refresh_s", refresh_ms / 1000))
    line.places_as_control_does = True
    pieces = line.strew(500, 9500, 900, outlets=("reject", None, None))
    line.run_to(10_000)
    line.halt()
    assert all(piece.passed for piece in pieces) and not misses(pieces) and not line.codes
    return line


@pytest.mark.parametrize("refresh_ms", [5, 10, 20])
def test_a_count_that_is_refreshed_now_and_then_is_found_out_and_costs_no_reject(tmp_path, refresh_ms):
    line = sort(tmp_path, refresh_ms)
    assert 0.004 < line.machine.devices.position.motion.scatter_s < 0.015 and len(losses(line.pieces)) < 45


def test_an_instant_count_lengthens_no_pulse(tmp_path):
    assert sort(tmp_path).machine.devices.position.motion.scatter_s == 0


def test_outputs_that_follow_a_scan_miss_no_reject(tmp_path):
    assert len(losses(sort(tmp_path, scan_ms=20).pieces)) < 45


@pytest.mark.parametrize(("refresh_ms", "most_stall_s"), [(0, 0.012), (10, 0.025)])
def test_a_reject_that_a_late_write_and_a_scan_let_pass_is_counted_and_alarmed(tmp_path, refresh_ms, most_stall_s):
    config = make_line(tmp_path, line={"speed_mm_s": 1500}, outlet={"scan_ms": 20})
    line = Simulation(config, prepare=lambda line: setattr(line.rig.encoder, "refresh_s", refresh_ms / 1000))
    line.places_as_control_does, chance = True, random.Random(0)
    pieces = line.strew(500, 6500, 300, outlets=("reject",))
    line.machine.start()
    while line.belt_mm < 7000:
        line.run(chance.uniform(0.05, 0.15))
        line.now_s += chance.uniform(0, most_stall_s)
    line.halt()
    assert 0 < len(misses(pieces)) <= line.machine.counts.missed < 60 and "missed" in line.codes
