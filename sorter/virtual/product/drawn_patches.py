"""Patches of damage and decay, as they are painted on drawn cobs and apples."""

from collections.abc import Callable

import cv2
import numpy as np

from sorter.core.images import Floats, Image
from sorter.training.dataset.cutouts import trim
from sorter.training.dataset.texture import blend, fill_outline, mottle, with_alpha

Painter = Callable[[Floats, np.random.Generator], tuple[Floats, Floats | float]]
"""From the depth within a patch, 0 at its rim and 1 in its middle, to its colours and their opacity."""


def draw_patch(name: str, size_px: int, rng: np.random.Generator) -> Image:
    """RGBA, with a longest side of `size_px`."""
    painter, ragged, narrowest = _KINDS[name]
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    radii = 1 + sum(ragged / n**0.7 * rng.normal() * np.cos(n * angles + rng.uniform(0, 7)) for n in range(2, 8))
    narrowest = max(narrowest, min(14 / size_px, 1))
    points = np.maximum(radii, 0.3) * (np.cos(angles) + 1j * np.sin(angles) * rng.uniform(narrowest, 1))
    points *= np.exp(1j * (rng.normal(0, 0.3) if size_px > 150 else rng.uniform(0, np.pi)))
    outline = np.column_stack([points.real, points.imag])
    outline = (2 * outline - outline.min(axis=0) - outline.max(axis=0)) / np.ptp(outline, axis=0).max()
    mask = fill_outline(outline, size_px + 2)[1:-1, 1:-1]
    depth = cv2.distanceTransform(np.pad(mask > 127, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    colours, opacity = painter(depth / depth.max(), rng)
    return trim(with_alpha(colours, (mask * np.clip(opacity, 0, 1)).astype(np.uint8)))


def _grain(depth: Floats, rng: np.random.Generator, grain_px: float) -> Floats:
    return mottle(rng, depth.shape[0], depth.shape[1], grain_px)


def _tone(rng: np.random.Generator, dark: tuple[int, int, int], light: tuple[int, int, int]) -> Floats:
    tone: Floats = np.add(dark, rng.random() * np.subtract(light, dark)) + rng.normal(0, 4, 3)
    return tone


def _torn(depth: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """Pale pulp between shreds of skin."""
    skin, pulp = _tone(rng, (150, 105, 50), (190, 150, 85)), _tone(rng, (222, 208, 170), (250, 244, 222))
    colours = blend(skin, pulp, 3.2 * depth - 0.5 + 0.35 * _grain(depth, rng, 4))
    return colours * (1 + 0.09 * _grain(depth, rng, 2.5))[..., None], 0.95


def _furred(depth: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    fur, spores = _tone(rng, (130, 138, 122), (190, 194, 180)), _tone(rng, (48, 62, 54), (112, 136, 116))
    colours = blend(fur, spores, 2.2 * depth + 0.25 * _grain(depth, rng, 7))
    return colours * (1 + 0.1 * _grain(depth, rng, 1.5))[..., None], (0.5 + 3 * depth).clip(0, rng.uniform(0.75, 0.95))


def _bitten(depth: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    shrivelled, hole = _tone(rng, (132, 78, 30), (176, 116, 48)), _tone(rng, (48, 26, 14), (112, 62, 28))
    colours = blend(shrivelled, hole, 1.7 * depth - 0.2 + 0.25 * _grain(depth, rng, 5))
    return colours * (1 + 0.07 * _grain(depth, rng, 3))[..., None], 0.92


def _sooty(depth: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    colours = _tone(rng, (66, 74, 62), (104, 112, 92)) * (1 + 0.06 * _grain(depth, rng, 2))[..., None]
    return colours, (0.5 + 3 * depth).clip(0, 1) * (rng.uniform(0.6, 0.85) + 0.09 * _grain(depth, rng, 4))


def _rotten(depth: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    colours = blend(_tone(rng, (122, 72, 30), (164, 108, 52)), _tone(rng, (62, 34, 18), (104, 58, 26)), 1.4 * depth)
    rings = 0.06 * np.sin(depth * rng.uniform(8, 18)) + 0.02 * _grain(depth, rng, 5)
    return colours * (1 + rings)[..., None], 0.96


def _corky(depth: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """A black rim around cracked cork."""
    rim, cork = _tone(rng, (24, 22, 18), (50, 44, 32)), _tone(rng, (84, 72, 54), (140, 122, 92))
    return blend(rim, cork, (3 * depth - 1).clip(0, 1) * (0.55 + 0.6 * _grain(depth, rng, 2.5))), 0.95


_KINDS: dict[str, tuple[Painter, float, float]] = {
    "mechanical-damage": (_torn, 0.16, 0.25),
    "mould": (_furred, 0.14, 0.45),
    "damaged-kernel": (_bitten, 0.08, 0.6),
    "blotch": (_sooty, 0.17, 0.6),
    "rot": (_rotten, 0.04, 0.85),
    "scab": (_corky, 0.11, 0.7),
}
"""Each with how ragged its outline is, and how narrow it may be for its length."""
