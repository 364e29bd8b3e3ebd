"""The fitted part of a taught model: which class an item is nearest to, and how unlike the taught items it is.

Each answer becomes a risk, which is 0 for the usual good item and 1 where good items end. The scales come from items
that were held out of the fit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sorter.core.images import Floats, Ints
from sorter.training.teach.description import Description

_TEXTURE_AXES = 96
_KERNEL_WEIGHTS = (0.68, 0.14, 0.13, 0.05)  # Of texture, shape, colour and spots.
_RELEVANCE = 0.7
_JOINT = 1.5  # The weight of all four together.
_KERNEL_GAMMA, _RIDGE = 1.5, 1.0
_SHRINKAGE = 0.1
_NOISE = 0.008  # No number is surer than this from one camera to another, however alike the examples are.
_FOLDS = 10
_USUAL_END, _STRANGE_END = 0.98, 0.99  # The share of good items that have a risk under 1.
_LONGEST_TAIL = 2.0
_LEAST_REACH = 0.8  # In logarithms of a squared distance.
_FENCE = np.array([0.9, 0.9, 0.3, 0.9], np.float32)
"""More reach for texture, shape and spots where rejects were taught, as the classes judge those better. Colour gets
little, or product that is burnt or green would pass."""


class Projection(NamedTuple):
    """(x - centre) @ matrix."""

    centre: Floats
    matrix: Floats

    def __call__(self, rows: Floats) -> Floats:
        projected: Floats = (rows - self.centre) @ self.matrix
        return projected


class Scale(NamedTuple):
    """(x - zero) / unit."""

    zero: Floats
    unit: Floats

    def __call__(self, values: Floats) -> Floats:
        scaled: Floats = (values - self.zero) / self.unit
        return scaled


class KernelPart(NamedTuple):
    """It adds weight / (1 + squared distance) for each centre."""

    projection: Projection
    centres: Floats
    weight: float

    @property
    def joint_weight(self) -> float:
        """One more term is for all parts at once. Its reciprocal sums theirs, each times this."""
        return self.weight**2 / _JOINT

    @property
    def factors(self) -> Floats:
        """That term's reciprocal is (point, its squared length) @ `factors` + `offsets`."""
        factors: Floats = np.vstack([-2 * self.centres.T, np.ones(len(self.centres), np.float32)]) / self.weight
        return factors

    @property
    def offsets(self) -> Floats:
        offsets: Floats = (1 + np.square(self.centres).sum(axis=1)) / self.weight
        return offsets


@dataclass(frozen=True)
class ClassHead:
    """Kernel ridge regression. Its kernel has a term each for texture, shape, colour and spots, so that a change of
    light, which makes the colour new, leaves the others their say."""

    parts: list[KernelPart]
    coefficients: Floats
    """[centres, classes]."""
    risk: Scale
    """Of the sum of the good classes' outputs."""


@dataclass(frozen=True)
class UnfamiliarCheck:
    """Mahalanobis distances in texture, shape, colour and spots. The one that is most out of the ordinary counts."""

    whitenings: list[Projection]
    risk: Scale
    """Of each distance's logarithm."""


@dataclass(frozen=True)
class TaughtHead:
    is_good: Ints
    """For each class."""
    classes: ClassHead | None
    """None if there is only one class."""
    unlike_good: UnfamiliarCheck
    unlike_all: UnfamiliarCheck


class HeldOut(NamedTuple):
    """For each row, from a fit that saw no view of its item."""

    risk: Floats
    class_outputs: Floats


def kernel_inputs(described: Description) -> list[Floats]:
    return [np.hstack([described.texture, described.marks]), described.shape, described.colour, described.spots]


def check_inputs(described: Description) -> list[Floats]:
    return [described.texture, described.shape, described.colour, described.spots]


def fit_head(described: Description, classes: Ints, items: Ints, is_good: Ints) -> tuple[TaughtHead, HeldOut]:
    """`classes` and `items` have a number for each row. Items that were photographed together have numbers that are
    close, and are held out together."""
    folds, good = _folds(classes, items), is_good[classes]
    has_rejects = not is_good.all()
    unlike_good, risk = _fit_check(described, good, folds, _FENCE if has_rejects else 0)
    unlike_all = _fit_check(described, np.ones_like(good), folds, 0)[0] if has_rejects else unlike_good
    head, outputs = None, np.ones((len(classes), 1))
    if len(is_good) > 1:
        head, outputs = _fit_classes(described, classes, folds, is_good)
    if head and has_rejects:
        risk = np.maximum(risk, head.risk(outputs @ is_good))
    return TaughtHead(is_good, head, unlike_good, unlike_all), HeldOut(risk, outputs)


def _folds(classes: Ints, items: Ints) -> Ints:
    """Each class is cut into runs of neighbours."""
    folds = np.zeros_like(items)
    for index in np.unique(classes):
        ranks = np.unique(items[classes == index], return_inverse=True)[1]
        folds[classes == index] = ranks * _FOLDS // (ranks.max() + 1)
    return folds


def _splits(folds: Ints) -> Iterator[tuple[Ints, Ints]]:
    return ((folds != fold, folds == fold) for fold in np.unique(folds))


def _scales(rows: Floats) -> Floats:
    """They give each column a deviation of about 1, without making much of one that hardly varies."""
    deviations = rows.std(axis=0)
    scales: Floats = 1 / (deviations + 0.05 * np.median(deviations) + _NOISE / 2)
    return scales


