"""Rewrites the parts of a quantised network that ONNX Runtime is slow at. The sums stay the same.

It holds INT8 tensors with their channels last, and cancels each transpose that is added here against one of its own.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from sorter.core.images import Floats
from sorter.engine.wrap import chain_after, constants_of, has_branches

_CHANNELS_LAST, _CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]
_LEAST_STRIDE = 32  # A canvas of free size is a whole number of these wide.

_Constants = dict[str, onnx.TensorProto]


def rewrite(wrapped: onnx.ModelProto) -> None:
    graph = wrapped.graph
    if not any(node.op_type == "DequantizeLinear" for node in graph.node) or has_branches(graph):
        return
    inferred = onnx.shape_inference.infer_shapes(wrapped).graph.value_info
    shapes = {each.name: each.type.tensor_type.shape for each in inferred}
    _fold_stem(graph)
    constants = constants_of(graph)
    for resize in [node for node in graph.node if node.op_type == "Resize" and node.input[0] in shapes]:
        if len(sizes := shapes[resize.input[0]].dim) == 4:
            _double_by_copying(graph, constants, resize, sizes[1].dim_value)
    for conv in [node for node in graph.node if node.op_type == "Conv"]:
        _multiply_head(graph, constants, conv)
    del graph.value_info[:]


def _fold_stem(graph: onnx.GraphProto) -> None:
    """Its kernels are slow on three channels. Where the first convolution's kernel is as wide as its stride,
    k pixels in a row are read as one of 3k channels. No byte moves."""
    if not (chain := chain_after(graph, graph.input[0].name, "Transpose", "DequantizeLinear", "Conv")):
        return
    transpose, _, conv = chain
    settings = {attribute.name: attribute for attribute in conv.attribute}
    stored = [node.input[0] for node in graph.node if conv.input[1] in node.output]
    weights = [tensor for tensor in graph.initializer if tensor.name in stored]
    if not weights or not chain_after(graph, weights[0].name, "DequantizeLinear", "Conv"):
        return
    if not {"strides", "pads", "kernel_shape", "dilations"} <= settings.keys():
        return
    outputs, channels, rows, columns = weights[0].dims
    if channels != 3 or (graph.input[0].type.tensor_type.shape.dim[2].dim_value or _LEAST_STRIDE) % columns:
        return
    if columns != settings["strides"].ints[1] or any(settings["pads"].ints) or max(settings["dilations"].ints) > 1:
        return

    kernel = numpy_helper.to_array(weights[0]).transpose(0, 3, 1, 2).reshape(outputs, -1, rows, 1)
    weights[0].CopyFrom(numpy_helper.from_array(kernel, weights[0].name))
    settings["strides"].ints[1] = settings["kernel_shape"].ints[1] = 1
    graph.node.insert(0, _reshape(graph, transpose.input[0], "sorter/folded", [1, 0, -1, 3 * columns]))
    transpose.input[0] = "sorter/folded"


def _double_by_copying(graph: onnx.GraphProto, constants: _Constants, resize: onnx.NodeProto, channels: int) -> None:
    """It resizes byte by byte. Joining a tensor to itself copies whole pixels and rows, in a tenth of the time."""
    before, after = _own_dequantiser(graph, constants, resize), chain_after(graph, resize.output[0], "QuantizeLinear")
    if not (channels and before and after and before.input[1:] == after[0].input[1:]):
        return
    settings = {attribute.name: attribute.s for attribute in resize.attribute}
    wanted = {"mode": b"nearest", "nearest_mode": b"floor", "coordinate_transformation_mode": b"asymmetric"}
    if not wanted.items() <= settings.items() or not np.array_equal(_values(constants, resize.input[2]), [1, 1, 2, 2]):
        return
    pixels, wider, taller, doubled = (f"{resize.output[0]}/{step}" for step in range(4))
    steps = [
        helper.make_node("Transpose", before.input[:1], [pixels], perm=_CHANNELS_LAST),
        helper.make_node("Concat", [pixels, pixels], [wider], axis=3),
        helper.make_node("Concat", [wider, wider], [taller], axis=2),
        _reshape(graph, taller, doubled, [0, -1, 0, channels]),
        helper.make_node("Transpose", [doubled], after[0].output, perm=_CHANNELS_FIRST),
    ]
    _replace(graph, [before, resize, *after], steps)


def _multiply_head(graph: onnx.GraphProto, constants: _Constants, conv: onnx.NodeProto) -> None:
    """A last 1×1 convolution stays in float. As a product of matrices, it needs no change of layout first."""
    if len(conv.input) < 3 or not (before := _own_dequantiser(graph, constants, conv)):
        return
    weights, bias = (_values(constants, name) for name in conv.input[1:])
    plain = all(max([each.i, *each.ints]) <= (each.name != "pads") for each in conv.attribute)
    if not (plain and weights.shape[2:] == (1, 1) and bias.size):
        return
    matrix, column, pixels, floats, product, planes = (f"{conv.output[0]}/{step}" for step in range(6))
    graph.initializer.append(numpy_helper.from_array(weights[:, :, 0, 0].T, matrix))
    graph.initializer.append(numpy_helper.from_array(bias[:, None, None], column))
    steps = [
        helper.make_node("Transpose", before.input[:1], [pixels], perm=_CHANNELS_LAST),
        helper.make_node("DequantizeLinear", [pixels, *before.input[1:]], [floats]),
        helper.make_node("MatMul", [floats, matrix], [product]),
        helper.make_node("Transpose", [product], [planes], perm=_CHANNELS_FIRST),
        helper.make_node("Add", [planes, column], conv.output),
    ]
    _replace(graph, [before, conv], steps)


def _own_dequantiser(graph: onnx.GraphProto, constants: _Constants, reader: onnx.NodeProto) -> onnx.NodeProto | None:
    """The one that feeds this node and no other, if it has one scale for the whole tensor."""
    if chain_after(graph, reader.input[0], reader.op_type):
        for node in graph.node:
            if reader.input[0] in node.output and (node.domain, node.op_type) == ("", "DequantizeLinear"):
                return node if _values(constants, node.input[1]).size == 1 else None
    return None


def _replace(graph: onnx.GraphProto, old: list[onnx.NodeProto], new: list[onnx.NodeProto]) -> None:
    position = list(graph.node).index(old[-1])
    for node in reversed(new):
        graph.node.insert(position, node)
    for node in old:
        graph.node.remove(node)


def _values(constants: _Constants, name: str) -> Floats:
    """Empty if the tensor is computed."""
    return numpy_helper.to_array(constants[name]) if name in constants else np.zeros(0)


def _reshape(graph: onnx.GraphProto, source: str, result: str, shape: list[int]) -> onnx.NodeProto:
    graph.initializer.append(numpy_helper.from_array(np.array(shape), f"{result}/shape"))
    return helper.make_node("Reshape", [source, f"{result}/shape"], [result])
