"""The manual machine against the virtual line, on a supplied clock."""

from dataclasses import replace

import pytest

from sorter.control.machine import Phase
from sorter.control.manual import BeltRun, Ending, ManualMachine
from sorter.control.shots import AtPosition, AtTime
from sorter.devices.profiles import load_profiles
from sorter.virtual.product.piece import Piece
from tests.control.panel import FEEDER, PANEL, with_panel
from tests.control.simulation import NO_DRIVE, NO_ENCODER, Simulation
from tests.lines import make_line

TIMED = {"profile": "waveshare-timed", "lanes": 8}
PUSHERS = {"lanes": 4, "stroke_ms": 120, "recovery_ms": 200, "reach_mm": 40}


def with_outlet(folder, outlet):
    """Only a line of carriers may have pushers, so they are put in past that check."""
    config = make_line(folder)
    return replace(config, outlets=[config.outlets[0].model_copy(update=outlet)])


class ByHand(Simulation):
    """`believed` changes the encoder's keys for control alone."""

    def __init__(self, config, **believed):
        self._believed = replace(config, encoder=config.encoder.model_copy(update=believed))
        super().__init__(config)
        self.air = []
        """Each change of the lanes that blow, with its time."""

    def restart_control(self):
        self.machine = ManualMachine(self._believed, load_profiles(self._believed), self.ports)

    def _look(self):
        if hasattr(self, "air") and (lanes := set(self.rig.nozzles["reject"].air)) != (self.air or [(0, set())])[-1][1]:
            self.air.append((self.now_s, lanes))

    def jog(self, run):
        assert self.machine.run(run, self.now_s) == ""
        self.run(70, until=lambda: self.machine.phase is Phase.STOPPED)
        assert self.speed_mm_s == 0 and not self.rig.drive.running
        return self.machine.ending

    def fire(self, shot):
        assert self.machine.fire(1, shot, self.now_s) == ""
        self.run(10, until=lambda: self.machine.shots.fired)
        self.run(0.1)
        return self.machine.shots.fired.pop()


@pytest.mark.parametrize("tables", [{}, {"encoder": NO_ENCODER}])
def test_a_jog_goes_its_distance_with_the_valves_closed_and_the_feeder_off(tmp_path, tables):
    line = ByHand(with_panel(tmp_path, feeder=FEEDER, **tables))
    line.machine.run(BeltRun.over(100, 100), line.now_s)
    line.run(0.6)
    assert line.speed_mm_s > 90 and line.rig.feed_share == 0
    line.run(3, until=lambda: line.machine.phase is Phase.STOPPED)
    assert line.machine.ending is Ending.DISTANCE and line.belt_mm == pytest.approx(103, abs=3)
    assert not line.air and not line.machine.fault


def test_with_no_drive_the_running_signal_jogs_the_belt_and_nothing_says_ready(tmp_path):
    signals = [PANEL | {"coil": 0, "shows": "running"}, PANEL | {"coil": 1, "shows": "ready"}]
    line = ByHand(with_panel(tmp_path, signals=signals, drive=NO_DRIVE))
    assert line.jog(BeltRun(300, seconds=0.5)) is Ending.TIME and line.belt_mm > 100
    line.run(0.3)
    assert not line.rig.modules["motion", 5].coils[1]


@pytest.mark.parametrize("believed", [{"reversed": True}, {"counts_per_mm": 2}, {"counts_per_mm": 400}])
def test_an_encoder_that_disagrees_with_the_drive_is_no_fault_and_its_counts_are_true(tmp_path, believed):
    line = ByHand(make_line(tmp_path), **believed)
    line.jog(BeltRun.over(200, 200))
    assert not line.machine.fault and 10 < line.belt_mm < 450
    assert line.machine.motion.counts == pytest.approx(20 * line.belt_mm, abs=2)


def test_a_dead_encoder_ends_a_long_run_and_the_belt_is_given_its_stopping_time(tmp_path):
    line = ByHand(make_line(tmp_path))
    line.rig.encoder.uncouple(line.now_s, True)
    assert line.jog(BeltRun.over(10_000, 1500)) is Ending.STALLED and line.belt_mm < 3100


