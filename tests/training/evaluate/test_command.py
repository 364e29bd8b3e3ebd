import json
import shutil
import subprocess
import sys
from base64 import b64decode
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest

from sorter.core.images import write_image
from sorter.engine.shipped import shipped_models
from sorter.training.dataset.cutouts import paste
from sorter.virtual.product.drawn import NAMES, draw_seeds, write_dataset
from tests.lines import sorter, sorter_json, write_line

MARKUP = "<script>alert('&')</script>{{ 7 * 7 }}"


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    """Two photographs to judge on, with eight seeds in each. One good seed is wrongly labelled mouldy."""
    write_dataset(folder := tmp_path_factory.mktemp("data") / "seeds", 10, 1)
    labels = folder / "valid/labels/00004.txt"
    labels.write_text("7" + labels.read_text()[1:])
    return folder


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href") or name.startswith("on")]

    def handle_data(self, data):
        self.text += data


def test_a_shipped_model_is_judged_by_its_recipe_without_torch(seeds, tmp_path):
    program = "import sys; sys.modules['torch'] = None; from sorter.cli.main import main; main()"
    command = [sys.executable, "-c", program, "model", "eval", "drawn-corn", seeds, "--json"]
    result = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert result["accuracy"] == 15 / 16 and result["routes"]["mouldy"] == "reject"
    counts = [result["sorting"][key] for key in ("confidence", "defects", "defects_removed", "good", "good_lost")]
    assert counts == [0.75, 7, 6, 9, 0]
    assert result["confusion"]["matrix"][7] == [1, 0, 0, 0, 0, 0, 0, 2, 0]
    [mistakes] = result["mistakes"]
    assert mistakes["kind"] == "defect passed" and mistakes["worst"][0]["file"].endswith("00004.png")
    assert [each["blur_px"] for each in result["speeds"]] == pytest.approx([0, 1.5, 3, 4.5, 7.5])
    assert [path.name for path in tmp_path.iterdir()] == [result["report"]]


def test_a_line_file_gives_the_speed_exposure_scale_and_recipe(seeds, tmp_path):
    line = write_line(tmp_path, line={"speed_mm_s": 500}, camera={"exposure_us": 400, "mm_per_px": 0.1})
    recipe = tmp_path / "corn.toml"
    recipe.write_text("confidence = 0.62\n" + recipe.read_text().replace('mouldy = "reject"', 'mouldy = "accept"'))
    result = sorter_json("model", "eval", "drawn-corn", seeds, "--line", line, "--out", tmp_path / "new/report.html")
    assert (result["confidence"], result["sorting"]["defects"], result["accuracy"]) == (0.62, 4, 1)
    assert (result["speeds"][1]["speed_mm_s"], result["speeds"][1]["blur_px"]) == pytest.approx((500, 2))
    assert "There are none." in Page(tmp_path / "new/report.html").text


def test_the_report_stands_alone_and_names_stay_text(seeds, tmp_path):
    names, data = [*NAMES[:7], MARKUP], shutil.copytree(seeds, tmp_path / "<i>seeds")
    (data / "data.yaml").write_text(f"val: valid/images\nnames: {json.dumps(names)}\n")
    odd = '"><img src=x onerror=y>玉'
    for path in list(data.glob("valid/*/00004.*")):
        path.rename(path.with_stem(odd))
    model = onnx.load(shipped_models()["drawn-corn"] / "model.onnx")
    next(entry for entry in model.metadata_props if entry.key == "names").value = repr(dict(enumerate(names)))
    onnx.save(model, tmp_path / "model.onnx")

    for _ in range(2):  # A report may replace an earlier one.
        result = sorter("model", "eval", tmp_path / "model.onnx", data, "--speed-mm-s", 0)
    assert "Graded right" in result.stdout and f"no recipe, so {MARKUP} is taken for good" in result.stderr
    page = Page(tmp_path / "model-on-<i>seeds-valid.html")
    assert MARKUP in page.text and f"{odd}.png" in page.text and "<i>seeds" in page.text
    assert "script" not in page.tags and all(link.startswith("data:image/") for link in page.links)
    assert {b64decode(link.partition(",")[2])[:2] for link in page.links} == {b"<?", b"\xff\xd8"}


def test_class_folders_give_the_share_graded_right_and_say_what_was_left_out(tmp_path):
    for number, seed in enumerate(draw_seeds(3 * len(NAMES), np.random.default_rng(3))):
        paste(image := np.full((96, 96, 3), 135, np.uint8), seed.rgba, 16, 16)
        name = "mouldy" if number == 0 else NAMES[seed.class_index]
        write_image(tmp_path / "valid" / name / f"{number}.png", image)
    write_image(tmp_path / "valid/mouldy/empty.png", np.full((96, 96, 3), 135, np.uint8))
    result = sorter("model", "eval", "drawn-corn", tmp_path / "valid", "--speed-mm-s", 0, cwd=tmp_path)
    assert "Graded right       23 of 24 (95.8%)" in result.stdout
    assert "empty.png" in result.stderr and "empty.png" in Page(tmp_path / "drawn-corn-on-valid-valid.html").text


def test_a_file_that_is_no_report_is_never_replaced(seeds, tmp_path):
    (notes := tmp_path / "notes.html").write_text("mine")
    assert "is not a report" in sorter("model", "eval", "drawn-corn", seeds, "--out", notes, status=2).stderr
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--split", "test"), 'split "test"'),
        (("--recipe", shipped_models()["corn-kernels"] / "recipe.toml"), "the model has no such class"),
        (("--speed-mm-s", "nan"), "Invalid value"),
        (("--exposure-us", 1e6), "over the limit"),
        (("--out", "."), "is not a file"),
    ],
)
def test_bad_input_is_named(seeds, tmp_path, options, message):
    assert message in sorter("model", "eval", "drawn-corn", seeds, *options, status=2, cwd=tmp_path).stderr
    assert not any(tmp_path.iterdir())
