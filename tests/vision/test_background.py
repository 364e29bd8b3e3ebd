import cv2
import numpy as np
import pytest

from sorter.pipeline.product import load_product
from sorter.vision.belt.inspector import BeltInspector
from tests.lines import make_line
from tests.vision.scenes import Scene, lump


@pytest.mark.parametrize("known_empty", [0, 2])
def test_product_in_view_at_start_never_becomes_background(tmp_path, known_empty):
    scene = Scene()
    scene.strew(-38, 38, 30)
    # Later looks find items on the very pixels where these lay.
    for sprite, piece in list(zip(scene.sprites, scene.pieces, strict=True)):
        scene.put(sprite[0], piece.belt_mm + 160, piece.across_mm, piece.belongs_in)
    scene.known_empty = known_empty
    scene.decide(tmp_path, [0] * 20 + list(range(0, 500, 80)))
    assert not scene.not_once and len(scene.wrong) <= 1


def test_a_heap_in_view_at_start_is_not_looked_through(tmp_path):
    scene = Scene()
    for belt_mm in range(-60, 60, 7):
        for across_mm in range(0, 130, 7):
            scene.seed(belt_mm, across_mm)
    scene.seed(250, 60, "mouldy")
    outcome = scene.decide(tmp_path, np.arange(0, 350, 7))
    assert outcome.uninspected_mm[0][0] == -48 and "bare belt" in outcome.warnings[0]
    assert [verdict.outlet for verdict in scene.verdicts[-1]] == ["reject"]


@pytest.mark.parametrize("places_mm", [(200, 900, 1750, 2400, 3300), range(200, 3300, 150)])
def test_identical_pellets_in_one_lane_never_pass_for_a_stain(tmp_path, places_mm):
    scene = Scene()
    for belt_mm in places_mm:
        scene.put(lump(8, 8), belt_mm, 50)
    scene.decide(tmp_path, np.arange(0, 3400, 31))
    assert not scene.not_once and not scene.wrong


def test_a_guide_is_no_item_and_what_passes_under_dirt_on_the_lens_gets_air(tmp_path):
    def dirty(frame, raw):
        raw[:, :24] = 40
        return cv2.circle(raw, (400, 200), 14, 80, cv2.FILLED)

    scene = Scene()
    scene.spoil, scene.known_empty = dirty, 2
    for n in range(8):
        scene.seed(100 + 50 * n, 20 + 5 * n)
    outcome = scene.decide(tmp_path, np.arange(0, 560, 7))
    assert all(len(each) == 1 for each in scene.verdicts) and len(scene.phantoms) >= outcome.looks - 1
    assert all(each.outlet and each.place.across_mm == pytest.approx(80, abs=1) for each in scene.phantoms)


@pytest.mark.parametrize("light", [lambda mm: 1 - mm / 4000, lambda mm: 1.15 if mm > 400 else 1])
def test_a_change_of_light_is_followed(tmp_path, light):
    scene = Scene()
    scene.strew(60, 900, 100)
    scene.spoil = lambda frame, raw: cv2.convertScaleAbs(raw, alpha=light(frame.belt_mm))
    outcome = scene.decide(tmp_path, np.arange(0, 1000, 7))
    assert not scene.not_once and not outcome.uninspected_mm


@pytest.mark.parametrize("dark_mm", [(0, 400), (200, 500)])
@pytest.mark.parametrize("belt_rgb", [(133, 135, 138), (30, 30, 34)])
def test_a_dark_view_is_uninspected_and_not_empty(tmp_path, dark_mm, belt_rgb):
    scene = Scene(belt_rgb=belt_rgb)
    scene.strew(60, 700, 60)
    scene.spoil = lambda frame, raw: raw // 30 if dark_mm[0] <= frame.belt_mm < dark_mm[1] else raw
    outcome = scene.decide(tmp_path, np.arange(0, 800, 7))
    [(from_mm, to_mm)] = outcome.uninspected_mm
    assert from_mm <= dark_mm[0] + 48 and to_mm >= dark_mm[1] - 48
    assert all(v or from_mm - 2 < p.belt_mm < to_mm + 2 for p, v in zip(scene.pieces, scene.verdicts, strict=True))


def fed_white_seeds():
    """At a contrast of 1 they have no outline."""
    scene = Scene()
    for n in range(60):
        scene.seed(60 + 14 * n, 20 + 37 * n % 90, "white-waxy")
    return scene


def test_the_audit_finds_what_has_no_outline_and_falls_back(tmp_path):
    scene = fed_white_seeds()
    outcome = scene.decide(tmp_path, np.arange(0, 1000, 7), vision={"contrast": 1.0})
    assert "whole frames" in outcome.warnings[0]
    assert not [entry for entry in scene.not_once if entry[0].belt_mm > 150]


def test_a_new_engine_does_not_cancel_the_audits_fall_back(tmp_path):
    scene, config = fed_white_seeds(), make_line(tmp_path, vision={"contrast": 1.0})
    scene.positions_mm, engine = np.arange(0, 300, 7), load_product(config).engine
    inspector = BeltInspector(config, scene, engine)
    assert [result for frame in scene.frames() for result in inspector.offer(frame)]
    inspector.prepare(engine)()
    assert [alarm.code for alarm in inspector.warnings] == ["whole-frames"]


def test_a_coloured_rod_across_the_belt_is_rejected_once(tmp_path):
    scene = Scene()
    scene.put(np.full((30, 700, 4), (220, 20, 20, 255), np.uint8), 200, 64)
    assert [verdict.outlet for verdict in scene.decide(tmp_path, np.arange(0, 350, 7)).verdicts] == ["reject"]


def test_strong_colours_never_become_marks_however_regular(tmp_path):
    scene = Scene()
    for lap in range(5):
        scene.put(lump(8, 8), 10 + 700 * lap, 50)
    scene.known_empty = 2
    scene.decide(tmp_path, np.arange(0, 2950, 31))
    assert not scene.not_once and not scene.wrong


@pytest.mark.parametrize(
    ("from_mm", "blind"), [(0, lambda raw: raw // 11), (200, lambda raw: np.full_like(raw, 135))], ids=["dim", "blank"]
)
def test_a_blind_camera_inspects_nothing(tmp_path, from_mm, blind):
    scene = Scene()
    scene.strew(60, 500, 40)
    scene.spoil = lambda frame, raw: blind(raw) if frame.belt_mm >= from_mm else raw
    [(low_mm, high_mm)] = scene.decide(tmp_path, np.arange(0, 600, 7)).uninspected_mm
    assert low_mm <= from_mm + 48 and high_mm > 600


def test_an_overexposed_view_inspects_nothing(tmp_path):
    scene = Scene(belt_rgb=(230, 230, 230))
    scene.spoil = lambda frame, raw: raw if frame.belt_mm < 200 else raw // 64 + 252 - raw % 2
    assert scene.decide(tmp_path, np.arange(0, 600, 7)).uninspected_mm[0][0] < 250


def test_the_line_sees_again_after_the_light_dips(tmp_path):
    scene = Scene()
    scene.strew(60, 700, 60)
    scene.spoil = lambda frame, raw: cv2.convertScaleAbs(raw, alpha=0.7 if 200 < frame.belt_mm < 320 else 1)
    assert not scene.decide(tmp_path, np.arange(0, 800, 7)).uninspected_mm and not scene.not_once
