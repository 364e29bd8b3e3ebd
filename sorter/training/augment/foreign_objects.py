"""Objects that belong to no class. Training shows them unlabelled, so the model learns not to name them.

A model that has only ever seen product calls a stone product. The line rejects whatever lies on the belt
without a name, so staying silent about a foreign object is what removes it. Most have about the product's colour and
size, since any other is soon learned.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from sorter.core.errors import InputError
from sorter.core.images import Floats, Image
from sorter.training.dataset.cutouts import Cutout, cut_out, trim
from sorter.training.dataset.effects import add_glint
from sorter.training.dataset.formats import open_dataset
from sorter.training.dataset.texture import blend, dome, fill_outline, mottle, with_alpha

_LIKE_PRODUCT = 14.0  # Distance in CIELAB's a and b within which a thing of the product's shape could be a real item.
_OVAL = 0.985  # The median `_ovalness` from which a product has the shape of a drawn fruit.
_KINDS = {"recoloured": 0.25, "shard": 0.33, "fruit": 0.3, "lump": 0.12}
_PHOTOGRAPHED_SHARE = 0.35
_MOST_PHOTOGRAPHS = 600  # Of each data set.
_LARGEST = 1.35  # A photographed object's length, over that of the usual item.
_TINTED_SHARE = 0.6  # Of the photographed ones: those that are given one of the product's colours.
_GLOSSY_SHARE = 0.2  # Of the shards.
_BORROWED_SHARE = 0.6  # Of the fruit: those with a real item's surface.


def read_foreign_objects(path: Path, usual_px: float) -> list[Image]:
    """The items of a data set's train split, whatever their classes, each at about the product's size."""
    photos = open_dataset(path, one_class=True).photos("train")
    cutouts = (each for photo in photos[:: len(photos) // _MOST_PHOTOGRAPHS + 1] for each in cut_out(photo.load()))
    if objects := [_resized(each.rgba, _LARGEST * usual_px) for each in cutouts]:
        return objects
    raise InputError(f"{path}: no foreign object can be cut out. Photograph them whole and apart, on a plain ground.")


class ForeignObjects:
    def __init__(
        self, cutouts: list[Cutout], usual_px: float, rng: np.random.Generator, photographed: Sequence[Image] = ()
    ) -> None:
        self._usual_px, self._rng, self._photographed = usual_px, rng, photographed
        self._samples = [cutouts[index].rgba for index in rng.permutation(len(cutouts))[:400]]
        self._tints = _tints(np.array([_mean_colour(rgba) for rgba in self._samples]))
        is_oval = np.median([_ovalness(rgba) for rgba in self._samples]) > _OVAL
        self._shaped_like_product = {"recoloured", "fruit", "tinted"} if is_oval else {"recoloured"}

    def draw(self) -> Image:
        rng = self._rng
        while True:
            kind = rng.choice(list(_KINDS), p=list(_KINDS.values()))
            if self._photographed and rng.random() < _PHOTOGRAPHED_SHARE:
                kind = "tinted" if rng.random() < _TINTED_SHARE else "photographed"
            rgba = self._of_kind(kind)
            if kind not in self._shaped_like_product or self._has_another_colour(rgba):
                return rgba

    def _of_kind(self, kind: str) -> Image:
        rng = self._rng
        item = self._samples[rng.integers(len(self._samples))]
        if kind == "recoloured":
            return _recoloured(rng, item)
        like = _a_colour_of(rng, self._samples[rng.integers(len(self._samples))])
        if kind in ("photographed", "tinted"):
            rgba = self._photographed[int(rng.integers(len(self._photographed)))]
            rgba = _resized(rgba, self._usual_px * rng.uniform(0.6, _LARGEST), rng.uniform(0.6, 1.3))
            return _tinted(rng, rgba, like) if kind == "tinted" else rgba
        rgba = {"shard": draw_shard, "fruit": _fruit, "lump": draw_lump}[kind](rng, self._usual_px, like)
        if kind == "fruit" and rng.random() < _BORROWED_SHARE:
            rgba = _with_surface(rng, rgba, item)
        # Photographs of the product are seldom as sharp as a drawing, and sharpness must not tell the two apart.
        return cv2.GaussianBlur(rgba, (0, 0), rng.uniform(0.1, 0.9))

    def _has_another_colour(self, rgba: Image) -> bool:
        apart = np.linalg.norm(self._tints - _tints(_mean_colour(rgba)[None]), axis=1)
        return bool(np.quantile(apart, 0.01) > _LIKE_PRODUCT)


def _ovalness(rgba: Image) -> float:
    """Its area over that of the ellipse with the same moments, which is 1 for an ellipse and less for all else."""
    moments = cv2.moments(rgba[..., 3], binaryImage=True)
    spread = max(moments["mu20"] * moments["mu02"] - moments["mu11"] ** 2, 1) ** 0.5
    return float(moments["m00"] ** 2 / (4 * np.pi * spread))


def _mean_colour(rgba: Image) -> Floats:
    return np.array(cv2.mean(rgba, (rgba[..., 3] > 127).astype(np.uint8))[:3])


def _a_colour_of(rng: np.random.Generator, rgba: Image) -> Floats:
    """The most vivid of a few places. An item's mean colour is duller than most of it is."""
    pixels = rgba[rgba[..., 3] == rgba[..., 3].max()][:, :3]
    chosen = pixels[rng.integers(len(pixels), size=3)].astype(np.float64)
    colour: Floats = chosen[np.ptp(chosen, axis=1).argmax()]
    return colour


