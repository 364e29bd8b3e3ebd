"""The buses and the devices, with no daemon. The rigs of one test mostly wait, so they are examined side by side."""

import os
import select
import threading
import time
import tty
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from sorter.config.line import load_line
from sorter.devices.modbus.rtu import crc, seal
from sorter.devices.probe import Probe
from sorter.virtual.practice.planted_faults import PLANTED_FAULTS
from sorter.virtual.rig.terminals import free_address
from tests.commission.doctor.causes import CAUSES, named
from tests.commission.doctor.rigs import commissioned, examined, failed, said, serving, wiring_checks, with_panel
from tests.control.simulation import DRIVE_KEYS, ENCODER_KEYS, NO_DRIVE
from tests.lines import make_line

DEPLOY = Path(__file__).parents[3] / "deploy"
NEVER_FOUND = ("cut-cable", "echo-and-dead-device")
TIMED = {"latency-timer", "noisy-cable"}
"""What a computer that is busy enough can make any bus look like."""


def side_by_side(work, cases):
    with ThreadPoolExecutor(9) as pool:
        return dict(zip(cases, pool.map(work, cases), strict=True))


def test_each_planted_fault_is_named_by_its_cause_and_by_no_other(tmp_path):
    rigs = {fault: commissioned(with_panel(tmp_path / fault)) for fault in PLANTED_FAULTS}

    def examine(fault):
        PLANTED_FAULTS[fault].switch(rigs[fault], True, time.monotonic())
        return examined(rigs[fault], search_s=0 if fault in NEVER_FOUND else 60)

    for fault, checks in side_by_side(examine, PLANTED_FAULTS).items():
        assert fault in named(checks) and named(checks) - TIMED <= {fault}, (fault, checks)
        if fault not in ("cut-cable", "swapped-ports", "shared-unit"):
            assert failed(checks) <= {CAUSES[fault][0]}, (fault, checks)


def test_mending_undoes_each_fault(tmp_path):
    rig = commissioned(with_panel(tmp_path))
    for fault in PLANTED_FAULTS.values():
        assert fault.fits(rig.config)
        for on in (True, False):
            fault.switch(rig, on, time.monotonic())
    assert not failed(examined(rig))


def test_nothing_fails_on_a_healthy_line_of_any_wiring(tmp_path):
    outlets = [
        {"profile": "register", "address": 40, "lanes": 20, "first_coil": 18},
        {"profile": "icpdas-m7000"},
        {"profile": "adam-4000", "lanes": 12},
        {"profile": "waveshare-timed", "lanes": 8},
        {"unit": None, "modules": [{"unit": 1, "lanes": 24}, {"unit": 9, "lanes": 8, "bus": "motion"}]},
    ]
    files = {
        name: make_line(tmp_path / name, drive=DRIVE_KEYS[name], encoder=encoder, outlet=outlet)
        for name, encoder, outlet in zip(DRIVE_KEYS, [*ENCODER_KEYS.values()] * 2, outlets, strict=False)
    }
    files["panel"] = with_panel(tmp_path / "panel")
    files["no drive"] = make_line(tmp_path / "bare", drive=NO_DRIVE | {"accept_unstoppable": True})
    files["tcp"] = make_line(tmp_path / "tcp", bus={"valves": {"port": free_address()}})
    slow = {"port": "slow.tty", "baud": 9600, "parity": "even"}
    files["slow"] = make_line(tmp_path / "slow", bus={"motion": slow})
    for example in ("four-modules", "no-encoder"):
        (folder := tmp_path / example).mkdir()
        (folder / "line.toml").write_text((DEPLOY / f"{example}.toml").read_text().replace("/dev/", ""))
        files[example] = load_line(folder / "line.toml")
    rigs = {name: commissioned(file) for name, file in files.items()}
    for wire in rigs["panel"].wires.values():
        wire.echoes = True

    reports = side_by_side(lambda name: examined(rigs[name]), rigs)
    for name, checks in reports.items():
        assert not failed(checks) and named(checks) <= TIMED, (name, checks)
    assert "adapter echoes" in said(reports["panel"], "bus valves")
    assert said(reports["delta-ms300"], "drive watchdog").startswith("ok")
    assert "has no watchdog" in said(reports["bld-510b"], "drive watchdog")
    assert "has no watchdog" in said(reports["panel"], 'outlet "reject" watchdog')
    assert "The daemon arms it" in said(reports["inovance-md"], 'outlet "reject" watchdog')


