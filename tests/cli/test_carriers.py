"""Trays and rollers through the commands. The demo runs slowly here, so that a busy computer keeps up."""

from dataclasses import replace

import cv2
import pytest

from sorter.virtual.camera.carrier_imager import OPTICS, CarrierImager
from sorter.virtual.recordings import write_recording
from tests.carriers import CARRIAGES, carrier_line, piece
from tests.lines import sorter, sorter_json, write_line


@pytest.mark.parametrize("kind", ["trays", "rollers"])
def test_a_new_line_passes_its_check_and_finds_its_carriers_empty(tmp_path, kind):
    line = sorter_json("init", tmp_path, "--line", kind)["line"]
    text = (tmp_path / "line.toml").read_text()
    (tmp_path / "line.toml").write_text(text.replace("speed_mm_s = ", "speed_mm_s = 100 # "))
    assert any("a second pass in each lane" in fact for fact in sorter_json("check", line)["facts"])
    replayed = sorter_json("replay", line, tmp_path / "recording")
    assert (replayed["items"], replayed["warnings"], replayed["looks"]) == ([], [], 2)


@pytest.mark.parametrize(("kind", "seconds"), [("trays", 8), ("rollers", 6)])
def test_the_demo_sorts(tmp_path, kind, seconds):
    options = "--speed-mm-s", 250, "--seconds", seconds, "--defects", 0.5, "--picture", tmp_path / "frame.png"
    score = sorter_json("demo", "--line", kind, "--feeder", "none", *options)
    assert score["items"] > 12 and score["defects"] > 4 and score["uninspected_passed"] == score["phantoms"] == 0
    assert score["defects_ejected"] >= score["defects"] - 2 and score["good_ejected"] <= 2
    assert cv2.imread(score["picture"]).shape[:2] == (OPTICS[kind].height_px, OPTICS[kind].width_px)


def test_the_demo_refuses_options_of_another_kind_of_line():
    assert "are for belts" in sorter("demo", "--line", "trays", "--wiring", "four-modules", status=2).stderr
    assert "--line trays" in sorter("demo", "--bad-triggers", 0.05, status=2).stderr


def test_a_recording_of_trays_further_apart_than_the_view_needs_no_pitch(tmp_path):
    carriage = replace(CARRIAGES["trays"], nominal_pitch_mm=350)
    imager = CarrierImager(OPTICS["trays"], carriage, seed=0)
    for tray, flaws in {2: [], 3: [("mould", 40)], 5: [], 6: [], 7: [("damaged-kernel", 22)]}.items():
        imager.lay(replace(piece("trays", tray, *flaws, seed=2 * tray + 1), belt_mm=carriage.centre_mm(tray)))
    at_mm = [carriage.centre_mm(tray) for tray in (0, 1, 2, 3, 3.01, 4, 5, 7)]
    write_recording(tmp_path / "recording", imager, at_mm, 300)
    line = write_line(tmp_path, "drawn-cobs", "belt", line={"kind": "trays"})
    replayed = sorter_json("replay", line, tmp_path / "recording")
    assert [(round(each["belt_mm"] / carriage.pitch_mm - 0.37), each["outlet"]) for each in replayed["items"]] == [
        (2, None),
        (3, "reject"),
        (5, None),
        (7, "reject"),
    ]
    ((from_mm, to_mm),) = (gap for gap in replayed["uninspected_mm"] if gap[0] > at_mm[2])
    assert at_mm[6] + 200 < from_mm < carriage.centre_mm(6) < to_mm < at_mm[7] - 200


def test_a_recording_of_empty_carriers_serves_a_product_of_any_colour(tmp_path):
    carriage = CARRIAGES["rollers"]
    imager = CarrierImager(OPTICS["rollers"], carriage, seed=0)
    write_recording(tmp_path / "empty", imager, (0, 30), 300)
    imager.lay(piece("rollers", 0))
    write_recording(tmp_path / "fruit", imager, [carriage.centre_mm(cup) for cup in range(-4, 4)], 300)
    line = carrier_line(tmp_path, "rollers", carriers={"any_colour": True, "empty": "empty"}).source.path
    assert [each["outlet"] for each in sorter_json("replay", line, tmp_path / "fruit")["items"]] == [None]
    write_recording(tmp_path / "other", CarrierImager(OPTICS["trays"], CARRIAGES["trays"], seed=0), (0, 30), 300)
    assert "carriers.empty: its frames are not" in sorter("replay", line, tmp_path / "other", status=2).stderr
