"""Each drive, encoder and watchdog against its virtual device."""

import pytest

from sorter.control.machine import Phase
from sorter.virtual.belt import Belt
from sorter.virtual.devices.device import ModbusException
from tests.control.simulation import DRIVE_KEYS, ENCODER_KEYS, NO_ENCODER, Simulation, misses
from tests.lines import make_line

WATCHED_DRIVES = [name for name in DRIVE_KEYS if name != "bld-510b"]
ICP_DAS = {"profile": "icpdas-m7000", "lanes": 8}


def restart(line):
    line.restart_control()
    line.run(3, until=lambda: line.machine.phase is Phase.STOPPED)


@pytest.mark.parametrize("echoes", [False, True])
@pytest.mark.parametrize("name", DRIVE_KEYS)
def test_a_drive_starts_changes_speed_stops_and_resets(tmp_path, name, echoes):
    def prepare(line):
        for port in line.ports.values():
            port.echoes = echoes

    line = Simulation(make_line(tmp_path, drive=DRIVE_KEYS[name]), Belt(slip=0.1), prepare=prepare)
    line.machine.start()
    line.run(0.5)
    assert line.speed_mm_s == pytest.approx(270, rel=0.002)
    line.run(2)
    assert line.speed_mm_s == pytest.approx(300, rel=0.005)
    line.halt()
    assert line.speed_mm_s == 0 and not line.machine.fault

    line.run_to(line.belt_mm + 100)
    line.rig.drive.trip(2, line.now_s)
    line.run(1.5)
    assert "fault 2" in str(line.machine.fault) and line.machine.at_rest
    line.machine.reset()
    line.run(1)
    assert not line.machine.fault and not line.rig.drive.fault and line.speed_mm_s == 0
    line.run_to(line.belt_mm + 200)
    assert line.speed_mm_s == pytest.approx(300, rel=0.01) and not line.machine.notices


@pytest.mark.parametrize("name", DRIVE_KEYS)
def test_each_drives_speed_can_stand_in_for_an_encoder(tmp_path, name):
    line = Simulation(make_line(tmp_path, drive=DRIVE_KEYS[name], encoder=NO_ENCODER))
    pieces = line.strew(0, 600, 100, outlets=("reject", None))
    line.run_to(1100)
    assert not misses(pieces) and not line.machine.fault


@pytest.mark.parametrize("name", ENCODER_KEYS)
def test_each_encoder_follows_the_belt_across_its_wrap(tmp_path, name):
    line = Simulation(make_line(tmp_path, encoder=ENCODER_KEYS[name]), wraps_after_mm=100)
    line.run_to(1500)
    assert line.machine.track.at(line.now_s).belt_mm == pytest.approx(line.belt_mm, abs=0.3)
    assert not line.machine.alarms


@pytest.mark.parametrize("name", WATCHED_DRIVES)
def test_a_drive_stops_by_itself_when_control_dies_and_is_armed_only_once(tmp_path, name):
    line = Simulation(make_line(tmp_path, drive=DRIVE_KEYS[name]))
    writes = line.rig.drive.parameter_writes
    line.run_to(300)
    line.rig.advance(now_s := line.now_s + 0.01)
    line.rig.advance(now_s := now_s + 1.3)
    line.now_s = now_s
    assert writes and line.speed_mm_s == 0
    restart(line)
    assert not line.machine.fault and line.rig.drive.parameter_writes == writes and not line.rig.drive.running
    line.run_to(line.belt_mm + 100)
    assert line.speed_mm_s > 280


def test_any_other_fault_of_the_drive_is_left_for_a_person(tmp_path):
    line = Simulation(make_line(tmp_path), prepare=lambda line: line.rig.drive.trip(21, line.now_s))
    assert "fault 21" in str(line.machine.fault) and line.rig.drive.fault == 21


