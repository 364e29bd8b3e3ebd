"""Each profile's frames. Those with a CRC are as published; the others are spelt out from the published maps."""

from pathlib import Path

import pytest

import sorter.devices
from sorter.core.errors import InputError
from sorter.devices.modbus import rtu
from sorter.devices.modbus.tcp_port import to_tcp
from sorter.devices.outputs import output_images
from sorter.devices.profiles import load_profiles
from sorter.virtual.devices.drives import DRIVES
from sorter.virtual.devices.encoders import ENCODERS
from sorter.virtual.devices.outputs import MODULES
from tests.control.simulation import DRIVE_KEYS, ENCODER_KEYS, NO_DRIVE, NO_ENCODER
from tests.lines import make_line

SHIPPED = Path(sorter.devices.__file__).with_name("profiles")


def same(requests, *frames):
    wanted = [bytes.fromhex(frame) for frame in frames]
    assert [request.frame for request in requests] == [
        each if rtu.crc(each) == 0 else rtu.seal(each) for each in wanted
    ]


def test_every_shipped_profile_has_a_virtual_device():
    for folder, devices in (("drives", DRIVES), ("encoders", ENCODERS), ("outputs", MODULES)):
        assert {path.stem for path in (SHIPPED / folder).glob("*.toml")} == set(devices)


@pytest.mark.parametrize(
    ("name", "speed", "start", "stop", "reset", "setpoint", "read_speed", "read_fault"),
    [
        ("delta-ms300", 30, ["01 06 2000 0012 0207"], "01 06 2000 0001 43CA", ["01 06 2002 0002"],
         "01 06 2001 0BB8", "01 03 2103 0001", "01 03 2100 0001"),
        ("inovance-md", 5, ["01 06 2000 0001 43CA"], "01 06 2000 0006 0208", ["01 06 2000 0007"],
         "01 06 1000 03E8", "01 03 7000 0001", "01 03 8000 0001"),
        ("abb-acs355", 25, [f"01 06 0000 00{word}" for word in ("06", "07", "0F", "2F", "6F")], "01 06 0000 006E",
         ["01 06 0000 0086", "01 06 0000 0006"], "01 06 0001 2710", "01 03 0066 0001", "01 03 0190 0001"),
        ("schneider-atv", 1500, [f"01 06 2135 00{word}" for word in ("06", "07", "0F")], "01 06 2135 0007",
         ["01 06 2135 0000", "01 06 2135 0080", "01 06 2135 0000"], "01 06 219A 05DC", "01 03 219C 0001",
         "01 03 1BD1 0001"),
        ("bld-510b", 1000, ["01 06 8000 0902 279B"], "01 06 8000 0802 260B", ["01 06 8000 0802 260B"],
         "01 06 8005 E803", "01 03 8018 0001 2DCD", "01 03 801B 0001"),
    ],
)  # fmt: skip
def test_a_drives_frames(tmp_path, name, speed, start, stop, reset, setpoint, read_speed, read_fault):
    config = make_line(tmp_path, drive=DRIVE_KEYS[name])
    drive = load_profiles(config).drive
    for writes, frames in ((drive.start, start), (drive.stop, [stop]), (drive.reset, reset)):
        same([write.request(1) for write in writes], *frames)
    same([drive.setpoint.request(1, speed, drive.top_speed(config.drive))], setpoint)
    same([drive.speed.request(1), drive.fault.request(1)], read_speed, read_fault)


@pytest.mark.parametrize(
    ("name", "frame", "data"),
    [
        ("wj153", "01 03 0010 0002 C5CE", "5678 1234"),
        ("briter", "01 03 0000 0002 C40B", "1234 5678"),
        ("icpdas-m7084", "01 04 0000 0002 71CB", "5678 1234"),
    ],
)
def test_an_encoders_frame_and_word_order(tmp_path, name, frame, data):
    count = load_profiles(make_line(tmp_path, encoder=ENCODER_KEYS[name])).encoder.count
    same([count.request(1)], frame)
    assert count.value(bytes.fromhex(data)) == 0x1234_5678


def image_of(folder, profile, **keys):
    config = make_line(folder, outlet={"profile": profile, "lanes": 8, **keys})
    return output_images(config, load_profiles(config))["valves", 1]


def test_waveshares_frames(tmp_path):
    image = image_of(tmp_path, "waveshare-timed")
    same([image.write([0], 1), image.write([0], 0)], "01 05 0000 FF00 8C3A", "01 05 0000 0000 CDCA")
    same([image.start_timer(0, 7), image.read_back()], "01 05 0200 0007 8DB0", "01 01 0000 0008 3DCC")
    same([image_of(tmp_path, "waveshare").write(range(8), 0xFF)], "01 0F 0000 0008 01 FF BED5")


@pytest.mark.parametrize(
    ("profile", "keys", "coils", "frame"),
    [
        ("coils", {}, range(19, 29), "01 0F 0013 000A 02 CD01"),  # The Modbus specification's own example.
        ("icpdas-m7000", {}, range(5), "01 0F 0000 0005 01 0D"),
        ("adam-4000", {}, range(12), "01 0F 0010 000C 02 CD01"),
        ("register", {"address": 302}, range(16), "01 06 012E 01CD"),
        ("register", {}, range(8, 24), "01 10 0000 0002 04 CD00 0001"),
    ],
)
def test_an_output_modules_frame(tmp_path, profile, keys, coils, frame):
    same([image_of(tmp_path, profile, **keys).write(coils, 0x1CD)], frame)


