"""The anchor-free and the anchor-based head, each with its decoding and its loss."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sorter.training.loss import CompleteIouLoss, Targets, WiseIouLoss, iou
from sorter.training.networks.assignment import PyramidLevel, by_alignment, by_shape
from sorter.training.networks.blocks import silu_conv

Anchors = Sequence[Sequence[tuple[int, int]]]
_FIRST_SCORE_LOGIT = -4.5


def cell_centres(features: Tensor) -> Tensor:
    """[2, cells] as x and y, in cells, row by row."""
    rows, columns = (torch.arange(size, device=features.device).float() for size in features.shape[2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy")).flatten(1) + 0.5


def common_layout(corners: Tensor, scores: Tensor) -> Tensor:
    low, high = corners[:, :2], corners[:, 2:]
    return torch.cat([(low + high) / 2, high - low, scores], 1)


def distribution_loss(logits: Tensor, distances: Tensor) -> Tensor:
    """Distribution focal loss, of [rows, 4, bins] against [rows, 4]: a distance is shared by its two nearest bins."""
    bins = torch.arange(logits.shape[2], device=logits.device)
    shares = (1 - (distances.clamp(0, len(bins) - 1)[..., None] - bins).abs()).clamp(min=0)
    return -(shares * logits.log_softmax(2)).sum(2).mean(1)


def _last(inputs: int, bias: Tensor) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, len(bias), 1)
    layer.bias = nn.Parameter(bias)
    return layer


class Head(nn.Module, ABC):
    """`forward` takes the neck's maps, finest first, and gives the common layout."""

    strides: Sequence[int]

    @abstractmethod
    def loss_and_output(self, maps: Sequence[Tensor], targets: Targets) -> tuple[Tensor, Tensor]: ...

    @abstractmethod
    def last_layers(self) -> list[nn.Module]: ...


