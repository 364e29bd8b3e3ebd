"""Finds the outlines of items that lie on a plain background, at full detail and without their shadows."""

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints

_WORKING_PX = 1600  # Larger pictures are searched at a smaller size.
_DARK = 24.0  # Added to both sides of a ratio, so that noise on a black belt is no contrast.
_TINT = 0.07
_STEP = 0.035  # The change of light in one pixel that no shadow makes.
_FAINTEST = 0.2  # In a picture of little contrast, such as an overexposed one, both shrink to as little as this.
_LEAST_PX = 8
_FEWEST_FRAMES = 5
_NECK = 0.75  # Touching items are parted where the neck is thinner than this share of the thinner one.
_SQUARE = np.ones((3, 3), np.uint8)
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def fit_background(image: Image) -> Image:
    """A smooth surface through the colour that lies along the picture's edges."""
    height, width = image.shape[:2]
    small = cv2.resize(image, (28, 28), interpolation=cv2.INTER_NEAREST_EXACT).reshape(-1, 3).astype(np.float32)
    y, x = np.indices((28, 28), np.float32).reshape(2, -1) / 13.5 - 1
    terms = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])
    rim = np.maximum(np.abs(x), np.abs(y)) > 0.9
    surface = np.median(small[rim], axis=0)
    for count in (3, 3, 6):
        errors = np.abs(small - surface).max(axis=1)
        bare = errors <= max(2.5 * np.median(errors[rim]), 3)
        used = terms[bare, :count]
        surface = terms[:, :count] @ np.linalg.solve(used.T @ used + 1e-3 * np.eye(count), used.T @ small[bare])
    return cv2.resize(surface.reshape(28, 28, 3).clip(0, 255).round().astype(np.uint8), (width, height))


def still_background(frames: list[Image]) -> Image:
    """What stays in place while items pass: the belt, with its guides and uneven light."""
    if len(frames) < _FEWEST_FRAMES:
        return fit_background(frames[0])
    stack = np.stack(frames)
    usual: Image = np.sort(stack, axis=0, kind="stable")[len(frames) // 2]
    # Where product is dense, a pixel's median is product. The frames in which it looks like belt know better.
    belt = fit_background(usual)
    total, count = np.zeros(usual.shape, np.float32), np.zeros(usual.shape[:2], np.float32)
    for frame in frames:
        bare = cv2.inRange(cv2.absdiff(frame, belt), np.zeros(3), np.full(3, 16.0))
        cv2.accumulate(frame, total, bare)
        count += bare > 0
    known = count >= len(frames) / 4
    usual[known] = np.rint(total[known] / count[known, None])
    return cv2.GaussianBlur(usual, (0, 0), 1.0)


def find_outlines(image: Image, background: Image, may_be_empty: bool = False) -> list[Ints]:
    """Each item's outline as [points, 2], in pixels. Unless it `may_be_empty`, a faint picture is searched harder."""
    faintest = 1.0 if may_be_empty else _FAINTEST
    if (shrink := max(image.shape[:2]) / _WORKING_PX) > 1:
        small = [cv2.resize(each, None, None, 1 / shrink, 1 / shrink, cv2.INTER_AREA) for each in (image, background)]
        return [
            np.rint((each + 0.5) * shrink - 0.5).astype(np.int32) for each in _outlines(small[0], small[1], faintest)
        ]
    return _outlines(image, background, faintest)


def rim_of(image: Image) -> Image:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def solidity(outline: Ints) -> float:
    """The share of its convex hull that an outline fills."""
    return cv2.contourArea(outline) / max(cv2.contourArea(cv2.convexHull(outline)), 1)


def _outlines(image: Image, background: Image, faintest: float) -> list[Ints]:
    smooth = cv2.GaussianBlur(image, (0, 0), 1.0)
    red, green, blue = cv2.split(cv2.log((smooth + np.float32(_DARK)) / (background + np.float32(_DARK))))
    light = (red + green + blue) / 3
    tint = cv2.magnitude(red - blue, green - (red + blue) / 2)
    step = cv2.magnitude(*(cv2.Sobel(light, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1))))
    # A shadow is a little darker, takes a little of the item's colour, and has no sharp edge.
    contrast = float(np.clip(max(np.abs(light).max(), 1.5 * tint.max()), faintest, 1))
    coloured = tint > _above_noise(tint, _TINT * contrast) + 0.25 * np.abs(light)
    marked = coloured | (step > _above_noise(step, _STEP * contrast)) | (light < -0.9) | (light > 0.3)
    solid = cv2.morphologyEx(marked.astype(np.uint8), cv2.MORPH_CLOSE, _DISC)
    _fill_holes(solid, (np.abs(light) < 0.1 * contrast) & ~marked)
    solid = cv2.morphologyEx(solid, cv2.MORPH_OPEN, _DISC)

    # That is a little too large, as an edge is marked on both sides. The watershed finds the edge itself.
    seeds = 1 - cv2.dilate(solid, _SQUARE) + 2 * cv2.erode(solid, _DISC, iterations=2)
    framed = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    basins = cv2.watershed(framed, np.pad(seeds, 1, "edge").astype(np.int32))
    inside = cv2.medianBlur((basins[1:-1, 1:-1] != 1).astype(np.uint8), 5)
    _clear_seams(inside)
    _clear_seams(inside.T)
    parts = [part for blob in _trace(inside) for part in _part(blob, inside)]
    return [part for part in parts if np.ptp(part, axis=0).min() >= _LEAST_PX]


