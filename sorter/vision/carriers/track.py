"""An item in a tray or a cup: its views, merged into one item with each defect once.

A fruit rolls about an axle across its travel, so a defect keeps its distance from the middle. Two like defects at one
distance count as one if neighbouring views show them and no view shows both. The ends on the axle are never seen.
"""

from dataclasses import dataclass, field
from statistics import fmean, median

from sorter.core.colours import ColourArea
from sorter.core.items import CLUMP, REASONS, Finding, Item, Measures, Place, around
from sorter.vision.carriers.detector import ItemView, Spot
from sorter.vision.evidence.interface import Classification

_DRIFT = 0.08  # Of the item's width: how far it may wander sideways between two views.
_ONE_CARRIER = 1.3  # Of a pitch.
_NOWHERE = Place(0, 0, 0, 0)


@dataclass(eq=False)
class CarrierTrack:
    cut: list[Place] = field(default_factory=list)
    views: dict[int, ItemView] = field(default_factory=dict)
    """The whole ones, by frame."""
    place: Place = _NOWHERE

    def add(self, frame: int, view: ItemView) -> None:
        if not view.whole:
            self.cut.append(view.place)
        elif frame not in self.views:
            self.views[frame] = view
        else:
            other = self.views[frame]
            other.place, other.several = around([other.place, view.place]), True
        places = [each.place for each in self.views.values()]
        self.place = Place(*map(median, zip(*places, strict=True))) if places else around(self.cut)

    def shares(self, place: Place) -> float:
        """How much of the smaller of the two the other covers."""
        share = 1.0
        for axis in (0, 1):
            sizes = self.place[2 + axis], place[2 + axis]
            share *= min(max(sum(sizes) / 2 - abs(self.place[axis] - place[axis]), 0) / min(sizes), 1)
        return share

    def renumber(self, classes: dict[int, int]) -> None:
        """For another model. A view with a finding that it has no class for counts as unsearched."""
        for view in self.views.values():
            view.taught = None
            if view.spots and any(spot.finding.class_index not in classes for spot in view.spots):
                view.spots = None
            spots = view.spots or []
            for index, spot in enumerate(spots):
                finding = spot.finding._replace(class_index=classes[spot.finding.class_index])
                spots[index] = spot._replace(finding=finding)

    def item(self, least_views: int, pitch_mm: float | None) -> Item:
        views = list(self.views.values())
        if not views:
            return Item(self.place, (), seen_whole=False)
        if 2 * sum(each.several for each in views) >= len(views):
            # Unless they are known to share a carrier, all that lies under them is ejected.
            together = pitch_mm is not None and self.place.length_mm < _ONE_CARRIER * pitch_mm
            return Item(self.place, (), together, doubt=REASONS[CLUMP])
        if len(views) < least_views:
            return Item(self.place, (), doubt=f"could not look: {len(views)} of {least_views} views")
        measures = Measures(*map(median, zip(*(each.measures for each in views), strict=True)))
        answers = [each.taught for each in views if each.taught]
        if len(answers) == len(views):
            return Item(self.place, worst_view(answers), measures=measures, colours=_colours_in(views))
        spots = [each.spots for each in views if each.spots is not None]
        if len(spots) < len(views) or all(each.foreign for each in views):
            return Item(self.place, ())
        findings = merge(spots, self.place.width_mm)
        return Item(self.place, (), findings=findings, measures=measures, colours=_colours_in(views))


def worst_view(answers: list[Classification]) -> tuple[float, ...]:
    """The scores of the view that is least like good product. Every view is one more chance to lose a good item, so
    the odds for good are multiplied by their number, and the stated loss still holds."""
    good, views = answers[0].good, len(answers)
    least, scores = min((sum(each.scores[index] for index in good), each.scores) for each in answers)
    total = 1 + (views - 1) * least
    return tuple(score * (views if index in good else 1) / total for index, score in enumerate(scores))


def _colours_in(views: list[ItemView]) -> tuple[ColourArea, ...]:
    """The largest spot in any view, and the mean share, of each colour that was looked for in all of them."""
    by_colour: dict[str, list[ColourArea]] = {}
    for view in views:
        for area in view.colours:
            by_colour.setdefault(area.colour, []).append(area)
    return tuple(
        ColourArea(colour, max(each.spot_mm2 for each in areas), fmean(each.share_percent for each in areas))
        for colour, areas in by_colour.items()
        if len(areas) == len(views)
    )


def merge(views: list[list[Spot]], width_mm: float) -> tuple[Finding, ...]:
    """An item rolls about an axle across its travel. So a defect stays as far aside, and as wide, from view to view."""
    reach = max(len(views) // 4, 1)
    defects: list[dict[int, Spot]] = []
    spots = [(view, spot) for view, each in enumerate(views) for spot in each]
    for view, spot in sorted(spots, key=lambda each: -each[1].facing):
        nearby = {(view + step) % len(views) for step in range(-reach, reach + 1)}  # The last view adjoins the first.
        alike = [
            (abs(_best(defect).aside_mm - spot.aside_mm), index)
            for index, defect in enumerate(defects)
            if view not in defect and nearby & defect.keys() and _is_same(_best(defect), spot, width_mm)
        ]
        if alike:
            defects[min(alike)[1]][view] = spot
        else:
            defects.append({view: spot})
    return tuple(_finding(defect) for defect in defects)


def _best(defect: dict[int, Spot]) -> Spot:
    return next(iter(defect.values()))


def _is_same(best: Spot, spot: Spot, width_mm: float) -> bool:
    """A finding of another class is never taken for it, so none can hide a defect."""
    slack_mm = max(best.finding.width_mm / 2, spot.finding.width_mm / 2, _DRIFT * width_mm)
    return best.finding.class_index == spot.finding.class_index and abs(best.aside_mm - spot.aside_mm) <= slack_mm


def _finding(defect: dict[int, Spot]) -> Finding:
    """A slant only shortens it, so the largest size is the truest."""
    surest = max((spot.finding for spot in defect.values()), key=lambda each: each.score)
    sure = [spot.finding for spot in defect.values() if spot.finding.score > surest.score / 2]
    return surest._replace(length_mm=max(each.length_mm for each in sure), width_mm=max(each.width_mm for each in sure))
