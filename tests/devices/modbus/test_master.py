import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.config.devices import Bus
from sorter.devices.modbus import rtu
from sorter.devices.modbus.master import Master

WIRE = rtu.WireTime.of(Bus(port="x", baud=115200, parity="none"))
READ = rtu.read(2, rtu.READ_HOLDING, 16, 2)
REPLY = rtu.seal(bytes.fromhex("02 03 04 12 34 56 78"))


class ScriptedPort:
    def __init__(self, *parts):
        self.parts, self.written = list(parts), []

    def write(self, data):
        self.written.append(data)

    def read(self):
        return self.parts.pop(0) if self.parts else b""


def exchange(request, *parts):
    port = ScriptedPort(*parts)
    master, now_s = Master(port, WIRE, timeout_s=0.05), 0.0
    master.send(request, now_s)
    while (outcome := master.poll(now_s)) is None:
        now_s += 0.001
    assert port.written == [request.frame]
    return outcome


def test_the_crc_gives_the_standard_check_value():
    assert rtu.crc(b"123456789") == 0x4B37


@pytest.mark.parametrize(
    ("request_", "published"),
    [
        (rtu.write_one(1, rtu.WRITE_COIL, 0, 0xFF00), "01 05 00 00 FF 00 8C 3A"),
        (rtu.write_coils(1, 0, 8, 0xFF), "01 0F 00 00 00 08 01 FF BE D5"),
        (rtu.read(1, rtu.READ_COILS, 0, 8), "01 01 00 00 00 08 3D CC"),
        (rtu.write_one(1, rtu.WRITE_REGISTER, 0x2000, 5), "01 06 20 00 00 05 42 09"),
    ],
)
def test_frames_match_published_ones(request_, published):
    assert request_.frame == bytes.fromhex(published)


@pytest.mark.parametrize(("baud", "round_trip_ms"), [(9600, 26.35), (19200, 13.18), (115200, 5.03)])
def test_wire_time_follows_the_specification(baud, round_trip_ms):
    wire = rtu.WireTime.of(Bus(port="x", baud=baud, parity="even"))
    assert 1000 * wire.slot_s(rtu.write_one(1, rtu.WRITE_COIL, 0, 0)) == pytest.approx(round_trip_ms, abs=0.01)


@given(st.binary(max_size=6), st.integers(0, len(REPLY)))
def test_a_reply_is_found_after_noise_and_across_reads(noise, cut):
    assert exchange(READ, noise, REPLY[:cut], REPLY[cut:]).data == bytes.fromhex("12345678")


@given(st.integers(0, len(REPLY) - 1), st.integers(1, 255))
def test_a_corrupt_reply_is_never_taken(index, flip):
    corrupt = bytearray(REPLY)
    corrupt[index] ^= flip
    assert exchange(READ, bytes(corrupt)).problem == "its reply was garbled"


@pytest.mark.parametrize("body", ["03 03 04 12 34 56 78", "02 04 04 12 34 56 78", "02 03 02 12 34"])
def test_a_reply_to_another_request_is_never_taken(body):
    assert exchange(READ, rtu.seal(bytes.fromhex(body))).problem


@pytest.mark.parametrize("body", ["02 06 20 01 00 01", "02 06 20 00 00 12"])
def test_an_acknowledgement_of_another_address_or_value_is_never_taken(body):
    assert exchange(rtu.write_one(2, rtu.WRITE_REGISTER, 0x2000, 1), rtu.seal(bytes.fromhex(body))).problem


def test_an_exception_reply_is_named():
    assert exchange(READ, rtu.seal(bytes.fromhex("02 83 02"))).problem == "it refused the address (exception 2)"


def test_silence_ends_in_a_timeout_without_a_retry():
    outcome = exchange(READ)
    assert outcome.problem == "it did not answer" and 0.05 < outcome.ended_s < 0.056
