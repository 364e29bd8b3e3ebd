"""Made-up belts must show items that hide each other, or a reject under a good item is never learned."""

import cv2
import numpy as np
import pytest

from sorter.training.augment.placement import CanvasLayout
from sorter.training.augment.windows import with_clump
from sorter.training.dataset.photos import Scene

DISC = cv2.circle(np.zeros((41, 41, 4), np.uint8), (20, 20), 20, (255,) * 4, cv2.FILLED)


@pytest.mark.parametrize(("overlap", "apart_px"), [(0, 41), (0.5, 20.5)])
def test_an_item_is_laid_against_another_and_both_keep_their_whole_boxes(overlap, apart_px):
    layout = CanvasLayout(256, np.random.default_rng(0))
    under = layout.lay_apart(DISC, 0)
    over = layout.lay_against(DISC, 1, under, overlap)
    assert np.hypot(over.left - under.left, over.top - under.top) == pytest.approx(apart_px, abs=2)
    assert [item.box[2] - item.box[0] for item in layout.placed] == [43, 43]


def test_an_item_at_the_bottom_of_a_pile_stays_in_sight():
    layout = CanvasLayout(256, np.random.default_rng(0))
    under = layout.lay_apart(DISC, 0)
    for _ in range(30):
        layout.lay_against(DISC, 1, under, 0.4)
    shown, solid = np.zeros((256, 256), bool), DISC[..., 3] > 0
    for item in layout.placed:
        shown[item.top : item.top + 41, item.left : item.left + 41][solid] = item is under
    assert 0.3 <= shown.sum() / solid.sum() < 0.5


def test_a_clump_takes_in_its_neighbours_neighbours_and_has_no_class():
    boxes = np.array([[0, 0, 10, 10], [8, 2, 18, 12], [16, 4, 26, 14], [40, 0, 50, 10]])
    scene = with_clump(Scene(DISC[..., :3], boxes, np.zeros(4, int)), 0)
    assert (scene.boxes[-1].tolist(), scene.classes[-1]) == ([0, 0, 26, 14], -1)
