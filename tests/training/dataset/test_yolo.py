import cv2
import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest

from sorter.core.errors import InputError
from sorter.training.dataset.formats import open_dataset


def dataset(folder, label, description="train: ../train/images\nnames: [good, no]\n"):
    for name in ("images", "labels"):
        (folder / "train" / name).mkdir(parents=True)
    cv2.imwrite(str(folder / "train/images/a.v2.PNG"), np.zeros((100, 200, 3), np.uint8))
    (folder / "train/images/._a.png").write_text("left by a desktop")
    (folder / "train/labels/a.v2.txt").write_bytes(label.encode())
    (folder / "data.yaml").write_bytes(description.encode())
    return open_dataset(folder)


@pytest.mark.parametrize(
    "label",
    ["1 0.5 0.5 0.2 0.4", "\ufeff\r\n1.0\t0.5  0.5 0.2 4e-1 \r\n\r\n", "1 0.4 0.3 0.6 0.35 0.5 0.7\n"],
)
def test_labels_as_tools_write_them_give_the_same_box(tmp_path, label):
    [photo] = dataset(tmp_path, label).photos("train")
    scene = photo.load()
    assert scene.classes.tolist() == [1] and scene.boxes[0] == pytest.approx([80, 30, 120, 70])


@pytest.mark.parametrize(
    ("label", "says"),
    [("2 .5 .5 .1 .1", "no class 2"), ("0 100 50 20 20", "outside 0 to 1"), ("0 0,5 0,5 0,1 0,1", "not a label")],
)
def test_a_bad_label_is_named_with_its_line(tmp_path, label, says):
    with pytest.raises(InputError, match=f"a.v2.txt:2: .*{says}"):
        dataset(tmp_path, f"0 .5 .5 .1 .1\n{label}").photos("train")


def test_names_stay_text_and_follow_their_numbers(tmp_path):
    assert dataset(tmp_path, "0 .5 .5 .1 .1", "train: train\\images\nnames:\n  1: no\n  0: 007\n").names == (
        "007",
        "no",
    )


def test_the_folder_of_one_split_opens_as_the_held_out_one(tmp_path):
    dataset(tmp_path, "0 .5 .5 .1 .1")
    split = open_dataset(tmp_path / "train")
    assert len(split.photos(split.held_out)) == 1


def test_every_bad_label_is_named_in_one_run(tmp_path):
    with pytest.raises(InputError) as raised:
        dataset(tmp_path, "7 .5 .5 .1 .1\n0 .5 .5 .1 .1\nseed")
    assert [line.split(": ")[0][-10:] for line in str(raised.value).splitlines()] == ["a.v2.txt:1", "a.v2.txt:3"]


def test_empty_and_repeated_boxes_are_left_out_with_a_note(tmp_path):
    data = dataset(tmp_path, "0 .5 .5 .1 .1\n0 .5 .5 0 .1\n0 .5 .5 .1 .1")
    assert len(data.photos("train")[0].classes) == 1
    assert "no area" in data.notes[0] and "a.v2.txt:2" in data.notes[0] and "a.v2.txt:3" in data.notes[1]


@pytest.mark.parametrize("given", ["[train/images]", "list.txt"])
def test_a_split_may_be_several_folders_or_a_list_of_images(tmp_path, given):
    (tmp_path / "list.txt").write_text(".\\train\\images\\a.v2.PNG\r\n\r\n")
    [photo] = dataset(tmp_path, "1 .5 .5 .1 .1", f"train: {given}\nnames: [good, no]").photos("train")
    assert photo.classes.tolist() == [1]


def test_labels_beside_their_images_need_names_and_are_never_boxed_automatically(tmp_path):
    (tmp_path / "day1").mkdir()
    cv2.imwrite(str(tmp_path / "day1/a.png"), np.zeros((50, 50, 3), np.uint8))
    (tmp_path / "day1/a.txt").write_text("1 .5 .5 .1 .1")
    with pytest.raises(InputError, match=r"has YOLO labels.*no names"):
        open_dataset(tmp_path)
    (tmp_path / "day1/classes.txt").write_text("good\nbad\n")
    data = open_dataset(tmp_path)
    assert data.names == ("good", "bad") and data.photos("train")[0].classes.tolist() == [1]


def test_a_roboflow_export_of_polygons_loads_unchanged(photographs):
    folder = photographs / "label-formats/yolo-roboflow-polygon"
    data = open_dataset(folder)
    assert data.names[1] == "dañado"
    for split in ("train", "valid", "test"):
        rows = sum(len(file.read_text().splitlines()) for file in (folder / split / "labels").iterdir())
        assert sum(len(photo.load().boxes) for photo in data.photos(split)) == rows > 0


def test_the_class_lists_of_several_folders_must_agree(tmp_path):
    for split, names in {"train": "good\n", "valid": "Good\nbad\n"}.items():
        (tmp_path / split).mkdir()
        cv2.imwrite(str(tmp_path / split / "a.png"), np.zeros((50, 50, 3), np.uint8))
        (tmp_path / split / "a.txt").write_text("0 .5 .5 .1 .1")
        (tmp_path / split / "classes.txt").write_text(names)
    assert open_dataset(tmp_path).names == ("Good", "bad")
    (tmp_path / "train/classes.txt").write_text("bad\ngood\n")
    with pytest.raises(InputError, match=r"valid/classes.txt:1: class 0 is Good, but in .* it is bad"):
        open_dataset(tmp_path)


def test_a_valid_folder_inside_the_training_one_is_not_trained_on(tmp_path):
    dataset(tmp_path, "0 .5 .5 .1 .1", "train: train/images\nval: train/images/held\nnames: [good]")
    (tmp_path / "train/images/held").mkdir()
    cv2.imwrite(str(tmp_path / "train/images/held/b.png"), np.zeros((50, 50, 3), np.uint8))
    assert [photo.path.name for photo in open_dataset(tmp_path).photos("train")] == ["a.v2.PNG"]


@pytest.mark.parametrize(("orientation", "noted"), [(1, False), (3, True), (6, True)])
def test_labelled_pictures_that_an_exif_tag_turns_are_noted(tmp_path, orientation, noted):
    dataset(tmp_path, "1 0.5 0.5 0.2 0.4")
    tags = PIL.Image.Exif()
    tags[PIL.ExifTags.Base.Orientation] = orientation
    PIL.Image.new("RGB", (200, 100)).save(tmp_path / "train/images/a.v2.PNG", "JPEG", exif=tags)
    data = open_dataset(tmp_path)
    data.photos("train")
    assert any("turned by their EXIF tag" in note for note in data.notes) == noted


@pytest.mark.parametrize("place", ["data.yaml", "configs/beans.yaml"])
@pytest.mark.parametrize("prefix", ["", "../", "Beans-3/", "/content/datasets/Beans-3/", "C:\\beans\\"])
def test_folders_are_found_behind_a_stale_prefix_and_from_a_folder_of_configs(tmp_path, place, prefix):
    dataset(tmp_path, "1 0.5 0.5 0.2 0.4")
    (tmp_path / "data.yaml").unlink()
    (tmp_path / "images").mkdir()  # It must not stand in for the split that is missing.
    (file := tmp_path / place).parent.mkdir(exist_ok=True)
    file.write_text(f"train: {prefix}train/images\nval: {prefix}valid/images\nnames: [good, bad]\n")
    data = open_dataset(tmp_path)
    assert [photo.classes.tolist() for photo in data.photos("train")] == [[1]]
    assert any("valid/images, which does not exist" in note for note in data.notes)
