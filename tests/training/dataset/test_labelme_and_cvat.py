import json

import cv2
import numpy as np
import pytest

from sorter.core.errors import InputError
from sorter.training.dataset.formats import open_dataset

BOX = [80, 30, 120, 70]
RECTANGLE = {"label": "rot", "shape_type": "rectangle", "points": [[120, 30], [80, 70]]}


def picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.zeros((100, 200, 3), np.uint8))


def labelme(folder, *shapes, stem="a"):
    picture(folder / f"{stem}.png")
    document = {"shapes": shapes, "imagePath": "..\\old\\name.png", "imageWidth": 200, "imageHeight": 100}
    (folder / f"{stem}.json").write_text(json.dumps(document))


def cvat(folder, *shapes, subsets=("Train",)):
    for subset in subsets:
        picture(folder / "images" / subset / "frame_0.png")
    lines = [
        line
        for subset in subsets
        for line in (f'<image name="frame_0.png" subset="{subset}" width="200" height="100">', *shapes, "</image>")
    ]
    (folder / "annotations.xml").write_text(
        "\n".join(["<annotations><version>1.1</version>", *lines, "</annotations>"])
    )


def test_each_labelme_shape_with_an_area_gives_the_box_around_it(tmp_path):
    polygon = {"label": "Rot ", "points": [[80, 50], [100, 30], [120, 70]]}
    circle = {"label": "scab", "shape_type": "circle", "points": [[100, 50], [112, 66]]}
    labelme(tmp_path / "train", RECTANGLE, circle, {"label": "stalk", "shape_type": "point", "points": [[5, 5]]})
    labelme(tmp_path / "val", polygon, stem="b")
    data = open_dataset(tmp_path)
    [train], [valid] = data.photos("train"), data.photos("valid")
    assert data.names == ("Rot", "scab") and (train.classes.tolist(), valid.classes.tolist()) == ([0, 1], [0])
    assert np.vstack([train.load().boxes, valid.load().boxes]) == pytest.approx(np.array([BOX] * 3))
    assert any("points and lines (1)" in note for note in data.notes)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"label": None}, 'no "label"'),
        ({"points": [[1, 2]]}, 'needs "points"'),
        ({"points": [[80, 30], [float("nan"), 70]]}, 'needs "points"'),
        ({"points": [[80, 30], [900, 70]]}, "outside"),
    ],
)
def test_a_bad_labelme_shape_is_named(tmp_path, changes, says):
    labelme(tmp_path, RECTANGLE, RECTANGLE | changes)
    with pytest.raises(InputError, match=rf"a.json: shapes\[1]: .*{says}"):
        open_dataset(tmp_path)


def test_a_labelme_file_that_was_cut_short_is_not_passed_over(tmp_path):
    for stem in "ab":
        labelme(tmp_path, RECTANGLE, stem=stem)
    (tmp_path / "b.json").write_text('{"version": "5')
    with pytest.raises(InputError, match=r"b.json:1: is not valid JSON"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("shape", "box"),
    [
        ('<box label="rot" xtl="80" ytl="30" xbr="120" ybr="70"><attribute name="a">1</attribute></box>', BOX),
        ('<box label="rot" xtl="70" ytl="40" xbr="130" ybr="60" rotation="90"/>', [90, 20, 110, 80]),
        ('<polygon label="rot" points="80,50;100.0,30;120,70"/>', BOX),
        ('<ellipse label="rot" cx="100" cy="50" rx="30" ry="10" rotation="270"/>', [90, 20, 110, 80]),
        ('<mask label="rot" rle="0, 1600" left="80" top="30" width="40" height="40"/>', BOX),
    ],
)
def test_each_cvat_shape_with_an_area_gives_the_box_around_it_in_its_own_subset(tmp_path, shape, box):
    cvat(tmp_path, shape, '<tag label="monday"/>', subsets=("Train", "Validation"))
    for path in (tmp_path, tmp_path / "annotations.xml"):
        data = open_dataset(path)
        [valid] = data.photos("valid")
        assert data.names == ("rot",) and valid.path.parent.name == "Validation"
        assert valid.load().boxes[0] == pytest.approx(box)


@pytest.mark.parametrize(
    ("shape", "says"),
    [
        ('<box label="rot" xtl="80" ytl="30" xbr="1,5"/>', "lacks a coordinate"),
        ('<box xtl="80" ytl="30" xbr="120" ybr="70"/>', "no label"),
        ('</image><track label="rot"/><image>', "CVAT for images"),
    ],
)
def test_a_bad_cvat_shape_is_named_with_its_line(tmp_path, shape, says):
    cvat(tmp_path, shape)
    with pytest.raises(InputError, match=f"annotations.xml:3: .*{says}"):
        open_dataset(tmp_path)
