"""What the daemon's own traffic shows, from the real control loop on a supplied clock."""

import re
from dataclasses import asdict

import pytest

from sorter.commission.doctor.traffic import traffic_checks
from sorter.control.vitals import vitals
from sorter.devices.profiles import load_profiles
from sorter.virtual.practice.planted_faults import PLANTED_FAULTS
from tests.commission.doctor.causes import named
from tests.commission.doctor.rigs import failed, said
from tests.control.simulation import VIEW, Simulation
from tests.lines import make_line


def heard(folder, fault=None, echoes=False, refresh_s=0):
    def prepare(line):
        line.rig.encoder.refresh_s = refresh_s
        for name, port in line.ports.items():
            port.warnings, line.rig.wires[name].echoes = [], echoes
        if fault:
            PLANTED_FAULTS[fault].switch(line.rig, True, line.now_s)

    line, traffic = Simulation(config := make_line(folder), prepare=prepare), []
    line.machine.start()
    line.machine.devices.tap(traffic.append)
    line.run(1.5)
    told = asdict(vitals(line.machine.devices, line.ports, VIEW))
    return [asdict(each) for each in traffic_checks(config, load_profiles(config), traffic, told)]


@pytest.mark.parametrize("echoes", [False, True])
def test_a_healthy_line_that_runs_lacks_only_a_watchdog_on_its_valves(tmp_path, echoes):
    checks = heard(tmp_path, echoes=echoes)
    assert [each["name"] for each in checks if each["status"] != "ok"] == ['outlet "reject" watchdog']
    assert all(("adapter echoes" in said(checks, f"bus {name}")) == echoes for name in ("valves", "motion"))


def test_a_count_that_is_refreshed_now_and_then_is_measured(tmp_path):
    checks = heard(tmp_path, refresh_s=0.01)
    assert 5 <= int(re.search(r"differ in age by (\d+) ms", said(checks, "encoder scatter"))[1]) <= 12


@pytest.mark.parametrize(
    "fault",
    ["shared-unit", "echo-and-dead-device", "latency-timer", "noisy-cable", "zeroed-bytes", "unarmed-watchdog"],
)
def test_a_fault_is_named_as_it_is_with_no_daemon(tmp_path, fault):
    assert named(heard(tmp_path, fault)) == {fault}


@pytest.mark.parametrize(
    ("fault", "device", "words"),
    [
        ("wrong-drive-profile", "drive", "has the wrong profile"),
        ("wrong-baud", "encoder", "To search other units, baud rates and ports for it, stop the daemon"),
        ("slow-device", 'outlet "reject"', "answers too late"),
    ],
)
def test_what_takes_a_search_fails_the_device_and_says_how_to_go_on(tmp_path, fault, device, words):
    checks = heard(tmp_path, fault)
    assert failed(checks) == {device} and words in said(checks, device), checks
