import tracemalloc

import cv2
import numpy as np
import pytest

from sorter.camera.frames import Format
from sorter.core.items import Item, Place, Verdict
from sorter.vision.grid import Grid
from sorter.vision.samples import Sampler
from tests.lines import make_line

FRAME_MM = 1e10


def sampler_for(folder, travel="down"):
    return Sampler(Grid(make_line(folder, camera={"travel": travel}), Format("BayerRG8", 1440, 1080)), 0.75)


def take(sampler, raw, now_s, place, *graded):
    items = [Item(place, scores) for scores, _ in graded]
    return list(sampler.take(FRAME_MM, raw, items, [Verdict(place, outlet, "why") for _, outlet in graded], now_s))


@pytest.mark.parametrize("side_mm", [10, 100])
@pytest.mark.parametrize(("travel", "centre_px"), [("down", (390, 400)), ("left", (400, 870))])
def test_a_sample_is_a_small_picture_of_its_item_in_true_colour(tmp_path, side_mm, travel, centre_px):
    sampler, raw = sampler_for(tmp_path, travel), np.zeros((1080, 1440), np.uint8)
    top, left = ((middle - side_mm * 5 // 2) & ~1 for middle in centre_px)
    raw[top : top + 5 * side_mm : 2, left : left + 5 * side_mm : 2] = 250
    tracemalloc.start()
    [sample] = take(sampler, raw, 0, Place(FRAME_MM + 30, 80, side_mm, side_mm), ((), "reject"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    bgr = cv2.imdecode(np.frombuffer(sample.jpeg, np.uint8), cv2.IMREAD_COLOR)
    red = (bgr[..., 2] > 200) & (bgr[..., :2].max(axis=2) < 60)
    assert red.mean() == pytest.approx((side_mm / (side_mm + 4.8)) ** 2, abs=0.1)
    assert max(bgr.shape) <= 192 and peak < 50_000
    assert (sample.kind, sample.belt_mm, sample.across_mm) == ("reject", FRAME_MM + 30, 80)


def test_a_flood_of_rejects_is_rationed_and_crowds_out_no_doubtful_item(tmp_path):
    sampler, raw, place = sampler_for(tmp_path), np.zeros((1080, 1440), np.uint8), Place(FRAME_MM + 106, 287, 9, 9)
    assert not take(sampler, raw, 0, place, ((0.99, 0), None))
    graded = [((0, 0.99), "reject")] * 20 + [((0.8, 0.2), None)]
    kinds = [sample.kind for step in range(40) for sample in take(sampler, raw, step / 8, place, *graded)]
    assert kinds == ["reject", "doubtful"] * 5