def test_a_trusted_encoder_takes_the_slip_out(tmp_path):
    line = ByHand(make_line(tmp_path))
    line.machine.run(BeltRun(200, 5, hold=True), line.now_s)
    line.run(2)
    assert line.speed_mm_s == pytest.approx(200, abs=1)


def test_an_open_guard_stops_a_jog_and_refuses_the_next(tmp_path):
    config = with_panel(tmp_path, inputs=[PANEL | {"name": "guard", "channel": 0}])
    line = ByHand(config)
    line.machine.run(BeltRun(200, 30), line.now_s)
    line.run(0.5)
    line.rig.set_input(config.inputs[0], False)
    line.run(0.6)
    assert line.speed_mm_s == 0 and line.machine.ending is Ending.FAULT
    assert "guard" in line.machine.run(BeltRun(200, 30), line.now_s)


def test_low_air_refuses_a_pulse_but_not_a_jog(tmp_path):
    line = ByHand(with_panel(tmp_path, inputs=[PANEL | {"name": "air", "channel": 0, "means": "air"}]))
    line.rig.set_air(False, line.now_s)
    line.run(0.2)
    assert "Air pressure" in line.machine.fire(1, AtTime("reject", (0,), 0.05), line.now_s)
    assert line.jog(BeltRun(200, 0.3)) is Ending.TIME


@pytest.mark.parametrize(("outlet", "seconds"), [({}, 0.2), (TIMED, 0.2), (PUSHERS, 0.12)])
def test_a_lane_fires_once_on_a_standing_belt(tmp_path, outlet, seconds):
    line = ByHand(with_outlet(tmp_path, outlet))
    at_s = line.now_s + 0.3
    fired = line.fire(AtTime("reject", (3,), 0.2, at_s))
    (on_s, lanes), (off_s, after) = line.air
    assert (lanes, after, line.belt_mm) == ({3}, set(), 0)
    assert (on_s, off_s - on_s) == (pytest.approx(at_s, abs=0.05), pytest.approx(seconds, abs=0.015))
    assert fired.off.host_s - fired.on.host_s == pytest.approx(seconds, abs=0.015)


@pytest.mark.parametrize("outlet", [{"response_ms": 12}, TIMED, PUSHERS])
def test_a_pulse_at_a_position_takes_that_item_alone_even_after_one_at_a_time(tmp_path, outlet):
    line = ByHand(config := with_outlet(tmp_path, outlet))
    line.fire(AtTime("reject", (0,), 0.05))
    across_mm = 2.5 * 288 / config.outlets[0].lanes
    pieces = [line.put(Piece(belt_mm, across_mm, 5, None)) for belt_mm in (-280, -200, -120)]
    line.machine.run(BeltRun(300, 10), line.now_s)
    fired = line.fire(AtPosition("reject", (2,), -200, 10))
    line.run(0.5)
    assert [piece.landed_in for piece in pieces] == [None, "reject", None]
    assert fired.on.belt_mm < 200 < fired.off.belt_mm


def test_a_stop_closes_an_open_lane_and_drops_the_pulses_to_come(tmp_path):
    line = ByHand(make_line(tmp_path))
    line.machine.run(BeltRun(300, 10), line.now_s)
    for number, belt_mm in enumerate((-200, 500)):
        line.machine.fire(number, AtPosition("reject", (number,), belt_mm, 300), line.now_s)
    line.run(3, until=lambda: line.air)
    line.halt()
    assert [lanes for _, lanes in line.air] == [{0}, set()] and line.air[1][0] - line.air[0][0] < 0.03
    assert {each.number: bool(each.on) for each in line.machine.shots.fired} == {0: True, 1: False}


def test_a_position_that_has_passed_is_not_fired(tmp_path):
    line = ByHand(make_line(tmp_path))
    line.machine.run(BeltRun(300, 10), line.now_s)
    assert line.fire(AtPosition("reject", (2,), -450, 10)).on is None and not line.air
