"""The kernels on masks and outlines, each beside OpenCV's function for the same."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.core.compiled import Mask, Plane, kernel
from sorter.vision.masks import dilated, holds_square, label_cells, opened
from sorter.vision.outlines.distances import depths_in
from sorter.vision.outlines.measures import measure
from sorter.vision.outlines.shapes import border


@st.composite
def masks(draw):
    """From noise to smooth lumps."""
    rng, shape = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.tuples(*[st.integers(1, 70)] * 2))
    levels = cv2.GaussianBlur(rng.random(shape), (0, 0), draw(st.floats(0.1, 4)))
    return np.uint8(levels >= np.quantile(levels, draw(st.floats(0, 1)))) * np.uint8(255)


@kernel()
def inner_kernels(mask: Mask, side: int) -> tuple[bool, Mask, Plane, Plane]:
    return holds_square(mask, side), dilated(mask), depths_in(mask), border(mask, (0, 0, mask.shape[1], len(mask)))


@given(masks(), st.integers(1, 9))
def test_an_opening_keeps_the_cells_of_whole_squares(mask, side):
    square = np.ones((side, side), np.uint8)
    corners = cv2.erode(mask, square, anchor=(0, 0), borderValue=0)
    expected = cv2.dilate(corners, square, anchor=(side - 1, side - 1))
    assert (opened(mask, side, np.ones_like(mask)) == expected).all()
    assert inner_kernels(np.pad(mask, 1), side)[0] == expected.any()
    assert (opened(mask, side, mask) == expected).all()


@given(masks(), st.booleans())
def test_regions_are_opencvs(mask, diagonally):
    count, expected = cv2.connectedComponents(mask, connectivity=8 if diagonally else 4)
    labels = np.full(mask.shape, 7, np.int32)
    _, _, areas = label_cells(mask, diagonally, labels)
    assert len(areas) == count and ((labels > 0) == (mask > 0)).all()
    assert len(set(zip(labels[mask > 0], expected[mask > 0], strict=True))) == count - 1


@given(masks())
def test_dilation_and_depths_are_opencvs(mask):
    _, wide, depths, _ = inner_kernels(mask := np.pad(mask, 1), 1)
    assert (wide == cv2.dilate(mask, None)).all()
    np.testing.assert_allclose(depths, cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE), atol=1e-4)


@given(masks())
def test_an_outline_and_its_measures_are_opencvs(mask):
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(np.pad(mask, 1))
    region = np.uint8(labels == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax())
    (expected,), _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline, points = inner_kernels(region, 1)[3], expected[:, 0]
    assert set(map(tuple, outline.tolist())) == set(map(tuple, points.tolist()))
    measures, area = measure(outline, (0, 0, 0), 1.0), cv2.contourArea(expected)
    assert measures.area_mm2 == pytest.approx(area)
    assert measures.long_mm == pytest.approx(max(np.linalg.norm(points[:, None] - points, axis=2).max(), 1))
    if area:
        assert measures.solidity == pytest.approx(area / cv2.contourArea(cv2.convexHull(expected)))
