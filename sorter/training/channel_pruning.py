"""Removes a network's least important channels by LAMP score. The only module that imports torch-pruning."""

import copy
import warnings
from typing import Any, NamedTuple

import torch
import torch_pruning
from torch import Tensor, nn

from sorter.training.networks import DetectorNetwork
from sorter.training.refitting import Batch, InputMoments

NARROWEST = 16
"""No layer is cut to fewer channels. LAMP evens out widths, even of the few layers that every answer must pass."""
_SPARSITY = 5e-4


class _Cut(NamedTuple):
    """One layer's step down to its next allowed width. Cuts sort in the order in which they are made."""

    was_round: bool
    score: float
    layer_number: int
    turn: int
    channels: list[int]


def narrower(channels: int, multiple: int) -> int:
    """The next width down that the hardware runs well: a multiple, and below that its halves. 0 if there is none."""
    while multiple >= channels and multiple % 2 == 0 and multiple > NARROWEST:
        multiple //= 2
    width = (channels - 1) // multiple * multiple
    return width if width >= NARROWEST else 0


def prune_channels(
    network: DetectorNetwork, ratio: float, multiple: int, batch: Batch | None = None
) -> DetectorNetwork | None:
    """A copy with its convolutions' FLOPs divided by `ratio`, or as near as it gets. None if no channel can go.

    Scores compete across all layers. Widths that are not round go first, as the hardware pays for them rounded up.
    With a `batch`, the layers that read a lost channel are refitted on it. Without one, the copy only shows the size.
    """
    network = copy.deepcopy(network).cpu().eval().requires_grad_()
    example = torch.zeros(1, 3, 2 * network.stride, 2 * network.stride)
    cells = _cells(network, example)

    def flops() -> int:
        return sum(layer.weight.numel() * count for layer, count in cells)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unwrapped parameters")
        graph = torch_pruning.DependencyGraph().build_dependency(network, example, ignored_params=_loose(network))
    groups = list(graph.get_all_groups(_spared(network), [nn.Conv2d]))
    cuts = sorted(cut for number, group in enumerate(groups) for cut in _cuts(number, group, multiple))
    layers = [group[0].dep.target.module for group in groups]
    kept, goal = [list(range(layer.out_channels)) for layer in layers], flops() / ratio
    moments = InputMoments(network, batch) if batch else None
    for cut in cuts:
        layer, channels = layers[cut.layer_number], kept[cut.layer_number]
        places = [channels.index(channel) for channel in cut.channels]
        group = graph.get_pruning_group(layer, graph.get_pruner_of_module(layer).prune_out_channels, places)
        for link, lost in group:
            if moments and graph.is_in_channel_pruning_fn(link.handler):
                moments.refit(link.target.module, lost)
        group.prune()
        kept[cut.layer_number] = sorted(set(channels) - set(cut.channels))
        if flops() <= goal:
            break
    return network if cuts else None


def _cuts(number: int, group: Any, multiple: int) -> list[_Cut]:
    scores, order = torch_pruning.importance.LAMPImportance()(group).nan_to_num().sort()
    width, cuts = len(order), list[_Cut]()
    while next_width := narrower(width, multiple):
        going = slice(len(order) - width, len(order) - next_width)
        was_round = narrower(width + 1, multiple) == width
        cuts.append(_Cut(was_round, float(scores[going].mean()), number, len(cuts), order[going].tolist()))
        width = next_width
    return cuts


def _cells(network: DetectorNetwork, example: Tensor) -> list[tuple[nn.Conv2d, int]]:
    """Each use of a convolution, with the number of positions at which it is worked out."""
    cells = []
    hooks = [
        layer.register_forward_hook(lambda layer, _, output: cells.append((layer, output.numel() // output.shape[1])))
        for layer in network.modules()
        if isinstance(layer, nn.Conv2d)
    ]
    with torch.no_grad():
        network(example)
    for hook in hooks:
        hook.remove()
    return cells


def _spared(network: DetectorNetwork) -> list[nn.Module]:
    return [layer for module in network.unpruned() for layer in module.modules()]


def _loose(network: DetectorNetwork) -> list[nn.Parameter]:
    """Parameters that belong to no layer, such as a fusion's weights, have no channels to lose."""
    layers = (nn.Conv2d, nn.BatchNorm2d, nn.GroupNorm)
    return [each for module in network.modules() if not isinstance(module, layers) for each in module.parameters(False)]


def sparsity_loss(network: DetectorNetwork) -> Tensor:
    """Draws batch norms' scales towards zero, so that the channels that matter least fade before they are cut."""
    spared = set(_spared(network))
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d) and layer not in spared]
    return _SPARSITY * torch.cat([norm.weight for norm in norms]).abs().sum()
