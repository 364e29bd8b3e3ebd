import itertools
import re
import shutil
import socket
import struct
import threading
from contextlib import ExitStack

import pytest
from pymodbus.client import ModbusTcpClient

from sorter.core import alarms
from tests.plant.bench import Bench, connect, free_port, hung_up, run, status_of
from tests.store.bench import wait_until

START, STOP, RESET, DRAIN, RECIPE = range(1, 6)
UNDER_WAY, DONE, REFUSED = 1, 2, 3


class Client:
    def __init__(self, connection):
        self.connection = connection

    def send(self, request):
        """The reply's data, or its exception's code."""
        self.connection.sendall(struct.pack(">HHHB", 77, 0, len(request) + 1, 1) + request)
        transaction, _, length, _ = struct.unpack(">HHHB", self.connection.recv(7, socket.MSG_WAITALL))
        reply = self.connection.recv(length - 1)
        assert transaction == 77 and reply[0] & 0x7F == request[0]
        return reply[1] if reply[0] & 0x80 else reply[1:]

    def read(self, first, number=1):
        return struct.unpack(f">{number}H", self.send(struct.pack(">BHH", 3, first, number))[1:])

    def write(self, *commands):
        """The exception's code for each, or 0."""
        replies = [self.send(struct.pack(">BHH", 6, 100, command)) for command in commands]
        return [reply if isinstance(reply, int) else 0 for reply in replies]

    def result(self):
        wait_until(lambda: self.read(102) != (UNDER_WAY,))
        return self.read(102)[0]


@pytest.fixture
def plc(tmp_path):
    with ExitStack() as stack:

        def plc(**options):
            bench = stack.enter_context(Bench(tmp_path, plc={"port": (port := free_port()), **options}))
            bench.port, bench.status = port, status_of("stopped")
            return bench, Client(stack.enter_context(connect(port)))

        yield plc


def mbpoll(port, kind, first, number=1, write=()):
    if not shutil.which("mbpoll"):
        pytest.skip("Run .ci/peers/modbus.sh for mbpoll.")
    counted = () if write else ("-c", number)
    result = run(
        "mbpoll", "-0", "-1", "-B", "-o", 10, "-p", port, "-t", kind, "-r", first, *counted, "127.0.0.1", *write
    )
    return result.stderr or [int(value, 0) for value in re.findall(r"^\[\d+\]:\s+(\w+)", result.stdout, re.M)]


def test_mbpoll_reads_the_documented_map_and_may_not_write_by_default(plc):
    bench, _ = plc(recipes=["peas", "Corn"])
    bench.status = status_of("faulted", alarms=[alarms.LOW_AIR(device="a switch"), alarms.JUMP])
    version, _, *words = mbpoll(bench.port, 3, 0, 9)
    assert (version, words) == (1, [8, 0b11000, 2, 300, 300, 2, 9905])
    six = [100_000, 99_000, 900, 40, 10, 50]
    assert mbpoll(bench.port, "4:int", 10, 17) == [7, *six, *six, 1234, 5, 900, 0]
    texts = struct.pack(">44H", *mbpoll(bench.port, "3:hex", 56, 44))
    assert (texts[:40].rstrip(b"\0"), texts[40:].rstrip(b"\0")) == (b"low-air", b"corn")
    assert "Illegal function" in mbpoll(bench.port, 4, 100, write=[STOP]) and not bench.commands
    assert "Illegal data address" in mbpoll(bench.port, 4, 100, 5)
    bench.status = None
    assert "failure" in mbpoll(bench.port, 3, 0)


def test_every_alarm_code_fits_its_registers():
    assert max(len(alarm.code) for alarm in alarms.TABLE) <= 40


def test_the_registers_of_one_read_agree_while_counts_change_and_wrap(plc, monkeypatch):
    statuses = (status_of(seen=2**32 - 70_000 * 5 + 70_000 * step) for step in itertools.count())
    _, client = plc()
    monkeypatch.setattr(Bench, "status", property(lambda _: next(statuses)), raising=False)
    for _ in range(10):
        seen, *parts = struct.unpack(">6I", struct.pack(">12H", *client.read(24, 12)))
        assert seen == sum(parts) % 2**32


