"""Made-up bare belts: the usual colours, woven, grooved, stained and floury."""

import cv2
import numpy as np

from sorter.core.images import Floats, Image
from sorter.training.dataset.effects import FLOUR, weave, with_film
from sorter.training.dataset.texture import mottle

_OWN_BELT_SHARE = 0.7


def make_belt(size_px: int, own: Floats | None, rng: np.random.Generator) -> Image:
    """Most have the colour `own`, where that is known."""
    belt = _light(size_px, rng)[..., None] * _colour(own, rng)
    if rng.random() < 0.15:
        belt = with_film(belt, mottle(rng, size_px, size_px, rng.uniform(40, 150)), rng.uniform(0.05, 0.45))
    image: Image = belt.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.1:
        crumb = (np.array(FLOUR) * rng.uniform((0.9, 0.8, 0.5), 1)).tolist()
        for x, y, radius in rng.integers((0, 0, 1), (size_px, size_px, 5), (rng.integers(3, 25), 3)).tolist():
            cv2.circle(image, (x, y), radius, crumb, cv2.FILLED)
    return image


def _colour(own: Floats | None, rng: np.random.Generator) -> Floats:
    if own is not None and rng.random() < _OWN_BELT_SHARE:
        return np.asarray(own * np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.015, 3)))
    choice = rng.random()
    if choice < 0.42:  # Grey.
        return rng.uniform(85, 190) + rng.normal(0, 4, 3)
    if choice < 0.54:  # White.
        return rng.uniform(190, 245) + rng.normal(0, 4, 3)
    if choice < 0.66:  # Black.
        return rng.uniform(12, 85) + rng.normal(0, 3, 3)
    if choice < 0.8:  # Blue.
        return np.asarray(rng.uniform((10, 45, 140), (60, 120, 255)))
    if choice < 0.9:  # Green.
        return np.asarray(rng.uniform((15, 85, 40), (70, 160, 100)))
    return np.asarray(rng.uniform((10, 20, 20), (90, 140, 200)))


def _light(size: int, rng: np.random.Generator) -> Floats:
    light: Floats = 1 + mottle(rng, size, size, 150) * 0.03 + mottle(rng, size, size, 2) * rng.uniform(0, 0.025)
    pattern = rng.random()
    if pattern < 0.12:
        light += weave(size, size, rng.uniform(5, 24)) * rng.uniform(0.03, 0.33)
    elif pattern < 0.18:  # Grooves.
        light += np.sin(np.arange(size) * 2 * np.pi / rng.uniform(10, 80)) * rng.uniform(0.03, 0.2)
    marks = np.zeros((size, size), np.float32)
    for _ in range(rng.integers(3)):  # Stains, glare and seams.
        x, y, long, short, angle = (int(n) for n in rng.integers((0, 0, 8, 2, 0), (size, size, 50, 30, 180)))
        long, short = (size, short // 4) if rng.random() < 0.25 else (long, short)
        cv2.ellipse(marks, (x, y), (long, short), angle, 0, 360, (rng.uniform(-0.6, 0.4),), cv2.FILLED)
    light += cv2.GaussianBlur(marks, (0, 0), rng.uniform(0.5, 8))
    return light
