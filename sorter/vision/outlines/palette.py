"""The colours that the items of each class have been seen to have.

A box has room in its corners for a stone. But the stone has a colour that no item of that class has in its middle.
"""

from dataclasses import dataclass, field

import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.vision.outlines.blobs import cells_at

_BINS = 16  # For each of red, green and blue.
_NEIGHBOURS = np.float32(np.abs(np.arange(_BINS) - np.arange(_BINS)[:, None]) <= 1)
_RARE = 0.01  # Of a class's samples, within a bin's distance of a colour.
_LEAST_ITEMS, _LEAST_SAMPLES = 12, 2.5
_REMEMBERED, _YOUNG, _LEARN_EVERY = 2000, 200, 8  # Items, items and inspections.
_POINTS = [(x, y) for x in (0.33, 0.5, 0.67) for y in (0.33, 0.5, 0.67)]
_TO_POINTS = np.array([[(0, 1 - y, 0, y) for _, y in _POINTS], [(1 - x, 0, x, 0) for x, _ in _POINTS]])


def middle_cells(boxes: Floats, shape: tuple[int, ...]) -> Ints:
    """[points, boxes], from the middle third of each box. Cells are counted row by row."""
    return cells_at(_TO_POINTS @ boxes.T, shape)


@dataclass
class Palette:
    counts: dict[int, Floats] = field(default_factory=dict)
    strange: Ints = field(default_factory=lambda: np.zeros((0, _BINS**3), bool))
    inspections: int = 0

    def learn(self, picture: Image, mask: Image, boxes: Floats, classes: Ints) -> None:
        self.inspections += 1
        for index in set(classes.tolist()):
            counts = self.counts.setdefault(index, np.zeros(_BINS**3, np.float32))
            items = float(counts.sum()) / len(_POINTS)
            if items > _YOUNG and self.inspections % _LEARN_EVERY:
                continue
            own = boxes.compress(classes == index, axis=0)
            cells = middle_cells(own, mask.shape).ravel()
            colours = picture.reshape(-1, 3).take(cells.compress(mask.take(cells)), axis=0)
            counts *= min(_REMEMBERED / (items + len(own)), 1)
            counts += np.bincount(_bins(colours), minlength=len(counts))
            if index >= len(self.strange):
                self.strange = np.pad(self.strange, ((0, index + 1 - len(self.strange)), (0, 0)))
            # Until a class is known well, it may have the colours of any class.
            known = counts if items + len(own) >= _LEAST_ITEMS else np.sum([*self.counts.values()], axis=0)
            if known.sum() >= (_LEAST_ITEMS - 1) * len(_POINTS) or known is counts:
                self.strange[index] = _near(known) < max(_RARE * counts.sum(), _LEAST_SAMPLES)

    def is_strange(self, colours: Image, classes: Ints) -> Ints:
        """Each colour, for its class."""
        strange: Ints = self.strange.take(classes * _BINS**3 + _bins(colours))
        return strange


def _bins(colours: Image) -> Ints:
    red, green, blue = (colours >> 4).T
    bins: Ints = np.left_shift(red, 8, dtype=np.int16) + (green * np.uint8(_BINS) + blue)
    return bins


def _near(counts: Floats) -> Floats:
    """The sum over each bin and its neighbours."""
    sums: Floats = _NEIGHBOURS @ (_NEIGHBOURS @ counts.reshape((_BINS,) * 3) @ _NEIGHBOURS).reshape(_BINS, -1)
    return sums.ravel()