def _principal_axes(rows: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Their variances, in rising order, and a column for each. Each column of `rows` has that much `noise` too."""
    return np.linalg.eigh((np.cov(rows.T, bias=True) + np.diag(noise**2)).astype(np.float32))


def _relevance(rows: Floats, classes: Ints, is_good: Ints) -> Floats:
    """A weight for each number, which grows with how far it parts good product from each class of rejects."""
    good = rows[is_good[classes]]
    rejects = [rows[classes == index] for index in np.unique(classes) if not is_good[index]]
    gaps = [
        np.abs(own.mean(axis=0) - good.mean(axis=0)) / np.sqrt(own.var(axis=0) + good.var(axis=0) + 1e-9)
        for own in rejects
    ]
    gap = np.mean(gaps, axis=0) if gaps else np.ones(rows.shape[1])
    weights: Floats = (gap / (gap.mean() + 1e-9) + 0.5) ** _RELEVANCE
    weights /= np.linalg.norm(weights)
    return weights


def _kernel_part(rows: Floats, classes: Ints, is_good: Ints, weight: float) -> KernelPart:
    centre, scales = rows.mean(axis=0), _scales(rows) * _relevance(rows, classes, is_good) * np.sqrt(_KERNEL_GAMMA)
    scales = scales.astype(np.float32)
    axes = np.eye(len(scales), dtype=np.float32)
    if len(scales) > _TEXTURE_AXES:
        axes = _principal_axes(rows * scales, _NOISE * scales)[1][:, -_TEXTURE_AXES:]
    projection = Projection(centre, scales[:, None] * axes)
    return KernelPart(projection, projection(rows), weight)


def _kernel(parts: Sequence[KernelPart], described: Description) -> Floats:
    kernel, joint = np.zeros((2, len(described.shape), len(parts[0].centres)), np.float32)
    for part, rows in zip(parts, kernel_inputs(described), strict=True):
        points = part.projection(rows)
        reciprocal = np.column_stack([points, np.square(points).sum(axis=1)]) @ part.factors + part.offsets
        kernel += 1 / reciprocal
        joint += part.joint_weight * reciprocal
    total: Floats = kernel + 1 / joint
    return total


def _fit_classes(described: Description, classes: Ints, folds: Ints, is_good: Ints) -> tuple[ClassHead, Floats]:
    targets = np.eye(len(is_good), dtype=np.float32)[classes]

    def fitted(rows: Ints) -> tuple[list[KernelPart], Floats]:
        seen = described.only(rows)
        inputs = zip(kernel_inputs(seen), _KERNEL_WEIGHTS, strict=True)
        parts = [_kernel_part(each, classes[rows], is_good, weight) for each, weight in inputs]
        kernel = _kernel(parts, seen)
        kernel[np.diag_indices_from(kernel)] += _RIDGE
        return parts, np.linalg.solve(kernel, targets[rows])

    outputs = np.zeros_like(targets)
    for seen, unseen in _splits(folds):
        parts, coefficients = fitted(seen)
        outputs[unseen] = _kernel(parts, described.only(unseen)) @ coefficients
    goodness, good = outputs @ is_good, is_good[classes]
    usual, end = np.quantile(goodness[good], (0.5, 1 - _USUAL_END))
    if not good.all():  # Where there is a gap between good and bad, good items end on its far side.
        end = min(end, np.quantile(goodness[~good], _USUAL_END))
    return ClassHead(*fitted(np.ones(len(classes), bool)), Scale(usual, np.minimum(end - usual, -0.05))), outputs


def _whitening(rows: Floats) -> Projection:
    scales = _scales(rows)
    variances, axes = _principal_axes(rows * scales, _NOISE * scales)
    shrunk = (1 - _SHRINKAGE) * variances + _SHRINKAGE * variances.mean()
    matrix = scales[:, None] * axes / np.sqrt(shrunk * len(variances))
    return Projection(rows.mean(axis=0), matrix.astype(np.float32))


def _log_distances(whitenings: Sequence[Projection], inputs: Sequence[Floats]) -> Floats:
    squares = [np.square(whiten(rows)).sum(axis=1) for whiten, rows in zip(whitenings, inputs, strict=True)]
    logs: Floats = np.log(np.column_stack(squares) + 1e-3)
    return logs


def _fit_check(
    described: Description, familiar: Ints, folds: Ints, fence: Floats | float
) -> tuple[UnfamiliarCheck, Floats]:
    def fitted(rows: Ints) -> list[Projection]:
        return [_whitening(each) for each in check_inputs(described.only(rows))]

    logs = np.zeros((len(folds), len(check_inputs(described))))
    for seen, unseen in _splits(folds):
        logs[unseen] = _log_distances(fitted(seen & familiar), check_inputs(described.only(unseen)))
    usual, most, high = np.quantile(logs[familiar], (0.5, 0.9, _STRANGE_END), axis=0)
    # A few strays among the examples must not make room for strangers.
    reach = np.minimum(high - usual, _LONGEST_TAIL * (most - usual))
    risk = Scale(usual, np.maximum(reach, _LEAST_REACH) + fence)
    return UnfamiliarCheck(fitted(familiar), risk), risk(logs).max(axis=1)
