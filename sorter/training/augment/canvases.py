"""Training images that look like what the line feeds the model. What goes into them depends on what the boxes are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from sorter.core.errors import InputError
from sorter.core.images import Floats
from sorter.engine.fit import PAD_GREY
from sorter.training.augment.foreign_objects import read_foreign_objects
from sorter.training.augment.optics import OpticalAugmentation
from sorter.training.augment.photo_pool import PhotoPool
from sorter.training.augment.synthetic import BeltSynthesiser
from sorter.training.augment.windows import crop, random_turn, shelves, tile, window, with_clump
from sorter.training.dataset.cutouts import cut_out, lie_loose, standard_gain
from sorter.training.dataset.photos import Photo, Scene

_LARGEST_USUAL_PX = 256
_LARGEST_CANVAS_PX = 768
_NOTABLE_SHARE = 0.02
_GENTLY = 0.3
_MOST_DEFOCUS = 0.125  # Its sigma, as a share of an item's size.
_MOST_DEFOCUS_OF_PARTS_PX = 2.0  # A small defect does not outlast more.
_GLINTS_ON_PARTS = 8
_GLINTING_PART_PX = 50.0  # Glints do not go by a defect's size, so they are drawn as on an item of this size.
_CLUMP_SHARE = 0.6  # Of the patches that are cut from a synthetic belt.
_OVEREXPOSED_SHARE = 0.12


class Canvases:
    def __init__(
        self,
        photos: Sequence[Photo],
        rng: np.random.Generator,
        boxes: str = "auto",
        blur_px: float = 0,
        foreign: Sequence[Path] = (),
    ) -> None:
        """`boxes` are around loose "items", which can be cut out, or around "parts" of items, which cannot.
        `foreign` are data sets of other things, to lay among loose items."""
        self._rng, self._pool = rng, PhotoPool(photos, rng)
        scenes = self._pool.scenes
        sizes = np.concatenate([(scene.boxes[:, 2:] - scene.boxes[:, :2]).max(axis=1) for scene in scenes])
        self._usual_px = float(np.median(sizes))
        if self._usual_px > _LARGEST_USUAL_PX:
            raise InputError(
                f"Items in this data set are about {self._usual_px:.0f} px across, and the limit is "
                f"{_LARGEST_USUAL_PX}. Scale the photographs to the size at which the line's camera sees them."
            )
        room_px = min(max(3 * self._usual_px, 1.25 * float(np.quantile(sizes, 0.95))), _LARGEST_CANVAS_PX)
        self.size_px = max(256, int(room_px) // 32 * 32)
        self._bare_share = float(np.mean([not len(photo.classes) for photo in photos]))

        traced = [photo.traced for photo in photos if photo.traced]
        self._standard = standard_gain(traced[0].belt) if traced else 1.0
        self._strength = _GENTLY if traced else 1
        self._lights = [1 / each.gains for each in traced]
        loose = boxes == "items" or (boxes == "auto" and (bool(traced) or lie_loose(scenes)))
        self.kind = "items" if loose else "parts"
        cutouts = [cutout for scene in scenes for cutout in cut_out(scene)] if loose else []
        own_belt = traced[0].belt * self._standard if traced else None
        self._synthesiser = None
        if cutouts:
            others = [rgba for path in foreign for rgba in read_foreign_objects(path, self._usual_px)]
            self._synthesiser = BeltSynthesiser(
                cutouts, self._usual_px, self.size_px, own_belt, self._strength, rng, others
            )
        elif foreign:
            raise InputError("Foreign objects are laid among loose items, and these are not. Leave out --foreign.")
        self.shows_foreign_objects = bool(cutouts)
        self._optics = OpticalAugmentation(self.size_px, blur_px, rng)

    def draw(self, closing: bool = False) -> Scene:
        """As training closes, more of the images are photographs, and some of those are left as they are."""
        if self._synthesiser is None:
            scene = self._of_parts(closing)
        elif self._lights:
            scene = self._of_batches(self._synthesiser, closing)
        else:
            scene = self._of_items(self._synthesiser, closing)
        return replace(scene, image=self._optics.smear(scene.image))

    def _of_items(self, synthesiser: BeltSynthesiser, closing: bool) -> Scene:
        rng = self._rng
        choice = rng.random()
        if rng.random() < (0.35 if closing else 0.2):
            bare = self._bare_share > _NOTABLE_SHARE and rng.random() < self._bare_share / 2
            scene = self._anywhere() if bare else self._photograph()
            if closing and choice < 0.5:
                return scene
            scene = self._with_effects(scene)
        elif choice < 0.22:
            scene = self._with_effects(shelves(synthesiser.bare(), self._patch))
        elif choice < 0.72:
            scene = self._repacked(self._with_effects(synthesiser.scene()))
        else:
            scene = self._with_effects(synthesiser.scene())
        return replace(scene, image=self._optics.expose(scene.image))

    def _with_effects(self, scene: Scene) -> Scene:
        """Of loose items. Foreign objects glint too, or a glint would vouch for an item."""
        image = self._optics.glint(scene.image, scene.boxes, self._usual_px, self._strength)
        most_blur_px = _MOST_DEFOCUS * self._usual_px * self._strength
        return replace(scene, image=self._optics.degrade(image, most_blur_px, self._strength))

    def _of_batches(self, synthesiser: BeltSynthesiser, closing: bool) -> Scene:
        """Classes that are taught in batches often differ in fine points, so items are varied gently."""
        rng = self._rng
        if rng.random() < (0.75 if closing else 0.65):
            wide = rng.random() < 0.2
            across = min(max(round(self.size_px / self._usual_px / 1.25), 2), 7) - int(wide)
            scene = shelves(synthesiser.bare(), partial(self._tile, size_px=-(-self.size_px // across), wide=wide))
            return replace(scene, image=self._optics.expose(scene.image, strength=0.2))
        scene = self._with_effects(synthesiser.scene())
        if rng.random() < 0.3:
            scene = self._repacked(scene)
        image = self._optics.contrast(scene.image) if rng.random() < 0.2 else scene.image
        return replace(scene, image=self._optics.expose(image, self._any_light() / self._standard, 0.5))

    def _any_light(self) -> Floats:
        """Each class was photographed on its own, so its light would give it away. Every item is first brought to
        one light, and then lit as any photograph of any class was, or as on the virtual line, or in between."""
        rng = self._rng
        light = self._lights[rng.integers(len(self._lights))] if rng.random() < 0.75 else np.ones(3)
        varied: Floats = light * np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.015, 3))
        if rng.random() < _OVEREXPOSED_SHARE:  # Or a white background would stand for the class that had it.
            return varied * rng.uniform(1.15, 1.4)
        return varied * float(self._standard ** max(rng.uniform(-0.6, 1.1), 0))

    def _tile(self, room: tuple[int, int], size_px: int, wide: bool) -> Scene:
        """A `wide` one shows the photograph's end, padded as `sorter detect` pads it."""
        rng = self._rng
        scene, label = self._pool.labelled(True)
        assert scene.traced
        matrix = random_turn(rng, np.pi, _GENTLY) if rng.random() < 0.6 else random_turn(rng, 0, 0)
        gains = scene.traced.gains * self._any_light()
        beyond = PAD_GREY / gains if wide else scene.traced.belt / scene.traced.gains
        part = tile(scene, label, matrix, size_px, rng.uniform(0.1, 0.9, 2), beyond)
        return replace(part, image=cv2.transform(part.image[: room[1], : room[0]], np.diag(gains)))

    def _of_parts(self, closing: bool) -> Scene:
        """A defect is seen only in its place, and the sound parts of items are seen too."""
        rng = self._rng
        choice = rng.random()
        if choice < 0.2:
            scene = self._anywhere()
        elif choice < (0.75 if closing else 0.45):
            scene = self._photograph()
        else:
            scene = shelves(np.zeros((self.size_px, self.size_px, 3), np.uint8), self._surroundings)
        if closing and rng.random() < 0.5:
            return scene
        anywhere = np.tile(np.array([-0.5, -0.5, 1.5, 1.5]) * self.size_px, (_GLINTS_ON_PARTS, 1))
        image = self._optics.glint(scene.image, anywhere, _GLINTING_PART_PX)
        image = self._optics.degrade(image, _MOST_DEFOCUS_OF_PARTS_PX, strength=0.5)
        return replace(scene, image=self._optics.expose(self._optics.contrast(image)))

    def _photograph(self) -> Scene:
        scene, label = self._pool.labelled()
        return crop(scene, (scene.boxes[label, :2] + scene.boxes[label, 2:]) / 2, self.size_px, self._rng)

    def _anywhere(self) -> Scene:
        scene = self._pool.any()
        return crop(scene, self._rng.random(2) * scene.image.shape[1::-1], self.size_px, self._rng)

    def _repacked(self, scene: Scene) -> Scene:
        if not len(scene.classes):
            return scene
        image = np.empty_like(scene.image)
        image[:] = scene.image[0, 0]
        return shelves(image, partial(self._synthetic_patch, source=scene))

    def _synthetic_patch(self, room: tuple[int, int], source: Scene) -> Scene:
        """One item of `source`, or all that touch it, as the line cuts a patch around a whole outline."""
        rng = self._rng
        label = int(rng.integers(len(source.classes)))
        if rng.random() < _CLUMP_SHARE:
            source, label = with_clump(source, label), len(source.classes)
        most_px = 7 if rng.random() < 0.8 else self._usual_px / 3
        return window(source, label, random_turn(rng, 0.03, self._strength), rng.uniform(-2, most_px, (2, 2)), room)

    def _patch(self, room: tuple[int, int]) -> Scene:
        """One item of the photographs, with little around it."""
        rng = self._rng
        scene, label = self._pool.labelled(True)
        matrix = random_turn(rng, 0.05, self._strength)
        # The line's patches end within a few pixels of an item, and a labelled box is a little loose.
        least_px, most_px = (-3, 5) if rng.random() < 0.8 else (0, self._usual_px / 3)
        margins = rng.uniform(least_px, most_px, (2, 2))
        return window(scene, label, matrix, margins, room)

    def _surroundings(self, room: tuple[int, int]) -> Scene:
        scene, label = self._pool.labelled(True)
        margins = self._rng.uniform(0.08, 0.35, (2, 2)) * min(self.size_px, *scene.image.shape[:2])
        return window(scene, label, random_turn(self._rng, 0.15), margins, room)
