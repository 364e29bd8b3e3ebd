"""One verdict for each item, from cameras whose views overlap. The worse side decides."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from sorter.core.items import CUT, UNSEEN, GradedStretch, Place, Verdict, around
from sorter.schedule.spans import Span

ONE_SIDE_ONLY = "seen from one side only"

_SLACK_MM = 2.0  # By how much two cameras may differ on an item's edge.
_LATE_WITHIN_MM = 2000.0


class MergedItem(NamedTuple):
    verdict: Verdict
    sides: dict[int, Verdict]
    """By camera."""


class _Waiting:
    __slots__ = ("due_mm", "given", "needed", "place", "sides")

    def __init__(self, camera: int, verdict: Verdict, needed: list[int]) -> None:
        self.place = verdict.place
        self.sides = {camera: verdict}
        self.needed = needed
        """The other cameras whose view it reaches into."""
        self.due_mm = verdict.place.belt_mm - verdict.place.length_mm / 2
        self.given: Verdict | None = None
        """If it could not wait for them all."""


class Merger:
    """An item waits until each camera that can see it has reported it or gone past it, or until it is `due`.

    `outlets` are in the order of their precedence, with the reject outlet first.
    """

    def __init__(self, spans: Sequence[Span], outlets: Sequence[str]) -> None:
        self._spans, self._reject = spans, outlets[0]
        self._rank: dict[str | None, int] = {name: len(outlets) - index for index, name in enumerate(outlets)}
        self._facing = [[one.faces(other) or one.mirrored != other.mirrored for other in spans] for one in spans]
        self._frontiers_mm = [-math.inf] * len(spans)
        self._given_up_mm = [-math.inf] * len(spans)
        """By camera: the last item that was counted without it, and is no longer remembered."""
        self._waiting: list[_Waiting] = []
        self._next_due_mm = math.inf

    def add(self, stretch: GradedStretch) -> list[MergedItem]:
        """Takes one camera's stretch, in the line's millimetres. Returns all that is decided by it."""
        camera = stretch.camera
        self._frontiers_mm[camera] = max(self._frontiers_mm[camera], stretch.to_mm)
        decided = [MergedItem(each, {camera: each}) for each in stretch.verdicts if each.continues]
        verdicts = [each for each in stretch.verdicts if not each.continues]
        partners = self._partners(camera, verdicts)
        others = [(index, span) for index, span in enumerate(self._spans) if index != camera]
        for index, verdict in enumerate(verdicts):
            if partner := partners.get(index):
                partner.sides[camera] = verdict
                decided += self._too_late(partner)
                continue
            _, across_mm, _, width_mm = verdict.place
            reach_mm = width_mm / 2 + _SLACK_MM
            needed = [other for other, span in others if span.from_mm - reach_mm < across_mm < span.to_mm + reach_mm]
            if needed and verdict.place.belt_mm <= self._given_up_mm[camera]:
                decided.append(MergedItem(verdict._replace(continues=True), {camera: verdict}))
            elif needed:
                self._waiting.append(_Waiting(camera, verdict, needed))
            else:
                decided.append(MergedItem(verdict, {camera: verdict}))
        return decided + self._release(-math.inf)

    def due(self, before_mm: float = math.inf) -> list[MergedItem]:
        """Those that begin before this position can wait no longer."""
        return self._release(before_mm) if self._next_due_mm < before_mm else []

    def _partners(self, camera: int, verdicts: list[Verdict]) -> dict[int, _Waiting]:
        """For each verdict's index, the same item as another camera saw it. The nearest pairs are matched first."""
        unmatched = sorted((each for each in self._waiting if camera not in each.sides), key=lambda each: each.place)
        if not unmatched:
            return {}
        places = [each.place for each in unmatched]
        along_mm = [place.belt_mm for place in places]
        longest_mm, widest_mm = max(place.length_mm for place in places), max(place.width_mm for place in places)
        pairs = []
        for index, verdict in enumerate(verdicts):
            belt_mm, across_mm, length_mm, width_mm = verdict.place
            reach_mm, aside_mm = (longest_mm + length_mm) / 2, (widest_mm + width_mm) / 2 + _SLACK_MM
            for other in range(bisect_left(along_mm, belt_mm - reach_mm), bisect_right(along_mm, belt_mm + reach_mm)):
                place = places[other]
                if abs(place[1] - across_mm) <= aside_mm and _is_same_item(verdict, unmatched[other]):
                    pairs.append((math.hypot(place[0] - belt_mm, place[1] - across_mm), index, other))
        partners: dict[int, _Waiting] = {}
        taken: set[int] = set()
        for _, index, other in sorted(pairs):
            if index not in partners and other not in taken:
                partners[index] = unmatched[other]
                taken.add(other)
        return partners

    def _release(self, before_mm: float) -> list[MergedItem]:
        decided, waiting, furthest_mm = [], [], max(self._frontiers_mm)
        for item in self._waiting:
            end_mm = item.place.belt_mm + item.place.length_mm / 2
            absent = [camera for camera in item.needed if camera not in item.sides]
            awaited = absent and [camera for camera in absent if self._frontiers_mm[camera] < end_mm]
            if not item.given and (not awaited or item.due_mm < before_mm):
                item.given = self._decide(item, absent, awaited)
                decided.append(MergedItem(item.given, item.sides))
            if awaited and (not item.given or furthest_mm < end_mm + _LATE_WITHIN_MM):
                waiting.append(item)
                continue
            for camera in awaited:
                self._given_up_mm[camera] = max(self._given_up_mm[camera], end_mm)
        self._waiting = waiting
        self._next_due_mm = min((item.due_mm for item in waiting if not item.given), default=math.inf)
        return decided

    def _decide(self, item: _Waiting, absent: list[int], awaited: list[int]) -> Verdict:
        """One side is no evidence of the other. Nor is an item accepted on lanes that are about to be purged."""
        worst = self._worst(item.sides)
        if worst.outlet != self._reject:
            for camera in absent:
                span = self._spans[camera]
                faces = any(self._facing[camera][other] for other in item.sides)
                if span.from_mm <= worst.place.across_mm <= span.to_mm and (faces or camera in awaited):
                    return worst._replace(outlet=self._reject, reason=ONE_SIDE_ONLY, label=UNSEEN)
        return worst

    def _worst(self, sides: dict[int, Verdict]) -> Verdict:
        verdicts = [verdict for camera, verdict in sides.items() if not self._is_whole_next_door(camera, sides)]
        worst = max(verdicts, key=lambda each: (self._rank.get(each.outlet, 0), not each.seen_whole))
        if worst.seen_whole or len(verdicts) == 1:
            return worst
        return worst._replace(place=around([each.place for each in verdicts]))

    def _is_whole_next_door(self, camera: int, sides: dict[int, Verdict]) -> bool:
        """What the side of one view cuts is no reject, if a neighbour saw all of that from the same side."""
        cut = sides[camera]
        return cut.label == CUT and any(
            whole.seen_whole
            and whole.label != CUT
            and not self._facing[camera][other]
            and _holds(whole.place, cut.place)
            for other, whole in sides.items()
        )

    def _too_late(self, item: _Waiting) -> list[MergedItem]:
        """It has been counted, but a worse side still gets its air."""
        if not item.given:
            return []
        worst = self._worst(item.sides)
        if self._rank.get(worst.outlet, 0) <= self._rank.get(item.given.outlet, 0):
            return []
        item.given = worst._replace(continues=True)
        return [MergedItem(item.given, item.sides)]


def _is_same_item(verdict: Verdict, item: _Waiting) -> bool:
    """Either's centre lies in the other's box. Two parts that are both cut need only touch."""
    one, other = verdict.place, item.place
    width_mm = max(one.width_mm, other.width_mm)
    if verdict.label == CUT and all(each.label == CUT for each in item.sides.values()):
        width_mm = one.width_mm + other.width_mm + 2 * _SLACK_MM
    is_level = abs(one.belt_mm - other.belt_mm) <= max(one.length_mm, other.length_mm) / 2
    return is_level and abs(one.across_mm - other.across_mm) <= width_mm / 2


def _holds(outer: Place, inner: Place) -> bool:
    return all(abs(outer[axis] - inner[axis]) <= (outer[2 + axis] - inner[2 + axis]) / 2 + _SLACK_MM for axis in (0, 1))
