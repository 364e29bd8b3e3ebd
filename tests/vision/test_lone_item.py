"""Photographs as customers send them."""

import cv2
import numpy as np
import pytest

from sorter.config.starter import is_good_name
from sorter.core.errors import InputError
from sorter.core.images import write_image
from sorter.training.dataset.formats import open_dataset
from sorter.virtual.product.stock import load_stock
from sorter.vision.stills.lone_item import find_lone_item


def concrete(rng, height, width):
    grain = cv2.GaussianBlur(rng.normal(0, 130, (height, width)), (0, 0), 1.5)
    return (125 + grain[..., None] + np.zeros(3)).clip(0, 255).astype(np.uint8)


def with_fruit(image, axes, shadow=0):
    centre = np.array(image.shape[1::-1]) // 2
    shade = cv2.ellipse(np.zeros(image.shape[:2], np.uint8), (centre + shadow).tolist(), axes, 0, 0, 360, 1, -1)
    image[shade > 0] //= 3
    return cv2.ellipse(image, centre.tolist(), axes, 0, 0, 360, (215, 180, 40), -1)


@pytest.mark.parametrize(
    ("background", "axes", "shadow"),
    [
        (concrete(np.random.default_rng(0), 200, 240), (80, 60), 14),
        (np.zeros((41, 71, 3), np.uint8), (35, 20), 0),
        (np.full((801, 1201, 3), 70, np.uint8), (600, 400), 0),
    ],
    ids=["rough", "masked", "tight"],
)
def test_the_one_item_is_outlined_without_its_shadow(background, axes, shadow):
    item = find_lone_item(with_fruit(background, axes, shadow))
    assert item.share > 0.9 and cv2.contourArea(item.outline) == pytest.approx(np.pi * np.prod(axes), rel=0.08)


def test_large_tight_crops_on_concrete_give_one_box_each_and_all_reach_the_demo(tmp_path):
    rng = np.random.default_rng(0)
    for name, axes in (("good", (250, 190)), ("bad", (150, 140))):
        for number in range(3):
            image = with_fruit(concrete(rng, 2 * axes[1] + 2, 2 * axes[0] + 2), axes)
            write_image(tmp_path / f"valid/{name}/{number}.jpg", image)
    assert [len(photo.classes) for photo in open_dataset(tmp_path).photos("valid")] == [1] * 6
    (tmp_path / "recipe.toml").write_text('model = "m.onnx"\nkeep_only = "good"\n')
    stock = load_stock(tmp_path, tmp_path / "recipe.toml", 0)
    assert [max(each.rgba.shape) for each in stock.cutouts] == pytest.approx([240] * 3 + [400] * 3, rel=0.05)


def test_many_items_on_a_rough_background_are_refused(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(4):
        image = concrete(rng, 300, 400)
        for x, y in [(60, 60), (330, 70), (70, 230), (320, 240)]:
            cv2.circle(image, (x, y), 35, (215, 180, 40), -1)
        for x, y in rng.uniform((120, 10), (280, 290), (8, 2)).astype(int).tolist():
            cv2.circle(image, (x, y), 7, (250, 250, 250), -1)
        write_image(tmp_path / f"good/{number}.png", image)
    with pytest.raises(InputError, match="too rough"):
        open_dataset(tmp_path)


def test_names_for_good_product():
    assert all(map(is_good_name, ["Good", "good_quality", "1-OK"]))
    assert not any(map(is_good_name, ["not_good", "bad_quality", "good but small", "quality", "no good"]))
