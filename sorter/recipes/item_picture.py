"""A recent item's picture, on which colours are measured, lit up and picked by the line's own colour meter."""

from collections.abc import Iterable, Sequence
from statistics import median
from typing import get_args

import cv2
import numpy as np

from sorter.core.colours import ColourArea, ColourKey, ColourRange
from sorter.core.errors import InputError
from sorter.core.images import Image
from sorter.recording.recent.entries import CYAN, RawPatch
from sorter.vision.outlines.colour import ColourMeter, Viewing, distances, table_of, to_lab

_FINGER = 0.06  # Its radius, as a share of the picture's longer side.
_OF_THE_WAY = 0.6
_LEAST_TOLERANCE = 4


class ItemPicture:
    """Of a patch that has an `outline`."""

    def __init__(self, patch: RawPatch) -> None:
        self._format, self._raw = patch.as_array()
        self._outline_px = patch.outline_px()
        self._meter = ColourMeter(self._format, Viewing(*patch.viewing))

    def areas(self, colours: Sequence[ColourRange]) -> tuple[ColourArea, ...]:
        self._meter.look_for(colours)
        return self._meter.measure(self._raw, self._outline_px)

    def lit_png(self, colours: Sequence[ColourRange]) -> bytes:
        rgb, surface = self._format.as_rgb(self._raw), self._meter.surface(self._raw, self._outline_px)
        for colour in colours:
            if surface:
                rgb[surface.window][self._meter.matching(surface, table_of(colour)) > 0] = CYAN
        return cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes()

    def colour_at(self, x_share: float, y_share: float) -> str:
        """A finger is wider than a spot, so this is the colour under it that is least like the rest of the item."""
        height, width = self._raw.shape[:2]
        under = np.zeros((height, width), np.uint8)
        centre, radius_px = (round(x_share * width), round(y_share * height)), round(_FINGER * max(height, width))
        touched = self.pixels(cv2.circle(under, centre, radius_px, (255,), cv2.FILLED))
        if not len(touched):
            raise InputError("That is the background, a glint or the item's rim, which never count. Touch the item.")
        usual = to_lab(np.median(self.pixels(), axis=0))
        return f"#{touched[np.square(to_lab(touched) - usual).sum(axis=1).argmax()].tobytes().hex()}"

    def pixels(self, within: Image | None = None) -> Image:
        """[pixels, 3]: those that count, a little smoothed."""
        surface = self._meter.surface(self._raw, self._outline_px)
        if not surface:
            return np.zeros((0, 3), np.uint8)
        counted = surface.inside & (255 if within is None else within[surface.window])
        self._meter.remove_glints(surface, counted)
        smooth: Image = cv2.blur(surface.rgb, (3, 3))[counted > 0]
        return smooth


def first_tolerances(rgb: str, pictures: Iterable[ItemPicture]) -> dict[ColourKey, int]:
    """For each kind of rule: a part of the way to the nearest colour on a usual item, as most items are good."""
    labs = [to_lab(pixels) for picture in pictures if len(pixels := picture.pixels())]
    tolerances = {}
    for key in get_args(ColourKey):
        nearest = [float(distances(lab, ColourRange(key, rgb, 0)).min()) for lab in labs]
        tolerances[key] = min(max(round(_OF_THE_WAY * median(nearest or [0])), _LEAST_TOLERANCE), 100)
    return tolerances
