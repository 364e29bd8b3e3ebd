"""The choice of back end on a machine without TensorRT."""

import sys

import numpy as np
import pytest
from onnx import helper, numpy_helper

from sorter.config.engine import EngineOptions
from sorter.core import alarms
from sorter.core.errors import Fault, InputError
from sorter.core.images import write_image
from sorter.engine import backends
from sorter.engine.findings import candidates, one_per_item
from sorter.engine.model import load_model
from sorter.engine.shipped import shipped_models
from sorter.pipeline.product import load_product
from tests.engine.models import float_path, seeds
from tests.lines import make_line


@pytest.fixture(autouse=True)
def plain_computer(monkeypatch, tmp_path):
    monkeypatch.setattr(backends, "JETSON_RELEASE", tmp_path / "nv_tegra_release")
    monkeypatch.setattr("platform.release", lambda: "6.1.0-amd64")
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setitem(sys.modules, "sorter.engine.tensorrt.engine", None)


def said_on_opening(**options):
    said = []
    backends.open_engine(load_model("drawn-corn"), EngineOptions(**options), say=said.append)
    return said


def test_auto_says_that_it_took_the_cpu():
    assert said_on_opening(threads=2) == ["Engine: ONNX Runtime on the CPU, 2 threads."]


@pytest.mark.parametrize("in_a_container", [False, True])
@pytest.mark.parametrize(("backend", "why"), [("auto", "TensorRT cannot be used"), ("onnxruntime", "Remove that key")])
def test_a_jetson_on_its_cpu_says_so_loudly(monkeypatch, in_a_container, backend, why):
    if in_a_container:
        monkeypatch.setattr("platform.release", lambda: "5.15.148-tegra")
    else:
        backends.JETSON_RELEASE.touch()
    warning = said_on_opening(backend=backend)[-1]
    assert warning.startswith("WARNING: This Jetson runs the model on its CPU") and why in warning


def test_a_line_that_asks_for_tensorrt_never_falls_back():
    with pytest.raises(Fault, match="TensorRT cannot be used"):
        said_on_opening(backend="tensorrt")


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ({"check_frames": "absent"}, r"line\.toml:\d+: engine\.check_frames: .*absent holds no image"),
        ({"precision": "int8"}, r"line\.toml:\d+: engine\.precision: .*quantize --symmetric"),
        ({"backend": "cuda"}, r"line\.toml:\d+: engine\.backend: .*tensorrt"),
    ],
)
def test_a_wrong_key_is_named(tmp_path, table, says):
    with pytest.raises(InputError, match=says):
        load_product(make_line(tmp_path, engine=table))


def sorting_engine(**options):
    return backends.open_engine(load_model("drawn-corn"), EngineOptions(**options), 0.75, lambda text: None)


@pytest.mark.parametrize("name", shipped_models())
def test_each_shipped_model_passes_its_trial_on_the_cpu(tmp_path, name):
    engine = load_product(make_line(tmp_path, name)).engine
    assert not engine.warning and "floating" not in engine.description


def test_a_cpu_engine_that_decides_otherwise_gives_way_to_plain_float_unless_it_will_not_sort(monkeypatch):
    def reverse_the_first_weights(wrapped):
        weights = next(tensor for tensor in wrapped.graph.initializer if len(tensor.dims) == 4)
        weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights)[::-1].copy(), weights.name))

    monkeypatch.setattr("sorter.engine.onnx_runtime.rewrite", reverse_the_first_weights)
    engine = sorting_engine()
    assert "changes" in engine.warning and "plain floating point" in engine.description
    canvas = engine.canvas(320, 320)
    canvas.pixels[:] = seeds()[:320, :320]
    assert len(one_per_item(candidates(canvas.run(320), 0.5))) == 8
    assert len(said_on_opening()) == 1


def test_a_trial_on_too_few_items_says_so(tmp_path):
    write_image(tmp_path / "belt.png", np.full((320, 320, 3), 130, np.uint8))
    assert "checked on only 0 items" in sorting_engine(check_frames=str(tmp_path)).warning


def test_a_model_that_gives_no_number_is_a_fault_before_it_sorts():
    model = load_model(str(float_path()))
    weights = next(tensor for tensor in reversed(model.proto.graph.initializer) if len(tensor.dims) == 4)
    weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights) * np.float32("nan"), weights.name))
    with pytest.raises(Fault) as raised:
        backends.open_engine(model, EngineOptions(), 0.75)
    assert raised.value.args == (alarms.NOT_FINITE,)


def test_the_trial_is_at_the_recipes_own_threshold(tmp_path, monkeypatch):
    def scores_a_fifth_lower(wrapped):
        name = wrapped.graph.output[0].name
        next(node for node in wrapped.graph.node if name in node.output).output[0] = "true"
        wrapped.graph.initializer.append(numpy_helper.from_array(np.float32([[1]] * 4 + [[0.8]] * classes), "shift"))
        wrapped.graph.node.append(helper.make_node("Mul", ["true", "shift"], [name]))

    config = make_line(tmp_path)
    classes = len(load_model("drawn-corn").names)
    monkeypatch.setattr("sorter.engine.onnx_runtime.rewrite", scores_a_fifth_lower)
    recipe = config.resolve(config.line.recipe)
    rest, warnings = recipe.read_text(), []
    for confidence in (0.3, 0.85):
        recipe.write_text(f"confidence = {confidence}\n{rest}")
        warnings.append(load_product(config).engine.warning)
    assert not warnings[0] and "changes" in warnings[1]
