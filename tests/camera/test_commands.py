"""`sorter camera`, and the line's commands with a GenICam source."""

import os

import cv2
import pytest

from sorter.camera.genicam import GenicamDevice
from sorter.camera.sources import camera_format
from sorter.camera.survey import survey
from sorter.config.camera import CameraSettings
from sorter.core.errors import Fault
from sorter.virtual.camera.imager import Imager, Optics
from sorter.virtual.recordings import write_recording
from tests.camera.bench import SERIAL, TICKS_PER_S, Bench
from tests.camera.makes import HIKROBOT
from tests.lines import make_line, sorter, sorter_json, write_line


def test_list_gives_the_cameras_of_every_producer_on_the_path(tlsimu, viky):
    cameras = sorter_json("camera", "list", env=os.environ | {"GENICAM_GENTL64_PATH": f"{tlsimu.parent}:{viky.parent}"})
    assert len(cameras) == 7
    assert cameras[0].items() >= {"vendor": "EMVA_D", "model": "TLSimuMono", "serial": SERIAL}.items()


def test_list_does_not_take_a_missing_or_broken_producer_for_no_cameras(tmp_path):
    assert "GENICAM_GENTL64_PATH is not set" in sorter("camera", "list", "--json", status=2).stderr
    (tmp_path / "broken.cti").write_text("not a library")
    assert "broken.cti does not work" in sorter("camera", "list", "--producer", tmp_path, status=2).stderr


def test_features_lists_values_and_limits(viky):
    (rate,) = sorter_json("camera", "features", "framerate", "--producer", viky, "--serial", 0)
    assert (rate["name"], rate["value"], rate["unit"], rate["limits"]) == ("AcquisitionFrameRate", 20, "Hz", [1, 200])


def test_set_prints_what_was_read_back_or_names_what_was_refused(viky):
    command = ("camera", "set", "--producer", viky, "--serial", 0)
    read = sorter_json(*command, "Width=200", "PixelFormat=mono8", "ChunkEnable[NrBounces]=off", "FancyBallOperation")
    assert read == {"Width": 200, "PixelFormat": "Mono8", "ChunkEnable[NrBounces]": False, "FancyBallOperation": True}
    assert "refuses PayloadSize = 1: it is read-only" in sorter(*command, "PayloadSize=1", status=2).stderr


def test_grab_uses_a_line_files_settings_and_saves_a_colour_image(tlsimu, tmp_path):
    camera = {"source": "genicam", "producer": str(tlsimu), "serial": "SN_InterfaceB_1", "pixel_format": "RGB8"}
    camera |= {"region": {"width_px": 320, "height_px": 200}, "trigger": "software", "trigger_every_mm": 10}
    line = write_line(tmp_path, camera=camera)
    result = sorter_json("camera", "grab", tmp_path / "frame.png", "--config", line, "--frames", 5)
    image = cv2.imread(str(tmp_path / "frame.png"), cv2.IMREAD_COLOR_RGB)
    assert (result["serial"], result["received"], image.shape) == ("SN_InterfaceB_1", 5, (200, 320, 3))
    assert result["mean_rgb"] == pytest.approx(image.mean(axis=(0, 1)), abs=0.1)


def test_a_survey_measures_the_clock_and_its_wait_ends(tlsimu, stack):
    bench = stack.enter_context(Bench(HIKROBOT))
    stack.callback((device := GenicamDevice([tlsimu], CameraSettings(serial=SERIAL, exposure_us=100))).close)
    result = survey(device, 10, 20, device.pixels)
    assert result.ticks_per_s == pytest.approx(TICKS_PER_S, rel=0.02)
    assert -5 < result.latency_ms < 200
    bench.hung = True
    with pytest.raises(Fault, match="gave 0 of 1 frames"):
        survey(device, 1, 0.1, device.pixels)


def test_check_and_replay_open_no_camera(tmp_path):
    camera = {"source": "genicam", "producer": "absent.cti", "path": None, "pixel_format": "BayerRG12"}
    region = {"region": {"width_px": 480, "height_px": 360}}
    line = write_line(tmp_path, line={"speed_mm_s": 20}, camera=camera | region)
    assert "96 mm across and 72 mm along" in sorter("check", line).stdout
    write_recording(tmp_path / "frames", Imager(Optics(480, 360), seed=0), (0, 10, 20), speed_mm_s=300)
    assert sorter_json("replay", write_line(tmp_path, camera=camera), tmp_path / "frames")["frames"] == 3


def test_the_size_of_a_camera_with_no_region_is_not_guessed(tmp_path):
    config = make_line(tmp_path, camera={"source": "genicam"})
    assert camera_format(config.camera, config.line) is None