@pytest.mark.parametrize("manner", ["refuses reads", "refuses writes", "forgets writes", "says nothing"])
def test_a_watchdog_that_cannot_be_armed_is_only_a_warning(tmp_path, manner):
    def prepare(line):
        drive, wire = line.rig.drive, line.rig.wires["motion"]
        write, hear = drive.write_register, wire.hear

        def write_register(address, value, now_s):
            if address not in drive.parameters:
                write(address, value, now_s)
            elif manner == "refuses writes":
                raise ModbusException(3)

        drive.write_register = write_register
        if manner == "refuses reads":
            drive.parameters, drive._timeout_s = {}, lambda: 0
        elif manner == "says nothing":
            wire.hear = lambda data, now_s: data[2] == 0x09 or hear(data, now_s)

    line = Simulation(make_line(tmp_path), prepare=prepare)
    (warning,) = line.machine.notices
    assert "watchdog of the drive" in warning and "09-02" in warning
    line.run_to(300)
    assert line.belt_mm >= 300 and not line.machine.fault


def test_a_parameter_that_does_not_hold_is_named_as_on_the_keypad(tmp_path):
    def prepare(line):
        write = line.rig.drive.write_register
        line.rig.drive.write_register = lambda address, value, now_s: write(
            address, 25 if address == 0x0903 else value, now_s
        )

    assert "parameter 09-03 holds 2.5, not 1" in Simulation(make_line(tmp_path), prepare=prepare).machine.notices[0]


def test_a_watchdog_is_left_alone_on_request(tmp_path):
    line = Simulation(make_line(tmp_path, drive={"watchdog": False}))
    line.run_to(100)
    assert line.belt_mm >= 100 and not line.rig.drive.parameter_writes and not line.machine.notices


@pytest.mark.parametrize("profile", ["icpdas-m7000", "adam-4000"])
def test_a_module_closes_its_valves_when_control_dies_and_works_again_after(tmp_path, profile):
    def prepare(line):
        if profile == "icpdas-m7000":
            line.rig.modules["valves", 1].parameters[128 + 3] = 1  # A safe value that someone left on.

    line = Simulation(make_line(tmp_path, outlet={"profile": profile, "lanes": 8}), prepare=prepare)
    module = line.rig.modules["valves", 1]
    writes = getattr(module, "parameter_writes", 0)
    line.run(2)
    line.run_to(100)
    assert line.air_is_on and not module.tripped
    line.ports["valves"].cut = True
    line.run(1.2)
    assert module.tripped and not line.air_is_on
    line.ports["valves"].cut = False
    restart(line)
    line.run_to(line.belt_mm + 10)
    assert line.air_is_on and not line.machine.fault and getattr(module, "parameter_writes", 0) == writes


def test_an_armed_module_is_fed_while_a_slow_bus_checks_its_settings(tmp_path):
    def prepare(line):
        line.rig.modules["valves", 1].parameters |= {260: 1, 488: 10}

    bus = {"valves": {"port": "valves.tty", "baud": 4800, "parity": "none"}}
    line = Simulation(make_line(tmp_path, bus=bus, outlet={"profile": "icpdas-m7000"}), prepare=prepare)
    line.run(8)
    assert line.machine.phase is Phase.STOPPED and not line.machine.fault and not line.machine.notices


def test_a_module_that_trips_and_ignores_its_outputs_stops_the_line(tmp_path):
    line = Simulation(make_line(tmp_path, outlet=ICP_DAS))
    line.run_to(500)
    line.rig.modules["valves", 1].lose_contact(line.now_s)
    line.run(1)
    assert "watchdog of the ICP DAS" in str(line.machine.fault) and line.speed_mm_s == 0


def test_an_adam_with_its_watchdog_off_says_how_to_set_it(tmp_path):
    config = make_line(tmp_path, outlet={"profile": "adam-4000", "lanes": 8})
    line = Simulation(config, prepare=lambda line: setattr(line.rig.modules["valves", 1], "timeout_s", 0))
    assert "$AAX0" in line.machine.notices[0] and not line.machine.fault


