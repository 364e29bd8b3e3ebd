"""Lays patches of a frame side by side on sheets, in shelves, so that one pass does for all of them."""

import numpy as np

from sorter.core.compiled import Mask, Raw, Table, Window, kernel
from sorter.core.images import Image, Ints
from sorter.vision.boxes import ranked, window_at

NUMBER, SHEET, X, Y = range(4, 8)
"""A placed patch is its window in the frame, its number, and then its sheet and its corner there."""


@kernel()
def shelve(patches: Table, width: int, height: int) -> tuple[Table, Table]:
    """The placed patches, sheet by sheet. Then for each sheet its first patch, the end of them, and the width and
    height that they take. The tallest go first, each on the first shelf that has room. A tenth of the area is wasted.

    A patch with no area is left out, and one that is larger than a sheet has one to itself.
    """
    sizes, count = np.empty(len(patches)), 0
    for number in range(len(patches)):
        left, top, right, low = window_at(patches, number, 0)
        sizes[number] = (low - top) * 2**16 + right - left if right > left and low > top else 0
        count += sizes[number] > 0
    waiting, placed, sheets = ranked(sizes), np.empty((count, 8), np.int64), np.zeros((count, 4), np.int64)
    done = sheet = 0
    while done < count:
        shelf_height = patches[waiting[0], 3] - patches[waiting[0], 1]
        if done and sheets[sheet, 3] + shelf_height > height:
            sheet += 1
            sheets[sheet, 0] = done
        x = kept = 0
        for index in range(count - done):
            number = waiting[index]
            left, top, right, low = window_at(patches, number, 0)
            if x and x + right - left > width:
                waiting[kept], kept = number, kept + 1
                continue
            for column, value in enumerate((left, top, right, low, number, sheet, x, sheets[sheet, 3])):
                placed[done, column] = value
            x, done = x + right - left, done + 1
        sheets[sheet, 1], sheets[sheet, 2] = done, max(sheets[sheet, 2], x)
        sheets[sheet, 3] += shelf_height
    return placed, sheets[: sheet + 1 if count else 0]


@kernel(inner=True)
def on_sheet(placed: Table, patch: int, unit: int) -> Window:
    left, top, right, low = window_at(placed, patch, 0)
    x, y = placed[patch, X], placed[patch, Y]
    return x * unit, y * unit, (x + right - left) * unit, (y + low - top) * unit


def lay(raw: Image, placed: Ints, bare: Image, sheet: Image, unit_px: int = 1, mirrored: int = 0) -> None:
    """Copies the patches, whose sizes are in units of `unit_px`. The rest of the sheet repeats two `bare` rows.

    The first so many numbers are `mirrored` upside down, and as many again from left to right. A mirror lies on the
    centres of pixels, and so keeps the Bayer phase.
    """
    frame, flat = np.ascontiguousarray(raw).reshape(len(raw), -1), sheet.reshape(len(sheet), -1)
    _lay(frame, placed, unit_px, raw[0, 0].size, mirrored, bare.reshape(2, -1), flat)


@kernel(checked=False)
def _lay(frame: Raw, placed: Table, unit_px: int, depth: int, mirrored: int, bare: Raw, sheet: Mask) -> int:
    assert bare.shape[1] >= sheet.shape[1]
    for row in range(len(sheet)):
        source, target = bare[row % 2], sheet[row]
        for index in range(len(target)):
            target[index] = source[index]
    fetched = 0
    for patch in range(len(placed)):
        x, y, end_x, end_y = on_sheet(placed, patch, unit_px)
        left, top, width, height = placed[patch, 0] * unit_px, placed[patch, 1] * unit_px, end_x - x, end_y - y
        assert min(left, top) >= 0 and top + height <= len(frame) and (left + width) * depth <= frame.shape[1]
        assert end_y <= len(sheet) and end_x * depth <= sheet.shape[1]
        for row in range(top, top + height):  # Memory answers these reads all at once, and the copy's one by one.
            fetched += frame[row, left * depth] ^ frame[row, (left + width) * depth - 1]
        number, length = placed[patch, NUMBER], width * depth
        for row in range(height):
            source = frame[top + (abs(height - 2 - row) if number < mirrored else row), left * depth :]
            target = sheet[y + row, x * depth :]
            if mirrored <= number < 2 * mirrored:
                for level in range(depth):
                    for column in range(width):
                        target[np.uint64(column * depth + level)] = source[
                            np.uint64(abs(width - 2 - column) * depth + level)
                        ]
            else:
                for index in range(length):
                    target[index] = source[index]
    return fetched
