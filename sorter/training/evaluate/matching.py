"""What a belt line would make of each labelled item: its scores, before any recipe is applied."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.core.images import Floats, Image, Ints
from sorter.engine.decisions import ious
from sorter.engine.findings import Detections
from sorter.engine.interface import Engine
from sorter.training.dataset.photos import Photo, Scene
from sorter.vision.evidence.packer import Packer
from sorter.vision.evidence.scoring import confirm_in_mirrors
from sorter.vision.evidence.sifting import sift
from sorter.vision.stills.outlines import rim_of

_BELT_AROUND_PX = 16  # Room for the second looks at an item that is cropped tightly.
_AT_EDGE_PX = 2
_BOXES_AT_ONCE = 256
_FRAME_STEP_PX = 128  # Photographs of nearly one size share their buffers.


class LabelMatch(NamedTuple):
    """A labelled item, or with a `label` of None, a finding where nothing is labelled."""

    photo: Photo
    label: int | None
    box: list[float]
    findings: list[tuple[float, ...]]
    """The scores of each finding on it, the best fit first. Empty if the model gave it no name."""
    cut: bool
    """Whether it reaches the photograph's edge."""


class PhotoInspector:
    """Classifies a photograph's items as a line does those of a whole frame."""

    def __init__(self, engine: Engine) -> None:
        self._packer = lru_cache(maxsize=8)(partial(Packer, engine))

    def inspect(self, rgb: Image) -> Detections:
        (height, width), around = rgb.shape[:2], _BELT_AROUND_PX
        belt = np.median(rim_of(rgb), axis=0)
        below, beside = (around + -(side + 2 * around) % _FRAME_STEP_PX for side in (height, width))
        frame = cv2.copyMakeBorder(rgb, around, below, around, beside, cv2.BORDER_CONSTANT, value=belt.tolist())
        packer = self._packer(Format("RGB8", frame.shape[1], frame.shape[0]))
        packer.set_belt_colour(belt)
        found = sift(packer.read(frame, np.array([[0, 0, width, height]]) + around)[0])
        confirm_in_mirrors(found, packer, frame, np.asarray)
        return Detections(found.boxes - around, found.scores)


def match_labels(photo: Photo, scene: Scene, found: Detections) -> Iterator[LabelMatch]:
    """An item takes the best-fitting finding that covers its centre, even one that it shares with a neighbour, as
    the line then has one verdict for both. A finding that is left over belongs to the item under its own centre,
    unless the edge cuts it: that is a sliver of an item outside the photograph."""
    scores, (height, width) = [tuple(row) for row in found.scores.tolist()], scene.image.shape[:2]

    def is_cut(box: list[float]) -> bool:
        return bool(min(box[0], box[1], width - box[2], height - box[3]) < _AT_EDGE_PX)

    on_item = [[n] if n >= 0 else [] for n in _covering(scene.boxes, found.boxes).tolist()]
    taken = {each[0] for each in on_item if each}
    for n, (box, item) in enumerate(zip(found.boxes.tolist(), _covering(found.boxes, scene.boxes), strict=True)):
        if n in taken:
            continue
        if item < 0 or is_cut(box):
            yield LabelMatch(photo, None, box, [scores[n]], is_cut(box))
        else:
            on_item[item].append(n)
    for label, box, findings in zip(scene.classes.tolist(), scene.boxes.tolist(), on_item, strict=True):
        yield LabelMatch(photo, label, box, [scores[n] for n in findings], is_cut(box))


def _covering(boxes: Floats, covers: Floats) -> Ints:
    """For each box, the most alike of the `covers` that hold its centre, or -1."""
    chosen = np.full(len(boxes), -1)
    for first in range(0, len(boxes) if len(covers) else 0, _BOXES_AT_ONCE):
        some = boxes[first : first + _BOXES_AT_ONCE, None]
        centres = (some[..., :2] + some[..., 2:]) / 2
        over = ((covers[:, :2] <= centres) & (centres <= covers[:, 2:])).all(axis=2)
        best = np.where(over, ious(some, covers), -1).argmax(axis=1)
        chosen[first : first + _BOXES_AT_ONCE] = np.where(over.any(axis=1), best, -1)
    return chosen
