"""Devices that want more silence than Modbus gives, or take fewer functions."""

from itertools import pairwise

import pytest

from sorter.control.machine import Phase
from sorter.core.errors import InputError
from sorter.devices.profiles import load_profiles
from tests.control.simulation import DRIVE_KEYS, NO_ENCODER, Simulation, misses
from tests.lines import make_line


def gaps_ms(config):
    """On the motion bus, through a start and a stop: each request's unit, and the silence before it."""
    line, traffic = Simulation(config), []
    line.machine.devices.tap(traffic.append)
    line.run_to(300)
    line.halt()
    assert not line.machine.fault
    frames = [each for each in traffic if each.bus == "motion"]
    return [(b.request[0], 1000 * (b.sent_s - a.ended_s)) for a, b in pairwise(frames)]


@pytest.mark.parametrize("encoder", [{}, NO_ENCODER])
def test_a_delta_gets_over_10_ms_of_silence_before_each_request(tmp_path, encoder):
    config = make_line(tmp_path, encoder=encoder)
    assert min(gap_ms for unit, gap_ms in gaps_ms(config) if unit == config.drive.unit) > 10


def test_other_makes_get_a_longer_silence_only_by_the_buses_key(tmp_path):
    bus = {"port": "motion.tty", "baud": 115200, "parity": "none"}
    usual = make_line(tmp_path, drive=DRIVE_KEYS["inovance-md"])
    slowed = make_line(tmp_path, drive=DRIVE_KEYS["inovance-md"], bus={"motion": bus | {"silence_ms": 8}})
    assert [min(gap_ms for _, gap_ms in gaps_ms(file)) for file in (usual, slowed)] == pytest.approx([1.75, 8], abs=0.1)


def refusing(*functions):
    def prepare(line):
        module = line.rig.modules["valves", 1]
        answer = module.answer
        module.answer = lambda pdu, now_s: bytes([pdu[0] | 0x80, 1]) if pdu[0] in functions else answer(pdu, now_s)

    return prepare


def test_a_module_with_no_function_15_sorts_with_function_5(tmp_path):
    line = Simulation(make_line(tmp_path, outlet={"lanes": 16}), prepare=refusing(15))
    pieces = line.strew(300, 2500, 400)
    line.run_to(3100)
    line.halt()
    assert "single-coils" in line.codes and not line.machine.fault and not line.air_is_on
    assert not misses(pieces) and not line.machine.counts.missed


def test_what_single_coils_are_too_slow_for_is_counted_as_missed(tmp_path):
    line = Simulation(make_line(tmp_path, line={"speed_mm_s": 900}, outlet={"lanes": 32}), prepare=refusing(15))
    pieces = line.strew(600, 3000, 600, outlets=("reject", None))
    line.run_to(3600)
    assert 0 < len(misses(pieces)) <= line.machine.counts.missed


def test_a_module_that_refuses_every_write_is_not_said_to_have_no_power(tmp_path):
    line = Simulation(make_line(tmp_path), prepare=refusing(5, 15))
    assert line.machine.phase is not Phase.RUNNING and line.machine.fault.code == "device-refuses"
    assert "refused the function" in line.machine.fault.fact


def test_single_coils_are_all_written_again_after_a_spell_with_no_contact(tmp_path):
    line = Simulation(make_line(tmp_path, outlet={"lanes": 16}), prepare=refusing(15))
    line.run_to(100)
    assert len(line.rig.nozzles["reject"].air) == 16
    line.ports["valves"].cut = True
    line.rig.modules["valves", 1].write_coils(0, [False] * 16, line.now_s)  # As after a loss of power.
    line.run(0.15)
    line.ports["valves"].cut = False
    line.run(0.35)
    assert len(line.rig.nozzles["reject"].air) == 16
    line.halt()
    assert not line.air_is_on


@pytest.mark.parametrize("profile", ["adam-4055", "adam-4150"])
def test_an_adam_with_eight_outputs_takes_no_ninth_lane(tmp_path, profile):
    with pytest.raises(InputError, match="coil 8 does not exist"):
        load_profiles(make_line(tmp_path, outlet={"profile": profile, "lanes": 9}))
