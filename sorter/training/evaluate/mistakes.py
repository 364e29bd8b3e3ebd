"""The items that went to the wrong place with the least doubt, and their pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import cv2
import numpy as np

from sorter.config.recipe import Routes
from sorter.training.evaluate.matching import LabelMatch
from sorter.training.evaluate.sorting import verdict_on

Kind = Literal["defect passed", "good lost", "wrong outlet", "nothing labelled"]

_MOST_OF_A_KIND = 18
_PICTURE_PX = 192
_BOX_RGB = (0, 220, 255)


@dataclass(frozen=True, slots=True)
class Mistake:
    match: LabelMatch
    label: str | None
    outlet: str | None
    reason: str


@dataclass(frozen=True, slots=True)
class Mistakes:
    kind: Kind
    count: int
    worst: list[Mistake]


def find_mistakes(matches: Sequence[LabelMatch], routes: Routes) -> list[Mistakes]:
    by_kind: dict[Kind, list[Mistake]] = {kind: [] for kind in get_args(Kind)}
    for each in matches:
        verdict = verdict_on(each, routes)
        label, own = (None, None) if each.label is None else (routes.names[each.label], routes.outlets[each.label])
        if verdict.outlet != own:
            by_kind[_kind(label, own, verdict.outlet)].append(Mistake(each, label, verdict.outlet, verdict.reason))
    return [
        Mistakes(kind, len(found), sorted(found, key=_wrongness, reverse=True)[:_MOST_OF_A_KIND])
        for kind, found in by_kind.items()
        if found
    ]


def _kind(label: str | None, own: str | None, outlet: str | None) -> Kind:
    if label is None:
        return "nothing labelled"
    if own is None:
        return "good lost"
    return "wrong outlet" if outlet else "defect passed"


def _wrongness(mistake: Mistake) -> float:
    """By how much another class outscored the label's. It is 0 for an item with no name."""
    label = mistake.match.label
    leads = (
        max((score for n, score in enumerate(scores) if n != label), default=0)
        - (0 if label is None else scores[label])
        for scores in mistake.match.findings
    )
    return max(leads, default=0)


def picture(match: LabelMatch) -> bytes:
    """A JPEG of the item in its box, with a little of what lies around it."""
    box = np.reshape(match.box, (2, 2))
    side_px = max(1.5 * np.ptp(box, axis=0).max(), 32)
    scale = _PICTURE_PX / side_px
    shift = _PICTURE_PX / 2 - scale * box.mean(axis=0)
    matrix = np.column_stack([np.eye(2) * scale, shift])
    rgb = cv2.warpAffine(match.photo.load().image, matrix, (_PICTURE_PX, _PICTURE_PX), borderValue=(238,) * 3)
    first, last = (box * scale + shift).round().astype(int).tolist()
    cv2.rectangle(rgb, first, last, _BOX_RGB, 2)
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()
