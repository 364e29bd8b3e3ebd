"""Makes a few corrected verdicts count against hundreds of recorded items."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sorter.core.images import Floats, Ints
from sorter.training.teach.advice import FEWEST_GOOD
from sorter.training.teach.colour_bins import fit_colour_bins
from sorter.training.teach.description import Describer, Description
from sorter.training.teach.examples import Example
from sorter.training.teach.head import fit_classes
from sorter.training.teach.views import plain_view

_SHARE = 0.2  # Of the recorded items, which the corrections of a class come to.
_MOST_COPIES = 8
_ALIKE, _UNSURE = 0.25, (0.3, 0.7)  # Outputs of a fit that parts the corrections from good product.
_MOST_UNSURE = 0.05  # Of the group.
_LARGEST_GROUP = 0.3  # Of the good product.
_ROUNDS = 5


def weighted(recorded: Sequence[Example], corrections: Sequence[Example]) -> list[Example]:
    """Each correction comes several times, spread over its class, so that every fold of the fit has seen it."""
    placed = []
    for index in sorted({each.class_index for each in (*recorded, *corrections)}):
        usual, marked = ([each for each in some if each.class_index == index] for some in (recorded, corrections))
        copies = min(math.ceil(_SHARE * len(recorded) / max(len(marked), 1)), _MOST_COPIES)
        for own in (usual, marked * copies):
            placed += [((index, (rank + 0.5) / len(own)), each) for rank, each in enumerate(own)]
    return [example for _, example in sorted(placed, key=lambda pair: pair[0])]


def overruled(examples: Sequence[Example], is_good: Sequence[bool]) -> dict[int, int]:
    """The items that were recorded as good and look just like marked rejects, each with the class of those.

    It never goes the other way, since two careless marks would then let a whole kind of defect through.
    """
    rejects = [each for each in examples if each.is_correction and not is_good[each.class_index]]
    good = [each for each in examples if is_good[each.class_index]]
    found: dict[int, int] = {}
    for index in sorted({each.class_index for each in rejects}):
        marked = [replace(each, class_index=len(is_good)) for each in rejects if each.class_index == index]
        compared = weighted(good, marked)
        crops = np.stack([plain_view(each) for each in compared])
        described = Describer(fit_colour_bins(crops)).describe(crops)
        alike = _group_with(described, np.arange(len(compared)) >= len(good))
        group = (each for each, is_alike in zip(compared, alike, strict=True) if is_alike and not each.is_correction)
        found |= {each.item: index for each in group if each.item}
    left = [each for each in good if each.item not in found and not each.is_correction]
    is_enough = len(left) >= FEWEST_GOOD and {each.class_index for each in left} == {each.class_index for each in good}
    return found if is_enough else {}


def _group_with(described: Description, is_marked: Ints) -> Ints:
    """The other rows that are like the marked ones, if they are a group apart. If they shade into the rest of the
    good product, the marks show something that the model cannot see, and none is."""
    outputs = _likeness(described, is_marked)
    for _ in range(_ROUNDS):
        alike = (outputs > _ALIKE) & ~is_marked
        if not 2 <= alike.sum() <= _LARGEST_GROUP * (~is_marked).sum():
            break
        outputs = _likeness(described, is_marked | alike)
        maybe, sure = ((outputs > least) & ~is_marked for least in _UNSURE)
        if sure.any() and (maybe & ~sure).sum() <= _MOST_UNSURE * sure.sum():
            return maybe
    return np.zeros_like(is_marked)


def _likeness(described: Description, chosen: Ints) -> Floats:
    """For each row, from a fit that has not seen it: near 1 if it is like the chosen ones, and else near 0."""
    return fit_classes(described, chosen.astype(int), np.arange(len(chosen)), np.array([True, False]))[1][:, 1]