def test_the_watchdog_frames_of_modules(tmp_path):
    icp, adam = (image_of(tmp_path, name).profile.watchdog for name in ("icpdas-m7000", "adam-4000"))
    writes = [write.request(1) for setting in icp.settings for _, write in setting.each([2])]
    same([*writes, icp.clear.request(1)], "01 05 0082 0000", "01 06 01E8 000A", "01 05 0104 FF00", "01 05 010D FF00")
    same([icp.tripped.request(1), icp.feed.request(0)], "01 01 010D 0001", "00 04 3038 0001")
    same([adam.settings[0].each([])[0][0].request(1), adam.tripped.request(1)], "01 03 00D6 0001", "01 03 00D7 0001")


def test_a_device_on_tcp_may_have_the_unit_that_its_specification_gives_it(tmp_path):
    config = make_line(tmp_path, bus={"valves": {"port": "tcp://127.0.0.1"}}, outlet={"unit": 255})
    image = output_images(config, load_profiles(config))["valves", 255]
    assert to_tcp(7, image.write([0], 1).frame) == bytes.fromhex("0007 0000 0008 FF 0F 0000 0001 01 01")


def test_a_users_profile_is_found_and_takes_a_shipped_ones_place(tmp_path):
    (tmp_path / "profiles/outputs").mkdir(parents=True)
    for name in ("Mine", "coils"):
        (tmp_path / f"profiles/outputs/{name}.toml").write_text('title = "mine"\nmethod = "coils"\naddress = 100\n')
        same([image_of(tmp_path, name).write(range(8), 1)], "01 0F 0064 0008 01 01")


def test_a_mistake_in_a_users_profile_names_its_line(tmp_path):
    (tmp_path / "own/drives").mkdir(parents=True)
    text = (SHIPPED / "drives/delta-ms300.toml").read_text().replace("scale = 100, max = 599", "scale = 100")
    (tmp_path / "own/drives/mine.toml").write_text(text)
    with pytest.raises(InputError, match=r"mine.toml:13: setpoint: give either `scale` and `max`"):
        load_profiles(make_line(tmp_path, line={"profiles": "own"}, drive={"profile": "mine"}))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"line": {"profiles": "nowhere"}}, "line.profiles: .*is not a folder"),
        ({"drive": {"profile": "bld-510b"}}, "drive.mm_s_per_rpm: is missing"),
        ({"drive": {"mm_s_per_rpm": 1}}, "drive.mm_s_per_rpm: means nothing to the Delta"),
        ({"drive": {"profile": "inovance-md"}}, "drive.full_scale: is missing"),
        ({"drive": {"profile": "none"}}, "drive.bus: means nothing with no drive"),
        ({"drive": NO_DRIVE, "encoder": NO_ENCODER}, "nothing tells where the belt is"),
        ({"encoder": {"profile": "briter"}}, "encoder.wraps_at: is missing"),
        ({"encoder": {"channel": 1}}, "encoder.channel: .*no channel 1"),
        ({"encoder": {"unit": 248}}, "encoder.unit: a serial bus has no unit 248"),
        ({"encoder": {"unit": None}}, "encoder.unit: is missing"),
        ({"outlet": {"profile": "waveshare"}}, "coil 31 does not exist: the last is 7"),
        ({"outlet": {"modules": [{"unit": 1}]}}, "outlet.unit: means nothing beside `modules`"),
        ({"outlet": {"unit": None, "modules": [{"unit": n} for n in (1, 2, 3)]}}, r"10 \+ 10 \+ 10 lanes"),
        ({"outlet": {"unit": None, "modules": [{"unit": 1}, {"unit": 1}]}}, "coil 0 belongs to outlet"),
        ({"outlet": {"unit": None, "modules": [{"lanes": 32}]}}, "outlet.modules.unit: is missing"),
        ({"outlet": {"first_coil": None, "coils": [1, 2]}}, "lists 2 coils for 32 lanes"),
        ({"outlet": {"first_coil": None, "lanes": 2, "coils": [0, 5000]}}, "one write reaches only"),
        ({"outlet": [{}, {"name": "b", "first_coil": 32, "profile": "register"}]}, "one device one profile"),
        ({"bus": {"valves": {"port": "tcp://"}}}, "bus.valves.port: is not an address"),
        ({"bus": {"valves": {"port": "tcp://127.0.0.1:99999"}}}, "bus.valves.port: is not an address"),
        ({"bus": {"valves": {"port": "x", "baud": 9600}}}, "bus.valves.parity: is missing"),
    ],
)
def test_devices_that_do_not_fit_are_refused_by_key(tmp_path, tables, message):
    with pytest.raises(InputError, match=rf"line.toml:\d+: .*{message}"):
        load_profiles(make_line(tmp_path, **tables))
