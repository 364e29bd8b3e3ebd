"""Both real producers, as they are."""

import ctypes
import signal
import time
from contextlib import closing
from unittest.mock import Mock

import pytest
from genicam import gentl

from sorter.camera.frames import Format, Frame
from sorter.camera.genicam import GenicamDevice
from sorter.camera.gentl import Discovery
from sorter.camera.live import Exposure
from sorter.camera.producers import find_producers
from sorter.camera.refusal import Refused
from sorter.camera.sources import open_camera
from sorter.config.camera import CameraSettings
from sorter.core.errors import Absent, Fault, InputError
from sorter.schedule.position import Fix, Track
from tests.camera.bench import SERIAL, next_frame, until
from tests.lines import make_line

REGION = {"width_px": 320, "height_px": 240}


@pytest.fixture(params=[("tlsimu", SERIAL), ("viky", "1")], ids=["TLSimu", "viky"])
def real(request):
    return request.getfixturevalue(request.param[0]), request.param[1]


def real_line(folder, producer, serial, /, **keys):
    camera = {"source": "genicam", "producer": str(producer), "serial": serial, "region": REGION, "latency_ms": 10}
    return make_line(folder, camera=camera | {"path": None, "pixel_format": "Mono8"} | keys)


def opened(config):
    return open_camera(config.camera, config.line)


def test_producers_are_found_by_the_variable_by_folder_and_by_file(tlsimu, viky, tmp_path, monkeypatch):
    with pytest.raises(Refused, match="GENICAM_GENTL64_PATH is not set"):
        find_producers(None)
    monkeypatch.setenv("GENICAM_GENTL64_PATH", f":{tlsimu.parent}:{tmp_path}/gone:{viky.parent}:{tlsimu.parent}/")
    assert find_producers(None) == [tlsimu.resolve(), viky.resolve()]
    assert find_producers(viky) == find_producers(viky.parent) == [viky.resolve()]
    with pytest.raises(Refused, match="holds none"):
        find_producers(tmp_path)


def test_a_broken_producer_is_named_and_hides_no_other(tlsimu, viky, tmp_path):
    (broken := tmp_path / "broken.cti").write_text("not a library")
    with closing(Discovery([broken, tlsimu, viky])) as discovery:
        assert len(discovery.cameras) == 7
        assert [problem.split(" does not work")[0] for problem in discovery.problems] == [str(broken)]


def test_what_a_producer_prints_stays_off_standard_output(viky, monkeypatch, capfd):
    libc = ctypes.CDLL(None)
    monkeypatch.setattr("harvesters.core.Harvester.update", lambda _: libc.printf(b"loading"))
    Discovery([viky]).close()
    libc.fflush(None)
    assert capfd.readouterr() == ("", "loading")


def test_the_camera_is_picked_by_serial_number_and_never_guessed(tlsimu, viky):
    with closing(Discovery([tlsimu, viky]).open("2")) as connection:
        assert connection.camera[:3] == ("Machine Vision Games Ltd.", "Viky", "2")
    with pytest.raises(Refused, match="There are 3 cameras"):
        Discovery([viky]).open(None)
    with pytest.raises(Fault, match=r"Camera 9 does not answer\. These do: 0, 1, 2"):
        Discovery([viky]).open("9")


def test_frames_are_placed_on_the_belt_and_the_pool_outlasts_them(real, tmp_path):
    with closing(opened(real_line(tmp_path, *real, buffers=5))) as camera:
        assert camera.format == Format("Mono8", 320, 240)
        track, began_s = Track(60), time.monotonic()
        track.add(Fix(began_s - 1, -100, 100))
        positions_mm = []
        while len(positions_mm) < 12:
            frame = until(lambda: camera.take(track, time.monotonic()))
            assert time.monotonic() - began_s < 30
            if isinstance(frame, Frame):
                assert camera.pixels(frame).shape == (240, 320)
                assert camera.pixels(frame).std() > 0
                assert -1 < frame.belt_mm < 100 * (time.monotonic() - began_s)
                positions_mm.append(frame.belt_mm)
                camera.release(frame)
        assert positions_mm[-1] > positions_mm[0]


