"""What a camera does to a scene: glints, blur, haze, other light and contrast, noise, and a Bayer mosaic."""

import math

import cv2
import numpy as np

from sorter.core.images import Floats, Image
from sorter.training.dataset.blur import motion_blur
from sorter.training.dataset.effects import add_glint, defocus, mosaic

_SMEARED_SHARE = 0.75
_GLINTING_SHARE = 0.35
_DEFOCUSED_SHARE = 0.16
_HAZY_SHARE = 0.12
_UNEVEN_SHARE = 0.15


class OpticalAugmentation:
    def __init__(self, size_px: int, blur_px: float, rng: np.random.Generator) -> None:
        """`blur_px` is the line's own motion blur, or 0 where that is not known."""
        self._rng, self._blur_px = rng, blur_px
        self._noise = rng.standard_normal((2 * size_px, 2 * size_px, 3), np.float32)

    def smear(self, image: Image) -> Image:
        """The line's own blur, with room for it to run slower or a little faster."""
        rng = self._rng
        if self._blur_px <= 1 or rng.random() > _SMEARED_SHARE:
            return image
        return motion_blur(image, self._blur_px * rng.uniform(0.4, 1.25), sideways=rng.random() < 0.5)

    def glint(self, image: Image, boxes: Floats, item_px: float, strength: float = 1) -> Image:
        """Now and then, the lamp's reflection in most of `boxes`. `item_px` is the size of a usual item."""
        rng = self._rng
        if rng.random() > _GLINTING_SHARE * strength:
            return image
        image = image.copy()
        for box in boxes:
            for _ in range(rng.choice(3, p=(0.2, 0.65, 0.15))):
                x, y = box[:2] + rng.uniform(0.25, 0.75, 2) * (box[2:] - box[:2])
                width_px, height_px = item_px * rng.uniform(0.06, 0.27) * np.exp(rng.normal(0, 0.12, 2))
                add_glint(image, x, y, width_px, height_px)
        return image

    def degrade(self, image: Image, most_blur_px: float, strength: float = 1) -> Image:
        """Now and then a lens out of focus, a dusty window, or light that falls off to one side."""
        rng = self._rng
        if rng.random() < _DEFOCUSED_SHARE * strength:
            image = defocus(image, most_blur_px * rng.uniform(0.35, 1) ** 2)
        if rng.random() < _HAZY_SHARE * strength:
            haze = rng.uniform(0.05, 0.5) * strength
            dust = rng.uniform(125, 190) + rng.normal(0, 6, 3)
            image = cv2.transform(image, np.column_stack([np.eye(3) * (1 - haze), dust * haze]))
        if rng.random() < _UNEVEN_SHARE * strength:
            corners = 1 - strength * (rng.uniform(0, 0.6) + rng.normal(0, 0.08, (2, 2)))
            light = cv2.resize(corners.astype(np.float32), image.shape[1::-1])
            image = cv2.multiply(image, cv2.merge([light] * 3), dtype=cv2.CV_8U)
        return image

    def contrast(self, image: Image) -> Image:
        """Another tone curve, and now and then the haze of a dusty window."""
        rng = self._rng
        levels = 135 * (np.arange(256) / 135) ** np.exp(rng.normal(0, 0.12))
        haze = rng.uniform(0, 0.3)
        if rng.random() >= 0.25:
            haze = 0
        return cv2.LUT(image, (levels * (1 - haze) + 135 * haze).clip(0, 255).round().astype(np.uint8))

    def expose(self, image: Image, light: Floats | float = 1.0, strength: float = 1) -> Image:
        """`light` is a gain, for each colour or for all, about which the exposure is varied. A `strength` under
        1 makes every change smaller or rarer."""
        rng, size = self._rng, len(image)
        if rng.random() < 0.4 * strength:
            smear = int(rng.integers(2, 2 + math.ceil(4 * strength)))
            image = cv2.blur(image, (smear, 1) if rng.random() < 0.5 else (1, smear))
        gains = light * np.exp(strength * (rng.normal(0, 0.14) + rng.normal(0, 0.02, 3)))
        vivid = rng.uniform(1 - 0.15 * strength, 1 + 0.15 * strength)
        mixing = (vivid * np.eye(3) + (1 - vivid) / 3) * gains[:, None]
        image = cv2.transform(image, np.column_stack([mixing, np.full(3, rng.normal(0, 6 * strength))]))
        x, y = rng.integers(size, size=2)
        noise = self._noise[y : y + size, x : x + size]
        image = cv2.addWeighted(image, 1, noise, strength * rng.uniform(0, 2.3) ** 2, 0, dtype=cv2.CV_8U)
        if rng.random() < min(strength, 0.5):
            image = cv2.cvtColor(mosaic(image), cv2.COLOR_BayerRGGB2RGB)
        return image
