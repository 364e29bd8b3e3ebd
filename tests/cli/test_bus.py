"""`sorter bus` against the virtual devices, libmodbus, pymodbus and mbpoll."""

import json
import os
import pty
import select
import sys
import tty
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

from sorter.cli.main import app
from sorter.core.errors import Fault, InputError
from sorter.virtual.rig.wire import SerialSetting
from tests.control.panel import PANEL, with_panel
from tests.devices.modbus.serving import plugged_in
from tests.devices.modbus.test_peers import libmodbus, mbpoll, need, pair, running
from tests.lines import PATIENT, make_line, sorter


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sorter.commission.bus.search.USUAL_UNITS", range(1, 8))
    return make_line(tmp_path, bus=PATIENT)


def bus(words, status=0):
    result = CliRunner().invoke(app, ["bus", *words.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert "--json" in words or max(map(len, result.stdout.splitlines())) <= 80
    return json.loads(result.stdout) if "--json" in words else " ".join(result.stdout.split())


def devices(scan):
    return [(each["unit"], each["baud"], each["name"]) for one in scan["buses"] for each in one["devices"]]


def test_a_healthy_line_is_scanned_at_its_own_setting_alone_and_by_reads(config):
    with plugged_in(config) as rig:
        scan = bus("scan --json")
    assert devices(scan) == [(1, 115200, "reject"), (2, 115200, "encoder"), (3, 115200, "drive")]
    assert [len(each["tried"]) for each in scan["buses"]] == [1, 1] and rig.drive.parameter_writes == 0


def test_a_scan_names_a_wrong_unit_and_a_wrong_baud_rate(config):
    with plugged_in(config) as rig:
        wire = rig.wires["motion"]
        wire.devices[7], wire.settings[3] = wire.devices.pop(2), SerialSetting(9600)
        told = bus("scan --bus motion", status=1)
    assert '"encoder" (unit 2) does not answer, but unit 7 answers as it would' in told
    assert '"drive" (unit 3) is set to 9600 baud, parity none' in told


def test_a_scan_takes_no_echo_for_a_device_and_tells_of_a_shared_unit(config):
    with plugged_in(config) as rig:
        wire = rig.wires["motion"]
        wire.echoes, wire.twins[2] = True, wire.devices.pop(3)
        told = bus("scan --bus motion --units 2-3 --baud 115200 --parity none", status=1)
    assert "two devices share" in told and '"drive" (unit 3) does not answer' in told and "echoes" in told


def test_a_slow_device_is_named_as_slow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with plugged_in(make_line(tmp_path)) as rig:
        rig.wires["motion"].reply_delays_s[3] = 0.1
        assert "raise timeout_ms" in bus("scan --bus motion --units 3", status=1)


def test_a_port_that_cannot_be_opened_is_not_an_empty_bus(config):
    told = bus("scan --port absent", status=1)
    assert "cannot open absent" in told and "Nothing answers" not in told


def test_a_soak_counts_the_errors_of_a_noisy_bus_alone(config):
    with plugged_in(config) as rig:
        rig.wires["valves"].corrupt_share = 1
        encoder, drive, valves = bus("soak --seconds 0 --json", status=1)["devices"]
        rig.wires["valves"].corrupt_share = 0
        assert "valves 1 reject" in bus("soak --seconds 0.2 --units 1")
    assert (valves["error_percent"], valves["round_trip_ms"]["max"], encoder["errors"] + drive["errors"]) == (
        100,
        None,
        0,
    )
    assert encoder["round_trip_ms"]["p50"] >= encoder["wire_ms"] == 3.23


def test_a_parameter_is_written_and_read_back(config):
    with plugged_in(config) as rig:
        with pytest.raises(InputError, match="no terminal"):
            bus("write drive 0x0903 25")
        assert rig.drive.parameter_writes == 0
        bus("write drive 0x0903 25 --yes")
        assert bus("read 3 2306 --count 2 --json")["values"] == [3, 25]
        assert "fault: none" in bus("read drive 0x2100")
        with pytest.raises(Fault, match="refused the address"):
            bus("read drive 40001")


@pytest.mark.parametrize("answer", ["y", ""])
def test_only_a_yes_at_a_terminal_lets_a_write_go(config, answer):
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    with plugged_in(config) as rig, os.fdopen(ours, "rb"), os.fdopen(theirs, "rb") as terminal:
        result = sorter("bus", "write", 3, 2307, 7, stdin=terminal, status=int(answer != "y"))
    assert "write register 2307: 7" in result.stderr and rig.drive.parameter_writes == (answer == "y")


def test_a_raw_write_leaves_no_valve_open_and_keeps_the_interlocks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guard = PANEL | {"name": "guard", "channel": 0}
    with plugged_in(config := with_panel(tmp_path, [guard], bus=PATIENT, outlet={"profile": "icpdas-m7000"})) as rig:
        module, switched = rig.modules["valves", 1], []
        module.wired_to[4] = lambda now_s, on: switched.append((on, module.trips_s < float("inf")))
        assert "open reject 4" in bus("write reject 4 1 --table coils --hold-s 0.1 --yes")
        assert (True, True) in switched and not any(module.coils)
        rig.set_input(config.inputs[0], False)
        switched.clear()
        with pytest.raises(Fault, match="guard"):
            bus("write reject 4 1 --table coils --yes")
    assert not switched


def test_a_raw_write_holds_a_valve_no_longer_than_its_outlet_allows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_line(tmp_path, outlet={"max_open_s": 0.4})
    with pytest.raises(InputError, match=r"after\s+0.4\s+s"):
        bus("write reject 4 1 --table coils")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("write drive 0x2000 0x12 --yes", "sorter jog"),
        ("write drive 0x1FFF 0 0x22 --yes", "sorter jog"),
        ("write 3 0x2000 0x12 --port motion.tty --yes", "sorter jog"),
        ("write 1 0 2 --table coils", "1 or 0"),
        ("write 3 1 65536", "no value"),
        ("write 3 65535 1 2", "at most 1"),
        ("read 0 0", "no unit 0"),
        ("read 9 0", "9 --bus valves, 9 --bus motion"),
        ("read driv 0", 'Did you mean "drive"'),
        ("read 3 0 --count 126", "at most 125"),
        ("read 3 0 --port x --baud 5", "--baud"),
        ("scan --units 1-300", "no unit"),
        ("scan --bus motoin", 'Did you mean "motion"'),
        ("soak --port x", "--units"),
        ("monitor --port x", "--bus"),
        ("scan --config absent.toml", "--port"),
    ],
)
def test_bad_input_is_refused_before_a_port_is_opened(config, words, message):
    with pytest.raises(InputError, match=message):
        bus(words)


