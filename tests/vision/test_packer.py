"""Patches on their way to a canvas and back, with an engine that finds whatever is bright."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.camera.frames import Format
from sorter.camera.raw import shape_of
from sorter.engine.findings import Detections
from sorter.engine.interface import Canvas
from sorter.vision.evidence.packer import Packer
from sorter.vision.evidence.sifting import sift
from sorter.vision.shelves import NUMBER, X, Y, shelve

FORMATS = ("BayerRG8", "BayerGR8", "BayerGB8", "BayerBG8", "RGB8", "BGR8")


class Spotter(Canvas):
    """Its three scores are the red, the green and the blue that lie a quarter of the way into a thing."""

    heights = pixels = None

    def __init__(self, height_px, width_px, spoil):
        self.heights, self.pixels, self._spoil = [height_px], np.zeros((height_px, width_px, 3), np.uint8), spoil

    def start(self, rows):
        assert rows in self.heights

    def finish(self):
        x, y, width, height, _ = cv2.connectedComponentsWithStats(np.uint8(self.pixels.max(axis=2) > 99))[2][1:].T
        scores = self.pixels[y + height // 4, x + width // 4].T / 255
        return np.array([x + width / 2, y + height / 2, *self._spoil(width, height), *scores], np.float32)


def packer_of(format, size_px=(96, 128), buffer_sets=1, spoil=lambda width, height: (width, height)):
    model = SimpleNamespace(fixed_px=size_px, names=("red", "green", "blue"), packs_tightly=False)
    engine = SimpleNamespace(model=model, buffer_sets=buffer_sets, canvas=lambda *_: Spotter(*size_px, spoil))
    return Packer(engine, format)


def frame_of(format, squares):
    """Each square is its box, with even corners, and its colour."""
    raw = np.zeros(shape_of(format), np.uint8)
    for (left, top, right, low), rgb in squares:
        format.paint(raw[top:low, left:right], np.array(rgb))
    return raw


@pytest.mark.parametrize("pixels", FORMATS)
def test_what_is_painted_demosaics_to_that_colour(pixels):
    format = Format(pixels, 11, 9)
    format.paint(raw := np.zeros(shape_of(format), np.uint8), np.array([200.0, 120.0, 30.0]))
    assert (format.as_rgb(raw) == (200, 120, 30)).all()


@given(st.lists(st.tuples(st.integers(1, 100), st.integers(1, 60)), max_size=80))
def test_shelves_hold_each_patch_once_and_overrun_no_canvas(sizes):
    patches = np.array([[7, 9, 7 + w, 9 + h] for w, h in sizes], np.int64).reshape(-1, 4)
    placed, sheets = shelve(patches, 100, 60)
    assert sorted(placed[:, NUMBER]) == list(range(len(patches)))
    assert (placed[:, :4] == patches[placed[:, NUMBER]]).all()
    assert sum(end - first for first, end, _, _ in sheets) == len(patches)
    for first, end, width, height in sheets:
        assert 0 < width <= 100 and 0 < height <= 60
        covered = np.zeros((height, width), int)
        for patch in placed[first:end]:
            (w, h), x, y = sizes[patch[NUMBER]], patch[X], patch[Y]
            assert x + w <= width and y + h <= height
            covered[y : y + h, x : x + w] += 1
        assert covered.max() == 1


@pytest.mark.parametrize("pixels", FORMATS)
@pytest.mark.parametrize(("size_px", "buffer_sets"), [((96, 128), 1), ((96, 128), 2), ((97, 127), 1)])
def test_each_finding_comes_back_to_its_own_patch_in_its_own_colour(pixels, size_px, buffer_sets):
    rng, format = np.random.default_rng(0), Format(pixels, 401, 303)
    corners = np.array([(x, y) for x in range(10, 360, 50) for y in range(10, 260, 50)])
    boxes = np.hstack([corners, corners + 2 * rng.integers(6, 15, corners.shape)])
    colours = rng.integers(120, 256, (len(boxes), 3))
    raw, margins = frame_of(format, zip(boxes, colours, strict=True)), rng.uniform(4, 8, boxes.shape) * (-1, -1, 1, 1)
    found, patch = packer_of(format, size_px, buffer_sets).read(raw, boxes + margins)
    assert sorted(patch) == list(range(len(boxes)))
    np.testing.assert_allclose(found.boxes, boxes[patch], atol=1)
    np.testing.assert_allclose(255 * found.scores, colours[patch], atol=0.1)


@pytest.mark.parametrize("size_px", [(-40, 20), (20, -40), (300, 20), (20, 1e30)])
def test_a_box_that_its_patch_cannot_have_shown_is_no_finding(size_px):
    """It would pass for all that lies around its item, and an outlet would blow for as long as it is."""
    format = Format("RGB8", 200, 200)
    packer = packer_of(format, spoil=lambda width, height: np.outer(size_px, width > 0))
    found, _ = packer.read(frame_of(format, [((80, 80, 100, 100), (255, 0, 0))]), np.array([[74, 74, 106, 106]]))
    assert not len(found)


@pytest.mark.parametrize("pixels", ["BayerRG8", "BGR8"])
def test_two_mirrors_and_the_first_look_count_alike(pixels):
    format, first = Format(pixels, 300, 200), np.float32([[0, 0, 0.6]] * 5)
    quarters = [((20, 20, 60, 60), (0, 0, 255)), ((20, 40, 40, 60), (255, 0, 0)), ((40, 20, 60, 40), (0, 255, 0))]
    raw = frame_of(format, [*quarters, ((104, 104, 116, 116), (255, 0, 0)), ((0, 150, 20, 170), (255, 0, 0))])
    centred, off_centre, too_large, cut = (14, 14, 66, 66), (100, 100, 160, 160), (0, 0, 200, 100), (-6, 144, 26, 176)
    boxes = np.array([centred, off_centre, too_large, cut, (250, 20, 290, 60)])
    means = packer_of(format).with_mirrors(raw, boxes, first)
    np.testing.assert_allclose(means, [(1 / 3, 1 / 3, 0.2), (0, 0, 0.2), *first[:2], (0, 0, 0.2)], atol=0.01)


def test_a_good_box_does_not_discard_a_rejects():
    boxes = np.array([[0, 0, 50, 50], [4, 2, 54, 52], [100, 0, 150, 50]], np.float32)
    found = sift(Detections(boxes, np.array([[0.99, 0], [0, 0.9], [0.95, 0]], np.float32)))
    assert found.scores.tolist() == np.array([[0.99, 0.9], [0.95, 0]], np.float32).tolist()
