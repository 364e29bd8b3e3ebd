"""Rewrites a graph to take RGB in 0..1 and give [1, 4 + classes, candidates], so that no back end knows layouts."""

import math

import numpy as np
import onnx
from onnx import TensorProto, helper

from sorter.core.errors import InputError
from sorter.core.images import Floats
from sorter.engine.fit import PAD_GREY
from sorter.engine.layouts.choose import HOW_TO_NAME, HOW_TO_STATE
from sorter.engine.layouts.decode import GraphOutputs
from sorter.engine.layouts.graph import LEAST_OPSET, Builder, Value, tidy
from sorter.engine.layouts.inputs import SIZES, ModelInputs
from sorter.engine.layouts.table import LISTED, Colours, OutputLayout, Samples

_LUMA = (0.299, 0.587, 0.114)
_PX_PER_CELL = 1 / (1 / 8**2 + 1 / 16**2 + 1 / 32**2)
_USUAL_QUERIES = 300


def convert(
    proto: onnx.ModelProto,
    inputs: ModelInputs,
    layout: OutputLayout,
    samples: Samples,
    slots: tuple[int, ...],
    stride: int,
) -> None:
    _check_opset(proto)
    graph, builder = proto.graph, Builder(proto.graph)
    image = inputs.image
    if not inputs.fixed_px and any(node.op_type == "TopK" for node in graph.node):
        listed = _USUAL_QUERIES if layout.iou else next(iter(samples.values())).shape[1]
        image = _with_enough_cells(builder, image, max(listed, _USUAL_QUERIES), stride)
    size: Value = inputs.fixed_px[::-1] if inputs.fixed_px else builder.op("Gather", builder.op("Shape", image), [3, 2])
    builder.rename_reads(inputs.image, _as_trained(builder, image, inputs, layout.colours))
    if inputs.sizes_kind:
        builder.rename_reads(SIZES, builder.op("Cast", builder.op("Reshape", size, [1, 2]), to=inputs.sizes_kind))
    rows = 4 + len(slots)
    output = builder.op("Reshape", layout.decode(GraphOutputs(builder, samples, size, slots)), [1, rows, -1])
    shape: list[int | str] = [1, 3, *(inputs.fixed_px or ("height", "width"))]
    _declare(proto, inputs.image, shape, output, [1, rows, "candidates"])


def convert_classifier(
    proto: onnx.ModelProto, inputs: ModelInputs, layout: OutputLayout, samples: Samples, size_px: tuple[int, int]
) -> None:
    """Makes it take RGB in 0..1 as [crops, 3, height, width], and give chances as [crops, classes]."""
    _check_opset(proto)
    builder, crops = Builder(proto.graph), "crops" if inputs.any_batch else 1
    builder.rename_reads(inputs.image, _as_trained(builder, inputs.image, inputs, layout.colours))
    output = layout.decode(GraphOutputs(builder, samples, size_px[::-1], ()))
    _declare(proto, inputs.image, [crops, 3, *size_px], output, [crops, "classes"])


def _check_opset(proto: onnx.ModelProto) -> None:
    opset = max(entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < LEAST_OPSET:
        raise InputError(f"has opset {opset}. Export it with opset {LEAST_OPSET} or later.")


def _declare(proto: onnx.ModelProto, image: str, takes: list[int | str], output: str, gives: list[int | str]) -> None:
    graph = proto.graph
    del graph.input[:], graph.output[:]
    graph.input.append(helper.make_tensor_value_info(image, TensorProto.FLOAT, takes))
    graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, gives))
    proto.ir_version = max(proto.ir_version, 4)  # Before it, every constant had to be an input too.
    tidy(graph)


def check_reading(output: Floats, layout: OutputLayout, samples: Samples, size_px: tuple[int, int]) -> None:
    """Catches most wrong layouts by what the converted graph gives for a blank image."""
    boxes, scores = output[:4], output[4:]
    if layout.classes_in(samples) == LISTED and np.isfinite(boxes).all() and not np.isfinite(scores).all():
        raise InputError(f"has more classes than the {len(scores)} that are named. Give them all with {HOW_TO_NAME}.")
    if (np.abs(scores - 0.5) > 0.6).any():
        problem = "scores outside 0 to 1"
    elif np.median(np.abs(boxes[:2])) > 2 * max(size_px):
        problem = "boxes far outside the image"
    elif len(np.unique(boxes[0])) > 20 and np.abs(boxes).max() < 8:
        problem = "boxes that all lie in the image's first few pixels"
    else:
        return
    raise InputError(f"gives {problem} when it is read as {layout.name}. Give its true layout with {HOW_TO_STATE}.")


def _with_enough_cells(builder: Builder, image: str, cells: int, stride: int) -> str:
    """A network that picks its best 300 cells fails on a strip that has fewer. Such a strip gets grey rows."""
    shape = builder.op("Shape", image)
    height, width = builder.rows(shape, 2, 3), builder.rows(shape, 3, 4)
    band_px = builder.op("Mul", width, stride)
    bands = builder.op("Div", builder.op("Add", band_px, math.ceil(cells * _PX_PER_CELL) - 1), band_px)
    least = builder.op("Mul", bands, stride)
    # Max takes whole numbers only from opset 12 on.
    extra = builder.op("Sub", builder.op("Where", builder.op("Less", height, least), least, height), height)
    return builder.op("Pad", image, builder.stack([0] * 6, extra, [0]), PAD_GREY / 255)


def _as_trained(builder: Builder, image: str, inputs: ModelInputs, colours: Colours) -> str:
    def per_channel(values: tuple[float, ...]) -> Floats:
        return np.reshape(values, (1, 3, 1, 1))

    if any(colours.mean):
        image = builder.op("Sub", image, per_channel(colours.mean))
    if set(colours.deviation) != {1}:
        image = builder.op("Mul", image, 1 / per_channel(colours.deviation))
    if inputs.channels == 1:
        image = builder.op("Conv", image, per_channel(_LUMA), kernel_shape=[1, 1])
    elif colours.bgr:
        image = builder.op("Gather", image, [2, 1, 0], axis=1)
    return image if inputs.kind == TensorProto.FLOAT else builder.op("Cast", image, to=inputs.kind)
