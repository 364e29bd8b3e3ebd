"""Drawn trays and roller cups, and data sets of the drawn cobs and apples that lie in them."""

import itertools
import random
from collections.abc import Iterator

import cv2
import numpy as np

from sorter.core.images import Image
from sorter.training.dataset.cutouts import paste
from sorter.training.dataset.photos import Scene
from sorter.training.dataset.texture import mottle
from sorter.virtual.product import drawn_apples, drawn_cobs
from sorter.virtual.product.flaws import CarriedProduct, choose_flaws

_STEEL = (128, 131, 136)
_SOUND_SHARE = 0.15
_MARGIN_PX = 24


def draw_carrier(rolls: bool, pitch_px: int, width_px: int, lanes: int, rng: np.random.Generator) -> Image:
    """One pitch of empty chain, with the carrier's centre half-way down: a blue tray, or black rollers."""
    down = np.abs(np.linspace(-1, 1, pitch_px, dtype=np.float32))[:, None, None]
    across = np.abs(np.linspace(0, lanes, width_px, dtype=np.float32) % 1 * 2 - 1)[None, :, None]
    if not rolls:
        inside = (down < 0.86) & (across < 0.8)
        body = np.array((38, 66, 128)) * np.where((down > 0.78) | (across > 0.78), 1.3, 0.75 + 0.4 * down)
    else:
        from_axle = (1 - down) / (0.45 + 0.4 * across**2)
        inside = (from_axle < 1) & (across < 0.88)
        body = np.array((52, 53, 57)) * (0.55 + 0.7 * np.sqrt((1 - from_axle**2).clip(0)))
    links = np.array(_STEEL) * (0.8 + 0.2 * np.cos(4 * np.pi * down))
    colours = np.where(inside, body, np.where(across > 0.92, links, 22))
    worn = 1 + 0.02 * mottle(rng, pitch_px, width_px, 4) + 0.03 * mottle(rng, pitch_px, width_px, 60)
    return cv2.blur((colours * worn[..., None]).clip(0, 255).astype(np.uint8), (3, 3))


def draw_scenes(product: CarriedProduct, seed: int) -> Iterator[Scene]:
    """Labelled items without end, on carriers of many colours. Every fifth, for validation, is an item of its own."""
    rng = np.random.default_rng([seed, 1])  # Never the items that a demo draws.
    chance = random.Random(int(rng.integers(2**62)))
    carrier = draw_carrier(True, 286, 640, 2, rng) if product.rolls else draw_carrier(False, 500, 1920, 1, rng)
    chain = np.vstack([carrier] * 3)
    for views in itertools.cycle((2, 2, 1)):
        flaws = choose_flaws(product, 0 if chance.random() < _SOUND_SHARE else chance.randint(4, 9), chance)
        if product.rolls:
            apple, roll = drawn_apples.Apple(flaws[:6], rng), rng.uniform(0, 7)
            yield from (_laid(apple.labelled(roll + n * np.pi), chain, rng) for n in range(views))
        else:
            yield _laid(drawn_cobs.draw_cob(flaws, rng), chain, rng)


def _laid(item: Scene, chain: Image, rng: np.random.Generator) -> Scene:
    height, width = np.add(item.image.shape[:2], 2 * _MARGIN_PX)
    top, left = rng.integers(np.subtract(chain.shape[:2], (height, width)))
    image = chain[top : top + height, left : left + width].copy()
    if rng.random() < 0.4:
        greys = np.full((3, 3), rng.uniform(0.1, 0.4)) + rng.normal(0, 0.05, (3, 3))
        image = cv2.transform(image, np.column_stack([greys, np.full(3, 220 * rng.random() ** 2)]))
    paste(image, item.image, _MARGIN_PX, _MARGIN_PX)
    return Scene(image, item.boxes + _MARGIN_PX, item.classes)
