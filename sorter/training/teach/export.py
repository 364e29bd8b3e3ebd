"""Writes a taught model as one ONNX file of plain operators, from crops to scores.

The scores add up to 1. The good classes share a score that falls with the risk. The rest goes to the other classes,
or to one more, `unfamiliar`, if the item is like none of them.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper

from sorter.core.images import Floats, Ints
from sorter.core.taught import USUAL_LOSS_PERCENT
from sorter.engine.layouts.graph import Builder, tidy
from sorter.training.teach.colour_bins import ColourBins
from sorter.training.teach.curve import LOSSES_PERCENT
from sorter.training.teach.description import Parts, description_graph, new_model, own_names
from sorter.training.teach.head import (
    CHECK_INPUTS,
    KERNEL_INPUTS,
    ClassHead,
    Projection,
    Scale,
    TaughtHead,
    UnfamiliarCheck,
)

_SHARPNESS = 8.0  # Of the choice between classes.
_END_SLOPE = 3.0


def taught_model(
    bins: ColourBins, head: TaughtHead, limits: Floats, names: Sequence[str], metadata: Mapping[str, str]
) -> onnx.ModelProto:
    """`limits` are those of `risk_limits`."""
    graph, parts = description_graph(bins)
    build = Builder(graph)
    graph.node.append(helper.make_node("Concat", _scores(build, head, limits, parts), ["scores"], axis=1))
    graph.output.append(helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["items", len(names) + 1]))
    tidy(graph)
    own_names(graph, "head")
    model = new_model(graph)
    helper.set_model_props(model, {**metadata, "names": repr(dict(enumerate(names))), "crops": "outline"})
    return model


def _scores(build: Builder, head: TaughtHead, limits: Floats, parts: Parts) -> list[str]:
    """Those of the classes, and that of `unfamiliar`."""
    op = build.op
    all_outputs, count = _class_outputs(build, head.classes, parts), len(head.is_good)
    outputs, strangeness = op("Slice", all_outputs, [0], [count], [1]), op("Slice", all_outputs, [-1], [count + 1], [1])
    unlike_good = op("Max", _check(build, head.unlike_good, parts), _scaled(build, strangeness, head.stranger_risk))
    if not head.rejects:
        good = _good_score(build, unlike_good, limits)
        return [op("Mul", good, _shares(build, outputs, head.is_good)), op("Sub", 1.0, good)]

    by_class = _scaled(build, op("MatMul", outputs, head.is_good[:, None] * 1.0), head.rejects.risk)
    good = _good_score(build, op("Max", by_class, unlike_good), limits)
    of_good, rest = op("Mul", good, _shares(build, outputs, head.is_good)), op("Sub", 1.0, good)
    unlike_all = op("Sub", _check(build, head.rejects.unlike_all, parts), 1.0)
    no_reject = op("Min", op("Sub", unlike_good, by_class), op("Sub", 1.0, by_class))
    more_strange = op("Sub", strangeness, op("MatMul", outputs, ~head.is_good[:, None] * 1.0))
    unfamiliar = op("Mul", rest, op("Sigmoid", op("Mul", op("Max", unlike_all, no_reject, more_strange), _SHARPNESS)))
    of_rejects = op("Mul", op("Sub", rest, unfamiliar), _shares(build, outputs, ~head.is_good))
    return [op("Add", of_good, of_rejects), unfamiliar]


def _good_score(build: Builder, risk: str, limits: Floats) -> str:
    """It is `least_good_score` of each loss at that loss's limit. In between, its log odds follow straight lines."""
    log_odds = np.log(np.array(LOSSES_PERCENT) / USUAL_LOSS_PERCENT)
    slopes = np.array([_END_SLOPE, *(np.diff(log_odds) / -np.diff(limits)), _END_SLOPE])
    below = build.op("Sub", limits[None], risk)
    bends = build.op("MatMul", build.op("Relu", below), np.diff(slopes)[:, None])
    line = build.op("Add", build.op("Mul", risk, -_END_SLOPE), log_odds[0] + _END_SLOPE * limits[0])
    return build.op("Sigmoid", build.op("Add", line, bends))


def _joined(build: Builder, parts: Parts, groups: Sequence[Sequence[str]]) -> list[str]:
    return [build.op("Concat", *(getattr(parts, name) for name in names), axis=1) for names in groups]


def _projected(build: Builder, rows: str, projection: Projection) -> str:
    return build.op("MatMul", build.op("Sub", rows, projection.centre), projection.matrix)


def _scaled(build: Builder, values: str, scale: Scale) -> str:
    return build.op("Div", build.op("Sub", values, scale.zero), scale.unit)


def _squared_length(build: Builder, rows: str) -> str:
    return build.op("ReduceSum", build.op("Mul", rows, rows), [1])


def _check(build: Builder, check: UnfamiliarCheck, parts: Parts) -> str:
    pairs = zip(_joined(build, parts, CHECK_INPUTS), check.whitenings, strict=True)
    squares = build.op("Concat", *(_squared_length(build, _projected(build, *pair)) for pair in pairs), axis=1)
    logs = build.op("Log", build.op("Add", squares, 1e-3))
    return build.op("ReduceMax", _scaled(build, logs, check.risk), axes=[1])


def _class_outputs(build: Builder, head: ClassHead, parts: Parts) -> str:
    op, terms, joint = build.op, [], []
    for rows, part in zip(_joined(build, parts, KERNEL_INPUTS), head.parts, strict=True):
        points = _projected(build, rows, part.projection)
        extended = op("Concat", points, _squared_length(build, points), axis=1)
        reciprocal = op("Gemm", extended, part.factors, part.offsets)
        terms.append(op("Reciprocal", reciprocal))
        joint.append(op("Mul", reciprocal, part.joint_weight))
    return op("MatMul", op("Sum", *terms, op("Reciprocal", op("Sum", *joint))), head.coefficients)


def _shares(build: Builder, outputs: str, among: Ints) -> str:
    """They add up to 1, and are 0 for a class that is not `among` them."""
    return build.op(
        "Softmax", build.op("Add", build.op("Mul", outputs, _SHARPNESS), np.where(among, 0, -200.0)), axis=1
    )
