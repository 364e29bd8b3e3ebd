"""Drawn things that are not the product. The fit learns them as one more class, since a model that has seen only
product cannot know which of its differences matter."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from sorter.core.images import Image
from sorter.training.augment.foreign_objects import draw_lump, draw_shard
from sorter.training.teach.examples import Example
from sorter.training.teach.views import camera_view

_INVENTED, _DISCOLOURED, _RESIZED = 200, 60, 20
_SHARDS = 0.2  # Of the invented ones.
_DRAWN_PX = 64
_SIZE = 0.15  # An invented one's deviation from the product's, as a share.
_OTHER_SIZE = 1.8, 3.0  # Factors, either way.
_BURNT, _TINTED = (0.2, 0.5), (0.35, 0.8)  # A gain, and the length of the logarithms of three.


def stranger_crops(good: Sequence[Example]) -> Image:
    """Stones and shards of the product's size and colour, and the product itself in a wrong colour or size."""
    rng = np.random.default_rng(0)
    makers = [_invented] * _INVENTED + [_discoloured] * _DISCOLOURED + [_resized] * _RESIZED
    strangers = (makers[index](good[int(rng.integers(len(good)))], rng) for index in rng.permutation(len(makers)))
    return np.stack([camera_view(each, rng) for each in strangers])


def _invented(like: Example, rng: np.random.Generator) -> Example:
    inside = cv2.fillPoly(np.zeros(like.rgb.shape[:2], np.uint8), [np.rint(like.outline).astype(np.int32)], (1,))
    draw = draw_shard if rng.random() < _SHARDS else draw_lump
    rgba = draw(rng, _DRAWN_PX, np.array(cv2.mean(like.rgb, inside)[:3]))
    mask = (rgba[..., 3] >= rgba[..., 3].max() / 2).view(np.uint8)
    outline = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)[:, 0]
    zoom = like.zoom * np.sqrt((inside.sum() + 1) / mask.sum()) * np.exp(rng.normal(0, _SIZE))
    return replace(like, rgb=rgba[..., :3].copy(), outline=outline.astype(float), zoom=zoom, from_camera=False)


def _discoloured(example: Example, rng: np.random.Generator) -> Example:
    gains = np.full(3, rng.uniform(*_BURNT))
    if rng.random() < 0.6:
        tint = rng.normal(size=3)
        tint *= rng.uniform(*_TINTED) / np.linalg.norm(tint - tint.mean())
        gains = np.exp(tint - tint.max())
    return replace(example, rgb=cv2.transform(example.rgb, np.diag(gains)))


def _resized(example: Example, rng: np.random.Generator) -> Example:
    return replace(example, zoom=example.zoom * rng.uniform(*_OTHER_SIZE) ** rng.choice((-1, 1)))
