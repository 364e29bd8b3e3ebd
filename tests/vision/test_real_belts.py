"""What real belts do to the picture, drawn one effect at a time."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from sorter.training.dataset.texture import mottle
from sorter.virtual.effects import MILD
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock
from tests.vision.footage import Frames, paired, places_of, sort
from tests.vision.rendered import replayed
from tests.vision.scenes import Scene, lump
from tests.vision.test_health import codes, noisy

GREY_STONE = lump(7, 7, (88, 88, 90))
BLUE = (30, 90, 170)


def gets_air(outcome, piece):
    return any(low <= piece.belt_mm <= high for low, high in outcome.uninspected_mm) or any(
        verdict.outlet
        and abs(verdict.place.belt_mm - piece.belt_mm) <= verdict.place.length_mm / 2 + 1
        and abs(verdict.place.across_mm - piece.across_mm) <= verdict.place.width_mm / 2 + 1
        for verdict in outcome.verdicts
    )


def fed(count=60, **optics):
    scene = Scene(**optics)
    scene.strew(100, 700, count, apart_mm=15)
    return scene


def cast_shadows(scene, offset_mm, darkness, blur_px):
    for rgba, belt_mm, across_mm in list(scene.sprites):
        shadow = np.zeros((len(rgba) + 40, rgba.shape[1] + 40, 4), np.uint8)
        shadow[20:-20, 20:-20, 3] = rgba[..., 3] * darkness
        scene.mark(cv2.GaussianBlur(shadow, (0, 0), blur_px), belt_mm + offset_mm, across_mm + offset_mm)


@pytest.mark.parametrize(("offset_mm", "darkness", "blur_px"), [(1.2, 0.3, 6), (3, 0.5, 1)])
def test_shadows_are_no_items_and_a_stone_of_their_shade_is_one(tmp_path, offset_mm, darkness, blur_px):
    scene = fed()
    for belt_mm in range(720, 900, 30):
        scene.seed(belt_mm, 60, "orange-flint", angle=0)
        scene.put(GREY_STONE, belt_mm, 52)
    cast_shadows(scene, offset_mm, darkness, blur_px)
    scene.decide(tmp_path, np.arange(0, 1000, 7))
    # Until three items have been seen, a shadow is taken for a stone. After that, under 2 in 100 leave a phantom.
    assert sum(piece.belt_mm > 130 for piece, _ in scene.not_once) <= 1
    assert all(piece.belt_mm < 130 for piece, _ in scene.wrong[1:])


@pytest.mark.parametrize("apart_mm", [7.5, 6])
@pytest.mark.parametrize("belt_rgb", [(133, 135, 138), BLUE])
def test_a_good_seeds_box_does_not_excuse_a_stone_in_its_corner(tmp_path, apart_mm, belt_rgb):
    scene = fed(30, belt_rgb=belt_rgb)
    for number, turn in enumerate(np.arange(0.3, 6.3, 0.5)):
        scene.put(GREY_STONE, 740 + 30 * number + apart_mm * np.sin(turn), 60 + apart_mm * np.cos(turn))
        scene.seed(740 + 30 * number, 60, "orange-flint")
    outcome = scene.decide(tmp_path, np.arange(0, 1200, 7))
    assert all(gets_air(outcome, stone) for stone in scene.pieces[30::2])


@pytest.mark.parametrize("pitch_mm", [7, 4])
def test_the_air_reaches_both_ends_of_a_row_of_stones(tmp_path, pitch_mm):
    scene = Scene()
    for number in range(5):
        scene.put(GREY_STONE, 150 + pitch_mm * number, 60)
    outcome = scene.decide(tmp_path, np.arange(0, 300, 7))
    for stone in scene.pieces:
        # A pulse is centred on an item that was seen whole, and covers all of any other.
        aims = [(each.place, 1.5 if each.seen_whole else each.place.length_mm / 2) for each in outcome.verdicts]
        assert any(abs(place.belt_mm - stone.belt_mm) <= reach_mm for place, reach_mm in aims)


def test_a_reject_under_a_good_seed_gets_air(tmp_path):
    scene = Scene()
    for number, turn in enumerate(np.arange(0, 6.3, 0.4)):
        scene.seed(120 + 40 * number, 60, "mouldy")
        scene.seed(120 + 40 * number + 5 * np.sin(turn), 60 + 5 * np.cos(turn), "yellow-dent")
    outcome = scene.decide(tmp_path, np.arange(0, 850, 7))
    assert sum(gets_air(outcome, reject) for reject in scene.pieces[::2]) >= 15  # Of 16.


def test_an_item_that_the_views_side_cuts_is_not_accepted(tmp_path):
    scene = Scene()
    for number in range(8):
        scene.seed(100 + 30 * number, (1 + number / 4, 127 - number / 4)[number % 2], "yellow-dent")
    outcome = scene.decide(tmp_path, np.arange(0, 450, 7))
    assert [(each.outlet, each.label) for each in outcome.verdicts] == [("reject", "cut")] * 8


def grainy(depth=2.0):
    """The belt gets a fine grain that moves with it."""
    grain = cv2.GaussianBlur(np.random.default_rng(3).normal(0, 1, (8000, 640)), (0, 0), 1.2)
    grain = (depth * grain / grain.std()).astype(np.float32)
    return lambda frame, raw: raw + grain[7000 - round(5 * frame.belt_mm) :][:480]


@pytest.mark.parametrize("level", [120, 255], ids=["dust", "glare"])
def test_a_strip_that_is_blind_from_the_start_is_named_and_ejected(tmp_path, level):
    scene = fed(90)
    with_grain = grainy()

    def spoil(frame, raw):
        raw = with_grain(frame, raw).clip(0, 255).astype(np.uint8)
        raw[:, 300:380] = noisy(level, frame)[:, 300:380]
        return raw

    scene.spoil = spoil
    outcome = scene.decide(tmp_path, np.arange(0, 800, 10))
    hidden = [piece for piece in scene.pieces if 58 < piece.across_mm < 78]
    assert "blind-strip" in codes(outcome) and len(hidden) > 8 and all(gets_air(outcome, each) for each in hidden)
    assert sum(not verdict.outlet for verdict in outcome.verdicts) > 30


def test_glare_on_the_belt_alone_hides_nothing(tmp_path):
    scene = fed()
    rows, columns = np.mgrid[:480, :640]
    glare = 70 * np.exp(-np.square((columns - 400) / 110) - np.square((rows - 200) / 80))
    scene.spoil = lambda frame, raw: np.where(np.abs(raw - 130.0) < 18, raw + glare, raw).astype(np.uint8)
    outcome = scene.decide(tmp_path, np.arange(0, 800, 7))
    assert not scene.not_once and not outcome.uninspected_mm


@pytest.mark.parametrize("bands", [0, 1.5])
def test_flicker_is_taken_out_and_named(tmp_path, bands):
    scene, rows = fed(), np.arange(480)[:, None] / 480
    scene.spoil = lambda frame, raw: (
        (raw * (1 + 0.1 * np.sin(2.4 * frame.number**2 + 2 * np.pi * bands * rows))).clip(0, 255).astype(np.uint8)
    )
    outcome = scene.decide(tmp_path, np.arange(0, 1500, 7))
    assert not scene.not_once and len(scene.wrong) <= 1 and not outcome.uninspected_mm and codes(outcome) == {"flicker"}


def test_film_that_builds_up_on_a_blue_belt_is_no_product(tmp_path):
    scene, rng = fed(belt_rgb=BLUE), np.random.default_rng(0)
    film = np.full((4000, 700, 4), 230, np.uint8)
    film[..., 3] = (0.5 + mottle(rng, 4000, 700, 120) / 4).clip(0, 1) * np.linspace(40, 0, 4000)[:, None]
    scene.mark(film, 450, 64)
    scene.decide(tmp_path, np.arange(0, 780, 7))
    assert len(scene.not_once) <= 1 and len(scene.wrong) <= 1


@pytest.mark.parametrize("blur_px", [2, 5])
def test_a_blurred_picture_is_named_and_a_far_worse_one_is_ejected(tmp_path, blur_px):
    def blur(frame, raw):
        for site in (raw[::2, ::2], raw[::2, 1::2], raw[1::2, ::2], raw[1::2, 1::2]):
            site[:] = cv2.GaussianBlur(site, (0, 0), blur_px)
        return raw

    scene = fed()
    scene.spoil = blur
    outcome = scene.decide(tmp_path, np.arange(0, 800, 7))
    assert "blurred" in codes(outcome) and all(each.outlet for each in outcome.verdicts[-20:]) == (blur_px == 5)


def test_a_grainy_stone_on_a_woven_belt_is_no_stain():
    plan = RunPlan(1500, 300, seconds=2, seed=3, defect_share=0.8, effects=replace(MILD, stones=1, overlap=0, edges=0))
    pieces = replayed(plan.exposed_briefly(), load_stock(None, None, 0))
    stones = [outlets for piece, outlets in pieces if piece.cutout is None]
    assert len(stones) > 400 and sum(not outlets for outlets in stones) <= 0.005 * len(stones)


def test_a_stone_of_the_belts_own_shade_is_found_by_its_grain(tmp_path):
    scene, rng = fed(30), np.random.default_rng(0)
    for number in range(10):
        stone = lump(8, 8)
        stone[..., :3] = (np.array([133, 135, 138]) + 16 * mottle(rng, 40, 40, 3)[..., None]).astype(np.uint8)
        scene.put(stone, 740 + 30 * number, 20 + 9 * number)
    outcome = scene.decide(tmp_path, np.arange(0, 1150, 7))
    assert all(gets_air(outcome, stone) for stone in scene.pieces[30:])


def test_a_coloured_sliver_is_no_stain(tmp_path):
    scene = fed(30)
    for number in range(10):
        scene.put(lump(2, 10, (215, 155, 45)), 740 + 30 * number, 20 + 9.1 * number)
    outcome = scene.decide(tmp_path, np.arange(0, 1150, 7))
    assert sum(gets_air(outcome, sliver) for sliver in scene.pieces[30:]) >= 9  # Of 10.


def test_a_good_seeds_box_does_not_excuse_a_chip_of_another_hue(tmp_path):
    scene = fed(30)
    for number, turn in enumerate(np.arange(0.3, 6.3, 0.5)):
        scene.seed(740 + 30 * number, 60, "orange-flint")
        scene.put(lump(3.6, 4.4), 740 + 30 * number + 5 * np.sin(turn), 60 + 5 * np.cos(turn))
    outcome = scene.decide(tmp_path, np.arange(0, 1200, 7))
    assert sum(gets_air(outcome, chip) for chip in scene.pieces[31::2]) >= 11  # Of 12.


def test_the_corn_model_ejects_a_stranger_as_unfamiliar_with_air_along_all_of_a_long_one(tmp_path):
    scene = Scene()
    scene.put(lump(9, 10), 150, 40)
    scene.put(lump(6, 40), 150, 80)
    verdicts = scene.decide(tmp_path, np.arange(0, 300, 7), model="corn-kernels").verdicts
    told = {(each.outlet, each.label, each.place.length_mm > 30, each.seen_whole) for each in verdicts}
    assert told == {("reject", "unfamiliar", False, True), ("reject", "unfamiliar", True, False)}


def test_a_belt_may_wander_between_its_rails(tmp_path):
    def rails(frame, raw):
        aside_px = round(15 * min(frame.belt_mm / 400, 1))
        raw[:, : 5 + aside_px] = raw[:, 620 + aside_px :] = 55
        return raw

    scene = Scene()
    for number in range(40):
        scene.seed(100 + 20 * number, 25 + 2 * number)
    scene.spoil = rails
    outcome = scene.decide(tmp_path, np.arange(0, 1000, 7))
    assert not scene.not_once and not outcome.warnings


@pytest.mark.parametrize(("period_px", "deviation"), [(7, 14), (12, 31), (18, 22), (36, 25)])
def test_white_items_on_a_dark_weave_between_bright_rails(period_px, deviation):
    rng, (rows, columns) = np.random.default_rng(period_px), np.mgrid[:6000, :480] * np.float32(2 * np.pi / period_px)
    weave = 2 * np.sin(rows + columns) * np.sin(rows - columns) + 0.3 * mottle(rng, 6000, 480, 5)
    strip = (90 + deviation * weave).clip(0, 255).astype(np.uint8)
    centres = np.column_stack([np.arange(150, 5700, 110), rng.integers(100, 380, 51)])
    for row, column in centres.tolist():
        cv2.ellipse(strip, ((column, row), (46, 70), rng.uniform(0, 180)), 235, cv2.FILLED)
    strip[:, :40] = strip[:, -40:] = 240
    lights = 0.83 + 0.17 * np.cos(np.arange(0, 5600, 40) / 500)
    views = [cv2.convertScaleAbs(strip[40 * number :][:400], alpha=light) for number, light in enumerate(lights)]
    outcome = sort(Frames([cv2.cvtColor(each, cv2.COLOR_GRAY2BGR) for each in views], 20), 0.5, "up", smallest_mm=12)
    apart = np.linalg.norm((centres / 2 - (100, 0))[:, None] - places_of(outcome)[:, :2], axis=2)
    assert paired(apart, 5) == len(centres) == len(outcome.verdicts) and not outcome.uninspected_mm
