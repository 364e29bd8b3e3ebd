import cv2
import numpy as np
import pytest

from sorter.core.images import read_image, write_image
from sorter.engine.findings import overlaps
from sorter.training.dataset.formats import open_dataset
from tests.engine.graphs import spotter, telling, with_squares
from tests.lines import sorter, sorter_json


@pytest.fixture
def model(tmp_path):
    return spotter(tmp_path / "spotter.onnx", names=["red", "blue"], layout="yolov8", resize="none")


@pytest.fixture
def image(tmp_path):
    write_image(tmp_path / "seeds.png", with_squares(150, 210, red=[(16, 40)], blue=[(160, 96)]))
    return tmp_path / "seeds.png"


def boxes(result):
    return {each["class"]: each["box"] for each in result["detections"]}


def test_an_image_gives_its_classes_and_boxes_under_the_path_as_given(model, image):
    (result,) = sorter_json("detect", model, "./seeds.png", "--confidence", 0.6, cwd=image.parent)
    assert result.keys() == {"file", "detections"} and result["file"] == "./seeds.png"
    assert boxes(result) == {"red": [16, 40, 48, 72], "blue": [160, 96, 192, 128]}
    assert [each["score"] for each in result["detections"]] == pytest.approx([1, 1], abs=1e-3)


def test_people_get_counts_and_a_weak_finding_needs_a_low_confidence(model, image):
    faded = with_squares(64, 64, red=[(16, 16)])
    write_image(image, np.where(faded == 255, 180, faded).astype(np.uint8))
    assert sorter("detect", model, image).stdout == f"{image}: 1 red\n"
    assert sorter("detect", model, image, "--confidence", 0.5).stdout == f"{image}: nothing\n"


def test_a_folder_is_searched_at_any_depth_for_images_of_any_kind(model, tmp_path):
    bgr, folder = with_squares(64, 96, red=[(8, 8)])[..., ::-1], tmp_path / "lot 7"
    kinds = {
        "a.PNG": bgr.astype(np.uint16) * 257,
        "b.png": cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA),
        "c.png": bgr[..., 0],
        "deeper/é.bmp": bgr,
        "dot.png": bgr[:1, :1],
        ".hidden.png": bgr,
    }
    (folder / "deeper").mkdir(parents=True)
    (folder / "notes.txt").write_text("not an image")
    for name, pixels in kinds.items():
        assert cv2.imwrite(str(folder / name), pixels)
    red = {"red": [8, 8, 40, 40]}
    assert [(result["file"], boxes(result)) for result in sorter_json("detect", model, "lot 7/", cwd=tmp_path)] == [
        (f"lot 7/{name}", found) for name, found in zip(kinds, (red, red, {}, red, {}), strict=False)
    ]


def test_a_video_gives_a_result_and_a_picture_for_each_frame(model, tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "belt.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (96, 128))
    for number in range(5):
        writer.write(with_squares(128, 96, red=[(32, 16 * number)])[..., ::-1].copy())
    writer.release()
    results = sorter_json("detect", model, tmp_path / "belt.avi", "--annotate", tmp_path / "out")
    assert [(result["frame"], boxes(result)) for result in results] == [
        (number, {"red": [32, 16 * number, 64, 16 * number + 32]}) for number in range(5)
    ]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f"belt-{n:06}.jpg" for n in range(5)]


def test_an_annotated_picture_shows_the_boxes_and_never_replaces_its_input(model, tmp_path):
    write_image(photo := tmp_path / "seeds.jpg", with_squares(160, 160, red=[(96, 96)]))
    before = photo.read_bytes()
    sorter("detect", model, photo, "--annotate", tmp_path)
    assert photo.read_bytes() == before
    changed = cv2.absdiff(read_image(tmp_path / "seeds-2.jpg"), read_image(photo)).max(axis=2) > 40
    assert changed[100:124, [96, 128]].all() and changed[[96, 128], 100:124].all()
    assert not changed[:70].any() and not changed[104:120, 104:120].any()


