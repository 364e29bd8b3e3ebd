"""Single items with transparent surroundings: cut from photographs, turned, and pasted on a belt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.training.dataset.photos import Scene, Traced
from sorter.vision.stills.outlines import rim_of

_MARGIN_PX = 6
_STANDARD_BELT = 135.0
_SURVEYED = 200
_LEAST_EDGE = 0.3
_LEAST_LOOSE = 0.3  # Of the boxes. Many loose items touch another or the picture's edge.


@dataclass(frozen=True, slots=True)
class Cutout:
    """An RGBA image, tight around one item."""

    rgba: Image
    class_index: int


def cut_out(scene: Scene) -> list[Cutout]:
    """The items that lie whole on a plain background. Those at the image's edge or in a heap are left out."""
    cutouts, usual = [], _usual_colour(scene.image)
    for index, class_index in enumerate(scene.classes):
        rgba = _lift_traced(scene.image, scene.traced, index) if scene.traced else _lift(scene, index, usual)
        if rgba is not None:
            cutouts.append(Cutout(rgba, int(class_index)))
    return cutouts


def lie_loose(scenes: Sequence[Scene]) -> bool:
    """Whether the boxes are around items that lie apart on the background, and not around parts of items."""
    labelled = [scene for scene in scenes if len(scene.classes)]
    loose = []
    for scene in labelled[:: len(labelled) // _SURVEYED + 1]:
        edge, usual = rim_of(scene.image) + 16.0, _usual_colour(scene.image)
        for index in range(min(len(scene.classes), 10)):
            # What surrounds a loose item goes on to the picture's edge. What surrounds a defect ends before it.
            ratio = edge / (_quantile(rim_of(_around(scene, index)[0])) + 16)
            alike = (np.ptp(ratio, axis=1) < 0.15) & (np.abs(np.log(ratio.mean(axis=1))) < 0.35)
            loose.append(alike.mean() > _LEAST_EDGE and _lift(scene, index, usual) is not None)
    return bool(np.mean(loose) > _LEAST_LOOSE)


def standard_gain(belt: Floats, brightest: float = 245) -> float:
    """One line has one lamp: this evens out the exposure of photographs whose background is a middling grey."""
    return float(_STANDARD_BELT / belt.mean()) if 70 < belt.mean() < brightest else 1.0


def _lift_traced(image: Image, traced: Traced, index: int) -> Image | None:
    if not is_whole(traced, index, image):
        return None
    outline = traced.outlines[index]
    left, top, width, height = cv2.boundingRect(outline)
    alpha: Image = np.zeros((height + 2, width + 2), np.uint8)
    cv2.fillPoly(alpha, [outline], (255,), offset=(1 - left, 1 - top))
    # The outermost pixels are part background, which would leave a halo on another belt.
    alpha = cv2.GaussianBlur(cv2.erode(alpha, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))), (3, 3), 0)
    gains = traced.gains * standard_gain(traced.belt)
    rgb = cv2.transform(image[top : top + height, left : left + width], np.diag(gains))
    return trim(np.dstack([rgb, alpha[1:-1, 1:-1]]))


def is_whole(traced: Traced, index: int, image: Image) -> bool:
    return traced.is_lone or not _is_cut(traced.outlines[index], np.array(image.shape[1::-1]))


def _is_cut(outline: Ints, size_px: Ints) -> bool:
    """A picture cropped tight around an item touches it without cutting it."""
    for axis in (0, 1):
        for edge in (0, size_px[axis] - 1):
            along = outline[outline[:, axis] == edge, 1 - axis]
            if len(along) and np.ptp(along) > 0.45 * np.ptp(outline[:, 1 - axis]):
                return True
    return False


def _around(scene: Scene, index: int) -> tuple[Image, int, int]:
    """A box's pixels with a margin, and their left and top."""
    x1, y1, x2, y2 = np.rint(scene.boxes[index]).astype(int)
    left, top = max(x1 - _MARGIN_PX, 0), max(y1 - _MARGIN_PX, 0)
    return scene.image[top : y2 + _MARGIN_PX, left : x2 + _MARGIN_PX], left, top


def _quantile(values: Floats, share: float = 0.5) -> Floats:
    """Along the first axis. numpy's own takes ten times as long on so few values, and is called for every item."""
    place = share * (len(values) - 1)
    low, high = np.sort(values.astype(np.float64), axis=0)[[math.floor(place), math.ceil(place)]]
    between: Floats = low + (high - low) * (place % 1)
    return between


def _usual_colour(image: Image) -> Floats:
    return _quantile(image[::8, ::8].reshape(-1, 3)) + 1


