import cv2
import numpy as np
import pytest

from sorter.config.templates import example_line
from sorter.core.errors import InputError
from sorter.core.images import write_image
from sorter.training.dataset.cutouts import cut_out
from sorter.training.dataset.formats import open_dataset
from sorter.virtual.camera.imager import Imager, Optics
from sorter.virtual.recordings import write_recording

COLOURS = {"bad": (150, 60, 30), "good": (230, 190, 40)}
OPTICS = Optics(width_px=240, height_px=200, lap_mm=400)
SEEDS = 24


def still(path, colour, *centres, light=1.0):
    image = np.full((120, 160, 3), 150, np.uint8)
    for centre in centres:
        cv2.circle(image, centre, 15, colour, cv2.FILLED)
    write_image(path, (image * np.array(light)).astype(np.uint8))


def run_over_the_belt(path, colour):
    """A recording, or a video, which starts with the belt standing. A seed's blue tells which one it is."""
    imager = Imager(OPTICS, 0)
    for number in range(SEEDS):
        seed = cv2.circle(np.zeros((33, 33, 4), np.uint8), (16, 16), 15, (*colour[:2], 4 * number, 255), cv2.FILLED)
        imager.put(seed, 45 + 17 * number, 8 + number * 13 % 32)
    positions_mm = [40] * 30 + list(range(40, 480, 4))
    if not path.suffix:
        return write_recording(path, imager, positions_mm, 100)
    path.parent.mkdir(exist_ok=True)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"FFV1"), 25, (240, 200))
    raw = np.empty((200, 240), np.uint8)
    for belt_mm in positions_mm:
        imager.expose(belt_mm, 100, raw)
        video.write(cv2.cvtColor(raw, cv2.COLOR_BayerRGGB2BGR))
    return video.release()


def seeds_in(photos, class_index, colour):
    """The numbers of the seeds that were boxed, each of which must have its class's colour and size."""
    numbers = set()
    for scene in (photo.load() for photo in photos if photo.classes[0] == class_index):
        for x1, y1, x2, y2 in scene.boxes.round().astype(int):
            if y2 - y1 > 27 and x2 - x1 < 60:
                middle = scene.image[y1 + 8 : y2 - 8, x1 + 8 : x2 - 8].mean(axis=(0, 1))
                assert x2 - x1 == pytest.approx(31, abs=4) and middle[:2] == pytest.approx(colour[:2], rel=0.1)
                numbers.add(round(middle[2] * colour[0] / middle[0] / 4))
    return numbers


@pytest.mark.parametrize("clip", ["run", "run.avi"])
def test_one_run_of_each_class_teaches_with_no_seed_on_both_sides(tmp_path, clip):
    for name, colour in COLOURS.items():
        run_over_the_belt(tmp_path / name / clip, colour)
    (tmp_path / "line.toml").write_text(example_line())
    data = open_dataset(tmp_path)
    assert data.names == ("bad", "good") and len(data.photos("all")) < 70
    for index, colour in enumerate(COLOURS.values()):
        train, valid = (seeds_in(data.photos(split), index, colour) for split in ("train", "valid"))
        assert len(train) >= 15 and len(valid) >= 3 and not train & valid


def test_raw_frames_are_not_guessed_at(tmp_path):
    write_recording(tmp_path / "beans/good", Imager(OPTICS, 0), [0, 10], 100)
    with pytest.raises(InputError, match=r"pixel_format.*line.toml"):
        open_dataset(tmp_path / "beans")


def test_folders_of_pictures_are_boxed_and_held_out_by_folder(tmp_path):
    for name, colour in COLOURS.items():
        for fruit in range(4):
            for view in range(3):
                still(tmp_path / name / f"fruit{fruit}/{view}.png", colour, (30 + 25 * fruit, 40 + 10 * view), (0, 0))
    still(tmp_path / "good/fruit0/nothing.png", None)
    (tmp_path / ".thumbnails").mkdir()
    data = open_dataset(tmp_path)
    assert {photo.path.parent.name for photo in data.photos("valid")} == {"fruit3"} and len(data.photos("train")) == 18
    scene = data.photos("valid")[-1].load()
    assert scene.classes.tolist() == [1] and scene.boxes[0] == pytest.approx([90, 45, 121, 76], abs=1.5)
    assert any("no item was found" in note and "nothing.png" in note for note in data.notes)


