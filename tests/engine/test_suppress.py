import cv2
import numpy as np
import pytest

from sorter.engine.suppress import strongest


def clusters(rng, items, side_px, spread_px):
    centres = rng.uniform(0, side_px, (items, 2)).repeat(8, axis=0) + rng.normal(0, spread_px, (8 * items, 2))
    halves = rng.uniform(5, 40, (items, 2)).repeat(8, axis=0) * rng.uniform(0.7, 1.3, (8 * items, 2))
    return np.hstack([centres - halves, centres + halves]).astype(np.float32)


@pytest.mark.parametrize("iou", [0.1, 0.45, 0.7])
@pytest.mark.parametrize(("side_px", "spread_px"), [(1400, 2), (600, 10), (1, 0)])
def test_comparing_neighbours_leaves_the_boxes_that_comparing_all_does(iou, side_px, spread_px):
    rng = np.random.default_rng(side_px)
    boxes = clusters(rng, 150, side_px, spread_px)
    scores = rng.integers(1, 30, len(boxes)).astype(np.float32) / 30  # INT8 gives many equal scores.
    sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    assert strongest(boxes, scores, iou).tolist() == list(cv2.dnn.NMSBoxes(sized.tolist(), scores.tolist(), 0, iou))


def test_a_box_that_only_a_dropped_one_overlaps_stays():
    left = np.arange(400, dtype=np.float32) * 3
    boxes = np.column_stack([left, 0 * left, left + 10, 0 * left + 10])
    assert strongest(boxes, 1 - left / 2000, 0.45).tolist() == list(range(0, 400, 2))


def test_a_very_large_image_loses_no_item():
    corners = np.indices((200, 200), np.float32).reshape(2, -1).T * 30
    assert len(strongest(np.hstack([corners, corners + 25]), np.full(40_000, 0.9, np.float32), 0.7)) == 40_000
