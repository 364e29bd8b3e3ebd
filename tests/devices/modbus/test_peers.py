"""Our master against libmodbus, and our virtual devices against mbpoll."""

import re
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from sorter.devices.modbus import rtu
from sorter.devices.probe import Probe
from tests.devices.modbus.serving import plugged_in
from tests.lines import make_line


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"{missing[0]} is not installed: see .ci/peers/modbus.sh")


@contextmanager
def running(*command):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def pair(folder):
    """Two joined pseudo-terminals. The first is the example line's valve bus."""
    need("socat")
    ends = folder / "valves.tty", folder / "far.tty"
    with running("socat", *(f"pty,raw,echo=0,link={end}" for end in ends)) as socat:
        while not all(end.exists() for end in ends):
            assert socat.poll() is None
            time.sleep(0.01)
        yield ends


@contextmanager
def libmodbus(folder, unit=1):
    need("gcc")
    if not Path("/usr/include/modbus/modbus.h").exists():
        pytest.skip("libmodbus-dev is not installed: see .ci/peers/modbus.sh")
    source = Path(__file__).with_name("libmodbus_server.c")
    subprocess.run(["gcc", source, "-o", folder / "server", "-lmodbus"], check=True)
    with pair(folder) as ends, running(folder / "server", ends[1], unit) as server:
        assert server.stdout.readline() == b"listening\n"
        yield


@pytest.fixture
def ask(tmp_path):
    """Sends a request to a libmodbus server, which is unit 1."""
    config = make_line(tmp_path)
    with libmodbus(tmp_path), closing(Probe(config, "valves")) as probe:
        probe.set_timeout(1000)
        yield probe.ask


def test_libmodbus_takes_our_coils_in_order(ask):
    assert not ask(rtu.write_coils(1, 3, 32, 0x8000_0005)).problem
    assert not ask(rtu.write_one(1, rtu.WRITE_COIL, 0, 0xFF00)).problem
    on = [coil for coil in range(40) if ask(rtu.read(1, rtu.READ_COILS, coil, 1)).data == b"\x01"]
    assert on == [0, 3, 5, 34]


def test_we_read_and_write_libmodbus_registers(ask):
    assert ask(rtu.read(1, rtu.READ_INPUT_REGISTERS, 16, 2)).data == bytes.fromhex("1010 1011")
    assert not ask(rtu.write_one(1, rtu.WRITE_REGISTER, 7, 0xBEEF)).problem
    assert ask(rtu.read(1, rtu.READ_HOLDING, 7, 1)).data == bytes.fromhex("BEEF")


def test_libmodbus_refusals_and_silence_are_named(ask):
    assert "refused the address" in ask(rtu.read(1, rtu.READ_HOLDING, 5000, 1)).problem
    assert ask(rtu.read(9, rtu.READ_HOLDING, 0, 1)).problem == "it did not answer"


@pytest.fixture
def rig(tmp_path):
    need("mbpoll")
    with plugged_in(make_line(tmp_path)) as rig:
        yield rig


def mbpoll(port, options, *values):
    command = ["mbpoll", "-m", "rtu", "-b", "115200", "-P", "none", "-0", "-1", *options.split(), port, *values]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [int(value) for value in re.findall(r"^\[\d+\]:\s+(-?\d+)", output, re.MULTILINE)]


def test_mbpoll_reads_the_virtual_encoder_as_signed_and_low_word_first(rig, tmp_path):
    rig.encoder.first_count = -123_456
    assert mbpoll(tmp_path / "motion.tty", "-a 2 -t 4:int -r 16") == [-123_456]


def test_mbpoll_switches_and_reads_the_virtual_valves(rig, tmp_path):
    mbpoll(tmp_path / "valves.tty", "-a 1 -t 0 -r 9", "1", "0", "1")
    assert mbpoll(tmp_path / "valves.tty", "-a 1 -t 0 -r 8 -c 5") == [0, 1, 0, 1, 0]
    assert set(rig.nozzles["reject"].air) == {9, 11}


def test_mbpoll_runs_the_virtual_drive(rig, tmp_path):
    mbpoll(tmp_path / "motion.tty", "-a 3 -r 8193", "1000")
    mbpoll(tmp_path / "motion.tty", "-a 3 -r 8192", "18")
    fault, status, setpoint = mbpoll(tmp_path / "motion.tty", "-a 3 -r 8448 -c 3")
    assert (fault, status & 3, setpoint) == (0, 3, 1000)
    assert rig.belt.at(time.monotonic() + 1)[1] == pytest.approx(291)
