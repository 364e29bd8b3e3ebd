"""YOLOv7, and the changes that make it YOLO-SBWL."""

from collections.abc import Collection

from torch import nn

from sorter.training.networks.attention import SimAm
from sorter.training.networks.blocks import CrossStage, Pyramid, RepConv, silu_conv
from sorter.training.networks.fusion import WeightedSum
from sorter.training.networks.heads import AnchorHead, Gains
from sorter.training.networks.wiring import IMAGE, LayerGraph, Map, Yolo

CHANGES = ("simam", "bifpn", "wiou")
_ANCHORS = (((12, 16), (19, 36), (40, 28)), ((36, 75), (76, 55), (72, 146)), ((142, 110), (192, 243), (459, 401)))
_GAINS = Gains(box=0.05, naming=0.3, objectness=0.7, levels=(4, 1, 0.4))


def elan(inputs: int, outputs: int, hidden: int) -> nn.Module:
    return CrossStage((inputs, hidden, 4 * hidden, outputs), [silu_conv(hidden, hidden) for _ in range(4)], (0, 2, 4))


def neck_elan(inputs: int, outputs: int) -> nn.Module:
    half = outputs // 2
    chain = [silu_conv(channels, half) for channels in (outputs, half, half, half)]
    return CrossStage((inputs, outputs, 4 * outputs, outputs), chain, range(5))


def sppcspc(inputs: int, outputs: int) -> nn.Module:
    before = silu_conv(outputs, outputs), silu_conv(outputs, outputs, 1)
    chain = [*before, Pyramid(), silu_conv(4 * outputs, outputs, 1), silu_conv(outputs, outputs)]
    return CrossStage((inputs, outputs, 2 * outputs, outputs), chain, [-1])


def _halved(net: LayerGraph, source: Map, channels: int) -> list[Map]:
    """The MP block's two halves, each of `channels`: one pooled, and one by a strided convolution."""
    pooled = net.add(silu_conv, net.through(nn.MaxPool2d(2), source), channels, 1)
    return [pooled, net.add(silu_conv, net.add(silu_conv, source, channels, 1), channels, 3, 2)]


def build(classes: int, width: float, changes: Collection[str]) -> Yolo:
    net, stem = LayerGraph(width), IMAGE
    for channels, stride in ((32, 1), (64, 2), (64, 1), (128, 2)):
        stem = net.add(silu_conv, stem, channels, 3, stride)
    maps = [net.add(elan, stem, 256, net.scaled(64))]
    for half, hidden, channels in ((128, 128, 512), (256, 256, 1024), (512, 256, 1024)):
        maps.append(net.add(elan, net.join(*_halved(net, maps[-1], half)), channels, net.scaled(hidden)))
    maps = [net.through(SimAm(), each) if "simam" in changes else each for each in maps[1:]]
    necked = _neck(net, maps, "bifpn" in changes)
    levels = [net.add(RepConv, each, channels) for each, channels in zip(necked, (256, 512, 1024), strict=True)]
    head = AnchorHead([level.channels for level in levels], _ANCHORS, classes, _GAINS, "wiou" in changes)
    return Yolo(net, levels, head)


def _neck(net: LayerGraph, maps: list[Map], weighted: bool) -> list[Map]:
    def node(channels: int, *sources: Map) -> Map:
        merged = net.through(WeightedSum(len(sources)), *sources) if weighted else net.join(*sources)
        return net.add(neck_elan, merged, channels)

    def up(source: Map, channels: int) -> Map:
        return net.doubled(net.add(silu_conv, source, channels, 1))

    def down(source: Map, channels: int) -> list[Map]:
        halves = _halved(net, source, channels // 2)
        return [net.add(silu_conv, net.join(*halves), channels, 1)] if weighted else halves

    fine, middle = net.add(silu_conv, maps[0], 128, 1), net.add(silu_conv, maps[1], 256, 1)
    coarse = net.add(sppcspc, maps[2], 512)
    between = node(256, middle, up(coarse, 256))
    fine = node(128, fine, up(between, 128))
    middle = node(256, *down(fine, 256), between, *([middle] if weighted else []))
    return [fine, middle, node(512, *down(middle, 512), coarse)]
