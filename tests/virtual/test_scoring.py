"""The virtual line must be able to give a bad score."""

import numpy as np
import pytest

from sorter.devices.modbus import rtu
from sorter.virtual.belt import Belt
from sorter.virtual.camera.imager import Imager, Optics
from sorter.virtual.demo import registered_by_inspection
from sorter.virtual.product.feeder import Feeder, FeedItem
from sorter.virtual.product.piece import Piece
from sorter.virtual.rig.rig import Rig
from sorter.virtual.score import good_lost_by_reason, keep_score
from tests.lines import make_line
from tests.vision.scenes import lump


@pytest.mark.parametrize(
    ("lane", "from_s", "to_s", "error_mm"), [(1, 4.98, 5.04, 1), (2, 4.9, 5.1, None), (1, 5.01, 5.1, None)]
)
def test_air_removes_only_what_is_over_it(tmp_path, lane, from_s, to_s, error_mm):
    belt = Belt(ramp_mm_s2=1e9, slip=0)
    belt.drive(0, 100)
    rig, piece = Rig(make_line(tmp_path), 288, belt), Piece(100, 13, 5, "reject")
    rig.put(piece)
    for time_s, on in ((from_s, True), (to_s, False)):
        rig.wires["valves"].devices[1].write_coils(lane, [on], time_s)
    rig.advance(6)
    assert piece.passed and piece.landed_in == (error_mm and "reject")
    assert piece.pulse_error_mm == (error_mm and pytest.approx(error_mm, abs=1e-3))


def test_a_wire_spends_its_time_and_ignores_damaged_requests(tmp_path):
    wire, frame = Rig(make_line(tmp_path), 288, Belt()).wires["valves"], rtu.write_coils(1, 0, 32, 1).frame
    wire.hear(frame, 0)
    assert not wire.advance(0.00285) and not wire.devices[1].coils[0]
    assert not wire.advance(0.0029) and wire.devices[1].coils[0]
    assert len(wire.advance(0.0036)) == 8
    wire.hear(frame[:-1] + b"\0", 1)
    assert not wire.advance(2)


def test_the_score_counts_each_kind_of_mistake():
    pieces = [
        Piece(0, 10, 5, "reject", landed_in="reject", passed=True, pulse_error_mm=-1.5),
        Piece(50, 10, 5, "reject", landed_in="small", passed=True),
        Piece(100, 10, 5, None, landed_in="reject", passed=True),
        Piece(900, 10, 5, None, passed=True),
    ]
    verdicts = [(1, 10, 10, 10, True), (49, 9, 10, 10, True), (51, 11, 10, 10, True), (300, 10, 10, 10, False)]
    score = keep_score(pieces, np.array(verdicts), np.array([50.0]), Optics())
    assert (score.items, score.defects, score.defects_ejected, score.good_ejected) == (4, 2, 1, 1)
    assert (score.uninspected_passed, score.counted_once, score.phantoms, score.pulses_within_1_mm) == (1, 1, 1, 0)


def test_a_stone_is_a_reject_with_a_count_of_its_own():
    pieces = [Piece(0, 10, 4, "reject", None, landed_in=to, passed=True) for to in ("reject", None)]
    score = keep_score([*pieces, Piece(50, 10, 5, "reject", passed=True)], np.zeros((0, 5)), np.zeros(1), Optics())
    assert (score.defects, score.defects_ejected, score.stones, score.stones_ejected) == (3, 1, 2, 1)


def test_each_good_item_that_is_lost_has_one_reason():
    def lost(belt_mm, **more):
        return Piece(belt_mm, 10, 5, None, landed_in="reject", passed=True, **more)

    pieces = [lost(0), lost(10), lost(100), lost(107), lost(200, purged=True), Piece(300, 10, 5, None, passed=True)]
    verdicts = [(0, 10, 10, 10, True), (10, 10, 10, 10, False), (103, 10, 17, 10, True), (300, 10, 10, 10, True)]
    reasons = good_lost_by_reason(pieces, np.array(verdicts), ["whole", "broken", "clump", "unknown"])
    assert list(reasons.items()) == [("clump", 2), ("whole", 1), ("neighbour", 1), ("purged", 1)]


