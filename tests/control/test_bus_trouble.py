"""What the line makes of replies that are stale, garbled or late, and of devices that do not do as they say."""

import random

import pytest

from sorter.core import alarms
from sorter.core.items import GradedStretch, Place, Verdict
from sorter.virtual.product.piece import Piece
from tests.control.simulation import Simulation, misses
from tests.lines import make_line


@pytest.fixture
def line(tmp_path):
    line = Simulation(make_line(tmp_path))
    line.strew(0, 1000, 150, outlets=("reject", None))
    line.run_to(500)
    return line


def tamper(line, bus, change):
    """`change` takes a reply, and gives the time at which it arrives and its bytes."""
    wire, coming = line.rig.wires[bus], []
    advance = wire.advance

    def tampered(now_s):
        coming.extend([change(reply)] if (reply := advance(now_s)) else [])
        return coming.pop(0)[1] if coming and coming[0][0] <= now_s else b""

    wire.advance = tampered


@pytest.mark.parametrize("stall_s", [0.11, 0.13, 0.25])
def test_the_old_counts_of_a_stalled_encoder_do_not_shift_the_belt(line, stall_s):
    until_s = line.now_s + stall_s
    tamper(line, "motion", lambda reply: (until_s, reply))
    line.run_to(1500)
    assert line.machine.track.at(line.now_s).belt_mm == pytest.approx(line.belt_mm, abs=0.2)
    assert not misses(line.pieces)


def test_garbled_acknowledgements_cost_no_rejects(line):
    rng = random.Random(0)
    tamper(line, "valves", lambda reply: (0, reply[:-1] + bytes([reply[-1] ^ (rng.random() < 0.1)])))
    line.run_to(1500)
    assert not misses(line.pieces) and not line.machine.fault


def test_a_write_that_acts_late_is_not_counted_as_a_hit(line):
    rng, wire = random.Random(0), line.rig.wires["valves"]
    hear = wire.hear
    wire.hear = lambda data, now_s: hear(data, now_s + 0.02 * (rng.random() < 0.2))
    line.run_to(1500)
    assert line.machine.counts.missed >= len(misses(line.pieces)) > 0


def test_one_stray_echo_does_not_break_the_bus(line):
    port = line.ports["motion"]
    port.echoes, sent = True, len(port.written)
    line.run(1, until=lambda: len(port.written) > sent)
    port.echoes = False
    line.run(0.1)
    line.halt()
    assert not line.machine.fault and not line.machine.left_unsafe


def test_a_count_that_freezes_opens_every_lane(line):
    line.rig.encoder.first_count += round(line.belt_mm * 20)
    line.rig.encoder.counts_per_mm = 0
    line.run(0.2)
    assert len(line.rig.nozzles["reject"].air) == 32


@pytest.mark.parametrize(("ignored", "safe"), [(1, True), (1000, False)])
def test_a_stop_that_is_acknowledged_but_ignored_is_repeated_and_reported(line, ignored, safe):
    write, excuses = line.rig.drive.write_register, [None] * ignored
    line.rig.drive.write_register = lambda *arguments: excuses.pop() if excuses else write(*arguments)
    line.machine.shut_down(line.now_s)
    line.run(4, until=lambda: line.machine.at_rest)
    assert line.machine.at_rest and not line.air_is_on
    assert (line.speed_mm_s == 0) == safe == (not line.machine.left_unsafe)


def test_a_belt_that_runs_on_is_not_hidden_by_the_first_fault_nor_held_against_it_once_it_stands(line):
    line.rig.drive.write_register = lambda *arguments: None
    line.machine.stop(line.now_s, alarms.SUPERVISOR_LOST)
    line.run(3)
    assert line.codes == ["supervisor-lost", "left-unsafe"] and line.speed_mm_s
    line.rig.belt.drive(line.now_s, 0)
    line.run(1)
    assert line.codes == ["supervisor-lost"] and not line.machine.left_unsafe


@pytest.mark.parametrize("watchdog", [True, False])
def test_a_drive_that_never_heard_the_stop_is_reported_unless_its_watchdog_stops_it(tmp_path, watchdog):
    line = Simulation(make_line(tmp_path, drive={"watchdog": watchdog}))
    line.run_to(100)
    line.ports["motion"].cut = True
    line.run(10)
    assert line.machine.at_rest and ("left-unsafe" in line.codes) == bool(line.speed_mm_s) == (not watchdog)
    line.ports["motion"].cut = False
    line.run(1)
    assert "left-unsafe" not in line.codes and not line.speed_mm_s


@pytest.mark.parametrize("command", ["stop", "shut_down"])
def test_a_belt_that_was_started_at_the_drive_is_stopped_too(line, command):
    line.halt()
    line.rig.drive.running = True
    line.rig.drive.enable(line.now_s, True)
    line.run(0.5)
    assert line.speed_mm_s
    getattr(line.machine, command)(line.now_s)
    line.run(2, until=lambda: line.machine.at_rest)
    assert not line.speed_mm_s and not line.rig.drive.running and not line.machine.fault


def test_valves_that_could_not_be_closed_are_reported(line):
    line.ports["valves"].cut = True
    line.halt()
    assert "close the valves" in line.machine.left_unsafe[0]


def test_air_covers_all_of_a_thing_that_was_seen_only_in_part(tmp_path):
    line = Simulation(make_line(tmp_path))
    corners = [Piece(300 + along, 100 + across, 5, "reject") for along in (-50, 50) for across in (-30, 30)]
    for piece in corners:
        line.rig.put(piece)
    line.machine.inspected(GradedStretch(0, 0, [Verdict(Place(300, 100, 100, 60), "reject", "", seen_whole=False)]), 0)
    line.run_to(800)
    assert not misses(corners)
