"""Pushers and gates: the real control loop against virtual ones, which cannot be held out or hurried."""

import math
import random

import pytest

from sorter.control.machine import Phase
from sorter.core.items import GradedStretch, Place, Verdict
from sorter.core.status import State
from sorter.virtual.product.piece import Piece
from tests.carriers import carrier_line
from tests.control.simulation import VIEW, Simulation, losses, misses


class Chained(Simulation):
    """Perfect vision, which reports each carrier 150 mm after its pulse."""

    def __init__(self, config, stretch=0.0, pulses=True):
        self.pitch_mm, self._pulses = config.carriers.pitch_mm * (1 + stretch), pulses
        self.unseen, self._next, self._carried = set(), 0, {}
        super().__init__(config, stretch=stretch)

    def fill(self, first, outlets):
        lanes = self._config.outlets[0].lanes
        pieces = []
        for n, outlet in enumerate(outlets):
            carrier, lane = first + n // lanes, n % lanes
            pieces.append(self.put(Piece(carrier * self.pitch_mm, (lane + 0.5) * VIEW.width_mm / lanes, 30, outlet)))
            self._carried.setdefault(carrier, []).append(pieces[-1])
        return pieces

    def _look(self):
        if self.belt_mm < (at_mm := self._next * self.pitch_mm) + 150:
            return
        if self._next not in self.unseen:
            if self._pulses:
                self.machine.ledger.pulsed(at_mm)
            pieces = self._carried.get(self._next, [])
            verdicts = [Verdict(Place(p.belt_mm, p.across_mm, 60, 70), p.belongs_in, "") for p in pieces]
            half_mm = 0.75 * self.pitch_mm
            self.machine.inspected(GradedStretch(at_mm - half_mm, at_mm + half_mm, verdicts), self.now_s)
        self._next += 1

    @property
    def refused(self):
        return sum(each.refused for each in self.rig.nozzles.values())


@pytest.fixture
def trays(tmp_path):
    return Chained(carrier_line(tmp_path, "trays"))


def test_each_reject_gets_one_centred_stroke_even_in_a_row(trays):
    trays.run_to(900)
    before = trays.rig.nozzles["reject"].strokes
    pieces = trays.fill(12, [None, "reject", None, None, *["reject"] * 5, None, "reject", None])
    trays.run_to(3200)
    assert not misses(pieces) and not losses(pieces) and not trays.refused
    assert trays.rig.nozzles["reject"].strokes - before == 7 == trays.machine.counts.ejected["reject"]
    assert max(abs(each.pulse_error_mm) for each in pieces if each.belongs_in) < 5


@pytest.mark.parametrize(
    ("stretch", "pulses", "right"), [(0.04, True, True), (-0.03, True, True), (0.04, False, False)]
)
def test_gates_follow_a_stretched_chain_by_its_pulses(tmp_path, stretch, pulses, right):
    line, chance = Chained(carrier_line(tmp_path, "rollers"), stretch, pulses), random.Random(0)
    pieces = line.fill(3, chance.choices([None, "reject", "juice", "second"], k=40))
    line.run_to(42 * line.pitch_mm)
    assert all(each.passed and each.landed_in == each.belongs_in for each in pieces) == right
    assert not line.refused and not line.machine.counts.missed


@pytest.mark.parametrize("phase_mm", [0, 25, 50, 75])
def test_a_cold_start_clears_every_tray_between_camera_and_pusher_wherever_they_stand(trays, phase_mm):
    pieces = [trays.put(Piece(phase_mm - 100 * n, 144, 30, "reject")) for n in range(2, 7)]
    trays.run_to(800)
    assert not misses(pieces) and not trays.refused and not trays.machine.counts.leaked_mm


@pytest.mark.parametrize("neighbours", [None, "reject"])
def test_one_tray_with_no_frame_is_pushed_off_alone(trays, neighbours):
    pieces = trays.fill(10, [neighbours, neighbours, None, neighbours, neighbours])
    trays.unseen = {12}
    trays.run_to(2200)
    assert [each.landed_in for each in pieces] == [neighbours, neighbours, "reject", neighbours, neighbours]
    assert not trays.refused and not trays.machine.counts.leaked_mm and not trays.machine.counts.missed


