"""The fixed part of a taught model, from crops to numbers: texture, shape, colour and spots, each kept apart.

The network sees the item over its own mean colour, so the light shows only in the colour, and the scale in the shape.
"""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from sorter.core.images import Floats, Image
from sorter.engine.layouts.graph import ADDED, Builder
from sorter.engine.onnx_library import load_onnx_runtime
from sorter.engine.shipped import FEATURE_NETWORK
from sorter.training.teach.colour_bins import COLOUR_AXES, DARK, ColourBins, colour_shares
from sorter.vision.evidence.outline_crop import LEVELS_PER_LOG

CROP_PX = 64
CROPS = "crops"

_MOST_CONTRAST = 1.5
_TAILS = np.array([[0, 0.12, 0.3, 0.6], [0, 0.04, 0.1, 0.2], [0, 0.05, 0.12, 0.25]])
"""On each axis, the distances from the item's mean colour beyond which its pixels are summed, in both directions."""
_FAINT = 0.04
_STRIDES = 2, 4, 8, 16  # Of the network's maps.
_BATCH = 16


class Description(NamedTuple):
    """Each part has a row for each crop."""

    texture: Floats
    """The mean of each of the network's maps."""
    marks: Floats
    """Their spread, their extremes, and their mean away from the rim, which a small defect changes."""
    size: Floats
    """Its length and width."""
    shape: Floats
    """Those too, and the form of its outline."""
    colour: Floats
    """The item's mean colour."""
    tails: Floats
    """How far its pixels stray from that."""
    spots: Floats
    """How far any small patch stands out from what is around it."""
    shares: Floats
    """How much of the item has each of the product's colours."""

    def only(self, rows: Floats) -> "Description":
        return Description(*(part[rows] for part in self))


class Parts(NamedTuple):
    """The names of the same in a graph."""

    texture: str
    marks: str
    size: str
    shape: str
    colour: str
    tails: str
    spots: str
    shares: str


class Describer:
    def __init__(self, bins: ColourBins, threads: int = 1) -> None:
        graph, parts = description_graph(bins)
        graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in parts)
        onnxruntime = load_onnx_runtime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        model = new_model(graph).SerializeToString()
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def describe(self, crops: Image) -> Description:
        batches = (crops[first : first + _BATCH] for first in range(0, len(crops), _BATCH))
        results = [self._session.run(None, {CROPS: as_input(batch)}) for batch in batches]
        return Description(*map(np.concatenate, zip(*results, strict=True)))


def as_input(crops: Image) -> Floats:
    planes: Floats = crops.transpose(0, 3, 1, 2) / np.float32(255)
    return planes


def new_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8, producer_name="sorter")


def own_names(graph: onnx.GraphProto, prefix: str) -> None:
    """What the builder named would be taken for the runtime's own additions, and could clash with the next ones."""
    for each in (*graph.node, *graph.initializer):
        each.name = each.name.replace(ADDED, f"{prefix}/")
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [name.replace(ADDED, f"{prefix}/") for name in names]


def description_graph(bins: ColourBins) -> tuple[onnx.GraphProto, "Parts"]:
    """A graph that takes crops in 0..1 and has no output yet, and the names of the parts of their description."""
    network = onnx.load(FEATURE_NETWORK).graph
    crops = helper.make_tensor_value_info(CROPS, TensorProto.FLOAT, ["items", 3, CROP_PX, CROP_PX])
    graph = helper.make_graph(network.node, "taught", [crops], [], network.initializer)
    build = Builder(graph)
    op = build.op

    not_first = np.ones((1, 1, CROP_PX, CROP_PX))
    not_first[..., 0, 0] = 0
    mask = op("Mul", op("Min", op("Mul", op("Slice", CROPS, [1], [2], [1]), 512.0), 1.0), not_first)
    filled = op("Add", op("GlobalAveragePool", mask), 1e-3)
    item = op("Mul", CROPS, mask)
    mean = op("Div", op("GlobalAveragePool", item), filled)
    gain = op("Reciprocal", op("Add", mean, DARK))
    contrast = op("Mul", op("Clip", op("Mul", op("Sub", item, mean), gain), -1.0, _MOST_CONTRAST), mask)
    graph.node.append(helper.make_node("Identity", [contrast], [network.input[0].name]))

    texture, marks = _pooled(build, [each.name for each in network.output])
    pairs = op("AveragePool", contrast, kernel_shape=[2, 2], strides=[2, 2])
    colour = op("MatMul", op("Flatten", op("Log", op("Add", mean, DARK))), COLOUR_AXES.T)
    shape, shares = _shape(build, mask), colour_shares(build, bins, CROPS, mask)
    size, tails = op("Slice", shape, [0], [2], [1]), _tails(build, pairs, filled)
    return graph, Parts(texture, marks, size, shape, colour, tails, _spots(build, pairs), shares)


