"""The losses: of boxes against their labels, of the default network, and of a pruned network against its teacher."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_CORE = 0.4  # Of the way from a box's centre to its edge: cells within it must name the item.
_BOX_GAIN = 1.2
_FOREIGN_GAIN = 6.0
_TINY = 1e-7
_SUREST = 1e-6


class Targets(NamedTuple):
    """Boxes [batch, items, 4] as corners, and classes [batch, items], padded with empty boxes. A foreign object has
    class -1, and so has the padding."""

    boxes: Tensor
    classes: Tensor


def _shared_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    shared = (torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])).clamp(min=0).prod(1)
    return shared, (a[:, 2:] - a[:, :2]).prod(1) + (b[:, 2:] - b[:, :2]).prod(1) - shared


def _hull(a: Tensor, b: Tensor) -> Tensor:
    """The width and height of the box that encloses both."""
    return torch.maximum(a[:, 2:], b[:, 2:]) - torch.minimum(a[:, :2], b[:, :2])


def _squared_distance_and_diagonal(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    apart = (a[:, :2] + a[:, 2:] - b[:, :2] - b[:, 2:]) / 2
    return apart.square().sum(1), _hull(a, b).square().sum(1) + _TINY


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Of matching rows of corner boxes, as is all that follows."""
    shared, union = _shared_and_union(a, b)
    return shared / (union + _TINY)


def generalised_iou(a: Tensor, b: Tensor) -> Tensor:
    (shared, union), hull = _shared_and_union(a, b), _hull(a, b).prod(1)
    return shared / union - (hull - union) / hull


class CompleteIouLoss(nn.Module):
    """CIoU: the overlap that is missing, plus the distance between centres and the difference in shape."""

    def forward(self, found: Tensor, wanted: Tensor) -> Tensor:
        missing, (distance, diagonal) = 1 - iou(found, wanted), _squared_distance_and_diagonal(found, wanted)
        slants = [torch.atan2(*(box[:, 2:] - box[:, :2] + _TINY).unbind(1)) for box in (found, wanted)]
        shape = (2 / math.pi * (slants[0] - slants[1])).square()
        return missing + distance / diagonal + (shape / (missing + shape + _TINY)).detach() * shape


class WiseIouLoss(nn.Module):
    """Wise-IoU v3. Boxes of ordinary quality weigh most: the best have little to teach, and the worst mislead."""

    _ALPHA, _DELTA = 1.9, 3.0
    _MOMENTUM = 0.01  # Settles in some 300 steps, so that runs of minutes are served as well as runs of days.
    usual: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("usual", torch.tensor(1.0))

    def forward(self, found: Tensor, wanted: Tensor) -> Tensor:
        missing, (distance, diagonal) = 1 - iou(found, wanted), _squared_distance_and_diagonal(found, wanted)
        with torch.no_grad():
            if self.training and len(missing):
                # One overflow under float16, whose step is skipped, must not spoil every later step.
                self.usual.lerp_(missing.mean().nan_to_num(1.0), self._MOMENTUM)
            oddness = missing / (self.usual + _TINY)
            focus = oddness / (self._DELTA * self._ALPHA ** (oddness - self._DELTA))
        loss: Tensor = focus * (distance / diagonal.detach()).exp() * missing
        return loss


def centre_loss(cells: Tensor, corners: Tensor, logits: Tensor, targets: Targets, cell_px: int) -> Tensor:
    """The cells at an item's centre answer for it.

    Scores are trained towards 1 and not towards an overlap, so that a recipe can read them as chances.
    Cells around the core learn the box too, and are punished little for naming the item. Whichever of
    them fires then gives the same box, which suppression removes.

    To name a foreign object costs more, and most if the name is a common class, since that is the product.
    """
    with torch.no_grad():
        centres = (targets.boxes[..., :2] + targets.boxes[..., 2:]) / 2
        halves = ((targets.boxes[..., 2:] - targets.boxes[..., :2]) / 2).clamp(min=0.75 * cell_px / _CORE)
        offsets = (cells - centres[..., None]) / halves[..., None]
        from_each = offsets.square().sum(2).sqrt()
        away, owner = from_each.masked_fill(targets.classes[..., None] < 0, 1e3).min(1)
        core, near = away < _CORE, away < 2 * _CORE
        owner_class = functional.one_hot(targets.classes.gather(1, owner).clamp(min=0), logits.shape[1])
        own = owner_class.transpose(1, 2).bool()
        wanted = (own & core[:, None]).float()
        fade = ((away - _CORE) / _CORE).clamp(0, 1).square()
        weights = torch.where(own & ~core[:, None], fade[:, None], 1.0)
        is_foreign = (targets.classes < 0) & (targets.boxes[..., 2] > targets.boxes[..., 0])
        on_foreign = ((from_each < 2 * _CORE) & is_foreign[..., None]).any(1) & ~near
        shares = wanted.sum((0, 2)) / core.sum().clamp(min=1)
        weights += _FOREIGN_GAIN * shares.square()[:, None] * on_foreign[:, None]
        boxes = targets.boxes.gather(1, owner[..., None].expand(-1, -1, 4))[near]
        box_weights = 1 - 0.8 * fade[near]
    naming = functional.binary_cross_entropy_with_logits(logits, wanted, weights, reduction="sum")
    placing = (box_weights * (1 - generalised_iou(corners.transpose(1, 2)[near], boxes))).sum()
    return naming / core.sum().clamp(min=8) + _BOX_GAIN * placing / box_weights.sum().clamp(min=8)


def distillation_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """Of two outputs in the common layout. Boxes count as far as the teacher sees an item in them.

    Scores are not softened: most cells are bare belt, and a small network would spend itself on matching those.
    """
    ours, theirs = (output[:, 4:].logit(_SUREST) for output in (student, teacher))
    cross, least = (
        functional.binary_cross_entropy_with_logits(logits, theirs.sigmoid(), reduction="sum")
        for logits in (ours, theirs)
    )
    sureness = teacher[:, 4:].amax(1)
    seen = sureness > 0.02
    placing = (sureness[seen] * (1 - generalised_iou(_corners(student, seen), _corners(teacher, seen)))).sum()
    return (cross - least + placing) / sureness.sum().clamp(min=8)


def _corners(output: Tensor, chosen: Tensor) -> Tensor:
    boxes = output[:, :4].transpose(1, 2)[chosen]
    halves = boxes[:, 2:].clamp(min=1) / 2
    return torch.cat([boxes[:, :2] - halves, boxes[:, :2] + halves], 1)
