"""Rounds convolutions' weights for INT8 so that their errors cancel.

A kernel's taps see nearly the same value, and inputs after a ReLU are never negative. Weights that are each rounded to
the nearest level therefore shift the output by the sum of their errors. Here each kernel and filter keeps its sum.
"""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from sorter.core.images import Floats

_LEVELS = 64  # Either side of zero, as ONNX Runtime has them for seven bits.


def round_weights(graph: onnx.GraphProto, spared: list[str]) -> None:
    """In place, onto the levels that the quantiser will choose. `spared` names the nodes that stay in float."""
    kernels = {node.input[1] for node in graph.node if node.op_type == "Conv" and node.name not in spared}
    for tensor in graph.initializer:
        if tensor.name in kernels:
            tensor.CopyFrom(numpy_helper.from_array(rounded(numpy_helper.to_array(tensor)), tensor.name))


def rounded(weights: Floats) -> Floats:
    """Of [filters, inputs, rows, columns]."""
    taps = weights.reshape(*weights.shape[:2], -1).astype(np.float64)
    step = np.abs(taps).max((1, 2), keepdims=True).clip(1e-30) / _LEVELS
    exact = (taps / step).round(9)  # The largest weight sets the step, so it must stay on its level.
    sums = _whole_numbers(exact.sum(2), exact.sum((1, 2)).round())
    levelled: Floats = (_whole_numbers(exact, sums) * step).reshape(weights.shape).astype(weights.dtype)
    return levelled


def _whole_numbers(values: NDArray[np.float64], totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row adds up to its total. Those with the largest remainders are rounded up."""
    floors = np.floor(values)
    ranks = (floors - values).argsort(-1).argsort(-1)
    whole: NDArray[np.float64] = floors + (ranks < (totals - floors.sum(-1))[..., None])
    return whole
