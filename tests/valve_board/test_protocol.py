"""deploy/valve-board/README.md, asked of the virtual board and of the real firmware alike."""

import math
from functools import partial

import pytest

from sorter.config.devices import Bus
from sorter.devices.board_protocol import BoardIdentity, BoardPlan, BoardReport, PlanBase, read_everything
from sorter.devices.modbus import rtu
from sorter.devices.modbus.frames import find_reply
from sorter.virtual.devices.valve_board import ValveBoard
from sorter.virtual.rig.wire import Wire
from tests.valve_board.firmware import BAUD, FirmwareWire

MS, EVERY = 250, 0xFF_FFFF


class Encoder:
    """It starts 500 counts short of wrapping."""

    def __init__(self, hz):
        self._hz = hz

    def counts(self, now_s):
        return self._hz * now_s - math.copysign(500, self._hz)

    def count(self, now_s):
        return math.floor(self.counts(now_s))


class Bench:
    def __init__(self, firmware, encoder_hz=0):
        self.now_s, self.open, self.edges, self._number = 0.0, 0, [], 0
        self.board = board = ValveBoard(24)
        board.clock_error, board.counter = 0, Encoder(encoder_hz)
        board.wired_to = {output: partial(self._switched, output) for output in range(24)}
        self.wire = Wire(Bus(port="x", baud=BAUD))
        self.wire.devices[1] = board
        if firmware:
            self.wire = self.board = FirmwareWire(firmware, board, 0.0)
        self.wire.advance(0.0)

    def _switched(self, output, now_s, on):
        self.open ^= 1 << output
        self.edges.append((now_s, output, on))

    def run(self, seconds):
        end_s, heard = self.now_s + seconds, b""
        while self.now_s < end_s and not heard:
            self.now_s = min(end_s, self.wire.next_event_s)
            heard = self.wire.advance(self.now_s)
        return heard

    def send(self, frame):
        self.wire.hear(frame, self.now_s)
        self.acted_s = self.now_s + len(frame) * 10 / BAUD + 0.00175
        reply = self.run(0.025)
        self.run(0.00175)
        return reply

    def ask(self, request):
        return find_reply(request, self.send(request.frame))

    def report(self):
        return BoardReport.parse(self.ask(read_everything(1))[3:])

    def plan(self, start=0, spans=(), eject=0, base=PlanBase.CLOCK, open_tenths=50, silence_tenths=50):
        self._number += 1
        self.last = BoardPlan(self._number, base, open_tenths, silence_tenths, eject, start, spans).request(1)
        return BoardReport.parse(self.ask(self.last)[3:])

    def in_ms(self, ms):
        """A moment so long after a reading of its clock, by that clock and by the bench's."""
        return self.report().clock + ms * MS, self.acted_s + ms / 1000

    def assert_edges(self, from_s, *edges):
        """Each is in milliseconds, with its output and its state."""
        found = sorted((output, time_s, on) for time_s, output, on in self.edges)
        wanted = sorted((output, from_s + ms / 1000, on) for ms, output, on in edges)
        assert found == [(output, pytest.approx(time_s, abs=100e-6), on) for output, time_s, on in wanted]


@pytest.fixture
def bench(firmware):
    return Bench(firmware)


def test_it_says_what_it_is_and_starts_closed(bench):
    assert BoardIdentity.parse(bench.ask(read_everything(1))[3:]) == (0x5642, 1, 24, 128)
    assert bench.report().first_number == 0 and not bench.edges


def test_each_output_is_switched_by_the_clock_as_that_wraps(bench):
    start, start_s = bench.in_ms(20)
    bench.plan(start, [(12 * MS + n, 1 << n) for n in range(24)])
    bench.run(0.3)
    ends_ms = [sum(12 + n / MS for n in range(count)) for count in range(25)]
    bench.assert_edges(start_s, *[(ends_ms[n + off], n, not off) for n in range(24) for off in (0, 1)])
    assert bench.report().clock < 2**31 < start


@pytest.mark.parametrize(("hz", "base"), [(8000, PlanBase.COUNT), (-8000, PlanBase.COUNT_DOWN)])
def test_it_is_switched_by_the_count_as_that_wraps(firmware, hz, base):
    bench = Bench(firmware, hz)
    bench.plan(-100, [(50, 1), (100, 2), (8, 0), (8, 4)], base=base)
    bench.run(0.1)
    start_s = (400 if hz > 0 else 399) / 8000
    bench.assert_edges(start_s, (0, 0, 1), (6.25, 0, 0), (6.25, 1, 1), (18.75, 1, 0), (19.75, 2, 1), (20.75, 2, 0))


