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

KERNEL_INPUTS = ("texture", "marks"), ("shape",), ("colour", "colour", "colour", "tails"), ("spots",), ("shares",)
"""The parts of a description that each term of the kernel takes. Colour is repeated, to hold its own with its tails."""
CHECK_INPUTS = ("texture",), ("size",), ("shape",), ("colour",), ("tails", "spots")
"""The same for each distance of the check. Size and colour stand alone, as few numbers get lost among many."""

_TEXTURE_AXES = 96
_KERNEL_WEIGHTS = (0.5, 0.2, 0.05, 0.05, 0.2)
_STEADYING = 3.0  # How far the kernel discounts what differs between the views of one item.
_RELEVANCE = 0.7
_JOINT = 1.5  # The weight of all terms together.
_KERNEL_GAMMA, _RIDGE = 1.5, 1.0
_SHRINKAGE = 0.1
_NOISE = 0.008  # No number is surer than this from one camera to another, however alike the examples are.
_FOLDS = 10
_USUAL_END, _STRANGE_END = 0.98, 0.99  # The share of good items that have a risk under 1.
_LEAST_UNIT = 0.05
_LONGEST_TAIL = 2.0
_LEAST_REACH = 0.8  # In logarithms of a squared distance.
_FENCE, _FENCE_ALONE = np.array([[0.8, 1.5, 2.0, 1.0, 2.0], [0, 1.5, 1.2, 1.2, 0.8]], np.float32)
"""More reach for each distance. Where rejects were taught, the classes judge better. With good product alone, the loss
is spent on texture and spots, which differ least from one lot to the next."""
_NAMING_FENCE = np.array([0, 0.3, 0.3, 0, 0.6], np.float32)  # It takes less to say that an ejected item is of no class.
_LEAST_STRANGE, _LEAST_STRANGE_ALONE = 0.45, 0.8  # The strangers' output that has a risk of 1, at the least.
_STRAY_STRANGENESS, _STRAY_RISK = 0.5, 1.6
_MOST_STRAYS = 0.05  # Of the good items. Any more are the product's own variety.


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
    """Kernel ridge regression. Its kernel has a term for each of `KERNEL_INPUTS`, so that a change of light, which
    makes the colour new, leaves the others their say."""

    parts: list[KernelPart]
    coefficients: Floats
    """[centres, classes]. The last class is that of the drawn strangers."""


@dataclass(frozen=True)
class UnfamiliarCheck:
    """Mahalanobis distances for each of `CHECK_INPUTS`. The one that is most out of the ordinary counts."""

    whitenings: list[Projection]
    risk: Scale
    """Of each distance's logarithm."""


class RejectsHead(NamedTuple):
    risk: Scale
    """Of the sum of the good classes' outputs."""
    unlike_all: UnfamiliarCheck
    """It says when an ejected item is of no class."""


@dataclass(frozen=True)
class TaughtHead:
    is_good: Ints
    """For each class."""
    classes: ClassHead
    stranger_risk: Scale
    """Of the strangers' output."""
    unlike_good: UnfamiliarCheck
    rejects: RejectsHead | None
    """None if no rejects were taught."""


class HeldOut(NamedTuple):
    """For each row, from a fit that saw no view of its item."""

    risk: Floats
    class_outputs: Floats
    is_stray: Ints
    """Whether it was taught as good and is nothing like the rest. To make room for it would let strangers in."""


def _joined(described: Description, groups: Sequence[Sequence[str]]) -> list[Floats]:
    return [np.hstack([getattr(described, name) for name in names]) for names in groups]


def fit_head(
    described: Description, classes: Ints, items: Ints, is_good: Ints, strangers: Description
) -> tuple[TaughtHead, HeldOut]:
    """`classes` and `items` have a number for each row, and an item's views follow each other. Items that were
    photographed together have numbers that are close, and are held out together."""
    count, good = len(strangers.shape), is_good[classes]
    head, all_outputs = fit_classes(
        Description(*map(np.concatenate, zip(described, strangers, strict=True))),
        np.append(classes, [len(is_good)] * count),
        np.append(items, items.max() + 1 + np.arange(count)),
        np.append(is_good, False),
    )
    outputs, strangeness = all_outputs[:-count, :-1], all_outputs[:-count, -1]
    folds = _folds(classes, items)
    unlike_good, check_risk = _fit_check(described, good, folds, _FENCE_ALONE if good.all() else _FENCE)
    is_stray = _strays(np.maximum(strangeness / _STRAY_STRANGENESS, check_risk / _STRAY_RISK), items, good)
    ordinary = good & ~is_stray
    stranger_risk = _stranger_risk(strangeness[ordinary], _LEAST_STRANGE_ALONE if good.all() else _LEAST_STRANGE)
    risk, rejects = np.maximum(check_risk, stranger_risk(strangeness)), None
    if not good.all():
        goodness, unlike_all = outputs @ is_good, _fit_check(described, np.ones_like(good), folds, _NAMING_FENCE)[0]
        rejects = RejectsHead(_class_risk(goodness[ordinary], goodness[~good]), unlike_all)
        risk = np.maximum(risk, rejects.risk(goodness))
    return TaughtHead(is_good, head, stranger_risk, unlike_good, rejects), HeldOut(risk, outputs, is_stray)


