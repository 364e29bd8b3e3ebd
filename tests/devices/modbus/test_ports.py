"""Real ports: pseudo-terminals, and Modbus TCP on loopback."""

import os
import select
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import pytest

from sorter.control.safe import Beforehand, make_safe
from sorter.core.errors import Fault
from sorter.devices.modbus import rtu, serial_port
from sorter.devices.modbus.connection import Connection
from sorter.devices.modbus.master import Master
from sorter.devices.modbus.tcp_port import to_tcp
from sorter.devices.profiles import load_profiles
from sorter.virtual.belt import Belt
from sorter.virtual.rig.rig import Rig
from sorter.virtual.rig.terminals import free_address
from tests.control.simulation import DRIVE_KEYS
from tests.devices.modbus.serving import plugged_in
from tests.lines import make_line

SERIAL = {"port": "valves.tty", "baud": 115200, "parity": "none", "timeout_ms": 500}
READ = rtu.read(1, rtu.READ_COILS, 0, 8)


@contextmanager
def asking(config):
    with closing(Connection(config, "valves")) as connection:
        master = Master.on(connection, config.buses["valves"])

        def ask(request):
            time.sleep(max(master.free_s(request.unit) - time.monotonic(), 0))
            master.send(request, time.monotonic())
            while (outcome := master.poll(time.monotonic())) is None:
                select.select([port] if (port := connection.port) else [], [], [], 0.01)
            return outcome

        yield ask


def valves_on(folder, bus, **tables):
    return make_line(folder, bus={"valves": bus}, **tables)


@pytest.mark.parametrize("transport", ["serial", "tcp"])
def test_a_port_that_is_lost_and_returns_works_again(tmp_path, transport):
    config = valves_on(tmp_path, SERIAL if transport == "serial" else {"port": free_address(), "timeout_ms": 500})
    first = plugged_in(config)
    first.__enter__()
    with asking(config) as ask:
        assert not ask(READ).problem
        first.__exit__(None, None, None)
        assert "the port failed" in ask(READ).problem
        with plugged_in(config) as rig:
            assert any(not ask(rtu.write_coils(1, 0, 8, 5)).problem for _ in range(10))
            assert rig.modules["valves", 1].coils[:3] == [True, False, True]


def test_a_port_that_another_program_holds_names_that_program(tmp_path):
    config = make_line(tmp_path)
    holder = "import serial, sys; port = serial.Serial(sys.argv[1], exclusive=True); print(flush=True); input()"
    command = [sys.executable, "-c", holder, tmp_path / "valves.tty"]
    with plugged_in(config), subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(Fault, match=rf"bus.valves.port: .*Another program holds it \(.*process {other.pid}"):
            Connection(config, "valves")
        other.communicate(b"\n")


def test_a_driver_with_no_rs485_mode_is_refused(tmp_path):
    config = valves_on(tmp_path, SERIAL | {"direction": "rts-high"})
    with plugged_in(config), pytest.raises(Fault, match=r"bus.valves.direction: .*cannot switch RTS"):
        Connection(config, "valves")


@pytest.mark.parametrize(
    ("direction", "kept", "works"), [("rts-high", 7, True), ("rts-low", 7, True), ("rts-low", 3, False)]
)
def test_rs485_mode_is_set_and_read_back(tmp_path, monkeypatch, direction, kept, works):
    """A stand-in for a UART driver that keeps only some flags, as the kernel's do."""
    real, flags = serial_port.fcntl.ioctl, [0]

    def ioctl(descriptor, number, data=0):
        if number == 0x542F:
            flags[0] = data[0] & kept
            return 0
        return struct.pack("8I", flags[0], *[0] * 7) if number == 0x542E else real(descriptor, number, data)

    monkeypatch.setattr(serial_port.fcntl, "ioctl", ioctl)
    config = valves_on(tmp_path, SERIAL | {"direction": direction})
    with plugged_in(config):
        if works:
            Connection(config, "valves").close()
            assert flags == [3 if direction == "rts-high" else 5]
        else:
            with pytest.raises(Fault, match="cannot switch RTS"):
                Connection(config, "valves")


@pytest.mark.parametrize("writable", [True, False])
def test_an_ftdi_latency_timer_is_lowered_or_warned_of(tmp_path, monkeypatch, writable):
    config = make_line(tmp_path)
    with plugged_in(config):
        timer = tmp_path / "sys" / (tmp_path / "valves.tty").resolve().name / "latency_timer"
        timer.parent.mkdir(parents=True)
        timer.write_text("16\n")
        monkeypatch.setattr(serial_port, "_USB_SERIAL", tmp_path / "sys")
        if not writable:
            monkeypatch.setattr(type(timer), "write_text", lambda *_: os.write(-1, b""))
        with closing(Connection(config, "valves")) as connection:
            assert int(timer.read_text()) == (1 if writable else 16)
            assert ["16 ms" in warning for warning in connection.warnings] == ([] if writable else [True])


