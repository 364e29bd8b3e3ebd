"""Refits a convolution that is about to lose input channels, so that the rest stand in for them (He et al., 2017)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from sorter.training.loss import Targets
from sorter.training.networks import DetectorNetwork

Batch = tuple[Tensor, Targets]

_RIDGE = 0.03  # Of the mean variance. With less, a wide layer is fitted to the noise of its few cells.
_MOST_IMAGES = 8  # This runs on the CPU, however large a GPU's batch is.
_TINY = 1e-12


class InputMoments:
    """The mean and covariance of each convolution's input channels.

    Half of a cell's weight is by how far the loss depends on it, or bare belt would outweigh the cells with a defect.
    """

    def __init__(self, network: DetectorNetwork, batch: Batch) -> None:
        modules = list(network.modules())
        layers = [layer for layer in modules if isinstance(layer, nn.Conv2d) and layer.groups == 1]
        images, *labels = (each[:_MOST_IMAGES].cpu() for each in (batch[0], *batch[1]))
        inputs: dict[nn.Module, Tensor] = {}
        hooks = [layer.register_forward_pre_hook(lambda by, fed: inputs.update({by: fed[0]})) for layer in layers]
        loss = network.loss(images.detach().requires_grad_(), Targets(*labels))
        for hook in hooks:
            hook.remove()
        gradients = torch.autograd.grad(loss, list(inputs.values()), materialize_grads=True)
        self._moments = {layer: _moments(inputs[layer], each) for layer, each in zip(inputs, gradients, strict=True)}
        self._norms = {layer: norm for layer, norm in pairwise(modules) if isinstance(norm, nn.BatchNorm2d)}

    @torch.no_grad()
    def refit(self, layer: nn.Module, lost: list[int]) -> None:
        """A lost channel's weights go to the channels that predict it by least squares, and the rest to the bias."""
        if not isinstance(layer, nn.Conv2d) or layer not in self._moments:
            return
        mean, covariance = self._moments[layer]
        kept = sorted(set(range(len(mean))) - set(lost))
        among = covariance[kept][:, kept]
        ridge = (_RIDGE * covariance.diagonal().mean() + _TINY) * torch.eye(len(kept))
        shares = torch.linalg.solve(among + ridge, covariance[kept][:, lost])
        weights, size = layer.weight[:, lost], layer.weight[:, kept].flatten(1).norm(dim=1)
        layer.weight[:, kept] += torch.einsum("olyx,kl->okyx", weights, shares)
        offset = weights.sum((2, 3)) @ (mean[lost] - mean[kept] @ shares)
        if layer.bias is not None:
            layer.bias += offset
        elif layer in self._norms:
            # A larger filter would learn more slowly, and LAMP would take it for a more important one.
            scale = (size + _TINY) / (layer.weight[:, kept].flatten(1).norm(dim=1) + _TINY)
            layer.weight *= scale[:, None, None, None]
            self._norms[layer].get_buffer("running_mean").sub_(offset).mul_(scale)
            self._norms[layer].get_buffer("running_var").mul_(scale.square())
        self._moments[layer] = mean[kept], among


def _moments(features: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
    cells = features.detach().transpose(0, 1).flatten(1)
    pull = gradient.norm(dim=1).flatten().nan_to_num(0, 0) + _TINY  # The next step reports a run that has diverged.
    weights = (pull / pull.sum() + 1 / len(pull)) / 2
    return cells @ weights, cells.cov(correction=0, aweights=weights)
