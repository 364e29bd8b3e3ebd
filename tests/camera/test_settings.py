"""Settings and triggers, written through the real GenApi to a standard camera's features and to Hikrobot's."""

import pytest
from genicam import gentl

from sorter.camera.features import Features
from sorter.camera.refusal import Refused
from sorter.camera.settings import as_found, configure, latch_features
from sorter.config.camera import CameraSettings
from sorter.core.errors import InputError
from tests.camera.makes import COMMAND, HIKROBOT, HIKROBOT_LINE_SCAN, SFNC, SFNC_LINE_SCAN, Registers, choice, without
from tests.lines import make_line

ENCODER = {"trigger": "encoder", "trigger_every_mm": 40, "encoder_pulses_per_mm": 5}
REGION = {"x_px": 8, "y_px": 4, "width_px": 640, "height_px": 480}


def set_up(make, **settings):
    camera = make if isinstance(make, Registers) else Registers(make)
    configure(Features(camera.connect()), CameraSettings(**settings))
    return camera


@pytest.mark.parametrize("make", [SFNC, HIKROBOT])
def test_the_picture_settings_reach_the_camera(make):
    camera = set_up(
        make, exposure_us=250, gain_db=3.5, region=REGION, pixel_format="BayerRG12", packet_size=8164, frame_rate_hz=30
    )
    names = "ExposureTime Gain OffsetX OffsetY Width Height PixelFormat GevSCPSPacketSize AcquisitionFrameRate"
    assert [camera[name] for name in names.split()] == [250, 3.5, 8, 4, 640, 480, "BayerRG12", 8164, 30]


@pytest.mark.parametrize("make", [SFNC, HIKROBOT])
def test_nothing_is_left_to_adjust_itself_or_to_wait_for_a_trigger(make):
    camera = Registers(make)
    camera["TriggerMode", "FrameBurstStart"] = "On"
    set_up(camera)
    names = ["ExposureAuto", "GainAuto", "BalanceWhiteAuto", ("TriggerMode", "FrameBurstStart")]
    assert {camera[name] for name in names} == {"Off"}


@pytest.mark.parametrize(("make", "expected"), [(SFNC, [1.5, 1, 2]), (HIKROBOT, [1536, 1024, 2048])])
def test_white_balance_is_written_in_the_cameras_own_unit(make, expected):
    camera = set_up(make, white_balance=[1.5, 1, 2])
    assert [camera["BalanceRatio", colour] for colour in ("Red", "Green", "Blue")] == expected


def test_older_names_are_used_where_the_camera_has_those():
    old = without(SFNC, "ExposureTime", "Timestamp") | {"ExposureTimeAbs": ("float", 100.0, (10, 1e4))}
    old |= {"DeviceTimestampLatch": COMMAND, "DeviceTimestamp": ("integer", 0, None)}
    camera = set_up(old, exposure_us=500)
    assert camera["ExposureTimeAbs"] == 500
    assert latch_features(Features(camera.connect())) == ("DeviceTimestampLatch", "DeviceTimestamp")


def test_pixel_formats_go_by_hikrobots_names_and_an_unreadable_default_gives_way_to_colour():
    assert set_up(HIKROBOT, pixel_format="RGB8")["PixelFormat"] == "RGB8Packed"
    assert set_up(HIKROBOT)["PixelFormat"] == "BayerRG8"


@pytest.mark.parametrize(
    ("make", "mode", "source"), [(SFNC, "Output", "ExposureActive"), (HIKROBOT, "Strobe", "ExposureStartActive")]
)
def test_the_strobe_line_follows_the_exposure(make, mode, source):
    camera = set_up(make, strobe_line="Line1")
    assert (camera["LineMode", "Line1"], camera["LineSource", "Line1"]) == (mode, source)
    assert make is SFNC or camera["StrobeEnable", "Line1"]


def test_a_daheng_and_an_older_flir_camera_get_their_own_switches_for_the_rate_and_the_strobe():
    plain = without(SFNC, "AcquisitionFrameRateEnable")
    daheng = plain | {"AcquisitionFrameRateMode": choice("Off", "On")}
    daheng["LineSource[LineSelector]"] = choice("Off", "Strobe")
    camera = set_up(daheng, frame_rate_hz=30, strobe_line="Line1")
    assert (camera["AcquisitionFrameRateMode"], camera["LineSource", "Line1"]) == ("On", "Strobe")
    assert set_up(camera, trigger="line")["AcquisitionFrameRateMode"] == "Off"
    switches = dict.fromkeys(("AcquisitionFrameRateEnabled", "StrobeEnabled"), ("boolean", False, None))
    flir = plain | switches | {"AcquisitionFrameRateAuto": choice("Continuous", "Off")}
    camera = set_up(flir, frame_rate_hz=30, strobe_line="Line1")
    assert [camera[name] for name in (*switches, "AcquisitionFrameRateAuto")] == [1, 1, "Off"]
    assert not set_up(camera, trigger="line")["AcquisitionFrameRateEnabled"]


