"""Traffic in words, and a listener's stream in frames."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sorter.devices.decode import Decoder
from sorter.devices.modbus import rtu
from sorter.devices.modbus.frames import Splitter
from sorter.devices.modbus.rtu import seal
from sorter.devices.profiles import load_profiles
from tests.control.panel import FEEDER, PANEL, with_panel
from tests.control.simulation import DRIVE_KEYS, Simulation
from tests.lines import make_line

COUNT = rtu.read(2, 3, 16, 2).frame, seal(bytes.fromhex("02 03 04 0005 0001"))
START = 2 * (rtu.write_one(3, 6, 0x2000, 0x12).frame,)
OPEN = rtu.write_coils(1, 0, 32, 0b10_0111).frame, seal(bytes.fromhex("01 0F 0000 0020"))
REFUSED = rtu.read(9, 4, 7, 2).frame, seal(bytes.fromhex("09 84 02"))
UNANSWERED = rtu.read(8, 1, 0, 3).frame, b""


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    inputs = [PANEL | {"name": "guard", "channel": 2, "inverted": True}]
    config = with_panel(tmp_path_factory.mktemp("line"), inputs, feeder=FEEDER)
    return Decoder((config, load_profiles(config)))


@pytest.mark.parametrize(
    ("bus", "exchange", "words"),
    [
        ("motion", COUNT, ("encoder", "count: 65541", "")),
        ("motion", (COUNT[0], COUNT[0] + COUNT[1]), ("encoder", "count: 65541", "")),
        ("motion", (COUNT[0], COUNT[0]), ("encoder", "read count", "it did not answer")),
        ("motion", (COUNT[0], COUNT[1][:-1]), ("encoder", "read count", "its reply was garbled")),
        ("motion", START, ("drive", "start", "")),
        ("motion", 2 * (rtu.write_one(3, 6, 0x2001, 1000).frame,), ("drive", "set speed to 10 Hz (300 mm/s)", "")),
        ("motion", 2 * (rtu.write_one(5, 5, 7, 0xFF00).frame,), ("feeder", "feeder on", "")),
        ("motion", (rtu.read(5, 2, 2, 1).frame, seal(bytes((5, 2, 1, 1)))), ("feeder", "guard: off", "")),
        ("valves", OPEN, ("reject", "open reject 0-2, 5", "")),
        ("valves", COUNT, ("", "read registers 16-17: 5 1", "")),
        ("motion", REFUSED, ("", "read input registers 7-8", "it refused the address (exception 2)")),
        ("motion", (b"", b"\0\xff"), ("", "00 ff", "stray bytes")),
    ],
)
def test_traffic_is_told_in_the_lines_words(decoder, bus, exchange, words):
    assert decoder.decode(bus, *exchange)[1:4] == words


@pytest.mark.parametrize(
    ("drive", "outlet"),
    list(zip(DRIVE_KEYS, ["waveshare-timed", "register", "icpdas-m7000", "adam-4000", "waveshare"], strict=True)),
)
def test_all_that_control_writes_has_words(tmp_path, drive, outlet):
    config = make_line(tmp_path, drive=DRIVE_KEYS[drive], outlet={"profile": outlet, "lanes": 8, "distance_mm": 200})
    decoder, texts = Decoder((config, load_profiles(config))), set()

    def hear(each):
        decoded = decoder.decode(each.bus, each.request, each.received, each.problem)
        assert not decoded.problem and not decoded.text.startswith("write"), decoded
        texts.add(decoded.text)

    line = Simulation(config)
    line.machine.devices.tap(hear)
    line.strew(0, 10, 1)
    line.run_to(250)
    line.halt()
    assert {"open reject 0-7", "close reject 0-7"} <= texts and any(text.startswith("stop") for text in texts)
    assert any(text.startswith("set speed") and text.endswith("(300 mm/s)") for text in texts)


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from([COUNT, START, OPEN, REFUSED, UNANSWERED, (b"", b"\xff\x00")]), max_size=8),
    st.integers(1, 40),
)
def test_a_listener_pairs_frames_however_the_adapter_batches_them(exchanges, batch):
    stream, splitter = b"".join(map(b"".join, exchanges)), Splitter(timeout_s=0.05)
    heard = [each for at in range(0, len(stream), batch) for each in splitter.hear(stream[at : at + batch], 0)]
    heard += splitter.hear(b"", 1)
    assert b"".join(each.request + each.received for each in heard) == stream
    # Noise after a request that went unanswered cannot be told from a garbled reply.
    pairs = [(each.request, each.received.replace(b"\xff\x00", b"")) for each in heard if each.request]
    assert pairs == [each for each in exchanges if each[0]]


def test_a_write_that_is_repeated_after_a_timeout_is_not_its_own_reply():
    splitter = Splitter(timeout_s=0.05)
    heard = [each for data, at_s in ((START[0], 0), (START[0], 0.06), (b"", 1)) for each in splitter.hear(data, at_s)]
    assert [each.received for each in heard] == [b"", b""]


@settings(max_examples=150)
@given(st.integers(0, 5), st.integers(0, 17), st.binary(max_size=10), st.binary(max_size=12))
def test_no_frame_is_beyond_the_decoder(decoder, unit, function, body, received):
    assert decoder.decode("motion", seal(bytes((unit, function)) + body), received).text
