"""Joins a line-scan camera's blocks into overlapping frames with square pixels, as an area camera gives them.

An item that lies across two blocks is then whole in some frame. No frame spans a gap between blocks, so nothing
vouches for the belt in it.
"""

import itertools
import math
from dataclasses import replace

import cv2
import numpy as np

from sorter.camera.frames import DamagedFrame, Format, Frame, lines_in
from sorter.camera.raw import shape_of, to_eight_bits
from sorter.config.camera import MOST_PX, CameraConfig
from sorter.core.images import Image

_VIEW_MM = 100.0  # By default, unless the view is narrower or a block longer.
_FRAMES_A_VIEW = 5
_LONGEST = 2  # A block, against its usual length.
_SLACK_MM, _SLACK_OF_A_BLOCK = 3.0, 0.02
_SLACK_PX = 2  # A block that is no further from its true length is not resampled.


def stitched_format(camera: CameraConfig, block: Format, block_mm: float) -> Format:
    """That of the frames, for blocks of this usual length."""
    lines, block_px = lines_in(camera, block), round(block_mm / camera.mm_per_px)
    if block.is_bayer and lines % 2:
        raise camera.error(("scan",), f"a block has {lines} lines, and Bayer blocks join only with an even number.")
    square_px = block.height_px if camera.sideways else block.width_px
    # With a fixed line rate, a recipe's speed must not change the frames' size.
    view_px = max(lines if camera.line_rate_hz else block_px, min(_VIEW_MM / camera.mm_per_px, square_px))
    view_px = 2 * round((camera.view_mm / camera.mm_per_px if camera.view_mm else view_px) / 2)
    if not (block_px and max(view_px, block_px) <= MOST_PX):
        message = f"a block comes to {block_px} px of belt and the view to {view_px}, and each must be 1 to {MOST_PX}."
        raise camera.error(("scan",), f"{message} Check mm_per_px, the belt between two lines, and view_mm.")
    if camera.sideways:
        return replace(block, width_px=view_px, block_px=block_px)
    return replace(block, height_px=view_px, block_px=block_px)


