"""Parts of photographs, mirrored, turned and moved, with the boxes that stay in view."""

from collections.abc import Callable

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.engine.fit import PAD_GREY
from sorter.training.dataset.photos import Scene
from sorter.training.dataset.texture import rotation

_FURTHEST_OUT = 0.7  # An item cut by a window keeps its label until its centre is this many radii outside.
_PAD = (PAD_GREY,) * 3


def random_stretch(rng: np.random.Generator, strength: float = 1) -> Floats:
    """A random mirror, scale and slight distortion."""
    stretch: Floats = (np.eye(2) + rng.normal(0, 0.04 * strength, (2, 2))) * np.exp(rng.normal(0, 0.045 * strength))
    stretch[0] *= 1 if rng.random() < 0.5 else -1
    return stretch


def random_turn(rng: np.random.Generator, wobble: float, strength: float = 1) -> Floats:
    """A stretch, and quarter turns give or take `wobble` radians. A drawn box fits only near those."""
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, wobble)
    return rotation(angle) @ random_stretch(rng, strength)


def crop(scene: Scene, point: Floats, size: int, rng: np.random.Generator) -> Scene:
    """As much of a photograph as fits around `point`, often up to its edge, mirrored but not resampled."""
    furthest = np.maximum(np.array(scene.image.shape[1::-1]) - size, 0)
    left, top = (point - rng.uniform(0.1, 0.9, 2) * size).astype(int).clip(0, furthest)
    part = scene.image[top : top + size, left : left + size]
    image = cv2.copyMakeBorder(part, 0, size - len(part), 0, size - part.shape[1], cv2.BORDER_CONSTANT, value=_PAD)
    boxes = (scene.boxes - (left, top, left, top)).clip(0, size)
    visible = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 4
    for _ in range(rng.integers(4)):
        image, boxes = np.rot90(image), boxes[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, size, 0, size)
    if rng.random() < 0.5:
        image, boxes = image.transpose(1, 0, 2), boxes[:, [1, 0, 3, 2]]
    return Scene(np.ascontiguousarray(image), boxes[visible], scene.classes[visible])


def window(scene: Scene, label: int, matrix: Floats, margins: Floats, room: tuple[int, int]) -> Scene:
    """One item after the 2×2 map `matrix`, with `margins` before and after it in x and y, cut to fit the `room`."""
    centres, halves = _mapped(scene, matrix)
    size = np.minimum(np.maximum(2 * halves[label] + margins.sum(axis=0) + 2, 2), room).astype(int)
    origin = centres[label] - halves[label] - margins[0]
    affine = np.column_stack([matrix, -origin])
    image = cv2.warpAffine(scene.image, affine, (int(size[0]), int(size[1])), borderValue=_PAD)
    return _with_boxes(image, centres - origin, halves, scene.classes)


def with_clump(scene: Scene, label: int) -> Scene:
    """Adds a last box of no class, around the item `label` and those that touch it, or touch those in turn."""
    boxes = scene.boxes
    shared_px = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(boxes[:, None, :2], boxes[:, :2])
    touching = shared_px.min(axis=2) > 0
    members = touching[label]
    for _ in range(2):
        members = touching[members].any(axis=0)
    clump = np.concatenate([boxes[members, :2].min(axis=0), boxes[members, 2:].max(axis=0)])
    return Scene(scene.image, np.vstack([boxes, clump]), np.append(scene.classes, -1))


def tile(scene: Scene, label: int, matrix: Floats, size_px: int, place: Floats, beyond: Floats) -> Scene:
    """A square with one item, whose `place` in the spare room is 0 to 1 in x and y. Past the photograph it has the
    colour `beyond`. Fine texture is kept: a quarter turn is not resampled, and another turn is bicubic."""
    centres, halves = _mapped(scene, matrix)
    origin = np.rint(centres[label] - halves[label] - place * (size_px - 2 * halves[label]))
    flags = cv2.INTER_NEAREST if np.allclose(matrix, np.rint(matrix)) else cv2.INTER_CUBIC
    affine = np.column_stack([matrix, -origin])
    image = cv2.warpAffine(scene.image, affine, (size_px, size_px), flags=flags, borderValue=beyond.tolist())
    return _with_boxes(image, centres - origin, halves, scene.classes)


def _mapped(scene: Scene, matrix: Floats) -> tuple[Floats, Floats]:
    """The centres and half sizes of the boxes."""
    if scene.traced:
        outlines = scene.traced.outlines
        points, starts = np.concatenate(outlines) @ matrix.T, np.cumsum([0, *map(len, outlines[:-1])])
        first, last = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts) + 1
        return (first + last) / 2, (last - first) / 2
    # Items are round rather than square, so a turned box is that of the ellipse inside it.
    halves = np.sqrt(((scene.boxes[:, 2:] - scene.boxes[:, :2]) / 2) ** 2 @ (matrix**2).T)
    return (scene.boxes[:, :2] + scene.boxes[:, 2:]) / 2 @ matrix.T, halves


def _with_boxes(image: Image, centres: Floats, halves: Floats, classes: Ints) -> Scene:
    size = image.shape[1::-1]
    low, high = (centres - halves).clip(0, size), (centres + halves).clip(0, size)
    outside = (centres - centres.clip(0, size)) / halves
    visible = (np.linalg.norm(outside, axis=1) < _FURTHEST_OUT) & ((high - low).min(axis=1) > 4)
    return Scene(image, np.hstack([low, high])[visible], classes[visible])


def shelves(image: Image, next_window: Callable[[tuple[int, int]], Scene]) -> Scene:
    """Covers `image` with windows, edge to edge, as the line packs its patches. Each is told the room that is left."""
    boxes, classes = [], []
    top, size = 0, len(image)
    while top < size:
        left, shelf = 0, 0
        while left < size:
            part = next_window((size - left, size - top))
            height, width = part.image.shape[:2]
            image[top : top + height, left : left + width] = part.image
            boxes.append(part.boxes + np.array((left, top, left, top)))
            classes.append(part.classes)
            left, shelf = left + width, max(shelf, height)
        top += shelf
    return Scene(image, np.concatenate(boxes), np.concatenate(classes))
