"""No split, echoed, late or corrupt reply is taken for a good one."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sorter.config.devices import Bus
from sorter.devices.modbus import rtu
from sorter.devices.modbus.master import Master

WIRE = rtu.WireTime.of(Bus(port="x", baud=115200, parity="none"))
TIMEOUT_S = 0.02
WORDS = st.sampled_from([0, 1, 0x200, 0x400, 0x2000]) | st.integers(0, 0xFFFF)
UNITS = st.integers(1, 2)
REQUESTS = st.one_of(
    st.builds(rtu.read, UNITS, st.integers(1, 4), WORDS, st.integers(1, 2)),
    st.builds(rtu.write_one, UNITS, st.sampled_from([5, 6]), WORDS, WORDS),
    st.builds(rtu.write_coils, UNITS, WORDS, st.just(8), st.integers(0, 255)),
    st.builds(rtu.write_registers, UNITS, WORDS, st.lists(WORDS, min_size=2, max_size=2)),
)
FATES = st.one_of(
    st.tuples(st.sampled_from(["answer", "answer", "lose", "refuse"]), st.just(0)),
    st.tuples(st.just("late"), st.floats(1.1, 1.8)),
    st.tuples(st.sampled_from(["corrupt", "cut short"]), st.integers(0, 200)),
)


class Pair:
    """An adapter and the devices behind it. Each reply to a read holds the number of its request."""

    def __init__(self, echoes=False, chunk=64, noise=b""):
        self.now_s, self.fate = 0.0, ("answer", 0)
        self._echoes, self._chunk, self._noise = echoes, chunk, noise
        self._coming, self._arrived, self._answered_s = [], b"", {}
        self.master = Master(self, WIRE, TIMEOUT_S)
        self.sent = 0

    def write(self, frame):
        self.sent += 1
        fate, amount = self.fate
        if self._echoes:
            self._arrived += frame
        reply = frame[:6]
        if frame[1] <= 4:
            size = 1 if frame[1] <= 2 else 2 * frame[5]
            reply = frame[:2] + bytes((size,)) + self.sent.to_bytes(size, "big")
        reply = bytearray(rtu.seal(bytes((frame[0], frame[1] | 0x80, 2)) if fate == "refuse" else reply))
        if fate == "corrupt":
            reply[amount // 8 % len(reply)] ^= 1 << amount % 8
        elif fate == "cut short":
            reply = reply[: amount % (len(reply) - 1)]
        if fate != "lose":
            delay_s = 0.0035 + (amount * TIMEOUT_S + 0.001 if fate == "late" else 0)
            # A device answers in order.
            due_s = self._answered_s[frame[0]] = max(self.now_s + delay_s, self._answered_s.get(frame[0], 0) + 0.001)
            self._coming = sorted([*self._coming, (due_s, self._noise + reply)])

    def read(self):
        while self._coming and self._coming[0][0] <= self.now_s:
            self._arrived += self._coming.pop(0)[1]
        part, self._arrived = self._arrived[: self._chunk], self._arrived[self._chunk :]
        return part

    def ask(self, request, fate=("answer", 0), urgent=False):
        while self.now_s < (self.master.wake_s if urgent else self.master.free_s(request.unit)):
            self._tick()
        self.fate = fate
        self.master.send(request, self.now_s)
        while not (outcome := self._tick()):
            pass
        return outcome

    def _tick(self):
        self.now_s += 0.0001
        return self.master.poll(self.now_s)


PAIRS = st.builds(Pair, st.booleans(), st.integers(1, 12), st.sampled_from([b"", b"\x00", b"\xff\xfe"]))


@settings(max_examples=400)
@given(PAIRS, st.lists(REQUESTS, min_size=1, max_size=2), st.lists(st.tuples(FATES, st.booleans()), max_size=8))
def test_only_a_requests_own_whole_reply_is_taken(pair, requests, script):
    for n, (fate, urgent) in enumerate(script):
        request, number = requests[n % len(requests)], pair.sent + 1
        outcome = pair.ask(request, fate, urgent)
        if not outcome.problem:
            assert fate[0] in ("answer", "late")
            assert not request.is_read or int.from_bytes(outcome.data, "big") == number
            assert fate[0] == "answer" or outcome.ended_s - outcome.acted_s > TIMEOUT_S


@given(PAIRS, st.lists(REQUESTS, min_size=1, max_size=4))
def test_every_good_reply_is_taken_however_it_is_split_or_echoed(pair, requests):
    assert [pair.ask(request).problem for request in requests] == [""] * len(requests)


@given(PAIRS, st.lists(st.tuples(FATES, st.booleans()), max_size=4), REQUESTS)
def test_the_bus_recovers_from_any_trouble(pair, script, request):
    for fate, urgent in script:
        pair.ask(request, fate, urgent)
    assert not pair.ask(request).problem


def looks_like_its_own_reply():
    """A write of coils whose first eight bytes happen to be a valid reply to it."""
    replies = ((address, rtu.seal(rtu.write_coils(1, address, 8, 0).reply_start)) for address in range(0x10000))
    return next(rtu.write_coils(1, address, 8, reply[7]) for address, reply in replies if reply[6] == 1)


@given(st.lists(REQUESTS, min_size=1, max_size=4), st.integers(1, 12))
@example([looks_like_its_own_reply()], 1)
def test_an_echo_never_passes_for_a_dead_devices_reply(requests, chunk):
    pair = Pair(echoes=True, chunk=chunk)
    assert all(pair.ask(request, ("lose", 0)).problem for request in requests)


def test_a_reply_that_looks_like_the_start_of_an_echo_is_taken_once_there_is_known_to_be_none():
    assert not Pair().ask(looks_like_its_own_reply()).problem


def test_a_late_acknowledgement_does_not_confirm_the_next_write():
    pair = Pair()
    assert pair.ask(rtu.write_coils(1, 0, 8, 0xFF), ("late", 1.5)).problem == "it did not answer"
    assert pair.ask(rtu.write_coils(1, 0, 8, 0), ("lose", 0), urgent=True).doubtful


def test_after_one_doubtful_write_the_next_is_confirmed():
    pair, write = Pair(), rtu.write_coils(1, 0, 8, 0)
    pair.ask(write, ("lose", 0))
    assert pair.ask(write, urgent=True).doubtful and not pair.ask(write, urgent=True).problem


def test_a_silent_unit_holds_up_no_other():
    pair = Pair()
    pair.ask(rtu.read(1, 3, 0, 1), ("lose", 0))
    assert pair.master.free_s(2) < pair.now_s + 0.002 < pair.master.free_s(1)


def test_endless_noise_does_not_keep_the_master_from_sending():
    pair = Pair()
    pair.read = lambda: b"\x55"
    for _ in range(1000):
        pair.now_s += 0.0001
        pair.master.poll(pair.now_s)
    assert pair.master.free_s(1) <= pair.now_s


def test_the_master_learns_how_long_its_adapter_holds_replies():
    pair = Pair()
    for _ in range(60):
        pair.ask(rtu.read(1, 3, 0, 1), ("late", 0.5))
    assert pair.master.lag_s == pytest.approx(0.0115, abs=0.001)
