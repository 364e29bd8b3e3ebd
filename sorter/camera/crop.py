"""Cuts camera.region out of a source's frames."""

import numpy as np

from sorter.camera.frames import Format
from sorter.camera.raw import shape_of, to_eight_bits
from sorter.camera.refusal import Refused
from sorter.config.camera import CameraSettings, Region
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


def with_all_lines(region: Region | None, frames: Format, camera: CameraSettings | None) -> Region | None:
    """A line-scan camera's region cuts only across the belt, or its blocks would no longer adjoin."""
    if not (region and camera and camera.scan == "line"):
        return region
    along = {"x_px": 0, "width_px": frames.width_px} if camera.sideways else {"y_px": 0, "height_px": frames.height_px}
    return region.model_copy(update=along)


def crop_stored(frames: Format, camera: CameraSettings | None, cut_to: Region | None = None) -> Crop:
    """Stored frames of a region's size were cut to it when they were recorded."""
    region, cut_to = (with_all_lines(each, frames, camera) for each in (camera.region if camera else None, cut_to))
    for each in (cut_to, region):
        if each and (each.width_px, each.height_px) == (frames.width_px, frames.height_px):
            return Crop(frames, region, (each.x_px, each.y_px))
    return Crop(frames, region)