def test_a_start_that_is_written_again_and_again_starts_once_and_never_after_a_restart(plc):
    bench, client = plc(allow=["Start", "stop"])
    assert client.write(START, START) == [3, 3] and not bench.commands
    assert client.write(0, START, START) == [0, 0, 0] and client.result() == DONE
    assert client.write(START, START, RESET, 9) == [0, 0, 3, 3] and bench.commands == ["start"]
    bench.obey = lambda command: "The line is faulted."
    assert client.write(START) == [0] and client.result() == REFUSED
    assert client.write(START) == [0] and client.read(100, 4) == (START, 0, REFUSED, 2)


def test_a_stop_needs_no_edge_and_is_not_repeated_on_a_line_that_stands(plc):
    bench, client = plc(allow="stop")
    assert client.write(STOP) == [0] and client.result() == DONE
    assert client.write(STOP, STOP) == [0, 0] and bench.commands == ["stop"]
    bench.status = status_of("running")
    assert client.write(STOP) == [0] and client.result() == DONE and bench.commands == ["stop", "stop"]


def test_a_stop_has_the_last_word_while_the_daemon_is_slow(plc):
    bench, client = plc(allow=["start", "stop"])
    answers = threading.Event()
    bench.obey = lambda command: not answers.wait(60)
    client.write(STOP)
    wait_until(lambda: bench.commands)
    client.write(0, STOP, 0, STOP, START, STOP)
    answers.set()
    assert client.result() == DONE and bench.commands == ["stop", "stop", "start", "stop"]


def test_two_clients_that_hold_different_values_make_no_edge(plc):
    bench, client = plc(allow=["start", "stop"])
    with socket.create_connection(("127.0.0.1", bench.port), 30, source_address=("127.0.0.2", 0)) as connection:
        client.write(0)
        for _ in range(3):
            assert client.write(START) == Client(connection).write(0) == [0] and client.result() == DONE
    assert bench.commands == ["start"]


def test_a_slow_change_of_recipe_refuses_a_start_for_good_but_holds_up_no_stop(plc):
    bench, client = plc(allow=["start", "stop", "recipe"], recipes="peas")
    done = threading.Event()
    bench.obey = lambda command: command == "status" and done.wait(60) and "It failed."
    try:
        assert client.write(0, RECIPE, 0) == [0, 3, 0]
        client.send(struct.pack(">BHHB2H", 16, 100, 2, 4, RECIPE, 1))
        wait_until(lambda: bench.commands)
        assert client.write(STOP) == [0] and client.result() == DONE and client.write(START) == [6]
    finally:
        done.set()
    assert client.write(START) == [6] and bench.commands == ["status", "stop"]


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        ("01 0000 0001", 1),
        ("03", 3),
        ("03 0000 0000", 3),
        ("03 0000 007e", 3),
        ("06 0002 0001", 2),
        ("10 0064 0001 04 0002", 3),
        ("10 0064 0000 00", 3),
        ("10 0063 0002 04 0000 0002", 2),
    ],
)
def test_a_bad_request_gets_its_exception_and_does_nothing(plc, request_, code):
    bench, client = plc(allow="stop")
    assert client.send(bytes.fromhex(request_)) == code and client.read(0) == (1,) and not bench.commands


def test_strangers_silent_connections_and_other_protocols_are_hung_up_on(plc):
    bench, client = plc(clients="127.0.0.1", most_connections=2, allow="stop")
    client.read(0)
    with socket.create_connection(("127.0.0.1", bench.port), 30, source_address=("127.0.0.2", 0)) as stranger:
        assert hung_up(stranger)
    with connect(bench.port) as silent, connect(bench.port) as browser:
        browser.sendall(b"POST / HTTP/1.1\r\n\r\n" + bytes.fromhex("0001 0000 0006 01 06 0064 0002"))
        assert hung_up(silent) and hung_up(browser)
    assert client.read(0) == (1,) and not bench.commands


def test_a_scanner_writes_and_reads_in_one_request_and_a_bad_read_writes_nothing(plc):
    bench, client = plc(allow=["start", "stop"])
    with ModbusTcpClient("127.0.0.1", port=bench.port) as scanner:

        def scan(command, count=104):
            return scanner.readwrite_registers(read_address=0, read_count=count, write_address=100, values=[command, 0])

        assert scan(0).registers[2] == 2
        assert scan(START, count=105).exception_code == 2 and client.read(100) == (0,)
        assert scan(START).registers[100] == START
    assert client.result() == DONE and len(bench.commands) == 1
