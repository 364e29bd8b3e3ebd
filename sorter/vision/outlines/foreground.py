"""Decides which of the cells that differ from the belt belong to things that lie on it."""

import math
from collections import Counter
from statistics import median

import cv2
import numpy as np

from sorter.core.images import Image, Ints
from sorter.vision.background.belt import BeltBackground
from sorter.vision.background.marks import Marks
from sorter.vision.background.shadows import Shadows
from sorter.vision.grid import Grid, mask_where
from sorter.vision.outlines.blobs import Blobs, holds_square, opened

SPECKS, STAINS, MARKS = "specks", "stains", "marks"
"""What is seen, counted and set aside."""

_STRONG, _FAINT = 0.36, 0.2  # Departures from the belt.
_LARGE = 12  # In smallest items, of length and width together. Only so large a stain may be more than faint.
_SHARP = 0.72  # Of a thing's departure, from its rim to the belt beside it.
_CASTS = (0.3, 1.45)  # What has less light, or more, is no shadow and may cast one.
_JOINED_CELLS = 3
_STREAK = 2.5  # Wear runs along the belt.
_SHADE, _DARK = 0.88, 0.84
_OWN_COLOUR = 0.55  # Of the tint beside it. A shadow takes on some of its item's colour.
_SQUARE, _CROSS = (cv2.getStructuringElement(shape, (3, 3)) for shape in (cv2.MORPH_RECT, cv2.MORPH_CROSS))


