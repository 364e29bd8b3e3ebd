"""A classifier is one class with one method, and serves belts and carriers alike."""

import math

import pytest

from sorter.pipeline.product import load_product
from sorter.vision.evidence.interface import Classification, Evidence
from sorter.vision.inspector import open_inspector
from tests import carriers
from tests.lines import make_line
from tests.vision.scenes import Scene, lump


class BySide(Evidence):
    """What lies to the right of `middle_px` gets a taught model's answer, which is worse in each later view."""

    def __init__(self, middle_px):
        self.middle_px, self.goodness = middle_px, 1

    def classify(self, frame, outlines):
        assert all(each.measures.long_mm > 5 for each in outlines)
        right = [each.points_px[:, 0].min() > self.middle_px for each in outlines]
        self.goodness /= 2 if any(right) else 1
        return [Classification((self.goodness, 0), (0,)) if each else Classification((0.1, 0.9)) for each in right]


def items_of(config, source, engine):
    inspector = open_inspector(config, source, engine)
    results = [result for frame in source.frames() for result in inspector.offer(frame)] + [*inspector.finish()]
    return sorted((item for result in results for item in result.items), key=lambda item: item.place.across_mm)


def test_it_is_given_the_whole_items_of_a_belt(tmp_path, monkeypatch):
    monkeypatch.setattr("sorter.vision.belt.inspection.open_evidence", lambda *given: BySide(320))
    config, scene = make_line(tmp_path), Scene()
    for across_mm in (1, 30, 100):
        scene.put(lump(8, 10), 120, across_mm)
    scene.positions_mm = range(0, 200, 40)
    cut, left, right = items_of(config, scene, load_product(config).engine)
    assert not cut.scores and not cut.seen_whole
    assert left.scores == (0.1, 0.9) and right.scores == (0.5, 0) and not left.doubt


def test_it_is_given_each_view_of_a_fruit(tmp_path, monkeypatch):
    evidence = BySide(300)
    monkeypatch.setattr("sorter.vision.carriers.inspector.open_evidence", lambda *given: evidence)
    config = carriers.carrier_line(tmp_path, "rollers")
    fruit = [carriers.piece("rollers", 3, lane=lane) for lane in (0, 1)]
    film = carriers.Film("rollers", fruit, carriers.pulses("rollers", 1, 5))
    left, right = items_of(config, film, carriers.product(config).engine)
    (finding,) = left.findings
    assert finding[:2] == (1, pytest.approx(0.9)) and finding.spans(left.place)
    assert right.findings is None and evidence.goodness < 0.5
    views = -math.log2(evidence.goodness)
    assert right.scores[0] / (1 - right.scores[0]) == pytest.approx(views * evidence.goodness / (1 - evidence.goodness))
