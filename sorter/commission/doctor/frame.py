"""A picture to judge, from a camera, a recording or the daemon, and the things that lie in it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.config.line import LineFile
from sorter.core.images import Image
from sorter.core.items import NotInspected
from sorter.core.status import View
from sorter.vision.background.belt import BeltBackground
from sorter.vision.grid import Grid
from sorter.vision.view.sharpness import blur_px

_TINT, _LEAST_TINT = 1.25, 12
_SQUARE = 0.93  # Of its box.
_LEAST_CARRIED_SHARE = 0.002
_KERNEL = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class CheckedFrame:
    """With a `step_px` above 1, only every so many pixels are the camera's own, and the rest repeat them."""

    format: Format
    raw: Image
    empty: Image | None = None
    """The same view with nothing on it, if that is known."""
    step_px: int = 1

    @staticmethod
    def of_jpeg(jpeg: bytes, config: LineFile, view: View) -> "CheckedFrame":
        """From the daemon's live picture, which is thinned out from a frame of this view."""
        small = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
        assert small is not None
        step_px = max(round(max(view.width_mm, view.length_mm) / config.camera.mm_per_px / max(small.shape[:2])), 1)
        rgb = small.repeat(step_px, axis=0).repeat(step_px, axis=1)
        if lens := config.camera.lens:
            rgb = np.ascontiguousarray(rgb[: lens.size_px[1], : lens.size_px[0]])
        return CheckedFrame(Format("RGB8", rgb.shape[1], rgb.shape[0]), rgb, step_px=step_px)

    @cached_property
    def rgb(self) -> Image:
        return self.format.as_rgb(self.raw)

    def blur_px(self, sideways: bool) -> float | None:
        return blur_px(self.rgb[:: self.step_px, :: self.step_px], sideways, self.step_px)


@dataclass(frozen=True)
class FrameContents:
    """On vision's grid: columns run across the belt from lane 0, and rows from the downstream edge."""

    picture: Image
    things: Image
    """True where something lies on the belt or in a carrier."""
    belt: Image | None = None
    """The background model. None for carriers, and where there is none."""
    problem: NotInspected | None = None


def warm(picture: Image) -> Image:
    """True for the colours of grain and fruit. With red and blue swapped, it finds those of blue things."""
    cells: Image = picture[..., 0] > _TINT * picture[..., 2] + _LEAST_TINT
    return cells


def contents_of(config: LineFile, frame: CheckedFrame) -> FrameContents:
    grid = Grid(config, frame.format)
    picture, mask = grid.new_picture(), grid.new_mask()
    if config.has_carriers:
        grid.sample(frame.raw, picture)
        smooth = cv2.medianBlur(picture, 3)
        return FrameContents(picture, _rounded(warm(smooth)) | _rounded(warm(smooth[..., ::-1])))
    belt = BeltBackground(grid, config.vision.contrast)
    grid.sample(frame.raw if frame.empty is None else frame.empty, picture)
    problem = belt.learn(picture, known_empty=frame.empty is not None)
    grid.sample(frame.raw, picture)
    if problem := problem or belt.compare(picture):
        return FrameContents(picture, np.zeros(mask.shape, bool), problem=problem)
    return FrameContents(
        picture, cv2.morphologyEx(belt.seen.differing, cv2.MORPH_OPEN, _KERNEL) > 0, cv2.convertScaleAbs(belt.picture)
    )


def _rounded(cells: Image) -> Image:
    """Trays and rollers may have a colour too, but they are rectangles."""
    mask = cv2.morphologyEx(cells.astype(np.uint8), cv2.MORPH_OPEN, _KERNEL)
    found = np.zeros_like(mask)
    for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        _, _, width, height = cv2.boundingRect(outline)
        hull = cv2.contourArea(cv2.convexHull(outline))
        if _LEAST_CARRIED_SHARE * mask.size < hull < _SQUARE * (width - 1) * (height - 1):
            cv2.drawContours(found, [outline], 0, (1,), cv2.FILLED)
    return found > 0