def test_items_from_two_lights_are_cut_out_in_one(tmp_path):
    still(tmp_path / "valid/a/1.png", (200, 120, 60), (80, 60), light=(1.2, 1.1, 1.0))
    still(tmp_path / "valid/b/1.png", (200, 120, 60), (80, 60), light=(0.7, 0.8, 0.9))
    a, b = (cut_out(photo.load())[0].rgba[15, 15].tolist() for photo in open_dataset(tmp_path).photos("valid"))
    assert a == pytest.approx(b, abs=4)


def test_a_heap_is_hidden_rather_than_boxed_or_taught_as_belt(tmp_path):
    for number in range(3):
        still(tmp_path / f"valid/good/{number}.png", COLOURS["good"], (30, 30), (30, 90))
    heap = [(70 + 10 * n, 25) for n in range(7)] + [(130, 25 + 10 * n) for n in range(7)]
    still(tmp_path / "valid/good/3.png", COLOURS["good"], (30, 90), *heap)
    data = open_dataset(tmp_path)
    scene = data.photos("valid")[-1].load()
    assert len(scene.boxes) == 1 and np.ptp(scene.image[:, 50:]) < 3 and "heaps" in data.notes[-1]


def test_a_class_of_bare_pictures_and_a_folder_with_no_classes_are_refused(tmp_path):
    still(tmp_path / "good/1.png", None)
    with pytest.raises(InputError, match="good: no item stands out"):
        open_dataset(tmp_path)
    with pytest.raises(InputError, match="is not a data set"):
        open_dataset(tmp_path / "good")


def test_each_real_bean_gets_one_box_around_the_middle_of_its_picture(photographs):
    data = open_dataset(photographs / "coffee-beans")
    photos = data.photos("valid")
    assert len(photos) == 637 and all(data.names[each.classes[0]] == each.path.parent.name for each in photos)
    assert (
        np.mean([len(each.boxes) == 1 and each.boxes[0, :2].max() < 0.5 < each.boxes[0, 2:].min() for each in photos])
        > 0.98
    )


def test_a_linked_folder_is_read_and_none_is_read_twice(tmp_path):
    for picture in ("beans/valid/good/monday/1.png", "beans/valid/bad/1.png", "disk/tuesday/1.png"):
        still(tmp_path / picture, COLOURS["good"], (80, 60))
    good = tmp_path / "beans/valid/good"
    for name, target in {"tuesday": tmp_path / "disk/tuesday", "latest": "monday", "up": ".."}.items():
        (good / name).symlink_to(target)
    photos = open_dataset(tmp_path / "beans").photos("valid")
    assert [photo.path.parent.name for photo in photos] == ["bad", "monday", "tuesday"]


def test_a_run_inside_the_data_set_is_no_class(tmp_path):
    for picture in ("good/1.png", "bad/1.png", "runs/beans/curves.png"):
        still(tmp_path / picture, COLOURS["good"], (80, 60))
    (tmp_path / "runs/beans/model.onnx").touch()
    assert open_dataset(tmp_path).names == ("bad", "good")


def test_a_class_of_pictures_from_a_phone_is_not_passed_over(tmp_path):
    still(tmp_path / "good/1.png", COLOURS["good"], (80, 60))
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/1.HEIC").touch()
    with pytest.raises(InputError, match=r"1.HEIC: .*Convert"):
        open_dataset(tmp_path)
    still(tmp_path / "bad/1.jpg", COLOURS["bad"], (80, 60))
    assert open_dataset(tmp_path).names == ("bad", "good")


@pytest.mark.parametrize(
    ("folders", "labels", "text", "says"),
    [
        (("train", "valid"), "_annotations.csv", "filename,class,xmin", "is not a data set"),
        (("monday", "tuesday"), "1.json", '[{"annotations": [{"coordinates": {}}]}]', "1.json: holds labels"),
        (("monday", "tuesday"), "1.json", '{"version": "5", "shapes": []}', "holds no box"),
        (("monday", "tuesday"), "annotations.xml", "<annotations><image/></annotations>", "xml:1: there is no image"),
    ],
)
def test_the_folders_of_an_export_in_another_format_are_no_classes(tmp_path, folders, labels, text, says):
    for folder in folders:
        still(tmp_path / folder / "1.png", COLOURS["good"], (80, 60))
        (tmp_path / folder / labels).write_text(text)
    with pytest.raises(InputError, match=says):
        open_dataset(tmp_path)
