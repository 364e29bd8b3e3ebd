"""How large a network is as it will be run, with its parallel branches fused."""

import copy

import torch
from torch.utils.flop_counter import FlopCounterMode

from sorter.engine.size import Size
from sorter.training.networks import DetectorNetwork


def measure(network: DetectorNetwork, size_px: tuple[int, int]) -> Size:
    shapes_only = copy.deepcopy(network).eval().fuse().to("meta")
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        shapes_only(torch.zeros(1, 3, *size_px, device="meta"))
    return Size(sum(weights.numel() for weights in shapes_only.parameters()), counter.get_total_flops() / 1e9)
