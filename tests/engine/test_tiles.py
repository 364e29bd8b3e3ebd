"""A model of fixed size, on patches and frames that are larger than its canvas."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.camera.frames import Format
from sorter.engine.decisions import ious
from sorter.engine.interface import Canvas
from sorter.vision.evidence import tiles
from sorter.vision.evidence.packer import Packer
from tests.engine.models import write_fixed
from tests.vision.scenes import Scene


class Outlines(Canvas):
    """Finds whatever is not black, pieces included, and places it up to a pixel wrong."""

    heights, pixels = (160,), None

    def __init__(self):
        self.pixels, self._rng = np.zeros((160, 256, 3), np.uint8), np.random.default_rng(0)

    def start(self, rows):
        assert rows == 160

    def finish(self):
        x, y, width, height, _ = cv2.connectedComponentsWithStats(self.pixels[..., 0].copy())[2][1:].T
        centres = np.array([x + width / 2, y + height / 2]) + self._rng.uniform(-1, 1, (2, len(x)))
        return np.array([*centres, width, height, np.ones(len(x))], np.float32)


def read(frame, patches):
    model = SimpleNamespace(fixed_px=(160, 256), names=("item",), packs_tightly=False)
    engine = SimpleNamespace(model=model, buffer_sets=1, canvas=lambda *size: Outlines())
    return Packer(engine, Format("Mono8", *frame.shape[::-1])).read(frame, np.array(patches))


@given(st.integers(0, 99), st.integers(1, 3000), st.integers(1, 3000), st.sampled_from([160, 320, 640]))
def test_tiles_fit_cover_overlap_and_keep_the_bayer_phase(corner, width, height, side):
    patch = np.array([0, 0, width, height]) + 2 * corner
    cut = tiles.cut(patch, side, side)
    assert (cut[:, 2:] - cut[:, :2] <= side).all() and not (cut[:, :2] % 2).any()
    for axis in (0, 1):
        starts, ends = np.unique(cut[:, [axis, axis + 2]], axis=0).T
        assert (starts[0], ends[-1]) == (patch[axis], patch[axis + 2]) and (ends[:-1] - starts[1:] >= side / 4).all()


@given(st.integers(0, 2**32), st.sampled_from([30, 60, 300]))
def test_each_item_is_found_once_and_whole_wherever_the_seams_fall(seed, largest_px):
    rng, frame, items = np.random.default_rng(seed), np.zeros((500, 700), np.uint8), []
    for _ in range(60):
        width, height = rng.integers(16, largest_px, 2)
        x, y = rng.integers(4, (696 - width, 496 - height))
        if not frame[y - 3 : y + height + 3, x - 3 : x + width + 3].any():
            frame[y : y + height, x : x + width] = 255
            items.append((x, y, x + width, y + height))
    found, _ = read(frame, [(0, 0, 700, 500)])
    assert len(found) == len(items)
    assert (ious(np.array(items)[:, None], found.boxes).max(axis=1) > 0.7).all()


def test_small_and_large_patches_keep_their_own_findings():
    frame = np.zeros((400, 700), np.uint8)
    frame[20:50, 20:50] = frame[300:340, 500:540] = frame[110:140, 20:50] = 255
    found, owners = read(frame, [(10, 10, 60, 60), (100, 0, 700, 400), (10, 100, 60, 150)])
    np.testing.assert_allclose(found.centres[np.argsort(owners)], [(35, 35), (520, 320), (35, 125)], atol=1.1)


@pytest.mark.parametrize("mode", ["packed", "whole"])
def test_a_line_sorts_with_a_model_smaller_than_its_frames(tmp_path, monkeypatch, mode):
    shipped = tmp_path / "models/drawn-corn"
    shipped.mkdir(parents=True)
    write_fixed(shipped / "model.onnx", 320, 320)
    monkeypatch.setattr("sorter.engine.shipped.shipped_models", lambda: {"drawn-corn": shipped})
    scene = Scene()
    scene.strew(150, 450, 100)
    outcome = scene.decide(tmp_path, np.arange(0, 600, 20), vision={"mode": mode})
    assert not scene.not_once and len(scene.wrong) <= 1 and not outcome.warnings
