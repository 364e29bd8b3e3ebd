"""An outlet at the very edge of the view, where every frame must be looked at as it comes."""

import numpy as np
import pytest

from sorter.pipeline.product import load_product
from sorter.virtual.score import match
from sorter.vision.belt.inspector import BeltInspector
from tests.lines import make_line
from tests.vision.scenes import Scene

CLOSE = {"line": {"speed_mm_s": 1500}, "outlet": {"distance_mm": 48}, "vision": {"verdict_ms": 37}}
BARE_BEHIND_MM = 2.4


def fed(step_mm):
    scene = Scene()
    scene.strew(130, 800, 70, apart_mm=16)
    scene.positions_mm = np.arange(0, 900, step_mm)
    return scene


def run(folder, scene, **tables):
    """As the daemon's loop does. Returns each item with the frame that had last come, and the awaited frames' share."""
    config = make_line(folder, **tables)
    inspector, items, awaited = BeltInspector(config, scene, load_product(config).engine), [], []
    for frame in scene.frames():
        looks = [*inspector.offer(frame), *inspector.belt_at(frame.belt_mm + 1), *inspector.belt_at(frame.belt_mm + 9)]
        items += [(item, frame.belt_mm) for looked in looks for item in looked.items]
        awaited.append(inspector.awaits_frame)
    assert inspector.inspections <= len(awaited)
    return items, np.mean(awaited[1:])


def test_an_item_gets_its_verdict_from_the_first_frame_that_shows_it_whole(tmp_path):
    items, awaited = run(tmp_path, scene := fed(23), **CLOSE)
    owners = match(scene.pieces, np.array([item.place[:2] for item, _ in items]))
    assert sorted(owners) == list(range(70)) and awaited == 1
    for owner, (item, frame_mm) in zip(owners, items, strict=True):
        rgba, belt_mm, _ = scene.sprites[owner]
        whole_mm = belt_mm + len(rgba) / 10 + BARE_BEHIND_MM - scene.optics.length_mm / 2
        assert item.seen_whole and item.scores and frame_mm < whole_mm + 23


def test_no_frame_is_awaited_for_an_outlet_that_is_far_away(tmp_path):
    items, awaited = run(tmp_path, fed(23))
    assert len(items) == 70 and awaited == 0


@pytest.mark.parametrize("step_mm", [30, 60])
def test_an_item_that_one_frame_cuts_is_graded_from_the_next_if_that_is_at_hand(tmp_path, step_mm):
    scene = fed(step_mm)
    outcome = scene.decide(tmp_path, scene.positions_mm, **CLOSE)
    assert not scene.not_once and all(each.seen_whole for each in outcome.verdicts) and not outcome.uninspected_mm
