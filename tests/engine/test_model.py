"""The shipped models, and models in a recipe."""

import cv2
import numpy as np
import onnx
import pytest

from sorter.engine.detect import ImageDetector
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.shipped import shipped_models
from sorter.engine.wrap import PIXELS, take_pixels
from tests.engine.graphs import spotter, with_squares
from tests.lines import sorter, sorter_json, write_line

RED = [(64, 1000), (400, 720), (200, 200)]
BLUE = [(560, 904), (96, 512)]
VIEW_PX, STEP_PX, MM_PER_PX = (480, 640), 160, 0.2


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_is_used_as_it_stands_and_is_fed_bytes(name):
    model = load_model(name)
    assert model.proto == onnx.load(model.path)
    assert (model.layout.resize, model.fixed_px) == ("none", None)
    first, second = take_pixels(model.proto).graph.node[:2]
    assert (first.op_type, first.input) == ("Transpose", [PIXELS])
    assert second.op_type != "Div"


def test_a_fixed_size_stays_fixed_for_the_back_end(tmp_path):
    model = load_model(str(spotter(tmp_path / "model.onnx", (64, 96))))
    assert [size.dim_value for size in take_pixels(model.proto).graph.input[0].type.tensor_type.shape.dim] == [
        1,
        64,
        96,
        3,
    ]


def write_belt(folder, recipe):
    """A line, and a recording in which the squares come down through the view."""
    line = write_line(folder, camera={"mm_per_px": MM_PER_PX, "travel": "down", "path": "recording"})
    (folder / "corn.toml").write_text(f'model = "model.onnx"\n{recipe}\n[classes]\nred = "reject"\nblue = "accept"\n')
    (folder / "recording").mkdir()
    belt, rows = with_squares(2400, VIEW_PX[1], *([(x, y + 480) for x, y in each] for each in (RED, BLUE))), []
    for number, top in enumerate(range(len(belt) - VIEW_PX[0], -1, -STEP_PX)):
        cv2.imwrite(str(folder / f"recording/{number}.png"), belt[top : top + VIEW_PX[0], :, ::-1])
        rows.append(f"{number}.png,{number},{number * STEP_PX * MM_PER_PX}")
    (folder / "recording/frames.csv").write_text("\n".join(["file,time_s,belt_mm", *rows]))
    return line


@pytest.mark.parametrize("size", [("height", "width"), (256, 320)], ids=["free", "fixed"])
@pytest.mark.parametrize("layout", ["yolov8", "end2end"])
def test_a_line_sorts_with_a_model_whose_layout_and_names_are_in_the_recipe(tmp_path, layout, size):
    spotter(tmp_path / "model.onnx", size, end2end=layout == "end2end")
    recipe = f'layout = "{layout}"\nnames = ["red", "blue"]\nconfidence = 0.3\nunknown = "accept"'
    line = write_belt(tmp_path, f"{recipe}\nmodel_mm_per_px = {MM_PER_PX}")
    items = sorter_json("replay", line, tmp_path / "recording")["items"]
    squares = sorted([(-y, x, "red") for x, y in RED] + [(-y, x, "blue") for x, y in BLUE])
    assert [item["reason"].split()[0] for item in items] == [colour for _, _, colour in squares]
    assert [item["outlet"] for item in items] == ["reject" if colour == "red" else None for _, _, colour in squares]
    places = np.array([(2400 - 240 - 480 + up - 16, x + 16) for up, x, _ in squares]) * MM_PER_PX
    assert np.array([(item["belt_mm"], item["across_mm"]) for item in items]) == pytest.approx(places, abs=1)


def test_a_recipe_says_on_which_line_its_layout_is_wrong_or_missing(tmp_path):
    spotter(tmp_path / "model.onnx", end2end=True)
    line = write_belt(tmp_path, 'layout = "yolox-decode"')
    message = sorter("check", line, status=2).stderr
    assert 'corn.toml:2: layout: there is no layout "yolox-decode". Did you mean "yolox-decoded"?' in message
    recipe = tmp_path / "corn.toml"
    recipe.write_text(recipe.read_text().replace("layout", "# layout"))
    message = sorter("check", line, status=2).stderr
    assert "corn.toml:1: model: " in message and 'layout = "NAME"' in message


def test_a_limit_on_candidates_keeps_the_best_detection_and_bounds_the_rest():
    detector = ImageDetector(OnnxRuntimeEngine(load_model("drawn-corn")))
    noise = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    everything, few = detector.detect(noise, 0), detector.detect(noise, 0, most_candidates=3)
    assert few[0] == everything[0] and len({tuple(each.box) for each in few}) <= 3 < len(everything)
