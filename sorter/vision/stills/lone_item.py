"""Finds the item in a photograph of one item, which may be cropped tightly or lie on a rough background."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.vision.stills.outlines import find_outlines, fit_background, rim_of, solidity

ALONE = 0.7
"""The `share` from which an item is the only one."""

_BLACK, _ABOVE_BLACK = 12, 22
_MASKED = 0.4  # The share of its corners that is black in a picture whose background was masked.
_PLAIN = 8  # The levels by which most of a plain background's rim is off its smooth surface.
_WORKING_PX = 64
_LEAST_CONTRAST = 12.0
_LEAST_SOLID, _SOLID, _MORE_SOLID, _MOST_OF_IT = 0.8, 0.95, 0.02, 0.7
_TRACED_PX = 512


class LoneItem(NamedTuple):
    outline: Ints
    share: float
    """Its share of all that stands out from the background, which is small where there are several items."""
    on_plain: bool
    """Whether the background is even enough to tell the light by."""


def find_lone_item(image: Image) -> LoneItem | None:
    if (corners_of(image).max(axis=1) < _BLACK).mean() > _MASKED:
        return _largest(_trace(cv2.medianBlur((image.max(axis=2) > _ABOVE_BLACK).view(np.uint8), 3)), False)
    on_plain = is_plain(image, fit_background(image))
    first, second = (_by_edges, _by_colours) if on_plain else (_by_colours, _by_edges)
    item = first(image)
    if item and (solidity(item.outline) >= _SOLID or (on_plain and item.share < ALONE)):
        return item
    # A ragged outline has mostly lost a part of the item, or gained a shadow. The other way may do better.
    other = second(image)
    if not (item and other):
        return item or other
    is_better = solidity(other.outline) > solidity(item.outline) + _MORE_SOLID
    is_whole = cv2.contourArea(other.outline) > _MOST_OF_IT * cv2.contourArea(item.outline)
    return other._replace(share=max(item.share, other.share), on_plain=on_plain) if is_better and is_whole else item


def is_plain(image: Image, background: Image) -> bool:
    return bool(np.quantile(cv2.absdiff(rim_of(image), rim_of(background)).max(axis=1), 0.8) <= _PLAIN)


def corners_of(image: Image) -> Image:
    """Their pixels. A tight crop has its background only there, and not always in all four."""
    side = max(min(image.shape[:2]) // 14, 1)
    ends = (np.s_[:side], np.s_[-side:])
    return np.concatenate([image[rows, columns].reshape(-1, 3) for rows in ends for columns in ends])


def _trace(mask: Image) -> list[Ints]:
    return [each[:, 0] for each in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]]


def _largest(outlines: list[Ints], on_plain: bool, weights: Floats | float = 1) -> LoneItem | None:
    areas = np.array([cv2.contourArea(each) for each in outlines]) * weights
    if not areas.sum():
        return None
    return LoneItem(outlines[areas.argmax()], float(areas.max() / areas.sum()), on_plain)


def _by_edges(image: Image) -> LoneItem | None:
    """A neighbour that the picture's edge cuts counts for little."""
    outlines, size_px = find_outlines(image, fit_background(image)), np.array(image.shape[1::-1])
    is_cut = [each.min() <= 0 or (each >= size_px - 1).any() for each in outlines]
    return _largest(outlines, True, np.where(is_cut, 0.2, 1))


def _by_colours(image: Image) -> LoneItem | None:
    """GrabCut, with the corners for background and the middle for the item. Hue weighs most, as shadows keep it."""
    logs = np.log(cv2.resize(image, (_WORKING_PX,) * 2, interpolation=cv2.INTER_AREA) + np.float32(12))
    light = logs.mean(axis=2)
    hues = 128 + 70 * (logs[..., 0] - logs[..., 2]), 128 + 140 * (logs[..., 1] - light)
    colours = np.dstack([25 * (light - 2.4), *hues]).clip(0, 255).astype(np.uint8)
    radius = np.hypot(*(np.indices(light.shape) / (_WORKING_PX - 1) * 2 - 1))
    in_corners, in_middle = radius > 1.25, radius < 0.25
    corner, middle = np.median(colours[in_corners], axis=0), np.median(colours[in_middle], axis=0)
    if np.linalg.norm(middle - corner) < _LEAST_CONTRAST:
        return None
    stands_out = np.linalg.norm(colours - middle, axis=2) < np.linalg.norm(colours - corner, axis=2)
    other_hue = max(0.4 * float(np.linalg.norm((middle - corner)[1:])), 15)
    stands_out |= np.linalg.norm((colours - corner)[..., 1:], axis=2) > other_hue

    labels = np.where(stands_out & (radius < 1.15), cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    labels[in_corners & ~stands_out], labels[in_middle] = cv2.GC_BGD, cv2.GC_FGD
    cv2.setRNGSeed(0)
    cv2.grabCut(colours, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    inside = cv2.morphologyEx((labels & 1) * np.uint8(255), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    size_px = np.array(image.shape[1::-1])
    traced_px = np.minimum(size_px, _TRACED_PX)
    item = _largest(
        _trace((cv2.resize(cv2.GaussianBlur(inside, (3, 3), 0), traced_px.tolist()) > 127).view(np.uint8)), False
    )
    if not item:
        return None
    outline = np.rint((item.outline + 0.5) * size_px / traced_px - 0.5).astype(np.int32)
    return LoneItem(outline, item.share if solidity(outline) > _LEAST_SOLID else 0, False)
