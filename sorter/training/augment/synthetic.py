"""Synthetic belts with cut-out items. They part each class from the background that it was photographed on."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from sorter.core.images import Floats, Image
from sorter.training.augment.bare_belts import make_belt
from sorter.training.augment.foreign_objects import ForeignObjects
from sorter.training.augment.photo_pool import balanced, pick
from sorter.training.augment.placement import CanvasLayout
from sorter.training.augment.windows import random_stretch
from sorter.training.dataset.cutouts import Cutout, paste, turn
from sorter.training.dataset.effects import Shadow, draw_stone
from sorter.training.dataset.photos import Scene

_RARE = 0.2  # Of the commonest class's count.
_FOREIGN_SHARE = 0.36
_GIANT_SHARE = 0.012
_STONE_SHARE = 0.03
_SHADOWED_SHARE = 0.35
_CROWDED_SHARE = 0.6
_GROUPS = {"single": 0.3, "touching": 0.25, "overlapping": 0.25, "pile": 0.2}
_OVERLAP = (0.15, 0.55)
_HIDDEN_BALANCE = -0.2
_BELTS = 500


class BeltSynthesiser:
    def __init__(
        self,
        cutouts: list[Cutout],
        usual_px: float,
        size_px: int,
        own_belt: Floats | None,
        strength: float,
        rng: np.random.Generator,
        foreign: Sequence[Image] = (),
    ) -> None:
        """Most belts have the colour of `own_belt`, where that is known. A `strength` under 1 varies items less."""
        self._strength = strength
        self._rng, self._cutouts, self._usual_px, self._size_px = rng, cutouts, usual_px, size_px
        classes = np.array([cutout.class_index for cutout in cutouts], int)
        self._chances = balanced(classes)
        # Rare classes lie under others most often, so that what is too hidden to tell is not taken for the product.
        self._hidden_chances = balanced(classes, _HIDDEN_BALANCE)
        self._by_class: dict[int, list[Image]] = {}
        for cutout in cutouts:
            self._by_class.setdefault(cutout.class_index, []).append(cutout.rgba)
        self._commonest: list[Image] = max(self._by_class.values(), key=len)
        self._foreign_objects = ForeignObjects(cutouts, usual_px, rng, foreign)
        self._belts = [make_belt(size_px, own_belt, rng) for _ in range(_BELTS)]

    def bare(self) -> Image:
        return self._belts[self._rng.integers(len(self._belts))].copy()

    def scene(self) -> Scene:
        """An item that is partly hidden keeps its whole box."""
        rng = self._rng
        image = self.bare()
        placed = self._layout().placed
        shadow = self._shadow() if rng.random() < _SHADOWED_SHARE else None
        if shadow and rng.random() < 0.5:  # Flat items shade only the belt.
            for item in placed:
                shadow.cast(image, item.rgba, item.left, item.top)
            shadow = None
        for item in placed:
            if shadow:
                shadow.cast(image, item.rgba, item.left, item.top)
            gains = np.exp(self._strength * (rng.normal(0, 0.1) + rng.normal(0, 0.015, 3)))
            paste(image, cv2.transform(item.rgba, np.diag([*gains, 1])), item.left, item.top)
        boxes = np.array([item.box for item in placed], np.float32).reshape(-1, 4)
        return Scene(image, boxes, np.array([item.class_index for item in placed], np.int64))

    def _layout(self) -> CanvasLayout:
        rng = self._rng
        layout = CanvasLayout(self._size_px, rng)
        is_crowded = rng.random() < _CROWDED_SHARE * self._strength
        to_lay = int(rng.uniform(0.35, 0.9) * min(self._size_px / self._usual_px, 7) ** 2) + 1
        while to_lay > 0:
            group = rng.choice(list(_GROUPS), p=list(_GROUPS.values())) if is_crowded else "single"
            to_lay -= self._lay_group(layout, group)
        return layout

    def _lay_group(self, layout: CanvasLayout, group: str) -> int:
        """Returns how many items it tried to lay."""
        rng = self._rng
        is_hidden = group in ("overlapping", "pile")
        first = layout.lay_apart(*self._item(self._hidden_chances if is_hidden else self._chances))
        if first is None or group == "single":
            return 1
        neighbours = int(rng.integers(2, 6)) if group == "pile" else 1
        for _ in range(neighbours):
            overlap = rng.uniform(*_OVERLAP) if is_hidden else rng.uniform(-0.03, 0.08)
            layout.lay_against(*self._item(self._chances), first, overlap / math.sqrt(min(neighbours, 2)))
        return 1 + neighbours

    def _shadow(self) -> Shadow:
        rng = self._rng
        length_px = rng.uniform(0.05, 0.5) * self._usual_px
        angle = rng.uniform(0, 2 * np.pi)
        blur_px = rng.uniform(0.1, 0.36) ** 2 * self._usual_px
        return Shadow(rng.uniform(0.15, 0.6), length_px * np.cos(angle), length_px * np.sin(angle), blur_px)

    def _item(self, chances: Floats) -> tuple[Image, int]:
        """A cut-out, turned and varied, with its class. Class -1 is a foreign object."""
        rng = self._rng
        cutout = self._cutouts[pick(chances, rng)]
        rgba, class_index, stretch = cutout.rgba, cutout.class_index, random_stretch(rng, self._strength)
        choice = rng.random()
        if choice < _GIANT_SHARE:  # Size is evidence, so product far out of size must not be named.
            class_index, stretch = -1, stretch * rng.uniform(2, 3.2)
        elif choice < _GIANT_SHARE + _STONE_SHARE:
            size_px = max(int(self._usual_px * rng.uniform(0.45, 1)), 12)
            rgba, class_index = draw_stone(rng, size_px, rng.uniform(50, 160)), -1
        elif choice < _FOREIGN_SHARE:
            rgba, class_index = self._foreign_objects.draw(), -1
            stretch *= rng.uniform(1.5, 3) if rng.random() < 0.05 else 1
        elif len(self._by_class[class_index]) < _RARE * len(self._commonest):
            # A few examples stand for a whole class, so they are spread wider. The common class holds its
            # own ground with numbers, and what looks like neither then falls to the rare one.
            stretch = stretch @ (np.eye(2) + rng.normal(0, 0.08, (2, 2))) * np.exp(rng.normal(0.04, 0.09))
            if rng.random() < 0.7:
                rgba = self._resurfaced(rgba, self._commonest if rng.random() < 0.5 else self._by_class[class_index])
        elif self._strength == 1 and rng.random() < 0.3:
            rgba = self._resurfaced(rgba, self._by_class[class_index])
        return turn(rgba, rng.uniform(0, 2 * np.pi), stretch), class_index

    def _resurfaced(self, rgba: Image, donors: list[Image]) -> Image:
        """Lends an item some of another's surface, so that it cannot be learned by heart."""
        rng = self._rng
        other = cv2.resize(turn(donors[rng.integers(len(donors))], rng.uniform(0, 2 * np.pi)), rgba.shape[1::-1])
        share = other[..., 3] * np.float32(rng.uniform(0.1, 0.55) / 255)
        blended = cv2.blendLinear(other, rgba, share, 1 - share)
        blended[..., 3] = rgba[..., 3]
        return blended
