"""Brings a classifier of crops to the form of every model, so that both back ends run it and put it on trial.

A canvas is then a sheet of square crops, row by row. Each gives one candidate, whose box only numbers it.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper

from sorter.core.errors import InputError
from sorter.engine.layouts.graph import ADDED, LEAST_OPSET, Builder, tidy
from sorter.engine.layouts.inputs import declared_shape
from sorter.engine.probe import run_once

_MOST_CROPS = 4096
_SIDES_PX = range(32, 1025, 2)


def crop_side_px(graph: onnx.GraphProto) -> int:
    """Of a graph that takes RGB in 0..1 as [crops, 3, side, side]."""
    shape = declared_shape(graph.input[0]) if len(graph.input) == 1 and len(graph.output) == 1 else []
    if len(shape) != 4 or shape != [0, 3, shape[2], shape[2]] or shape[2] not in _SIDES_PX:
        raise InputError(
            "a classifier must take any number of square crops of one size, as [N, 3, side, side], and give one "
            "output. Export it with a dynamic batch."
        )
    return shape[2]


def read_sheets(proto: onnx.ModelProto, side_px: int, outputs: int) -> None:
    """Makes `proto`, which gives [crops, `outputs`], take [1, 3, height, width] and give [1, 4 + `outputs`, crops]."""
    graph = proto.graph
    if max((each.version for each in proto.opset_import if each.domain in ("", "ai.onnx")), default=0) < LEAST_OPSET:
        raise InputError(f"its opset is older than {LEAST_OPSET}. Export it again.")
    crops, scores = graph.input[0].name, graph.output[0].name
    (sample,) = run_once(proto, {crops: np.zeros((2, 3, side_px, side_px), np.float32)}).values()
    if sample.shape != (2, outputs):
        raise InputError(f"it gives {list(sample.shape)} for 2 crops, and not a score for each of {outputs} classes.")

    build, sheet, result = Builder(graph), f"{ADDED}sheet", f"{ADDED}candidates"
    columns = build.op("Transpose", build.op("Reshape", sheet, [0, 0, 0, -1, side_px]), perm=[3, 0, 1, 2, 4])
    tiles = build.op("Transpose", build.op("Reshape", columns, [0, 3, -1, side_px, side_px]), perm=[2, 0, 1, 3, 4])
    build.rename_reads(crops, build.op("Reshape", tiles, [-1, 3, side_px, side_px]))
    places = np.vstack([2.0 * np.arange(_MOST_CROPS), np.ones((3, _MOST_CROPS))])
    count = build.op("Slice", build.op("Shape", scores), [0], [1])
    table = build.stack(build.op("Slice", places, [0], count, [1]), build.op("Transpose", scores, perm=[1, 0]))
    graph.node.append(helper.make_node("Identity", [build.op("Reshape", table, [1, 4 + outputs, -1])], [result]))
    graph.input[0].CopyFrom(helper.make_tensor_value_info(sheet, TensorProto.FLOAT, [1, 3, "height", "width"]))
    graph.output[0].CopyFrom(helper.make_tensor_value_info(result, TensorProto.FLOAT, [1, 4 + outputs, "crops"]))
    tidy(graph)