def _strays(oddness: Floats, items: Ints, good: Ints) -> Ints:
    """The rows of the few good items whose views have an oddness over 1, on average."""
    of_items = np.bincount(items, oddness * good) / np.bincount(items).clip(1)
    oddest = np.argsort(-of_items)[: int(_MOST_STRAYS * len(np.unique(items[good])))]
    return np.isin(items, oddest[of_items[oddest] > 1])


def _stranger_risk(of_good: Floats, least_end: float) -> Scale:
    usual, end = np.quantile(of_good, (0.5, _STRANGE_END))
    return Scale(usual, np.maximum(max(end, least_end) - usual, _LEAST_UNIT))


def _class_risk(of_good: Floats, of_rejects: Floats) -> Scale:
    """Where there is a gap between good and bad, good items end on its far side."""
    usual, end = np.quantile(of_good, (0.5, 1 - _USUAL_END))
    return Scale(usual, np.minimum(min(end, np.quantile(of_rejects, _USUAL_END)) - usual, -_LEAST_UNIT))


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


def _steadying(points: Floats, items: Ints) -> Floats:
    """A matrix that shrinks the directions in which an item's views differ, and keeps the whole variance."""
    same = np.flatnonzero(items[1:] == items[:-1])
    differences = points[same + 1] - points[same]
    variances, axes = np.linalg.eigh(differences.T @ differences)
    matrix: Floats = axes / np.sqrt(1 + _STEADYING * variances.clip(0) / (variances.mean() + 1e-9))
    matrix *= np.sqrt((points.var(axis=0).sum() + 1e-9) / ((points @ matrix).var(axis=0).sum() + 1e-9))
    return matrix


def _kernel_part(rows: Floats, classes: Ints, items: Ints, is_good: Ints, weight: float) -> KernelPart:
    centre, scales = rows.mean(axis=0), _scales(rows) * _relevance(rows, classes, is_good) * np.sqrt(_KERNEL_GAMMA)
    scales = scales.astype(np.float32)
    axes = np.eye(len(scales), dtype=np.float32)
    if len(scales) > _TEXTURE_AXES:
        axes = _principal_axes(rows * scales, _NOISE * scales)[1][:, -_TEXTURE_AXES:]
    matrix = scales[:, None] * axes
    projection = Projection(centre, matrix @ _steadying((rows - centre) @ matrix, items))
    return KernelPart(projection, projection(rows), weight)


def _kernel(parts: Sequence[KernelPart], described: Description) -> Floats:
    kernel, joint = np.zeros((2, len(described.shape), len(parts[0].centres)), np.float32)
    for part, rows in zip(parts, _joined(described, KERNEL_INPUTS), strict=True):
        points = part.projection(rows)
        reciprocal = np.column_stack([points, np.square(points).sum(axis=1)]) @ part.factors + part.offsets
        kernel += 1 / reciprocal
        joint += part.joint_weight * reciprocal
    total: Floats = kernel + 1 / joint
    return total


def fit_classes(described: Description, classes: Ints, items: Ints, is_good: Ints) -> tuple[ClassHead, Floats]:
    """With each row's outputs from a fit that saw no view of its item."""
    targets = np.eye(len(is_good), dtype=np.float32)[classes]

    def fitted(rows: Ints) -> tuple[list[KernelPart], Floats]:
        seen = described.only(rows)
        inputs = zip(_joined(seen, KERNEL_INPUTS), _KERNEL_WEIGHTS, strict=True)
        parts = [_kernel_part(each, classes[rows], items[rows], is_good, weight) for each, weight in inputs]
        kernel = _kernel(parts, seen)
        kernel[np.diag_indices_from(kernel)] += _RIDGE
        return parts, np.linalg.solve(kernel, targets[rows])

    outputs = np.zeros_like(targets)
    for seen, unseen in _splits(_folds(classes, items)):
        parts, coefficients = fitted(seen)
        outputs[unseen] = _kernel(parts, described.only(unseen)) @ coefficients
    return ClassHead(*fitted(np.ones(len(classes), bool))), outputs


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


def _fit_check(described: Description, familiar: Ints, folds: Ints, fence: Floats) -> tuple[UnfamiliarCheck, Floats]:
    def fitted(rows: Ints) -> list[Projection]:
        return [_whitening(each) for each in _joined(described.only(rows), CHECK_INPUTS)]

    logs = np.zeros((len(folds), len(CHECK_INPUTS)))
    for seen, unseen in _splits(folds):
        logs[unseen] = _log_distances(fitted(seen & familiar), _joined(described.only(unseen), CHECK_INPUTS))
    usual, most, high = np.quantile(logs[familiar], (0.5, 0.9, _STRANGE_END), axis=0)
    # A few strays among the examples must not make room for strangers.
    reach = np.minimum(high - usual, _LONGEST_TAIL * (most - usual))
    risk = Scale(usual, np.maximum(reach, _LEAST_REACH) + fence)
    return UnfamiliarCheck(fitted(familiar), risk), risk(logs).max(axis=1)