def _above_noise(values: Floats, least: float) -> float:
    """The quietest fifth of a picture is bare belt, whose grain must stay under the threshold."""
    sample = values[::5, ::5].ravel()
    return max(least, 5.0 * float(np.partition(sample, len(sample) // 5)[len(sample) // 5]))


def _fill_holes(solid: Image, bare: Image) -> None:
    """The smooth middle of an item is filled. Belt that touching items enclose is not."""
    count, labels = cv2.connectedComponents(1 - solid, connectivity=4)
    is_hole = np.bincount(labels[bare], minlength=count) < 0.5 * np.bincount(labels.ravel(), minlength=count)
    is_hole[rim_of(labels)] = False
    solid |= is_hole[labels.astype(np.intp)]


def _clear_seams(inside: Image) -> None:
    """A seam is a thin band from edge to edge. An item that lies on it reaches past it."""
    rows = np.flatnonzero(np.count_nonzero(inside, axis=1) > 0.95 * inside.shape[1])
    if 0 < len(rows) < 0.15 * len(inside):
        band = slice(max(rows[0] - 2, 0), rows[-1] + 3)
        tall = np.ones(((len(rows) + 6) | 1, 1), np.uint8)
        inside[band] = cv2.morphologyEx(np.ascontiguousarray(inside), cv2.MORPH_OPEN, tall)[band]


def _part(outline: Ints, inside: Image) -> list[Ints]:
    """Parts a blob at its necks."""
    if solidity(outline) >= 0.95:
        return [outline]
    left, top, width, height = cv2.boundingRect(outline)
    mask = np.zeros((height, width), np.uint8)
    cv2.fillPoly(mask, [outline], (1,), offset=(-left, -top))
    mask = np.pad(mask & inside[top : top + height, left : left + width], 1)
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 5)
    cores = np.zeros(mask.shape, np.int32)
    # From the deepest down: a peak is an item's if it is still on its own at the level of a neck.
    level = float(depth.max()) * _NECK
    while level >= _NECK * _LEAST_PX / 2:
        labels = cv2.connectedComponents((depth > level).astype(np.uint8))[1]
        for label in np.setdiff1d(labels[depth >= 0.999 * level / _NECK], labels[cores > 0]):
            cores[labels == label] = cores.max() + 1
        level *= 0.96
    if cores.max() < 2:
        return [outline]
    for _ in range(max(mask.shape)):  # The cores grow until they meet.
        grown = cv2.dilate(cores.astype(np.float32), _SQUARE).astype(np.int32) * mask
        if not (new := (cores == 0) & (grown > 0)).any():
            break
        cores[new] = grown[new]
    pieces = [(cores == label).astype(np.uint8) for label in range(1, cores.max() + 1)]
    return [max(_trace(piece), key=cv2.contourArea) + np.array([left - 1, top - 1], np.int32) for piece in pieces]


def _trace(mask: Image) -> list[Ints]:
    return [each[:, 0] for each in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]]
