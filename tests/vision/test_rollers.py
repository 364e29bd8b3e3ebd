from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest

from sorter.core.items import Finding, Inspected, NotInspected
from sorter.engine.findings import Detections
from sorter.engine.shipped import shipped_models
from sorter.grade.grader import grade
from sorter.grade.library import Library
from sorter.pipeline.product import load_product, route_choice
from sorter.recording.replay import replay
from sorter.vision.carriers.detector import Spot
from sorter.vision.carriers.track import merge
from sorter.vision.evidence.packer import Packer
from sorter.vision.inspector import open_inspector
from tests.carriers import Film, carrier_line, damage, is_ejected, is_purged, piece, product, pulses, sort, verdict_on

GATES = {"rot": "reject", "scab": "juice", "blotch": "second"}
BY_DISTANCE = [
    {"name": name, "first_coil": 2 * n, "pitches": None, "distance_mm": 600, "stroke_ms": None, "reach_mm": None}
    for n, name in enumerate(GATES.values())
]


@pytest.fixture
def config(tmp_path):
    return carrier_line(tmp_path, "rollers")


def apple(*arguments, **options):
    return piece("rollers", *arguments, **options)


def graded(**options):
    """Every grade in both lanes, with empty cups among them."""
    names = [None, "rot", "scab", "blotch"] * 3
    places = [(3 + n // 2 + n // 4, n % 2) for n in range(len(names))]
    return [
        (apple(cup, *[(name, 45)] * bool(name), lane=lane, **options), GATES.get(name))
        for (cup, lane), name in zip(places, names[1:] + names[:1], strict=True)
    ]


@pytest.mark.parametrize("one_view", [False, True])
def test_each_fruit_gets_one_verdict_and_the_gate_of_its_defect(config, one_view):
    apples = graded(one_view=one_view)
    outcome = sort(config, Film("rollers", [each for each, _ in apples], pulses("rollers", 0, 13)))
    assert [verdict_on(outcome, each).outlet for each, _ in apples] == [gate for _, gate in apples]
    assert len(outcome.verdicts) == len(apples) and not any(is_purged(outcome, each) for each, _ in apples)


def test_frames_need_not_come_with_the_cups_nor_the_pitch_be_known(tmp_path):
    config = carrier_line(
        tmp_path, "rollers", camera={"trigger": None}, carriers={"pitch_mm": None, "views": None}, outlet=BY_DISTANCE
    )
    apples = graded()
    outcome = sort(config, Film("rollers", [each for each, _ in apples], np.arange(0, 1400, 61.0), empty=1))
    assert [verdict_on(outcome, each).outlet for each, _ in apples] == [gate for _, gate in apples]
    assert len(outcome.verdicts) == len(apples)


def test_a_defect_counts_once_however_many_views_show_it(config):
    film = Film("rollers", [apple(3 + n, ("rot", 60)) for n in range(8)], pulses("rollers", 0, 13))
    inspector, rot = open_inspector(config, film, product(config).engine), product(config).routes.names.index("rot")
    items = [item for frame in film.frames() for each in inspector.offer(frame) for item in each.items]
    assert [sum(f.class_index == rot and f.score > 0.5 for f in item.findings) for item in items] == [1] * 8


@pytest.mark.parametrize("how", ["missed", "damaged"])
def test_too_few_views_is_could_not_look_even_if_a_pulse_bounces(config, how):
    apples, at_mm = [apple(n) for n in range(2, 11)], pulses("rollers", 0, 12)
    at_mm.insert(6, at_mm[5] + 4)
    film = (
        Film("rollers", apples, at_mm[:7] + at_mm[8:]) if how == "missed" else Film("rollers", apples, at_mm, damage(7))
    )
    unseen = "could not look: 4 of 5 views"
    verdicts = sort(config, film).verdicts
    assert [(each.reason == unseen, each.outlet) for each in verdicts] == [
        (True, "reject") if 4 <= n <= 8 else (False, None) for n in range(2, 11)
    ]


@pytest.mark.parametrize(("along_mm", "aside_mm"), [(21, 8), (24, 0)])
def test_two_fruit_in_a_cup_are_rejected_as_one(config, along_mm, aside_mm):
    pair = [apple(4, along_mm=side * along_mm, aside_mm=side * aside_mm, seed=7 + side) for side in (-1, 1)]
    outcome = sort(config, Film("rollers", [apple(2), *pair, apple(6)], pulses("rollers", 0, 9)))
    assert [each.outlet for each in outcome.verdicts] == [None, "reject", None]
    assert outcome.verdicts[1].reason == "two items together" and outcome.verdicts[1].seen_whole


@pytest.mark.parametrize("count", [2, 9, 12])
def test_a_row_of_touching_fruit_is_ejected_to_its_very_end(config, count):
    row = [apple(3, along_mm=60 * n, seed=n) for n in range(count)]
    outcome = sort(config, Film("rollers", row, pulses("rollers", 0, 14)))
    assert all(is_ejected(outcome, each) for each in row) and not any(each.seen_whole for each in outcome.verdicts)


def test_a_lamp_that_fails_over_black_rollers_is_not_taken_for_empty_cups(config):
    film = Film("rollers", [], pulses("rollers", 0, 12), lambda frame, raw: frame.number > 2 and raw.fill(2))
    outcome = sort(config, film)
    assert all(is_purged(outcome, apple(n)) for n in range(5, 13)) and "dark" in outcome.warnings[0]


def test_a_fruit_is_reported_before_its_gate_when_the_camera_falls_silent(config):
    fruit = apple(4)
    film = Film("rollers", [fruit], pulses("rollers", 0, 3))
    inspector = open_inspector(config, film, product(config).engine)
    looked = [each for frame in film.frames() for each in inspector.offer(frame)]
    assert max(each.to_mm for each in looked) < fruit.belt_mm - 25 and not any(each.items for each in looked)
    stretch, silence = inspector.belt_at(fruit.belt_mm + config.outlets[0].distance_mm - 130)
    assert isinstance(stretch, Inspected) and stretch.items[0].doubt == "could not look: 2 of 5 views"
    assert isinstance(silence, NotInspected) and silence.alarm.code == "camera-silent"


def spot(class_index, aside_mm, facing, score=0.9, size_mm=10):
    return Spot(Finding(class_index, score, size_mm * facing, size_mm), aside_mm, facing)


@pytest.mark.parametrize(
    ("views", "classes"),
    [
        pytest.param([[spot(0, 5, 0.4)], [spot(0, 6, 1)], [spot(0, 5, 0.4)], [], []], [0], id="one, in three views"),
        pytest.param([[spot(0, 5, 0.8)], [], [], [], [spot(0, 5, 0.7)]], [0], id="one, first and last"),
        pytest.param([[spot(0, 5, 1)], [], [spot(0, 5, 1)], [], []], [0, 0], id="two, on opposite sides"),
        pytest.param([[spot(0, -15, 0.9)], [spot(0, 15, 0.9)], [], [], []], [0, 0], id="two, far aside"),
        pytest.param([[spot(0, 0, 0.9), spot(0, 1, 0.7)], [], []], [0, 0], id="two, in one view"),
        pytest.param([[spot(1, 5, 0.3)], [spot(0, 5, 1)], []], [0, 1], id="two classes, in one place"),
    ],
)
def test_views_merge_into_each_defect_once(views, classes):
    findings = merge(views, width_mm=75)
    assert sorted(each.class_index for each in findings) == classes
    assert max(each.length_mm for each in findings) == max(s.finding.length_mm for view in views for s in view)


class Renamed:
    """The engine, with a model whose classes have other names."""

    def __init__(self, engine, names):
        self.model, self.canvas, self.buffer_sets = replace(engine.model, names=names), engine.canvas, 1


@pytest.mark.parametrize(("names", "found"), [(("rot", "healthy", "blotch", "scab"), "rot"), (tuple("abcd"), None)])
def test_a_change_of_model_keeps_what_was_found_in_earlier_views(config, names, found):
    film, engine = Film("rollers", [apple(3, *[("rot", 50)] * 3)], pulses("rollers", 1, 5)), product(config).engine
    inspector, items = open_inspector(config, film, engine), []
    for frame in film.frames():
        if frame.number == 4:
            inspector.prepare(Renamed(engine, names))()
        items += [item for each in inspector.offer(frame) for item in each.items]
    (item,) = items
    assert item.findings is None if found is None else found in {names[each.class_index] for each in item.findings}


def test_fruit_is_unknown_and_not_clean_while_the_model_rests(config):
    film = Film("rollers", [apple(3)], pulses("rollers", 1, 5))
    inspector = open_inspector(config, film, product(config).engine)
    inspector.rest_model(True)
    (item,) = (item for frame in film.frames() for each in inspector.offer(frame) for item in each.items)
    assert grade(item, product(config).routes).reason == "unknown object"


def test_a_model_that_names_whole_fruit_must_name_each_one_and_be_sure(config, monkeypatch):
    scores = {3: 0.99, 4: 0.99, 5: 0.99, 6: None, 7: None, 8: None, 9: None, 10: 0.3}

    def name_whole(self, evidence, frame, wanted, others):
        for each in wanted:
            score = scores[round(each.place.belt_mm / 96.9 - 0.37)]
            each.spots = [Spot(Finding(1, score, *each.place[2:]), 0, 1)] if score else []

    monkeypatch.setattr("sorter.vision.carriers.detector.CarrierDetector.search", name_whole)
    monkeypatch.setattr("sorter.engine.model.Model.names_whole_items", True)
    verdicts = sort(config, Film("rollers", map(apple, scores), pulses("rollers", 0, 13))).verdicts
    assert [each.outlet for each in verdicts] == [None] * 3 + ["reject"] * 5
    assert [each.label for each in verdicts] == ["healthy"] * 3 + ["unknown"] * 4 + ["unsure"]


@pytest.mark.parametrize(
    ("stated", "outlet"), [('boxes = "items"', "reject"), ('boxes = "parts"', None), ("", "reject")]
)
def test_a_models_kind_is_stated_and_never_guessed_from_its_answers(config, tmp_path, stated, outlet):
    model = onnx.load(shipped_models()["drawn-apples"] / "model.onnx")
    onnx.helper.set_model_props(
        model, {each.key: each.value for each in model.metadata_props if each.key not in ("kind", "boxes")}
    )
    onnx.save(model, tmp_path / "bare.onnx")
    recipe = config.resolve(config.line.recipe)
    recipe.write_text(stated + "\n" + recipe.read_text().replace('"drawn-apples"', '"bare.onnx"'))
    (verdict,) = replay(config, load_product(config), Film("rollers", [apple(3)], pulses("rollers", 0, 6))).verdicts
    assert verdict.outlet == outlet


def test_a_recipe_that_changes_a_models_kind_needs_its_engine_anew(config, tmp_path):
    model = onnx.load(shipped_models()["drawn-apples"] / "model.onnx")
    onnx.helper.set_model_props(model, {each.key: each.value for each in model.metadata_props if each.key != "kind"})
    onnx.save(model, tmp_path / "bare.onnx")
    choice = Library(config).chosen()
    text = choice.text.replace('"drawn-apples"', '"bare.onnx"')
    texts = text, text.replace('= "accept"', '= "reject"')
    items, parts = (route_choice(config, choice._replace(text=each))[1] for each in texts)
    assert items.summary.whole_items and not parts.summary.whole_items and items.proven_for != parts.proven_for


def test_a_mirrored_look_that_finds_nothing_excuses_no_defect(config, monkeypatch):
    def doubtful(self, raw, boxes):
        middle = (boxes[:, :2] + boxes[:, 2:]) / 2
        scores = np.eye(4, dtype=np.float32)[[product(config).routes.names.index("rot")] * len(boxes)] * 0.94
        return Detections(np.hstack([middle - 15, middle + 15]), scores), np.arange(len(boxes))

    monkeypatch.setattr(Packer, "read", doubtful)
    (verdict,) = sort(config, Film("rollers", [apple(3)], pulses("rollers", 0, 6))).verdicts
    assert verdict.outlet == "reject" and verdict.reason.startswith("rot 0.94")


def with_strangers(carriers, draw):
    """Sound fruit in the other cups of the first lane. `draw` is given a picture and a stranger's centre in it."""
    places_mm = [apple(carrier).belt_mm for carrier in carriers]

    def spoil(frame, raw):
        rgb = cv2.cvtColor(raw, cv2.COLOR_BayerRGGB2RGB)
        for belt_mm in places_mm:
            draw(rgb, (160, round(720 + (frame.belt_mm - belt_mm) / 0.35)))
        raw[:], raw[::2, ::2], raw[1::2, 1::2] = rgb[..., 1], rgb[::2, ::2, 0], rgb[1::2, 1::2, 2]

    fruit = [apple(carrier) for carrier in range(3, 14) if carrier not in carriers]
    return fruit, Film("rollers", fruit, pulses("rollers", 0, 17), spoil)


@pytest.mark.parametrize("shade", [(52, 53, 57), (40, 40, 42)])
def test_a_fruit_of_the_rollers_colour_is_no_empty_cup(config, shade):
    fruit, film = with_strangers([7, 11], lambda rgb, centre: cv2.circle(rgb, centre, 105, shade, cv2.FILLED))
    outcome = sort(config, film)
    assert [verdict_on(outcome, apple(carrier)).outlet for carrier in (7, 11)] == ["reject"] * 2
    assert not any(verdict_on(outcome, each).outlet for each in fruit) and len(outcome.verdicts) == 11


def test_a_warm_foreign_object_with_no_defect_is_not_clean(config, monkeypatch):
    def block(rgb, centre):
        cv2.rectangle(rgb, np.subtract(centre, (95, 55)), np.add(centre, (95, 55)), (190, 140, 80), cv2.FILLED)

    monkeypatch.setattr(Packer, "read", lambda *given: (Detections(np.zeros((0, 4)), np.zeros((0, 4))), np.zeros(0)))
    fruit, film = with_strangers([10], block)
    outcome = sort(config, film)
    assert verdict_on(outcome, apple(10))[1:3] == ("reject", "unlike the other items")
    assert not any(verdict_on(outcome, each).outlet for each in fruit)
