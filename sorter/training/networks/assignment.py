"""Which candidates answer for which labelled item."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from sorter.training.loss import Targets, iou

_BEST = 10
_SCORE_POWER, _OVERLAP_POWER = 0.5, 6
_ANCHOR_RATIO = 4


class Matches(NamedTuple):
    """One row for each candidate that answers for an item."""

    image: Tensor
    candidate: Tensor
    boxes: Tensor
    classes: Tensor


class PyramidLevel(NamedTuple):
    """Its candidates run anchor by anchor, and then row by row."""

    stride: int
    rows: int
    columns: int


@torch.no_grad()
def by_alignment(
    cells: Tensor, corners: Tensor, scores: Tensor, targets: Targets, cell_px: int
) -> tuple[Matches, Tensor]:
    """Task-aligned assignment: an item takes the ten cells inside it whose score and box are best together.

    `cells` is [2, candidates], and the others [batch, rows, candidates]. Also gives the score that each match
    is trained towards, which for an item's best match is the best overlap that it has.
    """
    labelled = targets.classes >= 0
    boxes, classes = targets.boxes[labelled], targets.classes[labelled]
    centres = (boxes[:, :2] + boxes[:, 2:])[..., None] / 2
    halves = (boxes[:, 2:] - boxes[:, :2]).clamp(min=cell_px)[..., None] / 2  # A speck between cells gets one too.
    across, down = ((cells[axis] - centres[:, axis]).abs() <= halves[:, axis] for axis in (0, 1))
    item, cell = (across & down).nonzero(as_tuple=True)
    image = labelled.nonzero()[item, 0]
    overlap = iou(corners[image, :, cell], boxes[item])
    alignment = scores[image, classes[item], cell] ** _SCORE_POWER * overlap**_OVERLAP_POWER

    kept = (_ranks(item, alignment) < _BEST).nonzero()[:, 0]
    kept = kept[_ranks((image * cells.shape[1] + cell)[kept], overlap[kept]) == 0]
    item, overlap, alignment = item[kept], overlap[kept], alignment[kept]
    best_overlap, best_alignment = (
        each.new_zeros(len(boxes)).scatter_reduce(0, item, each, "amax")[item] for each in (overlap, alignment)
    )
    wanted = best_overlap * alignment / best_alignment.clamp(min=torch.finfo(alignment.dtype).tiny)
    return Matches(image[kept], cell[kept], boxes[item], classes[item]), wanted


def _ranks(groups: Tensor, values: Tensor) -> Tensor:
    """Each value's place in its group, from 0 for the greatest."""
    order = values.argsort(descending=True, stable=True)
    ordered, regrouped = groups[order].sort(stable=True)
    places = torch.arange(len(order), device=order.device) - torch.searchsorted(ordered, ordered)
    return torch.empty_like(places).scatter(0, order[regrouped], places)


@torch.no_grad()
def by_shape(anchors: Tensor, levels: Sequence[PyramidLevel], targets: Targets) -> Matches:
    """An item takes every anchor within a factor of four of it, in its own cell and the two nearest.

    `anchors` is [levels, anchors, 2], in pixels. An item that no anchor fits takes the nearest.
    """
    labelled = targets.classes >= 0
    boxes, classes = targets.boxes[labelled], targets.classes[labelled]
    ratios = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1e-3)[:, None, None] / anchors
    misfit = torch.maximum(ratios, 1 / ratios).amax(3)
    item, level, anchor = ((misfit < _ANCHOR_RATIO) | (misfit == misfit.amin((1, 2), True))).nonzero(as_tuple=True)

    table = torch.tensor(levels, device=boxes.device)
    counts = table[:, 1] * table[:, 2] * anchors.shape[1]
    stride, rows, columns = table[level].unbind(1)
    extent = torch.stack([columns, rows], 1)
    centre = (boxes[item, :2] + boxes[item, 2:]) / 2 / stride[:, None]
    own = centre.long().clamp(min=0).minimum(extent - 1)
    towards = torch.where(centre - own < 0.5, -1, 1)
    cells = own + towards * own.new_tensor([[0, 0], [1, 0], [0, 1]])[:, None]
    candidate = (counts.cumsum(0) - counts)[level] + (anchor * rows + cells[..., 1]) * columns + cells[..., 0]
    inside = ((cells >= 0) & (cells < extent)).all(2)
    item = item.expand(3, -1)[inside]
    return Matches(labelled.nonzero()[item, 0], candidate[inside], boxes[item], classes[item])