class Foreground:
    """What has a colour of its own is a thing. What is only brighter or darker than the belt is one too, unless it is
    a shadow, a known mark, smaller than any item, or a stain, which is faint and has no sharp edge."""

    def __init__(self, grid: Grid, background: BeltBackground) -> None:
        self._grid, self._background = grid, background
        self.marks: Marks | None = None
        self.shadows, self.blobs = Shadows(grid), Blobs(grid)
        self.mask, self.coloured, self.shadow = (grid.new_mask() for _ in range(3))
        self._grey, self._shade, self._dull, self._casters, self._spare = (grid.new_mask() for _ in range(5))
        self._tints = np.zeros(self.mask.shape, np.float32)
        self._beside = np.ones((2 * round(0.6 * grid.smallest_cells) + 1,) * 2, np.uint8)
        self._aside: list[tuple[str, Ints]] = []
        """The last rows of the things of each kind that this frame set aside."""

    def find(self, frame_mm: float) -> None:
        """Fills `mask` and `blobs`, from the background's last comparison."""
        background, grey, mask = self._background, self._grey, self.mask
        self._aside = []
        self._find_coloured()
        grey[:] = background.differing
        if self.marks:
            self._aside.append((MARKS, self.marks.clear(frame_mm, grey, self.surely_coloured(), background.light)))
            self.coloured &= grey
        self._find_shadows()
        cv2.subtract(grey, self.shadow, grey)
        cv2.dilate(self.coloured, _SQUARE, mask)  # A coloured thing has a rim of mixed colour.
        mask &= grey
        cv2.subtract(grey, mask, grey)
        if cv2.countNonZero(grey):
            self._sift_grey()
            mask |= grey
        self.blobs.find(mask)
        specks = self._is_speck().nonzero()[0][1:]
        if len(specks):
            self._aside.append((SPECKS, self.blobs.boxes[specks, 3]))
            self.blobs.remove(specks, mask)

    def surely_coloured(self) -> Image:
        """The sharp edges of print have false colour in places. Valid until the next call of any method."""
        return opened(self.coloured, math.ceil(self._grid.smallest_cells), self._spare)

    def set_aside(self, from_row: float, to_row: float) -> Counter[str]:
        """What ended between these rows."""
        counts = Counter[str]()
        for kind, ends in self._aside:
            counts[kind] += int(np.count_nonzero((ends > from_row) & (ends <= to_row)))
        return counts

    def _find_coloured(self) -> None:
        background, tints = self._background, self._tints
        mask_where(np.less, background.light, _SHADE, self._shade)
        cv2.subtract(self._shade, background.vivid, self._dull)
        cv2.dilate(background.squared_tint, self._beside, tints)
        tints *= _OWN_COLOUR**2
        cv2.compare(background.squared_tint, tints, cv2.CMP_LT, self._spare)
        self._spare &= self._dull
        cv2.subtract(background.coloured, self._spare, self.coloured)
        opened(self.coloured, 2, self.coloured)  # A sharp edge has false colour, one cell wide.

    def _find_shadows(self) -> None:
        background, casters = self._background, self._casters
        cv2.inRange(background.light, np.array(_CASTS[0]), np.array(_CASTS[1]), casters)
        cv2.subtract(self._grey, casters, casters)
        opened(casters, round(0.8 * self._grid.smallest_cells), casters)
        # A dark thing with little colour could be taken for its own shadow.
        cv2.subtract(self.coloured, self._dull, self._spare)
        casters |= opened(self._spare, max(round(0.5 * self._grid.smallest_cells), 2), self._spare)
        self.shadows.find(casters, self._shade, background.light, self.shadow)
        cv2.subtract(self.shadow, self.coloured, self.shadow)

    def _is_speck(self) -> Ints:
        sides = self.blobs.boxes[:, 2:] - self.blobs.boxes[:, :2]
        short = np.maximum(sides[:, 0], sides[:, 1]) < 0.75 * self._grid.smallest_cells
        specks: Ints = short | (self.blobs.areas < self._grid.least_cells)
        specks[0] = True
        return specks

    def _sift_grey(self) -> None:
        blobs, grey = self.blobs, self._grey
        blobs.find(grey)
        specks = self._is_speck()
        # What is too small for an item may yet be the pale tip or the dark end of one.
        cv2.bitwise_and(cv2.dilate(self.mask, _SQUARE, self._spare), grey, self._spare)
        is_part = (blobs.count(self._spare) >= _JOINED_CELLS) & (blobs.areas < 4 * self._grid.least_cells)
        specks &= ~is_part
        stains = [label for label in (~specks).nonzero()[0].tolist() if self._is_stain(label, is_part[label])]
        specks[0] = False
        self._aside += (SPECKS, blobs.boxes[specks, 3]), (STAINS, blobs.boxes[stains, 3])
        specks[stains] = True
        blobs.remove(specks.nonzero()[0], grey)

    def _is_stain(self, label: int, is_part: bool) -> bool:
        """Film, wear, a wet patch, or the rim of a shadow. A thing is far from the belt's shade, or is sharp."""
        background, smallest = self._background, self._grid.smallest_cells
        left, top, right, low = self.blobs.boxes[label].tolist()
        window = np.s_[max(top - 1, 0) : low + 1, max(left - 1, 0) : right + 1]
        own, bare = self.blobs.labels[window] == label, background.differing[window] == 0
        if background.has_colour(left) and self._shade[window][own].all() and self.shadow[window].any():
            return True  # A taller item has a longer shadow.
        shade, away = background.departures(window)
        strong = _STRONG if (own | bare).all() else max(_STRONG, 1 - self.shadows.depth)
        if np.count_nonzero(shade[own] > strong) >= min(self._grid.least_cells, self.blobs.areas[label]) / 2:
            return False
        is_large = low - top + right - left > _LARGE * smallest
        # The rim of an item, or its shadow, may have taken a row of a stone's cells.
        deep = (shade > _FAINT) & (self.coloured[window] == 0) & cv2.dilate(own.view(np.uint8), _SQUARE).view(bool)
        if not is_large and holds_square(deep, math.ceil(smallest)) and holds_square(own & deep, int(smallest)):
            return False
        # On a woven belt, only the darker cells of a grainy stone differ. But it is dark all over, and no shadow.
        dark = (background.light[window] < _DARK) & ((self.shadow[window] | self.mask[window]) == 0)
        if not (is_large or is_part) and holds_square(dark, math.ceil(smallest)):
            return False
        is_bleached = np.count_nonzero(shade[own]) < np.count_nonzero(own) / 2
        if is_part and not self._shade[window][own].any():
            side = 1
        elif is_bleached and low - top > _STREAK * (right - left):
            return True
        else:
            side = math.ceil(smallest) if is_bleached else max(int(smallest / 2), 2)
        if not holds_square(own, side):
            return True
        inside, outside = own & _beside(bare), bare & _beside(own)
        if not inside.any():
            return True
        step = median(away[inside].tolist()) - median(away[outside].tolist())
        return bool(step < _SHARP * median(away[own].tolist()) / background.state.smoothing)


def _beside(cells: Ints) -> Ints:
    beside: Ints = cv2.dilate(cells.view(np.uint8), _CROSS).view(bool)
    return beside