@pytest.mark.parametrize(("make", "selector"), [(SFNC, "FrameStart"), (HIKROBOT, "FrameBurstStart")])
def test_a_tray_sensor_gives_one_frame_for_each_debounced_edge(make, selector):
    camera = set_up(make, trigger="line", trigger_line="line2", trigger_edge="falling", debounce_us=800)
    trigger = [camera[name, selector] for name in ("TriggerMode", "TriggerSource", "TriggerActivation")]
    assert trigger == ["On", "Line2", "FallingEdge"]
    assert (camera["LineMode", "Line2"], camera["LineDebouncerTime", "Line2"]) == ("Input", 800)
    assert not camera["AcquisitionFrameRateEnable"]
    if make is HIKROBOT:
        assert (camera["AcquisitionBurstFrameCount"], camera["TriggerCacheEnable"]) == (1, False)
        assert [camera["FrameSpecInfo", each] for each in ("Timestamp", "Framecounter", "ExtTriggerCount")] == [0, 0, 1]


def test_a_quadrature_encoder_uses_the_cameras_encoder_input():
    camera = set_up(SFNC, **ENCODER, encoder_b_line="Line2")
    names = [f"Encoder{name}" for name in ("SourceA", "SourceB", "Mode", "Divider", "OutputMode")]
    assert [camera[name] for name in names] == ["Line0", "Line2", "FourPhase", 200, "PositionUp"]
    assert camera["TriggerSource", "FrameStart"] == "Encoder0"


def test_without_an_encoder_input_a_counter_divides_one_channel():
    camera = set_up(without(SFNC, "Encoder"), **ENCODER, encoder_b_line="Line2")
    names = ["CounterEventSource", "CounterDuration", "CounterResetSource", ("TriggerSource", "FrameStart")]
    assert [camera[name] for name in names] == ["Line0", 200, "Counter1End", "Counter1End"]
    camera = set_up(HIKROBOT, **ENCODER)
    names = ["CounterEventSource", "CounterValue", ("TriggerSource", "FrameBurstStart")]
    assert [camera[name] for name in names] == ["Line0", 200, "Counter0"]


@pytest.mark.parametrize(("packet_size", "negotiates"), [(None, True), (1500, False)])
def test_a_stream_resends_and_negotiates_unless_the_packet_size_is_given(packet_size, negotiates):
    stream = Registers(
        {
            "EnableResend": ("boolean", False, None),
            "AutoPacketSize": ("boolean", not negotiates, None),
            "SocketBufferSize": ("integer", 64, (1, 4096)),
        }
    )
    settings = CameraSettings(packet_size=packet_size, features={"SocketBufferSize": 2048})
    configure(Features(Registers(SFNC).connect(), stream.connect()), settings)
    assert (stream["EnableResend"], stream["AutoPacketSize"], stream["SocketBufferSize"]) == (True, negotiates, 2048)


def test_a_basler_debounces_with_its_input_filter():
    make = without(SFNC, "LineDebouncer") | {"BslInputFilterTime[LineSelector]": ("float", 0.0, (0, 5000))}
    assert set_up(make, trigger="line", debounce_us=200)["BslInputFilterTime", "Line0"] == 200


def test_a_raw_gain_is_never_taken_for_decibels_and_outlasts_a_power_cut():
    camera = Registers(without(SFNC, "Gain") | {"GainRaw": ("integer", 136, (136, 542))})
    with pytest.raises(Refused, match=r"put GainRaw under \[camera.features]. It takes 136 to 542"):
        set_up(camera, gain_db=6)
    camera["GainRaw"] = 300
    found = as_found(Features(camera.connect()), CameraSettings())
    camera.lose_power()
    configure(Features(camera.connect()), found)
    assert camera["GainRaw"] == 300


def test_a_pulse_that_is_divided_already_triggers_on_its_line():
    camera = set_up(without(SFNC, "Encoder", "Counter"), trigger="encoder", trigger_every_mm=40)
    assert (camera["TriggerSource", "FrameStart"], camera["TriggerMode", "FrameStart"]) == ("Line0", "On")


def test_raw_features_take_a_selector_and_those_that_change_the_sensor_go_first():
    camera = set_up(SFNC, region=REGION, gain_db=1, features={"LineInverter[Line2]": True, "Gain": 6, "ReverseX": True})
    assert [camera["LineInverter", line] for line in ("Line0", "Line2")] == [False, True]
    assert (camera["Gain"], camera["ReverseX"], camera.written[0]) == (6, True, "ReverseX")