def _tints(colours: Floats) -> Floats:
    return cv2.cvtColor(colours[None].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0, :, 1:]


def _recoloured(rng: np.random.Generator, rgba: Image) -> Image:
    """A real item's shape and surface in another colour: another seed."""
    hsv = cv2.cvtColor(rgba[..., :3], cv2.COLOR_RGB2HSV).astype(np.float32)
    hsv[..., 0] = (hsv[..., 0] + rng.choice([rng.uniform(0, 180), rng.normal(0, 11)], p=[0.25, 0.75])) % 180
    hsv[..., 1:] *= rng.uniform((0, 0.25), (1.1, 1.1))
    return with_alpha(cv2.cvtColor(hsv.clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2RGB), rgba[..., 3])


def _resized(rgba: Image, length_px: float, narrowness: float = 1) -> Image:
    """A `narrowness` of 1 keeps its shape, and one of 0 makes its box a square."""
    shares = np.array(rgba.shape[1::-1]) / max(rgba.shape[:2])
    width, height = np.maximum(np.rint(length_px * shares**narrowness), 4).astype(int).tolist()
    return cv2.resize(rgba, (width, height), interpolation=cv2.INTER_AREA)


def _tinted(rng: np.random.Generator, rgba: Image, like: Floats) -> Image:
    """It keeps its shape, and its light and shade."""
    colour = _varied(rng, like * rng.uniform(0.65, 1.05), 1.4)
    ratios = ((rgba[..., :3] + np.float32(10)) / (_mean_colour(rgba) + 10)) ** rng.uniform(0.6, 1.5)
    return with_alpha(ratios * colour, rgba[..., 3])


def _with_surface(rng: np.random.Generator, rgba: Image, item: Image) -> Image:
    """Adds the light and shade of a real item. Otherwise the model would take whatever is not drawn for product."""
    mean = _mean_colour(item) + 10
    ratios = blend(mean, item[..., :3] + np.float32(10), item[..., 3] / 255) / mean
    ratios = cv2.resize(ratios, rgba.shape[1::-1]) ** rng.uniform(0.5, 1.3)
    grey = np.full(rgba.shape[:2], rng.random() ** 2)
    return with_alpha(rgba[..., :3] * blend(ratios, ratios.mean(axis=2, keepdims=True), grey), rgba[..., 3])


def draw_shard(rng: np.random.Generator, usual_px: float, like: Floats) -> Image:
    """Flat plastic, with no grain."""
    mask = _outline(rng, usual_px * rng.uniform(0.4, 1.3), angular=rng.random() < 0.9, narrowest=0.2)
    colour = _varied(rng, like, 0.7) if rng.random() < 0.85 else rng.uniform(0, 255, 3)
    light = 1 + _slope(rng, len(mask)) * rng.uniform(0, 0.12) + mottle(rng, len(mask), len(mask), 2 * len(mask)) * 0.03
    rgba = trim(with_alpha(light[..., None] * colour, mask))
    if rng.random() < _GLOSSY_SHARE:
        x, y = rng.uniform(0.25, 0.75, 2) * rgba.shape[1::-1]
        add_glint(rgba, x, y, *usual_px * rng.uniform(0.06, 0.25, 2))
    return rgba


