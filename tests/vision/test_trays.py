import cv2
import numpy as np
import pytest

from sorter.core.errors import InputError
from sorter.core.items import Inspected
from sorter.grade.library import Library
from sorter.pipeline.product import route_choice
from sorter.vision.inspector import open_inspector, usual_step_mm
from tests.carriers import Film, carrier_line, damage, is_ejected, is_purged, piece, product, pulses, sort, verdict_on

MOULD = ("mould", 60)


@pytest.fixture
def config(tmp_path):
    return carrier_line(tmp_path, "trays")


def cob(*arguments, **options):
    return piece("trays", *arguments, **options)


def alternating(first, last):
    return [cob(n, *[MOULD] * (n % 2), along_mm=(n % 3 - 1) * 8) for n in range(first, last + 1)]


def items_of(config, film):
    inspector = open_inspector(config, film, product(config).engine)
    results = [result for frame in film.frames() for result in inspector.offer(frame)]
    return [item for result in results if isinstance(result, Inspected) for item in result.items]


def test_an_empty_tray_is_no_item_and_a_clean_cob_is_one(config):
    cobs = [cob(1), cob(3, MOULD), cob(4)]
    outcome = sort(config, Film("trays", cobs, pulses("trays", 0, 6)))
    assert [(each.outlet, each.label) for each in outcome.verdicts] == [
        (None, "clean"),
        ("reject", "mould"),
        (None, "clean"),
    ]
    assert [each.place.belt_mm for each in outcome.verdicts] == pytest.approx([c.belt_mm for c in cobs], abs=3)
    assert not any(is_purged(outcome, cob(n)) for n in range(7))


def test_one_defect_of_22_px_removes_a_cob(config):
    cobs = [cob(n, (name, 22)) for n, name in enumerate(["mould", "damaged-kernel", "mechanical-damage"] * 4)]
    outcome = sort(config, Film("trays", cobs, pulses("trays", 0, 11)))
    assert [each.outlet for each in outcome.verdicts] == ["reject"] * 12


def test_a_defect_counts_once_wherever_the_seams_of_the_tiles_fall(config):
    cobs = [cob(n, ("mould", 30 + 10 * n)) for n in range(16)]
    items = items_of(config, Film("trays", cobs, pulses("trays", 0, 15)))
    mould = product(config).routes.names.index("mould")
    for n, item in enumerate(items):
        (finding,) = (each for each in item.findings if each.class_index == mould)
        assert max(finding.length_mm, finding.width_mm) == pytest.approx(0.2 * (30 + 10 * n), rel=0.4)
    assert len(items) == 16


@pytest.mark.parametrize("extra_mm", [2, 12, 30, 50, 70, 92])
def test_a_pulse_too_many_shifts_no_verdict(config, extra_mm):
    cobs, at_mm = alternating(0, 6), pulses("trays", 0, 6)
    outcome = sort(config, Film("trays", cobs, sorted([*at_mm, at_mm[2] + extra_mm])))
    assert [verdict_on(outcome, each).outlet for each in cobs] == [None, "reject"] * 3 + [None]
    assert len(outcome.verdicts) == 7 and not any(is_purged(outcome, each) for each in cobs)


@pytest.mark.parametrize("lost", [[3], [2, 3], [1, 3, 5]])
@pytest.mark.parametrize("how", ["missed", "damaged", "dark"])
def test_a_tray_with_no_frame_is_purged_and_its_neighbours_keep_their_verdicts(config, lost, how):
    cobs, at_mm = alternating(0, 6), pulses("trays", 0, 6)
    if how == "missed":
        film = Film("trays", cobs, [each for n, each in enumerate(at_mm) if n not in lost])
    else:
        darken = lambda frame, raw: np.floor_divide(raw, 12 if frame.number in lost else 1, out=raw)  # noqa: E731
        film = Film("trays", cobs, at_mm, damage(*lost) if how == "damaged" else darken)
    outcome = sort(config, film)
    assert [n for n, each in enumerate(cobs) if is_purged(outcome, each)] == lost and outcome.warnings
    for n in set(range(7)) - set(lost):
        assert verdict_on(outcome, cobs[n]).outlet == ("reject" if n % 2 else None)


@pytest.mark.parametrize("pitch_mm", [None, 70, 130, 204])
def test_no_cob_passes_unseen_when_the_pitch_is_wrong_or_not_given(tmp_path, pitch_mm):
    outlet = {"pitches": None, "distance_mm": 600, "stroke_ms": None, "reach_mm": None}
    config = carrier_line(tmp_path, "trays", carriers={"pitch_mm": pitch_mm}, outlet=outlet)
    cobs, at_mm = [cob(n, MOULD) for n in range(13)], pulses("trays", 0, 12)
    outcome = sort(config, Film("trays", cobs, at_mm[:5] + at_mm[6:]))
    assert all(is_ejected(outcome, each) for each in cobs)
    assert any("pitch_mm" in each for each in outcome.warnings) == (pitch_mm is not None)


