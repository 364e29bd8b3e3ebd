"""Drawn corn seeds: five varieties, and cracked, crushed and mouldy ones. No real variety is portrayed."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from sorter.core.errors import InputError
from sorter.core.images import Floats, Image, write_image
from sorter.training.dataset.cutouts import Cutout, paste, trim, turn
from sorter.training.dataset.photos import Scene
from sorter.training.dataset.texture import blend, dome, fill_outline, mottle, with_alpha
from sorter.virtual.product.drawn_carriers import draw_scenes
from sorter.virtual.product.flaws import CARRIED


class _Variety(NamedTuple):
    rgb: tuple[int, int, int]
    length_px: int
    width: float
    squareness: float
    wrinkles: float


_VARIETIES = {
    "yellow-dent": _Variety((232, 184, 52), 62, 0.72, 3.4, 0.0),
    "orange-flint": _Variety((226, 128, 36), 52, 0.88, 2.3, 0.0),
    "white-waxy": _Variety((232, 222, 190), 52, 0.85, 2.6, 0.0),
    "amber-sweet": _Variety((204, 156, 78), 58, 0.68, 3.0, 0.09),
    "purple-waxy": _Variety((112, 48, 78), 54, 0.82, 2.6, 0.0),
}
NAMES = (*_VARIETIES, "cracked", "crushed", "mouldy")

_STARCH = np.array((242, 236, 218))
_TILE_PX = 320


def draw_seeds(count: int, rng: np.random.Generator) -> list[Cutout]:
    """Each class in turn."""
    return [Cutout(_seed(NAMES[n % len(NAMES)], rng), n % len(NAMES)) for n in range(count)]


def _seed(name: str, rng: np.random.Generator) -> Image:
    variety = _VARIETIES.get(name) or list(_VARIETIES.values())[rng.integers(len(_VARIETIES))]
    size = int(variety.length_px * rng.uniform(0.9, 1.1))
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    radii = (np.abs(np.cos(angles)) ** variety.squareness + np.abs(np.sin(angles)) ** variety.squareness) ** (
        -1 / variety.squareness
    )
    x, y = radii * np.cos(angles), radii * np.sin(angles)
    x *= variety.width * rng.uniform(0.92, 1.08) * (1 - rng.uniform(0.45, 0.65) * ((y + 1) / 2) ** 2.5)
    mask = fill_outline(np.column_stack([x, y]) + rng.normal(0, 0.006, (64, 2)), size)

    down, across = np.indices((size, size)) * 2 / size - 1
    colours = np.ones((size, size, 1)) * variety.rgb * rng.uniform(0.92, 1.06) + rng.normal(0, 4, 3)
    germ = np.exp(-(((across / 0.24) ** 2 + ((down - 0.35) / 0.5) ** 2) ** 2)) * rng.choice([0.05, 0.5])
    colours = blend(colours, _STARCH * 0.95, np.maximum(germ, ((down - 0.68) * 3.5).clip(0, 0.8)))
    if name == "cracked":
        colours = _cracked(colours, rng)
    elif name == "mouldy":
        spot = np.hypot(across - rng.uniform(-0.3, 0.3), down - rng.uniform(-0.5, 0.4)) / rng.uniform(0.4, 0.9)
        mould = rng.uniform((35, 55, 40), (85, 105, 80)) * (1 + 0.22 * mottle(rng, size, size, 1.5))[..., None]
        colours = blend(colours, mould, (2.2 - 2 * spot + 0.4 * mottle(rng, size, size, 6)).clip(0, 0.92))
    elif name == "crushed":
        slant = rng.uniform(0, 2 * np.pi)
        depth = across * np.cos(slant) + down * np.sin(slant) + 0.08 * mottle(rng, size, size, 6)
        depth -= rng.uniform(0.05, 0.35)
        mask[depth > 0] = 0
        starch = _STARCH * (1 + 0.08 * mottle(rng, size, size, 2))[..., None]
        colours = blend(colours, starch, (depth + rng.uniform(0.2, 0.4)) * 8)
    light = 0.72 + 0.3 * dome(mask) + 0.012 * mottle(rng, size, size, 3)
    light += variety.wrinkles * mottle(rng, size, size, 4)
    return trim(with_alpha(colours * light[..., None], mask))


def _cracked(colours: Floats, rng: np.random.Generator) -> Floats:
    size = len(colours)
    slant = rng.uniform(0, np.pi)
    path = np.linspace(-0.5, 0.5, 7)[:, None] * (np.cos(slant), np.sin(slant)) + rng.normal(0, 0.025, (7, 2))
    crack = np.zeros((size, size), np.uint8)
    corners = ((path + rng.uniform(0.4, 0.55, 2)) * size).astype(np.int32)
    cv2.polylines(crack, [corners], False, (255,), int(rng.integers(1, 3)), cv2.LINE_AA)
    colours = blend(colours, _STARCH, cv2.dilate(crack, np.ones((3, 3), np.uint8)) / 400)
    return blend(colours, np.array((48, 30, 18)), crack / 280)


def _scenes(seed: int) -> Iterator[Scene]:
    """Seeds on a grey belt."""
    rng = np.random.default_rng([seed, 1])  # Never the seeds that a demo draws.
    while True:
        tile = np.full((_TILE_PX, _TILE_PX, 3), rng.uniform(120, 150), np.uint8)
        boxes = []
        for seed_cutout, place in zip(draw_seeds(len(NAMES), rng), rng.permutation(9), strict=False):
            rgba = turn(seed_cutout.rgba, rng.uniform(0, 2 * np.pi))
            size = np.array(rgba.shape[1::-1])
            corner = (np.array(divmod(place, 3)) * 100 + 60 - size / 2 + rng.uniform(-14, 14, 2)).astype(int)
            paste(tile, rgba, *corner)
            boxes.append([*(corner - 1), *(corner + size + 1)])
        yield Scene(tile, np.array(boxes), np.arange(len(NAMES)))


def write_dataset(folder: Path, images: int, seed: int, kind: str = "belt") -> None:
    """A YOLO data set of what this kind of virtual line carries, with a fifth of the images for validation."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: is not empty. Give a new folder.")
    carried = CARRIED.get(kind)
    names = carried.names if carried else NAMES
    scenes = draw_scenes(carried, seed) if carried else _scenes(seed)
    for number, scene in enumerate(islice(scenes, images)):
        split = folder / ("valid" if number % 5 == 4 else "train")
        first, last = scene.boxes[:, :2], scene.boxes[:, 2:]
        boxes = np.hstack([(first + last) / 2, last - first]) / (scene.image.shape[1::-1] * 2)
        rows = (
            f"{class_index} {' '.join(f'{value:.5f}' for value in box)}\n"
            for class_index, box in zip(scene.classes, boxes, strict=True)
        )
        write_image(split / "images" / f"{number:05}.png", scene.image)
        (split / "labels").mkdir(exist_ok=True)
        (split / "labels" / f"{number:05}.txt").write_text("".join(rows))
    (folder / "data.yaml").write_text(f"train: train/images\nval: valid/images\nnames: [{', '.join(names)}]\n")