class AnchorFreeHead(Head):
    """YOLOv8's: one branch for classes, and one for each side's distance as a distribution over 16 cells."""

    _BINS = 16
    _BOX_GAIN, _CLASS_GAIN, _DISTRIBUTION_GAIN = 7.5, 0.5, 1.5

    def __init__(self, inputs: Sequence[int], strides: Sequence[int], classes: int, hidden: tuple[int, int]) -> None:
        super().__init__()
        self.strides, self.box_loss = strides, CompleteIouLoss()
        self.placing = self._branches(inputs, hidden[0], torch.zeros(4 * self._BINS))
        self.naming = self._branches(inputs, hidden[1], torch.full((classes,), _FIRST_SCORE_LOGIT))

    @staticmethod
    def _branches(inputs: Sequence[int], hidden: int, bias: Tensor) -> nn.ModuleList:
        return nn.ModuleList(
            nn.Sequential(silu_conv(each, hidden), silu_conv(hidden, hidden), _last(hidden, bias.clone()))
            for each in inputs
        )

    def _predict(self, maps: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Each cell's centre and size in pixels, its sides' logits, its corners and its class logits."""
        sides, logits = (
            torch.cat([branch(features).flatten(2) for branch, features in zip(branches, maps, strict=True)], 2).float()
            for branches in (self.placing, self.naming)
        )
        grids = [cell_centres(features) for features in maps]
        cell_px = torch.cat([torch.ones_like(grid[0]) * px for grid, px in zip(grids, self.strides, strict=True)])
        cells = torch.cat(grids, 1) * cell_px
        sides = sides.reshape(len(sides), 4, self._BINS, -1)
        reach = (sides.softmax(2) * torch.arange(self._BINS, device=sides.device).float()[:, None]).sum(2) * cell_px
        return cells, cell_px, sides, torch.cat([cells - reach[:, :2], cells + reach[:, 2:]], 1), logits

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        *_, corners, logits = self._predict(maps)
        return common_layout(corners, logits.sigmoid())

    def loss_and_output(self, maps: Sequence[Tensor], targets: Targets) -> tuple[Tensor, Tensor]:
        cells, cell_px, sides, corners, logits = self._predict(maps)
        scores = logits.sigmoid()
        (image, cell, boxes, classes), quality = by_alignment(cells, corners, scores, targets, self.strides[0])
        wanted = torch.zeros_like(logits).index_put((image, classes, cell), quality)
        naming = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum")
        centres = cells[:, cell].T
        distances = torch.cat([centres - boxes[:, :2], boxes[:, 2:] - centres], 1) / cell_px[cell, None]
        placing = self._BOX_GAIN * self.box_loss(corners[image, :, cell], boxes)
        placing = placing + self._DISTRIBUTION_GAIN * distribution_loss(sides[image, :, :, cell], distances)
        loss = (self._CLASS_GAIN * naming + (quality * placing).sum()) / quality.sum().clamp(min=1)
        return loss, common_layout(corners, scores)

    def last_layers(self) -> list[nn.Module]:
        return [list(branch.children())[-1] for branch in (*self.placing, *self.naming)]


class Gains(NamedTuple):
    box: float
    naming: float
    objectness: float
    levels: Sequence[float]
    """Of objectness, finest first."""


class AnchorHead(Head):
    """YOLOv5's and YOLOv7's: for each anchor of each cell, a box, its objectness and its classes."""

    def __init__(self, inputs: Sequence[int], anchors: Anchors, classes: int, gains: Gains, wise: bool) -> None:
        """The coarsest level is at stride 32."""
        super().__init__()
        self.strides = [32 >> finer for finer in reversed(range(len(inputs)))]
        self._anchors, self._gains = anchors, gains
        self.box_loss = WiseIouLoss() if wise else CompleteIouLoss()
        bias = torch.tensor([0, 0, 0, 0, _FIRST_SCORE_LOGIT, *[-math.log(classes)] * classes])
        self.layers = nn.ModuleList(_last(each, bias.repeat(len(anchors[0]))) for each in inputs)

    def _predict(self, maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Each candidate's corners, and its logits of objectness and classes."""
        raws, places = [], []
        for layer, features, stride, anchors in zip(self.layers, maps, self.strides, self._anchors, strict=True):
            raw = layer(features).float()
            raw = raw.reshape(len(raw), len(anchors), int(raw.shape[1]) // len(anchors), -1)
            raws.append(raw.transpose(1, 2).flatten(2))
            cells = cell_centres(features)
            sizes = raw.new_tensor([(stride, *anchor) for anchor in anchors])[..., None] * torch.ones_like(cells[0])
            places += [torch.cat([cells, sizes[index]]) for index in range(len(anchors))]
        raw, place = torch.cat(raws, 2), torch.cat(places, 1)
        cells, cell_px, anchors_px = place[:2], place[2], place[3:]
        centres = (2 * raw[:, :2].sigmoid() - 1 + cells) * cell_px
        halves = (2 * raw[:, 2:4].sigmoid()).square() * anchors_px / 2
        return torch.cat([centres - halves, centres + halves], 1), raw[:, 4:]

    @staticmethod
    def _decode(corners: Tensor, logits: Tensor) -> Tensor:
        chances = logits.sigmoid()
        return common_layout(corners, chances[:, :1] * chances[:, 1:])

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        return self._decode(*self._predict(maps))

    def loss_and_output(self, maps: Sequence[Tensor], targets: Targets) -> tuple[Tensor, Tensor]:
        (corners, logits), gains = self._predict(maps), self._gains
        levels = [
            PyramidLevel(stride, *features.shape[2:]) for stride, features in zip(self.strides, maps, strict=True)
        ]
        image, candidate, boxes, classes = by_shape(corners.new_tensor(self._anchors), levels, targets)
        found, named = corners[image, :, candidate], logits[image, 1:, candidate]
        wanted_class = torch.zeros_like(named).scatter(1, classes[:, None], 1)
        naming = functional.binary_cross_entropy_with_logits(named, wanted_class, reduction="none").mean(1)
        matched = (gains.box * self.box_loss(found, boxes) + gains.naming * naming).sum() / max(len(found), 1)

        there = logits[:, 0]
        flat = image * there.shape[1] + candidate
        wanted = there.new_zeros(there.numel()).scatter_reduce(0, flat, iou(found.detach(), boxes), "amax")
        costs = functional.binary_cross_entropy_with_logits(there, wanted.view_as(there), reduction="none")
        by_level = torch.split(costs, [len(self._anchors[0]) * level.rows * level.columns for level in levels], 1)
        objectness = sum(gain * cost.mean() for gain, cost in zip(gains.levels, by_level, strict=True))
        # The published gains are for a sum of three levels' means.
        return 3 * matched + gains.objectness * objectness, self._decode(corners, logits)

    def last_layers(self) -> list[nn.Module]:
        return list(self.layers)
