"""Exposure, focus, colours and light, on each kind of line."""

import functools
from dataclasses import asdict

import cv2
import numpy as np
import pytest

from sorter.camera.frames import Format
from sorter.commission.doctor.frame import CheckedFrame
from sorter.commission.doctor.picture import calibrated_picture_checks, picture_checks
from sorter.core.images import read_image
from sorter.core.status import View
from sorter.training.dataset.blur import motion_blur
from sorter.virtual.camera.carrier_imager import OPTICS, CarrierImager
from sorter.virtual.camera.image_faults import IMAGE_FAULTS
from sorter.virtual.camera.imager import Imager
from sorter.virtual.carrier_plan import example_carriage
from sorter.virtual.product.flaws import CarriedItem
from sorter.virtual.product.piece import Piece
from sorter.vision.pictures import Jpegs
from sorter.vision.view.sharpness import blur_px
from sorter.vision.view.stored_view import StoredView, view_path
from tests.commission.doctor.causes import named
from tests.commission.doctor.rigs import failed, said
from tests.lines import make_line
from tests.vision.scenes import Scene

MODELS = {"belt": "drawn-corn", "trays": "drawn-cobs", "rollers": "drawn-apples"}


@functools.cache
def imager_of(kind, loaded):
    """With the belt's position at which product is in view."""
    if kind == "belt":
        scene = Scene()
        scene.strew(-40, 40, 20 * loaded)
        imager = Imager(scene.optics, 0)
        for sprite in scene.sprites:
            imager.put(*sprite)
        return imager, 0
    carriage = example_carriage(kind)
    imager = CarrierImager(OPTICS[kind], carriage, 0)
    for number in range(3 * loaded):
        across_mm = (number % carriage.lanes + 0.5) * imager.optics.width_mm / carriage.lanes
        imager.lay(Piece(carriage.centre_mm(number - 1), across_mm, 30, None, load=CarriedItem(number, ())))
    return imager, carriage.centre_mm(0)


def sight_of(kind, blemish="", loaded=True):
    imager, belt_mm = imager_of(kind, loaded)
    imager.image_fault = blemish
    imager.expose(belt_mm, 300, raw := np.empty((imager.optics.height_px, imager.optics.width_px), np.uint8))
    return CheckedFrame(imager.optics.format, raw)


def judged(config, sight):
    return [asdict(each) for each in picture_checks(config, sight)]


@pytest.mark.parametrize("kind", MODELS)
def test_each_blemish_is_named_and_no_other(tmp_path, kind):
    config = make_line(tmp_path, MODELS[kind])
    assert {each["status"] for each in judged(config, sight_of(kind))} == {"ok"}
    for blemish in IMAGE_FAULTS:
        assert named(judged(config, sight_of(kind, blemish))) == {blemish}


@pytest.mark.parametrize("kind", MODELS)
def test_nothing_in_view_is_a_warning_and_not_a_pass(tmp_path, kind):
    checks = judged(make_line(tmp_path, MODELS[kind]), sight_of(kind, loaded=False))
    assert said(checks, "camera view").startswith("warn: No product") and not said(checks, "camera colours")
    assert not failed(checks) and not named(checks)


def test_the_daemons_thinned_out_picture_shows_the_same(tmp_path):
    config = make_line(tmp_path)
    for blemish in ("", *IMAGE_FAULTS):
        sight = sight_of("belt", blemish)
        checks = judged(config, CheckedFrame.of_jpeg(Jpegs(sight.format, 320).of(sight.raw), config, View(128, 96)))
        if blemish == "shifted-pattern":
            assert "Bayer pattern is shifted" in said(checks, "camera colours")
        else:
            assert named(checks) == {blemish} - {""}


@pytest.mark.parametrize(("stated", "status"), [("BayerGR8", "fail"), ("BayerGB8", "fail"), ("BayerBG8", "warn")])
def test_a_wrong_pixel_format_is_answered_with_the_right_one(tmp_path, stated, status):
    checks = judged(make_line(tmp_path), CheckedFrame(Format(stated, 640, 480), sight_of("belt").raw))
    assert said(checks, "camera colours").startswith(status) and '= "BayerRG8"' in said(checks, "camera colours")


def test_a_stored_view_evens_the_light_out_and_is_named_once_it_no_longer_fits(tmp_path):
    def calibrated(sight):
        return [asdict(each) for each in calibrated_picture_checks(config, sight, None)]

    config, empty = make_line(tmp_path), sight_of("belt", "uneven-light", loaded=False)
    gains = np.ones((8, 32, 3)) / np.linspace(1, 0.45, 32)[:, None]
    StoredView(empty.format, empty.raw, gains, np.zeros(3), 0).save(view_path(config))
    assert {each["status"] for each in calibrated(sight_of("belt", "uneven-light"))} == {"ok"}
    assert "does not fit" in said(calibrated(sight_of("belt")), "calibration")
    view_path(config).write_text("damaged")
    assert failed(calibrated(sight_of("belt"))) == {"calibration"}


def test_the_measure_rises_with_blur_and_ignores_contrast_and_the_belts_motion():
    rgb = sight_of("belt").rgb
    widths_px = [blur_px(cv2.GaussianBlur(rgb, (0, 0), sigma), False) for sigma in (0.1, 1, 2, 3, 5)]
    assert widths_px == sorted(widths_px) and widths_px[0] < 1.5 and 2.3 < widths_px[3] < 3.7
    assert blur_px(rgb // 2, False) == pytest.approx(widths_px[0], abs=0.3)
    smeared = motion_blur(rgb, 8)
    assert blur_px(smeared, False) < 2 < blur_px(smeared, True)
    assert blur_px(np.full_like(rgb, 130), False) is None


def test_real_photographs_pass_until_they_are_blurred(tmp_path, photographs):
    config, paths = make_line(tmp_path), sorted((photographs / "corn-kernels/valid").rglob("*.jpg"))
    for first in range(5):
        tiles = [read_image(path) for path in paths[first * 3 :: len(paths) // 5][:4]]
        rgb = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])
        checks = judged(config, CheckedFrame(Format("RGB8", 640, 640), rgb))
        assert not failed(checks) and said(checks, "camera focus").startswith("ok"), checks
        assert "blurred-lens" in named(
            judged(config, CheckedFrame(Format("RGB8", 640, 640), cv2.GaussianBlur(rgb, (0, 0), 4)))
        )
