import tracemalloc
from itertools import count

import cv2
import numpy as np
import pytest

from sorter.camera.frames import Format
from sorter.core.errors import InputError
from sorter.pipeline.product import load_product
from sorter.vision.belt.inspector import BeltInspector
from sorter.vision.evidence.detector import Detector
from sorter.vision.grid import Grid
from tests.lines import make_line
from tests.vision.scenes import Scene, lump


@pytest.mark.parametrize("step_mm", [4.6, 23, 50, 75])
@pytest.mark.parametrize("mode", ["packed", "whole"])
def test_each_item_gets_one_right_verdict_at_its_place(tmp_path, step_mm, mode):
    scene = Scene()
    scene.strew(60, 700, 120)
    outcome = scene.decide(tmp_path, np.arange(0, 850, step_mm), vision={"mode": mode})
    assert not scene.not_once and len(scene.wrong) <= 1
    assert not outcome.warnings and not outcome.uninspected_mm
    errors_mm = [
        np.subtract(v[0].place[:2], (p.belt_mm, p.across_mm)) for p, v in zip(scene.pieces, scene.verdicts, strict=True)
    ]
    assert np.quantile(np.abs(errors_mm), 0.9) < 0.5


def offer_all(folder, prepare):
    """Returns the inspector, and the items that it reports."""
    scene, config = Scene(), make_line(folder)
    scene.strew(130, 300, 20)
    scene.positions_mm = np.arange(0, 450, 50)
    prepare(inspector := BeltInspector(config, scene, load_product(config).engine))
    return inspector, [item for frame in scene.frames() for result in inspector.offer(frame) for item in result.items]


@pytest.mark.parametrize(("belt_mm", "items"), [(400, 20), (1000, 0)])
def test_no_time_is_spent_on_belt_that_has_reached_its_outlet_meanwhile(tmp_path, belt_mm, items):
    inspector, found = offer_all(tmp_path, lambda inspector: setattr(inspector, "belt_mm", belt_mm))
    assert len(found) == items and bool(inspector.inspections) == bool(items)


@pytest.mark.parametrize("must_wait", [True, False])
def test_an_audit_can_be_made_to_wait(tmp_path, monkeypatch, must_wait):
    audits = []
    monkeypatch.setattr("sorter.vision.evidence.audit.Audit.compare", lambda *arguments: audits.append(arguments))
    _, found = offer_all(tmp_path, lambda inspector: inspector.postpone_audits(lambda: must_wait))
    assert len(found) == 20 and bool(audits) != must_wait


def test_only_the_frames_needed_to_cover_the_belt_are_looked_at(tmp_path):
    scene = Scene()
    scene.strew(60, 1900, 120)
    first, both = (scene.decide(tmp_path, np.arange(0, to_mm, 4.6)) for to_mm in (960, 1920))
    # Looks overlap by half until items have been seen to keep their places.
    assert both.frames - first.frames == 209 and both.looks - first.looks <= 13 and first.looks <= 20


@pytest.mark.parametrize(
    ("pixel_format", "travel"),
    [("BayerGR8", "up"), ("BayerGB8", "left"), ("BayerBG8", "right"), ("RGB8", "left"), ("BGR8", "down")],
)
def test_every_format_and_direction_gives_the_same_items(tmp_path, pixel_format, travel):
    scene = Scene()
    scene.strew(60, 300, 40)
    scene.convert(pixel_format, travel)
    scene.decide(tmp_path, np.arange(0, 400, 9), camera={"travel": travel})
    assert not scene.not_once and len(scene.wrong) <= 1


def test_a_smallest_item_of_less_than_two_cells_is_taken_for_two(tmp_path):
    scene = Scene()
    scene.strew(60, 120, 6)
    scene.decide(tmp_path, np.arange(0, 200, 9), vision={"smallest_item_mm": 0.7})
    assert all(len(verdicts) == 1 for verdicts in scene.verdicts) and not scene.wrong


