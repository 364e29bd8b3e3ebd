"""A draft colour rule is previewed on the pictures of recent items, and says what the line then does."""

import numpy as np
import pytest

from sorter.core.errors import InputError
from sorter.grade.library import RecipeChoice
from sorter.pipeline.product import load_product
from sorter.recipes.colour_preview import picture_of
from sorter.recipes.item_picture import first_tolerances
from sorter.recipes.preview import preview
from sorter.recording.distribution import Distribution
from sorter.recording.recent.reader import Recent
from sorter.recording.recent.ring import Ring
from sorter.recording.recent.writer import RecentWriter
from sorter.recording.replay import replay
from tests.lines import make_line
from tests.vision.scenes import Scene
from tests.vision.test_colour import BROWN, DARK, grain, rule
from tests.vision.test_no_model import CLASSES

SPOTS_MM2 = (0, 0.3, 1, 0, 2.5, 1.2, 0, 0)


def run(folder, text, ring, spots_mm2=SPOTS_MM2):
    """As the daemon's vision does. Returns how to preview a text, and what it counted for the lot."""
    scene = Scene()
    for number, area_mm2 in enumerate(spots_mm2):
        scene.put(grain((BROWN, area_mm2, 0)), 100 + 21.1 * number, 30 + 8.3 * (number % 8))
    scene.positions_mm, scene.spoil = (
        np.arange(0, 230 + 21.1 * len(spots_mm2), 12),
        lambda frame, raw: raw - min(frame.number // 2, 16) * (raw > 20).view("u1"),
    )
    (folder / "own.toml").write_text(text)
    config = make_line(folder, line={"recipe": "own.toml"})
    product, keepers = load_product(config), []
    summary = product.routed.summary

    def keep(inspector, items, stretch):
        keepers[:] = keepers or (RecentWriter(ring, inspector.grid), Distribution(inspector))
        items = keepers[1].count(items, stretch.verdicts, now_s=stretch.to_mm)
        traced = inspector.traced, inspector.colour_meter.viewing
        keepers[0].keep(inspector.in_view, items, stretch.verdicts, summary.model_key, 0, traced)

    replay(config, product, scene, listener=keep)
    model = {"model_key": summary.model_key, "classes": summary.classes, "usual_confidence": 0.75, "taught": None}

    def previewed(draft):
        choice = RecipeChoice("draft", folder / "draft.toml", draft)
        return preview(config, Recent(ring), {"recipe": model, "trial": None}, summary.choice, choice)

    return previewed, keepers[1].take().counts


@pytest.fixture
def ring():
    return Ring.create(0)


@pytest.mark.parametrize("in_force", ['model = "none"', f'model = "drawn-corn"\n[classes]{CLASSES}'], ids=[0, 1])
def test_a_preview_gives_the_lines_own_verdicts(tmp_path, ring, in_force):
    previewed, _ = run(tmp_path, in_force, ring)
    found = previewed(rule(DARK))
    assert found.items == len(SPOTS_MM2)
    run(tmp_path, rule(DARK), later := Ring.create(0))
    verdicts = {each.number: each.graded.verdict for each in Recent(later).items()}
    assert found.after == {"accept": 5, "reject": 3} and (found.changed or "drawn" in in_force)
    assert all(verdicts[each["number"]][1:3] == (each["outlet"], each["reason"]) for each in found.changed)


def test_taking_a_colour_rule_away_is_previewed_too(tmp_path, ring):
    previewed, _ = run(tmp_path, rule(DARK), ring)
    assert previewed(rule(DARK.replace("0.5", "1.5").replace("25", "24"))).more_ejected_percent == -25


def test_a_touch_beside_a_spot_picks_its_colour_and_one_on_the_belt_is_refused(tmp_path, ring):
    run(tmp_path, 'model = "none"', ring)
    pictures = [picture_of(Recent(ring), each.number) for each in Recent(ring).items()]
    picked = [picture.colour_at(0.55, 0.46) for picture in pictures]
    darkest = min(picked)
    assert np.abs(np.frombuffer(bytes.fromhex(darkest[1:]), "u1") - np.array(BROWN)).max() < 15
    assert 15 < first_tolerances(darkest, pictures)["darker_than"] < 40
    with pytest.raises(InputError, match="the background"):
        pictures[0].colour_at(0.02, 0.02)


def test_items_are_counted_by_size_and_colour(tmp_path, ring):
    _, counts = run(tmp_path, rule(DARK), ring)
    widths = {key: items for key, items in counts.items() if key[1].startswith("short_mm")}
    assert {key[1] for key in widths} <= {"short_mm 8.5 9", "short_mm 9 9.5"}
    totals = [
        sum(items for key, items in widths.items() if key[0] == each) for each in ("measured", "measured_accepted")
    ]
    assert (
        totals == [8, 5] and counts["measured", "lightness 70 75"] + counts.get(("measured", "lightness 65 70"), 0) == 8
    )
