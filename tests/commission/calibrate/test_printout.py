"""The printed pages, as PDFium draws them."""

import numpy as np
import pypdfium2
import pytest

from sorter.vision.calibration_target import find_corners
from tests.lines import sorter_json

PX_PER_MM = 8


@pytest.mark.parametrize(("paper", "size_mm"), [("A4", (210, 297)), ("letter", (215.9, 279.4))])
def test_the_board_and_its_gauge_come_out_at_their_true_size(tmp_path, paper, size_mm):
    pages = pypdfium2.PdfDocument(sorter_json("calibrate", "--board", tmp_path / "b.pdf", "--paper", paper)["board"])
    board, gauge = (pages[n].render(scale=PX_PER_MM * 25.4 / 72).to_numpy()[..., 0].copy() for n in (0, 1))
    assert np.divide(board.shape, PX_PER_MM) == pytest.approx(size_mm, abs=0.2)
    assert len(pages) == 3 and not pypdfium2.raw.FPDF_VIEWERREF_GetPrintScaling(pages)
    corners = find_corners(board)
    assert len(corners.image_px) == 16 * 11
    assert np.ptp(corners.image_px / PX_PER_MM - corners.board_mm, axis=0).max() < 0.2
    for percent in (94.5, 100.5):  # Between two rows, the slanted line is all that lies right of the card's corner.
        row = gauge[len(gauge) - round((54 + 3 * (percent - 90)) * PX_PER_MM), : 158 * PX_PER_MM]
        dark = np.flatnonzero(row < 200)
        assert (
            dark[dark > dark[0] + 9].mean() - dark[dark < dark[0] + 9].mean()
        ) / PX_PER_MM * percent / 100 == pytest.approx(85.6, abs=0.2)
