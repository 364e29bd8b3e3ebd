"""The operator's figures: by hand, and against the line's own vision."""

import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from sorter.config.recipe import Routes
from sorter.core.errors import InputError
from sorter.core.images import write_image
from sorter.engine.findings import Detections
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.training.dataset.cutouts import paste, turn
from sorter.training.dataset.photos import Photo, Scene
from sorter.training.evaluate.matching import LabelMatch, PhotoInspector, match_labels
from sorter.training.evaluate.mistakes import find_mistakes
from sorter.training.evaluate.routing import choose_routes
from sorter.training.evaluate.sorting import SortingScore, confusion, curve, sort, suggest, verdict_on
from sorter.training.evaluate.speeds import MotionBlur, evaluate_sorting
from tests.grade.recipes import routes_of, seed
from tests.lines import make_line
from tests.vision import scenes

ROUTES = Routes(("yellow", "white", "mould", "stone"), (None, None, "reject", "stones"), "reject", "reject", 0.75)
YELLOW, WHITE, MOULD, STONE = range(4)
STILL = MotionBlur([], 1000, 0.2, False)


def seen(label, *findings):
    return LabelMatch(None, label, [], list(findings), False)


def photo(*classes):
    return Photo(Path(), np.zeros((len(classes), 4)), np.array(classes))


@pytest.fixture(scope="module")
def model():
    return load_model("drawn-corn")


ITEMS = [
    seen(YELLOW, (0.9, 0, 0, 0)),
    seen(YELLOW, (0.4, 0.5, 0, 0)),  # Doubt between two classes that both ride on.
    seen(YELLOW, (0.6, 0, 0.3, 0)),
    seen(WHITE),
    seen(MOULD),
    seen(MOULD, (0.8, 0, 0.1, 0)),
    seen(MOULD, (0.92, 0, 0, 0)),
    seen(STONE, (0, 0, 0, 0.6)),
    seen(None, (0, 0, 0.9, 0)),
]


def test_an_item_with_no_name_or_an_unsure_one_is_rejected():
    assert sort(ITEMS, ROUTES) == SortingScore(
        0.75, 8, graded_right=3, defects=4, defects_removed=2, good=4, good_lost=2
    )


def test_a_recipe_may_let_unknown_items_ride():
    outcome = sort(ITEMS, replace(ROUTES, unknown=None))
    assert (outcome.defects_removed, outcome.good_lost) == (0, 0)


def test_a_higher_confidence_removes_more_of_both():
    steps = {
        each.confidence: (each.defects_removed, each.good_lost)
        for each in curve(ITEMS, replace(ROUTES, confidence=0.81))
    }
    assert [steps[each] for each in (0.05, 0.6, 0.65, 0.8, 0.81, 0.95)] == [
        (2, 1),
        (2, 1),
        (2, 2),
        (2, 2),
        (3, 2),
        (4, 4),
    ]


def test_the_suggestion_moves_the_confidence_no_further_than_pays():
    good, defect = seen(YELLOW, (0.92, 0, 0, 0)), seen(MOULD, (0.82, 0, 0, 0))
    outcomes = curve([good, defect], ROUTES)
    assert [suggest(outcomes, now).confidence for now in (0.5, 0.9, 0.99)] == [0.85, 0.9, 0.9]
    assert suggest(curve([good], ROUTES), 0.75) is None and suggest(curve([defect], ROUTES), 0.75) is None


def test_the_confusion_matrix_has_room_for_no_name_and_no_label():
    assert confusion(ITEMS, 4) == [[2, 1, 0, 0, 0], [0, 0, 0, 0, 1], [2, 0, 0, 0, 1], [0, 0, 0, 1, 0], [0, 0, 1, 0, 0]]


def test_the_surest_mistakes_come_first():
    assert {each.kind: [mistake.reason for mistake in each.worst] for each in find_mistakes(ITEMS, ROUTES)} == {
        "defect passed": ["yellow 0.92", "yellow 0.80"],
        "good lost": ["unknown object", "not sure: yellow 0.60"],
        "wrong outlet": ["not sure: stone 0.60"],
        "nothing labelled": ["mould 0.90"],
    }


def paired(labels, findings):
    table, found = np.array(labels), np.array(findings, float)
    scene = Scene(np.zeros((200, 200, 3)), table[:, :4].astype(float), table[:, 4])
    return list(match_labels(None, scene, Detections(found[:, :4], 0.9 * np.eye(4)[found[:, 4].astype(int)])))


def test_a_defect_inside_its_neighbours_box_is_not_counted_as_removed():
    sightings = paired([(10, 10, 70, 70, YELLOW), (60, 30, 80, 50, MOULD)], [(10, 10, 80, 70, YELLOW)])
    assert sort(sightings, ROUTES).defects_removed == 0


def test_a_second_finding_on_a_good_item_loses_it():
    findings = [(10, 10, 70, 70, YELLOW), (50, 50, 80, 80, MOULD), (0, 150, 40, 190, STONE)]
    stray, item = paired([(10, 10, 70, 70, YELLOW)], findings)
    assert verdict_on(item, ROUTES).outlet == "reject" and not item.cut
    assert stray.label is None and stray.cut


def test_a_sliver_of_a_neighbour_at_the_edge_does_not_grade_the_item():
    sliver, item = paired([(0, 10, 90, 70, YELLOW)], [(20, 10, 90, 70, YELLOW), (-2, 20, 18, 60, MOULD)])
    assert verdict_on(item, ROUTES).outlet is None and sliver.label is None


