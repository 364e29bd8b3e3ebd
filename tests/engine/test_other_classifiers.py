"""Classifiers in the form that timm exports: no metadata, a free batch, and logits."""

import io
import json

import cv2
import numpy as np
import pytest
from onnx import TensorProto

from sorter.cli.main import app
from sorter.core.errors import InputError
from sorter.core.images import write_image
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.pipeline.product import load_product
from sorter.recipes.upload import install_model
from sorter.recording.replay import replay
from sorter.training.dataset.cutouts import Cutout
from sorter.virtual.camera.carrier_imager import OPTICS
from sorter.virtual.camera.imager import Optics
from sorter.virtual.camera.sprites import paste_raw
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import Stock
from tests.carriers import Film, carrier_line, piece, pulses, verdict_on
from tests.engine.graphs import node, save, telling
from tests.lines import make_line
from tests.vision.rendered import replayed
from tests.vision.scenes import lump

NAMES = ("good", "dyed")
STATED = {"layout": "timm", "names": NAMES}
RECIPE = 'model = "dye.onnx"\nlayout = "timm"\nnames = ["good", "dyed"]\nkeep_only = "good"\n'
YELLOW, MAGENTA = (220, 170, 40), (230, 20, 230)
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def dye_finder(path, shape=("batch", 3, 64, 64), **metadata):
    """Calls a crop dyed if any of it is magenta, given ImageNet's colours."""
    magenta = np.array([1, -2, 1])
    constants = {
        "kernel": np.float32(magenta * DEVIATION).reshape(1, 3, 1, 1),
        "bias": np.float32([magenta @ MEAN - 1.2]),
        "weights": np.float32([[-20, 20]]),
    }
    nodes = [
        node("Conv", ["input0", "kernel", "bias"], ["dye"]),
        node("GlobalMaxPool", ["dye"], ["pooled"]),
        node("Flatten", ["pooled"], ["features"]),
        node("Gemm", ["features", "weights"], ["output0"]),
    ]
    inputs, outputs = {"input0": (TensorProto.FLOAT, shape)}, {"output0": (TensorProto.FLOAT, [shape[0], 2])}
    return save(path, nodes, constants, inputs, outputs, opset=20, **metadata)


def chances(path, colour, **stated):
    model = load_model(str(path), **stated)
    canvas = OnnxRuntimeEngine(model).canvas(*model.size_px)
    canvas.pixels[:] = colour
    return canvas.run(len(canvas.pixels))[4:, 0]


@pytest.mark.parametrize(
    ("layout", "metadata", "fed"),
    [
        ("timm", {}, ([0.8, 0.4, 0.2] - MEAN) / DEVIATION),
        ("timm-inception", {}, [0.6, -0.2, -0.6]),
        ("yolo11-cls", {}, [0.8, 0.4, 0.2]),
        ("timm", {"mean": [0.2, 0.2, 0.2], "std": [2, 1, 1]}, [0.3, 0.2, 0]),
    ],
)
def test_it_is_fed_the_colours_that_it_was_trained_on_and_logits_become_chances(tmp_path, layout, metadata, fed):
    gains = {"logits": np.eye(3)}
    path = telling(tmp_path / "model.onnx", {"logits": np.zeros((1, 3))}, (1, 3, 32, 32), gains, **metadata)
    assert chances(path, (204, 102, 51), layout=layout) == pytest.approx(np.exp(fed) / np.exp(fed).sum(), abs=1e-4)


@pytest.mark.parametrize(("last", "expected"), [("Softmax", 0.119), ("LogSoftmax", 0.119), ("Sigmoid", 0.5)])
def test_chances_are_not_taken_for_logits(tmp_path, last, expected):
    nodes = [
        node("ReduceMean", ["images"], ["colour"], axes=[2, 3], keepdims=0),
        node("MatMul", ["colour", "weights"], ["logits"]),
        node(last, ["logits"], ["last"]),
        node("Identity", ["last"], ["output0"]),
    ]
    tensors = {"images": (TensorProto.FLOAT, [1, 3, 32, 32])}, {"output0": (TensorProto.FLOAT, [1, 2])}
    path = save(tmp_path / "model.onnx", nodes, {"weights": np.float32([[0, 2], [0, 0], [0, 0]])}, *tensors)
    assert chances(path, (255, 0, 0), layout="yolov8-cls")[0] == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize(("metadata", "side_px"), [({}, 224), ({"imgsz": 100}, 100)])
