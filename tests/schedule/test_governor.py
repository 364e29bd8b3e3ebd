import random
from itertools import pairwise

import pytest

from sorter.schedule.governor import MOST_CLUMPED, Governor

FULL_MM_S, FEEDER_MM, STEP_MM = 300, 200, 170


class Plant:
    """At full feed and speed, the items load vision with `items`, and the belt itself with `belt`."""

    def __init__(self, has_feeder=True, items=0.0, belt=0.05, covered=0.15, noise=0.1):
        self.governor = Governor(has_feeder, FEEDER_MM, 0.5)
        self.items, self.belt, self.covered, self._noise = items, belt, covered, noise
        self._random, self._fed = random.Random(1), [(-1e9, 1.0)]
        self.now_s = self._belt_mm = self._looked_mm = 0.0
        self.changes = []

    @property
    def load(self):
        return self.items * self.governor.feed + self.belt * self.governor.pace

    def run(self, seconds):
        governor = self.governor
        for _ in range(round(seconds / 0.05)):
            self.now_s += 0.05
            self._belt_mm += 0.05 * FULL_MM_S * governor.pace
            if self._belt_mm >= self._looked_mm + STEP_MM:
                from_mm, self._looked_mm = self._looked_mm, self._looked_mm + STEP_MM
                density = [each for at_mm, each in self._fed if at_mm <= from_mm + STEP_MM / 2][-1]
                density *= self._random.gauss(1, self._noise)
                work_s = (self.items * density + self.belt) * STEP_MM / FULL_MM_S
                governor.looked(from_mm, self._looked_mm, work_s, self.covered * density * STEP_MM)
            before = governor.feed, governor.pace
            governor.step(self.now_s, self._belt_mm, FULL_MM_S, FULL_MM_S / 10)
            if before != (governor.feed, governor.pace):
                self.changes.append((self.now_s, governor.feed * governor.pace))
                self._fed.append((self._belt_mm + FEEDER_MM, governor.feed / governor.pace))


def test_a_load_that_vision_can_handle_changes_nothing():
    plant = Plant(items=0.6)
    plant.run(600)
    assert not plant.changes


@pytest.mark.parametrize("items", [1.2, 3, 8])
def test_on_overload_the_feed_goes_down_and_the_belt_keeps_its_speed(items):
    plant = Plant(items=items)
    plant.run(5)
    assert 0.5 < plant.load < 0.85 and plant.governor.pace == 1
    plant.run(300)
    assert 0.5 < plant.load < 0.85 and len(plant.changes) <= 3


@pytest.mark.parametrize("has_feeder", [True, False])
def test_work_that_is_the_belts_slows_the_belt_and_crowds_it_no_more_than_it_must(has_feeder):
    plant = Plant(has_feeder, belt=3, covered=0.1)
    plant.run(5)
    assert 0.5 < plant.load < 0.85
    plant.run(300)
    assert plant.changes[-1][0] < 5 and plant.governor.feed == (plant.governor.pace if has_feeder else 1)


def feed_after(*looks):
    """Each is its seconds of work, and its items."""
    governor = Governor(True, FEEDER_MM, 0.5)
    for number, (work_s, items) in enumerate(looks):
        governor.looked(number * 150, (number + 1) * 150, work_s, 10, items)
    governor.step(0, 300, FULL_MM_S, FULL_MM_S / 10)
    return governor.feed


def test_a_quick_look_before_a_sudden_overload_does_not_soften_the_cut():
    assert feed_after((0.05, 60), (1.5, 60)) == feed_after((1.5, 60)) < 0.2


def test_the_fewer_items_a_look_holds_the_more_time_is_kept_for_a_chance_crowd():
    assert 0.12 < feed_after((1.5, 60)) < 0.16 < 0.2 < feed_after((1.5, 6000)) < 0.23


def test_the_feed_rises_again_in_one_direction_once_the_overload_has_passed():
    plant = Plant(items=3)
    plant.run(20)
    plant.items, plant.changes = 0.3, []
    plant.run(40)
    assert plant.governor.feed == 1 and all(a[1] < b[1] for a, b in pairwise(plant.changes))


def test_crowding_turns_a_feeder_down_and_never_slows_the_belt():
    fed, unfed = Plant(covered=0.8), Plant(has_feeder=False, covered=0.8, items=2)
    fed.run(10)
    unfed.run(10)
    assert fed.governor.feed == pytest.approx(0.5, abs=0.1) and not fed.governor.crowded
    assert unfed.governor.crowded and fed.governor.pace == unfed.governor.pace == 1


def test_clumps_turn_the_feed_down_until_they_are_few():
    governor, belt_mm = Governor(True, FEEDER_MM, 0.5), 0
    for step in range(300):
        covered_mm = 0.2 * governor.feed * STEP_MM
        governor.looked(
            belt_mm, belt_mm + STEP_MM, 0.01, covered_mm, 100 * governor.feed, 0.4 * governor.feed * covered_mm
        )
        belt_mm += STEP_MM
        governor.step(step * STEP_MM / FULL_MM_S, belt_mm, FULL_MM_S, FULL_MM_S / 10)
    assert 0.2 < governor.feed < MOST_CLUMPED / 0.4 and not governor.clumps and governor.pace == 1
