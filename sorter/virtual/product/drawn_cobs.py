"""Drawn cobs of fresh corn, for 0.2 mm a pixel. Sound ones have pale kernels, silk, specks and glints."""

from collections.abc import Sequence

import cv2
import numpy as np

from sorter.core.images import Image
from sorter.training.dataset.cutouts import paste
from sorter.training.dataset.photos import Scene
from sorter.virtual.product.drawn_patches import draw_patch
from sorter.virtual.product.flaws import COBS, Flaw

_KERNELS = np.array([(240, 196, 62), (244, 214, 104), (232, 168, 44), (238, 222, 160)], np.float32)
_PALE = (240, 226, 170)
_STEPS = 32  # Across one kernel, in the table of its shading.
_TRIES = 20


def draw_cob(flaws: Sequence[Flaw], rng: np.random.Generator) -> Scene:
    """RGBA, lying from left to right, with a box for each flaw that there was room for."""
    length, radius = int(rng.uniform(850, 1150)), rng.uniform(102, 130)
    along = np.linspace(0, 1, length, dtype=np.float32)[:: rng.choice([-1, 1])]
    ends = (1 - (1 - (along / 0.05).clip(0, 1)) ** 2.5) * (1 - ((along - 0.86) / 0.14).clip(0, 1) ** 2.5)
    radii = (radius * (1 - rng.uniform(0.12, 0.3) * along**2) * np.sqrt(ends) + 0.01).astype(np.float32)
    middles = (rng.normal(0, 35) * (along - 0.5) + rng.normal(0, 30) * (along - 0.5) ** 2).astype(np.float32)
    middles -= (middles - radii).min() - 1
    rows = np.arange(int((middles + radii).max()) + 2, dtype=np.float32)[:, None]
    sideways = (rows - middles) / radii
    alpha = ((1 - np.abs(sideways)) * radii * 160).clip(0, 255).astype(np.uint8)
    around = np.arcsin(sideways.clip(-1, 1))

    skin = _kernels(around, rng)
    _litter(skin, rng)
    boxes, classes = np.zeros((0, 4), np.float32), []
    for name, size_px in sorted(flaws, key=lambda flaw: -flaw.size_px):
        patch = draw_patch(name, size_px, rng)
        size = np.array(patch.shape[1::-1])
        for _ in range(_TRIES):
            x = int(rng.uniform(35 + size[0] / 2, length - 35 - size[0] / 2))
            y = middles[x] + rng.uniform(-1, 1) * max(0.92 * radii[x] - size[1] / 2, 0)
            corner = (np.array((x, y)) - size / 2).astype(int)
            if not ((corner < boxes[:, 2:] + 8) & (corner + size > boxes[:, :2] - 8)).all(axis=1).any():
                paste(skin, patch, *corner)
                boxes = np.vstack([boxes, np.clip([*corner, *(corner + size)], 0, (length, len(rows)) * 2)])
                classes.append(COBS.names.index(name))
                break
    light = (0.5 + 0.5 * np.cos(around - np.float32(rng.normal(0, 0.2)))) * np.float32(rng.uniform(0.82, 1.06))
    lit = [cv2.multiply(plane, light, dtype=cv2.CV_8U) for plane in cv2.split(skin)]
    return Scene(cv2.merge([*lit, alpha]), boxes, np.array(classes, int))


def _kernels(around: Image, rng: np.random.Generator) -> Image:
    """Rows of kernels that wander a little, each kernel with a colour of its own."""
    x = np.arange(around.shape[1], dtype=np.float32)
    wander = sum(rng.normal(0, 0.1) * np.sin(x / rng.uniform(40, 200) + rng.uniform(0, 7)) for _ in range(3))
    row = around * np.float32(rng.uniform(14, 18) / 2 / np.pi) + np.float32(wander + rng.uniform(7, 8))
    rows = row.astype(np.int32)
    starts = rng.uniform(1, 2, (16, 1)) + 0.18 * np.sin(x / rng.uniform(14, 40, (16, 1)) + rng.uniform(0, 7, (16, 1)))
    place = np.take_along_axis((x / rng.uniform(19, 26) + starts).astype(np.float32), rows, axis=0)

    first, second = _KERNELS[rng.integers(len(_KERNELS), size=2)]
    colours = (first + (second - first) * rng.random()) * rng.normal(1, 0.03, (16, 64, 1))
    colours[rng.random((16, 64)) < rng.choice([0, 0.02, 0.25])] = _PALE
    colours = (colours + rng.normal(0, 3, (16, 64, 3))).clip(0, 255).astype(np.uint8)
    own = cv2.remap(colours, place - 0.5, row - 0.5, cv2.INTER_NEAREST)

    down, across = (np.indices((_STEPS, _STEPS)) + 0.5) * 2 / _STEPS - 1
    groove = (np.abs(down) ** 6 + np.abs(across) ** 4).clip(0, 1.3)[..., None]
    shade = (1 - groove * rng.uniform(0.25, 0.45) * np.array([0.85, 1.05, 1.3])) * (1 - 0.04 * across[..., None])
    glint = np.exp(-(((down + 0.2) / 0.3) ** 2) - ((across + 0.2) / 0.3) ** 2)[..., None] * rng.uniform(0.05, 0.4)
    shading = (128 * (shade + glint * np.array([0.3, 0.6, 2]))).clip(0, 255).astype(np.uint8)
    shading = cv2.remap(shading, place * _STEPS, row * _STEPS, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return cv2.multiply(own, shading, scale=1 / 128)


def _litter(skin: Image, rng: np.random.Generator) -> None:
    size = skin.shape[1::-1]
    for _ in range(rng.integers(5)):
        heading = rng.choice([0, np.pi]) + np.cumsum(rng.normal(0, 0.25, rng.integers(5, 25)))
        silk = rng.random(2) * size + np.cumsum(12 * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
        colour = np.array((190, 160, 100)) * rng.uniform(0.6, 1.2)
        cv2.polylines(skin, [silk.astype(np.int32)], False, colour.tolist(), 1, cv2.LINE_AA)
    for x, y in (rng.random((rng.integers(8), 2)) * size).astype(int).tolist():
        colour = np.array((130, 95, 50)) * rng.uniform(0.6, 1.3)
        cv2.circle(skin, (x, y), int(rng.integers(1, 4)), colour.tolist(), cv2.FILLED, cv2.LINE_AA)