def test_a_chain_of_touching_items_longer_than_the_view_is_told_apart(tmp_path):
    scene = Scene()
    for n in range(40):
        scene.seed(80 + 9.6 * n, 60 + n % 2, "cracked" if n % 5 == 0 else "orange-flint", angle=0)
    scene.decide(tmp_path, np.arange(0, 560, 7))
    assert not scene.not_once and not scene.wrong


def test_a_crowded_belt_is_counted(tmp_path):
    scene = Scene()
    scene.strew(60, 500, 300, apart_mm=10.3)
    scene.decide(tmp_path, np.arange(0, 600, 7))
    assert len(scene.not_once) <= 3 and len(scene.wrong) <= 6


@pytest.mark.parametrize("size_mm", [(4, 4), (12, 10), (45, 30), (20, 80), (100, 70), (30, 300)])
def test_an_unknown_object_of_any_size_is_rejected_once(tmp_path, size_mm):
    scene = Scene()
    scene.put(lump(*size_mm), 270, 64)
    outcome = scene.decide(tmp_path, np.arange(0, 560, 7))
    [verdict] = outcome.verdicts
    assert verdict.outlet == "reject" and verdict.place[:3] == pytest.approx((270, 64, size_mm[1]), abs=3)


@pytest.mark.parametrize("scale", [1.5, 2.5, 4])
def test_a_seed_larger_than_usual_gets_one_verdict(tmp_path, scale):
    scene = Scene()
    for n in range(6):
        scene.seed(100 + 83 * n, 64, "yellow-dent", scale=scale)
    scene.decide(tmp_path, np.arange(0, 650, 7))
    assert not scene.not_once


@pytest.mark.parametrize("grey", [50, 100, 160])
def test_a_stone_that_touches_a_good_seed_is_rejected_alone(tmp_path, grey):
    scene = Scene()
    scene.seed(150, 60, "orange-flint", angle=0)
    scene.put(lump(8, 8, (grey, grey, grey + 4)), 150, 68)
    scene.decide(tmp_path, np.arange(0, 250, 7))
    assert not scene.not_once and not scene.wrong


def test_a_seeds_shadow_is_no_item(tmp_path):
    scene, shadow = Scene(), np.zeros((120, 120, 4), np.uint8)
    shadow[..., 3] = cv2.GaussianBlur(cv2.circle(shadow[..., 3].copy(), (60, 60), 30, 70, cv2.FILLED), (0, 0), 9)
    for belt_mm in range(100, 300, 33):
        scene.mark(shadow, belt_mm + 6, 63)
        scene.seed(belt_mm, 60)
    scene.decide(tmp_path, np.arange(0, 400, 7))
    assert not scene.not_once and not scene.wrong


def test_a_recipe_can_accept_unknown_objects(tmp_path):
    scene = Scene()
    scene.put(lump(10, 10), 150, 64)
    config = make_line(tmp_path / "lenient")
    recipe = tmp_path / "lenient.toml"
    recipe.write_text('unknown = "accept"\n' + config.resolve(config.line.recipe).read_text())
    outcome = scene.decide(tmp_path, np.arange(0, 250, 7), line={"recipe": str(recipe)})
    assert [(verdict.outlet, verdict.reason) for verdict in outcome.verdicts] == [(None, "unknown object")]


def test_an_item_that_no_frame_shows_whole_is_rejected_once(tmp_path):
    scene = Scene()
    scene.seed(144, 40, "yellow-dent", angle=0)
    scene.seed(190, 80, "yellow-dent")
    scene.decide(tmp_path, np.arange(0, 400, 96))
    assert not scene.not_once
    assert [verdicts[0].outlet for verdicts in scene.verdicts] == ["reject", None]