def test_with_no_verdicts_every_tray_is_pushed_off_until_the_line_has_stopped(trays):
    pieces = [trays.put(Piece(1000 + 37.0 * n, 144, 30, "reject")) for n in range(200)]
    trays.unseen = set(range(10, 1000))
    trays.run_to(math.inf)
    passed = [each for each in pieces if each.passed]
    assert trays.machine.fault.code == "long-purge" and len(passed) > 100
    assert not misses(passed) and not trays.refused and not trays.machine.counts.leaked_mm
    trays.run(0.5)
    assert trays.machine.at_rest and not trays.air_is_on


def test_with_no_position_the_pusher_goes_as_fast_as_it_can_until_the_chain_stands(trays):
    trays.run_to(1500)
    pieces = [trays.put(Piece(1000 + 37.0 * n, 144, 30, "reject")) for n in range(3, 200)]
    trays.ports["motion"].cut = True
    blind_from_s = trays.now_s + 0.25
    trays.run(20, until=lambda: trays.machine.phase is Phase.STOPPED)
    passed = [each for each in pieces if each.passed and each.passed_s > blind_from_s]
    assert trays.machine.fault and len(passed) > 8 and not misses(passed) and not trays.refused


def test_a_moment_with_no_position_in_a_purge_is_no_leak(trays):
    pieces = [trays.put(Piece(-550 + 7.0 * n, 144, 30, "reject")) for n in range(60)]
    for belt_mm in (5, 100, 250):
        trays.run_to(belt_mm)
        trays.machine.conveyor.position_lost = True
        trays.run(0.04)
        trays.machine.conveyor.position_lost = False
    trays.run_to(700)
    assert not misses(pieces) and not trays.machine.counts.leaked_mm


def test_chain_that_passes_between_two_strokes_of_a_purge_is_reported(trays):
    pieces = [trays.put(Piece(-550.0 + n, 144, 30, "reject")) for n in range(450)]
    trays.run_to(150)
    trays.now_s += 0.15  # The computer stalls.
    trays.run_to(700)
    assert trays.machine.counts.leaked_mm >= len(misses(pieces)) - 3 > 10


def test_cleaning_makes_no_stroke_and_no_leak(trays):
    trays.machine.start(State.CLEANING)
    trays.run(1)
    trays.halt()
    assert trays.belt_mm > 500 and not trays.rig.nozzles["reject"].strokes
    trays.run_to(trays.belt_mm + 300)
    assert trays.rig.nozzles["reject"].strokes and not trays.machine.counts.leaked_mm


@pytest.mark.parametrize("stop_at_mm", range(1240, 1340, 14))
def test_a_stop_and_a_start_lose_no_reject_and_no_good_cob(trays, stop_at_mm):
    pieces = trays.fill(7, ["reject", None] * 4)
    trays.run_to(stop_at_mm)
    trays.halt()
    assert not trays.air_is_on
    trays.run_to(2200)
    assert not misses(pieces) and not losses(pieces) and trays.machine.counts.ejected["reject"] == 4


def test_a_stroke_that_could_not_be_sent_is_a_miss_and_is_not_made_up_on_the_next_tray(trays):
    pieces = trays.fill(10, ["reject", None, None, "reject"])
    trays.run_to(1540)
    trays.ports["valves"].cut = True
    trays.run_to(1630)
    trays.ports["valves"].cut = False
    trays.run_to(2100)
    assert [each.landed_in for each in pieces] == [None, None, None, "reject"]
    assert trays.machine.counts.missed == 1 and "missed" in trays.codes


def test_a_pusher_that_is_too_slow_to_purge_holds_the_chain_back(tmp_path):
    line = Chained(carrier_line(tmp_path, "trays", outlet={"reach_mm": 20}))
    pieces = [line.put(Piece(500 + 7.0 * n, 144, 30, "reject")) for n in range(100)]
    line.unseen = set(range(4, 14))
    line.run_to(1900)
    assert line.machine.conveyor.limit == "purge" and not misses(pieces)
