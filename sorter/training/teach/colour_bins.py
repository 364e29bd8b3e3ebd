"""A product's own colours, and the share of an item that has each. Mean colour alone misses a patch of unripe green."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.core.images import Floats, Image
from sorter.engine.layouts.graph import Builder

DARK = 6 / 255
"""Added to both sides of a ratio, so that noise on a black item is no texture."""
COLOUR_AXES = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0, 1, -1]])
"""Lightness, red over green, and green over blue."""

_TO_POINT = COLOUR_AXES.T * (1, 2, 2)  # Hue counts for more than lightness, which shading changes too.
_COLOURS = 32
_PATCH_PX = 4
_MOST_PATCHES, _ROUNDS = 10_000, 10
_OVERLAP, _LEAST_WIDTH = 3.0, 0.03


class ColourBins(NamedTuple):
    colours: Floats
    """[colours, 3]."""
    squared_width: float
    """Over such a distance, a patch passes from one colour to the next."""


def fit_colour_bins(crops: Image) -> ColourBins:
    side = crops.shape[1] // _PATCH_PX
    patches = np.concatenate([cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA) for crop in crops])
    is_filled = crops[..., 1].reshape(-1, _PATCH_PX, side, _PATCH_PX).all(axis=(1, 3))
    filled = patches[is_filled] if is_filled.any() else patches.reshape(-1, 3)
    points = (np.log(np.random.default_rng(0).choice(filled, _MOST_PATCHES) / 255 + DARK) @ _TO_POINT).astype("f4")
    nearest = np.square(points[:, None] - points[:_COLOURS]).sum(axis=2).argmin(axis=1).astype(np.int32)
    until = cv2.TERM_CRITERIA_MAX_ITER, _ROUNDS, 0
    squares, _, colours = cv2.kmeans(points, _COLOURS, nearest, until, 1, cv2.KMEANS_USE_INITIAL_LABELS)
    return ColourBins(colours, max(_OVERLAP * squares / len(points), _LEAST_WIDTH**2))


def colour_shares(build: Builder, bins: ColourBins, crops: str, mask: str) -> str:
    """The root of each colour's share, among the patches that lie wholly on the item."""
    op = build.op
    patches, filled = (
        op("AveragePool", each, kernel_shape=[_PATCH_PX] * 2, strides=[_PATCH_PX] * 2) for each in (crops, mask)
    )
    logs = op("Transpose", op("Reshape", op("Log", op("Add", patches, DARK)), [0, 3, -1]), perm=[0, 2, 1])
    colours, width = bins
    nearness = op("Add", op("MatMul", logs, 2 * _TO_POINT @ colours.T / width), -np.square(colours).sum(axis=1) / width)
    whole = op("Reshape", op("Relu", op("Sub", op("Mul", filled, _PATCH_PX**2.0), _PATCH_PX**2 - 1.0)), [0, 1, -1])
    counts = op("Flatten", op("MatMul", whole, op("Softmax", nearness, axis=2)))
    return op("Sqrt", op("Add", op("Div", counts, op("Add", op("ReduceSum", counts, [1]), 1.0)), 1e-3))