PYMODBUS = """
import sys
from pymodbus.server import StartTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

bits = lambda: [SimData(0, values=[False] * 64, datatype=DataType.BITS)]
words = lambda: [SimData(0, values=list(range(0x1000, 0x1040)), datatype=DataType.REGISTERS)]
StartTcpServer(SimDevice(1, simdata=(bits(), bits(), words(), words())), address=("127.0.0.1", int(sys.argv[1])))
"""


def test_our_master_works_against_pymodbus_over_tcp(tmp_path):
    pytest.importorskip("pymodbus", minversion="3.17", reason="pymodbus 3.17 needs Python 3.11")
    config = valves_on(tmp_path, {"port": free_address(), "timeout_ms": 1000})
    address = config.buses["valves"].tcp_address
    with subprocess.Popen([sys.executable, "-c", PYMODBUS, str(address[1])]) as server:
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(address) == 0:
                        break
                assert server.poll() is None
                time.sleep(0.05)
            with asking(config) as ask:
                assert not ask(rtu.write_one(1, rtu.WRITE_COIL, 0, rtu.COIL_ON)).problem
                assert not ask(rtu.write_coils(1, 3, 32, 0x8000_0005)).problem
                assert int.from_bytes(ask(rtu.read(1, rtu.READ_COILS, 0, 40)).data, "little") == 1 | 0x8000_0005 << 3
                assert not ask(rtu.write_registers(1, 7, [0xBEEF, 2])).problem
                assert ask(rtu.read(1, rtu.READ_HOLDING, 6, 3)).data == bytes.fromhex("1006 BEEF 0002")
                assert "refused the address" in ask(rtu.read(1, rtu.READ_HOLDING, 5000, 1)).problem
        finally:
            server.kill()


@contextmanager
def scripted_server(folder, *answers):
    """Each answer takes a request's number, and gives the parts to send back."""
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            with listener.accept()[0] as peer:
                for answer in answers:
                    for part in answer(int.from_bytes(peer.recv(256)[:2], "big")):
                        peer.sendall(part)
                        time.sleep(0.001)
                done.wait()

        done, server = threading.Event(), threading.Thread(target=serve)
        server.start()
        try:
            with asking(
                valves_on(folder, {"port": f"tcp://127.0.0.1:{listener.getsockname()[1]}", "timeout_ms": 500})
            ) as ask:
                yield ask
        finally:
            done.set()
            server.join()


def test_a_late_tcp_reply_is_dropped_and_a_split_one_is_joined(tmp_path):
    def late_then_own(number):
        stream = to_tcp(number - 1, rtu.seal(b"\1\1\1\xaa")) + to_tcp(number, rtu.seal(b"\1\1\1\x55"))
        return [bytes((byte,)) for byte in stream]

    with scripted_server(tmp_path, lambda number: [], late_then_own) as ask:
        assert ask(READ).problem == "it did not answer"
        assert ask(READ).data == b"\x55"


def test_a_server_that_is_not_modbus_is_named(tmp_path):
    with scripted_server(tmp_path, lambda number: [b"HTTP/1.1 400 Bad Request\r\n"]) as ask:
        assert "not Modbus TCP" in ask(READ).problem


def test_a_closed_tcp_port_is_named(tmp_path):
    with pytest.raises(Fault, match=r"bus.valves.port: cannot connect to tcp://127.0.0.1:\d+: Connection refused"):
        Connection(valves_on(tmp_path, {"port": free_address()}), "valves")


def test_making_safe_purges_through_every_module_though_their_watchdogs_have_tripped(tmp_path):
    outlet = {"profile": "icpdas-m7000", "unit": None, "modules": [{"unit": 1}, {"unit": 2}]}
    config = valves_on(tmp_path, SERIAL, outlet=outlet, drive=DRIVE_KEYS["inovance-md"] | {"stop_s": 0.5})
    rig, opened = Rig(config, 288, Belt()), []
    rig.drive.running = True
    for module in rig.modules.values():
        module.tripped, module.wired_to[15] = True, lambda now_s, on: opened.append(on)
    with plugged_in(config, rig):
        assert make_safe(config, load_profiles(config), Beforehand.MOVING) == []
    assert opened == [True, True, False, False] and not rig.drive.running


def test_making_safe_with_a_wrong_profile_starts_no_drive(tmp_path):
    rig = Rig(valves_on(tmp_path, SERIAL, drive=DRIVE_KEYS["inovance-md"]), 288, Belt())
    config = valves_on(tmp_path, SERIAL, drive=DRIVE_KEYS["delta-ms300"])
    with plugged_in(config, rig):
        problems = make_safe(config, load_profiles(config), Beforehand.NOT_SORTING)
    assert not rig.drive.running and ["Correct drive.profile" in each for each in problems] == [True]
