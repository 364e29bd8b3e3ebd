"""The count and the travel from product alone."""

import numpy as np
import pytest

from sorter.commission.calibrate.motion import MOTION
from sorter.core.errors import Fault
from tests.commission.calibrate.studio import calibrated, series_of
from tests.lines import make_line
from tests.vision.scenes import Scene
from tests.vision.test_lens import camera_for


@pytest.mark.parametrize(("travel", "counted", "step_mm"), [("down", 1.1, 25), ("right", -0.7, 10)])
def test_the_count_and_the_drives_scale_are_found_through_the_lens(tmp_path, monkeypatch, travel, counted, step_mm):
    scene = Scene(travel=travel, barrel=0.08)
    scene.strew(0, 300, 60)
    series = series_of(scene.optics, np.arange(0, 200, step_mm), counted=counted, sprites=scene.sprites)
    series.speed_share = 0.9 * abs(counted)
    config = make_line(tmp_path, camera=camera_for(scene.optics) | {"travel": "up"})
    config = calibrated(monkeypatch, MOTION, config, [series], ",").config
    assert (config.camera.travel, config.encoder.reversed) == (travel, counted < 0)
    assert config.encoder.counts_per_mm == pytest.approx(20 * abs(counted), rel=0.002)
    assert config.drive.mm_s_per_hz == pytest.approx(27, rel=0.002)


def test_a_chutes_speed_is_found_from_falling_product(tmp_path, monkeypatch):
    scene = Scene()
    scene.strew(0, 300, 60)
    series = series_of(scene.optics, np.arange(0, 200, 25), counted=1.1, sprites=scene.sprites)
    config = make_line(tmp_path, example="chute", camera=camera_for(scene.optics))
    assert calibrated(monkeypatch, MOTION, config, [series], ",").config.line.speed_mm_s == pytest.approx(
        3500 / 1.1, rel=0.002
    )


def test_bare_belt_gives_no_count(tmp_path, monkeypatch):
    series = series_of(Scene().optics, np.arange(0, 100, 10))
    with pytest.raises(Fault, match="Nothing could be followed"):
        calibrated(monkeypatch, MOTION, make_line(tmp_path), [series], ",")
