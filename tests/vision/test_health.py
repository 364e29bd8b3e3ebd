"""What vision says of the light, the lens and the belt, and what it then vouches for."""

import cv2
import numpy as np
import pytest

from sorter.camera.frames import Frame
from sorter.camera.recording import Recording
from sorter.core import alarms
from sorter.core.items import NotInspected
from sorter.pipeline.product import load_product
from sorter.recording.replay import replay
from sorter.training.dataset.texture import mottle
from sorter.vision.belt.inspector import BeltInspector
from sorter.vision.troubles import Troubles
from sorter.vision.view.belt_texture import SHIFT_PX
from tests.lines import make_line
from tests.vision.scenes import Scene, lump

LIVE = {"camera": {"source": "virtual"}}
BLACK = (30, 30, 34)
SHAPE = (480, 640)
NOISE = np.random.default_rng(0).normal(0, 2, 2 * SHAPE[0] * SHAPE[1])


def noisy(level, frame):
    noise = NOISE[frame.number * 1009 :][: SHAPE[0] * SHAPE[1]].reshape(SHAPE)
    return (level + noise).round().clip(0, 255).astype(np.uint8)


def carpet(scene, from_mm, to_mm, pitch_mm, name=None):
    for belt_mm in np.arange(from_mm, to_mm, pitch_mm):
        for across_mm in np.arange(5, 128, pitch_mm):
            scene.seed(belt_mm, across_mm, name)


def codes(outcome):
    return {
        row.code for row in alarms.TABLE if any(text.endswith(f"{row.cause} {row.step}") for text in outcome.warnings)
    }


def passed_unseen(scene):
    return [
        piece
        for piece, verdicts in zip(scene.pieces, scene.verdicts, strict=True)
        if not verdicts and not any(low - 3 < piece.belt_mm < high + 3 for low, high in scene.outcome.uninspected_mm)
    ]


def warned(scene, folder, positions_mm):
    """The codes of the warnings that stand after each frame, by its position."""
    config, scene.positions_mm = make_line(folder, **LIVE), positions_mm
    inspector, standing = BeltInspector(config, scene, load_product(config).engine), {}
    for frame in scene.frames():
        assert not any(isinstance(result, NotInspected) for result in inspector.offer(frame))
        standing[frame.belt_mm] = [alarm.code for alarm in inspector.warnings]
    return standing


@pytest.mark.parametrize("pitch_mm", [None, 34, 12], ids=["empty", "5 %", "40 %"])
def test_a_healthy_line_raises_nothing(tmp_path, pitch_mm):
    scene = Scene(lap_mm=1500)
    if pitch_mm:
        carpet(scene, -40, 1100, pitch_mm)
    outcome = scene.decide(tmp_path, np.arange(0, 1200, 7), **LIVE)
    assert not outcome.warnings and not outcome.uninspected_mm


@pytest.mark.parametrize("tables", [LIVE, {}], ids=["live", "stored"])
@pytest.mark.parametrize(("level", "code"), [(0, "dark-view"), (128, "nothing-moves"), (205, "nothing-moves")])
def test_a_covered_lens_vouches_for_nothing_until_it_is_uncovered(tmp_path, tables, level, code):
    scene = Scene()
    scene.strew(60, 900, 90)
    scene.spoil = lambda frame, raw: noisy(level, frame) if 300 < frame.belt_mm < 600 else raw
    outcome = scene.decide(tmp_path, np.arange(0, 1000, 7), **tables)
    [(from_mm, to_mm)] = outcome.uninspected_mm
    assert from_mm > 200 and to_mm < 600 and not passed_unseen(scene) and code in codes(outcome)


@pytest.mark.parametrize("level", [20, 128])
def test_a_live_view_that_is_blind_from_the_start_vouches_for_nothing(tmp_path, level):
    scene = Scene()
    scene.spoil = lambda frame, raw: noisy(level, frame)
    outcome = scene.decide(tmp_path, np.arange(0, 300, 10), **LIVE)
    assert outcome.uninspected_mm == [(-48, 338)] and codes(outcome) == {"nothing-moves"}


@pytest.mark.parametrize("from_mm", [0, 300])
def test_a_cloth_over_the_window_has_grain_but_it_does_not_move(tmp_path, from_mm):
    scene, cloth = Scene(), 128 + 1.5 * mottle(np.random.default_rng(1), *SHAPE, 30)
    scene.spoil = lambda frame, raw: noisy(cloth, frame) if frame.belt_mm >= from_mm else raw
    [(low_mm, high_mm)] = scene.decide(tmp_path, np.arange(0, 600, 5), **LIVE).uninspected_mm
    assert low_mm <= from_mm + 48 + SHIFT_PX * 0.2 and high_mm > 600


def test_a_lamp_that_fails_over_a_black_belt_is_noticed(tmp_path):
    """The sensor's black level keeps the picture nearly as bright as the belt was."""
    scene = Scene(belt_rgb=(14, 14, 14))
    scene.strew(-30, 600, 120)
    scene.spoil = lambda frame, raw: noisy(12, frame) if frame.belt_mm > 300 else raw
    outcome = scene.decide(tmp_path, np.arange(0, 700, 7), **LIVE)
    assert outcome.uninspected_mm[0][0] > 200 and not passed_unseen(scene) and codes(outcome) == {"nothing-moves"}


