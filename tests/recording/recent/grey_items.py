"""Fills a ring with no vision."""

import marshal

from sorter.recording.recent.entries import PICTURE_ROW, pack_graded
from sorter.recording.recent.ring import ITEMS, PICTURES


def put_grey(ring, number, item, verdict, level=0):
    place = ring.reserve(PICTURES, 64)
    ring.write(PICTURES, place, bytes([level]) * 64)
    row = PICTURE_ROW.pack(place, -1, 8, 8, 64, 64)
    ring.put(ITEMS, number, marshal.dumps((pack_graded([item], [verdict], "key"), "Mono8", row)))
