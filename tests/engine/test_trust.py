"""The trial, with results spoilt in the ways that real engines spoil them."""

import numpy as np
import pytest

from sorter.core.errors import Fault, InputError
from sorter.core.images import write_image
from sorter.engine.decisions import DecisionRule, ious
from sorter.engine.findings import Detections
from sorter.engine.interface import Canvas
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.shipped import shipped_models
from sorter.engine.trust import LEAST_ITEMS, EngineCheck
from tests.engine.models import float_path, seeds


class Spoilt(Canvas):
    heights, pixels = (512, 1024), None

    def __init__(self, canvas, spoil):
        self._canvas, self._spoil, self.pixels = canvas, spoil, canvas.pixels

    def start(self, rows):
        self._result = self._spoil(self._canvas.run(rows).copy(), rows)

    def finish(self):
        return self._result


@pytest.fixture(scope="module")
def model():
    return load_model(str(float_path()))


@pytest.fixture(scope="module")
def examine(model):
    trial = EngineCheck(model, None, 0.5, 1)
    canvas = OnnxRuntimeEngine(model).canvas(*trial.size_px)
    return lambda spoil: trial.examine(Spoilt(canvas, spoil))


def scores(change):
    return lambda result, rows: np.vstack([result[:4], change(result[4:])])


def boxes(change):
    return lambda result, rows: np.vstack([change(result[:4]), result[4:]])


@pytest.mark.parametrize("name", shipped_models())
def test_the_drawn_frames_hold_enough_items_for_each_shipped_model(name):
    model = load_model(str(float_path(name)))
    trial = EngineCheck(model, None, 0.5, 1)
    canvas = OnnxRuntimeEngine(model).canvas(*trial.size_px)
    assert trial.examine(Spoilt(canvas, scores(np.float16))) >= 3 * LEAST_ITEMS


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(scores(np.zeros_like), id="finds nothing"),
        pytest.param(scores(lambda each: each * 0.49), id="every score below the threshold"),
        pytest.param(scores(lambda each: each[[0, 1, 2, 3, 4, 5, 7, 6]]), id="two classes swapped"),
        pytest.param(scores(lambda each: np.maximum(each, np.arange(each.shape[1]) == 0)), id="one phantom"),
        pytest.param(boxes(lambda each: each // 32 * 32), id="boxes on a coarse scale"),
        pytest.param(boxes(lambda each: each * [[1], [1], [0.5], [0.5]]), id="boxes half as large"),
        pytest.param(lambda result, rows: result * (rows == 1024), id="wrong at one height"),
        pytest.param(lambda result, rows: result * np.nan, id="not a number"),
    ],
)
def test_a_spoilt_engine_is_refused(examine, spoil):
    with pytest.raises(Fault, match=r"changes \d+ of|not a number"):
        examine(spoil)


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ((0.51, 0), (0.49, 0), 0),
        ((0.49, 0), (0.51, 0), 0),
        ((0.61, 0.6), (0.6, 0.61), 0),
        ((0.9, 0), (0.6, 0), 0),
        ((0.55, 0), (0.47, 0), 1),
        ((0.47, 0), (0.55, 0), 1),
        ((0.7, 0.6), (0.6, 0.7), 1),
    ],
)
def test_only_a_tie_excuses_a_changed_decision(before, after, changed):
    rule = DecisionRule(0.5, lambda a, b: ious(a[:, None], b) > 0.7, tie=0.04)
    runs = (Detections(np.array([[10.0, 10, 60, 60]]), np.array([each])) for each in (before, after))
    assert rule.compare(*runs).changed == changed


def test_too_few_items_are_not_made_enough_by_repeating_a_small_frame(model, tmp_path):
    write_image(tmp_path / "a.png", seeds()[:320, :320])
    with pytest.raises(InputError, match=r"finds 8 items.*engine\.check_frames"):
        EngineCheck(model, tmp_path, 0.5, 1)
    write_image(tmp_path / "b.png", seeds()[320:640, :320])
    EngineCheck(model, tmp_path, 0.5, 1)


def test_items_in_the_far_corner_of_a_large_frame_count(model, tmp_path):
    frame = np.full((1200, 1920, 3), 130, np.uint8)
    frame[-640:, -640:] = seeds()[:640, :640]
    write_image(tmp_path / "a.png", frame)
    trial = EngineCheck(model, tmp_path, 0.5, 1)
    assert trial.examine(Spoilt(OnnxRuntimeEngine(model).canvas(*trial.size_px), scores(np.asarray))) >= 32


def test_a_folder_without_images_is_refused(model, tmp_path):
    with pytest.raises(InputError, match="holds no image"):
        EngineCheck(model, tmp_path / "absent", 0.5, 1)
