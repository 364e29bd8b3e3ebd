"""The score of a run, from where items truly landed."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sorter.core.images import Floats, Ints
from sorter.schedule.spans import Span
from sorter.virtual.camera.imager import Optics
from sorter.virtual.product.piece import Piece

NEIGHBOUR, PURGED = "neighbour", "purged"


@dataclass(frozen=True, slots=True)
class Score:
    items: int
    """Those that have passed the outlets."""
    defects: int
    defects_ejected: int
    """Those that reached their own outlet."""
    stones: int
    """They are among the defects."""
    stones_ejected: int
    one_sided: int
    """Defects that show on one side only."""
    one_sided_ejected: int
    good_ejected: int
    """At any outlet."""
    uninspected_passed: int
    """Items that rode to the belt's end with no verdict that covered them, or were never whole in a lit frame."""
    overlooked: int
    """Items that rode to the end with no verdict of their own, hidden against a neighbour that had one."""
    at_risk: int
    """Both of those, and the items that rode to the end although their verdict named an outlet."""
    counted_once: int
    """Items with exactly one verdict."""
    phantoms: int
    """Verdicts on nothing at all."""
    stain_verdicts: int
    """Verdicts on the belt's stain, which gets air unless the belt's calibration has mapped it."""
    pulses: int
    """The rejects that air hit. The next two say how well it was centred on them."""
    pulses_within_1_mm: int
    pulse_error_p90_mm: float | None


def keep_score(
    pieces: Sequence[Piece],
    verdicts: Floats,
    frames_mm: Floats,
    optics: Optics,
    others: Sequence[tuple[Span, Floats]] = (),
) -> Score:
    """`verdicts` holds, for each, its belt_mm, across_mm, length_mm, width_mm, and whether it names an outlet.

    `others` are the frames of any further cameras. Each must have shown what lies in its span.
    """
    owners = match(pieces, verdicts[:, :2])
    # A good item that rightly rides on may have a second verdict beside it, on a stain or on its own rim.
    cleared = {owner for owner in owners[verdicts[:, 4] == 0].tolist() if owner >= 0 and not pieces[owner].belongs_in}
    condemned = set(owners[verdicts[:, 4] > 0].tolist()) - cleared
    stained = [optics.is_stained(*place) for place in verdicts[owners < 0, :2].tolist()]
    verdicts = verdicts[np.argsort(verdicts[:, 0])]
    along_mm, longest_mm = verdicts[:, 0].copy(), verdicts[:, 2].max(initial=0)
    counted = np.bincount(owners[owners >= 0], minlength=len(pieces))
    landed = [piece for piece in pieces if piece.passed]
    defects = [piece for piece in landed if piece.belongs_in]
    stones = [piece for piece in defects if piece.cutout is None]
    errors_mm = [abs(piece.pulse_error_mm) for piece in defects if piece.pulse_error_mm is not None]
    one_sided = [piece for piece in defects if piece.one_sided]
    cameras = [(span, np.sort(each)) for span, each in ((Span(-math.inf, math.inf), frames_mm), *others)]

    def was_shown(piece: Piece) -> bool:
        reach_mm = optics.length_mm / 2 - (piece.radius_mm if optics.scan == "area" else 0)
        around_mm = piece.belt_mm - reach_mm, piece.belt_mm + reach_mm
        needed = (shown_mm for span, shown_mm in cameras if span.from_mm <= piece.across_mm <= span.to_mm)
        return all(np.ptp(np.searchsorted(shown_mm, around_mm)) > 0 for shown_mm in needed)

    def near_a_verdict(piece: Piece, radii: float) -> bool:
        """Its centre lies in a verdict's box, give or take so many of its radii."""
        reach_mm = longest_mm / 2 + radii * piece.radius_mm
        near = verdicts[slice(*np.searchsorted(along_mm, (piece.belt_mm - reach_mm, piece.belt_mm + reach_mm)))]
        apart_mm = np.abs(near[:, :2] - (piece.belt_mm, piece.across_mm))
        return bool((apart_mm <= near[:, 2:4] / 2 + radii * piece.radius_mm).all(axis=1).any())

    rode_on = {index for index, piece in enumerate(pieces) if piece.passed and not piece.landed_in}
    unjudged = {index for index in rode_on if not (was_shown(pieces[index]) and near_a_verdict(pieces[index], 0.5))}
    overlooked = {index for index in unjudged if was_shown(pieces[index]) and near_a_verdict(pieces[index], 1.25)}
    return Score(
        items=len(landed),
        defects=len(defects),
        defects_ejected=sum(piece.landed_in == piece.belongs_in for piece in defects),
        stones=len(stones),
        stones_ejected=sum(piece.landed_in == piece.belongs_in for piece in stones),
        one_sided=len(one_sided),
        one_sided_ejected=sum(piece.landed_in == piece.belongs_in for piece in one_sided),
        good_ejected=sum(not piece.belongs_in and bool(piece.landed_in) for piece in landed),
        uninspected_passed=len(unjudged - overlooked),
        overlooked=len(overlooked),
        at_risk=len(unjudged | rode_on & condemned),
        counted_once=sum(piece.passed and n == 1 for piece, n in zip(pieces, counted.tolist(), strict=True)),
        phantoms=stained.count(False),
        stain_verdicts=stained.count(True),
        pulses=len(errors_mm),
        pulses_within_1_mm=sum(error_mm <= 1 for error_mm in errors_mm),
        pulse_error_p90_mm=round(float(np.quantile(errors_mm, 0.9)), 2) if errors_mm else None,
    )


def good_lost_by_reason(pieces: Sequence[Piece], verdicts: Floats, labels: Sequence[str]) -> dict[str, int]:
    """The good items that were ejected, commonest reason first. It is the label of the verdict that ejected them,
    `PURGED` on belt that was cleared whole, or `NEIGHBOUR` if air that was meant for another item took them along."""
    owners = match(pieces, verdicts[:, :2])
    ejecting = verdicts[:, 4] > 0
    reasons: Counter[str] = Counter()
    for index, piece in enumerate(pieces):
        if piece.belongs_in or not piece.landed_in:
            continue
        own = owners == index
        if not own.any():  # One verdict answers for all the items of a clump.
            apart_mm = np.abs(verdicts[:, :2] - (piece.belt_mm, piece.across_mm))
            own = (apart_mm - verdicts[:, 2:4] / 2).max(axis=1) <= 0
        if (own & ejecting).any():
            reasons[labels[int((own & ejecting).argmax())]] += 1
        else:
            reasons[PURGED if piece.purged else NEIGHBOUR] += 1
    return dict(reasons.most_common())


def match(pieces: Sequence[Piece], verdicts: Floats) -> Ints:
    """For each verdict, the index of the nearest piece that it lies on, or -1."""
    owners = np.full(len(verdicts), -1)
    if not pieces:
        return owners
    truth = np.array([(piece.belt_mm, piece.across_mm, piece.radius_mm) for piece in pieces])
    order = np.argsort(truth[:, 0])
    truth = truth[order]
    along_mm, reach_mm = truth[:, 0].copy(), 1.5 * truth[:, 2].max()
    for index, place in enumerate(verdicts):
        first, last = np.searchsorted(along_mm, (place[0] - reach_mm, place[0] + reach_mm))
        apart = np.linalg.norm(truth[first:last, :2] - place, axis=1) / np.maximum(truth[first:last, 2], 2)
        if last > first and apart.min() < 1.5:
            owners[index] = order[first + apart.argmin()]
    return owners
