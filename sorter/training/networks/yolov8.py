"""YOLOv8s, and the changes that make it SSAD-YOLOv8s."""

from collections.abc import Collection

from torch import nn

from sorter.training.networks.attention import Triplet
from sorter.training.networks.blocks import CrossStage, RepConv, Residual, conv, silu_conv, sppf
from sorter.training.networks.fusion import DySample
from sorter.training.networks.heads import AnchorFreeHead
from sorter.training.networks.mobile import ShuffleStage
from sorter.training.networks.wiring import IMAGE, LayerGraph, Map, Yolo

CHANGES = ("stride4", "shufflenet", "triplet", "repgfpn", "dysample")
_STAGES = ((64, 1), (128, 2), (256, 2), (512, 1))  # Channels and depth, from stride 4.
# These two are chosen to meet the published sizes.
_CSP_RATIO = 1.25
_STRIDE4_NAMING_CHANNELS = 104


def c2f(inputs: int, outputs: int, depth: int = 1, block: type[nn.Sequential] = nn.Sequential) -> nn.Module:
    half = outputs // 2
    chain = [block(silu_conv(half, half), silu_conv(half, half)) for _ in range(depth)]
    return CrossStage((inputs, half, (2 + depth) * half, outputs), chain, range(depth + 1))


def csp_stage(inputs: int, outputs: int) -> nn.Module:
    half, hidden = outputs // 2, int(outputs // 2 * _CSP_RATIO)
    block = Residual(RepConv(half, hidden, nn.ReLU), conv(hidden, half))
    return CrossStage((inputs, half, outputs, outputs), [block], [1], nn.ReLU)


def build(classes: int, width: float, changes: Collection[str]) -> Yolo:
    net, stages = LayerGraph(width), _STAGES[:3] if "stride4" in changes else _STAGES
    maps = [net.add(silu_conv, IMAGE, 32, 3, 2)]
    for channels, depth in stages:
        if "shufflenet" in changes:
            stage = net.add(ShuffleStage, maps[-1], channels)
        else:
            stage = net.add(c2f, net.add(silu_conv, maps[-1], channels, 3, 2), channels, depth, Residual)
        maps.append(net.hold(Triplet(), stage) if "triplet" in changes else stage)
    widths = [channels for channels, _ in stages[-3:]]
    maps[-1] = net.add(sppf, maps[-1], widths[-1])
    neck = _rep_gfpn if "repgfpn" in changes else _path_aggregation
    levels = neck(net, maps[-3:], widths, "dysample" in changes)
    strides = [2 << stage for stage in range(1, len(stages) + 1)][-3:]
    naming = _STRIDE4_NAMING_CHANNELS if "stride4" in changes else widths[0]
    hidden = max(net.scaled(64), 16), max(net.scaled(naming), min(classes, 100))
    return Yolo(net, levels, AnchorFreeHead([level.channels for level in levels], strides, classes, hidden))


def _up(net: LayerGraph, source: Map, dysample: bool) -> Map:
    return net.hold(DySample(source.channels), source) if dysample else net.doubled(source)


def _path_aggregation(net: LayerGraph, maps: list[Map], widths: list[int], dysample: bool) -> list[Map]:
    (fine, middle, coarse), (at_fine, at_middle, at_coarse) = maps, widths
    middle = net.add(c2f, net.join(_up(net, coarse, dysample), middle), at_middle)
    fine = net.add(c2f, net.join(_up(net, middle, dysample), fine), at_fine)
    middle = net.add(c2f, net.join(net.add(silu_conv, fine, at_fine, 3, 2), middle), at_middle)
    return [fine, middle, net.add(c2f, net.join(net.add(silu_conv, middle, at_middle, 3, 2), coarse), at_coarse)]


def _rep_gfpn(net: LayerGraph, maps: list[Map], widths: list[int], dysample: bool) -> list[Map]:
    (fine, middle, coarse), (at_fine, at_middle, at_coarse) = maps, widths

    def down(source: Map, channels: int) -> Map:
        return net.add(conv, source, channels, 3, 2)

    def node(channels: int, *sources: Map) -> Map:
        return net.add(csp_stage, net.join(*sources), channels)

    top = node(at_coarse, coarse, down(middle, at_middle))
    between = node(at_middle, middle, down(fine, at_fine), _up(net, top, dysample))
    fine = node(at_fine, fine, _up(net, between, dysample))
    middle = node(at_middle, between, down(fine, at_fine))
    return [fine, middle, node(at_coarse, top, down(between, at_middle), down(middle, at_middle))]
