"""Paints a dark spot of a stated size on sound items, for sorting by colour."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from sorter.config.recipe import load_recipe
from sorter.core.errors import InputError
from sorter.core.images import Image
from sorter.training.dataset.cutouts import Cutout
from sorter.virtual.product.stock import Stock, load_stock

NAMES = ("good", "spotted")

_DARKEST, _PALEST = np.array([25, 20, 15]), np.array([65, 48, 32])
_LEAST_LEVEL = 110  # Of an item's mean grey. On a darker one, the spot would hardly show.
_CLEAR_OF_EDGE_MM = 0.4
_MOST_STRETCH = 1.3


def load_spotted(items: Path | None, recipe: Path | None, seed: int, area_mm2: float, mm_per_px: float) -> Stock:
    """The good items of the usual stock. Those that have a spot belong in the reject outlet, whatever the recipe."""
    has_classes = recipe and load_recipe(recipe)[0].has_model
    usual = load_stock(items, recipe if has_classes else None, seed)
    sound = [cutout for cutout in usual.cutouts if usual.belongs_in[cutout.class_index] is None]
    cutouts = with_spots(sound, area_mm2, mm_per_px, np.random.default_rng(seed))
    origin = f"{usual.origin}, some with a spot of {area_mm2:g} mm²"
    return Stock(cutouts, [None, "reject"], recipe or usual.recipe, origin, NAMES)


def with_spots(sound: Sequence[Cutout], area_mm2: float, mm_per_px: float, rng: np.random.Generator) -> list[Cutout]:
    """Each that is pale enough and has room for the spot, as it is and with one."""
    cutouts: list[Cutout] = []
    for cutout in sound:
        rgba = cutout.rgba
        if rgba[rgba[..., 3] > 127, :3].mean() < _LEAST_LEVEL:
            continue
        spotted = _spotted(rgba, area_mm2, mm_per_px, rng)
        if spotted is not None:
            cutouts += Cutout(rgba, NAMES.index("good")), Cutout(spotted, NAMES.index("spotted"))
    if not cutouts:
        raise InputError(f"No good item is pale enough and has room for a spot of {area_mm2:g} mm². Try a smaller one.")
    return cutouts


def _spotted(rgba: Image, area_mm2: float, mm_per_px: float, rng: np.random.Generator) -> Image | None:
    """The spot is a brown or black ellipse, anywhere on the item's face."""
    radius_px, stretch = math.sqrt(area_mm2 / math.pi) / mm_per_px, rng.uniform(1, _MOST_STRETCH)
    solid = np.pad((rgba[..., 3] > 127).view(np.uint8), 1)
    depth_px = cv2.distanceTransform(solid, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
    places = np.argwhere(depth_px >= radius_px * stretch + _CLEAR_OF_EDGE_MM / mm_per_px)
    if not len(places):
        return None
    down, across = np.indices(solid[1:-1, 1:-1].shape) - rng.choice(places)[:, None, None]
    turned = (across + 1j * down) * np.exp(1j * rng.uniform(0, math.pi))
    cover = (radius_px + 0.5 - np.hypot(turned.real / stretch, turned.imag * stretch)).clip(0, 1)[..., None]
    spotted = rgba.copy()
    spotted[..., :3] = rgba[..., :3] * (1 - cover) + (_DARKEST + rng.random() * (_PALEST - _DARKEST)) * cover
    return spotted
