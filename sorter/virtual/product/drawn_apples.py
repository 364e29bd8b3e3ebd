"""Drawn apples that roll, for 0.35 mm a pixel. Sound ones have streaks, lenticels, a stalk and a calyx."""

from collections.abc import Sequence

import cv2
import numpy as np

from sorter.core.images import Image
from sorter.training.dataset.cutouts import paste
from sorter.training.dataset.photos import Scene
from sorter.training.dataset.texture import blend, mottle, with_alpha
from sorter.virtual.product.drawn_patches import draw_patch
from sorter.virtual.product.flaws import APPLES, Flaw

_GROUND = np.array([(150, 186, 66), (206, 198, 84), (226, 190, 84)], np.float32)
_BLUSH = np.array([(160, 30, 36), (200, 48, 42), (214, 92, 56)], np.float32)
_FURTHEST_ASIDE = 0.8  # Radians from the circle that it rolls on. Nearer its axle, no view shows a defect well.
_LEAST_FACING = 0.35
_TRIES = 20


class Apple:
    """Its skin is a map, with a row for each step of its roll and a column for each step towards its axle."""

    def __init__(self, flaws: Sequence[Flaw], rng: np.random.Generator) -> None:
        self.radius_px = radius = rng.uniform(88, 117)
        self._skin = _skin(round(2 * np.pi * radius), round(np.pi * radius), rng)
        self._owners = np.zeros(self._skin.shape[:2], np.uint8)
        self._marks: list[tuple[int, float, float, float]] = []
        """The class of each, its two angles, and its radius in radians."""
        roll, aside = rng.uniform(0, 2 * np.pi), rng.uniform(-1.1, 1.1)
        self._paint("healthy", _hollow(int(rng.uniform(36, 52)), 1, rng), roll, aside)
        self._paint("healthy", _hollow(int(rng.uniform(24, 34)), 5, rng), roll + np.pi, -aside)
        for name, size_px in flaws:
            for _ in range(_TRIES):
                roll, aside = rng.uniform(0, 2 * np.pi), rng.uniform(-1, 1) * _FURTHEST_ASIDE
                if all(_apart(roll, aside, *mark[1:3]) > mark[3] + size_px / 2 / radius for mark in self._marks):
                    break
            self._paint(name, draw_patch(name, size_px, rng), roll, aside)

        y, x = (np.indices((int(2.2 * radius),) * 2, np.float32) + 0.5) / np.float32(radius) - 1.1
        bearing = np.arctan2(y, x)
        lumps = sum(rng.uniform(0, 0.07) / n * np.cos(n * bearing + rng.uniform(0, 7)) for n in (2, 3, 5))
        x, y = (each / np.float32(1 + lumps) for each in (x, y))
        out = np.hypot(x, y)
        facing = np.sqrt((1 - out**2).clip(0))
        self._alpha = ((1 - out) * radius * 160).clip(0, 255).astype(np.uint8)
        self._columns = (np.arcsin(x.clip(-1, 1)) * radius + self._skin.shape[1] / 2).astype(np.float32)
        self._rows = (np.arctan2(y, facing) * radius).astype(np.float32)
        lamp_x, lamp_y = rng.normal(0, 0.2, 2)
        light = (0.5 + 0.5 * facing + 0.25 * (lamp_x * x + lamp_y * y)) * rng.uniform(0.82, 1.08)
        glint = rng.uniform(15, 90) * np.exp(-((x - lamp_x) ** 2 + (y - lamp_y) ** 2) / rng.uniform(0.006, 0.05))
        self._light, self._glint = (cv2.merge([cv2.convertScaleAbs(each)] * 3) for each in (light * 200, glint))

    def _paint(self, name: str, patch: Image, roll: float, aside: float) -> None:
        radius, rows = self.radius_px, len(self._skin)
        self._marks.append((APPLES.names.index(name), roll, aside, max(patch.shape) / 2 / radius))
        patch = cv2.resize(patch, (patch.shape[1], round(len(patch) / np.cos(aside))))
        left = round(aside * radius + (self._skin.shape[1] - patch.shape[1]) / 2)
        top = round(roll * radius - len(patch) / 2) % rows
        for each in (top, top - rows):
            paste(self._skin, patch, left, each)
        y, x = np.nonzero(patch[..., 3] > 60)
        self._owners[(y + top) % rows, (x + left).clip(0, self._skin.shape[1] - 1)] = len(self._marks)

    @property
    def last_mark_roll(self) -> float:
        """The roll at which its last flaw faces the camera."""
        return self._marks[-1][1]

    def view(self, roll: float) -> Image:
        """RGBA, after it has rolled this many radians about the image's x axis."""
        lit = cv2.multiply(self._wrapped(self._skin, roll, cv2.INTER_LINEAR), self._light, scale=1 / 200)
        return cv2.merge([cv2.add(lit, self._glint), self._alpha])

    def labelled(self, roll: float) -> Scene:
        """The view, with a box for each mark that is not almost edge-on."""
        owners = self._wrapped(self._owners, roll, cv2.INTER_NEAREST) * (self._alpha > 127)
        boxes, classes = [], []
        for number, (class_index, its_roll, aside, half) in enumerate(self._marks, 1):
            x, y, width, height = cv2.boundingRect((owners == number).astype(np.uint8))
            if np.cos(_apart(roll, 0, its_roll, aside) - half / 2) > _LEAST_FACING and min(width, height) > 4:
                boxes.append((x, y, x + width, y + height))
                classes.append(class_index)
        return Scene(self.view(roll), np.array(boxes, np.float32).reshape(-1, 4), np.array(classes, int))

    def _wrapped(self, skin: Image, roll: float, interpolation: int) -> Image:
        rows = self._rows + np.float32(roll % (2 * np.pi) * self.radius_px)
        return cv2.remap(skin, self._columns, rows, interpolation, borderMode=cv2.BORDER_WRAP)