def test_items_get_the_verdicts_that_a_line_gives_them(model, tmp_path):
    """Out of focus, so that some are doubtful and get their second looks."""
    belt = scenes.Scene()
    belt.strew(-38, 38, 30)
    belt.put(scenes.lump(9, 9), 0, 64)
    belt.convert("RGB8", "down")
    sharp, shown = belt.spoil, {}
    belt.spoil = lambda frame, raw: shown.setdefault("rgb", cv2.GaussianBlur(sharp(frame, raw), (0, 0), 4.5))
    belt.decide(tmp_path, [0], vision={"mode": "whole"}, camera={"pixel_format": "RGB8"})
    routes, _ = choose_routes(model, [], None, None)
    centres = np.array([(piece.across_mm * 5, 240 - piece.belt_mm * 5) for piece in belt.pieces])
    scene = Scene(shown["rgb"], np.hstack([centres - 20, centres + 20]), np.zeros(len(centres), int))
    found = PhotoInspector(OnnxRuntimeEngine(model)).inspect(scene.image)
    ours = [verdict_on(each, routes)[1:3] for each in match_labels(None, scene, found)]
    for (outlet, reason), [verdict] in zip(ours, belt.verdicts, strict=True):
        (words, *score), (line_words, *line_score) = (re.split(r" (?=\d)", each) for each in (reason, verdict.reason))
        assert (outlet, words) == (verdict.outlet, line_words)
        # Their patches have other neighbours on the canvas.
        assert list(map(float, score)) == pytest.approx(list(map(float, line_score)), abs=0.05)
    assert ("reject", "unknown object") in ours and any(reason.startswith("not sure") for _, reason in ours)


def study_of(model, folder, *seeds_px, motion=STILL):
    """A photograph for each tuple of left edges, with a cracked seed at each."""
    rgba, photos = turn(scenes.seeds()[5].rgba, 0), []
    for number, lefts in enumerate(seeds_px):
        image = np.full((128, 256, 3), 135, np.uint8)
        for left in lefts:
            paste(image, rgba, left, 30)
        write_image(path := folder / f"{number}.png", image)
        boxes = np.array([(left, 30, left + rgba.shape[1], 30 + rgba.shape[0]) for left in lefts]) / ([256, 128] * 2)
        photos.append(Photo(path, boxes.clip(0, 1), np.full(len(lefts), 5)))
    return evaluate_sorting(
        OnnxRuntimeEngine(model), photos, "valid", choose_routes(model, photos, None, None)[0], motion
    )


def test_an_item_that_the_edge_cuts_is_graded_only_in_photographs_of_single_items(model, tmp_path):
    tiles, crops = study_of(model, tmp_path, (-20, 100)), study_of(model, tmp_path, (0,), (100,))
    assert (tiles.outcome.items, tiles.outcome_with_cut.items, crops.outcome.items) == (1, 2, 2)


def test_speed_blurs_the_photographs_along_the_belt(model, tmp_path):
    motion = MotionBlur([8000, 100], 2000, 0.4, False)
    down, sideways = (
        study_of(model, tmp_path, (100,), motion=replace(motion, sideways=each)) for each in (False, True)
    )
    assert [each.blur_px for each in down.speeds] == pytest.approx([0, 0.5, 40])
    assert [each.map50 for each in down.speeds[:2]] == [1, 1] and down.speeds[2].map50_95 < down.speeds[
        0
    ].map50_95 - 0.2
    assert sideways.speeds[2] != down.speeds[2]


def test_without_a_recipe_a_class_called_good_or_else_the_commonest_is_the_product(model, tmp_path):
    def accepted(*names):
        routes, recipe = choose_routes(
            replace(model, path=tmp_path / "m.onnx", names=names), [photo(0, 0, 1)], None, None
        )
        assert recipe is None and routes.unknown == "reject"
        return [name for name, outlet in zip(names, routes.outlets, strict=True) if not outlet]

    assert accepted("bad", "Good") == ["Good"] and accepted("broken", "whole") == ["broken"]


def test_a_recipe_brings_its_confidence_and_outlets_and_a_line_checks_them(model, tmp_path):
    model, recipe = replace(model, names=("a", "b", "c")), tmp_path / "mine.toml"
    recipe.write_text('model = "m"\nconfidence = 0.6\n[classes]\nA = "Accept"\nb = "feed"\nc = "stones"\n')
    expected = Routes(model.names, (None, "feed", "stones"), "reject", "reject", 0.6, (0, 1, 2))
    assert choose_routes(model, [], recipe, None) == (expected, recipe)
    with pytest.raises(InputError, match=r'mine.toml:5: .* no outlet "feed"'):
        choose_routes(model, [], recipe, make_line(tmp_path))


def test_a_misspelt_accept_is_not_taken_for_an_outlet(model, tmp_path):
    (recipe := tmp_path / "mine.toml").write_text('model = "m"\n[classes]\na = "acept"\nb = "reject"\n')
    with pytest.raises(InputError, match=r'mine.toml:3: .* Did you mean "accept"'):
        choose_routes(replace(model, names=("a", "b")), [], recipe, None)


def test_an_evaluation_on_photographs_leaves_out_rules_on_measures():
    routes = routes_of('[[rule]]\nmeasure = "long_mm"\nbelow = 5\noutlet = "reject"')
    assert verdict_on(SimpleNamespace(findings=[seed(white=0.9).scores]), routes).outlet is None