class Stitcher:
    """Lines are appended to a strip, of which each frame is a part. A full strip starts again with its last view."""

    def __init__(self, camera: CameraConfig, block: Format, block_mm: float, exact: bool) -> None:
        """`exact` says that positions are too good to be out by half a block, however short that is."""
        self._camera, self._block_mm, self._exact = camera, block_mm, exact
        self.format = stitched_format(camera, block, block_mm)
        self._lines, self._view_px = lines_in(camera, block), lines_in(camera, self.format)
        self._period_px = 2 if block.is_bayer else 1
        self._most_px = _LONGEST * max(self.format.block_px, self._lines)
        # A frame that is held back must outlast two more blocks.
        self._strip = self._in_order(self._new_image(2 * self._view_px + 4 * self._most_px))
        self._resampled = self._new_image(self._most_px)
        self._spare = self._new_image(self._view_px)
        self._end = self._lap = 0
        self._joined_px = self._empty_px = 0
        """How many of the last lines adjoin, and how many of those are known to be empty."""
        self._owed_px = 0.0
        self._reached_mm: float | None = None
        self._numbers = itertools.count()
        self._held: dict[int, tuple[int, int]] = {}
        """The lap of the strip in which each frame was made, and its first line."""

    def gap_before(self, block: Frame) -> float:
        """How far it starts from the end of the last one. Zero if they adjoin, or if there was none."""
        if self._reached_mm is None:
            return 0
        length_mm = self._length_mm(block)
        slack_mm = _SLACK_MM + _SLACK_OF_A_BLOCK * abs(length_mm)
        if self._exact:
            slack_mm = min(slack_mm, length_mm / 2)
        gap_mm = block.belt_mm - length_mm / 2 - self._reached_mm
        return gap_mm if abs(gap_mm) > slack_mm else 0

    def interrupt(self) -> None:
        """A block is missing, so the next starts a new view."""
        self._reached_mm, self._joined_px, self._empty_px, self._owed_px = None, 0, 0, 0.0

    def add(self, block: Frame, raw: Image) -> list[Frame]:
        """Returns the frames that end in it, once a whole view adjoins."""
        length_mm, mm_per_px = self._length_mm(block), self._camera.mm_per_px
        if self.gap_before(block):
            self.interrupt()
        self._reached_mm = block.belt_mm + length_mm / 2
        self._owed_px += length_mm / mm_per_px
        lines = self._lines
        if abs(self._owed_px - lines) > _SLACK_PX:
            lines = self._period_px * round(self._owed_px / self._period_px)
        if lines <= 0:  # The belt stands, or has rolled back.
            return []
        if lines > self._most_px:
            self.interrupt()
            return []
        self._append(raw if lines == self._lines else self._resample(raw, lines), lines)
        self._owed_px -= lines
        self._joined_px += lines
        self._empty_px = self._empty_px + lines if block.known_empty else 0
        middle_mm = self._reached_mm - (self._owed_px + self._view_px / 2) * mm_per_px
        frames = []
        for back_px in self._frame_ends(lines):
            number = next(self._numbers)
            self._held[number] = self._lap, self._end - back_px - self._view_px
            frames.append(Frame(number, middle_mm - back_px * mm_per_px, self._empty_px >= self._view_px + back_px))
        return frames

    def _frame_ends(self, lines: int) -> list[int]:
        """How many lines before the strip's end each new frame ends, the earliest first."""
        steps, pairs = math.ceil(_FRAMES_A_VIEW * lines / self._view_px), lines // self._period_px
        ends = {pairs * step // steps * self._period_px for step in range(steps)}
        first = self._joined_px - self._view_px  # The one that starts with the first line that adjoins.
        return sorted((end for end in {*ends, first} if 0 <= end <= first and end < lines), reverse=True)

    def pixels(self, frame: Frame) -> Image:
        lap, first = self._held[frame.number]
        if lap < self._lap - 1 or (lap < self._lap and first < self._end):
            raise DamagedFrame("a frame was still unread when later blocks took its place")
        return to_eight_bits(self._as_imaged(self._strip[first : first + self._view_px]), 8, self._spare)

    def release(self, frame: Frame) -> None:
        del self._held[frame.number]

    def _length_mm(self, block: Frame) -> float:
        return self._block_mm if block.length_mm is None else block.length_mm

    def _append(self, raw: Image, lines: int) -> None:
        if self._end + lines > len(self._strip):
            kept = min(self._joined_px, self._view_px)
            between = self._in_order(self._spare)[:kept]  # numpy would allocate this, as the two may overlap.
            between[:] = self._strip[self._end - kept : self._end]
            self._strip[:kept] = between
            self._end, self._lap = kept, self._lap + 1
        self._strip[self._end : self._end + lines] = self._in_order(raw)
        self._end += lines

    def _new_image(self, lines: int) -> Image:
        shape = list(shape_of(self.format))
        shape[1 if self._camera.sideways else 0] = lines
        return np.empty(shape, np.uint8)

    def _resample(self, raw: Image, lines: int) -> Image:
        """Along the travel only. Bayer lines go in pairs, which keeps their pattern."""
        sideways, period_px = self._camera.sideways, self._period_px
        shape = list(raw.shape)
        shape[1 if sideways else 0] = lines
        resampled: Image = self._resampled.reshape(-1)[: math.prod(shape)].reshape(shape)
        source, target = (
            each.reshape((len(each), each.shape[1] // period_px, -1) if sideways else (len(each) // period_px, -1))
            for each in (raw, resampled)
        )
        method = cv2.INTER_AREA if lines < 0.75 * self._lines else cv2.INTER_LINEAR
        cv2.resize(source, target.shape[1::-1], target, interpolation=method)
        return resampled

    def _in_order(self, image: Image) -> Image:
        """A view of it whose rows are lines, the earliest first."""
        lines = image.swapaxes(0, 1) if self._camera.sideways else image
        return lines[::-1] if self._camera.travel in ("down", "right") else lines

    def _as_imaged(self, lines: Image) -> Image:
        lines = lines[::-1] if self._camera.travel in ("down", "right") else lines
        return lines.swapaxes(0, 1) if self._camera.sideways else lines
