"""Colour rules, on drawn belts and carriers."""

import tracemalloc

import cv2
import numpy as np
import pytest

from sorter.camera.frames import Format
from sorter.core.colours import ColourRange
from sorter.core.errors import InputError
from sorter.pipeline.product import load_product
from sorter.recording.replay import replay
from sorter.training.dataset.effects import Shadow, add_glint
from sorter.vision.outlines.colour import ColourMeter, viewing_of
from tests.carriers import Film, carrier_line, piece, pulses
from tests.vision.scenes import Scene, lump
from tests.vision.test_no_model import CLASSES, decide

YELLOW, BROWN, GREEN, CHALK = (220, 175, 70), (50, 35, 25), (120, 160, 60), (215, 205, 180)
DARK = 'darker_than = "#32231a"\ntolerance = 25\nmin_spot_mm2 = 0.5'


def rule(keys, model='model = "none"'):
    return f'{model}\n[[rule]]\nname = "spot"\noutlet = "reject"\n{keys}\n'


def grain(*spots, rgb=YELLOW):
    """Each spot is its colour, its area in mm², and how far below the middle it lies in mm."""
    rgba = lump(9, 13, rgb)
    for colour, area_mm2, down_mm in spots:
        radius = np.sqrt(area_mm2 / np.pi) * 5
        down, across = np.indices(rgba.shape[:2])
        rgba[np.hypot(down - 32.3 - 5 * down_mm, across - 22.2) < radius, :3] = colour
    return rgba


def sort(folder, recipe, *items, scene=None, **tables):
    """Each item's verdict, as a record."""
    scene = scene or Scene()
    for number, rgba in enumerate(items):
        scene.put(rgba, 100 + 20 * number, 30 + 25 * (number % 3))
    outcome = decide(scene, folder, recipe, np.arange(0, 220 + 20 * len(items), 12), **tables)
    assert not scene.not_once
    return [outcome.record(verdict) for (verdict,) in scene.verdicts]


def outlets(records):
    return [each["outlet"] for each in records]


@pytest.mark.parametrize(("pixels", "travel"), [("BayerRG8", "down"), ("BayerGB8", "left"), ("BGR8", "up")])
def test_a_spot_of_one_square_millimetre_is_found_and_measured(tmp_path, pixels, travel):
    scene = Scene()
    scene.convert(pixels, travel)
    items = grain(), grain((BROWN, 1, 0)), grain((BROWN, 1, 5.2)), grain((BROWN, 6, 0))
    records = sort(tmp_path, rule(DARK), *items, scene=scene, camera={"travel": travel})
    assert outlets(records) == [None, "reject", "reject", "reject"]
    assert [each["colours"][0]["spot_mm2"] for each in records] == pytest.approx([0, 1, 1, 6], rel=0.1, abs=0.35)
    assert records[3]["label"] == "colour" and records[3]["reason"].startswith('rule "spot": spot 5.')


def test_a_spot_is_one_patch_and_a_share_is_all_of_them(tmp_path):
    items = grain((BROWN, 9, 0)), grain(*((BROWN, 3, down_mm) for down_mm in (-3, 0, 3))), grain((BROWN, 3, 0))
    dark = 'darker_than = "#32231a"\ntolerance = 25\n'
    assert outlets(sort(tmp_path, rule(dark + "min_spot_mm2 = 5"), *items)) == ["reject", None, None]
    records = sort(tmp_path, rule(dark + "min_share_percent = 7"), *items)
    assert outlets(records) == ["reject", "reject", None] and records[0]["reason"].endswith("% of the item")


@pytest.mark.parametrize(
    ("keys", "taken"),
    [
        ('colour = "#78a03c"', [False, False, True, False]),
        ('colour = "#78a03c"\ntolerance = 35', [False, False, True, True]),
        ('greener_than = "#78a03c"\ntolerance = 8', [False, False, True, True]),
        ('darker_than = "#78a03c"\ntolerance = 5', [False, True, True, True]),
        ('darker_than = "#505050"', [False, True, False, False]),
    ],
)
def test_each_kind_of_rule_takes_its_own_colours(tmp_path, keys, taken):
    items = grain(), *(grain((colour, 6, 0)) for colour in (BROWN, GREEN, (30, 140, 40)))
    assert list(map(bool, outlets(sort(tmp_path, rule(f"{keys}\nmin_spot_mm2 = 2"), *items)))) == taken


def test_the_rim_the_shadow_and_a_dark_belt_between_two_items_are_no_spot(tmp_path):
    for belt_rgb in ((133, 135, 138), (25, 25, 28)):
        scene, sound = Scene(belt_rgb=belt_rgb), grain()
        for belt_mm in range(-30, 110, 20):  # Shadows are learned from the first few items.
            for across_mm in (15, 40, 48.8, 80, 105):
                scene.mark(Shadow(0.5, 7, 7, 2).of(sound), belt_mm, across_mm)
                scene.put(sound, belt_mm, across_mm, None)
        outcome = decide(scene, tmp_path, rule(DARK.replace("0.5", "0.1")), np.arange(0, 230, 12))
        assert {each.label for each in outcome.verdicts} == {"clean"} and len(outcome.verdicts) > 30


