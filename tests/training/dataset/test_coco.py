import json

import cv2
import numpy as np
import pytest

from sorter.core.errors import InputError
from sorter.training.dataset.formats import open_dataset

BOX = {"id": 1, "image_id": 7, "category_id": 90, "bbox": [80, 30, 40, 40]}
CATEGORIES = [{"id": 3, "name": "good"}, {"id": 90, "name": "dañado"}]


def write(root, labels, image, annotations=(BOX,), file_name="a.png", categories=CATEGORIES, size=(200, 100)):
    for path in (root / labels, root / image):
        path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(root / image), np.zeros((100, 200, 3), np.uint8))
    images = [{"id": 7, "file_name": file_name, "width": size[0], "height": size[1]}]
    rows = ",\n".join(map(json.dumps, annotations))
    head = json.dumps({"info": {"images": "]}"}, "images": images, "categories": categories})[:-1]
    (root / labels).write_text(f'\ufeff{head},\n"annotations": [\n{rows}\n]}}', encoding="utf-8")


@pytest.mark.parametrize(
    ("labels", "image", "file_name"),
    [
        ("{}/_annotations.coco.json", "{}/a.png", "a.png"),
        ("annotations/instances_{}2017.json", "{}2017/a.png", "a.png"),
        ("annotations/{}.json", "images/{}/a.PNG", "C:\\Users\\me\\a.png"),
    ],
)
def test_each_split_gets_its_own_image_in_the_usual_layouts(tmp_path, labels, image, file_name):
    for split in ("train", "val"):
        write(tmp_path, labels.format(split), image.format(split), file_name=file_name)
    data = open_dataset(tmp_path)
    assert data.names == ("good", "dañado")
    for split, word in (("train", "train"), ("valid", "val")):
        [photo] = data.photos(split)
        assert photo.path == tmp_path / image.format(word) and photo.classes.tolist() == [1]
        assert photo.load().boxes[0] == pytest.approx([80, 30, 120, 70])


def test_a_polygon_stands_in_for_a_box_and_a_crowd_is_left_out(tmp_path):
    polygon = BOX | {"bbox": [], "segmentation": [[80, 30, 120, 35, 100, 70]]}
    write(tmp_path, "val.json", "a.png", [polygon, BOX | {"iscrowd": 1}], size=(0, 0))
    data = open_dataset(tmp_path / "val.json")
    assert data.photos("valid")[0].load().boxes.round().tolist() == [[80, 30, 120, 70]]
    assert "crowds" in data.notes[0]


def test_the_parent_category_of_a_roboflow_export_is_no_class(tmp_path):
    categories = [{"id": 0, "name": "seeds"}, {"id": 90, "name": "bad", "supercategory": "seeds"}]
    write(tmp_path, "a.json", "a.png", categories=categories)
    assert open_dataset(tmp_path).names == ("bad",)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"category_id": 4}, "no category"),
        ({"image_id": 8}, "no image"),
        ({"bbox": "1234"}, "no box"),
        ({"bbox": [80, 30, 400, 40]}, "outside its image"),
        ({"bbox": [80, 30, float("nan"), 40]}, "outside its image"),
        ({"bbox": [80, 30, -10, 40]}, "ends before it starts"),
        ({"bbox": [0.4, 0.3, 0.2, 0.4]}, "in pixels"),
    ],
)
def test_a_bad_annotation_is_named_with_its_line(tmp_path, change, says):
    write(tmp_path, "a.json", "a.png", [BOX, BOX | change])
    with pytest.raises(InputError, match=rf"a.json:4: annotations\[1\]: .*{says}"):
        open_dataset(tmp_path)


def test_a_missing_image_and_broken_json_are_named(tmp_path):
    write(tmp_path, "a.json", "b.png")
    with pytest.raises(InputError, match=r'a.json:1: images\[0\]: there is no image "a.png"'):
        open_dataset(tmp_path)
    (tmp_path / "a.json").write_text('{"images": [],\n"annotations": [')
    with pytest.raises(InputError, match=r"a.json:2: is not valid JSON"):
        open_dataset(tmp_path)


def test_labels_for_a_turned_image_are_refused(tmp_path):
    write(tmp_path, "val.json", "a.png", [BOX | {"bbox": [1, 1, 20, 20]}], size=(100, 200))
    with pytest.raises(InputError, match="is 200×100, but its labels are for 100×200"):
        open_dataset(tmp_path).photos("valid")[0].load()


def test_a_file_of_all_labels_beside_those_of_the_splits_leaks_nothing(tmp_path):
    for labels, image in {"train.json": "a.png", "val.json": "b.png", "all.json": "b.png"}.items():
        write(tmp_path, labels, image, file_name=image)
    data = open_dataset(tmp_path)
    assert [[photo.path.name for photo in data.photos(split)] for split in ("train", "valid")] == [["a.png"], ["b.png"]]


def test_an_image_that_two_files_label_gets_the_boxes_of_both(tmp_path):
    write(tmp_path, "val-bad.json", "a.png")
    write(tmp_path, "val-good.json", "a.png", [BOX | {"category_id": 3, "bbox": [5, 5, 30, 30]}])
    [photo] = open_dataset(tmp_path).photos("valid")
    assert photo.classes.tolist() == [1, 0]


def test_the_labels_of_a_missing_image_do_not_go_to_its_namesake(tmp_path):
    write(tmp_path, "a.json", "monday/a.png")
    images = [{"id": 6, "file_name": "monday/a.png"}, {"id": 7, "file_name": "tuesday/a.png"}]
    (tmp_path / "a.json").write_text(json.dumps({"images": images, "categories": CATEGORIES, "annotations": [BOX]}))
    with pytest.raises(InputError, match=r"images\[1\]: .*are both"):
        open_dataset(tmp_path)
