"""The stored empty view: what it puts right, and what happens when it no longer fits."""

from dataclasses import replace

import numpy as np
import pytest

from sorter.commission.calibrate.belt import BELT
from sorter.commission.calibrate.frame_series import FrameSeries, KeptFrame
from sorter.core.errors import Fault, InputError
from sorter.virtual.camera.carrier_imager import OPTICS, CarrierImager
from sorter.virtual.camera.mount import Mounted, blank_sheet
from sorter.vision.grid import Grid
from sorter.vision.view.calibration import Calibration
from sorter.vision.view.stored_view import view_path
from tests import carriers
from tests.commission.calibrate.studio import calibrated, series_of
from tests.lines import make_line
from tests.vision.scenes import Scene, lump

POOR_LIGHT = {"cast": (0.6, 1, 0.85), "vignette": 0.35, "slope": 0.2}
RUN_MM = [0, 200, 240, 280, 320]
SORTED_MM = np.arange(0, 500, 20)


def store(folder, monkeypatch, **optics):
    series = series_of(Scene(**optics).optics, RUN_MM, blank_sheet())
    return calibrated(monkeypatch, BELT, make_line(folder), [series], ",")


def fed(**optics):
    scene = Scene(**optics)
    scene.strew(100, 400, 50)
    return scene


def test_a_colour_cast_and_uneven_light_are_taken_out(tmp_path, monkeypatch):
    session, optics = store(tmp_path, monkeypatch, **POOR_LIGHT), Scene(**POOR_LIGHT).optics
    assert session.facts["belt"]["white"] == pytest.approx(POOR_LIGHT["cast"], abs=0.01)
    calibration = Calibration(session.config, Grid(session.config, optics.format))
    sheet, empty = (each.raw for each in series_of(optics, [0, 400], blank_sheet()).frames)
    calibration.try_on(empty)
    blocks = np.array(
        [
            plane[::2, ::2].reshape(12, 20, 16, 20).mean(axis=(1, 3))
            for plane in optics.format.planes(calibration.correct(sheet))
        ]
    )
    assert np.ptp(blocks) < 0.05 * blocks.mean()


def test_seeds_that_poor_light_misnames_are_then_named_rightly(tmp_path, monkeypatch):
    before, after = fed(**POOR_LIGHT), fed(**POOR_LIGHT)
    before.decide(tmp_path, SORTED_MM)
    store(tmp_path, monkeypatch, **POOR_LIGHT)
    after.decide(tmp_path, SORTED_MM)
    assert len(before.wrong) > 5 and not (after.wrong or after.not_once or after.outcome.warnings)


def test_a_start_on_a_crowded_belt_is_judged_against_the_stored_belt(tmp_path, monkeypatch):
    def lost():
        scene = Scene()
        for belt_mm in range(-45, 46, 15):
            for across_mm in range(8, 128, 16):
                scene.put(np.full((55, 55, 4), (40, 70, 200, 255), np.uint8), belt_mm, across_mm)
        scene.decide(tmp_path, [0, 1])
        return [each for each, found in zip(scene.pieces, scene.verdicts, strict=True) if not found]

    assert lost()  # Some of the product is taken for belt.
    store(tmp_path, monkeypatch)
    assert not lost()


def test_a_stone_in_a_recordings_first_frames_is_an_item_with_a_stored_belt_or_without(tmp_path, monkeypatch):
    def verdicts():
        scene = Scene()
        scene.known_empty = 2
        scene.put(lump(10, 10, (95, 95, 97)), 0, 60)
        return scene.decide(tmp_path, [0, 20, 40]).verdicts

    assert [each.outlet for each in verdicts()] == ["reject"]
    store(tmp_path, monkeypatch)
    assert [each.outlet for each in verdicts()] == ["reject"]


