import numpy as np
import pytest

from sorter.training.dataset.blur import blur_length_px, motion_blur


def test_a_point_is_smeared_evenly_over_the_belts_travel():
    image = np.zeros((9, 9, 3), np.uint8)
    image[4, 4] = 200
    length_px = blur_length_px(speed_mm_s=400, exposure_s=0.002, mm_per_px=0.2)
    down = motion_blur(image, length_px)
    assert down[:, 4, 0].tolist() == [0, 0, 25, 50, 50, 50, 25, 0, 0] and down.sum() == image.sum()
    assert np.array_equal(motion_blur(image, length_px, sideways=True), down.transpose(1, 0, 2))


@pytest.mark.parametrize("length_px", [0, 0.4, 1])
def test_less_than_a_pixel_of_travel_changes_nothing(length_px):
    image = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    assert np.array_equal(motion_blur(image, length_px), image)
