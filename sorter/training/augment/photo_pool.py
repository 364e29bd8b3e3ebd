"""The photographs to train on. As many as fit are kept decoded, and the rest are read when they are drawn."""

from collections.abc import Sequence

import cv2
import numpy as np

from sorter.core.images import Floats, Ints, read_image
from sorter.training.dataset.photos import Photo, Scene

_BALANCE = 0.25  # A class is drawn in proportion to its count to this power.
_MEMORY_LIMIT_BYTES = 2 * 2**30


def balanced(classes: Ints, power: float = _BALANCE) -> Floats:
    """The running total of each example's chance of being drawn."""
    weights = np.bincount(classes)[classes] ** (power - 1)
    total: Floats = np.cumsum(weights) / weights.sum()
    return total


def pick(chances: Floats, rng: np.random.Generator) -> int:
    return min(int(np.searchsorted(chances, rng.random())), len(chances) - 1)


class PhotoPool:
    def __init__(self, photos: Sequence[Photo], rng: np.random.Generator) -> None:
        self._photos, self._rng = photos, rng
        self._kept: dict[int, Scene] = {}
        kept_bytes = 0
        for index in _keeping_order(photos):
            if kept_bytes < _MEMORY_LIMIT_BYTES:
                self._kept[index] = photos[index].load()
                kept_bytes += self._kept[index].image.nbytes
            elif not cv2.haveImageReader(str(photos[index].path)):
                read_image(photos[index].path)  # Says what is wrong now, and not in the middle of training.
        self.scenes = [self._kept[index] for index in sorted(self._kept)]
        self._every, self._at_hand = self._labels(range(len(photos))), self._labels(sorted(self._kept))

    def labelled(self, at_hand: bool = False) -> tuple[Scene, int]:
        """A photograph, and the index of the item that it was drawn for. One `at_hand` costs no reading."""
        labels, chances = self._at_hand if at_hand else self._every
        index, label = labels[pick(chances, self._rng)].tolist()
        return self._scene(index), label

    def any(self) -> Scene:
        """It may show nothing that has a label."""
        return self._scene(int(self._rng.integers(len(self._photos))))

    def _scene(self, index: int) -> Scene:
        return self._kept.get(index) or self._photos[index].load()

    def _labels(self, indices: Sequence[int]) -> tuple[Ints, Floats]:
        classes = [self._photos[index].classes for index in indices]
        photo = np.repeat(indices, [len(each) for each in classes])
        label = np.concatenate([np.arange(len(each)) for each in classes])
        return np.column_stack([photo, label]), balanced(np.concatenate(classes))


def _keeping_order(photos: Sequence[Photo]) -> list[int]:
    """The classes take turns, so that a rare one is kept whole. Photographs of nothing come last."""
    counts = np.bincount(np.concatenate([photo.classes for photo in photos]))
    seen = np.zeros_like(counts)
    turns = np.full(len(photos), np.inf)
    for index in np.random.default_rng(0).permutation(len(photos)).tolist():
        classes = photos[index].classes
        if len(classes):
            rarest = classes[counts[classes].argmin()]
            turns[index] = seen[rarest]
            seen[rarest] += 1
    order: list[int] = np.argsort(turns, kind="stable").tolist()
    return order
