"""`replay` and `why` on a recording that no daemon made."""

import json
import shutil

import cv2
import numpy as np
import pytest

from sorter.cli.replay import replay
from sorter.cli.why import why
from sorter.core.errors import InputError
from sorter.core.items import Place, Verdict
from sorter.engine.shipped import shipped_models
from sorter.recording.replay import Replay
from sorter.virtual.recordings import write_recording
from tests.lines import sorter, write_line
from tests.vision.scenes import Scene


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    scene, folder = Scene(), tmp_path_factory.mktemp("line")
    for belt_mm, across_mm, name in ((100, 30, "mouldy"), (100, 90, "white-waxy"), (160, 60, "yellow-dent")):
        scene.seed(belt_mm, across_mm, name)
    scene.positions_mm = [0]
    next(scene.frames())
    write_recording(folder / "frames", scene._imager, np.arange(0, 240, 30), 300)
    path = write_line(folder)
    rule = '[[rule]]\nname = "no white"\nclasses = "white-waxy"\noutlet = "reject"\n'
    (folder / "strict.toml").write_text(f"{(folder / 'corn.toml').read_text()}\n{rule}")
    return path, folder / "frames"


def test_two_recipes_are_compared_item_by_item(line, capsys):
    replay(*line, against="strict", as_json=True)
    found = json.loads(capsys.readouterr().out)
    ((was, now),) = (each.values() for each in found["against"]["changed"])
    assert (was["outlet"], now["outlet"], round(was["across_mm"], -1)) == (None, "reject", 90) and was in found["items"]
    assert now["reason"].startswith('rule "no white"') and found["against"]["same"] == 2 and found["live"] is None
    replay(*line, recipe=str(line[0].with_name("strict.toml")), against="corn", items=True)
    lines = capsys.readouterr().out.splitlines()
    assert "  reject to accept: 1" in lines and lines[-2].startswith(was["id"]) and max(map(len, lines)) < 80


def test_two_models_are_compared(line, capsys):
    replay(*line, against_model=str(shipped_models()["drawn-corn"] / "float.onnx"), as_json=True)
    assert json.loads(capsys.readouterr().out)["against"] == {"same": 3, "changed": [], "gone": [], "new": []}
    with pytest.raises(InputError, match="no such class"):
        replay(*line, against_model="corn-kernels")
    with pytest.raises(InputError, match="holds no recipe"):
        replay(*line, recipe="recorded")


def test_an_item_is_explained_by_any_point_on_it(line, capsys, tmp_path):
    why(*line, "102x31", tmp_path / "item.png", as_json=True)
    found = json.loads(capsys.readouterr().out)
    assert found["rule"] == '[classes] mouldy = "reject"' and 7 in found["lanes"] and not found["live"]
    assert found["scores"]["mouldy"] > 0.9 and 40 < max(cv2.imread(found["picture"]).shape) < 120
    with pytest.raises(InputError, match="exists already"):
        why(*line, "102x31", tmp_path / "item.png")
    why(*line, "160")
    lines = capsys.readouterr().out.splitlines()
    assert "Verdict   it rides on" in lines and max(map(len, lines)) < 80


@pytest.mark.parametrize(
    ("item", "says"),
    [("100", r"2 items lie(.|\n)*x\d\d\.\d\n.*x\d\d"), ("130x60", "nearest is 1"), ("100,30", "Write belt_mm")],
)
def test_a_place_that_names_no_one_item_is_refused(line, item, says):
    with pytest.raises(InputError, match=says):
        why(*line, item)


def test_each_look_can_be_saved_with_its_outlines_and_items_have_measures(line, tmp_path, capsys):
    replay(*line, annotate=tmp_path / "seen", as_json=True)
    found = json.loads(capsys.readouterr().out)
    pictures = [cv2.imread(str(path)) for path in sorted((tmp_path / "seen").iterdir())]
    assert len(pictures) == found["looks"] and all(7 < item["measures"]["long_mm"] < 16 for item in found["items"])
    for colour in ((0, 0, 255), (0, 200, 0)):
        assert any(np.count_nonzero(np.abs(each - np.array(colour)).max(axis=2) < 70) > 100 for each in pictures)


def test_it_fails_if_most_of_the_belt_could_not_be_inspected(line, tmp_path):
    shutil.copytree(line[1], dark := tmp_path / "dark")
    for path in sorted(set(dark.iterdir()) - set(dark.glob("*.csv")) - set(dark.glob("*.json")))[1:]:
        cv2.imwrite(str(path), cv2.imread(str(path), cv2.IMREAD_UNCHANGED) // 30)
    result = sorter("replay", line[0], dark, "--json", status=1)
    assert "Most of the belt could not be inspected" in result.stderr and json.loads(result.stdout)["uninspected_mm"]


def test_a_piece_that_goes_on_from_nothing_is_listed_and_others_widen_their_item():
    outcome, piece = Replay(), Verdict(Place(100, 50, 20, 10), "reject", "never seen whole", False, False)
    outcome.add([piece, piece._replace(place=Place(120, 55, 20, 30), continues=True)])
    outcome.add([piece._replace(place=Place(400, 10, 20, 10), continues=True)])
    assert [verdict.place for verdict in outcome.verdicts] == [(110, 55, 40, 30), (400, 10, 20, 10)]
