"""Recipes with no model, rules on measures, and models of another scale."""

import cv2
import numpy as np
import onnx
import pytest

from sorter.camera.frames import Format
from sorter.commission.doctor.engine import open_product
from sorter.core.errors import InputError
from sorter.engine.shipped import shipped_models
from sorter.grade.library import Library
from sorter.pipeline.product import route_choice
from sorter.training.dataset.cutouts import turn
from sorter.vision.outlines.measures import measure
from tests.lines import make_line
from tests.vision.scenes import Scene, lump

BROKEN = '[[rule]]\nmeasure = "long_mm"\nbelow = 11\noutlet = "reject"\n'
CLASSES = (shipped_models()["drawn-corn"] / "recipe.toml").read_text().partition("[classes]")[2]


def decide(scene, folder, recipe, positions_mm, **tables):
    (folder / "own.toml").write_text(recipe)
    return scene.decide(folder, positions_mm, line={"recipe": "own.toml"}, **tables)


def test_a_rule_on_length_holds_however_an_item_lies(tmp_path):
    scene = Scene()
    for number, angle in enumerate(np.linspace(0, np.pi, 24)):
        length_mm, outlet = (12, None) if number % 2 else (10, "reject")
        scene.put(turn(lump(4, length_mm, (230, 225, 210)), angle, np.eye(2)), 100 + 20 * number, 60, outlet)
    outcome = decide(scene, tmp_path, f'model = "none"\n{BROKEN}', np.arange(0, 700, 7))
    assert not scene.not_once and not scene.wrong and {each.label for each in outcome.verdicts} == {"clean", "long_mm"}
    measures = outcome.record(outcome.verdicts[7])["measures"]
    assert [measures[name] for name in ("long_mm", "short_mm", "area_mm2", "aspect", "red")] == pytest.approx(
        [12, 4, np.pi * 12, 3, 222], rel=0.07
    )


def test_with_no_model_items_that_touch_are_split_and_a_clump_is_ejected_whole(tmp_path):
    scene, egg = Scene(), lump(10, 12, (210, 150, 60))
    for along_mm, aside_mm in ((0, 0), (0, 10), (11.5, 5), (60, 0), (72, 0)):
        scene.put(egg, 120 + along_mm, 50 + aside_mm, None)
    for angle in (0.3, 1.6):
        scene.mark(turn(lump(5, 28, (210, 150, 60)), angle, np.eye(2)), 280, 60)
    decide(scene, tmp_path, 'model = "None"', np.arange(0, 400, 7))
    assert [len(each) for each in scene.verdicts] == [1] * 5 and not scene.wrong
    assert [(each.outlet, each.label, each.seen_whole) for each in scene.phantoms] == [("reject", "clump", False)]


def test_specks_are_counted_and_get_no_verdict(tmp_path):
    scene = Scene()
    for number in range(20):
        scene.mark(lump(1.8, 1.8, (230, 200, 120)), 100 + 17 * number, 10 + 5 * number)
    outcome = decide(scene, tmp_path, 'model = "none"', np.arange(0, 550, 7))
    assert not outcome.verdicts and outcome.set_aside == {"specks": 20}


def test_a_rule_on_a_measure_works_beside_a_model(tmp_path):
    scene = Scene()
    for number, name in enumerate(["yellow-dent", "mouldy"] * 4):
        scene.seed(100 + 30 * number, 60, name)
    recipe = 'model = "drawn-corn"\n[classes]' + CLASSES + '\n[[rule]]\nmeasure = "area_mm2"\nabove = 5\nbelow = {}\n'
    for below, outlets in ((10, [None, "reject"]), (500, ["reject", "reject"])):
        outcome = decide(scene, tmp_path, recipe.format(below) + 'outlet = "reject"', np.arange(0, 450, 7))
        assert [each.outlet for each in outcome.verdicts] == outlets * 4


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ('measure = "long_mm"', "needs a limit"),
        ("below = 3", "need a measure"),
        ('measure = "aspect"\nabove = 3\nbelow = 2', "nothing lies between"),
        ('measure = "lenght"\nbelow = 2', "long_mm"),
        ('classes = "rot"', 'no classes with model = "none"'),
    ],
)
def test_a_rule_that_cannot_match_is_refused(tmp_path, rule, words):
    with pytest.raises(InputError, match=words):
        decide(Scene(), tmp_path, f'model = "none"\n[[rule]]\noutlet = "reject"\n{rule}', [0])


def enlarged(scene, zoom):
    def spoil(frame, raw):
        return cv2.resize(cv2.cvtColor(raw, cv2.COLOR_BayerRGGB2RGB), None, fx=zoom, fy=zoom)

    scene.format, scene.spoil = Format("RGB8", round(640 * zoom), round(480 * zoom)), spoil


def without_scale(folder, **metadata):
    model = onnx.load(shipped_models()["drawn-corn"] / "float.onnx")
    entries = {entry.key: entry.value for entry in model.metadata_props if entry.key != "mm_per_px"}
    onnx.helper.set_model_props(model, entries | metadata)
    onnx.save(model, folder / "other.onnx")


@pytest.mark.parametrize("stated", ["in the model", "in the recipe", "by its size"])
def test_patches_are_brought_to_the_models_scale(tmp_path, stated):
    scene = Scene()
    scene.strew(60, 250, 20)
    enlarged(scene, 3)
    without_scale(tmp_path, **({"resize": "letterbox", "imgsz": "[640, 640]"} if stated == "by its size" else {}))
    top = 'model = "drawn-corn"' if stated == "in the model" else 'model = "other.onnx"'
    top += "\nmodel_mm_per_px = 0.2" * (stated == "in the recipe")
    decide(scene, tmp_path, f"{top}\n[classes]{CLASSES}", np.arange(0, 350, 40), camera={"mm_per_px": 0.2 / 3})
    assert not scene.not_once and not scene.wrong


def test_a_camera_far_too_coarse_for_its_model_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"made for 0.2 mm a pixel, and the camera gives 1.5"):
        Scene().decide(tmp_path, [0], camera={"mm_per_px": 1.5})


def test_doctor_opens_a_recipe_with_no_model(tmp_path):
    (tmp_path / "own.toml").write_text('model = "none"\n')
    config = make_line(tmp_path, line={"recipe": "own.toml"})
    assert not open_product(*route_choice(config, Library(config).chosen())).engine.model.names


def test_a_stick_has_its_own_width_at_any_angle():
    sticks = [cv2.boxPoints(((500, 500), (500, 25), angle)) for angle in range(0, 90, 7)]
    for each in (measure(stick, (0, 0, 0), 0.2) for stick in sticks):
        assert (each.long_mm, each.short_mm, each.area_mm2) == pytest.approx((100.1, 5, 500), rel=0.003)
