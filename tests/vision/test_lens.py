"""A lens that bends lanes, and a camera that is askew. The virtual one follows another model than vision's."""

from dataclasses import replace

import numpy as np
import pytest

from sorter.camera.frames import Format
from sorter.config.camera import LensConfig
from sorter.core.errors import InputError
from sorter.virtual.camera.carrier_imager import OPTICS
from sorter.vision.grid import Grid
from sorter.vision.lens import Flattener
from tests.carriers import Film, carrier_line, piece, pulses, sort, verdict_on
from tests.lines import make_line
from tests.vision.scenes import Scene

BENT = {"barrel": 0.1, "skew_deg": 1.5}


def camera_for(optics):
    """The division model's own series, with the higher terms folded into the second."""
    size_px, distortion = [optics.width_px, optics.height_px], [optics.barrel, 1.1 * optics.barrel**2]
    return {
        "travel": optics.travel,
        "lens": {"size_px": size_px, "distortion": distortion, "skew_deg": optics.skew_deg},
    }


def misplaced_mm(scene):
    pairs = zip(scene.pieces, scene.verdicts, strict=True)
    return max(np.abs(np.subtract(found[0].place[:2], (each.belt_mm, each.across_mm))).max() for each, found in pairs)


def test_bending_undoes_flattening():
    lens = LensConfig(
        size_px=[1920, 1200], distortion=[0.12, -0.02], off_centre_px=[30, -20], tilt=[0.03, -0.02], skew_deg=2
    )
    points, flattener = np.random.default_rng(0).uniform(0, (1920, 1200), (500, 2)), Flattener(lens)
    assert np.abs(flattener.flatten(points) + np.array([960, 600]) - points).max() > 100
    assert np.abs(flattener.bend(flattener.flatten(points)) - points).max() < 0.02


@pytest.mark.parametrize(
    ("travel", "mode"), [("down", "packed"), ("up", "packed"), ("left", "packed"), ("right", "whole")]
)
def test_each_seed_gets_one_verdict_at_its_true_place(tmp_path, travel, mode):
    scene = Scene(travel=travel, **BENT)
    scene.strew(150, 450, 40)
    scene.decide(tmp_path, np.arange(0, 600, 12), camera=camera_for(scene.optics), vision={"mode": mode})
    assert not scene.not_once and not scene.outcome.uninspected_mm and not scene.outcome.warnings
    assert misplaced_mm(scene) < 0.7 and len(scene.wrong) <= 1


def test_without_its_lens_the_same_line_misplaces_seeds(tmp_path):
    scene = Scene(**BENT)
    scene.seed(150, 122)
    (verdict,) = scene.decide(tmp_path, [0, 130, 150, 170]).verdicts
    assert abs(verdict.place.across_mm - 122) > 4


@pytest.mark.parametrize("kind", ["trays", "rollers"])
def test_cobs_and_apples_keep_their_place_and_size(tmp_path, kind):
    optics = replace(OPTICS[kind], **BENT)
    pieces = [piece(kind, carrier, aside_mm=8) for carrier in (4, 5)]
    positions_mm = pulses(kind, 1, 7)
    straight = sort(carrier_line(tmp_path, kind), Film(kind, pieces, positions_mm))
    config = carrier_line(tmp_path, kind, camera=camera_for(optics))
    bent = sort(config, Film(kind, pieces, positions_mm, optics=optics))
    assert len(bent.verdicts) == len(pieces)
    for each in pieces:
        found, true = verdict_on(bent, each), verdict_on(straight, each)
        assert found.outlet == true.outlet and found.place[:2] == pytest.approx(true.place[:2], abs=1.6)
        assert found.place[2:] == pytest.approx(true.place[2:], abs=3.3)  # A cell at each end.


@pytest.mark.parametrize("pixels", ["BayerGB8", "BGR8", "Mono8"])
def test_a_lens_that_bends_nothing_samples_what_no_lens_does(tmp_path, pixels):
    format, pictures = Format(pixels, 640, 480), []
    raw = np.random.default_rng(0).integers(256, size=(480, 640, 3)[: 3 if pixels == "BGR8" else 2], dtype=np.uint8)
    for lens in (None, {"size_px": [640, 480]}):
        grid = Grid(make_line(tmp_path, camera={"lens": lens, "travel": "right"}), format)
        grid.sample(raw, picture := grid.new_picture())
        pictures.append(picture)
    assert np.array_equal(*pictures)


def test_a_lens_is_refused_for_another_size_of_image(tmp_path):
    config = make_line(tmp_path, camera={"lens": {"size_px": [1440, 1080]}})
    with pytest.raises(InputError, match=r"line.toml:\d+: camera.lens.*1440×1080.*640×480.*sorter calibrate"):
        Grid(config, Format("BayerRG8", 640, 480))


def test_a_lens_that_folds_the_image_over_is_refused(tmp_path):
    with pytest.raises(InputError, match="no lens bends an image so"):
        make_line(tmp_path, camera={"lens": {"size_px": [640, 480], "distortion": [-0.4, -0.2]}})