@pytest.mark.parametrize("tables", [LIVE, {}], ids=["live", "stored"])
@pytest.mark.parametrize("light", [0.15, 0.25])
def test_nothing_is_accepted_in_a_view_that_is_dim_from_the_start(tmp_path, tables, light):
    scene = Scene()
    scene.strew(60, 500, 60)
    scene.spoil = lambda frame, raw: cv2.convertScaleAbs(raw, alpha=light)
    outcome = scene.decide(tmp_path, np.arange(0, 600, 7), **tables)
    assert "dark-view" in codes(outcome) and not passed_unseen(scene)
    assert all(verdict.outlet for verdict in outcome.verdicts)


def test_a_dark_item_alone_on_a_lit_black_belt_is_only_an_item(tmp_path):
    scene = Scene(belt_rgb=BLACK)
    scene.strew(60, 200, 20)
    scene.put(lump(9, 9, (55, 45, 20)), 450, 60)
    outcome = scene.decide(tmp_path, np.arange(0, 600, 7))
    assert not outcome.warnings and not outcome.uninspected_mm and not scene.not_once


@pytest.mark.parametrize("tables", [{}, LIVE | {"vision": {"plain_belt": True}}], ids=["stored", "declared"])
@pytest.mark.parametrize("belt", ["flat", "noise", "same noise", "same mottle"])
def test_a_plain_or_drawn_belt_is_healthy(tmp_path, tables, belt):
    scene, pattern = Scene(), 128 + 2 * mottle(np.random.default_rng(1), *SHAPE, 30)
    scene.spoil = lambda frame, raw: {
        "flat": np.full_like(raw, 128),
        "noise": noisy(128, frame),
        "same noise": noisy(128, Frame(0, 0)),
        "same mottle": noisy(pattern, frame),
    }[belt]
    outcome = scene.decide(tmp_path, np.arange(0, 400, 40), **tables)
    assert not outcome.warnings and not outcome.uninspected_mm


@pytest.mark.parametrize("shows", ["product", "nothing", "a row of twins"])
def test_a_recording_that_repeats_a_frame_is_frozen_if_its_product_should_have_moved(tmp_path, shows):
    scene = Scene()
    if shows == "product":
        scene.strew(60, 600, 60)
    for belt_mm in range(100, 600, 20) if shows == "a row of twins" else ():
        scene.seed(belt_mm, 60, "yellow-dent")
    scene.positions_mm, rows = np.arange(0, 600, 20), ["file,time_s,belt_mm"]
    for frame in scene.frames():
        if frame.belt_mm <= 200:
            raw = scene.pixels(frame)
        cv2.imwrite(str(tmp_path / f"{frame.number}.bmp"), raw)
        rows.append(f"{frame.number}.bmp,0,{frame.belt_mm}")
    (tmp_path / "frames.csv").write_text("\n".join(rows))
    config = make_line(tmp_path)
    outcome = replay(config, load_product(config), Recording(tmp_path, config.camera))
    if shows == "product":
        assert codes(outcome) == {"camera-frozen"} and outcome.uninspected_mm[0][0] <= 248
    else:
        assert not outcome.warnings and not outcome.uninspected_mm


@pytest.mark.parametrize("name", ["yellow-dent", "white-waxy"])
@pytest.mark.parametrize(("pitch_mm", "known_empty"), [(8.5, 0), (8.5, 2), (6, 0)])
def test_a_carpet_of_like_items_at_start_is_not_learned_as_belt(tmp_path, name, pitch_mm, known_empty):
    scene = Scene()
    scene.known_empty = known_empty
    carpet(scene, -55, 110, pitch_mm, name)
    scene.strew(200, 400, 20)
    outcome = scene.decide(tmp_path, np.arange(0, 500, 7), **LIVE)
    assert outcome.uninspected_mm[0][0] == -48 and "covered-view" in codes(outcome)
    assert all(len(each) == 1 for each in scene.verdicts[-20:])


@pytest.mark.parametrize("reaches_mm", [25, 55])
def test_a_sheet_in_view_at_start_does_not_stay_the_belt(tmp_path, reaches_mm):
    scene = Scene()
    scene.mark(np.full((round(5 * (60 + reaches_mm)), 700, 4), (200, 170, 60, 255), np.uint8), reaches_mm / 2 - 30, 64)
    scene.strew(250, 450, 20)
    outcome = scene.decide(tmp_path, np.arange(0, 550, 7), **LIVE)
    assert outcome.uninspected_mm[0][0] == -48 and outcome.uninspected_mm[-1][1] < 240
    assert all(len(each) == 1 for each in scene.verdicts) and len(scene.wrong) <= 1


