"""YOLOv5s, and the changes that make it YOLOv5s-Super."""

from collections.abc import Collection, Sequence

from torch import nn

from sorter.training.networks.attention import Ema
from sorter.training.networks.blocks import CrossStage, Residual, conv, silu_conv, sppf
from sorter.training.networks.heads import AnchorHead, Gains
from sorter.training.networks.mobile import inverted_residual
from sorter.training.networks.wiring import IMAGE, LayerGraph, Map, Yolo

CHANGES = ("mobilenet", "wiou", "ema", "stride4")
_ANCHORS = (
    ((5, 6), (8, 14), (15, 11)),
    ((10, 13), (16, 30), (33, 23)),
    ((30, 61), (62, 45), (59, 119)),
    ((116, 90), (156, 198), (373, 326)),
)
_LEVEL_GAINS = {3: (4, 1, 0.4), 4: (4, 1, 0.25, 0.06)}
_STAGES = ((64, 1), (128, 2), (256, 3), (512, 1))  # Channels and depth, from stride 4.
# Each block's kernel, expanded channels and outputs. The first of a stage halves the map.
_MOBILE_STAGES = (
    (nn.ReLU, ((3, 16, 16),)),
    (nn.ReLU, ((3, 72, 24), (3, 88, 24))),
    (nn.Hardswish, ((5, 96, 40), (5, 240, 40), (5, 240, 40), (5, 120, 48), (5, 144, 48))),
    (nn.Hardswish, ((5, 288, 96), (5, 576, 96), (5, 576, 96))),
)
_MOBILE_NECK = (64, 120, 184, 192)  # From the finest level that there is. Chosen to meet the published sizes.
_EMA_GROUPS = 4


def c3(inputs: int, outputs: int, depth: int = 1, block: type[nn.Sequential] = nn.Sequential) -> nn.Module:
    half = outputs // 2
    chain = [block(silu_conv(half, half, 1), silu_conv(half, half)) for _ in range(depth)]
    return CrossStage((inputs, half, outputs, outputs), chain, [-1])


def build(classes: int, width: float, changes: Collection[str]) -> Yolo:
    net, count = LayerGraph(width), 4 if "stride4" in changes else 3
    if "mobilenet" in changes:
        levels = _neck(net, _mobilenet(net, "ema" in changes)[-count:], _MOBILE_NECK[:count])
    else:
        levels = _neck(net, _darknet(net, "ema" in changes)[-count:], [channels for channels, _ in _STAGES[-count:]])
    gains = Gains(box=0.05, naming=0.5, objectness=1, levels=_LEVEL_GAINS[count])
    head = AnchorHead([level.channels for level in levels], _ANCHORS[-count:], classes, gains, "wiou" in changes)
    return Yolo(net, levels, head)


def _attended(net: LayerGraph, source: Map, ema: bool) -> Map:
    return net.hold(Ema(source.channels, _EMA_GROUPS), source) if ema else source


def _darknet(net: LayerGraph, ema: bool) -> list[Map]:
    maps = [net.add(silu_conv, IMAGE, 32, 6, 2)]
    for channels, depth in _STAGES:
        halved = _attended(net, net.add(silu_conv, maps[-1], channels, 3, 2), ema)
        maps.append(net.add(c3, halved, channels, depth, Residual))
    return [*maps[:-1], net.add(sppf, maps[-1], _STAGES[-1][0])]


def _mobilenet(net: LayerGraph, ema: bool) -> list[Map]:
    maps = [net.add(conv, IMAGE, 16, 3, 2, nn.Hardswish)]
    for activation, blocks in _MOBILE_STAGES:
        last = maps[-1]
        for index, (kernel, expanded, channels) in enumerate(blocks):
            last = net.add(
                inverted_residual, last, channels, net.scaled(expanded), kernel, 1 if index else 2, activation
            )
            last = _attended(net, last, ema and not index)
        maps.append(last)
    return maps


def _neck(net: LayerGraph, maps: Sequence[Map], widths: Sequence[int]) -> list[Map]:
    last, reduced = maps[-1], []
    for lateral, channels in zip(maps[-2::-1], widths[-2::-1], strict=True):
        reduced.append(net.add(silu_conv, last, channels, 1))
        last = net.add(c3, net.join(net.doubled(reduced[-1]), lateral), channels)
    levels = [last]
    for above, finer, channels in zip(reversed(reduced), widths, widths[1:], strict=False):
        levels.append(net.add(c3, net.join(net.add(silu_conv, levels[-1], finer, 3, 2), above), channels))
    return levels
