"""What the board gives, against the virtual camera's hidden values."""

import cv2
import numpy as np
import pytest

from sorter.commission.calibrate.scale import SCALE
from sorter.core.errors import Fault
from sorter.virtual.camera.imager import Optics
from sorter.virtual.camera.mount import printed_board
from sorter.vision.grid import Grid
from tests.commission.calibrate.studio import calibrated, series_of
from tests.lines import make_line

RIDE_MM = np.linspace(0, 150, 7)


def worst_error_mm(config, optics):
    """Of the place that the line gives to a point, all over the view."""
    grid = Grid(config, optics.format)
    x, y = (each.ravel() for each in np.meshgrid(*(np.linspace(0, n, 9) for n in (optics.width_px, optics.height_px))))
    places = grid.to_places(0, grid.from_pixels(np.column_stack([x, y, x, y])))
    aside, onward = optics.looks_at(x - optics.width_px / 2, y - optics.height_px / 2)
    true = np.column_stack([-onward * optics.mm_per_px, aside * optics.mm_per_px + optics.width_mm / 2])
    return np.abs(places[:, :2] - true).max()


@pytest.mark.parametrize(
    ("optics", "counted"),
    [
        (Optics(mm_per_px=0.2137, barrel=0.05, skew_deg=1.2, cast=(0.6, 1, 0.5), vignette=0.4), 1.25),
        (Optics(960, 720, 0.31, travel="up", barrel=-0.02, skew_deg=-3), -0.8),
        (Optics(720, 960, 0.3, travel="left", barrel=0.1, noise=5), 3),
    ],
)
def test_the_hidden_scale_lens_travel_and_count_are_found(tmp_path, monkeypatch, optics, counted):
    series = series_of(optics, RIDE_MM, printed_board(), counted)
    config = calibrated(monkeypatch, SCALE, make_line(tmp_path), [series], "100,,yes").config
    assert config.camera.mm_per_px == pytest.approx(optics.mm_per_px, rel=0.001)
    assert config.encoder.counts_per_mm == pytest.approx(20 * abs(counted), rel=0.001)
    assert (config.camera.travel, config.encoder.reversed) == (optics.travel, counted < 0)
    assert config.camera.lens.skew_deg == pytest.approx(optics.skew_deg, abs=0.05)
    assert worst_error_mm(config, optics) < 0.5


def test_a_view_far_wider_than_the_board_is_measured_in_two_rides(tmp_path, monkeypatch):
    optics = Optics(1920, 1200, 0.2, barrel=0.1, skew_deg=0.7)
    all_series = [series_of(optics, RIDE_MM[::2], printed_board(aside_mm=aside_mm)) for aside_mm in (0, 80)]
    config = calibrated(monkeypatch, SCALE, make_line(tmp_path), all_series, "100,,yes,,yes").config
    assert worst_error_mm(config, optics) < 0.5


SMALL = Optics(960, 720, 0.3)


def test_a_view_that_shows_one_row_of_the_boards_corners_is_refused(tmp_path, monkeypatch):
    series = series_of(Optics(960, 130, 0.3), np.arange(0, 61, 15), printed_board(turned_deg=0))
    with pytest.raises(Fault, match="The board was found in 0 of 5 frames"):
        calibrated(monkeypatch, SCALE, make_line(tmp_path), [series], "100,,yes")


def test_a_true_lens_is_left_out_and_a_printers_scaling_is_undone(tmp_path, monkeypatch):
    config = make_line(tmp_path, camera={"lens": {"size_px": [640, 480], "skew_deg": 2}})
    config = calibrated(monkeypatch, SCALE, config, [series_of(SMALL, RIDE_MM, printed_board(96))], "96,,yes").config
    assert config.camera.lens is None and config.camera.mm_per_px == pytest.approx(0.3, rel=0.001)


def test_the_count_is_right_though_the_board_lay_at_the_wrong_height(tmp_path, monkeypatch):
    series = series_of(SMALL, RIDE_MM, printed_board(above_mm=-20))
    config = calibrated(monkeypatch, SCALE, make_line(tmp_path), [series], "100,,yes").config
    assert config.camera.mm_per_px == pytest.approx(0.3 * 1.04, rel=0.001)
    assert config.encoder.counts_per_mm == pytest.approx(20, rel=0.001)


def test_a_camera_that_looks_from_one_side_is_set_right(tmp_path, monkeypatch):
    optics = Optics(960, 720, 0.3, noise=0, vignette=0)
    series, keystone = series_of(optics, RIDE_MM, printed_board()), np.array([[1, 0, 0], [0, 1, 0], [5e-5, -3e-5, 1]])
    centre = np.array([[1, 0, 479.5], [0, 1, 359.5], [0, 0, 1]])
    for kept in series.frames:
        kept.raw[:] = cv2.warpPerspective(kept.raw, centre @ keystone @ np.linalg.inv(centre), (960, 720))
    session = calibrated(monkeypatch, SCALE, make_line(tmp_path), [series], "100,,yes")
    assert session.config.camera.lens.tilt == pytest.approx([-5e-5 * 600, 3e-5 * 600], abs=0.001)
    assert session.config.encoder.counts_per_mm == pytest.approx(20, rel=0.001)


def test_with_no_encoder_the_drives_scale_is_what_is_put_right(tmp_path, monkeypatch):
    config = make_line(tmp_path, encoder={"profile": "none", "bus": None, "unit": None, "counts_per_mm": None})
    series = series_of(SMALL, RIDE_MM, printed_board(), counted=1.2)
    assert calibrated(monkeypatch, SCALE, config, [series], ",,").config.drive.mm_s_per_hz == pytest.approx(
        25, rel=0.001
    )


def test_nothing_is_saved_without_a_board_or_from_one_that_slips(tmp_path, monkeypatch):
    config = make_line(tmp_path)
    before = config.source.path.read_bytes()
    with pytest.raises(Fault, match="The board was found in 0 of 3 frames"):
        calibrated(monkeypatch, SCALE, config, [series_of(SMALL, RIDE_MM[:3])], ",,")
    series = series_of(SMALL, RIDE_MM, printed_board())
    series.frames[4:] = [kept._replace(belt_mm=kept.belt_mm + 10) for kept in series.frames[4:]]
    with pytest.raises(Fault, match="slips"):
        calibrated(monkeypatch, SCALE, config, [series], ",,")
    assert config.source.path.read_bytes() == before
