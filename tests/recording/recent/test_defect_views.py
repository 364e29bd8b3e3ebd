"""A reject's picture on trays and rollers."""

import cv2
import numpy as np
import pytest

from sorter.grade.grader import grade_all
from sorter.recording.recent.reader import Recent
from sorter.recording.recent.ring import Ring
from sorter.recording.recent.writer import RecentWriter
from sorter.vision.inspector import open_inspector
from tests.carriers import Film, carrier_line, piece, product, pulses

CYAN = (0, 255, 255)


def pictures_of(config, pieces):
    film, ring, loaded = (
        Film(config.line.kind, pieces, pulses(config.line.kind, 0, 13)),
        Ring.create(0),
        product(config),
    )
    inspector = open_inspector(config, film, loaded.engine)
    writer, recent = RecentWriter(ring, inspector.grid, inspector.defect_views), Recent(ring)
    for frame in film.frames():
        for looked in inspector.offer(frame):
            writer.keep(inspector.in_view, looked.items, grade_all(looked.items, loaded.routes, None), "key", 0)
    return [(each.graded.verdict, recent.picture(each.number)) for each in recent.items()]


def decoded(picture):
    return cv2.imdecode(np.frombuffer(picture.png(), np.uint8), cv2.IMREAD_COLOR_RGB).astype(float)


@pytest.mark.parametrize(("kind", "flaw"), [("rollers", ("scab", 14)), ("trays", ("mould", 12))])
def test_a_rejects_picture_shows_its_defect_at_full_detail_and_marks_it(tmp_path, kind, flaw):
    pieces = [piece(kind, 3 + n, flaw) for n in range(6)]
    *rejects, (sound, plain) = pictures_of(carrier_line(tmp_path, kind), [*pieces, piece(kind, 9)])
    assert sound.outlet is None and plain.mark is None and len(rejects) == len(pieces)
    for verdict, picture in rejects:
        assert verdict.label == flaw[0] and picture.step == 1
        rgb = decoded(picture._replace(mark=None))
        left, top, right, low = (np.array(picture.mark) * (rgb.shape[1::-1] * 2)).round().astype(int).clip(0)
        red, x, y = rgb[..., 0], (left + right) // 2, (top + low) // 2
        middle = np.median(red[y - 2 : y + 3, x - 2 : x + 3])
        around = np.median(red[max(top - 12, 0) : low + 12, max(left - 12, 0) : right + 12])
        assert middle < 0.8 * around, "The mark is not on the dark defect."
        assert (decoded(picture) == CYAN).all(axis=2).any() and not (rgb == CYAN).all(axis=2).any()
