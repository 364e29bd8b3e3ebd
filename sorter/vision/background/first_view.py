"""The empty belt, worked out from one picture that may have product in it.

It is refused if too little bare belt shows, or if either of two wide surfaces could be the belt. A stored view lets a
line start that full.
"""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.core.images import Floats, Image, Ints

LIT = 60
"""Below this grey level, contrast is measured against it and not against the belt."""

_NOISE_DEVIATIONS = 4.5
_LIKE_BELT = 0.25  # Of its brightness.
_LEAST_BELT = 0.15  # Of a column, to measure it by.
_EVEN, _EVEN_AT_THE_SIDE = 0.85, 0.6
_GROWING_STEPS, _GROWING_CELLS = 16, 2.5


class FirstView(NamedTuple):
    empty: Floats
    bare: Ints
    """True where the picture shows it."""


def roughness(picture: Image) -> float:
    """The deviation of the belt's texture and noise, in grey levels. The smoothest part counts, as product is rough."""
    grey = picture.mean(axis=2, dtype=np.float32)
    bends = (grey[2 * lag :] + grey[: -2 * lag] - 2 * grey[lag:-lag] for lag in (1, 2, 3) if 2 * lag < len(grey))
    return max(float(np.quantile(np.abs(each), 0.2)) for each in bends) / 0.62  # That quantile, for noise of 1.


def first_view(picture: Image, contrast: float, texture: float) -> FirstView:
    """A smooth surface, times what runs evenly along the whole view. Neither has room for an item's shape.

    `texture` is the belt's roughness, if it has any.
    """
    seen, surface = picture.astype(np.float32), fit_surface(picture) + 1
    tolerance = np.maximum(1.5 * contrast * np.maximum(surface.max(axis=2), LIT), _NOISE_DEVIATIONS * texture)
    empty = striped = (surface * _column_shades(seen, surface, tolerance)).astype(np.float32)
    # Glare and shading are grown into step by step, which stops at any sharp edge.
    reach = _GROWING_CELLS * (3 if texture else 1)
    for _ in range(_GROWING_STEPS):
        bare = (_apart(seen, empty) < tolerance).astype(np.float32)
        sums, weights = (cv2.GaussianBlur(each, (0, 0), reach) for each in ((seen - striped) * bare[..., None], bare))
        empty = striped + sums / (weights[..., None] + 0.02)
    return FirstView(empty.clip(0, 255), _apart(seen, empty) < tolerance)


def _apart(a: Floats, b: Floats) -> Floats:
    red, green, blue = np.abs(a - b).transpose(2, 0, 1)
    apart: Floats = np.maximum(np.maximum(red, green), blue)
    return apart


def _column_shades(seen: Floats, surface: Floats, tolerance: Floats) -> Floats:
    """Each column's colour against the surface: that of its grooves, or of a rail. A row of items is less even."""
    ratios = seen / surface
    shades = np.median(ratios, axis=0)
    evenness = (_apart(seen, surface * shades) < tolerance * np.maximum(shades.max(axis=1), 1)).mean(axis=0)
    like_belt = _apart(seen, surface) < np.maximum(_LIKE_BELT * np.maximum(surface.max(axis=2), LIT), tolerance)
    is_belt = like_belt.mean(axis=0) > 0.5
    measured = np.zeros(len(shades), bool)
    for first, end in runs(~is_belt):
        at_the_side = first == 0 or end == len(shades)
        measured[first:end] = evenness[first:end].mean() > (_EVEN_AT_THE_SIDE if at_the_side else _EVEN)
    measured &= evenness > _EVEN_AT_THE_SIDE
    for column in np.flatnonzero(~measured & (like_belt.mean(axis=0) > _LEAST_BELT)):
        shades[column] = np.median(ratios[like_belt[:, column], column], axis=0)
        measured[column] = True
    if not measured.any():
        return np.ones_like(shades)
    columns = np.arange(len(shades))
    return np.column_stack([np.interp(columns, columns[measured], each) for each in shades[measured].T])


def runs(flags: Ints) -> list[list[int]]:
    """The first index and the end of each run of true values."""
    edges: list[list[int]] = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
    return edges


def fit_surface(picture: Image) -> Floats:
    """A polynomial through the commonest colour."""
    rows, columns = (np.linspace(-1, 1, size, dtype=np.float32) for size in picture.shape[:2])
    powers = [(n - k, k) for n in range(5) for k in range(n + 1)]
    terms = np.stack([np.outer(rows[::3] ** i, columns[::3] ** j).ravel() for i, j in powers], axis=1)
    colours = picture[::3, ::3].reshape(-1, 3).astype(np.float32)
    guesses = colours[:: max(len(colours) // 40, 1)]
    closeness = np.quantile(np.abs(colours[::5, None] - guesses).max(axis=2), 0.3, axis=0)
    residue = colours - guesses[closeness.argmin()]
    for count in (1, 3, 6, 6, 6, 6, 15, 15):
        errors = np.abs(residue).max(axis=1)
        bare = errors <= max(3 * np.quantile(errors, 0.3), 2)
        weights = np.linalg.lstsq(terms[bare, :count], colours[bare], rcond=1e-3)[0]
        residue = colours - terms[:, :count] @ weights
    along, across = np.stack([rows**i for i, _ in powers]), np.stack([columns**j for _, j in powers])
    surface = (along.T @ (across[..., None] * weights[:, None]).reshape(len(powers), -1)).reshape(picture.shape)
    # A polynomial goes astray where it had nothing to fit.
    fitted: Floats = surface.clip(colours[bare].min(axis=0), colours[bare].max(axis=0))
    return fitted