def _row(build: Builder, *maps: str) -> str:
    return build.op("Concat", *(build.op("Flatten", each) for each in maps), axis=1)


def _pooled(build: Builder, stages: list[str]) -> tuple[str, str]:
    op = build.op
    means = [op("GlobalAveragePool", maps) for maps in stages]
    squares = [op("GlobalAveragePool", op("Mul", maps, maps)) for maps in stages]
    mean = _row(build, *means)
    spread = op("Sqrt", op("Max", op("Sub", _row(build, *squares), op("Mul", mean, mean)), 1e-4))
    highest = [op("GlobalMaxPool", maps) for maps in stages[1:]]
    lowest = op("GlobalMaxPool", op("Neg", stages[-1]))
    middles = [_middle(build, maps, CROP_PX // stride) for maps, stride in zip(stages[1:], _STRIDES[1:], strict=True)]
    marks = _row(build, spread, *highest, lowest, *middles)
    return _signed_root(build, _row(build, *means[1:])), _signed_root(build, marks)


def _middle(build: Builder, maps: str, side: int) -> str:
    """The mean of the middle quarter."""
    return build.op("GlobalAveragePool", build.op("Slice", maps, [side // 4] * 2, [side - side // 4] * 2, [2, 3]))


def _signed_root(build: Builder, rows: str) -> str:
    """So that no one strong response outweighs the rest."""
    return build.op("Div", rows, build.op("Sqrt", build.op("Add", build.op("Abs", rows), _FAINT)))


def _shape(build: Builder, mask: str) -> str:
    """The first pixel's measures, and the moments of the outline that no mirror changes."""
    op = build.op
    first_pixel = op("Flatten", op("Slice", CROPS, [0, 0], [1, 1], [2, 3]))
    log = 255 / LEVELS_PER_LOG
    sizes = op("MatMul", first_pixel, np.array([[log, 0, log, log, 0], [0, log, log, -log, 0], [0, 0, 0, 0, 1]]))
    y, x = (np.indices((CROP_PX, CROP_PX)).reshape(2, -1) + 0.5) / CROP_PX * 2 - 1
    terms = np.column_stack([np.ones_like(x), x, y, x * x, y * y, x * x * y * y, x * y * y, x * x * y])
    moments = op("Abs", op("MatMul", op("Flatten", mask), terms / len(terms)))
    return _row(build, sizes, moments)


def _tails(build: Builder, pairs: str, filled: str) -> str:
    op = build.op
    directions = np.repeat(np.vstack([COLOUR_AXES, -COLOUR_AXES]), _TAILS.shape[1], axis=0)
    beyond = op("Relu", op("Conv", pairs, directions[..., None, None], -np.tile(_TAILS.ravel(), 2)))
    return op("Flatten", op("Sqrt", op("Add", op("Div", op("GlobalAveragePool", beyond), filled), 1e-3)))


def _spots(build: Builder, pairs: str) -> str:
    """The middle less the surround, for three sizes of spot, on each axis of colour and in both directions."""
    y, x = np.indices((7, 7)) - 3
    bells = [np.exp(-(x * x + y * y) / (2 * deviation**2)) for deviation in (0.4, 0.8, 1.5, 4)]
    middles, surrounds = ([bell / bell.sum() for bell in some] for some in (bells[:3], [bells[2], bells[3], bells[3]]))
    kernels = np.concatenate([COLOUR_AXES[:, :, None, None] * (a - b) for a, b in zip(middles, surrounds, strict=True)])
    maps = build.op("Conv", pairs, kernels, pads=[1] * 4)
    highest = _row(build, build.op("GlobalMaxPool", maps), build.op("GlobalMaxPool", build.op("Neg", maps)))
    return build.op("Log", build.op("Add", build.op("Relu", highest), _FAINT))