def test_one_of_free_size_gets_its_stated_size_or_the_usual_one(tmp_path, metadata, side_px):
    path = dye_finder(tmp_path / "dye.onnx", ("batch", 3, "height", "width"), **metadata)
    assert load_model(str(path), **STATED).size_px == (side_px, side_px)
    assert chances(path, MAGENTA, **STATED)[1] > 0.99


@pytest.mark.parametrize(
    ("options", "stated", "says"),
    [
        ({}, {"names": NAMES}, "Give its layout"),
        ({"task": "classify"}, {"names": NAMES}, "Give its layout"),
        ({}, STATED | {"names": "abc"}, "it has 2 as timm"),
        ({"shape": (1, 3, 64, 96)}, STATED, "square crops"),
        ({"shape": (8, 3, 64, 64)}, STATED, "batch of 1"),
        ({"mean": [0, 0, 0]}, STATED, "`mean`"),
        ({"mean": [0, 0, 0], "std": [1, 0, 1]}, STATED, "`mean`"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(tmp_path, options, stated, says):
    with pytest.raises(InputError, match=says):
        load_model(str(dye_finder(tmp_path / "dye.onnx", **options)), **stated)


@pytest.mark.parametrize("batch", [1, "batch"])
def test_a_belt_sorts_with_it(tmp_path, batch):
    dye_finder(tmp_path / "dye.onnx", (batch, 3, 64, 64))
    (tmp_path / "dye.toml").write_text(RECIPE)
    cutouts = [Cutout(lump(6, 12, colour), index) for index, colour in enumerate((YELLOW, MAGENTA))]
    plan = RunPlan(rate_hz=12, seconds=2, defect_share=0.4, optics=Optics(lap_mm=None), seed=1)
    pieces = replayed(plan, Stock(cutouts, [None, "reject"], tmp_path / "dye.toml", "drawn"))
    assert {each.belongs_in for each, _ in pieces} == {None, "reject"}
    assert [outlets for _, outlets in pieces] == [[each.belongs_in] for each, _ in pieces]


@pytest.mark.parametrize("kind", ["trays", "rollers"])
def test_trays_and_rollers_sort_with_it_and_a_neighbour_is_not_in_the_crop(tmp_path, kind):
    config, optics = carrier_line(tmp_path, kind), OPTICS[kind]
    dye_finder(tmp_path / "dye.onnx")
    config.resolve(config.line.recipe).write_text(RECIPE)
    sound, dyed = piece(kind, 5), piece(kind, 6)

    def dye(frame, raw):
        y = optics.height_px / 2 + (frame.belt_mm - dyed.belt_mm) / optics.mm_per_px
        paste_raw(raw, lump(16, 16, MAGENTA), dyed.across_mm / optics.mm_per_px, y, 1)

    outcome = replay(config, load_product(config), Film(kind, [sound, dyed], pulses(kind, 0, 10), dye, empty=2))
    assert verdict_on(outcome, sound).outlet is None
    assert (verdict_on(outcome, dyed).outlet, verdict_on(outcome, dyed).label) == ("reject", "dyed")


def test_info_detect_and_eval_take_it(tmp_path, capsys):
    def sorter_json(*words):
        app([*map(str, words), "--json"], standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    path, stated = dye_finder(tmp_path / "dye.onnx"), ("--layout", "timm", "--names", "good,dyed")
    for name, colour in zip(NAMES, (YELLOW, MAGENTA), strict=True):
        for number in range(3):
            image = cv2.circle(np.full((120, 120, 3), 130, np.uint8), (60, 60), 25 + number, colour, cv2.FILLED)
            write_image(tmp_path / f"valid/{name}/{number}.png", image)
    info = sorter_json("model", "info", path, *stated)
    assert (info["layout"], info["size_px"], info["mean"]) == ("timm", [64, 64], MEAN.tolist())
    found = sorter_json("detect", path, tmp_path / "valid", *stated)
    assert [[each["class"] for each in one["detections"]] for one in found] == [["dyed"]] * 3 + [["good"]] * 3
    (tmp_path / "recipe.toml").write_text(RECIPE)
    sorting = sorter_json("model", "eval", path, tmp_path / "valid", *stated)["sorting"]
    assert (sorting["items"], sorting["defects_removed"], sorting["good_lost"]) == (6, 3, 0)


def test_an_upload_needs_its_layout_in_the_file(tmp_path):
    config = make_line(tmp_path)
    with pytest.raises(InputError, match="in the file's metadata"):
        install_model(config, "dye", io.BytesIO(dye_finder(tmp_path / "dye.onnx").read_bytes()))
    content = io.BytesIO(dye_finder(tmp_path / "dye.onnx", **STATED).read_bytes())
    assert tuple(install_model(config, "dye", content).classes) == NAMES