def test_with_no_encoder_a_tripped_drive_opens_every_lane_while_the_belt_coasts(tmp_path):
    line = Simulation(make_line(tmp_path, encoder=NO_ENCODER))
    line.strew(0, 1000, 100)
    line.run_to(600)
    line.rig.drive.trip(21, line.now_s)
    line.run(1.5)
    assert len(line.rig.nozzles["reject"].air) == 32
    line.run(1.5)
    assert not line.air_is_on and line.machine.counts.lost and not line.machine.counts.on_the_way


def test_with_no_encoder_a_speed_in_the_wrong_scale_stops_the_line(tmp_path):
    line = Simulation(make_line(tmp_path, encoder=NO_ENCODER))
    read = line.rig.drive.read
    line.rig.drive.read = lambda function, address, now_s: read(function, address, now_s) // (1 + (address == 0x2103))
    line.run_to(2000)
    assert "reports 150 mm/s where it was set to 300" in str(line.machine.fault)


def test_an_echo_does_not_hide_a_dead_module(tmp_path):
    def prepare(line):
        line.ports["valves"].echoes = line.ports["valves"].cut = True

    line = Simulation(make_line(tmp_path, outlet={"profile": "register", "lanes": 8}), prepare=prepare)
    assert 'No contact with outlet "reject"' in str(line.machine.fault)


def test_a_lost_write_is_no_fault_and_costs_one_timeouts_rejects(tmp_path):
    line = Simulation(make_line(tmp_path))
    pieces = line.strew(0, 2500, 400, outlets=("reject", None))
    for belt_mm in range(500, 2500, 200):
        line.run_to(belt_mm)
        port, sent = line.ports["valves"], len(line.ports["valves"].written)
        port.cut = True
        line.run(1, until=lambda: len(port.written) > sent)  # noqa: B023
        port.cut = False
    line.run_to(3000)
    assert not line.machine.fault and 0 < len(misses(pieces)) <= line.machine.counts.missed
    assert len(misses(pieces)) < 10 * 0.06 * 24 * 1.5  # Ten losses, each of 60 ms, at 24 rejects a second.


def test_a_purge_that_opens_late_raises_an_alarm(tmp_path):
    line = Simulation(make_line(tmp_path))
    line.unseen_mm = (300, 500)
    line.run_to(660)
    assert not line.machine.alarms
    line.ports["valves"].cut = True
    line.run(0.2)
    line.ports["valves"].cut = False
    line.run_to(1000)
    assert "leak" in line.codes and not line.machine.fault


def test_verdicts_do_not_outlive_a_long_silence_of_the_encoder(tmp_path):
    line = Simulation(make_line(tmp_path))
    line.strew(0, 1000, 100)
    line.run_to(500)
    del line.rig.wires["motion"].devices[2]
    line.run(4)
    line.rig.encoder.first_count -= 20 * 200  # It lost its power, and counts from elsewhere.
    line.rig.wires["motion"].devices[2] = line.rig.encoder
    line.run(0.5)
    assert "encoder-jump" in line.codes and line.machine.counts.lost and not line.machine.counts.on_the_way


@pytest.mark.parametrize(("stated", "fitted"), [("delta-ms300", "inovance-md"), ("inovance-md", "delta-ms300")])
def test_the_stop_of_a_wrong_profile_starts_no_drive_even_one_that_is_switched_on_late(tmp_path, stated, fitted):
    line = Simulation(make_line(tmp_path, drive=DRIVE_KEYS[fitted]))
    line.ports["motion"].cut = True
    line.restart_control(make_line(tmp_path, drive=DRIVE_KEYS[stated]))
    line.run(0.1)
    line.ports["motion"].cut = False
    line.run(2)
    line.machine.reset()
    line.run(2)
    assert not line.rig.drive.running and "Correct drive.profile" in str(line.machine.fault)
