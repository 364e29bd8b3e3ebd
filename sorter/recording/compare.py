"""Which items go elsewhere in one replay than in another."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass

from sorter.core.items import Place, Verdict


@dataclass(frozen=True)
class ReplayComparison:
    same: int
    """How many items both have, and send the same way."""
    changed: list[tuple[Verdict, Verdict]]
    only_first: list[Verdict]
    only_second: list[Verdict]


def compare(first: list[Verdict], second: list[Verdict]) -> ReplayComparison:
    """Two models box an item differently, so two verdicts are of one item if either's centre lies in the other's box.

    The nearest such pairs are matched first.
    """
    first, second = (sorted(each, key=lambda verdict: verdict.place) for each in (first, second))
    pairs = [*_within(first, second), *((apart_mm, one, other) for apart_mm, other, one in _within(second, first))]
    partners: dict[int, int] = {}
    taken: set[int] = set()
    for _, one, other in sorted(pairs):
        if one not in partners and other not in taken:
            partners[one] = other
            taken.add(other)
    matched = [(first[one], second[other]) for one, other in sorted(partners.items())]
    changed = [(one, other) for one, other in matched if one.outlet != other.outlet]
    return ReplayComparison(
        len(matched) - len(changed),
        changed,
        [verdict for index, verdict in enumerate(first) if index not in partners],
        [verdict for index, verdict in enumerate(second) if index not in taken],
    )


def _within(boxes: list[Verdict], centres: list[Verdict]) -> list[tuple[float, int, int]]:
    """For each centre in each box: how far it is from the box's own, and the indices of the two."""
    along_mm, pairs = [verdict.place.belt_mm for verdict in centres], []
    for index, (box, *_) in enumerate(boxes):
        low = bisect_left(along_mm, box.belt_mm - box.length_mm / 2)
        for other in range(low, bisect_right(along_mm, box.belt_mm + box.length_mm / 2, low)):
            centre: Place = centres[other].place
            if abs(centre.across_mm - box.across_mm) <= box.width_mm / 2:
                pairs.append((math.dist(box[:2], centre[:2]), index, other))
    return pairs
