"""Objects that belong to no class. Training shows them unlabelled, so the model learns not to name them.

A model that has only ever seen product calls a stone product. The line rejects whatever lies on the belt
without a name, so staying silent about a foreign object is what removes it.
"""

import cv2
import numpy as np

from sorter.core.images import Floats, Image
from sorter.training.dataset.cutouts import Cutout, trim
from sorter.training.dataset.texture import dome, fill_outline, mottle, with_alpha

_LIKE_PRODUCT = 14.0  # Distance in CIELAB's a and b within which a recoloured item could be a real one.
_PLASTIC_SHARE = 0.2  # Flat shards, with straight edges and no grain.


def make_foreign_objects(cutouts: list[Cutout], size_px: float, count: int, rng: np.random.Generator) -> list[Image]:
    samples = [cutouts[index].rgba for index in rng.permutation(len(cutouts))[:400]]
    colours = np.array([_mean_colour(rgba) for rgba in samples]).reshape(-1, 3)
    foreign_objects = [_invented(rng, size_px, colours) for _ in range(count)]
    tints = _tints(colours) if samples else colours
    for index in rng.integers(len(samples), size=count // 2) if samples else ():
        rgba = _recoloured(rng, samples[index])
        apart = np.linalg.norm(tints - _tints(_mean_colour(rgba)[None]), axis=1)
        if np.quantile(apart, 0.01) > _LIKE_PRODUCT:
            foreign_objects.append(rgba)
    return foreign_objects


def _mean_colour(rgba: Image) -> Floats:
    return np.array(cv2.mean(rgba, (rgba[..., 3] > 127).astype(np.uint8))[:3])


def _tints(colours: Floats) -> Floats:
    return cv2.cvtColor(colours[None].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0, :, 1:]


def _recoloured(rng: np.random.Generator, rgba: Image) -> Image:
    """A real item's shape and surface in another colour: another seed."""
    hsv = cv2.cvtColor(rgba[..., :3], cv2.COLOR_RGB2HSV).astype(np.float32)
    hsv[..., 0] = (hsv[..., 0] + rng.choice([rng.uniform(0, 180), rng.normal(0, 14)])) % 180
    hsv[..., 1:] *= rng.uniform((0, 0.25), (1.1, 1.1))
    return with_alpha(cv2.cvtColor(hsv.clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2RGB), rgba[..., 3])


def _invented(rng: np.random.Generator, usual_px: float, product_colours: Floats) -> Image:
    size = int(max(usual_px * rng.uniform(0.45, 1.6), 12))
    is_plastic = rng.random() < _PLASTIC_SHARE
    if is_plastic or rng.random() < 0.4:
        corners = rng.integers(3, 9)
        angles = np.sort((np.arange(corners) + rng.random(corners) * 0.8) / corners)
        radii = rng.uniform(0.7, 1, corners)
    else:
        angles = np.linspace(0, 1, 48, endpoint=False)
        waves = [rng.normal(0, 0.14 / n) * np.cos(2 * np.pi * (n * angles + rng.random())) for n in range(2, 8)]
        radii = 1 + np.sum(waves, axis=0) * rng.uniform(0, 1.5)
    points = np.column_stack([np.cos(2 * np.pi * angles), np.sin(2 * np.pi * angles)]) * radii[:, None]
    mask = fill_outline(points / np.abs(points).max() * (1, rng.uniform(0.15, 1) ** 0.5), size)

    kind = rng.random()
    if kind < 0.5 and len(product_colours):
        colour = product_colours[rng.integers(len(product_colours))] * rng.uniform(0.8, 1.25) + rng.normal(0, 16, 3)
    elif kind < 0.78:  # Stones and soil: grey to brown or olive.
        colour = rng.uniform(20, 240) * (1 - rng.random() * np.array([0, rng.uniform(-0.1, 0.35), 0.5]))
    else:
        colour = rng.uniform(0, 255, 3)
    light = np.ones((size, size), np.float32)
    light += mottle(rng, size, size, 2 * size) * 0.05
    if is_plastic:
        return trim(with_alpha(light[..., None] * colour, mask))
    if rng.random() < 0.6:
        light += (dome(mask) - 0.8) * rng.uniform(0, 0.7)
    for grain_px in (1, 3, 9):
        light += mottle(rng, size, size, grain_px) * rng.uniform(0, 0.16) * (rng.random() < 0.5)
    return trim(with_alpha(light[..., None] * colour, mask))
