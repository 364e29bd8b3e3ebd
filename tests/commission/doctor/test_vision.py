"""The camera, the engine and the timing, with no daemon."""

from dataclasses import asdict

import numpy as np
import pytest

from sorter.commission.doctor.camera import CameraChecks
from sorter.commission.doctor.offline import examine_vision
from sorter.devices.profiles import load_profiles
from sorter.virtual.camera.imager import Imager
from sorter.virtual.recordings import write_empty_recording, write_recording
from tests.camera.bench import SERIAL, Bench
from tests.camera.conftest import no_installed_producers  # noqa: F401
from tests.camera.makes import HIKROBOT
from tests.commission.doctor.causes import named
from tests.commission.doctor.rigs import failed, said
from tests.engine.tensorrt.conftest import driver, gpu, nvidia  # noqa: F401
from tests.lines import make_line
from tests.vision.scenes import Scene


def recorded(folder, blemish="", **tables):
    scene = Scene()
    scene.strew(80, 300, 40)
    imager = Imager(scene.optics, 0)
    imager.image_fault = blemish
    for sprite in scene.sprites:
        imager.put(*sprite)
    write_recording(folder / "recording", imager, np.arange(0, 200, 20), 150)
    return make_line(folder, **tables)


def examined(config):
    return [asdict(each) for part in examine_vision(config, load_profiles(config)) for each in part]


@pytest.mark.parametrize(("kind", "model"), [("trays", "drawn-cobs"), ("rollers", "drawn-apples")])
def test_nothing_fails_on_a_new_line_of_carriers(tmp_path, kind, model):
    write_empty_recording(tmp_path / "recording", kind)
    checks = examined(make_line(tmp_path, model))
    assert not failed(checks) and said(checks, "engine").startswith("ok"), checks


def test_the_model_confirms_that_red_and_blue_are_swapped(tmp_path):
    checks = examined(recorded(tmp_path, "swapped-colours"))
    assert failed(checks) == {"camera colours"} and named(checks) == {"swapped-colours"}
    assert 'camera.pixel_format = "BayerBG8"' in said(checks, "camera colours")


@pytest.mark.parametrize(("distance_mm", "words"), [(40, "inside the camera's view"), (60, "further away")])
def test_an_outlet_too_close_to_the_camera_fails(tmp_path, distance_mm, words):
    checks = examined(recorded(tmp_path, line={"speed_mm_s": 900}, outlet={"distance_mm": distance_mm}))
    assert failed(checks) == {"timing"} and 'outlet "reject"' in said(checks, "timing")
    assert words in said(checks, "timing")


def test_a_missing_recording_and_a_bad_recipe_fail_and_leave_nothing_passed_unseen(tmp_path):
    config = make_line(tmp_path)
    (tmp_path / "corn.toml").write_text('model = "gone.onnx"\n[classes]\na = "accept"\n')
    checks = examined(config)
    assert failed(checks) == {"camera", "recipe"} and all(each["status"] != "ok" for each in checks)


def test_a_stale_engine_is_named_and_not_built(tmp_path, gpu, monkeypatch):  # noqa: F811
    config = recorded(tmp_path, engine={"backend": "tensorrt"})
    gpu.open()
    assert said(examined(config), "engine").startswith("ok: TensorRT")
    monkeypatch.setattr("sorter.engine.tensorrt.library.VERSION", "10.16.9")
    assert "is stale" in said(examined(config), "engine") and len(list(gpu.cache.iterdir())) == 1


def genicam(folder, cti, **keys):
    camera = {"source": "genicam", "path": None, "pixel_format": None, "producer": str(cti), "serial": SERIAL}
    return [asdict(each) for each in CameraChecks(make_line(folder, camera=camera | keys)).checks]


def test_a_genicam_camera_is_set_up_as_the_daemon_would_and_gives_frames(tmp_path, tlsimu):
    with Bench(HIKROBOT):
        checks = genicam(tmp_path, tlsimu, trigger="line", packet_size=500)
    assert not failed(checks) and said(checks, "camera frames").startswith("ok"), checks
    assert "only 500 bytes" in said(checks, "camera packet size") and "Line0" in said(checks, "camera trigger")


def test_a_missing_producer_or_camera_fails(tmp_path, tlsimu):
    assert "is not a GenTL producer" in said(genicam(tmp_path, tmp_path / "gone.cti"), "camera")
    assert "fail: Camera other does not answer" in said(genicam(tmp_path, tlsimu, serial="other"), "camera")
