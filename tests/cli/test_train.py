import cv2
import numpy as np
import pytest

from sorter.cli.train_options import TrainingOptions
from sorter.cli.train_output import next_step
from sorter.config.recipe import load_recipe
from sorter.core.errors import InputError
from sorter.core.images import write_image
from sorter.training.starter_recipe import leave_recipe
from sorter.virtual.product.stock import load_stock
from tests.lines import sorter_json, write_line


@pytest.fixture
def beans(tmp_path):
    for name, colour in (("Good", (230, 190, 40)), ("no. 2", (120, 50, 30))):
        for number in range(5):
            image = cv2.circle(np.full((200, 200, 3), 150, np.uint8), (80 + 8 * number, 100), 70, colour, cv2.FILLED)
            write_image(tmp_path / f"beans/{name}/{number}.png", image)
    return tmp_path / "beans"


def test_class_folders_give_a_model_and_a_recipe_that_the_virtual_line_takes(beans, tmp_path):
    result = sorter_json("model", "train", beans, "--out", tmp_path / "run", "--steps", 1, "--batch", 2, "--threads", 1)
    assert "Boxed automatically" in result["notes"][0] and result["recipe"] == str(tmp_path / "run/recipe.toml")
    stock = load_stock(beans, tmp_path / "run/recipe.toml", 0)
    assert stock.belongs_in == [None, "reject"] and [each.class_index for each in stock.cutouts] == [0, 1]
    assert load_recipe(stock.recipe)[0].model == "model.onnx"
    assert sorter_json("model", "info", "run", cwd=tmp_path)["names"] == ["Good", "no. 2"]


def test_a_recipe_is_neither_guessed_nor_replaced(tmp_path):
    assert leave_recipe(tmp_path / "model.onnx", ["broken", "whole"]) is None and not any(tmp_path.iterdir())
    (tmp_path / "recipe.toml").write_text("mine")
    assert leave_recipe(tmp_path / "model.onnx", ["good", "bad"]).read_text() == "mine"


def test_a_recipe_that_names_another_model_is_not_called_this_ones(tmp_path):
    for name in ("model.onnx", "model-int8.onnx"):
        (tmp_path / name).touch()
    leave_recipe(tmp_path / "model.onnx", ["good", "bad"])
    assert next_step(tmp_path / "model.onnx").startswith("Its recipe is")
    assert 'write model = "model-int8.onnx" in' in next_step(tmp_path / "model-int8.onnx")


def test_the_blur_is_the_lines_unless_it_is_given(beans, tmp_path):
    line = write_line(tmp_path, line={"speed_mm_s": 500}, camera={"exposure_us": 2000, "mm_per_px": 0.125})
    assert [TrainingOptions(line=line, blur_px=given).open(beans)[1].blur_px for given in (None, 3)] == [8, 3]
    with pytest.raises(InputError, match=r"no camera.exposure_us"):
        TrainingOptions(line=write_line(tmp_path, camera={"exposure_us": None})).open(beans)
