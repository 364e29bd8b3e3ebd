"""How well one mask matches another that it has been shifted onto.

Under the shift [rows, columns], cell (r, c) of `after` is what lay at (r + rows, c + columns) of `before`.
A miss is the share of both that does not match, from 0 to 1.
"""

import itertools
import math

import cv2
import numpy as np

from sorter.core.images import Floats, Image

LEAST_CELLS = 12

_SEARCHED_CELLS = 80
_FURTHEST = 0.75  # Of the view.
_LEAST_OVERLAP = 0.25
_LEAST_BEND = 0.002
_STEPS = np.array(list(itertools.product((0, -1, 1), repeat=2)))


def miss(before: Image, after: Image, shift: Floats) -> float:
    """Infinite if too little lies where they overlap."""
    rows, columns = (round(each) for each in shift)
    if abs(rows) >= len(before) or abs(columns) >= before.shape[1]:
        return math.inf
    before, after = before[_kept(rows), _kept(columns)], after[_kept(-rows), _kept(-columns)]
    weight = cv2.norm(before, cv2.NORM_L2SQR) + cv2.norm(after, cv2.NORM_L2SQR)
    return cv2.norm(before, after, cv2.NORM_L2SQR) / weight if weight > LEAST_CELLS * 255**2 else math.inf


def least_miss(before: Image, after: Image, near: Floats, slack: Floats) -> tuple[float, Floats]:
    """The least that can be reached downhill, within `slack` of a shift, and the shift that has it."""
    shift, ends = np.rint(near), np.rint([near - slack, near + slack])
    while True:
        shifts = (shift + _STEPS).clip(*ends)
        misses = [miss(before, after, each) for each in shifts]
        best = int(np.argmin(misses))
        if best == 0:
            return misses[0], shift
        shift = shifts[best]


def sharpened(before: Image, after: Image, shift: Floats) -> Floats | None:
    """A shift of least miss, to a part of a row. None if the rows beside it do as well, as they do for a streak."""
    less, here, more = (miss(before, after, shift + np.array([rows, 0])) for rows in (-1, 0, 1))
    bend = less + more - 2 * here
    if not _LEAST_BEND < bend < math.inf or here > min(less, more):
        return None
    return np.array([shift[0] + (less - more) / bend / 2, shift[1]])


def best_shift(before: Image, after: Image) -> tuple[float, Floats]:
    """Every shift is tried on coarser masks. Of those that match alike, the one that accounts for most is taken."""
    cells = math.ceil(max(before.shape) / _SEARCHED_CELLS)
    a, b = (
        cv2.resize(each, None, fx=1 / cells, fy=1 / cells, interpolation=cv2.INTER_AREA) / np.float32(255)
        for each in (before, after)
    )
    rows, columns = a.shape
    still = math.ceil(_FURTHEST * rows), math.ceil(_FURTHEST * columns)
    margins = [(each, each) for each in still]

    def overlapping(mask: Floats) -> Floats:
        sums = cv2.integral(np.pad(mask * mask, margins), sdepth=cv2.CV_32F)
        return sums[rows:, columns:] - sums[:-rows, columns:] - sums[rows:, :-columns] + sums[:-rows, :-columns]

    weights = np.maximum(overlapping(a) + overlapping(b)[::-1, ::-1], 1e-3)
    shares = weights / weights[still]
    merits = 2 * cv2.matchTemplate(np.pad(a, margins), b, cv2.TM_CCORR) / weights + 0.1 * shares
    best = np.unravel_index((merits * (shares > _LEAST_OVERLAP)).argmax(), merits.shape)
    return least_miss(before, after, cells * np.subtract(best, still), np.full(2, cells))


def _kept(shift: int) -> slice:
    return slice(shift, None) if shift >= 0 else slice(shift)