def _apart(roll: float, aside: float, other_roll: float, other_aside: float) -> float:
    """The angle between two points of a sphere."""
    near = np.sin(aside) * np.sin(other_aside) + np.cos(aside) * np.cos(other_aside) * np.cos(roll - other_roll)
    return float(np.arccos(np.clip(near, -1, 1)))


def _skin(rows: int, columns: int, rng: np.random.Generator) -> Image:
    """Green or yellow, with from none to all of it blushed."""
    height, width = rows // 4, columns // 4
    streaks = cv2.resize(mottle(rng, height, width // 8, 1.5), (width, height), interpolation=cv2.INTER_CUBIC)
    field = 0.35 * mottle(rng, height, width, 45) + rng.uniform(0.03, 0.16) * streaks
    ends = np.abs(np.linspace(-1, 1, height, dtype=np.float32))[:, None] ** 12 / 2  # Where the map joins itself.
    blushed = rng.uniform(-0.6, 1.6) + field * (1 - ends) + field[::-1] * ends
    ground, blush = (rng.dirichlet((0.6,) * 3) @ colours for colours in (_GROUND, _BLUSH))
    colours = blend(ground, blush, blushed) * (1 + 0.015 * mottle(rng, height, width, 1.5))[..., None]
    skin: Image = cv2.resize(colours.clip(0, 255).astype(np.uint8), (columns, rows))
    lenticel = (np.array((215, 195, 140)) * rng.uniform(0.55, 1.05)).tolist()
    for x, y in (rng.random((rng.integers(60, 300), 2)) * (columns, rows)).astype(int).tolist():
        cv2.circle(skin, (x, y), 1, lenticel, cv2.FILLED)
    return skin


def _hollow(size_px: int, prongs: int, rng: np.random.Generator) -> Image:
    """A shaded, russeted hollow, with one stalk or five sepals."""
    out = np.hypot(*(np.indices((size_px, size_px)) * 2 / (size_px - 1) - 1))
    russet = np.array((150, 132, 62)) * rng.uniform(0.8, 1.15)
    colours = russet * (0.35 + 0.8 * out + 0.05 * mottle(rng, size_px, size_px, 3))[..., None]
    patch = with_alpha(colours, ((1 - out) * 600).clip(0, 235).astype(np.uint8))
    middle, first, wood = size_px // 2, rng.uniform(0, 7), (np.array((70, 46, 26)) * rng.uniform(0.6, 1.3)).tolist()
    for prong in range(prongs):
        bearing, reach = first + prong * 2 * np.pi / prongs, size_px * rng.uniform(0.24, 0.44)
        tip = round(middle + reach * np.cos(bearing)), round(middle + reach * np.sin(bearing))
        cv2.line(patch, (middle, middle), tip, [*wood, 255], 5 if prongs == 1 else 2, cv2.LINE_AA)
    return patch
