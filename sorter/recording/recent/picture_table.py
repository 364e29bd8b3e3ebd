"""Lays the pictures of one stretch's items out on the ring. A table has a `PictureRow` for each."""

import numpy as np

from sorter.core.compiled import Bytes, Flags, Raw, Table, kernel
from sorter.recording.recent.entries import PictureRow

PLACE, REJECTS_PLACE, WIDTH_PX, HEIGHT_PX, PIXEL_BYTES, LENGTH = range(len(PictureRow._fields))
LEAST_PX = 4


@kernel()
def plain_table(corners: Table, channels: int, most_px: int) -> tuple[Table, Flags]:
    """Each picture as a box of the frame and no more, and whether it is larger than `most_px`."""
    table, is_large = np.empty((len(corners), LENGTH + 1), np.int64), np.empty(len(corners), np.bool_)
    for index in range(len(corners)):
        width, height = corners[index, 2] - corners[index, 0], corners[index, 3] - corners[index, 1]
        if min(width, height) < LEAST_PX:
            width = height = 0
        table[index, PLACE] = table[index, REJECTS_PLACE] = -1
        table[index, WIDTH_PX], table[index, HEIGHT_PX] = width, height
        table[index, PIXEL_BYTES] = table[index, LENGTH] = width * height * channels
        is_large[index] = max(width, height) > most_px
    return table, is_large


@kernel()
def give_places(table: Table, column: int, wanted: Flags, first: int, room: int) -> int:
    """From `first` on, but not to those that later ones would overwrite at once. Returns the length of them all."""
    total = 0
    for index in range(len(table)):
        total += table[index, LENGTH] if wanted[index] else 0
    place = first
    for index in range(len(table)):
        if wanted[index] and table[index, LENGTH]:
            table[index, column] = place if first + total - place <= room else -1
            place += table[index, LENGTH]
    return total


@kernel(checked=False)
def copy_pixels(raw: Raw, corners: Table, table: Table, column: int, section: Bytes) -> None:
    """To the places in that column. Slices end with their array, so no index can be out of bounds."""
    for index in range(len(table)):
        if table[index, column] < 0 or not table[index, PIXEL_BYTES]:
            continue
        row_bytes = table[index, PIXEL_BYTES] // table[index, HEIGHT_PX]
        left = corners[index, 0] * (row_bytes // table[index, WIDTH_PX])
        offset = table[index, column] % len(section)
        for row in range(corners[index, 1], min(corners[index, 3], len(raw))):
            source = raw[row, left : left + row_bytes]
            while len(source):
                target = section[offset : offset + len(source)]
                for at in range(len(target)):
                    target[at] = source[at]
                source, offset = source[len(target) :], offset + len(target)
                if offset == len(section):
                    offset = 0