@pytest.mark.parametrize(
    ("make", "settings", "key", "words"),
    [
        (SFNC, {"exposure_us": 5}, ("exposure_us",), "ExposureTime = 5.0: it is out of range. It takes 15 to 1000000"),
        (without(SFNC, "Gain"), {"gain_db": 1}, ("gain_db",), "has no Gain"),
        (HIKROBOT, {"pixel_format": "BayerBG8"}, ("pixel_format",), "Use one of: Mono8, RGB8, BayerRG8, BayerRG12."),
        (SFNC | {"PixelFormat": choice("YUV422_8")}, {}, ("pixel_format",), "no PixelFormat that can be read"),
        (
            SFNC,
            {"region": REGION | {"width_px": 2000}},
            ("region",),
            "ends at 2008 px, but the camera's Width is at most 1440",
        ),
        (HIKROBOT, {"trigger": "line", "trigger_line": "Line1"}, ("trigger_line",), "TriggerSource = Line1"),
        (SFNC, {"trigger": "line", "debounce_us": 30_000}, ("debounce_us",), "LineDebouncerTime"),
        (HIKROBOT, ENCODER | {"trigger_every_mm": 400}, ("encoder_pulses_per_mm",), "CounterValue = 2000"),
        (without(SFNC, "Encoder", "Counter"), ENCODER, ("encoder_pulses_per_mm",), "Divide them by 200"),
        (SFNC, {"features": {"Gian": 1}}, ("features", "Gian"), 'Did you mean "Gain"'),
        (SFNC, {"features": {"Width": 64.5}}, ("features", "Width"), "is not an integer"),
        (SFNC, {"features": {"Width": 10**30}}, ("features", "Width"), "out of range"),
        (SFNC, {"features": {"Gain": "nan"}}, ("features", "Gain"), "out of range"),
        (SFNC, {"features": {"Gain[Red]": 1}}, ("features", "Gain[Red]"), "has no selector"),
    ],
)
def test_a_refusal_names_the_key_and_the_feature(make, settings, key, words):
    with pytest.raises(Refused) as refusal:
        set_up(make, **settings)
    assert refusal.value.key == key
    assert words in str(refusal.value)


def test_a_value_that_the_camera_takes_and_changes_is_refused_but_rounding_is_not():
    camera = Registers(SFNC)
    camera.on_write["ExposureTime"] = lambda us: min(us, 2000) // 3 * 3
    assert set_up(camera, exposure_us=1000)["ExposureTime"] == 999
    with pytest.raises(Refused, match=r"ExposureTime = 3000.0: it reads back as 1998"):
        set_up(camera, exposure_us=3000)


def test_a_write_that_the_device_itself_rejects_is_named():
    def reject(value):
        raise gentl.InvalidParameterException("bad alignment")

    camera = Registers(HIKROBOT)
    camera.on_write["GevSCPSPacketSize"] = reject
    with pytest.raises(Refused, match="GevSCPSPacketSize = 1501: bad alignment"):
        set_up(camera, packet_size=1501)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"trigger": "encoder"}, "needs trigger_every_mm"),
        ({"debounce_us": 100}, 'debounce_us has no effect with trigger = "free"'),
        ({"trigger": "line", "strobe_line": "line0"}, "share a line"),
        ({"region": REGION | {"x_px": -2}}, "camera.region.x_px"),
        ({"white_balance": [1, 2]}, "red, green and blue"),
        ({"white_balance": 2}, "red, green and blue"),
        ({"serial": 12345}, "in quotes"),
        ({"features": {"UserSetSave": True}}, "flash"),
        ({"features": {"Gain": [1]}}, "Gain must be one number"),
        ({"pixel_format": "BayerRG12p"}, "BayerRG12"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_no_camera(tmp_path, keys, words):
    with pytest.raises(InputError, match=r"line.toml:\d+: camera") as error:
        make_line(tmp_path, camera={"source": "genicam"} | keys)
    assert words in str(error.value)


@pytest.mark.parametrize("make", [SFNC_LINE_SCAN, HIKROBOT_LINE_SCAN])
def test_a_line_scan_camera_runs_at_a_fixed_line_rate(make):
    camera = set_up(make, scan="line", line_rate_hz=7500)
    assert camera["AcquisitionLineRate"] == 7500 and not camera["AcquisitionFrameRateEnable"]
    assert make is SFNC_LINE_SCAN or camera["AcquisitionLineRateEnable"]


@pytest.mark.parametrize(
    ("make", "source", "divider"),
    [(SFNC_LINE_SCAN, "Encoder0", "EncoderDivider"), (HIKROBOT_LINE_SCAN, "FrequencyConverter", "PreDivider")],
)
def test_an_encoder_triggers_each_line_and_nothing_holds_a_block_back(make, source, divider):
    camera = set_up(make, scan="line", encoder_b_line="Line1", **ENCODER | {"trigger_every_mm": 0.6})
    assert (camera["TriggerSource", "LineStart"], camera[divider], camera["EncoderSourceB"]) == (source, 3, "Line1")
    assert (camera["TriggerMode", "LineStart"], camera["TriggerMode", "FrameBurstStart"]) == ("On", "Off")


def test_a_line_scan_camera_is_not_taken_for_an_area_camera_nor_the_reverse():
    with pytest.raises(Refused, match='Set scan = "line"'):
        set_up(SFNC_LINE_SCAN)
    with pytest.raises(Refused, match="LineStart"):
        set_up(SFNC, scan="line", **ENCODER)
