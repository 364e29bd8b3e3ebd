"""A backbone and neck as a list of layers, each of which reads earlier ones, and the detector that ends in a head."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn

from sorter.training.loss import Targets
from sorter.training.networks.blocks import scaled
from sorter.training.networks.detector import DetectorNetwork
from sorter.training.networks.fusion import Concatenate
from sorter.training.networks.heads import Head
from sorter.training.networks.mobile import ShuffleStage


class Map(NamedTuple):
    """A layer's output, as it is known while the network is being put together."""

    layer: int
    channels: int
    maker: int
    """The layer that gave it its channels."""


IMAGE = Map(-1, 3, -1)


class LayerGraph(nn.Module):
    """`forward` gives every layer's output. Channel counts are given as at full width."""

    def __init__(self, width: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        self._width = width
        self._sources: list[list[int]] = []
        self._held: list[int] = []

    def scaled(self, channels: int) -> int:
        return scaled(channels, self._width)

    def add(self, block: Callable[..., nn.Module], source: Map, channels: int, *arguments: Any) -> Map:
        """Appends `block(inputs, outputs, *arguments)`."""
        index = self._append(block(source.channels, self.scaled(channels), *arguments), [source])
        return Map(index, self.scaled(channels), index)

    def through(self, layer: nn.Module, *sources: Map) -> Map:
        """For a layer that treats every channel alike."""
        return sources[0]._replace(layer=self._append(layer, sources))

    def hold(self, layer: nn.Module, source: Map) -> Map:
        """For a layer to which a channel's position matters, so that its input cannot be pruned."""
        self._held.append(source.maker)
        return self.through(layer, source)

    def join(self, *sources: Map) -> Map:
        index = self._append(Concatenate(), sources)
        return Map(index, sum(source.channels for source in sources), index)

    def doubled(self, source: Map) -> Map:
        return self.through(nn.Upsample(scale_factor=2.0), source)

    def _append(self, layer: nn.Module, sources: Sequence[Map]) -> int:
        self.layers.append(layer)
        self._sources.append([source.layer for source in sources])
        return len(self.layers) - 1

    def forward(self, images: Tensor) -> dict[int, Tensor]:
        maps = {IMAGE.layer: images}
        for index, (layer, sources) in enumerate(zip(self.layers, self._sources, strict=True)):
            maps[index] = layer(*(maps[source] for source in sources))
        return maps

    def held(self) -> list[nn.Module]:
        """The convolutions whose outputs are held."""
        makers = [self.layers[index] for index in self._held]
        ends = [end for each in makers for end in (each.last_layers() if isinstance(each, ShuffleStage) else [each])]
        return [[layer for layer in end.modules() if isinstance(layer, nn.Conv2d)][-1] for end in ends]


class Yolo(DetectorNetwork):
    scores_are_chances = False

    def __init__(self, body: LayerGraph, levels: Sequence[Map], head: Head) -> None:
        super().__init__()
        self.body, self.head, self.stride = body, head, head.strides[-1]
        self._levels = [level.layer for level in levels]

    def _maps(self, images: Tensor) -> list[Tensor]:
        maps = self.body(images)
        return [maps[layer] for layer in self._levels]

    def forward(self, images: Tensor) -> Tensor:
        output: Tensor = self.head(self._maps(images))
        return output

    def loss_and_output(self, images: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
        return self.head.loss_and_output(self._maps(images), targets)

    def unpruned(self) -> list[nn.Module]:
        return [*self.body.held(), *self.head.last_layers()]