def test_a_layout_and_names_are_asked_for_and_then_taken(tmp_path, image):
    model = spotter(tmp_path / "bare.onnx", (160, 224), end2end=True)
    assert "--layout" in sorter("detect", model, image, status=2).stderr
    assert "--names" in sorter("detect", model, image, "--layout", "end2end", status=2).stderr
    write_image(image, with_squares(160, 224, blue=[(64, 32)]))
    (tmp_path / "classes.txt").write_bytes(b"red\r\nnavy blue\r\n\r\n")
    for names in ("red, navy blue", tmp_path / "classes.txt"):
        (result,) = sorter_json("detect", model, image, "--layout", "end2end", "--names", names, "--confidence", 0.6)
        assert boxes(result) == {"navy blue": [64, 32, 96, 64]}


def test_unnamed_classes_are_numbered_with_a_warning(tmp_path, image):
    result = sorter("detect", spotter(tmp_path / "bare.onnx"), image, "--confidence", 0.6)
    assert "1 0" in result.stdout and "1 1" in result.stdout and "--names" in result.stderr


def test_size_scales_the_image_unless_the_model_takes_only_one(model, tmp_path, image):
    write_image(image, with_squares(128, 96, red=[(32, 64)]).repeat(3, axis=0).repeat(3, axis=1))
    (result,) = sorter_json("detect", model, image, "--size", 128, "--confidence", 0.6)
    assert [each["box"] for each in result["detections"]] == [[96, 192, 192, 288]]
    fixed = spotter(tmp_path / "fixed.onnx", (64, 96))
    assert "takes only 96×64" in sorter("detect", fixed, image, "--size", 128, status=2).stderr


@pytest.mark.parametrize("kind", ["empty", "text", "image", "cut"])
def test_a_file_that_is_no_model_is_refused(model, image, kind):
    contents = {"empty": b"", "text": b"model = 1\n", "image": image.read_bytes(), "cut": model.read_bytes()[:5000]}
    model.write_bytes(contents[kind])
    result = sorter("detect", model, image, "--json", status=2)
    assert f"{model}: is not an ONNX model" in result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("text.png", "is not an image"),
        ("text.mp4", "is not a video"),
        ("absent.png", "no such file"),
        ("folder", "holds no image"),
    ],
)
def test_an_input_that_is_no_image_is_an_error_and_never_an_empty_result(model, image, tmp_path, name, problem):
    (tmp_path / "folder").mkdir()
    for text in ("text.png", "text.mp4"):
        (tmp_path / text).write_text("not a picture")
    result = sorter("detect", model, image, tmp_path / name, "--json", status=2)
    assert f"{name}: {problem}" in result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--layout", "yolov55"], 'Did you mean "yolov5"?'),
        (["--names", "red,,blue"], "a name is empty"),
        (["--names", "blue,red"], "in this order: red, blue"),
        (["--confidence", "nan"], "Invalid value for '--confidence'"),
    ],
)
def test_a_bad_option_is_explained(model, image, options, problem):
    assert problem in sorter("detect", model, image, *options, status=2).stderr


def test_a_model_that_gives_nan_is_a_fault_and_not_an_empty_image(tmp_path, image):
    model = telling(tmp_path / "nan.onnx", {"output0": np.full((1, 5, 40), np.nan)}, names=["seed"])
    assert "not a number" in sorter("detect", model, image, status=1).stderr


def test_the_shipped_model_finds_the_labelled_kernels_of_held_out_photographs(photographs):
    data = open_dataset(photographs / "corn-kernels")
    photos = data.photos(data.held_out)[::20]
    results = sorter_json("detect", "corn-kernels", *(photo.path for photo in photos))
    found = []
    for photo, result in zip(photos, results, strict=True):
        seen = np.array([each["box"] for each in result["detections"]]).reshape(-1, 4)
        found += (overlaps(photo.load().boxes, seen) > 0.7).any(axis=1).tolist()
    assert np.mean(found) > 0.9


def test_the_one_image_of_many_that_is_too_large_is_named(model, image):
    cv2.imwrite(str(image.with_name("vast.png")), np.zeros((8001, 8000), np.uint8))
    assert "vast.png: 8000×8001 is over the limit" in sorter("detect", model, image.parent, status=2).stderr