def test_it_ejects_wherever_no_plan_says_otherwise_and_closes_once_its_host_is_silent(bench):
    start, start_s = bench.in_ms(0)
    bench.plan(start, [(50 * MS, 0)], eject=1)
    bench.plan(start + 70 * MS, [(30 * MS, 0)], eject=1, silence_tenths=2)
    bench.run(0.32)
    closed_ms = 1000 * (bench.edges[-1][0] - start_s)
    bench.assert_edges(start_s, (50, 0, 1), (70, 0, 0), (100, 0, 1), (closed_ms, 0, 0))
    assert 0.2 <= bench.edges[-1][0] - bench.acted_s + 1e-4 < 0.31 and bench.report().first_number == 0


def test_a_plan_replaces_what_follows_its_start_and_a_repeat_changes_nothing(bench):
    start, start_s = bench.in_ms(30)
    bench.plan(start, [(10 * MS, 1), (10 * MS, 2), (10 * MS, 4), (10 * MS, 8)])
    report = bench.plan(start + 15 * MS, [(10 * MS, 16)])
    for _ in range(8):
        assert BoardReport.parse(bench.ask(bench.last)[3:])[4:] == report[4:]
    bench.assert_edges(start_s, (0, 0, 1), (10, 0, 0), (10, 1, 1), (15, 1, 0), (15, 4, 1), (25, 4, 0))
    assert report.queued_until == (start + 25 * MS) % 2**32


def test_it_reports_late_and_dropped_pulses(bench):
    start, _ = bench.in_ms(-20)
    report = bench.plan(start, [(5 * MS, 1), (5 * MS, 0), (40 * MS, 2), (5 * MS, 4)])
    bench.run(0.05)
    assert (report.late, report.dropped) == (1, 1) and {output for _, output, _ in bench.edges} == {1, 2}


def test_a_full_queue_takes_no_more_and_ejects_from_its_end(bench):
    start, start_s = bench.in_ms(100)
    bench.plan(start - 100 * MS, [(100 * MS, 0)])
    for plan in range(4):
        report = bench.plan(start + plan * 36 * MS, [(MS, 1), (MS, 2)] * 18, eject=4)
    assert report.queued_until == (start + 127 * MS) % 2**32 and report.dropped == 4 * 36 - 127
    bench.run(0.2)
    assert bench.open == 4 and max(bench.edges)[0] == pytest.approx(start_s + 0.127, abs=100e-6)


def test_no_valve_stays_open_past_its_time_whatever_the_host_says(bench):
    for _ in range(10):
        start, _ = bench.in_ms(0)
        report = bench.plan(start, [(20 * MS, 3), (5 * MS, 1), (100 * MS, 3)], open_tenths=2)
        bench.run(0.03)
    (opened_s, closed_s) = (time_s for time_s, output, _ in bench.edges if output == 0)
    assert 0.2 <= closed_s - opened_s + 1e-4 < 0.31 and report.cut == 1 and bench.open == 2
    assert bench.plan().cut == 0 and not bench.open


def test_a_reset_closes_everything_and_shows_in_the_next_report(bench):
    first = bench.plan(eject=EVERY)
    assert bench.open == EVERY and bench.plan(eject=EVERY).first_number == first.number
    bench.board.reset(bench.now_s)
    bench.run(0.01)
    report = bench.plan()
    assert not bench.open and report.first_number == report.number != first.number and report.clock < 20 * MS


def test_coil_writes_take_over_from_a_plan_and_last_a_second(bench):
    bench.plan(eject=0xF0)
    assert bench.ask(rtu.write_coils(1, 8, 10, 0x201)) and bench.ask(rtu.write_one(1, rtu.WRITE_COIL, 0, rtu.COIL_ON))
    assert bench.open == 0x20101 and bench.ask(rtu.read(1, rtu.READ_COILS, 8, 16))[3:5] == b"\x01\x02"
    bench.run(0.95)
    assert bench.open
    bench.run(0.2)
    assert not bench.open


def test_a_frame_that_is_damaged_foreign_or_unsound_changes_nothing(bench):
    sound = BoardPlan(7, 0, 10, 10, EVERY, 0, [(5, 1)])
    frame = sound.request(1).frame
    for ignored in (frame[:-3], frame[:20] + b"\x01" + frame[21:], sound.request(2).frame):
        assert not bench.send(ignored)
    changes = {"number": 0}, {"base": 3}, {"open_tenths": 0}, {"silence_tenths": 1201}
    refusals = [(sound._replace(**change).request(1), 3) for change in changes]
    refusals += [
        (rtu.write_and_read(1, 0x100, frame[11:-4], 0, 12), 3),
        (rtu.write_and_read(1, 0, frame[11:-2], 0, 12), 2),
    ]
    refusals += [(rtu.read(1, rtu.READ_HOLDING, 10, 7), 2), (rtu.write_coils(1, 20, 5, 31), 2)]
    assert [bench.ask(request)[1:3] for request, _ in refusals] == [
        bytes((request.frame[1] | 0x80, code)) for request, code in refusals
    ]
    assert not bench.edges and bench.report().number == 0
