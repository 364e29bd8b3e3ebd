"""Cuts a patch that is larger than the canvas into overlapping tiles, and joins what is found in them."""

import math
from itertools import product

import numpy as np

from sorter.core.images import Ints
from sorter.engine.decisions import ious
from sorter.engine.findings import Detections, around
from sorter.vision.evidence.sifting import one_per_class

_OVERLAP = 0.25  # Of the canvas. Any item up to this size lies whole in some tile.
_SLACK_PX = 8  # How far two tiles may disagree on where something is.


def cut(patch: Ints, height_px: int, width_px: int) -> Ints:
    """Tiles that cover `patch`, as corner boxes. If its top left corner is even, so are theirs."""
    left, top, right, low = patch.tolist()
    spans = product(_spans(top, low, height_px), _spans(left, right, width_px))
    return np.array([(x1, y1, x2, y2) for (y1, y2), (x1, x2) in spans])


def _spans(start: int, end: int, most_px: int) -> list[tuple[int, int]]:
    if end - start <= most_px:
        return [(start, end)]
    steps = math.ceil((end - start - most_px) / (most_px * (1 - _OVERLAP)))
    starts = [start + 2 * math.ceil((end - start - most_px) * step / steps / 2) for step in range(steps + 1)]
    return [(each, min(each + most_px, end)) for each in starts]


def join(found: list[Detections], tiles: Ints, patch: Ints) -> Detections:
    """One finding for each item and class of `patch`, from the candidates of each of its tiles."""
    inner = tiles != patch
    inwards = np.array([1, 1, -1, -1])
    # What is centred this near to an inner edge is seen better by the next tile.
    margins = np.tile((tiles[:, 2:] - tiles[:, :2]) * _OVERLAP / 2, 2) - _SLACK_PX
    cores = tiles + inwards * inner * margins
    parts = [
        one_per_class(each[((each.centres >= core[:2]) & (each.centres <= core[2:])).all(axis=1)])
        for each, core in zip(found, cores, strict=True)
    ]
    items, tile = Detections.join(parts), np.repeat(np.arange(len(tiles)), [len(part) for part in parts])
    is_piece = (inner[tile] & ((items.boxes - tiles[tile]) * inwards < _SLACK_PX / 2)).any(axis=1)
    return one_per_class(_mend(items, tiles[tile], is_piece))


def _mend(items: Detections, views: Ints, is_piece: Ints) -> Detections:
    """A piece belongs to the finding of another tile that has the same outline where both tiles can see."""
    boxes, scores, kept = items.boxes, items.scores, np.ones(len(items), bool)
    for piece in np.flatnonzero(is_piece).tolist():
        shared = (
            np.tile(np.maximum(views[piece, :2], views[:, :2]), 2),
            np.tile(np.minimum(views[piece, 2:], views[:, 2:]), 2),
        )
        likeness = ious(boxes[piece].clip(*shared), boxes.clip(*shared)) * (kept & (views != views[piece]).any(axis=1))
        other = int(likeness.argmax())
        if likeness[other] > 0.5:
            kept[piece] = False
            if is_piece[other]:
                boxes[other], views[other] = around(boxes[[piece, other]]), around(views[[piece, other]])
                scores[other] = np.maximum(scores[piece], scores[other])
    return items[np.flatnonzero(kept)]
