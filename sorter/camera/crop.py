"""Cuts camera.region out of a source's frames."""

import numpy as np

from sorter.camera.frames import Format
from sorter.camera.raw import shape_of, to_eight_bits
from sorter.camera.refusal import Refused
from sorter.config.camera import Region
from sorter.core.images import Image


class Crop:
    """`origin_px` is where the frames' corner lies in the full frame, if they are only a part of it."""

    def __init__(self, frames: Format, region: Region | None, origin_px: tuple[int, int] = (0, 0)) -> None:
        origin_x_px, origin_y_px = origin_px
        x_px, y_px, width_px, height_px = 0, 0, frames.width_px, frames.height_px
        if region:
            x_px, y_px = region.x_px - origin_x_px, region.y_px - origin_y_px
            width_px, height_px = region.width_px, region.height_px
        if not (0 <= x_px <= frames.width_px - width_px and 0 <= y_px <= frames.height_px - height_px):
            raise Refused(
                f"reaches outside the frames, which hold x {origin_x_px} to {origin_x_px + frames.width_px} px "
                f"and y {origin_y_px} to {origin_y_px + frames.height_px} px. Make it smaller, or move it.",
                "region",
            )
        self.format = frames.part(x_px, y_px, width_px, height_px)
        self._rows, self._columns = slice(y_px, y_px + height_px), slice(x_px, x_px + width_px)
        self._spare = np.empty(shape_of(self.format), np.uint8)

    def pixels(self, raw: Image, bits: int = 8) -> Image:
        """As vision reads them. Valid until the next call."""
        return to_eight_bits(raw[self._rows, self._columns], bits, self._spare)


def origin_of(frames: Format, *regions: Region | None) -> tuple[int, int]:
    """Stored frames of a region's size were cut to it when they were recorded."""
    for region in regions:
        if region and (region.width_px, region.height_px) == (frames.width_px, frames.height_px):
            return region.x_px, region.y_px
    return 0, 0