def test_the_state_that_a_device_was_left_in_is_told(tmp_path):
    def tripped_by_its_watchdog(rig):
        rig.drive.lose_contact(0)

    def valve_open(rig):
        rig.modules["valves", 1].coils[5] = True

    def short_module(rig):
        del rig.modules["valves", 1].coils[16:]

    def belt_runs(rig):
        rig.drive.parameters = dict(rig.drive.FACTORY)
        for address, value in ((0x2001, 1000), (0x2000, 0x12)):
            rig.drive.write_register(address, value, time.monotonic() - 5)

    def unset_module(rig):
        rig.modules["valves", 1].timeout_s = 0

    def two_faults(rig):
        rig.drive.trip(0b1001, 0)

    cases = {
        tripped_by_its_watchdog: ({}, "drive", "ok: The drive"),
        valve_open: ({}, 'outlet "reject"', "has output 5 on"),
        short_module: ({}, 'outlet "reject"', "uses up to coil 31, and it refuses coil 16"),
        belt_runs: ({}, "drive", "runs the belt at 300 mm/s with no daemon"),
        unset_module: ({"outlet": {"profile": "adam-4000", "lanes": 12}}, 'outlet "reject" watchdog', "$AAX0"),
        two_faults: ({"drive": DRIVE_KEYS["bld-510b"]}, "drive", "the motor has stalled and too low a voltage"),
    }

    def examine(prepare):
        prepare(rig := commissioned(make_line(tmp_path / prepare.__name__, **cases[prepare][0])))
        return examined(rig)

    for prepare, checks in side_by_side(examine, cases).items():
        assert cases[prepare][2] in said(checks, cases[prepare][1]), checks


def test_a_port_that_is_missing_or_held_fails_with_the_devices_behind_it(tmp_path):
    rig = commissioned(config := make_line(tmp_path))
    with serving(rig), closing(Probe(config, "motion")):
        (tmp_path / "valves.tty").unlink()
        checks = wiring_checks(config)
    assert failed(checks) == {"bus valves", "bus motion"}
    assert 'nothing reaches outlet "reject"' in said(checks, "bus valves")
    assert all(each in said(checks, "bus motion") for each in ("Another program holds it", "the drive", "the encoder"))


@contextmanager
def strangers(path, registers, copies=1, chatter=b""):
    """Devices that know no baud rate and spend no wire time, and ignore what their manuals do not list."""
    near, far = os.openpty()
    tty.setraw(far)
    path.symlink_to(os.ttyname(far))
    done = threading.Event()

    def serve():
        while not done.is_set():
            if not select.select([near], [], [], 0.02)[0]:
                os.write(near, chatter)
            elif not crc(frame := os.read(near, 256)) and (data := registers.get(frame[:6])) is not None:
                os.write(near, seal(frame[:2] + bytes([len(data)]) + data) * copies)

    (thread := threading.Thread(target=serve)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        os.close(near)
        os.close(far)


def test_other_makers_devices_are_judged_by_their_documented_registers_alone(tmp_path):
    coils = {bytes.fromhex("010100000020"): bytes(4)}
    encoder = {bytes.fromhex("020300100002"): bytes(4)}
    delta = {bytes.fromhex("030321000001"): bytes(2)}
    inovance = {bytes.fromhex(f"0303{address}0001"): bytes(2) for address in ("8000", "7000")}
    cases = {
        "healthy": ({"registers": encoder | delta}, set(), ""),
        "no encoder": ({"registers": delta}, {"encoder"}, "does not answer"),
        "renumbered": ({"registers": delta | {bytes.fromhex("070300100002"): bytes(4)}}, {"encoder"}, "as unit 7"),
        "another drive": ({"registers": encoder | inovance}, {"drive"}, "inovance-md"),
        "twice": ({"registers": encoder | delta, "copies": 2}, {"encoder", "drive"}, "two devices share"),
        "chatter": ({"registers": encoder | delta, "chatter": bytes(range(9))}, {"bus motion"}, "unasked"),
    }

    def examine(name):
        config = make_line(folder := tmp_path / name)
        with strangers(folder / "valves.tty", coils), strangers(folder / "motion.tty", **cases[name][0]):
            return wiring_checks(config, search_s=60 if name == "renumbered" else 0)

    for name, checks in side_by_side(examine, cases).items():
        _, failing, words = cases[name]
        assert failed(checks) == failing and all(words in said(checks, each) for each in failing), checks
