import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import sorter
from sorter.pipeline.product import load_product
from sorter.recording.replay import replay
from sorter.virtual.recordings import write_recording
from tests import lines
from tests.vision.scenes import Scene

GREY = np.full((480, 640), 90, np.uint8)


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    return lines.make_line(tmp_path_factory.mktemp("line"))


def test_the_example_of_the_manual_gives_what_replay_does(tmp_path):
    scene, line = Scene(), lines.write_line(tmp_path)
    scene.strew(100, 200, 8)
    scene.positions_mm = [0]
    next(scene.frames())
    write_recording(tmp_path / "monday", scene._imager, np.arange(0, 300, 20), 300)
    (example,) = re.findall(
        r"```python\n(.*?)```", Path(__file__).parents[2].joinpath("docs/plant.md").read_text(), re.S
    )
    said = subprocess.run([sys.executable, "-c", example], cwd=tmp_path, capture_output=True, text=True, check=True)
    *listed, last = said.stdout.splitlines()
    items = lines.sorter_json("replay", line, tmp_path / "monday")["items"]
    expected = [f"{each['outlet'] or 'accept'}, {each['reason']}" for each in items]
    assert listed and sorted(each.partition(": ")[2] for each in listed) == sorted(expected)
    assert last == "Not inspected: []"


def test_one_array_may_be_filled_again_and_belt_in_no_frame_is_named(line):
    scene, image = Scene(), GREY.copy()
    scene.strew(60, 600, 30)
    scene.positions_mm = [*range(0, 300, 20), *range(500, 700, 20)]
    frames = [(scene.pixels(frame).copy(), frame.belt_mm, scene.release(frame))[:2] for frame in scene.frames()]

    def refilled():
        for pixels, belt_mm in frames:
            image[:] = pixels
            yield image, belt_mm

    run = sorter.Sorter(line.source.path, "corn").sort(refilled(), pixel_format="BayerRG8", measure=True)
    found = list(run)
    scene.pixels = lambda frame: frames[frame.number][0]
    expected = replay(line, load_product(line), scene)
    assert len(found) > 15 and all(item.measures for item, _ in found if item.seen_whole)
    assert {v for _, v in found if v.seen_whole and not v.continues} == {v for v in expected.verdicts if v.seen_whole}
    assert run.uninspected_mm == expected.uninspected_mm != [] and "in no frame" in run.warnings[0]


@pytest.mark.parametrize(
    ("frames", "says"),
    [
        ([], "no frames"),
        (Path("monday"), "The frames are .*monday"),
        ([GREY], "Frame 0 is not a pair"),
        ([(GREY.astype(float), 0)], "of float64. Give a numpy array of uint8"),
        ([(None, 0)], "of NoneType"),
        ([(GREY[0], 0)], r"shape \(640,\)"),
        ([(np.dstack([GREY] * 3), 0)], r"needs \(480, 640\), for BayerRG8"),
        ([(GREY, 0), (GREY[:400], 10)], r"Frame 1 has the shape \(400, 640\)"),
        ([(GREY, float("nan"))], "finite number"),
        ([(GREY, 10**400)], "finite number"),
        ([(GREY, 1e300)], "finite number"),
        ([(GREY, 10), (GREY, 5)], "Frame 1 is at 5 mm, after one at 10"),
    ],
)
def test_frames_of_the_wrong_shape_type_or_order_are_refused(line, frames, says):
    with pytest.raises(sorter.InputError, match=says):
        list(sorter.Sorter(line.source.path).sort(frames, pixel_format="BayerRG8"))


@pytest.mark.parametrize("empty_frames", [-1, 1.5, "2", None])
def test_a_count_of_empty_frames_that_is_no_whole_number_is_refused(line, empty_frames):
    with pytest.raises(sorter.InputError, match="empty_frames is"):
        sorter.Sorter(line.source.path).sort([(GREY, 0)], pixel_format="BayerRG8", empty_frames=empty_frames)


def test_items_taken_one_at_a_time_all_come_and_an_error_leaves_its_belt_uninspected(line):
    scene, model = Scene(), sorter.Sorter(line.source.path)
    scene.strew(60, 200, 10)
    scene.positions_mm = range(0, 300, 20)
    frames = [(scene.pixels(frame).copy(), frame.belt_mm, scene.release(frame))[:2] for frame in scene.frames()]
    run = model.sort(frames, pixel_format="BayerRG8")
    assert len([each for _ in range(20) for each in islice(run, 1)]) == 10

    run = model.sort([*frames, (None, 300)], pixel_format="BayerRG8")
    with pytest.raises(sorter.InputError):
        list(run)
    assert run.uninspected_mm[-1][1] == 280 + 48


def test_importing_the_package_loads_nothing_heavy_and_every_public_name_exists():
    code = "import sorter, sys; assert not {'numpy', 'pydantic'} & set(sys.modules); from sorter import *"
    subprocess.run([sys.executable, "-c", code], check=True)
