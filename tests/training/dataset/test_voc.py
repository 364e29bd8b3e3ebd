import cv2
import numpy as np
import pytest

from sorter.core.errors import InputError
from sorter.training.dataset.formats import open_dataset


def item(name="rot", xmax="120"):
    return f"<object><name>{name}</name><bndbox><xmin>80</xmin><ymin>30</ymin><xmax>{xmax}</xmax><ymax>70</ymax></bndbox></object>"  # noqa: E501


def write(root, stem, *items, prologue=""):
    for folder in ("Annotations", "JPEGImages"):
        (root / folder).mkdir(exist_ok=True)
    cv2.imwrite(str(root / f"JPEGImages/{stem}.jpg"), np.zeros((100, 200, 3), np.uint8))
    lines = [f"{prologue}<annotation><filename>old name.jpg</filename>", *items, "</annotation>"]
    (root / f"Annotations/{stem}.xml").write_text("\r\n".join(lines))


def test_image_sets_give_the_splits_and_a_class_is_one_in_any_letter_case(tmp_path):
    write(tmp_path, "a", item("Rot"), item("scab"))
    write(tmp_path, "b", item(" rot ", "120.0"))
    (tmp_path / "ImageSets/Main").mkdir(parents=True)
    for name, text in {"trainval": "a\nb\n", "val": "b\r\n", "rot_train": "b -1"}.items():
        (tmp_path / f"ImageSets/Main/{name}.txt").write_text(text)
    data = open_dataset(tmp_path)
    [train], [valid] = data.photos("train"), data.photos("valid")
    assert data.names == ("Rot", "scab") and train.classes.tolist() == [0, 1] and valid.classes.tolist() == [0]
    assert valid.path.stem == "b" and valid.load().boxes[0] == pytest.approx([80, 30, 120, 70])


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        (item(""), "no <name>"),
        (item(xmax="1,5"), "plain numbers"),
        (item(xmax="900"), "outside"),
        ("</b>", "valid XML"),
    ],
)
def test_a_bad_object_is_named_with_its_line(tmp_path, bad, says):
    write(tmp_path, "a", item(), bad)
    with pytest.raises(InputError, match=f"a.xml:3: .*{says}"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("entity", ['"rot"', 'SYSTEM "names.txt"'])
def test_entities_are_never_expanded(tmp_path, entity):
    write(tmp_path, "a", item("&name;"), prologue=f"<!DOCTYPE annotation [<!ENTITY name {entity}>]>")
    with pytest.raises(InputError, match=r"a.xml:1: declares an entity"):
        open_dataset(tmp_path)


def test_a_real_export_with_stale_paths_loads_unchanged(photographs):
    folder = photographs / "label-formats/voc-bccd"
    data = open_dataset(folder)
    photos = data.photos("train") + data.photos("valid")
    objects = sum(file.read_text().count("<object>") for file in (folder / "Annotations").iterdir())
    assert data.names == ("Platelets", "RBC", "WBC") and sum(len(photo.classes) for photo in photos) == objects
    assert photos[0].load().boxes[0] == pytest.approx([260, 177, 491, 376])


def test_the_labels_of_a_missing_image_do_not_go_to_its_namesake(tmp_path):
    for split in ("train", "valid"):
        (tmp_path / split).mkdir()
        write(tmp_path / split, "a", item())
    (tmp_path / "valid/JPEGImages/a.jpg").unlink()
    with pytest.raises(InputError, match=r"valid/Annotations/a.xml: labels .*train/JPEGImages/a.jpg"):
        open_dataset(tmp_path)