def test_a_real_producers_lost_frames_are_counted(viky):
    with closing(GenicamDevice([viky], CameraSettings(serial="0", buffers=4, frame_rate_hz=200))) as device:
        held = [next_frame(device) for _ in range(4)]
        before = device.tally.lost
        time.sleep(0.3)
        for exposure in held:
            device.release(exposure.number)
        next_frame(device)
        assert device.tally.lost > before


def test_a_real_software_trigger_gives_one_frame_each(tlsimu):
    with closing(
        GenicamDevice([tlsimu], CameraSettings(serial=SERIAL, trigger="software", trigger_every_mm=1))
    ) as device:
        assert [device.grab() for _ in range(20)] == [None] * 20
        for _ in range(20):
            assert device.demand()
            device.release(next_frame(device).number)
        assert (device.tally.received, device.tally.lost, device.grab()) == (20, 0, None)


def test_a_real_camera_is_opened_again_while_a_frame_is_held(real, monkeypatch):
    monkeypatch.setattr("sorter.camera.genicam.RETRY_S", 0.01)
    with closing(GenicamDevice([real[0]], CameraSettings(serial=real[1], region=REGION, buffers=5))) as device:
        for cycle in range(1, 4):
            held = next_frame(device)
            pixels = device.pixels(held.number).copy()
            with monkeypatch.context() as silent:
                silent.setattr("sorter.camera.stream.SILENT_S", -1)
                until(lambda: "reconnected" in str(result := device.grab()) or _release(device, result))
            device.release(next_frame(device).number)
            assert device.tally.reconnects == cycle
            assert (device.pixels(held.number) == pixels).all()
            device.release(held.number)


def _release(device, result):
    if isinstance(result, Exposure):
        device.release(result.number)


def test_a_camera_that_will_not_stop_is_closed_all_the_same(tlsimu, monkeypatch):
    """Left open, TLSimu crashed the process when it was unloaded."""
    device = GenicamDevice([tlsimu], CameraSettings(serial=SERIAL))
    next_frame(device)
    with monkeypatch.context() as stuck:
        stuck.setattr("harvesters.core.ImageAcquirer.stop", Mock(side_effect=gentl.IoException("no answer")))
        device.close()
    with closing(GenicamDevice([tlsimu], CameraSettings(serial=SERIAL))) as device:
        assert device.pixels(next_frame(device).number).any()


def test_a_camera_that_does_not_answer_is_absent_and_may_yet_come(tlsimu, tmp_path):
    with pytest.raises(Absent, match="Camera late does not answer"):
        opened(real_line(tmp_path, tlsimu, "late"))


def test_the_streams_features_are_reached_beside_the_cameras(real):
    with closing(Discovery([real[0]]).open(real[1])) as connection:
        assert connection.features.has("Width") and connection.features.has("StreamID")


def test_opening_a_camera_leaves_ctrl_c_alone(real):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with closing(GenicamDevice([real[0]], CameraSettings(serial=real[1], buffers=4))):
            assert signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    ("keys", "key", "words"),
    [
        ({"pixel_format": "BayerRG8"}, "pixel_format", "took the setting, but sends 320×240 Mono8"),
        ({"exposure_us": 100}, "exposure_us", "has no ExposureTime"),
        ({"latency_ms": None}, "latency_ms", "clock cannot be latched"),
        ({"trigger": "software", "trigger_every_mm": 45}, "trigger_every_mm", "must overlap"),
        ({"producer": "nowhere.cti"}, "producer", "is not a GenTL producer"),
    ],
)
def test_what_a_real_camera_cannot_do_is_put_under_its_key(tlsimu, tmp_path, keys, key, words):
    config = real_line(tmp_path, tlsimu, SERIAL, **keys)
    with pytest.raises(InputError, match=rf"line.toml:\d+: camera.{key}: .*{words}"):
        opened(config)
    opened(real_line(tmp_path, tlsimu, SERIAL)).close()