def test_libmodbus_is_found_behind_other_units_and_then_written_and_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with libmodbus(tmp_path, unit=4):
        port = "--port valves.tty --baud 115200"
        assert devices(bus(f"scan {port} --parity none --units 1-6 --json")) == [(4, 115200, None)]
        bus(f"write 4 7 {port} --yes -- -2 0xBEEF")
        assert bus(f"read 4 7 --count 2 {port} --json")["values"] == [0xFFFE, 0xBEEF]
        bus(f"write 4 9 1 0 1 --table coils {port} --yes")
        assert bus(f"read 4 8 --count 5 --table coils {port} --json")["values"] == [0, 1, 0, 1, 0]


PYMODBUS = """
import sys
from pymodbus.server import StartSerialServer
from pymodbus.simulator import DataType, SimData, SimDevice

words = SimData(0, values=list(range(0x1000, 0x1040)), datatype=DataType.REGISTERS)
options = {"port": sys.argv[1], "ignore_missing_devices": True, "trace_connect": lambda up: print(flush=True)}
StartSerialServer(SimDevice(2, simdata=[words]), **options)
"""


def test_pymodbus_is_found_once_on_a_port_that_ignores_the_baud_rate(tmp_path, monkeypatch):
    pytest.importorskip("pymodbus", minversion="3.17", reason="pymodbus 3.17 needs Python 3.11")
    monkeypatch.chdir(tmp_path)
    with pair(tmp_path) as (_, far), running(sys.executable, "-c", PYMODBUS, far) as server:
        server.stdout.readline()
        scan = bus("scan --port valves.tty --units 1-3 --json")
        assert devices(scan) == [(2, 9600, None)] and "ignores" in scan["buses"][0]["notes"][0]
        assert bus("read 2 5 --port valves.tty --json")["values"] == [0x1005]


@contextmanager
def overheard(port):
    """Another way to `port`, and a second adapter that hears both directions."""
    (master, way), (wire, listener) = pty.openpty(), pty.openpty()
    device, done = os.open(port, os.O_RDWR | os.O_NOCTTY), []
    for end in (way, listener):
        tty.setraw(end)

    def carry():
        while not done:
            for end in select.select([master, device], [], [], 0.02)[0]:
                data = os.read(end, 512)
                os.write(wire, data)
                os.write(device if end == master else master, data)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(carry)
        try:
            yield os.ttyname(way), os.ttyname(listener)
        finally:
            done.append(True)
    for end in (master, way, wire, listener, device):
        os.close(end)


def test_a_second_adapter_hears_mbpoll_run_the_drive(config):
    need("mbpoll")
    with plugged_in(config):
        bus("read drive 0x2100")  # It leaves the pseudo-terminal at the devices' baud rate.
        with overheard("motion.tty") as (way, listener):
            command = "-m", "sorter", "bus", "monitor", "--bus", "motion", "--port", listener, "--json"
            with running(sys.executable, *command) as monitor:
                lines = [monitor.stdout.readline()]
                for options, *values in (("-r 8193", "1000"), ("-r 8192", "18"), ("-r 8448",)):
                    mbpoll(way, f"-a 3 {options}", *values)
                    lines.append(monitor.stdout.readline())
                monitor.terminate()
                heard = json.loads(b"".join([*lines, monitor.stdout.read()]))
    assert [each["text"] for each in heard["traffic"]] == ["set speed to 10 Hz (300 mm/s)", "start", "fault: none"]
    assert (heard["requests"], heard["failed"]) == (3, 0)
