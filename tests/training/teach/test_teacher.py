import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest

from sorter.config.recipe import load_recipe
from sorter.core.errors import InputError
from sorter.core.images import read_image, write_image
from sorter.engine.model import load_model
from sorter.training.teach.teacher import read_pictures, teach, write_contact_sheet
from tests.lines import sorter, sorter_json
from tests.taught import photograph, seeds, taught_seeds


def test_it_leaves_a_recipe_and_one_file_of_plain_operators():
    taught = taught_seeds()
    recipe, proto = load_recipe(taught.recipe)[0], onnx.load(taught.model)
    assert recipe.classes == {"good": "accept", "mouldy": "reject"} and recipe.good_lost_percent == 2
    onnx.checker.check_model(proto, full_check=True)
    assert {node.domain for node in proto.graph.node} == {""}
    assert load_model(str(taught.model)).teaching == taught.teaching
    assert taught.teaching.examples == (100, 40) and taught.teaching.at(2).removed > 90 and not taught.suspects


def test_the_command_needs_no_torch_and_takes_the_good_folder_itself(tmp_path):
    folder = photograph(tmp_path / "Good_Quality", seeds("good")[:20])
    words = ["sorter", "teach", str(folder), "--out", str(tmp_path / "out"), "--good-lost", "5"]
    code = f"import sys; sys.modules['torch'] = None; sys.argv = {words}; from sorter.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "20 Good_Quality" in done.stdout and "too few" in done.stderr and "good product alone" in done.stderr
    assert load_recipe(tmp_path / "out/recipe.toml")[0].good_lost_percent == 5
    assert (read_image(tmp_path / "out/outlines.png") == (255, 0, 255)).all(axis=2).sum() > 20 * 100
    assert "exists already" in sorter(*words[1:], status=2).stderr


def test_a_picture_in_the_wrong_folder_is_named(tmp_path):
    photograph(tmp_path / "white", seeds("good")[:30])
    photograph(tmp_path / "other", seeds("mouldy")[:30])
    wrong = (tmp_path / "other/007.png").rename(tmp_path / "white/007b.png")
    pictures = read_pictures(tmp_path)
    with pytest.raises(InputError, match="no name says which of other, white is good"):
        teach(pictures, tmp_path / "out")
    with pytest.raises(InputError, match='has no class "wite"'):
        teach(pictures, tmp_path / "out", ["wite"])
    (suspect,) = teach(pictures, tmp_path / "out", ["White"]).suspects
    assert (suspect.example.picture, suspect.taught_as, suspect.looks_like) == (wrong, "white", "other")


def test_classes_that_are_alike_are_said_to_be(tmp_path):
    photograph(tmp_path / "good", seeds("good")[:35])
    photograph(tmp_path / "bad", seeds("good")[35:70])
    assert "alike" in [each.kind for each in teach(read_pictures(tmp_path), tmp_path / "out").advice]


def test_a_handful_is_refused_and_so_are_copies_but_nearly_equal_pictures_give_finite_scores(tmp_path):
    folder = photograph(tmp_path / "in/good", seeds("good")[:1])
    with pytest.raises(InputError, match="has 1 whole items"):
        teach(read_pictures(folder.parent), tmp_path / "out")
    for number in range(1, 12):
        shutil.copy(folder / "000.png", folder / f"{number}.png")
    with pytest.raises(InputError, match="has 1 whole items"):
        teach(read_pictures(folder.parent), tmp_path / "out")
    picture = read_image(folder / "000.png")
    for number in range(1, 12):
        picture[30, 30] = number
        write_image(folder / f"{number}.png", picture)
    taught = teach(read_pictures(folder.parent, from_the_line=True), tmp_path / "out")
    weights = onnx.load(taught.model).graph.initializer
    assert all(np.isfinite(onnx.numpy_helper.to_array(each)).all() for each in weights)
    assert not taught.teaching.usual_items


@pytest.mark.parametrize("out", [".", "out", "good/out"])
def test_what_it_leaves_among_the_pictures_is_not_taught_next_time(tmp_path, out):
    photograph(tmp_path / "good", seeds("good")[:3])
    before = read_pictures(tmp_path)
    write_contact_sheet(before, tmp_path / out)
    shutil.copytree(taught_seeds().model.parent / "check_frames", tmp_path / out / "check_frames")
    after = read_pictures(tmp_path)
    assert (after.names, len(after.examples)) == (("good",), 3)


def test_pictures_with_no_whole_item_are_refused(tmp_path):
    frame = np.full((120, 200, 3), 120, np.uint8)
    frame[:20, 20:60] = frame[:20, 120:160] = 220, 180, 40
    write_image(tmp_path / "in/good/0.png", frame)
    assert "has 0 whole items" in sorter("teach", tmp_path / "in", "--out", tmp_path / "out", status=2).stderr


def test_a_transparent_background_is_none_whatever_colours_it_hides(tmp_path):
    hidden = cv2.resize(np.random.default_rng(0).integers(0, 255, (8, 8, 3), np.uint8), (100, 80))
    alpha = cv2.ellipse(np.zeros((80, 100), np.uint8), (50, 40), (40, 20), 0, 0, 360, 255, -1)
    (tmp_path / "good").mkdir()
    cv2.imwrite(str(tmp_path / "good/0.png"), np.dstack([hidden, alpha]))
    (example,) = read_pictures(tmp_path).examples
    assert cv2.contourArea(example.outline.astype(np.float32)) == pytest.approx(np.pi * 40 * 20, rel=0.05)
    assert example.rgb[26, 46].tolist() == pytest.approx(hidden[40, 50, ::-1].tolist(), abs=20)


def test_info_and_detect_understand_it():
    taught = taught_seeds()
    info = sorter_json("model", "info", taught.model)
    assert info["examples"] == {"good": 100, "mouldy": 40} and info["expected"]["lost"] == 2
    (picture,) = sorter_json("detect", taught.model, taught.model.parents[1] / "pictures/mouldy/000.png")
    assert [each["class"] for each in picture["detections"]] == ["mouldy"]


def test_eval_scores_a_class_that_the_model_never_saw(tmp_path):
    photograph(tmp_path / "valid/good", seeds("good", seed=3)[:20])
    photograph(tmp_path / "valid/<purple>", seeds("purple-waxy")[:9])
    (tmp_path / "valid/<purple>/000.png").rename(tmp_path / "valid/good/<b>.png")
    result = sorter_json("model", "eval", taught_seeds("good").model, tmp_path, "--out", tmp_path / "report.html")
    stranger, good = result["classes"]
    assert (stranger["known"], stranger["labels"], good["items"]) == (False, {"unfamiliar": 8}, 21)
    assert result["sorting"]["defects_removed"] == 8 and 1 <= result["sorting"]["good_lost"] <= 2
    assert "&lt;b&gt;.png: good, ejected as unfamiliar" in (tmp_path / "report.html").read_text()


def test_quantising_is_refused(tmp_path):
    model = taught_seeds().model
    refusal = sorter("model", "quantize", model, model.parents[1] / "pictures", "--out", tmp_path / "q.onnx", status=2)
    assert "is a classifier" in refusal.stderr
