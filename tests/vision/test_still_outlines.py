import cv2
import numpy as np
import pytest

from sorter.vision.stills.outlines import find_outlines, fit_background, still_background


def boxes(image, background=None):
    outlines = find_outlines(image, fit_background(image) if background is None else background)
    return np.array(sorted([*each.min(axis=0), *each.max(axis=0)] for each in outlines))


def picture(belt, item, centres, shadow=0.0):
    image = np.linspace(0.85, 1.05, 240)[None, :, None] * np.ones((160, 1, 1)) * belt
    shade = np.zeros((160, 240))
    for x, y in centres:
        cv2.circle(shade, (x + 6, y + 8), 22, shadow, cv2.FILLED)
    image *= 1 - cv2.GaussianBlur(shade, (0, 0), 6)[..., None]
    for centre in centres:
        cv2.circle(image, centre, 20, item, cv2.FILLED)
    return (image + np.random.default_rng(0).normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("belt", "item"),
    [
        ((135, 135, 135), (230, 170, 40)),
        ((200, 200, 200), (70, 70, 70)),
        ((12, 12, 12), (90, 80, 60)),
        ((30, 80, 170), (60, 45, 30)),
    ],
)
def test_an_item_is_boxed_without_its_shadow(belt, item):
    np.testing.assert_allclose(boxes(picture(belt, item, [(70, 80)], 0.35)), [[50, 60, 90, 100]], atol=2)


def test_an_overexposed_item_is_found():
    np.testing.assert_allclose(boxes(picture((240,) * 3, (190,) * 3, [(70, 80)])), [[50, 60, 90, 100]], atol=2)


def test_touching_items_are_parted():
    found = boxes(picture((135,) * 3, (230, 170, 40), [(70, 80), (109, 80), (148, 80)]))
    np.testing.assert_allclose(found, [[x - 20, 60, x + 20, 100] for x in (70, 109, 148)], atol=3)


def test_bare_belt_has_no_items():
    assert not len(boxes(picture((135,) * 3, None, [])))


def test_what_stands_still_is_background_but_a_busy_lane_is_not():
    frames = [picture((135,) * 3, (230, 170, 40), [(120, 80)] if n % 3 else []) for n in range(9)]
    for frame in frames:
        frame[20:50, 20:60] = (200, 30, 30)
    np.testing.assert_allclose(boxes(frames[1], still_background(frames)), [[100, 60, 140, 100]], atol=2)


def test_a_flicker_on_an_empty_frame_is_no_item():
    belt = np.full((100, 100, 3), 135, np.uint8)
    frame = cv2.circle(belt.copy(), (50, 50), 20, (135, 132, 128), cv2.FILLED)
    assert find_outlines(frame, belt) and not find_outlines(frame, belt, may_be_empty=True)
