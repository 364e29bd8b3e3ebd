"""Gives a graph the types in which TensorRT is to run it."""

from dataclasses import replace

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from sorter.config.engine import Precision
from sorter.core.errors import InputError
from sorter.engine.layouts.graph import tidy
from sorter.engine.model import Model, load_model
from sorter.engine.shipped import shipped_models
from sorter.engine.wrap import constants_of, take_pixels

_CONVOLUTIONS = ("Conv", "ConvTranspose")
_EVERY_INPUT = slice(None)
_FIRST_INPUT = slice(1)
# What lies between convolutions, with the inputs that carry its data. Nothing here sums over a whole image.
_FOLLOWERS = {
    **dict.fromkeys(("Add", "Clip", "Concat", "Mul", "PRelu"), _EVERY_INPUT),
    **dict.fromkeys(("HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Sigmoid"), _FIRST_INPUT),
    **dict.fromkeys(("MaxPool", "Resize", "Slice", "Split"), _FIRST_INPUT),
}
_CPU_ONLY = ("ConvInteger", "DynamicQuantizeLinear", "MatMulInteger", "QLinearConv", "QLinearMatMul")


def usable(model: Model) -> Model:
    """`model`, unless it is quantised in a way that only suits a CPU. A shipped one has its float original."""
    if not _quantised_for_cpu(model.proto.graph):
        return model
    if model.path.resolve() in [(folder / "model.onnx").resolve() for folder in shipped_models().values()]:
        original = load_model(str(model.path.with_name("float.onnx")))
        return replace(model, path=original.path, proto=original.proto)
    raise InputError(
        f"{model.path}: is quantised for a CPU, and TensorRT takes only signed INT8 with zero point 0 and float "
        "biases. Name the float model, or one from `sorter model quantize --symmetric`."
    )


def prepare(model: Model, precision: Precision) -> tuple[onnx.ModelProto, str]:
    """The graph to build, and the name of the precision in which its convolutions run."""
    wrapped = take_pixels(model.proto)
    if any(node.op_type == "QuantizeLinear" for node in wrapped.graph.node):
        return wrapped, "INT8"
    if precision == "fp16":
        _halve(wrapped.graph)
    halved = any(tensor.data_type == TensorProto.FLOAT16 for tensor in wrapped.graph.initializer)
    return wrapped, "FP16" if halved else "FP32"


def feeds_a_convolution(graph: onnx.GraphProto) -> set[str]:
    """The tensors of the network's body. All else decodes boxes and scores, which need 32 bits."""
    body: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type in _CONVOLUTIONS or not body.isdisjoint(node.output):
            body.update(node.input)
    return body


def _quantised_for_cpu(graph: onnx.GraphProto) -> bool:
    constants = constants_of(graph)
    for node in graph.node:
        if node.op_type in _CPU_ONLY:
            return True
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            stated = "".join(node.input[2:])
            if not stated and node.op_type == "QuantizeLinear":  # Its default is unsigned.
                return True
            zero = constants.get(stated)  # One that is computed is left to TensorRT's parser.
            if zero is not None and (zero.data_type != TensorProto.INT8 or numpy_helper.to_array(zero).any()):
                return True
    return False


def _halve(graph: onnx.GraphProto) -> None:
    """Moves the convolutions, and what lies between them, to FP16. Every other node still gets what it got."""
    constants, body = constants_of(graph), feeds_a_convolution(graph)
    # Guard: weights are too large for FP16.
    narrow = {name for name, tensor in constants.items() if _fits_half(tensor)}
    halves: dict[str, str] = {}
    computed: set[str] = set()
    nodes = []

    def half_of(name: str) -> str:
        if name and name not in halves:
            halves[name] = f"{name}/fp16"
            if name in narrow:
                values = numpy_helper.to_array(constants[name]).astype(np.float16)
                graph.initializer.append(numpy_helper.from_array(values, halves[name]))
            else:
                nodes.append(helper.make_node("Cast", [name], [halves[name]], to=TensorProto.FLOAT16))
        return halves.get(name, "")

    for node in graph.node:
        data = _FOLLOWERS.get(node.op_type, _EVERY_INPUT)
        inputs = set(node.input[data]) - {""}
        if node.op_type in _CONVOLUTIONS:
            moves = inputs - {node.input[0]} <= narrow
        else:
            in_body = node.op_type in _FOLLOWERS and not body.isdisjoint(node.output)
            moves = in_body and not computed.isdisjoint(inputs) and inputs <= computed | narrow
        if not moves:
            nodes.append(node)
            continue
        node.input[data] = [half_of(name) for name in node.input[data]]
        nodes.append(node)
        for index, name in enumerate(node.output[: 1 if node.op_type == "MaxPool" else None]):
            node.output[index] = halves[name] = f"{name}/fp16"
            computed.add(name)
            nodes.append(helper.make_node("Cast", [halves[name]], [name], to=TensorProto.FLOAT))
    del graph.node[:]
    graph.node.extend(nodes)
    tidy(graph)


def _fits_half(tensor: TensorProto) -> bool:
    if tensor.data_type != TensorProto.FLOAT:
        return False
    return bool(np.abs(numpy_helper.to_array(tensor)).max(initial=0) <= np.finfo(np.float16).max)
