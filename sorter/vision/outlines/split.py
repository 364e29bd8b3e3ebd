"""Parts the cells of things that touch, at the necks between them."""

from collections.abc import Iterator

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.vision.outlines.blobs import opened

_NECK, _WAISTED_NECK = (0.78, 0.8), (0.86, 0.5)
"""A neck's half-width is less than the narrower thing's by this factor, and by so many cells."""
_WAIST_CELLS = 1.2
_SOLID = 0.8  # Of its convex hull.
_NOTCH = 0.2  # Of a thing's width.
_LEAST_NOTCH_CELLS, _FAINTEST_NOTCH_CELLS = 1.6, 0.9
_CREVICE = 0.9  # Of the brightness of the darker thing.
_SMOOTH = 0.2
_ROUND_NOTCH = 0.2  # Of the radius.
_ROUND_CELLS, _RIM_CELLS = 5, 2  # In a thing of smaller radius, the grid shows no shading.
_MOST_PIECES = 400


def split(cells: Image, brightness: Image, least_cells: int, of_interest: Image | None = None) -> list[Image]:
    """A mask for each thing in `cells`, which is one blob with a margin. Every cell is in just one of them.

    A piece with less than half of the smallest item's cells `of_interest` is not cut further.
    """
    pieces: list[Image] = []
    waiting = [cells]
    while waiting:
        piece = waiting.pop()
        matters = of_interest is None or 2 * np.count_nonzero(piece & of_interest) >= least_cells
        parts = _cut(piece, brightness, least_cells) if matters and len(pieces) + len(waiting) < _MOST_PIECES else []
        waiting += parts
        if not parts:
            pieces.append(piece)
    return pieces


def lone_outlines(mask: Image) -> list[Ints]:
    """Of the blobs that have no notch, and so are neither split nor a clump."""
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [outline for outline in outlines if max(_notches(outline), default=0) < _FAINTEST_NOTCH_CELLS]


def is_clump(cells: Image) -> bool:
    """Whether it has a shape that one item seldom has: hollow, or notched from two sides."""
    outline = _outline(_body(cells))
    if not (depths := _notches(outline)):
        return False
    width = min(cv2.minAreaRect(outline)[1]) + 1
    deep = [depth for depth in depths if depth > max(_NOTCH * width, _LEAST_NOTCH_CELLS)]
    hollow = cv2.contourArea(outline) < _SOLID**2 * cv2.contourArea(cv2.convexHull(outline))
    return len(deep) >= 2 or (bool(deep) and hollow)


def _body(cells: Image) -> Image:
    """Without the threads of shadow that hang on it, unless it is all threads."""
    body = opened(cells, 2, np.empty_like(cells))
    return body if 4 * cv2.countNonZero(body) > 3 * cv2.countNonZero(cells) else cells


def _outline(cells: Image) -> Ints:
    return max(cv2.findContours(cells, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)


def _notches(outline: Ints) -> list[float]:
    """The depth of each."""
    if len(outline) < 5:
        return []
    hull = cv2.convexHull(outline, returnPoints=False)
    hull.sort(axis=0)
    try:
        defects = cv2.convexityDefects(outline, hull) if len(hull) >= 3 else None
    except cv2.error:  # An outline that touches itself.
        return [np.inf, np.inf]
    return [] if defects is None else [depth / 256 for depth in defects[..., 3].ravel().tolist()]


def _without_pinholes(cells: Image, least_cells: int) -> Image:
    """A spot of the belt's colour on an item would make two necks around it."""
    _, gaps, sizes, _ = cv2.connectedComponentsWithStats(~cells, connectivity=8)
    is_small = sizes[:, cv2.CC_STAT_AREA] <= least_cells
    return cells | is_small.take(gaps.astype(np.intp)) * np.uint8(255)


def _cut(cells: Image, brightness: Image, least_cells: int) -> list[Image]:
    """At a neck. Or else along a crevice, where round things lie so close that their outline has only notches."""
    notches = _notches(_outline(cells))
    if not notches or max(notches) < _FAINTEST_NOTCH_CELLS:
        return []
    depth = cv2.distanceTransform(_without_pinholes(_body(cells), least_cells), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    is_waisted = sum(each >= _WAIST_CELLS for each in notches) >= 2
    for cores in _cores(depth, 0.5, *(_WAISTED_NECK if is_waisted else _NECK)):
        if parts := _shared_out(cells, *cores, least_cells):
            return parts
    if depth.max() < _ROUND_CELLS or sum(each > _ROUND_NOTCH * depth.max() for each in notches) < 2:
        return []
    inner = depth > _RIM_CELLS
    if np.median(np.abs(cv2.Laplacian(brightness, cv2.CV_32F))[inner]) > _SMOOTH * np.median(brightness[inner]):
        return []  # Print or a pattern would pass for crevices.
    domes = cv2.GaussianBlur(brightness * np.minimum(depth / _RIM_CELLS, 1), (0, 0), 0.8) * (cells > 0)
    for cores in _cores(domes, float(domes.max()) / 4, _CREVICE, 0):
        if parts := _shared_out(cells, *cores, max(2 * least_cells, round(np.pi * _ROUND_CELLS**2))):
            return parts
    return []


def _cores(heights: Floats, level: float, share: float, least_drop: float) -> Iterator[tuple[Ints, Ints]]:
    """The labels of all that stands above a level, and those of its peaks, for each level that leaves two or more.
    A peak counts if the level is below this `share` of it, and by `least_drop`."""
    highest = float(heights.max())
    while level < min(share * highest, highest - least_drop):
        count, labels = cv2.connectedComponents((heights > level).view(np.uint8), connectivity=4 if level < 1 else 8)
        if count > 2:
            peaks = np.zeros(count, np.float32)
            np.maximum.at(peaks, labels.ravel().astype(np.intp), heights.ravel())
            cores = np.flatnonzero((peaks * share > level) & (peaks - least_drop > level) & (peaks >= 2))
            if len(cores) > 1:
                yield labels, cores
        level = max(level + 0.35, 1.04 * level)


def _shared_out(cells: Image, labels: Ints, cores: Ints, least_cells: int) -> list[Image]:
    """Each cell goes to the nearest core. A core that would get less than an item's cells gets none."""
    while len(cores) > 1:
        is_core = np.zeros(labels.max() + 1, bool)
        is_core[cores] = True
        seeds = is_core.take(labels)
        nearest = cv2.distanceTransformWithLabels(
            (~seeds).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )[1]
        owners = np.where(cells, labels[seeds].take(nearest.astype(np.intp) - 1), 0)
        large = np.bincount(owners.ravel(), minlength=cores.max() + 1)[cores] >= least_cells
        if large.all():
            return [cv2.compare(owners, np.array(core), cv2.CMP_EQ) for core in cores]
        cores = cores[large]
    return []