def test_a_verdict_on_the_belts_stain_is_no_phantom():
    optics, frame = Optics(320, 160, lap_mm=100), np.empty((160, 320), np.uint8)
    Imager(optics, seed=0).draw(73, 0, frame)
    row, column = np.argwhere(frame < 110).mean(axis=0)
    stain = 73 + (80 - row) * optics.mm_per_px, column * optics.mm_per_px
    verdicts = np.array([(*np.add(stain, (further_mm, 0)), 18, 18, True) for further_mm in (0, 100, 130)])
    score = keep_score([], verdicts, np.zeros(0), optics)
    assert (score.stain_verdicts, score.phantoms) == (2, 1)


@pytest.mark.parametrize(
    ("verdicts", "frame_mm", "uninspected", "at_risk"),
    [
        ([(1, 11, 10, 10, False)], 0, 0, 0),
        ([(-10, 10, 30, 10, False)], 0, 0, 0),
        ([], 0, 1, 1),
        ([(0, 25, 10, 10, False)], 0, 1, 1),
        ([(0, 20, 10, 10, False)], 0, 0, 1),
        ([(0, 10, 10, 10, False)], 500, 1, 1),
        ([(0, 10, 10, 10, True)], 0, 0, 1),
    ],
    ids=[
        "accepted",
        "one of a clump",
        "shown but not judged",
        "only its neighbour judged",
        "hidden against it",
        "never shown",
        "missed",
    ],
)
def test_an_item_that_rides_on_needs_a_frame_and_a_verdict_that_accepts_it(verdicts, frame_mm, uninspected, at_risk):
    pieces = [Piece(0, 10, 5, None, passed=True), Piece(60, 10, 5, None, landed_in="reject", passed=True)]
    score = keep_score(pieces, np.array(verdicts).reshape(-1, 5), np.array([frame_mm]), Optics())
    assert (score.uninspected_passed, score.at_risk) == (uninspected, at_risk)
    assert score.overlooked == (at_risk - uninspected and not verdicts[0][4])


def test_a_standing_belt_fills_up_and_items_never_stack():
    feeder = Feeder([FeedItem(5, None)], 0, 100, seed=0)
    places = np.array([(p.belt_mm, p.across_mm) for _ in range(200) if (p := feeder.drop(0))])
    apart = np.linalg.norm(places[:, None] - places, axis=2) + 100 * np.eye(len(places))
    assert 15 < len(places) < 45 and apart.min() >= 10


@pytest.mark.parametrize(("speed_mm_s", "length_px"), [(0, 50), (2000, 58)])
def test_an_item_is_rendered_at_its_place_with_the_blur_of_its_speed(speed_mm_s, length_px):
    imager, frame = Imager(Optics(320, 240, noise=0, lap_mm=None), seed=0), np.empty((240, 320), np.uint8)
    imager.put(lump(10, 10, (0, 0, 0)), 1000, 20)
    imager.expose(1005, speed_mm_s, frame)
    rows, columns = np.nonzero(frame < 115)
    assert (rows.mean() + 0.5, columns.mean() + 0.5) == pytest.approx((145, 100), abs=0.6)
    assert np.ptp(rows) + 1 == pytest.approx(length_px, abs=2)


@pytest.mark.parametrize(("belongs_in", "at_risk"), [(None, 0), ("reject", 1)])
def test_a_verdict_on_a_stain_beside_a_good_item_puts_nothing_at_risk(belongs_in, at_risk):
    verdicts = np.array([(0, 10, 10, 10, False), (6, 10, 5, 6, True)])
    assert keep_score([Piece(0, 10, 5, belongs_in, passed=True)], verdicts, np.zeros(1), Optics()).at_risk == at_risk


def test_a_frame_that_a_stale_count_misplaced_is_scored_where_its_items_were():
    pieces = [Piece(100 * (number // 3) + 10 * number, 20 + 30 * (number % 3), 4, None) for number in range(9)]
    behind_mm = (0, 15, 7)
    records = [
        {"belt_mm": piece.belt_mm - behind_mm[number // 3], "across_mm": piece.across_mm, "decided_s": number // 3}
        for number, piece in enumerate(pieces)
    ]
    assert registered_by_inspection(records, pieces, 15) == [(0, 0, 0), (3, 0, 15), (6, 0, 7)]
    assert registered_by_inspection(records, pieces, 5)[1] == (3, 0, 2.5)  # Further off than a count can explain.