@pytest.mark.parametrize(
    ("changed", "why"),
    [
        ({"width_px": 720}, "640×480"),
        ({"belt_rgb": (50, 80, 150)}, "the belt or its light has changed"),
        ({"belt_rgb": (80, 81, 83)}, "the light is at 60 %"),
    ],
)
def test_a_view_that_no_longer_fits_changes_no_verdict(tmp_path, monkeypatch, changed, why):
    verdicts = fed(**changed).decide(tmp_path, SORTED_MM).verdicts
    store(tmp_path, monkeypatch)
    outcome = fed(**changed).decide(tmp_path, SORTED_MM)
    assert outcome.verdicts == verdicts and [why in each for each in outcome.warnings] == [True]


def test_nothing_is_vouched_for_once_a_needed_correction_no_longer_fits(tmp_path, monkeypatch):
    store(tmp_path, monkeypatch, **POOR_LIGHT)
    for scene, camera in ((fed(cast=(1, 0.8, 0.7)), {}), (fed(**POOR_LIGHT), {"white_balance": [1.6, 1, 1.2]})):
        outcome = scene.decide(tmp_path, SORTED_MM, camera=camera)
        assert not outcome.verdicts and outcome.uninspected_mm == [(-48, 528)]
        assert "The stored empty view does not fit" in outcome.warnings[0]


def test_colours_are_left_alone_when_no_sheet_was_laid(tmp_path, monkeypatch):
    scene = Scene(belt_rgb=(50, 80, 150))
    scene.strew(-40, 40, 20)
    series = series_of(scene.optics, RUN_MM, sprites=scene.sprites)
    assert calibrated(monkeypatch, BELT, make_line(tmp_path), [series], ",").facts["belt"]["white"] is None


def test_a_belt_with_product_on_it_or_a_sheet_that_is_overexposed_is_not_stored(tmp_path, monkeypatch):
    scene, config = fed(), make_line(tmp_path)
    with pytest.raises(Fault, match="something lies on it"):
        calibrated(monkeypatch, BELT, config, [series_of(scene.optics, RUN_MM, sprites=scene.sprites)], ",")
    series = series_of(scene.optics, RUN_MM, blank_sheet())
    series.frames[0].raw[:] = 255
    with pytest.raises(Fault, match="too bright"):
        calibrated(monkeypatch, BELT, config, [series], ",")
    assert not view_path(config).exists()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[:5000],
        lambda data: data[:900] + bytes(99) + data[999:],
        lambda data: data.replace(b"(480, 640)", b"(480, 640("),
        lambda data: data[: (flags := data.index(b"PK\1\2") + 8)] + b"\1" + data[flags + 1 :],
    ],
)
def test_a_damaged_file_is_refused_with_the_remedy(tmp_path, monkeypatch, spoil):
    path = view_path(store(tmp_path, monkeypatch).config)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=r"empty-view.npz: is damaged. Run `sorter calibrate"):
        fed().decide(tmp_path, SORTED_MM)


def test_apples_under_a_colour_cast_are_graded_as_in_white_light(tmp_path, monkeypatch):
    optics, config = replace(OPTICS["rollers"], cast=(0.45, 0.6, 1)), carriers.carrier_line(tmp_path, "rollers")
    camera, series = (
        Mounted(optics, CarrierImager(optics, carriers.CARRIAGES["rollers"], 0), 0),
        FrameSeries(optics.format),
    )
    camera.lay(blank_sheet())
    for belt_mm in (0, 700):
        camera.expose(belt_mm, 0, raw := np.empty((optics.height_px, optics.width_px), np.uint8))
        series.frames.append(KeptFrame(belt_mm, raw, False))
    pieces = [carriers.piece("rollers", cup) for cup in range(4, 8)]

    def outlets(optics):
        outcome = carriers.sort(
            config, carriers.Film("rollers", pieces, carriers.pulses("rollers", 0, 11), optics=optics)
        )
        return [(each.outlet, each.label) for each in outcome.verdicts]

    true = outlets(None)
    assert outlets(optics) != true
    calibrated(monkeypatch, BELT, config, [series], ",")
    assert outlets(optics) == true and not outlets(replace(optics, cast=(1, 0.7, 1)))
