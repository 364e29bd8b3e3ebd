import cv2
import numpy as np
import pytest

from sorter.training.dataset.cutouts import cut_out
from sorter.training.dataset.photos import Scene


def test_a_cut_out_has_the_item_without_its_shadow_or_neighbour():
    image = np.full((120, 200, 3), 135, np.uint8)
    cv2.circle(image, (66, 68), 20, (105, 105, 105), cv2.FILLED)
    for x in (60, 99, 195):
        cv2.circle(image, (x, 60), 20, (230, 170, 40), cv2.FILLED)
    boxes = np.array([[37, 37, 84, 84], [76, 37, 123, 84], [172, 37, 200, 84]], np.float32)
    cutouts = cut_out(Scene(image, boxes, np.array([0, 1, 2])))
    assert [cutout.class_index for cutout in cutouts] == [0, 1]
    for cutout in cutouts:
        assert np.count_nonzero(cutout.rgba[..., 3] > 127) == pytest.approx(np.pi * 20.5**2, rel=0.08)
