"""Compares each cell of a picture with the belt.

Brightness and colour are judged apart. A cell's light is its part along the belt's own colour, which shadows, grooves
and glare change. Its tint is what is left over.
"""

import math
from typing import NamedTuple

import numpy as np

from sorter.core.compiled import Mask, Picture, Plane, Planes, Values, kernel
from sorter.vision.background.first_view import LIT
from sorter.vision.background.lighting import BLACK

GREY = 3**0.5
"""The length of one grey level."""
VIVID = 0.25
"""The tangent of a colour's angle from the belt's."""


class Limits(NamedTuple):
    """Bare belt's colour at each cell, as a direction and a length, and how far it strays."""

    direction: Planes
    length: Plane
    slack: Plane
    least: Plane
    most: Plane
    most_tint: Values
    """Squared, for each column."""
    own_colour: Values
    """The squared tint, for each squared unit of light, beyond which a cell cannot be bleached belt."""


class Comparison(NamedTuple):
    """`light` is each cell's against the belt's, and `differing` marks the cells that are no belt. Among those are
    the `tinted` ones, and among these the ones that are `coloured` beyond doubt."""

    light: Plane
    squared_tint: Plane
    differing: Mask
    tinted: Mask
    coloured: Mask
    vivid: Mask


@kernel(checked=False)
def compare_light(
    picture: Picture, by_row: Plane, by_column: Values, limits: Limits, least_tint: float, seen: Comparison
) -> None:
    """The picture is brought to the belt's light by a factor for each row and colour, and one for each column."""
    direction, length, _, least, most, most_tint, own_colour = limits
    light, squared_tint, differing, tinted, coloured, vivid = seen
    rows, columns = light.shape
    along, angles = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for row in range(rows):
        levels, reds, greens, blues = picture[row].ravel(), by_row[row, 0], by_row[row, 1], by_row[row, 2]
        for column in range(columns):
            red = (np.float32(levels[3 * column]) + BLACK) * reds * by_column[column]
            green = (np.float32(levels[3 * column + 1]) + BLACK) * greens * by_column[column]
            blue = (np.float32(levels[3 * column + 2]) + BLACK) * blues * by_column[column]
            part = red * direction[0, row, column] + green * direction[1, row, column]
            part += blue * direction[2, row, column]
            tint = red * red + green * green + blue * blue - part * part
            along[column], squared_tint[row, column], angles[column] = part, tint, tint / (part * part)
        for column in range(columns):
            light[row, column] = along[column] / length[row, column]
            differing[row, column] = 255 * ((along[column] < least[row, column]) | (along[column] > most[row, column]))
        for column in range(columns):
            is_tinted = (squared_tint[row, column] > most_tint[column]) & (angles[column] > np.float32(least_tint))
            tinted[row, column] = 255 * is_tinted
            coloured[row, column] = 255 * (angles[column] > own_colour[column])
            vivid[row, column] = 255 * (angles[column] > np.float32(VIVID**2))


@kernel(checked=False)
def add_tinted(seen: Comparison) -> int:
    """Completes `compare_light`. Returns how many cells differ."""
    differing, tinted, coloured, count = seen.differing.ravel(), seen.tinted.ravel(), seen.coloured.ravel(), np.int32(0)
    for cell in range(len(tinted)):
        coloured[cell] &= tinted[cell]
        differing[cell] |= tinted[cell]
        count = np.int32(count + (differing[cell] & 1))
    return int(count)


@kernel(inner=True)
def departures(seen: Comparison, limits: Limits, contrast: float, row: int, column: int) -> tuple[float, float]:
    """How far a cell is from the belt, as a share of the belt's brightness: in light, and with its tint too.

    The light of a tinted cell is not counted if it is more than the belt's, since that is what film does.
    """
    along, level = seen.light[row, column] * limits.length[row, column], max(limits.length[row, column], GREY * LIT)
    # Beside a rail, any light between the two is the belt's.
    outside = max(along - limits.most[row, column], limits.least[row, column] - along)
    light = max(outside + limits.slack[row, column], 0.0)
    if outside <= 0:
        light = min(light, contrast * level)
    away = math.sqrt(light**2 + max(seen.squared_tint[row, column], 0.0))
    is_film = seen.tinted[row, column] and seen.light[row, column] >= 1
    return 0.0 if is_film else light / level, away / level