def test_light_that_fades_too_slowly_for_any_one_look_warns_until_it_is_back(tmp_path):
    scene = Scene()
    scene.spoil = lambda frame, raw: cv2.convertScaleAbs(raw, alpha=1 - frame.belt_mm % 9000 / 30_000)
    standing = warned(scene, tmp_path, np.arange(0, 9500, 60))
    assert (standing[4800], standing[8400], standing[9480]) == ([], ["light-drift"], [])


def test_a_change_of_the_lights_colour_is_drift_too(tmp_path):
    def bluer(frame, raw):
        raw[1::2, 1::2] = raw[1::2, 1::2] * (1 + frame.belt_mm / 80_000)
        return raw

    scene = Scene(width_px=320, height_px=240)
    scene.spoil = bluer
    outcome = scene.decide(tmp_path, np.arange(0, 24_000, 40))
    assert any("The blue light is at 130 %" in text for text in outcome.warnings)


def test_a_spotted_belt_warns_until_it_is_cleaned(tmp_path):
    scene, rng = Scene(), np.random.default_rng(0)
    for belt_mm in range(100, 2000, 40):
        scene.mark(lump(5, 7, (100, 98, 92)), belt_mm, rng.uniform(10, 118))
    standing = warned(scene, tmp_path, np.arange(0, 5500, 60))
    assert (standing[300], standing[1980], standing[5460]) == ([], ["dirty-belt"], [])


def test_a_smear_that_stays_in_view_warns_until_it_is_wiped(tmp_path):
    scene = Scene()
    scene.spoil = lambda frame, raw: cv2.circle(raw, (400, 200), 20, 40, -1) if 200 < frame.belt_mm < 4200 else raw
    standing = warned(scene, tmp_path, np.arange(0, 4500, 60))
    assert (standing[360], standing[1500], standing[4140], standing[4440]) == ([], *[["smeared-window"]] * 2, [])


def test_a_film_that_builds_up_on_one_side_is_dirt(tmp_path):
    def filmed(frame, raw):
        raw[:, :100] = raw[:, :100] * (1 - frame.belt_mm / 60_000)
        return raw

    scene = Scene(width_px=320, height_px=240)
    scene.spoil = filmed
    outcome = scene.decide(tmp_path, np.arange(0, 12_000, 40))
    assert codes(outcome) == {"dirty-belt"} and "shade" in outcome.warnings[0] and not outcome.verdicts


def test_a_camera_is_silent_only_if_the_belt_moves(tmp_path):
    config = make_line(tmp_path)
    inspector = BeltInspector(config, Scene(), load_product(config).engine)
    assert not [result for belt_mm in (5000, 5000, 5100) for result in inspector.belt_at(belt_mm)]
    assert list(inspector.belt_at(5200)) == [NotInspected(alarms.CAMERA_SILENT)]


def test_a_trouble_ends_with_its_cause_and_not_with_time():
    troubles, gone = Troubles(), alarms.CAMERA_GONE(why="unplugged")
    for alarm in (alarms.DARK_VIEW, gone, alarms.CAMERA_SILENT):
        troubles.met(alarm, 0)
    assert troubles.at(1000) == [alarms.DARK_VIEW, gone]
    troubles.frame_came()
    assert troubles.at(1000) == [alarms.DARK_VIEW]
    troubles.met(alarms.BRIGHT_VIEW, 1000)
    troubles.inspected()
    assert (troubles.at(1001), troubles.at(1010)) == ([alarms.BRIGHT_VIEW], [])


def test_items_that_the_sides_of_the_view_cut_do_not_fail_an_audit(tmp_path):
    scene = Scene()
    for step, belt_mm in enumerate(range(-40, 900, 11)):
        scene.seed(belt_mm, step % 4 - 2)
        scene.seed(belt_mm, 130 - step % 4)
    assert not scene.decide(tmp_path, np.arange(0, 900, 30), vision={"audit_every_mm": 100}).warnings


@pytest.mark.parametrize(
    "blind",
    [lambda frame, raw: noisy(120, frame), lambda frame, raw: noisy(200, frame), lambda frame, raw: raw // 5],
    ids=["grey cover", "white cover", "lamp off"],
)
def test_a_line_that_was_blind_from_the_start_sees_once_the_cause_has_gone(tmp_path, blind):
    scene = Scene()
    scene.strew(60, 300, 30)
    scene.strew(500, 700, 30)
    scene.spoil = lambda frame, raw: blind(frame, raw) if frame.belt_mm < 350 else raw
    outcome = scene.decide(tmp_path, np.arange(0, 800, 10), **LIVE)
    assert outcome.uninspected_mm[-1][1] < 490 and not passed_unseen(scene) and not scene.phantoms
    for piece, verdicts in zip(scene.pieces[30:], scene.verdicts[30:], strict=True):
        assert [verdict.outlet for verdict in verdicts] == [piece.belongs_in]


def test_belt_between_two_frames_is_reported_as_lost(tmp_path):
    outcome = Scene().decide(tmp_path, [0, 50, 100, 236, 286])
    assert outcome.uninspected_mm == [(148, 188)] and "40 mm of belt are in no frame" in outcome.warnings[0]
