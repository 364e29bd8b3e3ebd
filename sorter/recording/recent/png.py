"""An item's raw pixels as a PNG. It does without OpenCV and numpy, which would double a reader's memory."""

import struct
import zlib

from sorter.recording.recent.entries import Box, RawPatch

_RED_SITES = ("BayerRG8", "BayerGR8", "BayerGB8", "BayerBG8")
_MARK_RINGS = ((3, b"\0\0\0"), (4, b"\0\xff\xff"), (5, b"\0\xff\xff"), (6, b"\0\xff\xff"), (7, b"\0\0\0"))
"""Each is a distance from the defect in pixels, and a colour. No food is cyan."""


def to_png(picture: RawPatch) -> bytes:
    rgb, row = _to_rgb(picture), 3 * picture.width_px
    if picture.mark:
        _draw_mark(rgb, picture.width_px, picture.height_px, picture.mark)
    chunks = (
        b"IHDR" + struct.pack(">2I5B", picture.width_px, picture.height_px, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + rgb[at : at + row] for at in range(0, len(rgb), row)), 1),
        b"IEND",
    )
    framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _draw_mark(rgb: bytearray, width: int, height: int, mark: Box) -> None:
    for gap, colour in _MARK_RINGS:
        left, right = (min(max(round(x), 0), width - 1) for x in (mark[0] * width - gap, mark[2] * width + gap))
        top, low = (min(max(round(y), 0), height - 1) for y in (mark[1] * height - gap, mark[3] * height + gap))
        for y in range(top, low + 1):
            for x in range(left, right + 1) if y in (top, low) else (left, right):
                at = 3 * (y * width + x)
                rgb[at : at + 3] = colour


def _to_rgb(picture: RawPatch) -> bytearray:
    if picture.pixels in _RED_SITES:
        return _demosaic(picture)
    raw, rgb = picture.raw, bytearray(3 * picture.width_px * picture.height_px)
    for channel in range(3):
        source = 2 - channel if picture.pixels == "BGR8" else channel
        rgb[channel::3] = raw if picture.pixels == "Mono8" else raw[source::3]
    return rgb


def _demosaic(picture: RawPatch) -> bytearray:
    """Bilinear, as the line's own is, so that a model learns from what it will see."""
    raw, width = picture.raw, picture.width_px
    rows = [raw[at : at + width] for at in range(0, len(raw), width)]

    def above_and_below(plane: bytes) -> bytes:
        return _mean(plane[width : 2 * width] + plane[:-width], plane[width:] + plane[-2 * width : -width])

    beside = _mean(b"".join(row[1:2] + row[:-1] for row in rows), b"".join(row[1:] + row[-2:-1] for row in rows))
    upright, diagonal = above_and_below(raw), above_and_below(beside)
    cross = _mean(beside, upright)
    from_red = ((raw, cross, diagonal), (beside, raw, upright), (upright, raw, beside), (diagonal, cross, raw))
    red, rgb = _RED_SITES.index(picture.pixels), bytearray(3 * len(raw))
    for y in range(len(rows)):
        for x in (0, 1):
            start, end = y * width + x, (y + 1) * width
            for channel, plane in enumerate(from_red[(y % 2 * 2 + x) ^ red]):
                rgb[3 * start + channel : 3 * end : 6] = plane[start:end:2]
    return rgb


def _mean(first: bytes, second: bytes) -> bytes:
    """Of each pair of bytes, rounded up, all at once as two long numbers."""
    a, b, high_bits = (int.from_bytes(each, "little") for each in (first, second, b"\xfe" * len(first)))
    return ((a | b) - (((a ^ b) & high_bits) >> 1)).to_bytes(len(first), "little")