def draw_lump(rng: np.random.Generator, usual_px: float, like: Floats) -> Image:
    """A stone, a clod or a pellet."""
    mask = _outline(rng, usual_px * rng.uniform(0.45, 1.6), angular=rng.random() < 0.4, narrowest=0.39)
    kind = rng.random()
    if kind < 0.5:
        colour = like * rng.uniform(0.8, 1.25) + rng.normal(0, 16, 3)
    elif kind < 0.78:  # Grey to brown or olive.
        colour = rng.uniform(20, 240) * (1 - rng.random() * np.array([0, rng.uniform(-0.1, 0.35), 0.5]))
    else:
        colour = rng.uniform(0, 255, 3)
    light = 1 + mottle(rng, len(mask), len(mask), 2 * len(mask)) * 0.05
    if rng.random() < 0.6:
        light += (dome(mask) - 0.8) * rng.uniform(0, 0.7)
    return trim(with_alpha((light + _grain(rng, len(mask), 0.16))[..., None] * colour, mask))


def _fruit(rng: np.random.Generator, usual_px: float, like: Floats) -> Image:
    """A berry, a pulse or a nut: round or oval, lit from one side, and often of two colours or blemished."""
    narrowest = rng.choice([0.85, 0.45], p=[0.65, 0.35])
    waviness = rng.choice([0.5, 1.5], p=[0.6, 0.4])
    mask = _outline(rng, usual_px * rng.uniform(0.55, 1.3), angular=False, narrowest=narrowest, waviness=waviness)
    size, height = len(mask), dome(mask)
    like = _varied(rng, like * rng.uniform(0.65, 1.05), 1.4)
    colours = np.full((size, size, 3), like, np.float32)
    if rng.random() < 0.7:
        patches = mottle(rng, size, size, size * rng.uniform(0.1, 0.5)) * rng.uniform(0, 0.35)
        share = rng.uniform(0, 0.8) + _slope(rng, size) * rng.uniform(0, 1.2) + patches
        colours = blend(colours, _varied(rng, like, 2), share)
    if rng.random() < 0.4:
        spots = mottle(rng, size, size, size * rng.uniform(0.08, 0.4)) - rng.uniform(0.4, 1.6)
        brown = np.array([1, rng.uniform(0.65, 0.9), rng.uniform(0.3, 0.6)]) * rng.uniform(30, 170)
        colours = blend(colours, brown, spots * rng.uniform(0.4, 2))
    shade = np.tanh(_slope(rng, size) * rng.uniform(1, 3.5) + rng.uniform(0, 1)) * rng.uniform(0, 0.85) ** 2
    light = 1 + (height - 0.85) * rng.uniform(0, 0.8) + shade - shade.mean() + _grain(rng, size, 0.06)
    return trim(with_alpha(colours * light[..., None], mask))


def _outline(rng: np.random.Generator, size_px: float, angular: bool, narrowest: float, waviness: float = 1.5) -> Image:
    if angular:
        corners = rng.integers(3, 8)
        angles = np.sort((np.arange(corners) + rng.random(corners) * 0.8) / corners)
        radii = rng.uniform(0.7, 1, corners)
    else:
        angles = np.linspace(0, 1, 48, endpoint=False)
        waves = [rng.normal(0, 0.14 / n) * np.cos(2 * np.pi * (n * angles + rng.random())) for n in range(2, 8)]
        radii = 1 + np.sum(waves, axis=0) * rng.uniform(0, waviness)
    points = np.column_stack([np.cos(2 * np.pi * angles), np.sin(2 * np.pi * angles)]) * radii[:, None]
    width = rng.uniform(narrowest**2, 1) ** 0.5
    return fill_outline(points / np.abs(points).max() * (1, width), int(max(size_px, 12)))


def _varied(rng: np.random.Generator, colour: Floats, spread: float) -> Floats:
    hue, saturation, value = cv2.cvtColor(colour[None, None].astype(np.float32), cv2.COLOR_RGB2HSV)[0, 0]
    hue = (hue + rng.normal(0, 7 * spread)) % 360
    saturation = np.clip(saturation + rng.normal(0, 0.14 * spread), 0, 1)
    value = min(value * np.exp(rng.normal(0.04, 0.14 * spread)), 255)
    varied: Floats = cv2.cvtColor(np.array([[[hue, saturation, value]]], np.float32), cv2.COLOR_HSV2RGB)[0, 0]
    return varied


def _slope(rng: np.random.Generator, size_px: int) -> Floats:
    """From -1 on one side to 1 on the other."""
    steps, angle = np.linspace(-1, 1, size_px, dtype=np.float32), rng.uniform(0, 2 * np.pi)
    plane: Floats = steps * np.cos(angle) + steps[:, None] * np.sin(angle)
    return plane


def _grain(rng: np.random.Generator, size_px: int, most: float) -> Floats:
    light = np.zeros((size_px, size_px), np.float32)
    for grain_px in (1, 3, 9):
        if rng.random() < 0.5:
            light += mottle(rng, size_px, size_px, grain_px) * rng.uniform(0, most)
    return light
