from xml.etree import ElementTree

import pytest

from sorter.core.images import read_image
from sorter.training.plots import Mark, Plot, Series, render, write_plots


@pytest.mark.filterwarnings("error")
def test_labels_stay_text():
    labels = ["$\\bad$", "_hidden", "<b>&", "玉米"]
    plot = Plot("t", "x", "y", [Series(label, [0, 1], [0, 1]) for label in labels], [Mark("knee", 0.5, 0.5)])
    assert {*labels, "knee"} <= set(ElementTree.fromstring(render([plot])).itertext())


def test_plots_stand_side_by_side(tmp_path):
    plot = Plot("loss", "step", "loss", [Series("train", [1, 2, 3], [3, float("nan"), 1])])
    write_plots(tmp_path / "one.png", plot)
    write_plots(tmp_path / "new" / "two.png", plot, plot)
    height, width, _ = read_image(tmp_path / "one.png").shape
    assert read_image(tmp_path / "new" / "two.png").shape[:2] == (height, 2 * width)
