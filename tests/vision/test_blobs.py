from types import SimpleNamespace

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sorter.vision.outlines.blobs import Blobs


@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 40))
def test_boxes_and_areas_are_those_that_opencv_counts(seed, rows, columns):
    rng, blobs = np.random.default_rng(seed), Blobs(SimpleNamespace(rows=rows, columns=columns))
    for share in (0.3, 1, 0.05, 0, 0.6):
        blobs.find(mask := np.uint8(rng.random((rows, columns)) < share) * np.uint8(255))
        counted = cv2.connectedComponentsWithStats(mask)[2][1:].tolist()
        found = np.column_stack([blobs.boxes, blobs.areas])[1:].tolist()
        assert sorted(found) == sorted([x, y, x + width, y + height, area] for x, y, width, height, area in counted)
        assert blobs.areas[0] == 0 and np.bincount(blobs.labels[mask > 0], minlength=1).tolist() == blobs.areas.tolist()
