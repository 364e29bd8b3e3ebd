"""A mark is an object, until the belt's calibration has mapped it."""

import cv2
import numpy as np
import pytest

from sorter.virtual.recordings import write_recording
from tests.lines import sorter, sorter_json, write_line
from tests.vision.scenes import Scene, lump

LAP_MM = 600
STAIN, STONE = lump(12, 16, (95, 95, 97)), lump(8, 8, (92, 92, 94))


def marked(start_mm, laps):
    """A slanting splice, a line of print and a stain on each lap."""
    scene, splice, print_ = Scene(), np.zeros((140, 700, 4), np.uint8), np.zeros((70, 400, 4), np.uint8)
    cv2.line(splice, (0, 20), (699, 120), (70, 70, 72, 255), 16)
    cv2.putText(print_, "PU-85 FDA", (5, 55), cv2.FONT_HERSHEY_SIMPLEX, 2, (40, 40, 40, 255), 8)
    for belt_mm in start_mm + LAP_MM * np.arange(laps):
        scene.mark(splice, belt_mm, 64)
        scene.mark(print_, belt_mm + 170, 60)
        scene.mark(STAIN, belt_mm + 380, 50)
    return scene


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("line"), marked(230, 3)
    scene.positions_mm = [0]
    next(scene.frames())
    write_recording(folder / "empty", scene._imager, np.arange(0, 2.4 * LAP_MM, 40), 300)
    assert sorter_json("calibrate", write_line(folder), "--recording", folder / "empty")["belt"]["marks_mm2"] > 1000
    return folder


def test_with_no_calibration_a_mark_gets_air_on_every_lap(tmp_path):
    outcome = marked(100, 5).decide(tmp_path, np.arange(0, 3100, 31))
    ejected_mm = np.array([verdict.place.belt_mm for verdict in outcome.verdicts if verdict.outlet])
    assert all(np.abs(ejected_mm - 480 - LAP_MM * lap).min() < 2 for lap in range(5))


@pytest.mark.parametrize("places_mm", [range(200, 3800, 600), range(200, 1100, 150)])
def test_grey_stones_in_one_lane_never_pass_for_a_stain(tmp_path, places_mm):
    scene = Scene()
    for belt_mm in places_mm:
        scene.put(STONE, belt_mm, 50)
    scene.decide(tmp_path, np.arange(0, places_mm[-1] + 100, 31))
    assert not scene.not_once and not scene.wrong


def test_mapped_marks_are_counted_and_set_aside_wherever_the_belt_starts(calibrated):
    scene = marked(137, 4)
    for lap in range(4):
        scene.seed(137 + LAP_MM * lap, 50, "white-waxy")
        scene.put(lump(9, 9), 137 + LAP_MM * lap + 170, 75)
    outcome = scene.decide(calibrated, np.arange(0, 2450, 13))
    assert not scene.not_once and not scene.wrong and outcome.set_aside["marks"] >= 12


def test_a_mapped_stain_excuses_no_stone_in_its_lane_nor_one_on_it(calibrated):
    scene = marked(137, 3)
    scene.put(STAIN, 137 + 440, 50)
    scene.put(lump(6, 6, (20, 20, 20)), 137 + LAP_MM + 380, 50)
    scene.decide(calibrated, np.arange(0, 1800, 13))
    assert not scene.not_once and not scene.wrong


def test_a_recording_is_for_the_belts_step_alone(calibrated):
    said = sorter("calibrate", calibrated / "line.toml", "scale", "--recording", calibrated / "empty", status=2).stderr
    assert "`belt` alone" in said