def test_a_sensor_that_fires_off_centre_still_has_its_missed_tray_purged(config):
    cobs, at_mm = alternating(0, 7), [each - 30 for each in pulses("trays", 0, 7)]
    outcome = sort(config, Film("trays", cobs, at_mm[:4] + at_mm[5:]))
    assert [n for n, each in enumerate(cobs) if is_purged(outcome, each)] == [4] and len(outcome.verdicts) == 7


@pytest.mark.parametrize(
    "text", ["confidence = 0.1", '[[rule]]\nclasses = "mould"\noutlet = "reject"\nmin_confidence = 0.1']
)
def test_a_confidence_that_no_finding_is_reported_at_is_refused(config, text):
    choice = Library(config).draft("faint", f'model = "drawn-cobs"\nkeep_only = "mould"\n{text}\n')
    with pytest.raises(InputError, match=r"faint.toml:\d: .*confidence: .*no finding under 0.2"):
        route_choice(config, choice)


def test_two_cobs_in_a_tray_and_a_thing_that_is_no_produce_are_rejected(config):
    def drop_a_stone(frame, raw):
        if frame.number == 3:
            cv2.ellipse(raw, (900, 600), (160, 110), 20, 0, 360, 215, cv2.FILLED)

    cobs = [cob(0), cob(1, along_mm=-21), cob(1, along_mm=21, seed=99)]
    outcome = sort(config, Film("trays", cobs, pulses("trays", 0, 4), drop_a_stone))
    assert [(each.outlet, each.reason) for each in outcome.verdicts] == [
        (None, "clean"),
        ("reject", "two items together"),
        ("reject", "unknown object"),
    ]


def test_a_stone_in_the_tray_of_a_clean_cob_does_not_ride_on_with_it(config):
    def drop_a_stone(frame, raw):
        if frame.number == 1:
            cv2.circle(raw, (900, 600 + 130), 55, 215, cv2.FILLED)

    cobs = [cob(n, along_mm=21) for n in range(3)]
    outcome = sort(config, Film("trays", cobs, pulses("trays", 0, 3), drop_a_stone))
    assert [each.reason for each in outcome.verdicts] == ["clean", "two items together", "clean"]


@pytest.mark.parametrize(
    ("halves_px", "rgb"),
    [((150, 130), (190, 140, 80)), ((300, 60), (238, 200, 70)), ((480, 115), (110, 60, 25))],
    ids=["a potato", "a short stick of the cobs' colour", "a brown root of their size"],
)
def test_a_warm_foreign_object_alone_in_a_tray_is_ejected(config, halves_px, rgb):
    def drop_it(frame, raw):
        if frame.number == 20:
            painted = np.empty_like(raw)
            film.format.paint(painted, np.array(rgb))
            centre = raw.shape[1] // 2, len(raw) // 2
            inside = cv2.ellipse(np.zeros_like(raw), centre, halves_px, 3, 0, 360, 1, -1)
            cv2.copyTo(painted, inside, raw)

    cobs = [cob(n) for n in range(22) if n != 20]
    film = Film("trays", cobs, pulses("trays", 0, 22), drop_it)
    outcome = sort(config, film)
    verdict = verdict_on(outcome, cob(20))
    assert (verdict.outlet, verdict.label) == ("reject", "unfamiliar")
    assert not any(verdict_on(outcome, each).outlet for each in cobs)


def test_cobs_in_frames_that_should_be_empty_are_not_learnt_as_trays(config):
    cobs = alternating(0, 4)
    outcome = sort(config, Film("trays", cobs, pulses("trays", 0, 4), empty=2))
    assert [verdict_on(outcome, each).outlet for each in cobs] == [None, "reject", None, "reject", None]


@pytest.mark.parametrize("level", [0, 60, 255])
def test_a_covered_or_dazzled_lens_is_not_taken_for_empty_trays(config, level):
    film = Film("trays", [], pulses("trays", 0, 5), lambda frame, raw: frame.number > 2 and raw.fill(level))
    outcome = sort(config, film)
    assert [n for n in range(6) if is_purged(outcome, cob(n))] == [3, 4, 5]


@pytest.mark.parametrize(
    ("positions_mm", "pitch_mm"),
    [
        ([300, 600, 604, 900, 1500, 1800], 300),
        ([100, 102, 250, 253, 400, 401], 148),
        ([0, 250, 650, 960, 1500, 1690], None),
        ([300], None),
    ],
)
def test_a_recording_gives_the_pitch_only_if_its_frames_come_evenly(positions_mm, pitch_mm):
    assert usual_step_mm(positions_mm) == pytest.approx(pitch_mm, abs=2)
