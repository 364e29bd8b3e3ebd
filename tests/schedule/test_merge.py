import math
import random

import pytest

from sorter.core.items import CUT, UNSEEN, GradedStretch, Place, Verdict
from sorter.schedule.merge import Merger
from sorter.schedule.spans import Span

FACING, SIDE_BY_SIDE = [Span(0, 100), Span(0, 100, mirrored=True)], [Span(0, 60), Span(40, 100)]


def verdict(belt_mm, across_mm, outlet=None, width_mm=10):
    return Verdict(Place(belt_mm, across_mm, 10, width_mm), outlet, "", label="good")


def cut(belt_mm, across_mm, width_mm):
    return verdict(belt_mm, across_mm, "reject", width_mm)._replace(seen_whole=False, label=CUT)


def merge(spans, *by_camera):
    merger = Merger(spans, ["reject", "seconds"])
    stretches = (GradedStretch(0, 1000, verdicts, camera=camera) for camera, verdicts in enumerate(by_camera))
    return [item.verdict for stretch in stretches for item in merger.add(stretch)]


@pytest.mark.parametrize(
    ("front", "back", "outlet"),
    [(None, None, None), (None, "seconds", "seconds"), ("reject", None, "reject"), ("seconds", "reject", "reject")],
)
def test_the_worse_side_decides(front, back, outlet):
    assert [each.outlet for each in merge(FACING, [verdict(50, 50, front)], [verdict(51, 49, back)])] == [outlet]


def test_one_side_is_no_evidence_of_the_other():
    ((_, outlet, _, _, _, label),) = merge(FACING, [verdict(50, 50)], [])
    assert (outlet, label) == ("reject", UNSEEN)
    assert [each.label for each in merge(FACING, [verdict(50, 5)], [cut(50, 4, 8)])] == [CUT]


def test_nor_is_it_where_the_back_cameras_are_staggered_against_the_front_ones():
    spans = [Span(0, 160), Span(95, 205, mirrored=True)]
    assert [each.label for each in merge(spans, [verdict(50, 120)], [])] == [UNSEEN]


def test_what_a_seam_cuts_is_graded_by_the_neighbour_that_saw_it_whole():
    assert merge(SIDE_BY_SIDE, [cut(50, 58, 4)], [whole := verdict(50, 61)]) == [whole]
    more_than_that = cut(50, 53, 14)
    assert [each.outlet for each in merge(SIDE_BY_SIDE, [more_than_that], [verdict(50, 58)])] == ["reject"]
    (both,) = merge([Span(0, 50), Span(50, 100)], [cut(50, 47, 6)], [cut(50, 52, 4)])
    assert (both.outlet, both.place) == ("reject", (50, 49, 10, 10))


def test_an_item_waits_only_for_cameras_that_can_see_it_and_only_until_it_is_due():
    merger = Merger(SIDE_BY_SIDE, ["reject"])
    alone, shared = verdict(50, 10), verdict(50, 50)
    assert [each.verdict for each in merger.add(GradedStretch(0, 100, [alone, shared]))] == [alone]
    assert not merger.due(40) and [each.verdict.outlet for each in merger.due(46)] == ["reject"]
    assert not merger.add(GradedStretch(0, 100, [shared], camera=1)) and not merger.due()


def test_a_worse_side_that_comes_too_late_gets_air_but_no_second_count():
    merger = Merger([Span(0, 50), Span(48, 100)], ["reject"])
    merger.add(GradedStretch(0, 100, [verdict(50, 46)]))
    assert [each.verdict.outlet for each in merger.due()] == [None]
    (late,) = merger.add(GradedStretch(0, 100, [verdict(50, 49, "reject")], camera=1))
    assert (late.verdict.outlet, late.verdict.continues) == ("reject", True)


def test_a_side_that_comes_metres_late_is_not_counted_again():
    merger = Merger(FACING, ["reject"])
    merger.add(GradedStretch(0, 100, [verdict(50, 50)]))
    assert len(merger.due()) == 1 and not merger.add(GradedStretch(100, 9000, []))
    (late,) = merger.add(GradedStretch(0, 100, [verdict(50, 50, "reject")], camera=1))
    assert late.verdict.continues and not merger.due()


@pytest.mark.parametrize("seed", range(5))
def test_each_item_has_one_verdict_however_the_cameras_stretches_interleave(seed):
    chance = random.Random(seed)
    places = chance.sample([(11 * row, 6 + 11 * lane) for row in range(1, 90) for lane in range(9)], 400)
    sides = [{place: chance.choice([None] * 9 + ["reject"]) for place in places} for _ in FACING]
    seen = [
        [verdict(*(each + chance.uniform(-1, 1) for each in place), outlet) for place, outlet in side.items()]
        for side in sides
    ]
    merger, reached_mm, merged = Merger(FACING, ["reject"]), [0.0, 0.0], []
    while min(reached_mm) < 1100:
        camera = chance.randrange(2)
        from_mm, to_mm = reached_mm[camera], reached_mm[camera] + chance.uniform(1, 150)
        verdicts = [each for each in seen[camera] if from_mm <= each.place.belt_mm < to_mm]
        merged += merger.add(GradedStretch(from_mm, to_mm, verdicts, camera=camera))
        reached_mm[camera] = to_mm
    found = {min(places, key=lambda place: math.dist(place, each.place[:2])): each.outlet for each, _ in merged}
    assert len(merged) == len(places) and found == {place: sides[0][place] or sides[1][place] for place in places}


def test_a_place_goes_to_the_line_and_back():
    span, place = Span(20, 120, mirrored=True, upstream_mm=30), Place(500, 10, 8, 6)
    assert span.on_line(place) == (530, 110, 8, 6) and span.in_view(span.on_line(place)) == place
