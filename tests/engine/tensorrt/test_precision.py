"""The types that a graph is given for TensorRT. None of this needs NVIDIA's libraries."""

from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

from sorter.engine.model import load_model
from sorter.engine.shipped import shipped_models
from sorter.engine.tensorrt.precision import prepare, usable
from sorter.engine.wrap import PIXELS
from sorter.training.dataset.formats import open_dataset
from sorter.training.quantize import quantize
from sorter.virtual.product.drawn import write_dataset
from tests.engine.models import float_path, seeds


def output_types(proto):
    onnx.checker.check_model(proto, full_check=True)
    graph = onnx.shape_inference.infer_shapes(proto, check_type=True, strict_mode=True).graph
    types = {each.name: each.type.tensor_type.elem_type for each in (*graph.value_info, *graph.output)}
    return [(node.op_type, types[node.output[0]]) for node in graph.node]


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_runs_its_float_original_with_convolutions_alone_in_fp16(name):
    model = usable(load_model(name))
    proto, precision = prepare(model, "fp16")
    nodes = output_types(proto)
    assert model.path == float_path(name) and precision == "FP16"
    assert {kind for op, kind in nodes if op == "Conv"} == {TensorProto.FLOAT16}
    halved = Counter(op for op, kind in nodes if kind == TensorProto.FLOAT16)
    assert halved["Cast"] == 1 and set(halved) == {"Cast", "Conv", "Relu", "Resize", "Concat"}


def test_in_true_fp16_arithmetic_scores_and_boxes_hold():
    model, pixels = load_model(str(float_path())), seeds()[None, :128, :128]
    half, full = (
        ReferenceEvaluator(prepare(model, each)[0]).run(None, {PIXELS: pixels})[0][0] for each in ("fp16", "fp32")
    )
    items = full[4:].max(axis=0) > 0.5
    assert items.any() and half.dtype == np.float32 and not np.array_equal(half, full)
    np.testing.assert_allclose(half[4:], full[4:], atol=0.02)
    np.testing.assert_allclose(half[:4, items], full[:4, items], atol=0.3)


def test_a_convolution_whose_weights_would_overflow_stays_in_fp32():
    model = load_model(str(float_path()))
    name = [node for node in model.proto.graph.node if node.op_type == "Conv"][3].input[1]
    (weights,) = (each for each in model.proto.graph.initializer if each.name == name)
    weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights) + np.float32(1e5), name))
    kinds = [kind for op, kind in output_types(prepare(model, "fp16")[0]) if op == "Conv"]
    assert kinds.count(TensorProto.FLOAT) == 1 and kinds[3] == TensorProto.FLOAT


def test_the_symmetric_quantiser_writes_what_tensorrt_takes(tmp_path):
    write_dataset(tmp_path / "seeds", 15, seed=1)
    path = tmp_path / "int8.onnx"
    assert quantize(load_model(str(float_path())), open_dataset(tmp_path / "seeds"), path, True).decisions == 24
    proto, precision = prepare(usable(load_model(str(path))), "fp16")
    convolved = {node.output[0] for node in proto.graph.node if node.op_type == "Conv"}
    quantised = {node.input[0] for node in proto.graph.node if node.op_type == "QuantizeLinear"}
    assert precision == "INT8" and len(quantised) >= len(convolved) - 1 and not convolved & quantised
