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


def crop_form(graph: onnx.GraphProto) -> tuple[int, bool]:
    """Of a graph that takes RGB in 0..1 as [crops, 3, side, side]: that side, and whether it takes only one crop."""
    shape = declared_shape(graph.input[0]) if len(graph.input) == 1 and len(graph.output) == 1 else []
    if len(shape) != 4 or shape[0] > 1 or shape[1:] != [3, shape[2], shape[2]] or shape[2] not in _SIDES_PX:
        raise InputError(
            "a classifier must take square crops, as [N, 3, side, side], and give one output. "
            f"Export it with an even side from {_SIDES_PX[0]} to {_SIDES_PX[-1]} px."
        )
    return shape[2], shape[0] == 1


def read_sheets(proto: onnx.ModelProto, outputs: int) -> None:
    """Makes `proto`, which gives [crops, `outputs`], take [1, 3, height, width] and give [1, 4 + `outputs`, crops]."""
    graph = proto.graph
    if max((each.version for each in proto.opset_import if each.domain in ("", "ai.onnx")), default=0) < LEAST_OPSET:
        raise InputError(f"its opset is older than {LEAST_OPSET}. Export it again.")
    crops, scores = graph.input[0].name, graph.output[0].name
    side_px, is_single = crop_form(graph)
    tried = 1 if is_single else 2
    (sample,) = run_once(proto, {crops: np.zeros((tried, 3, side_px, side_px), np.float32)}).values()
    if sample.shape != (tried, outputs):
        raise InputError(f"it gives {list(sample.shape)} for {tried} crops, and not {outputs} scores for each.")

    build, sheet, result = Builder(graph), f"{ADDED}sheet", f"{ADDED}candidates"
    columns = build.op("Transpose", build.op("Reshape", sheet, [0, 0, 0, -1, side_px]), perm=[3, 0, 1, 2, 4])
    tiles = build.op("Transpose", build.op("Reshape", columns, [0, 3, -1, side_px, side_px]), perm=[2, 0, 1, 3, 4])
    graph.node.append(helper.make_node("Identity", [build.op("Reshape", tiles, [-1, 3, side_px, side_px])], [crops]))
    places = np.vstack([2.0 * np.arange(_MOST_CROPS), np.ones((3, _MOST_CROPS))])
    count = build.op("Slice", build.op("Shape", scores), [0], [1])
    table = build.stack(build.op("Slice", places, [0], count, [1]), build.op("Transpose", scores, perm=[1, 0]))
    graph.node.append(helper.make_node("Identity", [build.op("Reshape", table, [1, 4 + outputs, -1])], [result]))
    size = [side_px, side_px] if is_single else ["height", "width"]
    graph.input[0].CopyFrom(helper.make_tensor_value_info(sheet, TensorProto.FLOAT, [1, 3, *size]))
    graph.output[0].CopyFrom(helper.make_tensor_value_info(result, TensorProto.FLOAT, [1, 4 + outputs, "crops"]))
    tidy(graph)
