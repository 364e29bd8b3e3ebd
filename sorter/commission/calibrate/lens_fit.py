"""Finds the lens under which a board keeps its shape and size while it rides through the view."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sorter.config.camera import LensConfig
from sorter.core.images import Floats
from sorter.vision.calibration_target import Corners
from sorter.vision.lens import Flattener

Pass = Sequence[Corners]
"""The frames of one pass of the board, in which it only shifts."""

# How large each term is likely to be. That settles those which the board cannot, such as a true lens's axis.
_LIKELY = np.array([0.3, 0.03, 0.03, 0.03, 0.05, 0.05])
_CORNER_ERROR_PX = 1.0  # Far above their scatter, since paper that is not flat moves neighbours alike.
_ROUNDS = 8
_STRAY = 5.0  # Times the median miss.


class LensFit(NamedTuple):
    lens: LensConfig
    """With no skew, which only motion shows."""
    mm_per_px: float
    miss_px: float
    """The root mean square."""
    places_px: list[Floats]
    """For each pass, where the same point of the board is in each frame, in the flat view."""


def fit_lens(passes: Sequence[Pass], size_px: list[int]) -> LensFit:
    """By Gauss-Newton steps, and again without the corners that strayed."""
    terms = _descend(np.zeros(len(_LIKELY)), passes, size_px)
    lens = _lens(terms, size_px)
    misses = [[np.hypot(*each.T) for each in _place(lens, frames).misses_px] for frames in passes]
    usual_px = float(np.median(np.concatenate([each for frames in misses for each in frames])))
    limit_px = max(_STRAY * usual_px, 0.5)
    passes = [
        [_without(corners, miss > max(limit_px, np.median(miss))) for corners, miss in zip(*pair, strict=True)]
        for pair in zip(passes, misses, strict=True)
    ]
    lens = _lens(_descend(terms, passes, size_px), size_px)
    placed = [_place(lens, frames) for frames in passes]
    misses_px = np.vstack([miss for each in placed for miss in each.misses_px])
    miss_px = math.sqrt(np.square(misses_px).sum(axis=1).mean())
    mm_per_px = float(np.mean([each.mm_per_px for each in placed]))
    return LensFit(lens, mm_per_px, miss_px, [each.places_px for each in placed])


def _without(corners: Corners, strays: Floats) -> Corners:
    return Corners(corners.image_px[~strays], corners.board_mm[~strays])


def _lens(terms: Floats, size_px: list[int]) -> LensConfig:
    distortion, off_centre, tilt = terms.reshape(3, 2)
    off_centre_px = off_centre * math.hypot(*size_px) / 2
    return LensConfig.model_construct(
        size_px=size_px, distortion=distortion.tolist(), off_centre_px=off_centre_px.tolist(), tilt=tilt.tolist()
    )


def _descend(terms: Floats, passes: Sequence[Pass], size_px: list[int]) -> Floats:
    def errors(terms: Floats) -> Floats:
        misses = [each.ravel() for board_pass in passes for each in _place(_lens(terms, size_px), board_pass).misses_px]
        return np.concatenate([*misses, _CORNER_ERROR_PX * terms / _LIKELY])

    for _ in range(_ROUNDS):
        here = errors(terms)
        slopes = np.column_stack([(errors(terms + step) - here) / 1e-6 for step in 1e-6 * np.eye(len(terms))])
        terms = terms - np.linalg.lstsq(slopes, here, rcond=None)[0]
    return terms


class _Placed(NamedTuple):
    mm_per_px: float
    places_px: Floats
    misses_px: list[Floats]


def _place(lens: LensConfig, board_pass: Pass) -> _Placed:
    """The board may be turned, mirrored, or stretched one way by its printer."""
    flattener = Flattener(lens)
    flat, board = [flattener.flatten(each.image_px) for each in board_pass], [each.board_mm for each in board_pass]
    flat_about, board_about = ([each - each.mean(axis=0) for each in frames] for frames in (flat, board))
    to_board = np.linalg.lstsq(np.vstack(flat_about), np.vstack(board_about), rcond=None)[0]
    to_flat, mm_per_px = np.linalg.inv(to_board), math.sqrt(abs(np.linalg.det(to_board)))
    places_px = np.array([(seen - true @ to_flat).mean(axis=0) for seen, true in zip(flat, board, strict=True)])
    misses_px = [seen - true @ to_flat for seen, true in zip(flat_about, board_about, strict=True)]
    return _Placed(mm_per_px, places_px, misses_px)
