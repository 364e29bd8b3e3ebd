import json

import numpy as np
import pytest
from onnx import TensorProto
from typer.testing import CliRunner

from sorter.cli.model import app
from sorter.core.errors import InputError
from sorter.engine.shipped import shipped_models
from tests.engine.graphs import node, save, spotter, telling


def run(*arguments):
    return CliRunner().invoke(app, ["info", *map(str, arguments)], catch_exceptions=False).stdout


def report(*arguments):
    return json.loads(run(*arguments, "--json"))


def test_it_shows_what_was_understood(tmp_path):
    model = telling(tmp_path / "x.onnx", {"output": np.zeros((1, 126, 7))})
    arguments = model, "--layout", "yolox", "--names", "good,bad"
    understood = {"layout": "yolox", "names": ["good", "bad"], "size_px": [64, 96], "resize": "corner", "bgr": True}
    assert understood.items() <= report(*arguments).items()
    assert "96×64 only, BGR in 0..255" in run(*arguments)


def test_grouped_and_transposed_convolutions_and_matrix_products_are_counted(tmp_path):
    shapes = {"grouped": (6, 1, 3, 3), "bias": (6,), "up": (6, 5, 2, 2), "matrix": (64, 40), "offset": (40,)}
    nodes = [
        node("Conv", ["images", "grouped", "bias"], ["a"], group=3, strides=[8, 8]),
        node("ConvTranspose", ["a", "up"], ["b"], strides=[2, 2]),
        node("Reshape", ["b", "flat"], ["c"]),
        node("MatMul", ["c", "matrix"], ["d"]),
        node("Add", ["offset", "d"], ["output"]),
    ]
    constants = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()} | {"flat": np.int64([1, 5, 64])}
    tensors = {"images": (TensorProto.FLOAT, [1, 3, 32, 32])}, {"output": (TensorProto.FLOAT, [1, 5, 40])}
    found = report(save(tmp_path / "x.onnx", nodes, constants, *tensors, names=["seed"]))
    assert found["parameters"] == 54 + 6 + 120 + 2560 + 40
    assert found["gflops"] * 1e9 == pytest.approx(2 * (16 * 54 + 16 * 120 + 5 * 64 * 40))


def test_an_architecture_has_the_size_of_its_export(tmp_path):
    pytest.importorskip("torch")
    from sorter.training.export import export
    from sorter.training.networks import build

    network = build("sieve", 3)
    for weights in network.parameters():
        weights.data.uniform_()  # Equal tensors would be stored once.
    export(network, ["a", "b", "c"], "sieve", tmp_path / "model.onnx")
    architecture, exported = report("Sieve", "--classes", 3), report(tmp_path / "model.onnx")
    assert exported["gflops"] == pytest.approx(architecture["gflops"])
    # Export folds each batch norm's two numbers a channel into one.
    assert exported["parameters"] == pytest.approx(architecture["parameters"], rel=0.005)
    assert report("sieve")["parameters"] > architecture["parameters"]


def test_an_architecture_s_name_carries_its_settings():
    pytest.importorskip("torch")
    paper, narrow = (report(name, "--classes", 4) for name in ("YOLOv5s-Super", "yolov5s-super:width=0.5"))
    assert paper["parameters"] == pytest.approx(1.6e6, rel=0.05) and narrow["gflops"] < paper["gflops"] / 3
    with pytest.raises(InputError, match='Did you mean "yolov5s-super"'):
        run("yolov5-super:width=0.5")


def test_quantising_changes_the_precision_and_not_the_size():
    quantised, floats = report("corn-kernels"), report(shipped_models()["corn-kernels"] / "float.onnx")
    assert (quantised["precision"], floats["precision"]) == ("int8", "fp32")
    assert (quantised["parameters"], quantised["gflops"]) == (floats["parameters"], floats["gflops"])


def test_a_wrong_name_or_class_count_is_explained(tmp_path):
    with pytest.raises(InputError, match='Did you mean "corn-kernels"'):
        run("corn-kernel")
    with pytest.raises(InputError, match="has 2 classes"):
        run(spotter(tmp_path / "x.onnx"), "--classes", 3)