def test_a_glint_is_no_pale_spot_and_a_white_item_is_no_glint(tmp_path):
    glinting = grain()
    add_glint(glinting, 22, 30, 12, 12)
    items = glinting, grain((CHALK, 3, 0)), grain(rgb=(250, 250, 250))
    pale = rule('colour = "#e6e0d0"\ntolerance = 18\nmin_spot_mm2 = 0.3')
    assert outlets(sort(tmp_path, pale, *items)) == [None, "reject", "reject"]


def test_the_false_colour_beside_a_sharp_edge_is_no_spot():
    raw = np.full((80, 80), 200, np.uint8)
    raw[:, 31:46] = raw[51:60] = 40  # Grey on grey.
    meter = ColourMeter(Format("BayerRG8", 80, 80), viewing_of(0.2))
    meter.look_for([ColourRange("greener_than", "#6e8c78", 5)])
    square = np.array([[0, 0], [79, 0], [79, 79], [0, 79]])
    assert meter.glance(raw).any() and meter.measure(raw, square)[0].spot_mm2 < 0.2


def test_light_that_fades_and_reddens_changes_no_verdict(tmp_path):
    scene = Scene()

    def fade(frame, raw):
        lost = min(frame.belt_mm / 600, 1)
        faded = cv2.multiply(raw, 1 - 0.35 * lost)
        faded[::2, ::2] = cv2.multiply(raw[::2, ::2].copy(), 1 - 0.25 * lost)
        return faded

    scene.spoil = fade
    items = [grain(), grain(rgb=(170, 130, 50))] * 15
    records = sort(tmp_path, rule('colour = "#aa8232"\ntolerance = 8\nmin_share_percent = 50'), *items, scene=scene)
    assert outlets(records) == [None, "reject"] * 15


def test_a_colour_rule_works_beside_a_model_and_excuses_nothing(tmp_path):
    scene = Scene()
    for number, name in enumerate(["yellow-dent", "purple-waxy", "cracked"]):
        scene.seed(100 + 30 * number, 60, name)
    recipe = rule('darker_than = "#707070"\nmin_share_percent = 50', f'model = "drawn-corn"\n[classes]{CLASSES}')
    verdicts = decide(scene, tmp_path, recipe, np.arange(0, 300, 12)).verdicts
    assert [(each.outlet, each.label) for each in verdicts[:2]] == [(None, "yellow-dent"), ("reject", "colour")]
    assert verdicts[2].outlet == "reject"


def test_an_item_that_is_all_rim_is_not_accepted(tmp_path):
    (record,) = sort(tmp_path, rule(DARK), lump(0.9, 12, YELLOW), vision={"smallest_item_mm": 0.8})
    assert (record["outlet"], record["reason"]) == ("reject", "its colour could not be measured")


def test_the_colours_of_a_large_item_are_measured_in_buffers_that_are_there():
    raw, meter = np.full((1000, 1400), 40, np.uint8), ColourMeter(Format("BayerRG8", 1400, 1000), viewing_of(0.2))
    meter.look_for([ColourRange("darker_than", "#505050", 0)])
    outline = np.array([[9, 9], [1390, 9], [1390, 990], [9, 990]])
    tracemalloc.start()
    (area,), _ = meter.measure(raw, outline), meter.glance(raw)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert area.share_percent == pytest.approx(100, abs=0.1) and peak_bytes < raw.size / 10


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('colour = "brown"\nmin_spot_mm2 = 1', "'brown' is no colour"),
        ("darker_than = 40\nmin_spot_mm2 = 1", "a colour in quotes"),
        ('colour = "#3A2A1C"', "needs a limit"),
        ("min_spot_mm2 = 1", "needs a colour"),
        ('colour = "3a2a1c"\ndarker_than = "#3a2a1c"\nmin_spot_mm2 = 1', "has one colour"),
        ('colour = "#3a2a1c"\ntolerance = -1\nmin_spot_mm2 = 1', "distance in CIELAB"),
        (DARK + rule(DARK, "") * 8, "may have 8 colour rules"),
    ],
    ids=range(7),
)
def test_a_colour_rule_that_makes_no_sense_is_refused(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        decide(Scene(), tmp_path, rule(keys), [0])


@pytest.mark.parametrize(
    ("kind", "flaw", "colour", "carriers"),
    [("trays", "mould", 'darker_than = "#808080"', 3), ("rollers", "rot", 'colour = "#5a3214"\ntolerance = 12', 7)],
    ids=["trays", "rollers"],
)
def test_a_colour_rule_sorts_carried_items_with_no_model(tmp_path, kind, flaw, colour, carriers):
    (tmp_path / "own.toml").write_text(rule(f"{colour}\nmin_spot_mm2 = 100"))
    config = carrier_line(tmp_path, kind, line={"recipe": "own.toml"})
    first = carriers // 2
    pieces = [piece(kind, first, (flaw, 100)), piece(kind, first + 1)]
    outcome = replay(config, load_product(config), Film(kind, pieces, pulses(kind, 0, carriers + 1)))
    assert [(each.outlet, each.label) for each in outcome.verdicts] == [("reject", "colour"), (None, "clean")]