def _tint(ratios: Floats) -> Floats:
    """The range of the last axis, which is too short for numpy to reduce quickly."""
    red, green, blue = ratios.T
    spread: Floats = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return spread.T


def _lift(scene: Scene, index: int, usual: Floats) -> Image | None:
    x1, y1, x2, y2 = np.rint(scene.boxes[index]).astype(int)
    window, left, top = _around(scene, index)
    if min(x2 - x1, y2 - y1) < 8:
        return None
    rim = rim_of(window)
    unlike = _tint((rim + 1.0) / usual) + 0.2 * np.abs((rim / usual).mean(axis=1) - 1)
    belt = np.maximum(_quantile(rim[unlike <= _quantile(unlike)]), 8).astype(np.float32)
    if belt.mean() < 0.6 * usual.mean():  # It lies against the dark corner of a photograph that was turned.
        return None
    ratio = (cv2.GaussianBlur(window, (3, 3), 0) + np.float32(16)) / (belt + 16)
    light, tint = (ratio[..., 0] + ratio[..., 1] + ratio[..., 2]) / 3, _tint(ratio)
    # A shadow is darker than the belt but of the same colour, and shiny items tint the belt a little.
    solid = (tint > max(0.13, 0.3 * float(_quantile(tint.ravel(), 0.9)))) | (light > 1.2) | (light < 0.45)
    solid &= _own_pixels(scene.boxes - (left, top, left, top), index, window)
    mask = cv2.morphologyEx(solid.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return None
    outline = max(outlines, key=cv2.contourArea)
    x, y, width, height = cv2.boundingRect(outline)
    runs_off = min(x, y) == 0 or x + width == window.shape[1] or y + height == window.shape[0]
    if runs_off or width * height < 0.35 * (x2 - x1) * (y2 - y1):
        return None
    if cv2.contourArea(outline) < 0.75 * cv2.contourArea(cv2.convexHull(outline)):
        return None
    alpha = np.zeros(window.shape[:2], np.uint8)
    cv2.drawContours(alpha, [outline], -1, (255,), cv2.FILLED)
    rgba = np.dstack([cv2.convertScaleAbs(window, alpha=standard_gain(belt, 215)), cv2.GaussianBlur(alpha, (3, 3), 0)])
    return trim(rgba)


def _own_pixels(boxes: Floats, index: int, window: Image) -> Image:
    """Parts an item from those that it touches, by which box each pixel is deepest in."""
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    near = (np.abs(centres - centres[index]) < halves + halves[index] + _MARGIN_PX).all(axis=1)
    if np.count_nonzero(near) == 1:
        return np.ones(window.shape[:2], bool)
    rows, columns = np.arange(window.shape[0])[:, None] + 0.5, np.arange(window.shape[1]) + 0.5
    depths = [
        np.abs((columns - x) / half_width) ** 3 + np.abs((rows - y) / half_height) ** 3
        for x, y, half_width, half_height in np.hstack([centres, halves])[near]
    ]
    own: Image = np.argmin(depths, axis=0) == np.count_nonzero(near[:index])
    return own


def trim(rgba: Image) -> Image:
    x, y, width, height = cv2.boundingRect((rgba[..., 3] > 16).astype(np.uint8))
    return np.ascontiguousarray(rgba[y : y + max(height, 1), x : x + max(width, 1)])


def turn(rgba: Image, angle: float, stretch: Floats | None = None) -> Image:
    """Rotates by `angle` radians, after the 2×2 map `stretch` if one is given."""
    matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    if stretch is not None:
        matrix = matrix @ stretch
    size = np.array(rgba.shape[1::-1])
    turned = np.ceil(np.abs(matrix) @ size).astype(int) + 2
    affine = np.column_stack([matrix, (turned - matrix @ size) / 2])
    return trim(cv2.warpAffine(rgba, affine, (int(turned[0]), int(turned[1]))))


def paste(image: Image, rgba: Image, left: int, top: int) -> None:
    """Blends the part of `rgba` that falls inside `image`."""
    under = image[max(top, 0) : max(top + rgba.shape[0], 0), max(left, 0) : max(left + rgba.shape[1], 0)]
    if under.size:
        over = rgba[max(-top, 0) :, max(-left, 0) :][: under.shape[0], : under.shape[1]]
        alpha = over[..., 3] * np.float32(1 / 255)
        under[:] = cv2.blendLinear(cv2.cvtColor(over, cv2.COLOR_RGBA2RGB), under, alpha, 1 - alpha)
