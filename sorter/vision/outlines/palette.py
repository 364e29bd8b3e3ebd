"""The colours that the items of each class have been seen to have.

A box has room in its corners for a stone. But the stone has a colour that no item of that class has in its middle.

It says nothing until a dozen items have shown their colours.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from sorter.core.compiled import Box, Boxes, Mask, Picture, Values, Window, kernel
from sorter.core.images import Floats, Image, Ints
from sorter.vision.boxes import box_at, cell_at

_BINS = 16  # For each of red, green and blue.
_NEIGHBOURS = np.float32(np.abs(np.arange(_BINS) - np.arange(_BINS)[:, None]) <= 1)
_RARE = 0.01  # Of a class's samples, within a bin's distance of a colour.
_LEAST_ITEMS, _LEAST_SAMPLES = 12, 2.5
_REMEMBERED, _YOUNG, _LEARN_EVERY = 2000, 200, 8  # Items, items and inspections.
_OFF_HUE = 30  # Levels.
_THIRDS = (0.33, 0.5, 0.67)
SAMPLES = len(_THIRDS) ** 2


@kernel(inner=True)
def middle_cell(box: Box, sample: int, rows: int, columns: int) -> tuple[int, int]:
    """One of the `SAMPLES` from the middle third of a box."""
    return cell_at(box, _THIRDS[sample // len(_THIRDS)], _THIRDS[sample % len(_THIRDS)], rows, columns)


@dataclass
class Palette:
    counts: dict[int, Floats] = field(default_factory=dict)
    strange: Ints = field(default_factory=lambda: np.zeros((0, _BINS**3), bool))
    inspections: int = 0

    def learn(self, picture: Image, mask: Image, boxes: Floats, classes: Ints) -> None:
        self.inspections += 1
        for index in set(classes.tolist()):
            counts = self.counts.setdefault(index, np.zeros(_BINS**3, np.float32))
            items = float(np.add.reduce(counts)) / SAMPLES
            if items > _YOUNG and self.inspections % _LEARN_EVERY:
                continue
            own = boxes.compress(classes == index, axis=0)
            counts *= min(_REMEMBERED / (items + len(own)), 1)
            _add_samples(picture, mask, own, counts)
            if index >= len(self.strange):
                self.strange = np.pad(self.strange, ((0, index + 1 - len(self.strange)), (0, 0)))
            # Until a class is known well, it may have the colours of any class.
            known = counts if items + len(own) >= _LEAST_ITEMS else np.sum([*self.counts.values()], axis=0)
            if known.sum() >= (_LEAST_ITEMS - 1) * SAMPLES or known is counts:
                self.strange[index] = _near(known) < max(_RARE * counts.sum(), _LEAST_SAMPLES)


@kernel(checked=False, inner=True)
def bin_at(picture: Picture, row: int, column: int) -> int:
    red, green, blue = picture[row, column, 0], picture[row, column, 1], picture[row, column, 2]
    return int(red >> 4 << 8 | green >> 4 << 4 | blue >> 4)


@kernel(inner=True)
def has_another_hue(picture: Picture, things: Mask, part: Mask, window: Window) -> bool:
    """Whether a part of an outline is far from the hue of the rest, of the belt, and of every blend of those two. What
    is only paler or darker is not. `part` has its cells in `window`, which has a margin."""
    sums, counts = np.zeros((3, 2)), np.zeros(3)
    for row in range(max(window[1], 0), min(window[3], len(things))):
        for column in range(max(window[0], 0), min(window[2], things.shape[1])):
            kind = 0 if part[row - window[1], column - window[0]] else 1 if things[row, column] else 2
            red, green, blue = picture[row, column, 0], picture[row, column, 1], picture[row, column, 2]
            sums[kind, 0] += (float(red) - float(green)) / math.sqrt(2)
            sums[kind, 1] += (float(red) + float(green) - 2 * float(blue)) / math.sqrt(6)
            counts[kind] += 1
    x, y = sums[0, 0] / counts[0], sums[0, 1] / counts[0]
    for share in (0.0, 0.25, 0.5, 0.75, 1.0):
        of_rest, of_belt = share / max(counts[1], 1), (1 - share) / max(counts[2], 1)
        blend_x, blend_y = sums[1, 0] * of_rest + sums[2, 0] * of_belt, sums[1, 1] * of_rest + sums[2, 1] * of_belt
        # A grey has no hue to share.
        along = max(x * blend_x + y * blend_y, 0) / max(math.hypot(blend_x, blend_y), _OFF_HUE / 2)
        if x * x + y * y - along * along < _OFF_HUE**2:
            return False
    return True


@kernel()
def _add_samples(picture: Picture, mask: Mask, boxes: Boxes, counts: Values) -> None:
    for index in range(len(boxes)):
        for sample in range(SAMPLES):
            row, column = middle_cell(box_at(boxes, index, 0), sample, len(mask), mask.shape[1])
            counts[bin_at(picture, row, column)] += mask[row, column] != 0


def _near(counts: Floats) -> Floats:
    """The sum over each bin and its neighbours."""
    sums: Floats = _NEIGHBOURS @ (_NEIGHBOURS @ counts.reshape((_BINS,) * 3) @ _NEIGHBOURS).reshape(_BINS, -1)
    return sums.ravel()