def test_standing_and_rolling_back_count_nothing_twice(tmp_path):
    scene = Scene()
    scene.strew(60, 400, 60)
    path_mm = [*range(0, 200, 5), *[200] * 30, *range(200, 60, -5), *range(60, 500, 5)]
    scene.decide(tmp_path, path_mm)
    assert not scene.not_once


def test_items_that_the_model_misses_in_one_look_are_not_counted_again_in_the_next(tmp_path, monkeypatch):
    looks, name = count(), Detector.locate_items
    monkeypatch.setattr(
        Detector, "locate_items", lambda *given: name(*given)[np.arange(0)] if next(looks) % 2 else name(*given)
    )
    scene = Scene()
    scene.strew(60, 400, 40, apart_mm=18)
    scene.decide(tmp_path, np.arange(0, 550, 50))
    assert not scene.not_once and 5 < sum(each[0].label == "unknown" for each in scene.verdicts) < 35


def test_an_encoder_that_is_two_per_cent_out_counts_nothing_twice(tmp_path):
    scene = Scene()
    scene.strew(60, 600, 120)
    outcome = scene.decide(tmp_path, np.arange(0, 700, 5), camera={"mm_per_px": 0.204})
    assert len(outcome.verdicts) == 120


def test_a_near_outlet_gets_its_verdicts_before_the_items_reach_it(tmp_path):
    scene = Scene(width_px=640, height_px=1080)
    scene.strew(120, 900, 80)
    scene.positions_mm = np.arange(0, 1100, 10)
    config = make_line(tmp_path, line={"speed_mm_s": 1000}, outlet={"distance_mm": 120})
    inspector, margins_mm = BeltInspector(config, scene, load_product(config).engine), []
    for frame in scene.frames():
        for looked in inspector.offer(frame):
            margins_mm += [item.place.belt_mm + 120 - frame.belt_mm for item in looked.items]
    assert len(margins_mm) == 80 and min(margins_mm) > 95


@pytest.mark.parametrize("mode", ["packed", "whole"])
def test_no_image_sized_array_is_allocated_for_a_frame(tmp_path, mode):
    scene = Scene(width_px=1440, height_px=1080, lap_mm=1500)
    scene.strew(120, 2000, 600)
    scene.positions_mm = np.arange(0, 2100, 50)
    rendered = {frame: scene.pixels(frame).copy() for frame in scene.frames()}
    scene.pixels = rendered.__getitem__
    config = make_line(tmp_path, vision={"mode": mode})
    inspector, items = BeltInspector(config, scene, load_product(config).engine), 0
    try:
        for frame in rendered:
            if frame.number == 2:  # The first look learns the belt.
                tracemalloc.start()
            items += sum(len(looked.items) for looked in inspector.offer(frame))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert items >= 590
    assert peak < 1440 * 1080 / 2


def test_ten_thousand_kilometres_on_the_same_belt_gives_the_same_verdicts(tmp_path):
    scene, far_mm = Scene(), 1e10
    scene.strew(60, 500, 70)
    near = scene.decide(tmp_path, np.arange(0, 600, 7)).verdicts
    frames, pixels = scene.frames, scene.pixels
    scene.frames = lambda: (frame._replace(belt_mm=frame.belt_mm + far_mm) for frame in frames())
    scene.pixels = lambda frame: pixels(frame._replace(belt_mm=frame.belt_mm - far_mm))
    far = scene.decide(tmp_path, np.arange(0, 600, 7))
    assert [each.place.belt_mm - far_mm for each in far.verdicts] == pytest.approx(
        [each.place.belt_mm for each in near], abs=0.001
    )
    assert not far.uninspected_mm and all(type(each.place.belt_mm) is float for each in far.verdicts)


@pytest.mark.parametrize("size_px", [(1, 1), (7, 480), (640, 5)])
def test_frames_that_are_too_small_to_hold_an_item_are_refused(tmp_path, size_px):
    with pytest.raises(InputError, match="too small"):
        Grid(make_line(tmp_path), Format("BayerRG8", *size_px))
