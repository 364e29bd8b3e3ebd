"""What lies in the view at one inspection."""

from typing import NamedTuple

from sorter.core.compiled import Boxes, Indices, Labels, Plane
from sorter.core.items import BLIND, CLUMP, CUT, REASONS, UNEXPLAINED

IS_CLUMP, IS_UNEXPLAINED, IS_CUT, IS_BLIND = range(1, 5)
DOUBTS = ("", *(REASONS[label] for label in (CLUMP, UNEXPLAINED, CUT, BLIND)))
"""The words for each of those."""


class Outlines(NamedTuple):
    """The classified ones come first, and only they have `scores`. Boxes are in cells."""

    boxes: Boxes
    scores: Plane
    doubts: Indices
    """Indices of `DOUBTS`."""
    areas: Indices
    """In cells, of those that have no scores."""
    owners: Labels
    """For each cell: one more than the index of its outline if that has no scores, -1 for the rest of the foreground,
    and 0 for belt."""
